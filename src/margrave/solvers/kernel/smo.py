"""Sequential minimal optimisation on one square tile.

Maximises residual·d - d'Kd/2 over changes d that sum to 0 and keep `coef + d` within its bounds, two entries at a
time. Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005).
"""

from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.problems.kernel.dual import State, extremes
from margrave.problems.kernel.tiles import aligned
from margrave.runtime.jit import kernel
from margrave.runtime.lanes import WIDTH, larger, load, store, tag_of_largest, tagged

# Added to the residual of an entry that cannot move, so that it is never chosen.
_BARRED = 1e30


def workspace(tile: Floats) -> Floats:
    return aligned(4 * tile.shape[1], tile.dtype).reshape(4, -1)


@kernel
def smo(tile: Floats, state: State, target: float, limit: int, work: Floats) -> int:
    """Changes the coefficients until no pair's violation passes `target`. Returns its steps, at most `limit`.

    The residual is left as it was.
    """
    start, coef, low, high = state
    # Only differences matter, and measured from here they survive float32.
    bottom, top = extremes(state)
    middle = (bottom + top) / 2
    width = tile.shape[1]
    residual, no_rise, no_fall, diagonal = work[0], work[1], work[2], work[3]
    for k in range(width):
        real = k < len(coef)
        residual[k] = start[k] - middle if real else 0.0
        diagonal[k] = tile[k, k] if real else 1.0
        no_rise[k] = 0.0 if real and coef[k] < high[k] else _BARRED
        no_fall[k] = 0.0 if real and coef[k] > low[k] else _BARRED
    zeros = load(diagonal, 0) * 0.0

    rising, falling = 0, 0
    move: Any = 0.0
    for step in range(limit):
        best = zeros - 2 * _BARRED
        for k in range(0, width, WIDTH):
            moved = load(residual, k) - (load(tile, rising * width + k) - load(tile, falling * width + k)) * move
            store(residual, k, moved)
            best = larger(tagged(moved - load(no_rise, k), k), best)
        rising = tag_of_largest(best)

        own_residual, own = residual[rising], diagonal[rising]
        flat = np.finfo(tile.dtype).eps * abs(own) + 1e-25
        best = widest = zeros
        for k in range(0, width, WIDTH):
            violation = larger(own_residual - (load(residual, k) + load(no_fall, k)), zeros)
            curvature = larger(load(diagonal, k) + own - load(tile, rising * width + k) * 2.0, flat)
            best = larger(tagged(violation * violation / curvature, k), best)
            widest = larger(tagged(violation, k), widest)
        falling = tag_of_largest(best)

        slope = own_residual - residual[falling]
        if no_rise[rising] or no_fall[falling] or not slope > 0:
            return step
        if slope <= target and own_residual - residual[tag_of_largest(widest)] <= target:
            return step
        room_up, room_down = high[rising] - coef[rising], coef[falling] - low[falling]
        move = min(slope / max(own + diagonal[falling] - 2.0 * tile[rising, falling], flat), room_up, room_down)
        coef[rising] = high[rising] if move == room_up else coef[rising] + move
        coef[falling] = low[falling] if move == room_down else coef[falling] - move
        no_rise[rising], no_fall[rising] = (0.0 if coef[rising] < high[rising] else _BARRED), 0.0
        no_fall[falling], no_rise[falling] = (0.0 if coef[falling] > low[falling] else _BARRED), 0.0
    return limit
