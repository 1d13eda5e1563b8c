"""Passes over all the points in play: how far from optimal they are, and which to work on."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Bools, Floats, Ints
from margrave.problems.kernel.dual import Dual, State
from margrave.runtime.jit import kernel
from margrave.runtime.lanes import TAG_LIMIT

_SMALLEST_SET = 512
LARGE_SET = 2048
_MANY_TURNS = 16


@dataclass(frozen=True)
class Survey:
    bottom: float  # the least residual that can fall
    top: float  # the greatest that can rise
    gap: float
    free: int
    violators: Ints  # the worst

    @property
    def violation(self) -> float:
        return self.top - self.bottom


def survey_of(dual: Dual, wanted: int) -> Survey:
    """With about `wanted` violators."""
    values, violators = np.empty(wanted // 2), np.empty((2, wanted // 2), np.intp)
    top = _worst_violators(dual.residual, dual.coef, dual.high, 1.0, values, violators[0])
    bottom = -_worst_violators(dual.residual, dual.coef, dual.low, -1.0, values, violators[1])
    gap, free = estimated_gap(dual.state(), (top + bottom) / 2)
    return Survey(bottom, top, gap, free, violators.ravel())


def working_set_size(n_points: int, free: int, turn: int) -> tuple[int, int]:
    """The size, and how many of its places go to violators.

    Larger sets take fewer steps, and pay while the tile stays small beside the update that follows. A problem that
    has taken many turns is ill-conditioned, and only a tile with all its free points will stop it from zigzagging.
    """
    size = max(_SMALLEST_SET, min(n_points // 24, 2 * _SMALLEST_SET), min(2 * free, n_points // 6, LARGE_SET))
    # The larger that tile, the more turns it takes to pay for it.
    if turn >= _MANY_TURNS * max(1, (free / 1024) ** 2) and size // 2 < free <= TAG_LIMIT - _SMALLEST_SET // 2:
        return free + _SMALLEST_SET // 2, _SMALLEST_SET // 2
    return size, size // 2


def working_set(dual: Dual, survey: Survey, previous: Ints, size: int) -> Ints:
    """The worst violators, then free points, first those of the last set."""
    free = dual.free()
    candidates = np.concatenate([survey.violators, previous[free[previous]], np.flatnonzero(free)[:size]])
    first = np.unique(candidates, return_index=True)[1]
    return candidates[np.sort(first)[:size]]


def in_play(dual: Dual, survey: Survey) -> Bools:
    """LIBSVM's rule: a point stays while it is free, or is one half of some violating pair."""
    can_rise, can_fall = dual.coef < dual.high, dual.coef > dual.low
    keep = (can_rise & (dual.residual >= survey.bottom)) | (can_fall & (dual.residual <= survey.top))
    keep[survey.violators] = True
    return keep


@kernel
def _worst_violators(
    residual: Floats, coef: Floats, bounds: Floats, side: float, values: Floats, positions: Ints
) -> float:
    """Finds the points not at `bounds` whose `side * residual` is greatest, and returns the greatest.

    `values` and `positions` are a heap with its least value first. Places that stay empty hold position 0.
    """
    for place in range(len(values)):
        values[place], positions[place] = -np.inf, 0
    greatest = least = -np.inf
    for point in range(len(residual)):
        value = side * residual[point]
        if (value > least) & (coef[point] != bounds[point]):
            place, child = 0, 1
            while child < len(values):
                child += child + 1 < len(values) and values[child + 1] < values[child]
                if values[child] >= value:
                    break
                values[place], positions[place] = values[child], positions[child]
                place, child = child, 2 * child + 1
            values[place], positions[place] = value, point
            greatest, least = max(greatest, value), values[0]
    return greatest


@kernel
def estimated_gap(state: State, default: float) -> tuple[float, int]:
    """The duality gap with the free points' mean residual as intercept, or else `default`, and their number."""
    residual, coef, low, high = state
    total, free = 0.0, 0
    for point in range(len(residual)):
        is_free = (coef[point] > low[point]) & (coef[point] < high[point])
        total += residual[point] * is_free
        free += is_free
    level, gap = (total / free if free else default), 0.0
    for point in range(len(residual)):
        excess = residual[point] - level
        top, bottom = high[point], low[point]
        gap += excess * ((top if excess > 0 else bottom) - coef[point])
    return gap, free
