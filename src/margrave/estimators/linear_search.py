"""Cross-validating a linear model. X is measured once for all folds, and never copied."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.estimators.aligning import gathered
from margrave.estimators.folds import Fold, splitter_folds
from margrave.estimators.linear_task import LinearTask, machine_of
from margrave.estimators.search import Axis, GridPoint, Ledger
from margrave.matrices.sparse import SparseMatrix
from margrave.problems.linear.penalty import Penalty
from margrave.problems.linear.problem import Point
from margrave.problems.linear.rows import LocalRows
from margrave.scoring.search import Search
from margrave.solvers.driver import Solution

# From a task, the number of one of its problems, penalties and a start, to the solution at each penalty.
Path = Callable[[LinearTask, int, Sequence[Penalty], Point | None], Iterator[Solution[Point]]]


class LinearSearch:
    """Fits every fold at every point of a grid whose last axis is C."""

    def __init__(
        self, estimator: Any, task: LinearTask, groups: Any, path: Path, penalty: Callable[..., Penalty]
    ) -> None:
        """`penalty` is that of a grid point's values."""
        self.task, self._path, self._penalty = task.shared(), path, penalty
        data, (groups,) = task.training_set(), gathered(groups)
        # A row of counts has no class to stratify by.
        strata = replace(data, codes=np.zeros(len(data.codes), np.intp)) if task.has_trials else data
        folds = splitter_folds(estimator.cv, strata, np.empty((data.caller_rows, 0)), groups)
        offsets = task.rows.offsets if isinstance(task.rows, LocalRows) else None
        self._ledger = Ledger(estimator, data, folds, task.scheme, offsets)
        self.best: GridPoint = ()
        self._solutions: dict[tuple[int, GridPoint], list[Solution[Point]]] = {}

    def run(self, axes: Sequence[Axis]) -> tuple[list[Floats], Search]:
        grid, found = self._ledger.search(axes, self._fit_grid)
        self.best = tuple(float(values[index]) for values, index in zip(grid, found.best, strict=True))
        return grid, found

    def coefficient_paths(self, grid: list[Floats]) -> Floats:
        """(folds, *grid, outputs, features), with the intercept as a last feature if there is one."""
        paths = self.table(grid, lambda solutions: np.vstack([s.point.measured_from(0.0).T for s in solutions]))
        return paths if self.task.rows.has_intercept else paths[..., :-1]

    def table(self, grid: list[Floats], measure: Callable[[list[Solution[Point]]], Any]) -> Floats:
        """(folds, *grid, ...): `measure` of the solutions at each point."""
        folds = range(len(self._ledger.folds))
        points = list(product(*(values.tolist() for values in grid)))
        first = np.asarray(measure(self._solutions[0, points[0]]))
        values = np.empty((len(folds), len(points), *first.shape), first.dtype)
        for fold, (position, point) in product(folds, enumerate(points)):
            values[fold, position] = measure(self._solutions[fold, point])
        return values.reshape(len(folds), *map(len, grid), *first.shape)

    def start_near(self, point: GridPoint) -> list[Point]:
        """For each problem, the mean of the folds' solutions, which is close to that of all rows."""
        by_problem = zip(*(self._solutions[fold, point] for fold in range(len(self._ledger.folds))), strict=True)
        assert self.task.rows.frame is not None
        origin = self.task.rows.frame.origin
        return [Point(np.mean([s.point.measured_from(origin) for s in folds], axis=0), origin) for folds in by_problem]

    def _fit_grid(self, grid: list[Floats]) -> None:
        *others, Cs = (values.tolist() for values in grid)
        jobs = product(range(len(self._ledger.folds)), product(*others))
        self.task.run(lambda job: self._fit_path(job[0], [(*job[1], C) for C in sorted(Cs)]), jobs)

    def _fit_path(self, fold: int, points: list[GridPoint]) -> None:
        task = fold_task(self.task, self._ledger.folds[fold])
        penalties = [self._penalty(*point) for point in points]
        # After a widening, the nearest point already fitted is a good start.
        fitted = [point for other, point in list(self._solutions) if other == fold and point[:-1] == points[0][:-1]]
        nearest = min(fitted, key=lambda point: abs(np.log(point[-1] / points[0][-1])), default=None)
        starts = [None] * task.n_problems if nearest is None else [s.point for s in self._solutions[fold, nearest]]
        paths = [self._path(task, number, penalties, start) for number, start in enumerate(starts)]
        for point, found in zip(points, zip(*paths, strict=True), strict=True):
            solved = [Point(solution.point.coefficients.copy(), solution.point.origin) for solution in found]
            self._solutions[fold, point] = [replace(s, point=p) for s, p in zip(found, solved, strict=True)]
            self._ledger.record(fold, point, scores_of(self.task, solved), partial(machine_of, solved))


def fold_task(task: LinearTask, fold: Fold) -> LinearTask:
    """A subset of sparse rows costs nothing. Other rows stay, with no weight, so that they need not be copied."""
    rows = task.rows
    if isinstance(rows, LocalRows) and isinstance(rows.design.matrix, SparseMatrix):
        return replace(task, rows=rows.take(fold.train), is_fold=True)
    return replace(task, rows=rows.scaled(np.bincount(fold.train, minlength=rows.count)), is_fold=True)


def scores_of(task: LinearTask, points: Sequence[Point]) -> Floats:
    origin = 0.0 if task.rows.frame is None else task.rows.frame.origin
    return task.rows.scores(np.hstack([point.measured_from(origin) for point in points]))
