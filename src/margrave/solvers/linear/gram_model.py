"""A quadratic model that holds its whole matrix. An update costs a row of that, however tall the data."""

import math

import numpy as np

from margrave.arrays import Bools, Floats
from margrave.matrices.sparse import sparse_gram_cost
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.penalty import Penalty
from margrave.runtime.blas import cholesky_solve_in_place
from margrave.runtime.jit import kernel
from margrave.solvers.linear.cholesky import deflated_cholesky, jittered_cholesky
from margrave.solvers.linear.conjugate_gradient import Operator
from margrave.solvers.linear.costs import cholesky_cost
from margrave.solvers.linear.lasso import QuadraticModel, shrunk

_MOST_ROUNDS = 8
_MOST_DROPS = 50


def gram_model_cost(hessian: Hessian, n_columns: int, entries: float) -> float:
    """Rough nanoseconds to build and minimise one, on sparse columns that hold so many entries."""
    rows, outputs = hessian.rows, hessian.loss.outputs
    gram = sparse_gram_cost(rows.count, entries / max(rows.count, 1)) + n_columns**2
    return rows.pass_cost / 2 + max(1, math.comb(outputs, 2)) * gram + 4 * cholesky_cost(n_columns * outputs)


class GramModel(QuadraticModel):
    def __init__(self, hessian: Hessian, dtype: type) -> None:
        lower, self._scales = hessian.matrix(dtype)
        self._matrix = np.empty(lower.shape)
        _fill_symmetric(lower, 1e-6 if dtype == np.float32 else 0.0, self._matrix)
        self._shape = hessian.loss.outputs, hessian.rows.n_columns + 1

    def times_on(self, free: Bools | None) -> Operator:
        kept = True if free is None else free
        return lambda v: kept * self._unlisted(self._matrix @ (v.T.ravel() / self._scales) / self._scales)

    def inverse_on(self, free: Bools) -> Operator:
        return self._solver(free, lambda part: deflated_cholesky(part, sampled=False))

    def minimise(self, start: Floats, gradient: Floats, penalty: Penalty, slack: float | None = None) -> Floats:
        point = start
        for _ in range(_MOST_ROUNDS):
            target = self._descend(point, gradient, penalty)
            point, gradient = target, self.move(point, gradient, target, penalty)[1]
            # A step cut short at 0 or a bound drops a coefficient. Coordinate descent would only bring it back.
            for _ in range(_MOST_DROPS):
                count = np.count_nonzero(penalty.support(point))
                point, gradient = self._newton_step(point, gradient, penalty)
                if np.count_nonzero(penalty.support(point)) == count:
                    break
            if not penalty.holds_wrongly(gradient, point):
                break
        return point

    def _descend(self, point: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        scales, size = self._scales, len(self._scales)
        scaled, thresholds = point.T.ravel() / scales, self._listed(penalty.threshold, 0) * scales
        start, low, high = scaled.copy(), self._listed(penalty.low, -np.inf), self._listed(penalty.high, np.inf)
        # As many sweeps as a Newton step would cost.
        sweeps = min(1000, int(5 + size / 30 + 1e6 / size**2))
        _descend_gram(
            self._matrix, thresholds, low / scales, high / scales, sweeps, scaled, gradient.T.ravel() * scales
        )
        # Unscaling is rounded, and must not take a coefficient off its bound.
        found = np.where(scaled <= low / scales, low, np.where(scaled >= high / scales, high, scaled * scales))
        return np.where(self._unlisted(scaled == start), point, self._unlisted(found))

    def _solve_on(self, free: Bools, residual: Floats) -> Floats:
        # Along a flat direction the penalty alone decides, and a long step is right. Only rounding must not cause one.
        return self._solver(free, lambda part: jittered_cholesky(part, 1e-11))(residual)

    def _solver(self, free: Bools, factorise: Operator) -> Operator:
        index = np.flatnonzero(free.T)
        factor = factorise(self._matrix.take(index, 0).take(index, 1))

        def solve(residual: Floats) -> Floats:
            part, step = (residual.T.ravel() * self._scales)[index], np.zeros(len(self._scales))
            cholesky_solve_in_place(factor, part)
            step[index] = part
            return self._unlisted(step * self._scales)

        return solve

    def _listed(self, by_column: Floats | float, intercept: float) -> Floats:
        values = np.full(self._shape, float(intercept))
        values.T[:-1] = by_column
        return values.ravel()

    def _unlisted(self, values: Floats) -> Floats:
        return values.reshape(self._shape).T


@kernel
def _fill_symmetric(lower: Floats, jitter: float, matrix: Floats) -> None:
    for j in range(len(lower)):
        for k in range(j):
            matrix[j, k] = matrix[k, j] = lower[j, k]
        matrix[j, j] = lower[j, j] * (1 + jitter) if lower[j, j] > 0 else 1e-10


@kernel
def _descend_gram(
    matrix: Floats, thresholds: Floats, low: Floats, high: Floats, sweeps: int, point: Floats, gradient: Floats
) -> None:
    total = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in range(len(point)):
            new = shrunk(point[j] * matrix[j, j] - gradient[j], thresholds[j]) / matrix[j, j]
            new = min(max(new, low[j]), high[j])
            change = new - point[j]
            if abs(change) > 1e-15 * abs(new):
                point[j] = new
                gain += matrix[j, j] * change * change
                for k in range(len(point)):
                    gradient[k] += change * matrix[j, k]
        total += gain
        if gain <= 1e-8 * total:
            break
