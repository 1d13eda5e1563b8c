"""What a certificate rests on: residuals in float64, and a kernel that is positive semi-definite."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Ints
from margrave.problems.kernel.dual import Dual, extremes
from margrave.problems.kernel.gram import WORTH_KEEPING, Gram

_SAMPLE = 128
_MANY = 2000
_TESTED_POINTS = 512
# A point counts as near the margin within this many times the largest error found.
_SAFETY = 8.0
# At this tolerance or below, no residual is taken on trust.
_STRICT = 1e-6
_ROUNDING_SHARE = 0.3  # of the tolerance


@dataclass(frozen=True)
class Audit:
    error: float  # the largest found in the steering's residuals
    doubt: float  # how far those that were not recomputed may move the objective
    sampled: bool  # whether there are any such


def audit(gram: Gram, steering: Gram, dual: Dual, tolerance: float, error: float) -> Audit:
    """Recomputes the residuals in float64. `error` is the largest found by earlier audits.

    Where kernel values are costly, recomputing them all would take as long as the fit. A sample of the points on
    the margin then goes first, and each point left is charged the largest error found: on the margin times its
    penalty, and off it times half its multiplier. If that is too much, the margin follows, then the support vectors.
    """
    stale = np.ones(len(dual.points), bool)
    if gram.cost > WORTH_KEEPING and steering is not gram and tolerance > _STRICT:
        bottom, top = sorted(extremes(dual.state()))
        distance = np.maximum(np.maximum(bottom - dual.residual, dual.residual - top), 0)
        wanted = np.argsort(distance, kind="stable")[:_SAMPLE]
        while 0 < 2 * len(wanted) < np.count_nonzero(stale):
            error = max(error, recompute(gram, dual, wanted))
            stale[wanted] = False
            near, sizes = stale & (distance <= _SAFETY * error), np.abs(dual.coef) * stale
            on_margin, off_margin = error * float(dual.penalties() @ near), error * float(sizes.sum()) / 2
            # The objective itself should be far better than its bound. Errors cancel less when they are few, or on
            # the margin, where the hinge counts those of one sign only.
            share = _ROUNDING_SHARE * min(1.0, np.count_nonzero(sizes) / _MANY)
            if 4 * on_margin + off_margin <= share * tolerance * abs(dual.objective()):
                return Audit(error, on_margin + off_margin, sampled=True)
            wanted = np.flatnonzero(near if near.any() else sizes)
    return Audit(max(error, recompute(gram, dual, np.flatnonzero(stale))), 0.0, sampled=False)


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
