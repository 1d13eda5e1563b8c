"""The compiled loops behind the losses."""

import math

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.runtime import lanes
from margrave.runtime.jit import inline, kernel

# log(1 + x) = 2 atanh(s) with s = x / (2 + x). For x up to 1 these terms reach full precision.
_ATANH_TERMS = tuple(2 / power for power in range(31, 0, -2))


def exp_of_minus_magnitude(values: Floats) -> Floats:
    padded = np.zeros(lanes.padded(values.size))
    _fill_exp(values.reshape(-1), padded)
    return padded[: values.size].reshape(values.shape)


@kernel
def _fill_exp(values: Floats, padded: Floats) -> None:
    for i in range(len(values)):
        padded[i] = -abs(values[i]) / math.log(2)
    for start in range(0, len(padded), lanes.WIDTH):
        lanes.store(padded, start, lanes.exp2(lanes.load(padded, start)))


@inline
def _log1p(value: float) -> float:
    """Unlike the library's, it vectorises."""
    s = value / (2 + value)
    series = 0.0
    for term in range(len(_ATANH_TERMS)):
        series = series * (s * s) + _ATANH_TERMS[term]
    return s * series


@kernel
def logistic(scores: Floats, signs: Floats, weights: Floats, slopes: Floats, curvature: Floats) -> float:
    """`slopes` arrives holding exp(-|score|)."""
    scores, slopes, curvature = scores.reshape(-1), slopes.reshape(-1), curvature.reshape(-1)
    total = 0.0
    for i in range(len(signs)):
        margin, odds = signs[i] * scores[i], slopes[i]
        likelier = 1 / (1 + odds)
        total += weights[i] * (max(-margin, 0.0) + _log1p(odds))
        slopes[i] = -signs[i] * weights[i] * (odds * likelier if margin > 0 else likelier)
        curvature[i] = odds * likelier * likelier
    return total


@kernel
def hinge(
    scores: Floats, signs: Floats, weights: Floats, softness: float, cap: float, slopes: Floats, curvature: Floats
) -> float:
    scores, slopes, curvature = scores.reshape(-1), slopes.reshape(-1), curvature.reshape(-1)
    steepness = 1 / max(softness, 1e-150)
    total = 0.0
    for i in range(len(signs)):
        slack = 1 - signs[i] * scores[i]
        pull = min(max(slack, 0.0) * steepness, cap)
        total += weights[i] * pull * (slack - softness / 2 * pull)
        slopes[i] = -signs[i] * weights[i] * pull
        curvature[i] = steepness if (pull > 0) & (pull < cap) else 0.0
    return total


@kernel
def subtract_largest(scores: Floats, codes: Ints, weights: Floats, out: Floats) -> float:
    """Returns the weighted sum of how far each row's own class falls short of its best."""
    total = 0.0
    for i in range(len(codes)):
        largest = scores[i, 0]
        for k in range(scores.shape[1]):
            largest = max(largest, scores[i, k])
        for k in range(scores.shape[1]):
            out[i, k] = scores[i, k] - largest
        total -= weights[i] * out[i, codes[i]]
    return total


@kernel
def softmax(codes: Ints, weights: Floats, slopes: Floats, probabilities: Floats) -> Floats:
    """`slopes` arrives holding exp(score - largest). Returns each row's sum of those, less 1.

    The other classes are summed apart from the row's own, so that a confident row keeps its small loss and slope.
    """
    odds_against_best = np.empty(len(codes))
    for i in range(len(codes)):
        own = slopes[i, codes[i]]
        others = 0.0
        for k in range(slopes.shape[1]):
            others += slopes[i, k] if k != codes[i] else 0.0
        odds_against_best[i] = others if own == 1 else others + own - 1
        share = 1 / (others + own)
        for k in range(slopes.shape[1]):
            probabilities[i, k] = slopes[i, k] * share
            slopes[i, k] *= share * weights[i]
        slopes[i, codes[i]] = -others * share * weights[i]
    return odds_against_best


@kernel
def curve_softmax(probabilities: Floats, weights: Floats, changes: Floats, moves: Floats) -> None:
    for i in range(len(weights)):
        mean = 0.0
        for k in range(changes.shape[1]):
            mean += probabilities[i, k] * changes[i, k]
        for k in range(changes.shape[1]):
            moves[i, k] = weights[i] * probabilities[i, k] * (changes[i, k] - mean)
