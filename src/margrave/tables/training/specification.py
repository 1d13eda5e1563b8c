"""From settings to the estimator that does the fitting. It sees classes as their positions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.estimators.labels import class_weights
from margrave.estimators.linear_svc import LinearSVC
from margrave.estimators.linear_svc_cv import LinearSVCCV
from margrave.estimators.logistic import LogisticRegression
from margrave.estimators.logistic_cv import LogisticRegressionCV
from margrave.estimators.svc import SVC
from margrave.estimators.svc_cv import SVCCV
from margrave.tables.examples import Examples
from margrave.tables.families import KERNEL_SVM, LINEAR_SVM, LOGISTIC, Family
from margrave.tables.settings import Settings, is_unpenalised
from margrave.tables.targets import Target, class_position
from margrave.tables.training.splits import Folds

_ESTIMATORS = {LOGISTIC: LogisticRegression, LINEAR_SVM: LinearSVC, KERNEL_SVM: SVC}
_SEARCHERS = {LOGISTIC: LogisticRegressionCV, LINEAR_SVM: LinearSVCCV, KERNEL_SVM: SVCCV}
# The table of an unpenalised fit is worked out at the exact optimum, and the model must be the one that it shows.
_TEXTBOOK_GAP = 1e-12
_L1_RATIOS = {None: 0.0, "none": 0.0, "l2": 0.0, "l1": 1.0, "elasticnet": 0.5}


@dataclass(frozen=True)
class Specification:
    """One kind of model. C and gamma are None until they have been chosen."""

    settings: Settings
    target: Target
    family: Family
    C: float | None
    gamma: float | str | None

    @classmethod
    def of(cls, settings: Settings, target: Target, family: Family) -> Specification:
        C = math.inf if is_unpenalised(settings) else settings.C
        if C is None and (settings.scorecard or settings.solver == "gd"):
            # Bins have seen every label, so cross-validation would favour no penalty; gradient descent is too slow.
            C = 1.0
        gamma = settings.gamma if settings.sigma is None else 0.5 / settings.sigma**2
        if gamma is None and (not family.has_kernel or settings.kernel not in (None, "rbf")):
            gamma = "scale"
        return cls(settings, target, family, C, gamma)

    @property
    def is_settled(self) -> bool:
        return self.C is not None and self.gamma is not None

    def estimator(self, *, probability: bool = False) -> Any:
        options = self._shared_options() | {"C": self.C or 1.0}
        if self.family.has_odds:
            options |= self._given("solver", "learning_rate") | {"l1_ratio": self.l1_ratio}
            options |= {"firth": True} if self.settings.firth else {}
            if math.inf == self.C and self.settings.solver != "gd":
                options.setdefault("tol", _TEXTBOOK_GAP)
        else:
            options["probability"] = probability
        if self.family.has_kernel:
            options["gamma"] = self.gamma or "scale"
        return _ESTIMATORS[self.family](**options)

    def searcher(self, folds: Folds) -> Any:
        """The cross-validating form, which tunes whatever is not settled."""
        options = self._shared_options() | self._given("scoring") | {"cv": folds}
        if self.C is not None:
            options["Cs"] = [self.C]
        if self.family.has_odds:
            options["l1_ratios"] = [self.l1_ratio]
        else:
            options["probability"] = self.settings.probability
        if self.family.has_kernel and self.gamma is not None:
            options["gammas"] = [self.gamma]
        return _SEARCHERS[self.family](**options)

    def parameters(self, estimator: Any) -> dict[str, float | int | str]:
        """What a reader needs to know of the fitted `estimator`."""
        C = self.C or 1.0
        shown: dict[str, Any] = {"C": "inf" if math.isinf(C) else C}
        if self.family.has_kernel:
            shown["kernel"] = name = self.settings.kernel or "rbf"
            used = {"linear": (), "poly": ("gamma", "degree", "coef0"), "sigmoid": ("gamma", "coef0")}
            return shown | {key: getattr(estimator.scorer_.machine.kernel, key) for key in used.get(name, ("gamma",))}
        if self.family is LINEAR_SVM:
            return shown | {"penalty": estimator.penalty, "loss": estimator.loss}
        if math.isinf(C):
            return shown | {"penalty": "Firth" if self.settings.firth else "none"}
        shown["penalty"] = {0.0: "l2", 1.0: "l1"}.get(self.l1_ratio, "elasticnet")
        if 0 < self.l1_ratio < 1:
            shown["l1_ratio"] = self.l1_ratio
        return shown | self._given("solver", "learning_rate")

    def row_weights(self, rows: Examples) -> Floats:
        """Each row's weight in the fit, with that of its class."""
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        return weights if self.class_weight is None else weights * self.class_weights(rows)[rows.codes]

    def class_weights(self, rows: Examples) -> Floats:
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        return class_weights(self._by_position(), np.arange(len(self.target.classes)), rows.codes, weights)

    @property
    def class_weight(self) -> Any:
        """In the fit. A scorecard's points would lose their odds, so there they move the threshold instead."""
        return None if self.settings.scorecard else self._by_position()

    def _by_position(self) -> Any:
        weights, classes = self.settings.class_weight, self.target.classes.tolist()
        if not isinstance(weights, Mapping):
            return weights
        return {class_position(classes, label, "--class-weight"): weight for label, weight in weights.items()}

    @property
    def l1_ratio(self) -> float:
        return _L1_RATIOS[self.settings.penalty] if self.settings.l1_ratio is None else self.settings.l1_ratio

    def _shared_options(self) -> dict[str, Any]:
        options = self._given("max_iter", "tol", "device", "multi_class") | {"class_weight": self.class_weight}
        if self.family.has_kernel:
            options |= self._given("kernel")
            if self.settings.kernel == "poly":
                # With a constant of 0 the kernel has no terms of lower degree, and an odd degree cannot draw a circle.
                options |= {"coef0": 1.0} | self._given("degree")
            return options | self._given("coef0")
        options["fit_intercept"] = self.settings.fit_intercept
        return options | (self._given("penalty", "loss") if self.family is LINEAR_SVM else {})

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self.settings, name)) is not None}
