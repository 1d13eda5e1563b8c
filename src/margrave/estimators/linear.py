"""What the linear estimators share: fitting a task's problems, at one penalty or along a path."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any, Self, cast

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Floats
from margrave.docstrings import documented
from margrave.errors import InputError
from margrave.estimators.base import CertifiedClassifier
from margrave.estimators.linear_task import LinearTask, machine_of
from margrave.estimators.offsets import checked_offsets
from margrave.estimators.parameters import checked_bounds, checked_factors
from margrave.problems.linear.losses import HINGE, Loss
from margrave.problems.linear.partitioned import PartitionedRows
from margrave.problems.linear.penalty import Penalty
from margrave.problems.linear.problem import Point
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Scorer, identity_calibration
from margrave.solvers.driver import Solution, Step, drive
from margrave.solvers.linear.path import solve_path

Solutions = list[Solution[Point]]


class LinearClassifier(CertifiedClassifier):
    """`coef_` is (outputs, features) and `intercept_` is (outputs,). The intercept is never penalised."""

    _multilabel = False
    _shows_sparse = False
    fit_intercept: bool
    penalty_factor: Any
    bounds: Any

    @property
    def coef_(self) -> Floats:
        """(n_outputs, n_features) coefficients. They may be set by hand."""
        if not self._shows_sparse:
            return self._machine.coef
        as_array = get_config()["sparse_interface"] == "sparray"
        return cast(Floats, (sp.csr_array if as_array else sp.csr_matrix)(self._machine.coef))

    @coef_.setter
    def coef_(self, coef: Any) -> None:
        self._shows_sparse = sp.issparse(coef)
        coef = np.atleast_2d(np.asarray(coef.toarray() if self._shows_sparse else coef, float))
        self._set_by_hand(coef, getattr(self, "intercept_", np.zeros(1)))

    @property
    def intercept_(self) -> Floats:
        """(n_outputs,) intercepts. They may be set by hand."""
        return self._machine.intercept if self.__sklearn_is_fitted__() else self._early_intercept

    @intercept_.setter
    def intercept_(self, intercept: Any) -> None:
        intercept = np.atleast_1d(np.asarray(intercept, float))
        if self.__sklearn_is_fitted__():
            self._set_by_hand(self._machine.coef, intercept)
        else:
            self._early_intercept: Floats = intercept

    @documented
    def sparsify(self) -> Self:
        """Makes `coef_` a sparse matrix. The model keeps, and predicts with, its dense coefficients.

        Returns
        -------
        {self}

        Examples
        --------
        {iris}
        >>> from margrave import LogisticRegression
        >>> LogisticRegression(C=0.1, l1_ratio=1).fit(X, y == 0).sparsify().coef_.nnz
        1
        """
        check_is_fitted(self)
        self._shows_sparse = True
        return self

    @documented
    def densify(self) -> Self:
        """Undoes `sparsify`.

        Returns
        -------
        {self}

        Examples
        --------
        {iris}
        >>> from margrave import LogisticRegression
        >>> type(LogisticRegression().fit(X, y).sparsify().densify().coef_)
        <class 'numpy.ndarray'>
        """
        check_is_fitted(self)
        self._shows_sparse = False
        return self

    def _set_by_hand(self, coef: Floats, intercept: Floats) -> None:
        """The parts may come in any order, and need no fit before them."""
        outputs, self.n_features_in_ = coef.shape
        machine = LinearMachine(coef, np.repeat(intercept, outputs) if len(intercept) == 1 else intercept)
        if self.__sklearn_is_fitted__() and outputs == len(self._machine.coef):
            self.scorer_ = replace(self.scorer_, machine=machine)
            return
        scheme = "binary" if outputs == 1 else self._scheme_for_many
        if not hasattr(self, "classes_"):
            paired = math.isqrt(2 * outputs) + 1
            self.classes_ = np.arange(paired if scheme in ("binary", "ovo") else outputs)
        calibration = None if hasattr(self, "probability") else identity_calibration(outputs)
        self.scorer_ = Scorer(self.classes_, machine, scheme, calibration)

    @property
    def _machine(self) -> LinearMachine:
        assert isinstance(self.scorer_.machine, LinearMachine)
        return self.scorer_.machine

    def _offsets(self, offset: Any, n_rows: int) -> Floats | None:
        if offset is None and getattr(self, "has_offset_", False):
            raise InputError("This model was fitted with an offset. Give offset= for these rows, or offset=0 for none.")
        return None if offset is None else checked_offsets(offset, n_rows, len(self._machine.coef))

    def _loss(self) -> Loss:
        """For two classes."""
        raise NotImplementedError

    def _penalty_of(self, C: float, l1_ratio: float) -> Penalty:
        """Once the task is made, which counts the columns."""
        return Penalty.of(C, l1_ratio, checked_factors(self), checked_bounds(self))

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
        stopping = self._stopping(1e-4 if loss == HINGE else 1e-6, *task.listeners)
        rows = task.problem_rows(number)
        may_not_vary = task.scheme == "multilabel" or (task.has_trials and task.is_fold) or not task.class_weights.all()
        if may_not_vary and rows.has_intercept and not (totals := rows.class_totals(loss)).all():
            # A label that never varies needs only an intercept, so far out that the loss rounds to 0.
            coefficients, far = penalties[0].moved(np.zeros((rows.n_columns + 1, 1))), loss.best_constant(totals)
            coefficients[-1] = far + np.sign(far) * np.abs(rows.scores(coefficients)).max()
            point = Point(coefficients, np.zeros(rows.n_columns) if rows.frame is None else rows.frame.origin)
            return (drive([Step(point, each.scale * each.value(coefficients), 0.0)], stopping) for each in penalties)
        return solve_path(rows, loss, penalties, start, stopping, exact_coefficients=not task.is_fold)

    def _finish(self, task: LinearTask, solutions: Solutions, calibration: Floats | None) -> None:
        machine = machine_of([solution.point for solution in solutions])
        self.scorer_, self.classes_ = Scorer(task.classes, machine, task.scheme, calibration), task.classes
        self.has_offset_, self.has_trials_ = task.has_offset, task.has_trials
        self.__dict__.pop("_shows_sparse", None)
        self.__dict__.pop("traffic_", None)
        if isinstance(task.rows, PartitionedRows):
            self.traffic_ = asdict(task.rows.traffic)
        self._record(solutions)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._multilabel
        return tags
