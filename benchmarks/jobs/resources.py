"""The memory that a fit takes, and how time and memory grow with the rows."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

from scipy import sparse

from benchmarks import data
from benchmarks.entries import our_model
from benchmarks.jobs.contest import TIMEOUT
from benchmarks.race import Run, Task, race
from benchmarks.results import Result
from benchmarks.rows import ROWS, Row

MEGABYTE = 1e6
GROWTH_LIMIT = 12


def memory() -> Iterator[Result]:
    for row in ROWS.values():
        if row.data.startswith(("fashion", "news")) and row.model != "rbf" or row.name in ("rbf-a9a", "rbf-skin"):
            against, limit = _limit(row)
            peak = _run(partial(_traced_fit, row), rounds=1).outcome
            yield Result(f"Extra memory, {row.name}", peak / MEGABYTE, against, limit / MEGABYTE, unit="MB")


def _limit(row: Row) -> tuple[str, float]:
    X, _ = data.load(row.data)
    if row.model == "rbf":
        return "a byte for each pair of rows", len(X) ** 2
    if sparse.issparse(X):
        return "the input", X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    return "half the input", X.nbytes / 2


def scaling() -> Iterator[Result]:
    for name in ("l2-fashion", "l1-fashion", "squared-fashion", "hinge-fashion"):
        row, sizes = ROWS[name], (100_000, 1_000_000)
        small, large = (_run(partial(_scaled_fit, row, rows), rounds=3) for rows in sizes)
        title = f"Ten times the rows, {row.model}"
        note = f"{small.seconds:.3g} s, then {large.seconds:.3g} s"
        yield Result(
            f"{title}: time", large.seconds / small.seconds, "the limit", GROWTH_LIMIT, unit="times", note=note
        )
        yield Result(f"{title}: memory", large.outcome / small.outcome, "the limit", GROWTH_LIMIT, unit="times")


def _run(prepare, rounds: int) -> Run:
    return race({"margrave": prepare}, TIMEOUT, rounds)["margrave"][0]


def _traced_fit(row: Row) -> Task:
    return Task(partial(_peak_bytes, row, *data.load(row.data)), int)


def _scaled_fit(row: Row, rows: int) -> Task:
    X, y = data.generated(rows, 50)
    our_model(row).fit(X, y)
    peak = _peak_bytes(row, X, y)
    return Task(lambda: our_model(row).fit(X, y), lambda fitted: peak)


def _peak_bytes(row: Row, X, y) -> int:
    """NumPy and Numba both report their arrays to tracemalloc."""
    tracemalloc.start()
    our_model(row).fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak
