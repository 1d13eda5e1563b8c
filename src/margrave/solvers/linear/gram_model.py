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
        return self._times if free is None else lambda v: free * self._times(v)

    def _times(self, direction: Floats) -> Floats:
        return self._unlisted(self._matrix @ (direction.T.ravel() / self._scales) / self._scales)

    def inverse_on(self, free: Bools) -> Operator:
        return self._solver(free, lambda part: deflated_cholesky(part, sampled=False))

    def minimise(self, start: Floats, gradient: Floats, penalty: Penalty, slack: float | None = None) -> Floats:
        point = start
        for _ in range(_MOST_ROUNDS):
            target = self._descend(point, gradient, penalty)
            point, gradient = target, self.move(point, gradient, target, penalty)[1]
            # A step cut short at 0 or a bound drops a coefficient. Coordinate descent would only bring it back.
            free = penalty.support(point)
            for _ in range(_MOST_DROPS):
                point, gradient = self._newton_step(point, gradient, penalty, free)
                if np.count_nonzero(free) == np.count_nonzero(free := penalty.support(point)):
                    break
            if not penalty.holds_wrongly(gradient, point):
                break
        return point

    def _descend(self, point: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        target, terms = point.T.flatten(), np.empty((3, *self._shape))
        terms[0].T[:-1], terms[1].T[:-1], terms[2].T[:-1] = penalty.threshold, penalty.low, penalty.high
        terms.T[-1] = 0, -np.inf, np.inf
        # As many sweeps as a Newton step would cost.
        sweeps = min(1000, int(5 + len(target) / 30 + 1e6 / len(target) ** 2))
        scaled, slopes = target / self._scales, gradient.T.ravel() * self._scales
        _descend_gram(self._matrix, self._scales, terms.reshape(3, -1), sweeps, target, scaled, slopes)
        return self._unlisted(target)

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
    matrix: Floats, scales: Floats, terms: Floats, sweeps: int, unscaled: Floats, point: Floats, gradient: Floats
) -> None:
    """`terms` holds the L1 thresholds and the bounds of `unscaled`, which lands on those exactly."""
    total = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in range(len(point)):
            new = shrunk(point[j] * matrix[j, j] - gradient[j], terms[0, j] * scales[j]) / matrix[j, j]
            value = new * scales[j]
            if value < terms[1, j] or value > terms[2, j]:
                value = min(max(value, terms[1, j]), terms[2, j])
                new = value / scales[j]
            change = new - point[j]
            if abs(change) > 1e-15 * abs(new):
                point[j], unscaled[j] = new, value
                gain += matrix[j, j] * change * change
                for k in range(len(point)):
                    gradient[k] += change * matrix[j, k]
        total += gain
        if gain <= 1e-8 * total:
            break
