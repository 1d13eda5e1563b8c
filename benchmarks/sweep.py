"""Every linear model at weak and strong penalties, beside scikit-learn's defaults, in search of cliffs."""

import math
import sys
from functools import partial
from itertools import product
from pathlib import Path

import click
from sklearn import linear_model, svm

from benchmarks import data
from benchmarks.entries import our_model
from benchmarks.race import Contestant, Task, TimedOutError
from benchmarks.results import Result, print_table, skip, unset_slow_blas_settings, write_json
from benchmarks.rows import Row

# None is the data of a reporting row, so that what is found here may be tuned on.
DATA = (
    *("a9a", "taiwan-raw", "covtype", "arcene", "madelon-raw", "mushroom", "penbased-raw", "libras", "fashion-5k"),
    *("sms-counts", "sms-tfidf", "generated-100-classes"),
)
MODELS, CS = ("l2", "l1", "squared", "hinge"), (0.01, 1, 1000)
# A cliff is a fit that takes over half a second, and over three times as long as scikit-learn's.
CLIFF_SECONDS, CLIFF_RATIO = 0.5, 3


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(DATA), metavar="[DATA]...")
@click.option("--timeout", default=20.0, show_default=True, help="Seconds allowed for one fit.")
@click.option("--json", "json_path", type=Path, help="Write the results, with hardware and versions.")
def main(names: tuple[str, ...], timeout: float, json_path: Path | None) -> None:
    unset_slow_blas_settings()
    results = print_table(result for name in names or DATA for result in _results_of(name, timeout))
    cliffs = sum(result.note.startswith("cliff") for result in results)
    print(f"\n{cliffs} cliffs in {len(results)} fits; {sum(not result.valid for result in results)} not proved.")
    if json_path:
        write_json(json_path, results)
    sys.exit(not results)


def _results_of(name: str, timeout: float):
    try:
        data.load(name)
    except FileNotFoundError as error:
        skip(name, error)
        return
    fits = list(product(MODELS, CS))
    ours = dict(_timed(name, True, fits, timeout))
    # A quick fit is no cliff, whatever scikit-learn takes.
    theirs = dict(_timed(name, False, [fit for fit in fits if ours[fit][0] > CLIFF_SECONDS], timeout))
    for (model, C), (seconds, proved) in ours.items():
        peer = theirs.get((model, C), (math.nan,))[0]
        note = "cliff" * (seconds > CLIFF_RATIO * peer) + ", stopped" * (seconds >= timeout)
        title = f"{model}, {name}, C = {C:g}"
        yield Result(title, seconds, "sklearn's defaults", peer, 1 / CLIFF_RATIO, "s", note.lstrip(", "), proved)


def _timed(name: str, ours: bool, fits: list[tuple[str, float]], timeout: float):
    """Each fit, with its seconds and whether it was proved. A fit that is stopped costs its process."""
    pending = list(fits)
    while pending:
        with Contestant(partial(_task, name, ours)) as contestant:
            try:
                while pending:
                    fit = pending.pop(0)
                    run = contestant.run(timeout, *fit)
                    # A second run leaves out compilation.
                    run = contestant.run(timeout, *fit) if ours and CLIFF_SECONDS < run.seconds < timeout / 2 else run
                    yield fit, (run.seconds, run.outcome)
            except TimedOutError:
                yield fit, (timeout, False)


def _task(name: str, ours: bool) -> Task:
    X, y = data.load(name)
    if not ours:
        return Task(lambda model, C: _default_model(model, C, y.max() > 1).fit(X, y))
    return Task(
        lambda model, C: our_model(Row(name, model, name, C, math.nan)).fit(X, y),
        lambda fitted: fitted.certificate_.converged,
    )


def _default_model(model: str, C: float, many_classes: bool):
    if model == "l2":
        return linear_model.LogisticRegression(alpha=1 / C)
    if model == "l1":
        return linear_model.LogisticRegression(alpha=1 / C, l1_ratio=1, solver="saga" if many_classes else "liblinear")
    return svm.LinearSVC(C=C, loss="hinge" if model == "hinge" else "squared_hinge")


if __name__ == "__main__":
    main()
