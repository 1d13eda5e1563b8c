"""Starts for one dual from the solution of a like one."""

import numpy as np

from margrave.arrays import Bools
from margrave.problems.kernel.dual import Dual, Duals
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.primal import best_intercept

_SAMPLED_ONE_IN = 5
# Of the points that a sample's model leaves inside the margin, the deepest are taken to end at their bound.
# The rest are doubtful, and so are some beyond the margin.
_CERTAIN_SHARE = 0.7
_DOUBTFUL_SHARE = 1.4


def with_larger_penalties(solved: Duals, ratio: float) -> Duals:
    """Coefficients at a bound want to grow with C and free ones to stay. Each problem takes the better of the two."""
    old, starts = solved.joined, solved.starts
    scores = old.signs - old.residual
    sizes, squared_norms = (np.add.reduceat(old.coef * values, starts[:-1]) for values in (old.signs, scores))
    growth = np.repeat(np.where(2 * sizes > (1 + ratio) * squared_norms, ratio, 1.0), solved.sizes())
    low, high = old.low * ratio, old.high * ratio
    return Duals(Dual(old.points, old.signs, low, high, old.coef * growth, old.signs - scores * growth), starts)


def weighted_sample(dual: Dual) -> Dual:
    """The points are in a shuffled order, so the first few, with larger penalties, stand for all."""
    first = slice(len(dual.points) // _SAMPLED_ONE_IN)
    return Dual.at_zero(dual.points[first], dual.signs[first], dual.penalties()[first] * _SAMPLED_ONE_IN)


def guess_from_sample(gram: Gram, dual: Dual, sample: Dual) -> Bools:
    """Moves `dual` to where the solved `sample` suggests. Returns the points whose place is still in doubt."""
    support = np.flatnonzero(sample.coef)
    scores = gram.product(dual.points, sample.points[support], sample.coef[support]) + best_intercept(sample.state())
    margins = dual.signs * scores
    inside, order, penalties = np.count_nonzero(margins < 1), np.argsort(margins), dual.penalties()
    sides = [order[dual.signs[order] == sign] for sign in (1, -1)]
    # Both classes get the same total, which keeps the coefficients summing to 0.
    total = _CERTAIN_SHARE * min(penalties[side] @ (margins[side] < 1) for side in sides)
    doubtful = np.zeros(len(order), bool)
    doubtful[order[: 1 + int(_DOUBTFUL_SHARE * inside)]] = True
    for side in sides:
        sizes = np.clip(total - (np.cumsum(penalties[side]) - penalties[side]), 0, penalties[side])
        dual.coef[side] = dual.signs[side] * sizes
        doubtful[side[sizes == penalties[side]]] = False
    support = np.flatnonzero(dual.coef)
    dual.residual[:] = dual.signs - gram.product(dual.points, dual.points[support], dual.coef[support])
    return doubtful
