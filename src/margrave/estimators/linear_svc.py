"""The linear support vector classifier."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.docstrings import documented
from margrave.errors import InputError
from margrave.estimators.calibration import platt_calibration
from margrave.estimators.folds import content_folds, splitter_folds
from margrave.estimators.linear import LinearClassifier, Solutions
from margrave.estimators.linear_search import fold_task, scores_of
from margrave.estimators.linear_task import LinearTask
from margrave.estimators.multiclass import binary_problem
from margrave.estimators.parameters import check_parameters, one_of
from margrave.estimators.svm import SupportVectorMachine
from margrave.problems.linear.losses import HINGE, SQUARED_HINGE, Loss
from margrave.problems.linear.penalty import Penalty
from margrave.scoring.scorer import Scheme


class LinearSVM(LinearClassifier, SupportVectorMachine):
    """What `LinearSVC` and its cross-validated form share."""

    penalty: str
    loss: str
    multi_class: Scheme

    def _loss(self) -> Loss:
        return HINGE if self.loss == "hinge" else SQUARED_HINGE

    def _task(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> LinearTask:
        rules = {
            "loss": one_of("hinge", "squared_hinge"),
            "multi_class": one_of("ovr", "ovo"),
            "penalty": one_of("l1", "l2"),
        }
        check_parameters(self, rules)
        if self.penalty == "l1" and self.loss == "hinge":
            raise InputError("penalty='l1' needs loss='squared_hinge'.")
        if self.bounds is not None and self.loss == "hinge":
            raise InputError("bounds need loss='squared_hinge'.")
        general = any(value is not None for value in (offset, self.penalty_factor, self.bounds))
        if general and math.inf in np.ravel(vars(self).get("C", vars(self).get("Cs"))).tolist():
            raise InputError("A hard margin (C=inf) takes no offset, penalty_factor or bounds.")
        return LinearTask.of(self, X, y, sample_weight, self.multi_class, offset)

    def _penalty(self, C: float) -> Penalty:
        if self.penalty == "l1" and math.isinf(C):
            raise InputError("A hard margin (C=inf) needs penalty='l2'.")
        return self._penalty_of(C, float(self.penalty == "l1"))

    def _finish_svm(self, task: LinearTask, solutions: Solutions, held_out: Floats | None) -> None:
        """`held_out` scores, where given, calibrate the probabilities."""
        calibration = None
        if held_out is not None:
            data = task.training_set()
            calibration = platt_calibration(held_out, data.codes, data.weights, len(task.classes), task.scheme)
        self.n_iter_ = max(len(solution.loss_curve) for solution in solutions)
        self._finish(task, solutions, calibration)
        self._set_margin(np.einsum("kj,kj->k", self.coef_, self.coef_))
        self.__dict__.pop("support_", None)
        if task.local is not None:
            self.support_ = task.local.rows[self._support(task, solutions)]

    def _set_by_hand(self, coef: Floats, intercept: Floats) -> None:
        super()._set_by_hand(coef, intercept)
        self._set_margin(np.einsum("kj,kj->k", coef, coef))

    def _support(self, task: LinearTask, solutions: Solutions) -> Ints:
        """The rows with a multiplier above 0 in any problem. For the squared hinge, those inside the margin."""
        assert task.local is not None
        supports, scores = np.zeros(task.rows.count, dtype=bool), None
        for column, solution in enumerate(solutions):
            problem = binary_problem(task.local.codes, len(task.classes), task.scheme, column)
            if solution.point.multipliers is not None:
                supports[problem.rows] |= solution.point.multipliers != 0
                continue
            if scores is None:
                scores = scores_of(task, [solution.point for solution in solutions])
            supports[problem.rows] |= problem.signs * scores[problem.rows, column] < 1
        return np.flatnonzero(supports)


@documented
class LinearSVC(LinearSVM):
    """A linear support vector classifier.

    Minimises ½‖w‖² + C Σ weight · max(0, 1 - t (w·x + b))^q, with t = ±1 for the class, and q = 1 for the hinge or 2
    for its square.

    Parameters
    ----------
    {penalty_svm, loss, dual, tol_linear, C_svm, multi_class_linear, fit_intercept, intercept_scaling, class_weight}
    {verbose, random_state, max_iter_linear, probability, device, penalty_factor, bounds}

    Attributes
    ----------
    {coefficients, margin_, linear_support, fitted}

    Examples
    --------
    >>> from margrave import LinearSVC
    >>> model = LinearSVC(loss="hinge", C=float("inf")).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> round(model.margin_, 2), model.support_
    (2.0, array([1, 2]))
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float | None = None,
        C: float = 1.0,
        multi_class: Scheme = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        probability: bool = False,
        device: str | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.probability = probability
        self.device = device
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    @documented
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Finds the optimum, and warns if it could not be proved.

        Parameters
        ----------
        {X, y, sample_weight, offset}

        Returns
        -------
        {self}

        Examples
        --------
        {iris}
        >>> from margrave import LinearSVC
        >>> LinearSVC().fit(X, y).coef_.shape
        (3, 4)
        """
        with self._limited():
            task = self._task(X, y, sample_weight, offset)
            task = task.shared() if self.probability else task
            solutions = self._solve(task, self._penalty(self.C))
            self._finish_svm(task, solutions, self._held_out_scores(task, solutions) if self.probability else None)
        self._keep_weightless(task.caller_classes)
        return self

    @property
    def _fits_one_class(self) -> bool:  # type: ignore[override]
        return not self.probability

    def _held_out_scores(self, task: LinearTask, solutions: Solutions) -> Floats:
        data = task.training_set()
        folds = content_folds(data) if task.local else splitter_folds(None, data, data.X, None)
        starts = [replace(solution.point, multipliers=None) for solution in solutions]
        fits = task.run(lambda fold: self._solve(fold_task(task, fold), self._penalty(self.C), starts), folds)
        scores = np.full((task.rows.count, task.n_problems), np.nan)
        for fold, fit in zip(folds, fits, strict=True):
            scores[fold.test] = scores_of(task, [solution.point for solution in fit])[fold.test]
        return scores
