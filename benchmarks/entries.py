"""Who runs on a row, and whether a run is accurate enough to count."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

import margrave
from benchmarks import data
from benchmarks.objectives import objective
from benchmarks.peers import PEERS, solution_of
from benchmarks.race import Run, Task
from benchmarks.rows import Row

_FASTEST = Path(__file__).with_name("fastest_peers.json")


@dataclass(frozen=True)
class Entry:
    """A peer, and the form in which it gets the data."""

    peer: str
    float32: bool = False
    densified: bool = False

    def __str__(self) -> str:
        return self.peer + " float32" * self.float32 + " dense" * self.densified

    def task(self, row: Row) -> Task:
        X, y = data.load(row.data)
        X = X.toarray() if self.densified else X
        return PEERS[self.peer].task(row, X.astype(np.float32) if self.float32 else X, y)

    def optimum(self, row: Row) -> float:
        return row.optimum if PEERS[self.peer].intercept else _optimum_without_intercept(row)


def our_model(row: Row, **options):
    if row.model == "rbf":
        return margrave.SVC(C=row.C, gamma=row.gamma, **options)
    if row.model in ("hinge", "squared"):
        return margrave.LinearSVC(C=row.C, loss="hinge" if row.model == "hinge" else "squared_hinge", **options)
    return margrave.LogisticRegression(C=row.C, l1_ratio=float(row.model == "l1"), **options)


def our_task(row: Row) -> Task:
    X, y = data.load(row.data)
    return Task(lambda: our_model(row).fit(X, y), solution_of)


def error_of(run: Run, row: Row, optimum: float) -> float:
    """How far the run's objective is from the optimum, relative."""
    return abs(objective(row, *data.load(row.data), run.outcome) / optimum - 1)


@data.cached
def _optimum_without_intercept(row: Row) -> float:
    X, y = data.load(row.data)
    return objective(row, X, y, solution_of(our_model(row, fit_intercept=False, tol=row.accuracy / 100).fit(X, y)))


def has_record(row: Row) -> bool:
    return row.name in json.loads(_FASTEST.read_text())


def fastest_peer(row: Row) -> tuple[Entry, float]:
    """The entry and tolerance that the last survey found."""
    record = json.loads(_FASTEST.read_text())[row.name]
    tolerance = record.pop("tolerance")
    return Entry(**record), tolerance


def record_fastest_peer(row: Row, entry: Entry, tolerance: float) -> None:
    records = json.loads(_FASTEST.read_text()) | {row.name: asdict(entry) | {"tolerance": tolerance}}
    lines = (f'  "{name}": {json.dumps(record)}' for name, record in records.items())
    _FASTEST.write_text("{\n" + ",\n".join(lines) + "\n}\n")
