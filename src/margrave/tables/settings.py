"""Everything a caller can ask of a table fit. The command line's options have the same names."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from sklearn.metrics import get_scorer_names

from margrave.errors import InputError
from margrave.evaluation.thresholds import check_goal
from margrave.tables.families import FAMILIES, LINEAR_SVM, LOGISTIC, Family
from margrave.tables.terms.products import MAX_DEGREE

MODELS = (*FAMILIES, "auto")
ABOUT_COLUMNS = ("kinds", "drop", "special", "recipe")  # A recipe holds these with its columns.

_KERNELS_WITH = {"gamma": ("rbf", "poly", "sigmoid"), "sigma": ("rbf",), "coef0": ("poly", "sigmoid")}


def _one_of(*names: str) -> tuple[type, Any, str]:
    return str, names.__contains__, f"one of {', '.join(names)}"


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf


def _are_codes(special: Mapping[Any, Any]) -> bool:
    codes = (code for each in special.values() for code in (each if hasattr(each, "__len__") else [each]))
    return all(isinstance(code, Real) and math.isfinite(code) for code in codes)


_SWITCHES = ("probability", "fit_intercept", "firth", "robust", "scale", "scorecard", "refit")
_RULES: dict[str, tuple[Any, Any, str]] = {
    **dict.fromkeys(_SWITCHES, (object, (True, False).__contains__, "true or false")),
    **dict.fromkeys(("sigma", "learning_rate", "base_odds", "double_odds"), (Real, _is_positive, "a number above 0")),
    **dict.fromkeys(("cost_fp", "cost_fn"), (Real, _is_positive, "a finite number above 0")),
    **dict.fromkeys(("base_score", "threshold", "coef0"), (Real, math.isfinite, "a finite number")),
    **dict.fromkeys(("recall", "precision", "confidence"), (Real, lambda x: 0 < x <= 1, "above 0 and at most 1")),
    "model": _one_of(*MODELS),
    "penalty": _one_of("l1", "l2", "elasticnet", "none"),
    "loss": _one_of("hinge", "squared_hinge"),
    "missing": _one_of("drop", "flag"),
    "weight_type": _one_of("frequency", "sampling"),
    "gamma": (object, lambda x: x in ("scale", "auto") or _is_positive(x), "a number above 0, scale or auto"),
    "C": (Real, lambda x: x > 0, "a number above 0, or inf"),
    "l1_ratio": (Real, lambda x: 0 <= x <= 1, "from 0 to 1"),
    "test_size": (Real, lambda x: 0 <= x < 1, "a share of the rows, from 0 to below 1"),
    "folds": (Integral, lambda x: 2 <= x <= 1000, "a whole number from 2 to 1000"),
    "max_iter": (Integral, lambda x: x >= 1, "a whole number from 1"),
    "tol": (Real, lambda x: 0 <= x < math.inf, "a number from 0"),
    "degree": (Integral, lambda x: 1 <= x <= MAX_DEGREE, f"a whole number from 1 to {MAX_DEGREE}"),
    "random_state": (Integral, lambda x: 0 <= x < 2**64, "a whole number from 0"),
    "scoring": (object, lambda x: callable(x) or x in get_scorer_names(), "a scikit-learn name, such as roc_auc"),
    "class_weight": (
        Mapping | str,
        lambda x: x == "balanced" if isinstance(x, str) else all(map(_is_positive, x.values())),
        "balanced, or a number above 0 for each class",
    ),
    "special": (Mapping, _are_codes, "some numbers for each column"),
    "recipe": (str | os.PathLike, bool, "the path of a TOML file"),
}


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
    weight_type: str | None = None
    # The columns.
    kinds: Mapping[str, str] | None = None
    drop: Sequence[str] | None = None
    special: Mapping[str, Sequence[float]] | None = None
    missing: str | None = None
    recipe: Any = None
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
    asked = settings.firth or math.inf == settings.C or settings.penalty == "none"
    return asked and families_of(settings) == [LOGISTIC]


def families_of(settings: Settings) -> list[Family]:
    """The one asked for, or for auto all of them, the simplest first."""
    return [FAMILIES[settings.model]] if settings.model in FAMILIES else list(FAMILIES.values())


def needs_calibration(settings: Settings) -> bool:
    return settings.probability and not families_of(settings)[0].has_odds


def needs_complete_rows(settings: Settings) -> bool:
    """As in R, unless missing values have bins of their own."""
    return settings.missing == "drop" if settings.missing else is_unpenalised(settings) and not settings.scorecard


def given_settings(settings: Settings) -> dict[str, Any]:
    """Those that are not at their defaults."""
    values = ((each, getattr(settings, each.name)) for each in fields(Settings))
    return {each.name: value for each, value in values if value is not None and _differs(value, each.default)}


def goal_of(settings: Settings) -> dict[str, float]:
    """The options that ask for a threshold."""
    names = ("threshold", "recall", "precision", "cost_fp", "cost_fn", "confidence")
    return {name: getattr(settings, name) for name in names if getattr(settings, name) is not None}


def check_settings(settings: Settings, roles: Mapping[str, Any]) -> None:
    """Refuses, before any work, options that are out of range, contradict each other or would have no effect."""
    given = given_settings(settings)
    check_value(**given)
    for name in sorted(given):
        takers = [family.name for family in FAMILIES.values() if name in family.options]
        if takers and settings.model not in takers:
            raise InputError(f"{option_of(name)} needs --model {' or '.join(takers)}.")
    if settings.probability and not 0 <= (settings.threshold or 0) <= 1:
        raise InputError(f"--threshold must be a probability, from 0 to 1, got {settings.threshold!r}.")
    schemes = families_of(settings)[0].schemes
    if settings.multi_class not in (None, *schemes):
        raise InputError(f"--model {settings.model} takes --multi-class {' or '.join(schemes)}.")
    _check_model(settings, set(given))
    _check_roles(settings, {role for role, value in roles.items() if value is not None})
    if goal_of(settings):
        check_goal(
            settings.recall,
            settings.precision,
            settings.cost_fp,
            settings.cost_fn,
            settings.confidence,
            settings.threshold,
        )


def check_value(**values: Any) -> None:
    """Of each setting alone."""
    for name, value in values.items():
        kind, holds, description = _RULES.get(name, (object, lambda value: True, ""))
        if not (isinstance(value, kind) and holds(value)):
            raise InputError(f"{option_of(name)} must be {description}, got {value!r:.60}.")


def _check_roles(settings: Settings, roles: set[str]) -> None:
    if {"group", "time"} <= roles:
        raise InputError("--group and --time are two ways to split the rows. Choose one.")
    if "test" in roles and settings.test_size not in (0, Settings.test_size):
        raise InputError("--test takes the place of a split, so it cannot be used with --test-size.")
    if settings.weight_type and "weight" not in roles:
        raise InputError("--weight-type needs --weight.")
    if settings.firth and ("group" in roles or settings.weight_type == "sampling"):
        raise InputError(
            "Firth's intervals come from a likelihood of independent rows, so --firth takes no groups or sampling "
            "weights. With --C inf those get robust errors."
        )


def _check_model(settings: Settings, given: set[str]) -> None:
    conflicts = [("gamma", "sigma"), ("scorecard", "degree"), ("scorecard", "scale")]
    conflicts += [("firth", other) for other in ("penalty", "l1_ratio", "solver", "fit_intercept", "robust")]
    for first, second in conflicts:
        if {first, second} <= given:
            raise InputError(f"{option_of(first)} and {option_of(second)} cannot be used together.")
    if is_unpenalised(settings) and settings.C not in (None, math.inf):
        raise InputError("--C sets the strength of a penalty, so it cannot be used with --firth or --penalty none.")
    if settings.model == LINEAR_SVM.name and settings.penalty in ("elasticnet", "none"):
        raise InputError("A linear SVM takes --penalty l1 or l2. For a hard margin, use --C inf.")
    if "l1_ratio" in given and settings.penalty not in (None, "elasticnet"):
        raise InputError(f"--l1-ratio cannot be used with --penalty {settings.penalty}.")
    if "learning_rate" in given and settings.solver != "gd":
        raise InputError("--learning-rate needs --solver gd.")
    if "robust" in given and not is_unpenalised(settings):
        raise InputError("--robust needs an unpenalised fit. Add --C inf.")
    if not settings.scorecard and (scaling := sorted(given & {"base_score", "base_odds", "double_odds"})):
        raise InputError(f"{option_of(scaling[0])} needs --scorecard.")
    kernel = settings.kernel or "rbf"
    if foreign := [name for name, kernels in _KERNELS_WITH.items() if name in given and kernel not in kernels]:
        raise InputError(f"{option_of(foreign[0])} needs --kernel {' or '.join(_KERNELS_WITH[foreign[0]])}.")


def _differs(value: Any, default: Any) -> bool:
    return default is None or bool(value != default)


def option_of(name: str) -> str:
    spelled = {"probability": "no-probability", "fit_intercept": "no-intercept", "scale": "no-scale"}
    return "--" + (spelled | {"random_state": "seed"}).get(name, name.replace("_", "-"))
