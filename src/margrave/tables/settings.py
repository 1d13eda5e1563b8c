"""Everything a caller can ask of a table fit. The command line's options have the same names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from sklearn.metrics import get_scorer_names

from margrave.errors import InputError
from margrave.evaluation.thresholds import check_goal

MODELS = ("logistic", "linear-svm", "svm", "auto")

_APPLIES_TO = {
    **dict.fromkeys(("gamma", "sigma", "kernel", "coef0"), ("svm",)),
    **dict.fromkeys(("solver", "learning_rate", "l1_ratio", "firth", "robust", "scorecard"), ("logistic",)),
    **dict.fromkeys(("penalty", "fit_intercept"), ("logistic", "linear-svm")),
    "loss": ("linear-svm",),
    "probability": ("linear-svm", "svm"),
    "multi_class": ("logistic", "linear-svm", "svm"),
}
_KERNELS_WITH = {"gamma": ("rbf", "poly", "sigmoid"), "sigma": ("rbf",), "coef0": ("poly", "sigmoid")}


@dataclass(repr=False, eq=False)
class Settings:
    # The model. C and gamma are tuned where they are None; other None values leave the estimator's default.
    model: str = "logistic"
    C: float | None = None
    penalty: str | None = None
    l1_ratio: float | None = None
    loss: str | None = None
    kernel: str | None = None
    gamma: float | str | None = None
    sigma: float | None = None
    coef0: float | None = None
    multi_class: str | None = None
    class_weight: str | Mapping[Any, float] | None = None
    probability: bool = True
    fit_intercept: bool = True
    solver: str | None = None
    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float | None = None
    device: str | None = None
    firth: bool = False
    robust: bool = False
    # The columns.
    kinds: Mapping[str, str] | None = None
    drop: Sequence[str] | None = None
    scale: bool = True
    degree: int | None = None
    scorecard: bool = False
    base_score: float = 600
    base_odds: float = 50
    double_odds: float = 20
    # The decision.
    positive: Any = None
    threshold: float | None = None
    recall: float | None = None
    precision: float | None = None
    cost_fp: float | None = None
    cost_fn: float | None = None
    confidence: float | None = None
    # The evidence.
    test_size: float = 0.2
    folds: int = 5
    scoring: Any = None
    refit: bool = True
    random_state: int | None = 0


def is_unpenalised(settings: Settings) -> bool:
    return settings.model == "logistic" and (settings.firth or math.inf == settings.C or settings.penalty == "none")


def goal_of(settings: Settings) -> dict[str, float]:
    """The options that ask for a threshold."""
    names = ("threshold", "recall", "precision", "cost_fp", "cost_fn", "confidence")
    return {name: getattr(settings, name) for name in names if getattr(settings, name) is not None}


def check_settings(settings: Settings) -> None:
    """Refuses, before any work, options that are out of range, contradict each other or would have no effect."""
    if settings.model not in MODELS:
        raise InputError(f"--model must be one of {', '.join(MODELS)}, got {settings.model!r}.")
    given = {field.name for field in fields(Settings) if not _is_default(getattr(settings, field.name), field.default)}
    for name in sorted(given & _APPLIES_TO.keys()):
        if settings.model not in _APPLIES_TO[name]:
            raise InputError(f"{_option(name)} needs --model {' or '.join(_APPLIES_TO[name])}.")
    _check_ranges(settings)
    _check_names(settings)
    _check_model(settings, given)
    if goal_of(settings):
        check_goal(
            settings.recall,
            settings.precision,
            settings.cost_fp,
            settings.cost_fn,
            settings.confidence,
            settings.threshold,
        )


def _check_ranges(settings: Settings) -> None:
    def require(name: str, kind: type, holds: Any, description: str) -> None:
        value = getattr(settings, name)
        if value is not None and not (isinstance(value, kind) and holds(value)):
            raise InputError(f"{_option(name)} must be {description}, got {value!r}.")

    for name in ("sigma", "learning_rate", "base_odds", "double_odds"):
        require(name, Real, lambda value: 0 < value < math.inf, "a number above 0")
    for name in ("base_score", "threshold", "coef0"):
        require(name, Real, math.isfinite, "a finite number")
    if settings.probability:
        require("threshold", Real, lambda value: 0 <= value <= 1, "a probability, from 0 to 1")
    if settings.gamma not in ("scale", "auto"):
        require("gamma", Real, lambda value: 0 < value < math.inf, "a number above 0, scale or auto")
    require("C", Real, lambda value: value > 0, "a number above 0, or inf")
    require("l1_ratio", Real, lambda value: 0 <= value <= 1, "from 0 to 1")
    require("test_size", Real, lambda value: 0 <= value < 1, "a share of the rows, from 0 to below 1")
    require("folds", Integral, lambda value: 2 <= value <= 1000, "a whole number from 2 to 1000")
    require("max_iter", Integral, lambda value: value >= 1, "a whole number from 1")
    require("tol", Real, lambda value: 0 <= value < math.inf, "a number from 0")
    require("degree", Integral, lambda value: value >= 1, "a whole number from 1")
    require("random_state", Integral, lambda value: value >= 0, "a whole number from 0")
    require("penalty", str, lambda value: value in ("l1", "l2", "elasticnet", "none"), "l1, l2, elasticnet or none")


def _check_names(settings: Settings) -> None:
    schemes = ("multinomial", "ovr") if settings.model == "logistic" else ("ovr", "ovo")
    if settings.multi_class not in (None, *schemes):
        raise InputError(f"--model {settings.model} takes --multi-class {' or '.join(schemes)}.")
    if isinstance(settings.scoring, str) and settings.scoring not in get_scorer_names():
        raise InputError(f"--scoring takes a scikit-learn name, such as roc_auc or f1_macro, not {settings.scoring!r}.")
    weights = settings.class_weight.values() if isinstance(settings.class_weight, Mapping) else ()
    if not all(isinstance(weight, Real) and 0 < float(weight) < math.inf for weight in weights):
        raise InputError("Each --class-weight must be a number above 0.")


def _check_model(settings: Settings, given: set[str]) -> None:
    conflicts = [("gamma", "sigma"), ("scorecard", "degree"), ("scorecard", "scale")]
    conflicts += [("firth", other) for other in ("penalty", "l1_ratio", "solver", "fit_intercept", "robust")]
    for first, second in conflicts:
        if {first, second} <= given:
            raise InputError(f"{_option(first)} and {_option(second)} cannot be used together.")
    if is_unpenalised(settings) and settings.C not in (None, math.inf):
        raise InputError("--C sets the strength of a penalty, so it cannot be used with --firth or --penalty none.")
    if settings.model == "linear-svm" and settings.penalty in ("elasticnet", "none"):
        raise InputError("A linear SVM takes --penalty l1 or l2. For a hard margin, use --C inf.")
    if "l1_ratio" in given and settings.penalty not in (None, "elasticnet"):
        raise InputError(f"--l1-ratio cannot be used with --penalty {settings.penalty}.")
    if "learning_rate" in given and settings.solver != "gd":
        raise InputError("--learning-rate needs --solver gd.")
    if "robust" in given and not is_unpenalised(settings):
        raise InputError("--robust needs an unpenalised fit. Add --C inf.")
    if not settings.scorecard and (scaling := sorted(given & {"base_score", "base_odds", "double_odds"})):
        raise InputError(f"{_option(scaling[0])} needs --scorecard.")
    kernel = settings.kernel or "rbf"
    if foreign := [name for name, kernels in _KERNELS_WITH.items() if name in given and kernel not in kernels]:
        raise InputError(f"{_option(foreign[0])} needs --kernel {' or '.join(_KERNELS_WITH[foreign[0]])}.")


def _is_default(value: Any, default: Any) -> bool:
    return value is None if default is None else bool(value == default)


def _option(name: str) -> str:
    spelled = {"probability": "no-probability", "fit_intercept": "no-intercept", "scale": "no-scale"}
    return "--" + (spelled | {"random_state": "seed"}).get(name, name.replace("_", "-"))
