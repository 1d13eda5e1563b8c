"""Approximate inverses of a Hessian. A poor one costs time, never accuracy."""

from collections.abc import Callable
from enum import IntEnum
from functools import cache, partial
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.matrices.design import reciprocals
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.losses import Loss
from margrave.problems.linear.rows import Fit, LocalRows, Rows
from margrave.runtime.blas import cholesky_solve_in_place
from margrave.runtime.threads import run_all
from margrave.solvers.linear.cholesky import deflated_cholesky, jittered_cholesky
from margrave.solvers.linear.conjugate_gradient import Operator

LARGEST_FACTOR = 6000
# Softmax problems with more coefficients than this get a factor for each class, not one for all.
LARGEST_JOINT_FACTOR = 1200
_SINGLE_PRECISION_FROM = 48
_ALWAYS_BY_COLUMNS = 200
# On wide data the full diagonal would scatter the many eigenvalues that equal the ridge (Hsia, Chiang and Lin 2018).
_WIDE_SHARE = 0.03


class Care(IntEnum):
    QUICK = 0  # float32, where that leaves enough digits
    FULL = 1  # float64, and one factor for all classes if it fits
    EXTREME = 2  # also trusts directions that are flat to twelve digits


def factored(hessian: Hessian, rows_each: float = np.inf, care: Care = Care.QUICK) -> Operator:
    """By Cholesky factors of the columns' Gram matrix, or of the rows' where there are fewer of those."""
    rows, outputs = hessian.rows, hessian.loss.outputs
    joint = outputs > 1 and (rows.n_columns + 1) * outputs <= (LARGEST_FACTOR if care else LARGEST_JOINT_FACTOR)
    if rows.n_columns > max(rows.count, _ALWAYS_BY_COLUMNS) and rows.count and not joint:
        return _without_common_shift(_by_rows(hessian))
    if not np.all(hessian.ridge) or rows.n_columns < _SINGLE_PRECISION_FROM:
        care = max(care, Care.FULL)
    if outputs == 1:
        solve = _solver(hessian.matrix, care, rows.boost is not None)
        return lambda gradient: solve(gradient[:, 0])[:, None]
    if not joint:
        return _without_common_shift(_by_class(hessian, rows_each, care))
    solve = _solver(partial(_joint_matrix, hessian, rows_each), care, rows.count > rows_each or rows.boost is not None)
    return _without_common_shift(lambda gradient: solve(gradient.T.ravel()).reshape(outputs, -1).T)


def diagonal(rows: Rows, loss: Loss, fit: Fit, ridge: Floats | float) -> Operator:
    """By the exact diagonal, after centring the columns where the curvature is."""
    assert rows.frame is not None
    moments, totals = rows.total(partial(_moments_at, loss, fit))
    share = 1.0 if rows.count > rows.n_columns else _WIDE_SHARE
    return _without_common_shift(
        by_moments(moments, totals, rows.frame.scales.centre, rows.has_intercept, ridge, share)
    )


def by_moments(
    moments: Floats, totals: Floats, centre: Floats, constant: float, ridge: Floats | float, share: float = _WIDE_SHARE
) -> Operator:
    """The diagonal preconditioner, from `Hessian.moments`."""
    (sums, squares), totals = moments, np.where(totals > 0, totals, 1.0)
    means = constant * sums / totals
    entries = share * np.maximum(squares - means * sums, 1e-12 * squares) + ridge
    inverse = reciprocals(entries)
    return _recentred(lambda gradient: gradient * inverse, means - centre[:, None], totals)


def _moments_at(loss: Loss, fit: Fit, rows: LocalRows) -> tuple[Floats, Floats]:
    return Hessian(rows, loss, rows.curvature(loss, fit), 0.0).moments()


def _joint_matrix(hessian: Hessian, rows_each: float, dtype: Any) -> tuple[Floats, Floats]:
    """Softmax ignores a shift common to all classes. That direction gets some curvature here; steps leave it out."""
    matrix, scales = hessian.matrix(dtype, rows_each)
    outputs, own = hessian.loss.outputs, np.arange(hessian.rows.n_columns + 1)
    least = matrix.diagonal().reshape(outputs, -1).min(axis=0)
    matrix.reshape(outputs, len(own), outputs, len(own))[:, own, :, own] += least[:, None, None] / outputs
    return matrix, scales


