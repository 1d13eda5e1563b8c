"""What a certificate rests on: residuals in float64, and a kernel that is positive semi-definite."""

import numpy as np

from margrave.arrays import Ints
from margrave.problems.kernel.dual import Dual, extremes
from margrave.problems.kernel.gram import Gram

_SAMPLE = 128
_MANY = 2000
_TESTED_POINTS = 512
# A point counts as near the margin within this many times the largest error found.
_SAFETY = 8.0


def refresh(gram: Gram, dual: Dual, error: float, budget: float) -> tuple[float, float]:
    """Recomputes residuals in float64, until those left could change the objective by no more than `budget`.

    A sample of the points on the margin goes first, and each point left is charged the largest error found. On the
    margin an error costs its whole penalty; off it, half its multiplier. Returns the largest `error` so far, and the
    total charge.
    """
    bottom, top = sorted(extremes(dual.state()))
    distance = np.maximum(np.maximum(bottom - dual.residual, dual.residual - top), 0)
    stale, wanted = np.ones(len(distance), bool), np.zeros(len(distance), bool)
    closest = np.flatnonzero(distance <= np.partition(distance, min(_SAMPLE, len(distance) - 1))[:_SAMPLE].max())
    wanted[closest[:_SAMPLE]] = True
    while True:
        error = max(error, recompute(gram, dual, np.flatnonzero(wanted)))
        stale &= ~wanted
        near, sizes = stale & (distance <= _SAFETY * error), np.abs(dual.coef) * stale
        on_margin, off_margin = error * float(dual.penalties() @ near), error * float(sizes.sum()) / 2
        # The objective itself should be far better than its bound. Errors cancel less when they are few, or on
        # the margin, where the hinge counts those of one sign only.
        if not 4 * on_margin + off_margin > budget * min(1.0, np.count_nonzero(sizes) / _MANY):
            return error, on_margin + off_margin
        wanted = near if near.any() else sizes > 0


def recompute(gram: Gram, dual: Dual, positions: Ints) -> float:
    """Returns the largest change."""
    support = np.flatnonzero(dual.coef)
    fresh = dual.signs[positions] - gram.product(dual.points[positions], dual.points[support], dual.coef[support])
    error = float(np.abs(fresh - dual.residual[positions]).max())
    dual.residual[positions] = fresh
    return error


def looks_definite(gram: Gram) -> bool:
    """Whether the dual is concave on a sample of the points, to within the rounding of a kernel computed in float32."""
    sample = np.arange(min(len(gram), _TESTED_POINTS))
    square = gram.tile(sample, sample)[:, : len(sample)].astype(np.float64)
    slack = 1e-5 * np.abs(square).max() + 1e-300
    if np.abs(square - square.T).max() > slack:
        return False
    square -= square.mean(axis=0)
    square -= square.mean(axis=1, keepdims=True)
    try:
        np.linalg.cholesky(square + slack * np.eye(len(square)))
    except np.linalg.LinAlgError:
        return False
    return True
