"""What the linear estimators share: fitting a task's problems, at one penalty or along a path."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.estimators.base import CertifiedClassifier
from margrave.estimators.linear_task import LinearTask, machine_of
from margrave.problems.linear.losses import HINGE, Loss
from margrave.problems.linear.partitioned import PartitionedRows
from margrave.problems.linear.penalty import Penalty
from margrave.problems.linear.problem import Point
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Scorer
from margrave.solvers.driver import Solution, Step, drive
from margrave.solvers.linear.path import solve_path

Solutions = list[Solution[Point]]


class LinearClassifier(CertifiedClassifier):
    """`coef_` is (outputs, features) and `intercept_` is (outputs,). The intercept is never penalised."""

    _multilabel = False
    fit_intercept: bool

    @property
    def coef_(self) -> Floats:
        return self._machine.coef

    @coef_.setter
    def coef_(self, coef: Floats) -> None:
        self.scorer_ = replace(self.scorer_, machine=LinearMachine(np.asarray(coef, float), self.intercept_))

    @property
    def intercept_(self) -> Floats:
        return self._machine.intercept

    @intercept_.setter
    def intercept_(self, intercept: Floats) -> None:
        self.scorer_ = replace(self.scorer_, machine=LinearMachine(self.coef_, np.asarray(intercept, float)))

    @property
    def _machine(self) -> LinearMachine:
        assert isinstance(self.scorer_.machine, LinearMachine)
        return self.scorer_.machine

    def _loss(self) -> Loss:
        """For two classes."""
        raise NotImplementedError

    def _solve(self, task: LinearTask, penalty: Penalty, starts: Sequence[Point] | None = None) -> Solutions:
        """A solution for each of the task's problems."""
        if task.n_problems > 1:
            task = task.shared()

        def solve(number: int) -> Solution[Point]:
            return next(self._path(task, number, [penalty], starts[number] if starts else None))

        return task.run(solve, range(task.n_problems))

    def _path(
        self, task: LinearTask, number: int, penalties: Sequence[Penalty], start: Point | None = None
    ) -> Iterator[Solution[Point]]:
        loss = task.loss(self._loss())
        stopping = self._stopping(1e-4 if loss == HINGE else 1e-6)
        rows = task.problem_rows(number)
        if task.scheme == "multilabel" and rows.has_intercept and not (totals := rows.class_totals(loss)).all():
            # A label that never varies needs only an intercept, so far out that the loss rounds to 0.
            coefficients = np.vstack([np.zeros((rows.n_columns, 1)), loss.best_constant(totals)])
            constant = Step(Point(coefficients, np.zeros(rows.n_columns)), 0.0, 0.0)
            return (drive([constant], stopping) for _ in penalties)
        return solve_path(rows, loss, penalties, start, stopping, exact_coefficients=not task.is_fold)

    def _finish(self, task: LinearTask, solutions: Solutions, calibration: Floats | None) -> None:
        self.classes_ = task.classes
        self.scorer_ = Scorer(
            task.classes, machine_of([solution.point for solution in solutions]), task.scheme, calibration
        )
        self.__dict__.pop("traffic_", None)
        if isinstance(task.rows, PartitionedRows):
            self.traffic_ = asdict(task.rows.traffic)
        self._record(solutions)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._multilabel
        return tags
