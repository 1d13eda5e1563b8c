"""The kinds of model that a table can be given, and what sets each apart."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    name: str  # as in --model
    title: str
    options: tuple[str, ...]  # the settings that not every family takes
    schemes: tuple[str, ...] = ("ovr", "ovo")
    has_odds: bool = False  # Its scores are log-odds already, and need no calibration.
    has_kernel: bool = False
    loose_C: float = 10  # times a row's squared length: where a linear fit all but interpolates


_LINEAR = ("penalty", "fit_intercept", "multi_class")
LOGISTIC = Family(
    "logistic",
    "Logistic regression",
    (*_LINEAR, "solver", "learning_rate", "l1_ratio", "firth", "robust", "scorecard"),
    ("multinomial", "ovr"),
    has_odds=True,
    loose_C=100,
)
LINEAR_SVM = Family("linear-svm", "Linear SVM", (*_LINEAR, "loss", "probability"))
KERNEL_SVM = Family(
    "svm", "Kernel SVM", ("gamma", "sigma", "kernel", "coef0", "probability", "multi_class"), has_kernel=True
)
FAMILIES = {family.name: family for family in (LOGISTIC, LINEAR_SVM, KERNEL_SVM)}
