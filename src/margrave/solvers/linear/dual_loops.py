"""The compiled loops of dual coordinate ascent.

A row's `share` times its `pull` is how much of the row is in w. `constant` is the squared value of the intercept's
column, and `lanes` the factor by which a lane overstates its changes. `ease` is empty, or how far a row moves each
coefficient: an `Easing`'s factor over the penalty's. `offsets` is empty, or flat. `gains` receives how much each
row's visit gained. `limits` is empty, or (columns, 2) bounds; the model is then `coefficients` clipped to them.
"""

import math

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.runtime.jit import inline, kernel
from margrave.runtime.lanes import FEW, larger, load_few, store
from margrave.runtime.prefetch import prefetch

# Stands in for a hinge's softness.
LOGISTIC = -1.0
# Steps a little longer than the best for one row save an epoch or two, unless two lanes of a hinge overshoot together.
_RELAXATION = 0.87


@inline
def _prefetch_row(starts: Ints, stops: Ints, indices: Ints, values: Floats, row: int) -> None:
    start = np.int64(starts[row])
    for entry in range(start, min(np.int64(stops[row]) + 15, start + 256), 16):
        prefetch(indices, entry)
        prefetch(values, entry)
        prefetch(values, entry + 8)


@kernel
def visit_binary(
    starts: Ints,
    stops: Ints,
    indices: Ints,
    values: Floats,
    order: Ints,
    signs: Floats,
    pulls: Floats,
    constant: float,
    lanes: float,
    ease: Floats,
    limits: Floats,
    offsets: Floats,
    gains: Floats,
    shares: Floats,
    coefficients: Floats,
    softness: float,
    cap: float,
    keep_within: float,
) -> tuple[float, float]:
    """Returns the sum of the rows' gaps, and the typical slope of those that moved.

    A row at a bound whose slope is beyond `keep_within` is set aside: it becomes -1 in `order`.
    """
    relaxation = _RELAXATION if lanes == 1 or softness == LOGISTIC else 1.0
    intercept, gap, squares, moved = coefficients[-1], 0.0, 0.0, 1
    for position in range(len(order)):
        i = order[position]
        _prefetch_row(starts, stops, indices, values, order[min(position + 3, len(order) - 1)])
        later = order[min(position + 8, len(order) - 1)]
        prefetch(starts, later)
        prefetch(signs, later)
        prefetch(pulls, later)
        prefetch(shares, later)
        prefetch(stops, later)
        prefetch(gains, later)
        score, norm = intercept + offsets[i] if len(offsets) else intercept, constant
        if len(limits):
            for entry in range(starts[i], stops[i]):
                j = indices[entry]
                score += min(max(coefficients[j], limits[j, 0]), limits[j, 1]) * values[entry]
                norm += values[entry] * values[entry] * ease[j]
        elif len(ease):
            for entry in range(starts[i], stops[i]):
                score += coefficients[indices[entry]] * values[entry]
                norm += values[entry] * values[entry] * ease[indices[entry]]
        else:
            for entry in range(starts[i], stops[i]):
                score += coefficients[indices[entry]] * values[entry]
                norm += values[entry] * values[entry]
        # A row of counts starts from its share of the rarer outcome, where a plain row starts from 0.
        sign, rarer = math.copysign(1.0, signs[i]), (1 - abs(signs[i])) / 2
        old, margin, stiffness = rarer + sign * shares[i], sign * score, relaxation * pulls[i] * norm
        if softness == LOGISTIC:
            wanted = 1 / (1 + np.exp(margin))
            curvature = (wanted + old) / 2 * (1 - (wanted + old) / 2)
            new = old + (wanted - old) / (1 + stiffness * curvature)
            slope = (wanted - old) / (curvature + 1e-300)
            gap += pulls[i] * (wanted - old) * slope / 2
        else:
            slack = 1 - margin
            wanted = min(max(slack, 0.0) / (softness + 1e-100), cap)
            slope = slack - softness * old
            new = min(max(old + slope / (stiffness + softness + 1e-100), 0.0), cap)
            gap += pulls[i] * (wanted - old) * (slack - softness * (wanted + old) / 2)
            if new != old:
                squares, moved = squares + slope**2, moved + 1
            elif abs(slope) > keep_within:
                order[position] = -1
        gains[i] = pulls[i] * (new - old) * slope
        if new != old:
            shares[i] = sign * (new - rarer)
            change = sign * (new - old) * pulls[i] * lanes
            intercept += constant * change
            if len(ease):
                for entry in range(starts[i], stops[i]):
                    coefficients[indices[entry]] += change * values[entry] * ease[indices[entry]]
            else:
                for entry in range(starts[i], stops[i]):
                    coefficients[indices[entry]] += change * values[entry]
    coefficients[-1] = intercept
    return gap, np.sqrt(squares / moved)


