"""Cholesky factors of Gram matrices that may be singular. Their entries should be near 1."""

import numpy as np
from scipy.linalg import solve_triangular

from margrave.arrays import Floats
from margrave.runtime.blas import cholesky_in_place

_JITTER = 1e-14
# Relative to the diagonal. A pivot below the first is rounding noise. In a sample its direction may hold a few rows
# that were not drawn; otherwise it holds nothing.
_FLAT_PIVOT = 1e-12
_UNSEEN_CURVATURE = 1e-3
_FORBIDDING_CURVATURE = 30.0


def jittered_cholesky(matrix: Floats, jitter: float = _JITTER) -> Floats:
    """With the diagonal raised by `jitter` times itself, or by as much more as it takes."""
    entries = np.abs(matrix.diagonal())
    extra = np.where(entries > 0, jitter * entries, _UNSEEN_CURVATURE)
    while jitter < 1e6:
        factor = matrix.copy()
        factor.reshape(-1)[:: len(factor) + 1] += extra
        if cholesky_in_place(factor):
            return factor
        extra += jitter * (10 * entries + 0.01)
        jitter *= 10
    return np.eye(len(matrix), dtype=matrix.dtype)


def deflated_cholesky(matrix: Floats, sampled: bool) -> Floats:
    """With some curvature given to the directions that have none, so that steps do not chase noise along them."""
    factor, entries = jittered_cholesky(matrix), np.abs(matrix.diagonal())
    flat = np.flatnonzero(factor.diagonal() ** 2 < _FLAT_PIVOT * len(matrix) ** 0.5 * entries)
    if not len(flat):
        return factor
    units = np.zeros((len(matrix), len(flat)))
    units[flat, np.arange(len(flat))] = 1
    roots = np.sqrt(entries)[:, None]
    directions = (
        np.linalg.qr(roots * solve_triangular(factor, units, trans="T", lower=True, check_finite=False))[0] * roots
    )
    return jittered_cholesky(
        matrix + (_UNSEEN_CURVATURE if sampled else _FORBIDDING_CURVATURE) * directions @ directions.T
    )
