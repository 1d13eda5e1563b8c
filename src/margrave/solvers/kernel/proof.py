"""From a dual point to a certificate that rounding cannot falsify."""

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.problems.certificate import relative_gap
from margrave.problems.kernel.dual import Dual, Primal, best_primal
from margrave.problems.kernel.gram import Gram
from margrave.solvers.driver import Step

_ROUNDING = float(np.finfo(np.float64).eps)
_SAMPLE = 64
# A residual that was not recomputed is trusted to this many times the largest error among those that were.
_SAFETY = 8.0
_STATIONARY = "The kernel is not positive semi-definite, so the fit is proved only to be a stationary point."


def certified_step(gram: Gram, dual: Dual, tolerance: float, definite: bool, doubt: float = 0.0) -> Step[Primal]:
    """For a residual that is right to float64 rounding wherever it matters, but for `doubt` in the objective."""
    primal = best_primal(dual, rounding_errors(gram, dual))
    gap = relative_gap(primal.objective, dual.objective() - primal.doubt - doubt)
    return Step(primal, primal.objective, gap, caveat="" if definite or gap > tolerance else _STATIONARY)


def rounding_errors(gram: Gram, dual: Dual) -> Floats:
    """How far off each residual may be when computed in float64. The errors of its terms add in quadrature."""
    radii = gram.radii[dual.points]
    terms = dual.coef * radii
    largest = float(np.abs(terms).max()) or 1.0
    return radii * (2 * _ROUNDING * gram.cancellation * largest * float(np.linalg.norm(terms / largest))) + _ROUNDING


def refresh(gram: Gram, dual: Dual, error: float, budget: float) -> tuple[float, float]:
    """Recomputes in float64 each residual that the gap depends on: those of points on or near the margin.

    Returns the largest `error` found so far, and the doubt that the other support vectors leave in the objective.
    If that would pass `budget`, they are recomputed too.
    """
    bottom, top = sorted(dual.extremes())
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


def looks_definite(tile: Floats) -> bool:
    """Whether the dual is concave on this tile, to within the rounding of a kernel computed in float32."""
    square = tile[:, : len(tile)].astype(np.float64)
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
