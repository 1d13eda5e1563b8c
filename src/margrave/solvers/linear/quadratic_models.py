"""A Hessian on a working set, in the two forms on which coordinate descent is fast."""

from typing import Protocol

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Bools, Floats, Ints
from margrave.matrices.sparse import SparseMatrix
from margrave.problems.linear.hessian import Hessian
from margrave.runtime.blas import cholesky_solve_in_place
from margrave.runtime.jit import inline, kernel
from margrave.solvers.linear import preconditioners
from margrave.solvers.linear.conjugate_gradient import Operator

_LARGEST_GRAM = 2500
_SINGLE_PRECISION_COST = 3e6
_COLUMN_SWEEPS = 2


class QuadraticModel(Protocol):
    """Points are (columns + 1, outputs), like all coefficients."""

    # How many steps of conjugate gradients `inverse_on` deserves.
    most_products: int

    def times(self, direction: Floats) -> Floats: ...

    def coordinate_descent(self, point: Floats, gradient: Floats, l1: float, accuracy: float) -> tuple[Floats, bool]:
        """A better point, and whether it is the best to within rounding."""

    def inverse_on(self, free: Bools) -> Operator: ...


def quadratic_model(hessian: Hessian, precise: bool) -> QuadraticModel:
    rows, outputs = hessian.rows, hessian.loss.outputs
    size, cost = (rows.n_columns + 1) * outputs, rows.gram_cost(rows.count) * outputs * max(1, (outputs - 1) / 2)
    if size <= _LARGEST_GRAM and (precise or cost + size**3 / 50 < 1e6 + 30 * outputs * rows.pass_cost):
        return GramModel(hessian, np.float32 if cost > _SINGLE_PRECISION_COST and not precise else np.float64)
    return ColumnModel(hessian)


class GramModel:
    """The whole matrix. An update costs one of its rows, whatever the number of training rows."""

    most_products = 1

    def __init__(self, hessian: Hessian, dtype: type) -> None:
        lower, self._scales = hessian.matrix(dtype)
        self._matrix = np.empty(lower.shape)
        _fill_symmetric(lower, 1e-6 if dtype == np.float32 else 1e-13, self._matrix)
        self._shape = hessian.loss.outputs, hessian.rows.n_columns + 1

    def times(self, direction: Floats) -> Floats:
        return self._unlisted(self._matrix @ (direction.T.ravel() / self._scales) / self._scales)

    def coordinate_descent(self, point: Floats, gradient: Floats, l1: float, accuracy: float) -> tuple[Floats, bool]:
        scales, size = self._scales, len(self._scales)
        scaled, thresholds = point.T.ravel() / scales, l1 * scales
        thresholds[self._shape[1] - 1 :: self._shape[1]] = 0
        start = scaled.copy()
        # As many sweeps as a Newton step would cost.
        sweeps = min(1000, int(5 + size / 30 + 1e6 / size**2))
        exact = _descend_gram(self._matrix, thresholds, sweeps, 1e-6 * accuracy, scaled, gradient.T.ravel() * scales)
        return np.where(self._unlisted(scaled == start), point, self._unlisted(scaled * scales)), exact

    def inverse_on(self, free: Bools) -> Operator:
        index = np.flatnonzero(free.T)
        factor = preconditioners.regularised_cholesky(self._matrix.take(index, 0).take(index, 1), 1e-14)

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

    most_products = 50

    def __init__(self, hessian: Hessian) -> None:
        self._hessian, rows = hessian, hessian.rows
        self.times = hessian.times
        self._columns = SparseMatrix.of(sp.csc_array(rows.design.matrix.to_array()).T)
        self._diagonal = preconditioners.diagonal_of(hessian)

    def coordinate_descent(self, point: Floats, gradient: Floats, l1: float, accuracy: float) -> tuple[Floats, bool]:
        hessian, design = self._hessian, self._hessian.rows.design
        # Sparse columns are not centred, so work with the intercept that goes with them.
        raw, raw_gradient = point.copy(), gradient.copy()
        raw[-1] = design.intercept(point)
        raw_gradient[:-1] += design.centre[:, None] * gradient[-1]
        chances = np.ascontiguousarray(hessian.curvature.T)
        terms = hessian.rows.weights * chances, chances, hessian.ridge, l1, design.constant
        _descend_columns(*self._columns.arrays, *terms, raw_gradient, raw)
        raw[-1] += design.centre @ raw[:-1]
        return raw, False

    def inverse_on(self, free: Bools) -> Operator:
        return lambda residual: free * self._diagonal(free * residual)


@inline
def _shrunk(value: float, threshold: float) -> float:
    return max(value - threshold, 0.0) + min(value + threshold, 0.0)


@kernel
def _fill_symmetric(lower: Floats, jitter: float, matrix: Floats) -> None:
    for j in range(len(lower)):
        for k in range(j):
            matrix[j, k] = matrix[k, j] = lower[j, k]
        matrix[j, j] = abs(lower[j, j]) * (1 + jitter) + 1e-15


@kernel
def _descend_gram(
    matrix: Floats, thresholds: Floats, sweeps: int, accuracy: float, point: Floats, gradient: Floats
) -> bool:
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
        if gain <= accuracy * total:
            return True
    return False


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