@kernel
def visit_softmax(
    starts: Ints,
    stops: Ints,
    indices: Ints,
    values: Floats,
    order: Ints,
    codes: Ints,
    pulls: Floats,
    constant: float,
    lanes: float,
    ease: Floats,
    limits: Floats,
    offsets: Floats,
    gains: Floats,
    shares: Floats,
    coefficients: Floats,
) -> float:
    """A row's shares are its class indicator less its dual probabilities, which move toward the model's."""
    n_classes, width = shares.shape[1], coefficients.shape[1]
    scores, moves = np.empty(width, np.float32), np.empty(n_classes)
    gap = 0.0
    for position in range(len(order)):
        i = order[position]
        _prefetch_row(starts, stops, indices, values, order[min(position + 3, len(order) - 1)])
        norm = np.float64(constant)
        for entry in range(starts[i], stops[i]):
            norm += np.float64(values[entry]) ** 2 * (ease[indices[entry]] if len(ease) else 1.0)
        for first in range(0, width, FEW):
            sums = load_few(coefficients, coefficients.size - width + first)
            for entry in range(starts[i], stops[i]):
                coef = load_few(coefficients, indices[entry] * width + first)
                if len(limits):
                    coef = larger(larger(coef, limits[indices[entry], 0]) * -1.0, -limits[indices[entry], 1]) * -1.0
                sums = sums + coef * values[entry]
            store(scores, first, sums)
        for k in range(n_classes if len(offsets) else 0):
            scores[k] += offsets[i * n_classes + k]
        largest, total = scores[0], 0.0
        for k in range(n_classes):
            largest = max(largest, scores[k])
        for k in range(n_classes):
            moves[k] = np.exp(np.float64(scores[k] - largest))
            total += moves[k]
        divergence = distance = 0.0
        for k in range(n_classes):
            wanted, held = moves[k] / total, (k == codes[i]) - shares[i, k]
            moves[k] = held - wanted
            divergence += 2 * moves[k] ** 2 / (wanted + abs(held) + 1e-300)
            distance += moves[k] ** 2
        gap += pulls[i] * divergence / 2
        length = divergence / (divergence + _RELAXATION * pulls[i] * norm * distance + 1e-300)
        gains[i] = pulls[i] * length * divergence
        for k in range(width):
            scores[k] = 0
        for k in range(n_classes):
            shares[i, k] += length * moves[k]
            scores[k] = length * moves[k] * pulls[i] * lanes
            coefficients[-1, k] += constant * scores[k]
        for first in range(0, width, FEW):
            change = load_few(scores, first)
            for entry in range(starts[i], stops[i]):
                place = indices[entry] * width + first
                value = values[entry] * (ease[indices[entry]] if len(ease) else 1.0)
                store(coefficients, place, load_few(coefficients, place) + change * value)
    return gap


@kernel
def shuffle(order: Ints, seed: int) -> None:
    """Many times faster than NumPy's, which would take a tenth of an epoch."""
    state = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15)
    for last in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1)
        other = ((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
        order[last], order[other] = order[other], order[last]


@kernel
def average(first: Floats, second: Floats) -> None:
    for j in range(len(first)):
        first[j] = second[j] = (first[j] + second[j]) * np.float32(0.5)
