"""Confidence intervals by the delta method.

A measure carries its influence: how it changes with the weight of each row. The influence of an average of
measures is the average of theirs, so one pass over the rows gives every interval, correlations included.
"""

import math
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.evaluation.results import Estimate

_UNSEEN_ROWS = 0.25


@dataclass(frozen=True)
class Statistic:
    value: float
    influence: Floats
    # The rows that it rests on, in that one of them can move it by about 1 / size.
    size: float

    def __add__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value + other.value, self.influence + other.influence, min(self.size, other.size))

    def __truediv__(self, divisor: float) -> "Statistic":
        return Statistic(self.value / divisor, self.influence / divisor, self.size * divisor)

    def weighted_by(self, share: "Statistic") -> "Statistic":
        influence = self.influence * share.value + share.influence * self.value
        return Statistic(self.value * share.value, influence, self.size / share.value)


@dataclass(frozen=True)
class Sample:
    """Rows, or groups of rows that a measure cannot tell apart."""

    weights: Floats  # each one's total weight
    squares: Floats  # and the total of its rows' squared weights
    confidence: float

    def ratio(self, numerator: Any, denominator: Any = True) -> Statistic | None:
        """The ratio of two weighted totals, or None where the second is 0."""
        denominator = np.broadcast_to(denominator, self.weights.shape)
        total = float(self.weights @ denominator)
        if total == 0:
            return None
        value = float(self.weights @ numerator) / total
        return Statistic(value, (numerator - value * denominator) / total, self.size(denominator != 0))

    def size(self, members: Any) -> float:
        """Kish's effective number of rows, which is their count when weights are equal."""
        return float((self.weights @ members) ** 2 / (self.squares @ members))

    def shares(self, statistics: dict[str, Statistic]) -> dict[str, Estimate]:
        return {name: self._share_estimate(statistic) for name, statistic in statistics.items()}

    def _share_estimate(self, statistic: Statistic) -> Estimate:
        """For a measure from 0 to 1: Wilson's interval, at the number of rows that gives a proportion its variance."""
        value = min(max(statistic.value, 0.0), 1.0)
        # A nearly perfect result shows too little spread, so allow for a fraction of a wrong row that was not drawn.
        unseen = _UNSEEN_ROWS / statistic.size
        size = (value * (1 - value) + unseen) / (self._variance(statistic) + unseen / statistic.size)
        return wilson(value, size, self.confidence)

    def loss_estimate(self, statistic: Statistic) -> Estimate:
        """For a mean loss, which is positive and skewed: a normal interval for its logarithm."""
        if statistic.value == 0:
            return Estimate(0.0, 0.0, 0.0)
        factor = math.exp(normal_quantile(self.confidence) * math.sqrt(self._variance(statistic)) / statistic.value)
        return Estimate(statistic.value, statistic.value / factor, statistic.value * factor)

    def _variance(self, statistic: Statistic) -> float:
        return float(self.squares @ statistic.influence**2)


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