def _by_class(hessian: Hessian, rows_each: float, care: Care) -> Operator:
    weight, scale = hessian.units()
    ridges, scales = (
        np.append(np.ravel(hessian.ridge) / weight * scale * scale, 0),
        np.append(scale, 1) / np.sqrt(weight),
    )

    # Blocks leave out so much that half the rows do as well. At the start the rows are alike, and one serves all.
    alike = (hessian.curvature == hessian.curvature[:1]).all() and hessian.rows.count
    common = cache(lambda dtype: hessian.gram(np.ones(hessian.rows.count) / weight, scale, dtype, rows_each))

    def block(chance: Floats, dtype: Any) -> tuple[Floats, Floats]:
        own = chance * (1 - chance)
        gram = float(own[0]) * common(dtype) if alike else hessian.gram(own / weight, scale, dtype, rows_each / 2)
        gram.reshape(-1)[:: len(gram) + 1] += ridges
        return gram, scales

    solvers = run_all(lambda chance: _solver(partial(block, chance), care), hessian.curvature.T)
    return lambda gradient: np.stack(run_all(lambda k: solvers[k](gradient[:, k]), range(len(solvers))), axis=1)


def _by_rows(hessian: Hessian) -> Operator:
    """Woodbury's identity, for each output's own block."""
    design, weights = hessian.rows.design, hessian.own_weights()
    assert hessian.rows.frame is not None
    totals = np.maximum(weights.sum(axis=1), 1e-30 * hessian.rows.frame.total_weight)
    shares = weights / totals[:, None] * design.constant
    means = design.transposed_times(np.ascontiguousarray(shares.T))[:-1]
    ridge = float(np.max(hessian.ridge))
    scale, kernel = hessian.rows.row_gram(np.ravel(hessian.ridge) / ridge if ridge else np.ones(1))
    # The identity subtracts nearly equal numbers when the ridge is tiny beside the rows.
    ridge = max(ridge, 1e-11 * float((weights @ kernel.diagonal()).max()), 1e-290)

    def system(output: int, dtype: Any) -> tuple[Floats, Floats]:
        overlap, roots = kernel @ shares[output], np.sqrt(weights[output])
        overlap -= shares[output] @ overlap / 2
        matrix = kernel - overlap
        matrix -= overlap[:, None]
        matrix *= roots
        matrix *= roots[:, None] / ridge
        matrix.reshape(-1)[:: len(matrix) + 1] += 1
        return matrix, roots / np.sqrt(ridge)

    solvers = run_all(lambda output: _solver(partial(system, output), Care.EXTREME), range(len(weights)))
    squares = (scale * scale)[:, None]

    def solve(gradient: Floats) -> Floats:
        scaled = gradient * squares
        scores = design.times(np.vstack([scaled, -(means * scaled).sum(axis=0)]))
        products = design.transposed_times(np.stack([solve(scores[:, k]) for k, solve in enumerate(solvers)], axis=1))
        return (scaled - (products[:-1] - means * products[-1]) * squares) / ridge

    return _recentred(solve, means, totals)


def _recentred(solve: Operator, means: Floats, totals: Floats) -> Operator:
    """Extends `solve` to the intercept, which is independent of columns centred at their curvature-weighted `means`."""

    def solve_with_intercept(gradient: Floats) -> Floats:
        step = np.empty_like(gradient)
        step[:-1] = solve(gradient[:-1] - means * gradient[-1])
        step[-1] = gradient[-1] / totals - np.einsum("jk,jk->k", means, step[:-1])
        return step

    return solve_with_intercept


def _solver(build: Callable[[Any], tuple[Floats, Floats]], care: Care, sampled: bool = True) -> Operator:
    """Solves with G / s sᵀ, where `build(dtype)` gives (G, s)."""
    matrix, scales = build(np.float64 if care else np.float32)
    if care:
        factor = deflated_cholesky(matrix, sampled) if care == Care.FULL else jittered_cholesky(matrix)
    else:
        factor = jittered_cholesky(matrix, 1e-6)
        if (factor.diagonal() ** 2 < 1e-5 * matrix.diagonal()).any():
            return _solver(build, Care.FULL, sampled)

    def solve(gradient: Floats) -> Floats:
        scaled = gradient * scales
        size = 1.0 if care else np.abs(scaled).max() or 1.0
        scaled = scaled if care else (scaled / size).astype(np.float32)
        cholesky_solve_in_place(factor, scaled)
        return np.asarray(scaled * (scales * size))

    return solve


def _without_common_shift(solve: Operator) -> Operator:
    """Adding the same to every class changes nothing in a softmax, and an L2 penalty wants none of it."""

    def projected(gradient: Floats) -> Floats:
        step, outputs = solve(gradient), gradient.shape[1]
        return step if outputs == 1 else step - (step @ np.full(outputs, 1 / outputs))[:, None]

    return projected
