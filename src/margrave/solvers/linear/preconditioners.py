"""Approximate inverses of a Hessian. A poor one costs time, never accuracy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.losses import Loss
from margrave.problems.linear.rows import Fit, LocalRows, Rows
from margrave.runtime.blas import cholesky_in_place, cholesky_solve_in_place
from margrave.runtime.threads import run_all
from margrave.solvers.linear.conjugate_gradient import Operator

LARGEST_FACTOR = 6000
# Softmax problems with more coefficients than this get a factor for each class, not one for all.
LARGEST_JOINT_FACTOR = 1200
_SINGLE_PRECISION_FROM = 48
_ALWAYS_BY_COLUMNS = 200


def factored(hessian: Hessian, rows_each: float = np.inf, *, precise: bool = False) -> Operator:
    """By Cholesky factors of the columns' Gram matrix, or of the rows' where there are fewer of those."""
    rows, outputs = hessian.rows, hessian.loss.outputs
    joint = (rows.n_columns + 1) * outputs <= (LARGEST_FACTOR if precise and outputs > 1 else LARGEST_JOINT_FACTOR)
    if rows.n_columns > max(rows.count, _ALWAYS_BY_COLUMNS) and rows.count and not (joint and outputs > 1):
        return _without_common_shift(_by_rows(hessian))
    single = hessian.ridge > 0 and rows.n_columns >= _SINGLE_PRECISION_FROM and not precise
    if outputs > 1 and not joint:
        return _without_common_shift(_by_class(hessian, rows_each, single))
    solve = _cholesky_solver(lambda dtype: hessian.matrix(dtype, rows_each), single, outputs)
    return _without_common_shift(lambda gradient: solve(gradient.T.ravel()).reshape(outputs, -1).T)


def diagonal(rows: Rows, loss: Loss, fit: Fit, ridge: float) -> Operator:
    """By the exact diagonal, after centring the columns where the curvature is."""
    return _without_common_shift(_by_diagonal(rows, rows.each(partial(_moments_at, loss, fit)), ridge))


def diagonal_of(hessian: Hessian) -> Operator:
    return _by_diagonal(hessian.rows, [hessian.moments()], hessian.ridge)


def _moments_at(loss: Loss, fit: Fit, rows: LocalRows) -> tuple[Floats, Floats]:
    return Hessian(rows, loss, rows.curvature(loss, fit), 0.0).moments()


def _by_diagonal(rows: Rows, parts: list[tuple[Floats, Floats]], ridge: float) -> Operator:
    assert rows.frame is not None
    totals = np.maximum(sum(part[1] for part in parts), 1e-30 * rows.frame.total_weight)
    sums, squares = np.sum([part[0] for part in parts], axis=0)
    means = sums / totals if rows.has_intercept else np.zeros_like(sums)
    entries = np.maximum(squares - means * sums, 1e-12 * squares) + ridge
    inverse = np.divide(1, entries, out=np.zeros_like(entries), where=entries > 1e-290)
    return _recentred(lambda gradient: gradient * inverse, means - rows.frame.scales.centre[:, None], totals)


def _by_class(hessian: Hessian, rows_each: float, single: bool) -> Operator:
    weight, scale = hessian.units()
    ridges, scales = np.append(hessian.ridge / weight * scale * scale, 0), np.append(scale, 1) / np.sqrt(weight)

    def block(chance: Floats, dtype: Any) -> tuple[Floats, Floats]:
        gram = hessian.gram(chance * (1 - chance) / weight, scale, dtype, rows_each)
        gram.reshape(-1)[:: len(gram) + 1] += ridges
        return gram, scales

    solvers = run_all(lambda chance: _cholesky_solver(partial(block, chance), single), hessian.curvature.T)
    return lambda gradient: np.stack(run_all(lambda k: solvers[k](gradient[:, k]), range(len(solvers))), axis=1)


def _by_rows(hessian: Hessian) -> Operator:
    """Woodbury's identity, for each output's own block."""
    design, weights = hessian.rows.design, hessian.own_weights()
    assert hessian.rows.frame is not None
    totals = np.maximum(weights.sum(axis=1), 1e-30 * hessian.rows.frame.total_weight)
    shares = weights / totals[:, None] * design.constant
    means = design.transposed_times(np.ascontiguousarray(shares.T))[:-1]
    scale, kernel = hessian.rows.row_gram
    # The identity subtracts nearly equal numbers when the ridge is tiny beside the rows.
    ridge = max(hessian.ridge, 1e-11 * float((weights @ kernel.diagonal()).max()), 1e-290)

    def system(output: int, dtype: Any) -> tuple[Floats, Floats]:
        overlap, roots = kernel @ shares[output], np.sqrt(weights[output])
        overlap -= shares[output] @ overlap / 2
        matrix = kernel - overlap
        matrix -= overlap[:, None]
        matrix *= roots
        matrix *= roots[:, None] / ridge
        matrix.reshape(-1)[:: len(matrix) + 1] += 1
        return matrix, roots / np.sqrt(ridge)

    solvers = run_all(
        lambda output: _cholesky_solver(partial(system, output), False, jitter=1e-16), range(len(weights))
    )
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


def _cholesky_solver(
    build: Callable[[Any], tuple[Floats, Floats]], single: bool, outputs: int = 1, jitter: float = 1e-13
) -> Operator:
    """Solves with G / s sᵀ, where `build(dtype)` gives (G, s). Takes float32 if it is allowed and leaves enough digits."""
    matrix, scales = build(np.float32 if single else np.float64)
    if outputs > 1:
        # Softmax ignores a shift common to all classes. Give that direction some curvature; steps leave it out.
        blocks, own = matrix.reshape(outputs, -1, outputs, len(matrix) // outputs), np.arange(len(matrix) // outputs)
        blocks[:, own, :, own] += matrix.diagonal().reshape(outputs, -1).mean(axis=0)[:, None, None] / outputs
    entries = matrix.diagonal() + 0.01
    factor = regularised_cholesky(matrix, 1e-6 if single else jitter)
    if single and (factor.diagonal() ** 2 < 1e-5 * entries).any():
        return _cholesky_solver(build, False, outputs)

    def solve(gradient: Floats) -> Floats:
        scaled = gradient * scales
        if not single:
            cholesky_solve_in_place(factor, scaled)
            return scaled * scales
        size = np.abs(scaled).max() or 1.0
        scaled = (scaled / size).astype(np.float32)
        cholesky_solve_in_place(factor, scaled)
        return np.asarray(scaled * (scales * size))

    return solve


def regularised_cholesky(matrix: Floats, jitter: float) -> Floats:
    """The factor of a matrix whose entries are near 1, with its diagonal raised by the least share that gives one."""
    extra = np.abs(matrix.diagonal()) + 0.01
    while jitter < 1e6:
        factor = matrix.copy()
        factor.reshape(-1)[:: len(factor) + 1] += jitter * extra
        if cholesky_in_place(factor):
            return factor
        jitter *= 100
    return np.eye(len(matrix), dtype=matrix.dtype)


def _without_common_shift(solve: Operator) -> Operator:
    """Adding the same to every class changes nothing in a softmax, and an L2 penalty wants none of it."""

    def projected(gradient: Floats) -> Floats:
        step, outputs = solve(gradient), gradient.shape[1]
        return step if outputs == 1 else step - (step @ np.full(outputs, 1 / outputs))[:, None]

    return projected
