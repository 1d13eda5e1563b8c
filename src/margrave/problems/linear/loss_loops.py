"""The compiled loops behind the losses. Each returns the weighted loss and its slopes, and fills `curvature`."""

import math

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.runtime import lanes
from margrave.runtime.jit import inline, kernel

# A sum smaller than this share of the size of its terms counts as 0.
ROUNDING = 1e-13

# log(1 + x) = 2 atanh(s) with s = x / (2 + x). For x up to 1 these terms reach full precision.
_ATANH_TERMS = 2 / np.arange(31.0, 0.0, -2.0)
_TAIL = 0.15


@kernel
def _exp_of_minus_magnitude(values: Floats) -> Floats:
    flat, padded = values.reshape(-1), np.zeros(values.size + lanes.WIDTH)
    for i in range(len(flat)):
        padded[i] = -abs(flat[i]) / math.log(2)
    for start in range(0, len(flat), lanes.WIDTH):
        lanes.store(padded, start, lanes.exp2(lanes.load(padded, start)))
    return padded[: len(flat)].reshape(values.shape)


@inline
def _log1p(value: float) -> float:
    """Unlike the library's, it vectorises."""
    s = value / (2 + value)
    series = 0.0
    for term in range(16):
        series = series * (s * s) + _ATANH_TERMS[term]
    return s * series


@kernel
def logistic(scores: Floats, signs: Floats, weights: Floats, curvature: Floats) -> tuple[float, Floats]:
    slopes = _exp_of_minus_magnitude(scores)
    flat_scores, flat_slopes, flat_curvature = scores.reshape(-1), slopes.reshape(-1), curvature.reshape(-1)
    total = 0.0
    for i in range(len(signs)):
        side, odds = math.copysign(1.0, flat_scores[i]), flat_slopes[i]
        # The share of the row's trials that fell on the less likely side: 0 or 1, unless it is a count.
        wrong, likelier = (1 - side * signs[i]) / 2, 1 / (1 + odds)
        # `max` keeps the compiler from regrouping the sum, which would change every fit's last bits.
        total += weights[i] * (max(wrong * abs(flat_scores[i]), 0.0) + _log1p(odds))
        flat_slopes[i] = side * weights[i] * ((wrong - (1 - wrong) * odds) * likelier)
        flat_curvature[i] = odds * likelier * likelier
    return total, slopes


@kernel
def hinge(
    scores: Floats, signs: Floats, weights: Floats, softness: float, cap: float, curvature: Floats
) -> tuple[float, Floats]:
    slopes = np.empty(scores.shape)
    flat_scores, flat_slopes, flat_curvature = scores.reshape(-1), slopes.reshape(-1), curvature.reshape(-1)
    steepness = 1 / max(softness, 1e-100)
    # Rows outside a rounded corner have no curvature, and would not resist a step that sweeps them across it.
    tail = _TAIL if cap == 1 else 0.0
    total = 0.0
    for i in range(len(signs)):
        slack = 1 - signs[i] * flat_scores[i]
        pull = min(max(slack, 0.0) * steepness, cap)
        total += weights[i] * pull * (slack - softness / 2 * pull)
        flat_slopes[i] = -signs[i] * weights[i] * pull
        beyond = max(-slack * steepness, slack * steepness - cap)
        flat_curvature[i] = steepness * (1.0 if beyond < 0 else tail / (1 + beyond) ** 2)
    return total, slopes


@kernel
def softmax(scores: Floats, codes: Ints, weights: Floats, probabilities: Floats) -> tuple[float, Floats]:
    total, n_classes = 0.0, scores.shape[1]
    for i in range(len(codes)):
        largest = scores[i, 0]
        for k in range(n_classes):
            largest = max(largest, scores[i, k])
        for k in range(n_classes):
            probabilities[i, k] = scores[i, k] - largest
        total -= weights[i] * probabilities[i, codes[i]]
    slopes = _exp_of_minus_magnitude(probabilities)
    for i in range(len(codes)):
        # The other classes are summed apart from the row's own, so that a confident row keeps its small loss.
        own, others = slopes[i, codes[i]], 0.0
        for k in range(n_classes):
            others += slopes[i, k] if k != codes[i] else 0.0
        total += weights[i] * np.log1p(others if own == 1 else others + own - 1)
        share = 1 / (others + own)
        for k in range(n_classes):
            probabilities[i, k] = slopes[i, k] * share
            slopes[i, k] *= share * weights[i]
        slopes[i, codes[i]] = -others * share * weights[i]
    return total, slopes


@kernel
def curve_softmax(probabilities: Floats, weights: Floats, changes: Floats, moves: Floats) -> None:
    for i in range(len(weights)):
        mean = 0.0
        for k in range(changes.shape[1]):
            mean += probabilities[i, k] * changes[i, k]
        for k in range(changes.shape[1]):
            moves[i, k] = weights[i] * probabilities[i, k] * (changes[i, k] - mean)
