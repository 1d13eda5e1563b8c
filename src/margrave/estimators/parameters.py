"""Checks on constructor parameters. A name means the same in every estimator."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.problems.linear.scales import LARGEST_VALUE


class Rule(NamedTuple):
    description: str
    holds: Callable[[Any], bool]

    def __or__(self, other: Rule) -> Rule:
        description = f"{self.description} or {other.description}"
        return Rule(description, lambda value: self.holds(value) or other.holds(value))


def one_of(*choices: str | None) -> Rule:
    description = " or ".join(map(repr, choices))
    return Rule(description, lambda value: (value is None or isinstance(value, str)) and value in choices)


def number(description: str, holds: Callable[[Any], bool]) -> Rule:
    return Rule(description, lambda value: isinstance(value, Real) and holds(value))


def integer_from(least: int) -> Rule:
    return Rule(f"an integer from {least}", lambda value: isinstance(value, Integral) and int(value) >= least)


NONE = one_of(None)
BOOLEAN = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
FRACTION = number("a number from 0 to 1", lambda value: 0 <= value <= 1)

_COMMON = {
    "C": number("a number above 0, or inf", lambda value: value > 0),
    "cache_size": number("a number of megabytes above 0", lambda value: value > 0) | NONE,
    "device": one_of("cpu", "cuda", None),
    "fit_intercept": BOOLEAN,
    "max_iter": integer_from(-1) | NONE,
    "n_jobs": Rule("an integer", lambda value: isinstance(value, Integral)) | NONE,
    "probability": BOOLEAN,
    "refit": BOOLEAN,
    "tol": number("a finite number from 0", lambda value: 0 <= value < math.inf) | NONE,
    "verbose": integer_from(0) | BOOLEAN,
    "warm_start": BOOLEAN,
}


def numbers(name: str, given: Any) -> Floats:
    try:
        if np.asarray(given).dtype.kind in "biufO":
            return np.asarray(given, dtype=np.float64)
    except TypeError, ValueError:
        pass
    raise InputError(f"{name} must hold numbers, got {given!r:.60}.")


def _per_column(name: str, given: Any, estimator: Any) -> Floats:
    """(columns, 1), from one number or one for each column."""
    values, n_columns = numbers(name, given), estimator.n_features_in_
    names = list(getattr(estimator, "feature_names_in_", ()))
    if hasattr(given, "iloc") and given.index.isin(names).any() and list(given.index) != names:
        raise InputError(f"{name} is read by position, so its index must list the columns of X in their order.")
    if values.shape not in ((), (n_columns,), (1, n_columns)):
        raise InputError(f"{name} needs one number, or one for each of {n_columns} columns, got shape {values.shape}.")
    return np.full((1, n_columns), values).T


def check_parameters(estimator: Any, rules: dict[str, Rule]) -> None:
    """Checks the common parameters that `estimator` has, and those in `rules`."""
    given = vars(estimator)
    for name, rule in (_COMMON | rules).items():
        if name in given and not rule.holds(given[name]):
            raise InputError(
                f"The {name!r} parameter of {type(estimator).__name__} must be {rule.description}, got {given[name]!r}."
            )


def checked_factors(estimator: Any) -> Floats | None:
    given = estimator.penalty_factor
    factors = None if given is None else _per_column("penalty_factor", given, estimator)
    if factors is not None and not (np.isfinite(factors) & (factors >= 0)).all():
        raise InputError("penalty_factor must hold finite numbers that are not negative.")
    return factors


def checked_bounds(estimator: Any) -> Floats | None:
    """(2, columns, 1), or None if they bound nothing."""
    if (given := getattr(estimator, "bounds", None)) is None:
        return None
    if (
        not isinstance(pair := given.tolist() if isinstance(given, np.ndarray) else given, tuple | list)
        or len(pair) != 2
    ):
        raise InputError(f"bounds must be a pair (low, high), got {given!r:.60}.")
    sides = (open_end if side is None else side for side, open_end in zip(pair, (-np.inf, np.inf), strict=True))
    low, high = bounds = np.stack([_per_column("Each side of bounds", side, estimator) for side in sides])
    if not (valid := (low <= high) & (low < LARGEST_VALUE) & (high > -LARGEST_VALUE)).all():
        column = valid.argmin()
        raise InputError(
            f"bounds leave column {column} no usable value: they are {tuple(bounds[:, column, 0].tolist())}."
        )
    return bounds if np.isfinite(bounds).any() else None
