"""Logistic and softmax regression."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Floats
from margrave.docstrings import documented
from margrave.errors import InputError, SeparationWarning
from margrave.estimators.linear import LinearClassifier, Solutions
from margrave.estimators.linear_task import LinearTask, machine_of
from margrave.estimators.parameters import BOOLEAN, FRACTION, NONE, POSITIVE, check_parameters, number, one_of
from margrave.estimators.weightless import Widening
from margrave.matrices.device import to_host
from margrave.problems.certificate import Certificate, combined
from margrave.problems.linear.losses import Logistic, Loss
from margrave.problems.linear.penalty import Penalty
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.runtime.threads import run_all
from margrave.scoring.scorer import CERTAIN, Scheme, Scorer, identity_calibration
from margrave.solvers.driver import Solution, Step, drive

_SCIKIT_LEARN_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
_GRADIENT_DESCENT_STEPS = 10_000
_COLUMNS_NAMED = 10
# Nanoseconds a pass.
_TWO_PATHS_FROM = 1.5e6


class LogisticModel(LinearClassifier):
    """What `LogisticRegression` and its cross-validated form share."""

    _multilabel = True
    penalty: str | None
    multi_class: str
    solver: str

    def _loss(self) -> Loss:
        return Logistic()

    def _task(self, X: Any, y: Any, *solvers: str, sample_weight: Any, offset: Any, trials: Any) -> LinearTask:
        rules = {
            "alpha": number("a finite number from 0", lambda value: 0 <= value < math.inf) | NONE,
            "firth": BOOLEAN,
            "l1_ratio": FRACTION | NONE,
            "learning_rate": POSITIVE | NONE,
            "multi_class": one_of("auto", "multinomial", "ovr"),
            "penalty": one_of("auto", "l1", "l2", "elasticnet", None),
            "solver": one_of("auto", *solvers, *_SCIKIT_LEARN_SOLVERS),
        }
        check_parameters(self, rules)
        if getattr(self, "learning_rate", None) is not None and (self.solver != "gd" or getattr(self, "firth", False)):
            raise InputError('learning_rate needs solver="gd", without firth. The other solvers choose their steps.')
        if getattr(self, "firth", False) and not (self.bounds is None and self.penalty_factor is None):
            raise InputError("firth=True takes no bounds or penalty_factor.")
        return LinearTask.of(self, X, y, sample_weight, self._scheme_for_many, offset, trials)

    @property
    def _scheme_for_many(self) -> Scheme:
        return "ovr" if self.multi_class == "ovr" else "softmax"

    def _penalty(self, l1_ratio: float | None, C: float) -> Penalty:
        """`penalty`, where it is given, overrules the numbers."""
        ratio = {"l1": 1.0, "l2": 0.0}.get(self.penalty or "", l1_ratio or 0.0)
        return self._penalty_of(math.inf if self.penalty is None else C, ratio)

    def _finish_logistic(self, task: LinearTask, solutions: Solutions) -> None:
        self.separated_features_ = np.unique([j for s in solutions for j in s.point.separating]).astype(np.intp)
        self.n_iter_ = np.array([len(solution.loss_curve) for solution in solutions])
        self._finish(task, solutions, identity_calibration(1 if task.scheme == "binary" else len(task.classes)))

    def _warn_unconverged(self) -> None:
        if not len(self.separated_features_):
            return super()._warn_unconverged()
        names = getattr(self, "feature_names_in_", None)
        named = [f"column {j}" if names is None else str(names[j]) for j in self.separated_features_[:_COLUMNS_NAMED]]
        more = len(self.separated_features_) - len(named)
        remedy = "a finite C, or firth=True" if self.penalty_factor is None else "a penalty_factor above 0 for them"
        message = (
            f"The classes are separated by {', '.join(named)}{f' and {more} more' if more else ''}, so the "
            f"unpenalised estimate is infinite and the large coefficients are arbitrary. Use {remedy}."
        )
        return warnings.warn(message, SeparationWarning, stacklevel=7)


@documented
class LogisticRegression(LogisticModel):
    """Logistic and softmax regression.

    Minimises C Σ weight · crossentropy + (1 - l1_ratio) ‖w‖² / 2 + l1_ratio ‖w‖₁, and proves how close it came.

    Parameters
    ----------
    {penalty_logistic}
    C : float, default=1.0
        The weight of the loss against the penalty, above 0. `inf` drops the penalty.
    alpha : float, default=None
        The inverse of C, as scikit-learn has it from 1.10. Give one or the other.
    l1_ratio : float, default=0.0
        The L1 share of the penalty, from 0 to 1. Above 0, some coefficients may be exactly 0.
    {dual, tol_linear, fit_intercept, intercept_scaling, class_weight, random_state}
    solver : str, default="auto"
        With "gd", plain gradient descent, for learning the method: 10,000 steps at most, unless `max_iter` is
        given. scikit-learn's names all mean "auto".
    {max_iter_linear, verbose}
    warm_start : bool, default=False
        Whether to start from the coefficients that the estimator has.
    {n_jobs, multi_class_logistic}
    learning_rate : float, default=None
        The step of "gd" on the mean loss. None takes one that is sure to work. Other solvers refuse it.
    firth : bool, default=False
        Whether to fit Firth's bias-reduced estimate, which is finite under separation. It replaces the penalty.
    {device, penalty_factor, bounds}

    Attributes
    ----------
    {coefficients, fitted, separated_features_}
    n_iter_ : ndarray of shape (n_problems,)
        The steps taken: one entry, or one for each class with "ovr" and for each label.

    Notes
    -----
    For "gd", `loss_curve_` is divided by C and the total weight, and begins with the value at the start.

    Examples
    --------
    {iris}
    >>> from margrave import LogisticRegression
    >>> model = LogisticRegression().fit(X, y)
    >>> model.predict(X[::50])
    array([0, 1, 2])
    >>> round(model.certificate_.objective, 2), model.certificate_.converged
    (28.89, True)
    """

    _fits_one_class = True

    def __init__(
        self,
        penalty: str | None = "auto",
        *,
        C: float = 1.0,
        alpha: float | None = None,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float | None = None,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        multi_class: str = "auto",
        learning_rate: float | None = None,
        firth: bool = False,
        device: str | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.multi_class = multi_class
        self.learning_rate = learning_rate
        self.firth = firth
        self.device = device
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    @documented
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, offset: Any = None, trials: Any = None) -> Self:
        """Finds the optimum, and warns if it could not be proved.

        Parameters
        ----------
        {X, y_or_labels, sample_weight, offset, trials}

        Returns
        -------
        {self}

        Examples
        --------
        >>> from margrave import LogisticRegression
        >>> model = LogisticRegression(C=float("inf")).fit([[0], [0], [1], [1]], [0, 1, 0, 1], [3, 1, 1, 1])
        >>> model.predict_proba([[0], [1]])[:, 1].round(2)
        array([0.25, 0.5 ])
        >>> model.fit([[0], [1]], [1, 1], trials=[4, 2]).predict_proba([[0], [1]])[:, 1].round(2)
        array([0.25, 0.5 ])
        """
        per_row = {"sample_weight": sample_weight, "offset": offset, "trials": trials}
        if hasattr(self, "_skl_callbacks"):
            from margrave.estimators.callbacks import fit_with_callbacks

            fit_with_callbacks(self, X, y, per_row, partial(self._fit, X, y, per_row))
        else:
            self._fit(X, y, per_row)
        return self

    @documented
    def set_callbacks(self, *callbacks: Any) -> Self:
        """Sets scikit-learn's callbacks, which hear of the fit and of each step.

        Firth's fit, and one of several problems, report no single steps.

        Parameters
        ----------
        *callbacks : callback
            Instances of `sklearn.callback.FitCallback`. They replace any set before.

        Returns
        -------
        {self}

        Examples
        --------
        {iris}
        >>> from sklearn.callback import ScoringMonitor
        >>> from margrave import LogisticRegression
        >>> monitor = ScoringMonitor(scoring_train="accuracy")
        >>> model = LogisticRegression().set_callbacks(monitor).fit(X, y)
        >>> round(monitor.get_logs().train_scores[-1]["accuracy"], 2)
        0.97
        """
        from margrave.estimators.callbacks import set_callbacks

        set_callbacks(self, *callbacks)
        return self

    def _set_callbacks(self, callbacks: Any) -> Self:
        """How a pipeline passes its own on."""
        from margrave.estimators.callbacks import store_callbacks

        store_callbacks(self, callbacks)
        return self

    def _fit(self, X: Any, y: Any, per_row: dict[str, Any], report: Callable[..., None] | None = None) -> None:
        with self._limited():
            task = self._task(X, y, "gd", **per_row)
            penalty = self._penalty(self.l1_ratio, self._given_C())
            starts = self._warm_starts(task, penalty)
            if report is not None and task.n_problems == 1:
                task = replace(task, listeners=(lambda _, step: report(partial(self._attributes_at, task, step)),))
            if self.firth:
                self._finish_logistic(task, self._firth(task))
            elif self.solver == "gd":
                task = task.shared()
                self._finish_logistic(task, self._descend(task, penalty, starts))
                assert task.rows.frame is not None
                self.loss_curve_ = [value / penalty.scale / task.rows.frame.total_weight for value in self.loss_curve_]
                self.n_iter_ -= 1  # The curve begins with the start.
            else:
                self._finish_logistic(task, self._solve(task, penalty, starts))
        self._keep_weightless(task.caller_classes)

    def _attributes_at(self, task: LinearTask, step: Step[Point]) -> dict[str, Any]:
        machine = machine_of([step.point])
        scorer = Scorer(task.classes, machine, task.scheme, identity_calibration(len(machine.intercept)))
        if len(task.classes) < len(task.caller_classes):
            scorer = Widening.of(task.classes, task.caller_classes, self._scheme_for_many).scorer(scorer)
        return {"scorer_": scorer, "classes_": scorer.classes, "has_offset_": task.has_offset}

    @documented
    def path(
        self, X: Any, y: Any, Cs: Sequence[float], sample_weight: Any = None, *, offset: Any = None, trials: Any = None
    ) -> tuple[Floats, Floats, list[Certificate]]:
        """Fits at each of `Cs` in turn, each from the last, and leaves the estimator fitted at the last.

        Parameters
        ----------
        {X, y_or_labels}
        Cs : array-like of shape (n_Cs,)
            The values of C. Increasing order is fastest.
        {sample_weight, offset, trials}

        Returns
        -------
        coefs : ndarray of shape (n_Cs, n_outputs, n_features)
            The coefficients at each C.
        intercepts : ndarray of shape (n_Cs, n_outputs)
            The intercepts at each C.
        certificates : list of Certificate
            What each fit proved.

        Examples
        --------
        {iris}
        >>> from margrave import LogisticRegression
        >>> coefs, intercepts, certificates = LogisticRegression(l1_ratio=1).path(X, y == 2, [0.001, 0.1, 10])
        >>> (coefs != 0).sum(axis=(1, 2))
        array([0, 1, 4])
        """
        from margrave.estimators.search import log_axis

        with self._limited():
            task = self._task(X, y, sample_weight=sample_weight, offset=offset, trials=trials).shared()
            penalties = [self._penalty(self.l1_ratio, C) for C in log_axis("Cs", Cs, 1e-4, 1e4).values.tolist()]
            paths = task.run(partial(self._whole_path, task, penalties), range(task.n_problems))
            steps = [list(solutions) for solutions in zip(*paths, strict=True)]
            self._finish_logistic(task, steps[-1])
        coefs, intercepts = np.empty((len(steps), *self.coef_.shape)), np.empty((len(steps), *self.intercept_.shape))
        for position, solutions in enumerate(steps):
            machine = machine_of([solution.point for solution in solutions])
            coefs[position], intercepts[position] = machine.coef, machine.intercept
        if len(task.classes) < len(task.caller_classes):
            self._widen(widening := Widening.of(task.classes, task.caller_classes, self._scheme_for_many))
            coefs, intercepts = widening.coef(coefs), widening.scores(intercepts)
        return coefs, intercepts, [combined([solution.certificate for solution in solutions]) for solutions in steps]

    def _given_C(self) -> float:
        if self.alpha is None:
            return self.C
        if self.C != 1:
            raise InputError(f"Give C or alpha, which is 1 / C, but not both: got C={self.C} and alpha={self.alpha}.")
        return 1 / self.alpha if self.alpha else math.inf

    def _whole_path(self, task: LinearTask, penalties: list[Penalty], problem: int) -> Solutions:
        """Coordinate descent uses one core, so a long and heavy L1 path is run as two that take the values in turn."""
        heavy = task.local is not None and sp.issparse(task.local.X) and task.rows.pass_cost > _TWO_PATHS_FROM
        lanes = 2 if heavy and penalties[0].l1 and task.n_problems == 1 and len(penalties) >= 20 else 1
        parts = run_all(lambda lane: list(self._path(task, problem, penalties[lane::lanes])), range(lanes))
        return [parts[position % lanes][position // lanes] for position in range(len(penalties))]

    def _warm_starts(self, task: LinearTask, penalty: Penalty) -> list[Point] | None:
        if not (self.warm_start and self.__sklearn_is_fitted__()) or len(getattr(self, "separated_features_", ())):
            return None
        coef, outputs = self._machine.coef, 1 if task.scheme == "binary" else len(task.classes)
        if self.scorer_.scheme != task.scheme or coef.shape != (outputs, task.rows.n_columns):
            return None
        if self.intercept_.shape != (outputs,) or self.intercept_.min() <= -CERTAIN:
            return None
        coefficients = np.vstack([coef.T, self.intercept_ * self.fit_intercept])
        if task.scheme == "softmax":
            # Another penalty may have chosen another shift common to all classes, which few solvers can undo.
            coefficients[:-1] -= penalty.best_shift(coef.T)
        return [Point(part.copy(), np.zeros(task.rows.n_columns)) for part in np.hsplit(coefficients, task.n_problems)]

    def _descend(self, task: LinearTask, penalty: Penalty, starts: list[Point] | None) -> Solutions:
        from margrave.solvers.linear.gradient_descent import gradient_descent

        stopping = replace(self._stopping(1e-6, *task.listeners), max_steps=None)
        steps = _GRADIENT_DESCENT_STEPS if self.max_iter is None or self.max_iter < 0 else self.max_iter
        limits = stopping.tolerance, self.learning_rate, steps
        problems = [LinearProblem(task.problem_rows(k), task.loss(Logistic()), penalty) for k in range(task.n_problems)]
        return [
            drive(gradient_descent(problem, starts[k] if starts else None, *limits), stopping)
            for k, problem in enumerate(problems)
        ]

    def _firth(self, task: LinearTask) -> Solutions:
        from margrave.solvers.firth import firth_steps

        if task.local is None:
            raise InputError("firth=True needs the rows in memory, not in partitions.")
        data, loss = task.shared().local, task.loss(Logistic())
        assert data is not None

        def solve(k: int) -> Solution[Point]:
            ((targets, offsets),) = task.problem_rows(k).each(lambda rows: (rows.targets, rows.offsets))
            codes = data.codes if loss.outputs > 1 or task.has_trials else (targets > 0).astype(np.intp)
            steps = firth_steps(to_host(data.X), codes, max(2, loss.outputs), data.weights, self.fit_intercept, offsets)
            solution: Solution[Any] = drive(steps, self._stopping(1e-6))
            coef, intercept = solution.point
            return replace(solution, point=Point(np.vstack([coef.T, intercept]), np.zeros(coef.shape[1])))

        return [solve(k) for k in range(task.n_problems)]
