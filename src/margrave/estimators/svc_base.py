"""What `SVC` and `SVCCV` share: the final fit, and scikit-learn's fitted attributes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from margrave.arrays import Features, Floats, Labels
from margrave.docstrings import documented
from margrave.estimators.calibration import platt_calibration
from margrave.estimators.inputs import TrainingSet, require_finite
from margrave.estimators.lazy import lazy_on_dask
from margrave.estimators.multiclass import scheme_of
from margrave.estimators.parameters import Rule, integer_from, number, one_of
from margrave.estimators.svc_cluster import on_cluster
from margrave.estimators.svc_folds import FoldFitter
from margrave.estimators.svc_linear import KeepsMultipliers
from margrave.estimators.svc_task import KernelTask
from margrave.estimators.svm import SupportVectorMachine
from margrave.estimators.weightless import Widening
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.primal import Models
from margrave.runtime.threads import row_ranges
from margrave.scoring.kernel import KernelMachine, leads
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Scheme, Scorer
from margrave.solvers.driver import Solution, Stopping
from margrave.solvers.kernel.solve import Fit

GAMMA = one_of("scale", "auto") | number("a finite number from 0", lambda value: 0 <= value < np.inf)

TOLERANCE = 1e-4
RULES = {
    "kernel": one_of("linear", "poly", "rbf", "sigmoid", "precomputed") | Rule("a function", callable),
    "degree": integer_from(0),
    "gamma": GAMMA,
    "coef0": number("a finite number", lambda value: abs(value) < np.inf),
    "multi_class": one_of("ovo", "ovr"),
    "decision_function_shape": one_of("ovr", "ovo"),
}
_ADOPTED = ("scorer_", "certificate_", "loss_curve_", "margin_", "n_features_in_", "feature_names_in_")


class KernelClassifier(SupportVectorMachine):
    kernel: Any
    degree: int
    coef0: float
    probability: bool
    multi_class: Scheme
    decision_function_shape: str

    @lazy_on_dask
    @documented
    def decision_function(self, X: Any) -> Floats:  # type: ignore[override]
        """How strongly the model favours each class.

        Parameters
        ----------
        {X_new}

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            One value for two classes, where positive favours `classes_[1]`; otherwise a column for each class. With
            `decision_function_shape="ovo"`, a column for each pair, where positive favours its first class. For a Dask
            X, a lazy Dask array.

        Examples
        --------
        >>> from margrave import SVC
        >>> model = SVC(kernel="linear", C=10).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
        >>> model.decision_function([[1], [4]]).round(2)
        array([-1.,  2.])
        """
        scores = self._scores(X)
        if self.decision_function_shape != "ovo" or self.scorer_.scheme != "ovo":
            return self.scorer_.decisions(scores)
        return replace(self.scorer_, scheme="ovr").decisions(scores)

    @lazy_on_dask
    @documented
    def predict(self, X: Any) -> Labels:  # type: ignore[override]
        """The class with the largest decision value.

        Parameters
        ----------
        {X_new}

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`. For a Dask X, a lazy Dask array.

        Examples
        --------
        {iris}
        >>> from margrave import SVC
        >>> SVC().fit(X, y).predict(X[::50])
        array([0, 1, 2])
        """
        X, scorer = self._features(X), self.scorer_
        if scorer.calibration is not None or not isinstance(scorer.machine, KernelMachine):
            return scorer.predict(X)
        scores, error = scorer.machine.rough_scores(X)
        decisions = scorer.decisions(scores)
        # Only rows whose label that error could change need exact scores.
        if error and len(close := np.flatnonzero(leads(scores, decisions, scorer.machine.pairwise) <= error)):
            decisions[close] = scorer.decision_function(X[close])
        return scorer.labels(decisions)

    def _features(self, X: Any) -> Features:
        try:
            return super()._features(X)
        except ValueError:
            if isinstance(X, np.ndarray) and X.dtype.kind == "f":
                require_finite(X)  # scikit-learn's checks for a precomputed kernel want this named before the shape.
            raise

    def _task(self, data: TrainingSet) -> KernelTask:
        scheme = scheme_of(data.codes, len(data.classes), self.multi_class)
        return KernelTask(data, scheme, self.kernel == "precomputed")

    def _kernel(self, gamma: float) -> Kernel:
        if callable(self.kernel):
            return Kernel("callable", function=self.kernel)
        return Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))

    @property
    def _uses_gamma(self) -> bool:
        return self.kernel in ("rbf", "poly", "sigmoid")

    def _fit_all_rows(
        self, task: KernelTask, kernel: Kernel, C: float, spread: int, fitter: FoldFitter | None = None
    ) -> None:
        """In `spread` parts on the cluster, if that is not 0. Otherwise here, with the matrices of any `fitter`."""
        count = task.n_problems
        solve = partial(_solved, kernel, C, self._stopping(TOLERANCE))
        if spread:
            parts = row_ranges(count, count // (2 * spread))
            found = on_cluster(task, [partial(solve, part) for part in parts])
            models, solutions = Models.joined([own for own, _ in found]), [s for _, own in found for s in own]
        else:
            models, solutions = solve(slice(0, count), task, fitter)
        self._finish(task, kernel, C, models, solutions)

    def _finish(
        self, task: KernelTask, kernel: Kernel, C: float, models: Models, solutions: Sequence[Solution[None]]
    ) -> None:
        data, table = task.data, task.tables(task.weights[None], models.coef)[0]
        machine = task.machine(kernel, table, models.intercepts, C, data.weights)
        scoring = machine.collapsed() if kernel.name == "linear" else machine
        self.scorer_, self.n_iter_ = Scorer(data.classes, scoring, task.scheme), models.steps
        self._set_margin(models.squared_norms)
        self._describe(data, machine, solutions)
        self._record(solutions)

    def _adopt(self, linear: KeepsMultipliers, C: float) -> None:
        """Takes over the fit of a linear SVM."""
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update({name: value for name, value in vars(linear).items() if name in _ADOPTED})
        self.n_iter_ = np.array([len(solution.loss_curve) for solution in linear.solutions], np.int32)
        self._describe(linear.data, linear.expansion(C), linear.solutions)

    def _describe(self, data: TrainingSet, machine: KernelMachine, solutions: Sequence[Solution[Any]]) -> None:
        self.classes_, self.class_weight_ = data.classes, data.class_weights
        self.support_, self.support_vectors_ = machine.support.astype(np.int32), machine.vectors
        self.n_support_ = machine.counts.astype(np.int32)
        self.dual_coef_, self.intercept_ = machine.coef, machine.intercept
        self.gamma_ = self._gamma = machine.kernel.gamma
        self.shape_fit_ = (data.caller_rows, self.n_features_in_)
        self.fit_status_ = int(not all(solution.certificate.converged for solution in solutions))

    def _widen(self, widening: Widening) -> None:
        super()._widen(widening)
        self.dual_coef_ = widening.dual_coef(self.dual_coef_, self.n_support_)
        self.intercept_ = widening.scores(self.intercept_)
        self.n_support_, self.class_weight_ = map(widening.by_class, (self.n_support_, self.class_weight_))

    def _calibrate(self, task: KernelTask, held_out_scores: Floats) -> None:
        data = task.data
        calibration = platt_calibration(held_out_scores, data.codes, data.weights, len(data.classes), task.scheme)
        self.scorer_ = replace(self.scorer_, calibration=calibration)

    @property
    def coef_(self) -> Floats:
        """(n_outputs, n_features) coefficients, for the linear kernel."""
        if not isinstance(self.scorer_.machine, LinearMachine):
            raise AttributeError("coef_ is only available when using a linear kernel.")
        return self.scorer_.machine.coef

    @property
    def probA_(self) -> Floats:
        """(n_outputs,) A in LIBSVM's 1 / (1 + exp(A z + B)), the chance of each problem's first class."""
        return np.empty(0) if self.scorer_.calibration is None else -self.scorer_.calibration[:, 0]

    @property
    def probB_(self) -> Floats:
        """(n_outputs,) B in the formula of `probA_`. Both are empty without `probability`."""
        # With two classes our score favours the second, so LIBSVM's z is its negative.
        side = 1 if self.scorer_.scheme == "binary" else -1
        return np.empty(0) if self.scorer_.calibration is None else side * self.scorer_.calibration[:, 1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags


def _solved(
    kernel: Kernel, C: float, stopping: Stopping, problems: slice, task: KernelTask, fitter: FoldFitter | None = None
) -> tuple[Models, list[Solution[None]]]:
    duals = task.duals(task.weights[None], C).between(problems)
    fit = Fit(fitter.gram, duals, stopping, fitter.steering) if fitter else Fit(task.gram(kernel), duals, stopping)
    solutions = fit.run()
    return fit.models, solutions
