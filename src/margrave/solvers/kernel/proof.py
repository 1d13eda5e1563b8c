"""What a certificate rests on: residuals in float64, and a kernel that is positive semi-definite."""

import numpy as np

from margrave.arrays import Ints
from margrave.problems.kernel.dual import Dual, extremes
from margrave.problems.kernel.gram import Gram

_SAMPLE = 64
_TESTED_POINTS = 512
# A residual that was not recomputed is trusted to this many times the largest error among those that were.
_SAFETY = 8.0


def refresh(gram: Gram, dual: Dual, error: float, budget: float) -> tuple[float, float]:
    """Recomputes in float64 each residual that the gap depends on: those of points on or near the margin.

    Returns the largest `error` found so far, and the doubt that the other support vectors leave in the objective.
    If that would pass `budget`, they are recomputed too.
    """
    bottom, top = sorted(extremes(dual.state()))
    distance = np.maximum(np.maximum(bottom - dual.residual, dual.residual - top), 0)
    sizes, stale = np.abs(dual.coef), np.ones(len(distance), bool)
    sample = min(_SAMPLE + np.count_nonzero(distance == 0), len(distance) - 1)
    wanted = distance <= np.partition(distance, sample)[sample]
    while wanted.any():
        error = max(error, recompute(gram, dual, np.flatnonzero(wanted)))
        stale &= ~wanted
        doubt = error * float(sizes @ stale) / 2
        wanted = stale & ((distance <= _SAFETY * error) | ((sizes > 0) & (doubt > budget)))
    return error, doubt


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
