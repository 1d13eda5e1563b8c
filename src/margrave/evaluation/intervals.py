"""Confidence intervals by the delta method.

A measure carries its influence: how it changes with the weight of each row. The influence of an average of
measures is the average of theirs, so one pass over the rows gives every interval, correlations included. Where
rows share units, the influences of each unit are summed first.
"""

import math
from dataclasses import dataclass, replace
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from margrave.arrays import Bools, Floats, Ints
from margrave.errors import InputError
from margrave.evaluation.results import Estimate
from margrave.evaluation.units import ByUnit

_UNSEEN_ROWS = 0.25
# A few units can agree by chance, so they may cut the variance of independent rows to this share, and no further.
_LEAST_DESIGN_EFFECT = 0.2
_LARGEST_EXPONENT = 100


@dataclass(frozen=True)
class Statistic:
    value: float
    influence: Floats
    # The rows that it rests on, in that one of them can move it by about 1 / size.
    size: float
    by_unit: ByUnit | None = None

    def __add__(self, other: Statistic) -> Statistic:
        by_unit = self.by_unit + other.by_unit if self.by_unit and other.by_unit else None
        return Statistic(
            self.value + other.value, self.influence + other.influence, min(self.size, other.size), by_unit
        )

    def __truediv__(self, divisor: float) -> Statistic:
        by_unit = self.by_unit * (1 / divisor) if self.by_unit else None
        return Statistic(self.value / divisor, self.influence / divisor, self.size * divisor, by_unit)

    def weighted_by(self, share: Statistic) -> Statistic:
        influence = self.influence * share.value + share.influence * self.value
        by_unit = None
        if self.by_unit and share.by_unit:
            by_unit = self.by_unit * share.value
            by_unit = replace(by_unit, influence=by_unit.influence + share.by_unit.influence * self.value)
        return Statistic(self.value * share.value, influence, self.size / share.value, by_unit)


@dataclass(frozen=True)
class Sample:
    """Rows, or groups of rows that a measure cannot tell apart."""

    weights: Floats  # each one's total weight
    squares: Floats  # and the total of its rows' squared weights
    confidence: float
    units: Ints | None = None  # numbered from 0; None where every row is its own

    def ratio(self, numerator: Any, denominator: Any = True) -> Statistic | None:
        """The ratio of two weighted totals, or None where the second is 0."""
        denominator = np.broadcast_to(denominator, self.weights.shape)
        total = float(self.weights @ denominator)
        if total == 0:
            return None
        value = float(self.weights @ numerator) / total
        influence = (numerator - value * denominator) / total
        return Statistic(value, influence, self.size(denominator != 0), self._by_unit(influence, denominator))

    def comparison(self, value: float, influence: Floats, sides: Bools, size: float) -> Statistic:
        """A measure that sets the rows of one class against the others, each side with its own total."""
        if self.units is None:
            return Statistic(value, influence, size)
        first, second = (self._by_unit(influence * side, side) for side in (sides, ~sides))
        return Statistic(value, influence, size, first + second if first and second else None)

    def size(self, members: Any) -> float:
        """Kish's effective number of rows, which is their count when weights are equal."""
        return float((self.weights @ members) ** 2 / (self.squares @ members))

    def shares(self, statistics: dict[str, Statistic]) -> dict[str, Estimate]:
        return {name: self._share_estimate(statistic) for name, statistic in statistics.items()}

    def effective_size(self, statistic: Statistic) -> float:
        """For a measure from 0 to 1: the number of independent rows that makes a proportion as uncertain."""
        value, by_unit = min(max(statistic.value, 0.0), 1.0), statistic.by_unit
        spread, variance = value * (1 - value), self._variance(statistic)
        if by_unit is None:
            return _size_of_share(spread, variance, statistic.size)
        # The fewer independent errors were seen, the less is known of whether they come singly or as whole units.
        errors = spread * min(statistic.size, spread / variance if variance else math.inf)
        whole = 1 / (1 + errors) ** 2
        size = _size_of_share(spread, variance, 1 / (whole / by_unit.size + (1 - whole) / statistic.size))
        cautious = size * (normal_quantile(self.confidence) / by_unit.quantile(self.confidence)) ** 2
        # Caution stops at the worst case, in which each unit counts as one row.
        return max(cautious, min(size, by_unit.size))

    def _share_estimate(self, statistic: Statistic) -> Estimate:
        return wilson(min(max(statistic.value, 0.0), 1.0), self.effective_size(statistic), self.confidence)

    def loss_estimate(self, statistic: Statistic) -> Estimate:
        """For a mean loss, which is positive and skewed: a normal interval for its logarithm."""
        if statistic.value == 0:
            return Estimate(0.0, 0.0, 0.0)
        by_unit = statistic.by_unit
        quantile = by_unit.quantile(self.confidence) if by_unit else normal_quantile(self.confidence)
        factor = math.exp(min(quantile * math.sqrt(self._variance(statistic)) / statistic.value, _LARGEST_EXPONENT))
        return Estimate(statistic.value, statistic.value / factor, statistic.value * factor)

    def _variance(self, statistic: Statistic) -> float:
        of_rows, by_unit = float(self.squares @ statistic.influence**2), statistic.by_unit
        if by_unit is None:
            return of_rows
        if by_unit.size < 1 + 1e-6:  # One unit shows nothing of how units differ, so its rows count as copies.
            return max(by_unit.variance, of_rows * statistic.size)
        return max(by_unit.variance, _LEAST_DESIGN_EFFECT * of_rows)

    def _by_unit(self, influence: Floats, denominator: Any) -> ByUnit | None:
        if self.units is None:
            return None
        shares = self.weights * denominator
        return ByUnit.of(self.units, self.weights * influence, shares / shares.sum())


def _size_of_share(spread: float, variance: float, rows: float) -> float:
    # A nearly perfect result shows too little spread, so allow for a fraction of a wrong row that was not drawn.
    unseen = _UNSEEN_ROWS / rows
    return (spread + unseen) / (variance + unseen / rows)


def defined(statistics: dict[str, Statistic | None]) -> dict[str, Statistic]:
    return {name: statistic for name, statistic in statistics.items() if statistic is not None}


def wilson(share: float, size: float, confidence: float) -> Estimate:
    share = float(share)
    pull = normal_quantile(confidence) ** 2 / size
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    return Estimate(share, min(max(float(centre - reach), 0.0), share), max(min(float(centre + reach), 1.0), share))


def normal_quantile(confidence: float) -> float:
    """The standard errors on each side of a two-sided interval."""
    return NormalDist().inv_cdf((1 + confidence) / 2)


def check_confidence(confidence: float) -> None:
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise InputError(f"confidence must lie between 0 and 1, such as 0.95, got {confidence!r}.")
