"""Times each row of the table against its fastest peer."""

import math
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import click

from benchmarks import data
from benchmarks.entries import error_of, fastest_peer, our_task
from benchmarks.peers import PEERS, UNAVAILABLE
from benchmarks.race import ContestantError, Run, race, with_argument
from benchmarks.results import Result, failure, print_table, skip, unset_slow_blas_settings, write_chart, write_json
from benchmarks.rows import REPORTING, ROWS, TUNING, Row
from benchmarks.survey import survey

ROW_TARGET = 2
MEAN_TARGET = 5


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(ROWS)), metavar="[ROW]...")
@click.option("--reporting", is_flag=True, help="Run the reporting rows in place of the tuning rows.")
@click.option("--ours", is_flag=True, help="Time Margrave alone.")
@click.option("--survey", "surveying", is_flag=True, help="Try every peer, and record the fastest for later runs.")
@click.option("--peer", "peers", multiple=True, type=click.Choice(list(PEERS)), help="Survey only these.")
@click.option("--timeout", default=60.0, show_default=True, help="Seconds allowed for one fit.")
@click.option("--json", "json_path", type=Path, help="Write the results, with hardware and versions.")
@click.option("--chart", type=Path, help="Draw the ratios, as SVG or PNG.")
def main(
    names: tuple[str, ...],
    reporting: bool,
    ours: bool,
    surveying: bool,
    peers: tuple[str, ...],
    timeout: float,
    json_path: Path | None,
    chart: Path | None,
) -> None:
    unset_slow_blas_settings()
    rows = list(_rows_with_data(names or tuple(REPORTING if reporting else TUNING)))
    if surveying:
        for row in rows:
            survey(row, list(peers) or [name for name in PEERS if name not in UNAVAILABLE], timeout)
        return
    results = print_table(_measure(row, ours, timeout) for row in rows)
    ratios = [result.ratio for result in results if result.valid and result.ratio > 0]
    mean = geometric_mean(ratios) if ratios else math.nan
    if ratios:
        verdict = "pass" if mean >= MEAN_TARGET else "MISS"
        print(f"\nGeometric mean of {len(ratios)} rows: {mean:.2f}x (target {MEAN_TARGET}x): {verdict}")
    if json_path:
        write_json(json_path, results, geometric_mean=mean)
    if chart and ratios:
        write_chart(chart, results, f"Geometric mean {mean:.1f}x")
    sys.exit(not results or not all(result.valid for result in results))


def _rows_with_data(names: tuple[str, ...]) -> Iterator[Row]:
    for name in names:
        try:
            data.load(ROWS[name].data)
        except FileNotFoundError as error:
            skip(name, error)
        else:
            yield ROWS[name]


def _measure(row: Row, ours_only: bool, timeout: float) -> Result:
    contestants = {"margrave": partial(our_task, row)}
    if not ours_only:
        entry, tolerance = fastest_peer(row)
        contestants[str(entry)] = partial(with_argument, partial(entry.task, row), tolerance)
    try:
        runs = race(contestants, timeout)
    except ContestantError as error:
        return failure(row.name, str(error))
    ours, our_error = _fastest_accurate(runs["margrave"], row, row.optimum)
    if ours_only:
        return Result(
            row.name, ours, "", math.nan, ROW_TARGET, "s", f"off by {our_error:.0e}", our_error <= row.accuracy
        )
    theirs, their_error = _fastest_accurate(runs[str(entry)], row, entry.optimum(row))
    valid = our_error <= row.accuracy and their_error <= row.accuracy
    note = f"off by {our_error:.0e}; the peer by {their_error:.0e} at tolerance {tolerance:g}"
    return Result(row.name, ours, str(entry), theirs, ROW_TARGET, "s", note, valid)


def _fastest_accurate(runs: list[Run], row: Row, optimum: float) -> tuple[float, float]:
    """Its seconds and error. Where no run is accurate enough, those of the slowest."""
    for run in runs:
        error = error_of(run, row, optimum)
        if error <= row.accuracy:
            break
    return run.seconds, error


if __name__ == "__main__":
    main()
