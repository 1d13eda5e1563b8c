"""Picking the rows that matter most to a Hessian."""

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.runtime.jit import kernel


def draw(curvature: Floats, weights: Floats, leverage: Floats, size: float, floor: float = 0.0) -> tuple[Ints, Floats]:
    """About `size` rows, drawn by weight times curvature times leverage, and one over each one's chance.

    Every row counts as having `floor` times the mean curvature more than it has, so that directions in which the
    loss is nearly flat are still seen.
    """
    room = int(min(len(weights), 1.5 * size + 200)) + 1
    index, boost = np.empty(room, np.intp), np.empty(room)
    count = _draw(curvature, weights, leverage, float(size), floor, index, boost)
    return index[:count].copy(), 1 / boost[:count]


@kernel
def _draw(
    curvature: Floats, weights: Floats, leverage: Floats, size: float, floor: float, index: Ints, chances: Floats
) -> int:
    curved = flat = 0.0
    candidates = 0
    for i in range(len(weights)):
        curved += weights[i] * leverage[i] * curvature[i]
        flat += weights[i] * leverage[i]
        candidates += weights[i] * (curvature[i] + floor) > 0
    if not curved > 0:
        return 0
    lift = floor * curved / flat
    rate = size / (curved * (1 + floor)) if candidates > size else np.inf
    # A few rows may hold most of the importance, and can be drawn only once. Share out what they leave.
    for _ in range(2 if candidates > size else 0):
        expected = 0.0
        for i in range(len(weights)):
            expected += min(1.0, rate * weights[i] * leverage[i] * (curvature[i] + lift))
        rate *= size / expected
    count = 0
    for i in range(len(weights)):
        # A hash of the position stands in for a random number, so that the draw is repeatable.
        mixed = np.uint64(i + 1) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        chance = rate * (weights[i] * leverage[i] * (curvature[i] + lift))
        index[count], chances[count] = i, min(1.0, chance)
        count += np.int64(mixed >> np.uint64(11)) * 2.0**-53 < chance
        count = min(count, len(index) - 1)
    return count
