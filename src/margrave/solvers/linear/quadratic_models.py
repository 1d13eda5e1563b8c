"""A Hessian on a working set, in the two forms on which coordinate descent is fast."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Bools, Floats, Ints
from margrave.matrices.design import Design
from margrave.matrices.sparse import SparseMatrix
from margrave.problems.linear.hessian import Hessian
from margrave.runtime.blas import cholesky_solve_in_place
from margrave.runtime.jit import inline, kernel
from margrave.runtime.threads import run_all
from margrave.solvers.linear import preconditioners
from margrave.solvers.linear.cholesky import deflated_cholesky, jittered_cholesky
from margrave.solvers.linear.conjugate_gradient import Operator

_LARGEST_GRAM = 2500
_SINGLE_PRECISION_COST = 3e6
_COLUMN_SWEEPS = 2


class QuadraticModel(Protocol):
    """Points are (columns + 1, outputs), like all coefficients."""

    # Whether `inverse_on` is the inverse, or only a preconditioner.
    is_exact: bool

    def times_on(self, free: Bools | None) -> Operator:
        """The product with the Hessian, among the `free` coefficients or all."""

    def coordinate_descent(self, point: Floats, gradient: Floats, l1: float) -> Floats: ...

    def inverse_on(self, free: Bools, *, deflated: bool = False) -> Operator: ...


def quadratic_model(hessian: Hessian, columns: Ints, likely: Callable[[], Ints], precise: bool) -> QuadraticModel:
    """`likely` gives the columns that later models may well want."""
    rows, size = hessian.rows, (len(columns) + 1) * hessian.loss.outputs
    # Long sparse rows make a Gram matrix cost many passes.
    costly = isinstance(rows.design.matrix, SparseMatrix) and rows.gram_cost(rows.count) > max(20 * rows.pass_cost, 3e6)
    if size > _LARGEST_GRAM or (costly and not precise):
        return ColumnModel(hessian, columns, likely)
    rows = rows.with_columns(columns)
    single = not precise and rows.gram_cost(rows.count) * hessian.loss.outputs**2 > _SINGLE_PRECISION_COST
    return GramModel(replace(hessian, rows=rows), np.float32 if single else np.float64)


class GramModel:
    """The whole matrix. An update costs one of its rows, whatever the number of training rows."""

    is_exact = True

    def __init__(self, hessian: Hessian, dtype: type) -> None:
        lower, self._scales = hessian.matrix(dtype)
        self._matrix = np.empty(lower.shape)
        _fill_symmetric(lower, 1e-6 if dtype == np.float32 else 0.0, self._matrix)
        self._shape = hessian.loss.outputs, hessian.rows.n_columns + 1

    def times_on(self, free: Bools | None) -> Operator:
        kept = True if free is None else free
        return lambda v: kept * self._unlisted(self._matrix @ (v.T.ravel() / self._scales) / self._scales)

    def coordinate_descent(self, point: Floats, gradient: Floats, l1: float) -> Floats:
        scales, size = self._scales, len(self._scales)
        scaled, thresholds = point.T.ravel() / scales, l1 * scales
        thresholds[self._shape[1] - 1 :: self._shape[1]] = 0
        start = scaled.copy()
        # As many sweeps as a Newton step would cost.
        sweeps = min(1000, int(5 + size / 30 + 1e6 / size**2))
        _descend_gram(self._matrix, thresholds, sweeps, scaled, gradient.T.ravel() * scales)
        return np.where(self._unlisted(scaled == start), point, self._unlisted(scaled * scales))

    def inverse_on(self, free: Bools, *, deflated: bool = False) -> Operator:
        index = np.flatnonzero(free.T)
        part = self._matrix.take(index, 0).take(index, 1)
        # Along a flat direction the penalty alone decides, and a long step is right. Only rounding must not cause one.
        factor = deflated_cholesky(part, sampled=False) if deflated else jittered_cholesky(part, 1e-11)

        def solve(residual: Floats) -> Floats:
            part, step = (residual.T.ravel() * self._scales)[index], np.zeros(len(self._scales))
            cholesky_solve_in_place(factor, part)
            step[index] = part
            return self._unlisted(step * self._scales)

        return solve

    def _unlisted(self, values: Floats) -> Floats:
        return values.reshape(self._shape).T


class ColumnModel:
    """The columns themselves, for working sets too large for a Gram matrix. An update costs one column."""

    is_exact = False

    def __init__(self, hessian: Hessian, columns: Ints, likely: Callable[[], Ints]) -> None:
        self._hessian, design = hessian, hessian.rows.design
        self._centre, self._constant = design.centre[columns], design.constant
        if isinstance(design.matrix, SparseMatrix):
            assert hessian.rows.frame is not None
            dtype = np.float32 if hessian.rows.frame.scales.peak.max() < 1e30 else np.float64
            self._columns = design.matrix.transposed_columns(columns, likely, dtype)
        else:
            self._columns = SparseMatrix.of(sp.csr_array(design.matrix.columns(columns).to_array().T))
        own = hessian.own_weights()
        transposed = Design(self._columns, np.zeros(len(own.T)), 0.0)
        sums = transposed.times(np.vstack([own.T, np.zeros(len(own))]))
        moments = (
            np.stack([sums, np.stack([transposed.distances(weights) for weights in own], axis=1)]),
            own.sum(axis=1),
        )
        self._diagonal = preconditioners.by_moments(*moments, self._centre, self._constant, hessian.ridge)

    def times_on(self, free: Bools | None) -> Operator:
        hessian = self._hessian
        used = np.arange(len(self._centre)) if free is None else np.flatnonzero(free[:-1].any(axis=1))
        columns, centre = self._columns if free is None else self._columns.rows(used), self._centre[used]

        def times(direction: Floats) -> Floats:
            coef, product = direction[used], np.zeros_like(direction)
            changes = sum(run_all(lambda block: block[1].transposed_times(coef[block[0]]), columns.blocks))
            changes += self._constant * direction[-1] - centre @ coef
            moves = hessian.loss.curve(hessian.curvature, hessian.rows.weights, changes)
            sums = np.einsum("ik->k", moves)
            raw = np.concatenate(run_all(lambda block: block[1].times(moves), columns.blocks))
            product[used], product[-1] = raw - centre[:, None] * sums + hessian.ridge * coef, self._constant * sums
            return product if free is None else free * product

        return times

    def coordinate_descent(self, point: Floats, gradient: Floats, l1: float) -> Floats:
        # Sparse columns are not centred, so work with the intercept that goes with them.
        raw, raw_gradient = point.copy(), gradient.copy()
        raw[-1] -= self._centre @ point[:-1]
        raw_gradient[:-1] += self._centre[:, None] * gradient[-1]
        chances = np.ascontiguousarray(self._hessian.curvature.T)
        terms = self._hessian.rows.weights * chances, chances, self._hessian.ridge, l1, self._constant
        _descend_columns(*self._columns.arrays, *terms, raw_gradient, raw)
        raw[-1] += self._centre @ raw[:-1]
        return raw

    def inverse_on(self, free: Bools, *, deflated: bool = False) -> Operator:
        return lambda residual: free * self._diagonal(free * residual)


@inline
def _shrunk(value: float, threshold: float) -> float:
    return max(value - threshold, 0.0) + min(value + threshold, 0.0)


@kernel
def _fill_symmetric(lower: Floats, jitter: float, matrix: Floats) -> None:
    for j in range(len(lower)):
        for k in range(j):
            matrix[j, k] = matrix[k, j] = lower[j, k]
        matrix[j, j] = lower[j, j] * (1 + jitter) if lower[j, j] > 0 else 1e-10


@kernel
def _descend_gram(matrix: Floats, thresholds: Floats, sweeps: int, point: Floats, gradient: Floats) -> None:
    total = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in range(len(point)):
            new = _shrunk(point[j] * matrix[j, j] - gradient[j], thresholds[j]) / matrix[j, j]
            change = new - point[j]
            if abs(change) > 1e-15 * abs(new):
                point[j] = new
                gain += matrix[j, j] * change * change
                for k in range(len(point)):
                    gradient[k] += change * matrix[j, k]
        total += gain
        if gain <= 1e-8 * total:
            break


@kernel
def _descend_columns(
    starts: Ints,
    stops: Ints,
    indices: Ints,
    values: Floats,
    weights: Floats,
    chances: Floats,
    ridge: float,
    l1: float,
    constant: float,
    gradient: Floats,
    point: Floats,
) -> None:
    """Row i's slope for output k moves by weights[k, i] (moves[k, i] - mean[i]). The mean is 0 for one output."""
    outputs, n_rows = weights.shape
    coupled = 1.0 if outputs > 1 else 0.0
    moves, mean, start = np.zeros((outputs, n_rows)), np.zeros(n_rows), point.copy()
    for _ in range(_COLUMN_SWEEPS):
        for k in range(outputs):
            weight, chance, move = weights[k], chances[k], moves[k]
            for j in range(len(starts)):
                slope, curvature = gradient[j, k] + ridge * (point[j, k] - start[j, k]), ridge + 1e-300
                if outputs == 1:
                    for entry in range(starts[j], stops[j]):
                        weighted = values[entry] * weight[indices[entry]]
                        slope += weighted * move[indices[entry]]
                        curvature += weighted * values[entry]
                else:
                    for entry in range(starts[j], stops[j]):
                        i = indices[entry]
                        slope += values[entry] * weight[i] * (move[i] - mean[i])
                        curvature += values[entry] ** 2 * weight[i] * (1 - chance[i])
                # A column that no curved row holds would otherwise take an endless step.
                curvature = max(curvature, 1e-6 * abs(slope) * abs(values[starts[j]]) if stops[j] > starts[j] else 1.0)
                new = _shrunk(point[j, k] * curvature - slope, l1) / curvature
                change, point[j, k] = new - point[j, k], new
                if change != 0:
                    for entry in range(starts[j], stops[j]):
                        move[indices[entry]] += change * values[entry]
                        if outputs > 1:
                            mean[indices[entry]] += change * values[entry] * chance[indices[entry]]
            slope, curvature = gradient[-1, k], 1e-300
            for i in range(n_rows):
                slope += weight[i] * (move[i] - mean[i])
                curvature += weight[i] * (1 - coupled * chance[i])
            change = -constant * slope / curvature
            point[-1, k] += change
            for i in range(n_rows):
                move[i] += change
                mean[i] += coupled * change * chance[i]
