"""Newton's method compiled whole, for smooth L2 problems so small that the interpreter would take most of the time.

It goes on until the gradient is rounding error. The intercept is then optimal, so the gap is Σ gradient² / 2λ, with
each coefficient's own λ.
"""

from collections.abc import Generator

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.problems.certificate import relative_gap
from margrave.problems.linear import loss_loops
from margrave.problems.linear.loss_loops import ROUNDING
from margrave.problems.linear.losses import Hinge, Softmax
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.runtime.jit import kernel
from margrave.solvers.driver import Step

_MOST_COEFFICIENTS = 100
_MOST_WORK = 5e6
_MOST_STEPS = 40
_NO_CODES, _NO_SIGNS = np.empty(0, np.intp), np.empty(0)


def is_small(problem: LinearProblem) -> bool:
    rows, size = problem.rows, (problem.rows.n_columns + 1) * problem.loss.outputs
    fits = size <= _MOST_COEFFICIENTS and rows.count * (size**2 + 1000) <= _MOST_WORK
    return fits and problem.penalty.strongly_convex and problem.penalty.smooth and isinstance(rows, LocalRows)


def small_newton(problem: LinearProblem, start: Floats) -> Generator[Step[Point], None, Point]:
    """Returns where it stands, for a solver that can prove more. That is needed when columns are huge."""
    rows, loss, penalty = problem.rows, problem.loss, problem.penalty
    assert isinstance(rows, LocalRows)
    targets = (rows.targets, _NO_SIGNS) if isinstance(loss, Softmax) else (_NO_CODES, rows.targets)
    hinge = (loss.softness, loss.cap) if isinstance(loss, Hinge) else (0.0, 0.0)
    path, values = np.empty((_MOST_STEPS, *start.shape)), np.empty(_MOST_STEPS)
    path[0], ridge = start, np.full((rows.n_columns, 1), penalty.ridge)
    offsets = rows.with_offsets(np.zeros((rows.count, loss.outputs)))
    count, excess = _newton(rows.design.to_array(), offsets, *targets, rows.weights, *hinge, ridge, path, values)
    for number, value in enumerate(values[:count].tolist()):
        gap = relative_gap(value, value - excess) if number == count - 1 else 1.0
        yield Step(problem.point(path[number]), penalty.scale * value, gap)
    return problem.point(path[count - 1])


@kernel
def _newton(
    Z: Floats,
    offsets: Floats,
    codes: Ints,
    signs: Floats,
    weights: Floats,
    softness: float,
    cap: float,
    ridge: Floats,
    path: Floats,
    values: Floats,
) -> tuple[int, float]:
    """Fills `path` and `values`. Returns how many steps they hold, and a bound on the last one's excess."""
    size, outputs = path.shape[1:]
    curvature, step = np.empty((len(Z), outputs)), np.zeros((size, outputs))
    count, length, predicted = 0, 1.0, 0.0
    while length > 1e-10:
        point, scores = path[count], np.dot(Z, path[count])
        for i in range(len(Z)):
            for k in range(outputs):
                scores[i, k] += offsets[i, k]
        if len(codes):
            value, slopes = loss_loops.softmax(scores, codes, weights, curvature)
        elif cap:
            value, slopes = loss_loops.hinge(scores, signs, weights, softness, cap, curvature)
        else:
            value, slopes = loss_loops.logistic(scores, signs, weights, curvature)
        gradient = np.dot(Z.T, slopes)
        squares = imbalance = mass = 0.0
        for k in range(outputs):
            for j in range(size - 1):
                value += ridge[j, 0] / 2 * point[j, k] ** 2
                gradient[j, k] += ridge[j, 0] * point[j, k]
                squares += gradient[j, k] ** 2 / ridge[j, 0]
            imbalance += abs(gradient[-1, k])
            for i in range(len(Z)):
                mass += abs(slopes[i, k])

        if count and not value <= values[count - 1] * (1 + 1e-13) - 1e-4 * length * predicted:
            length /= 3
        else:
            values[count], count = value, count + 1
            if imbalance <= ROUNDING * mass and (squares <= 1e-20 * value or 0 < predicted < 1e-18 * value):
                return count, squares / 2
            if count == len(values):
                break
            length, predicted = 1.0, _solve(_hessian(Z, weights, curvature, ridge), gradient, step)
            if not predicted > 0:
                break
        for j in range(size):
            for k in range(outputs):
                path[count, j, k] = path[count - 1, j, k] - length * step[j, k]
    return count, np.inf


@kernel
def _hessian(Z: Floats, weights: Floats, curvature: Floats, ridge: Floats) -> Floats:
    """In the order of the coefficients in memory."""
    size, outputs = Z.shape[1], curvature.shape[1]
    hessian, weighted = np.empty((size * outputs, size * outputs)), np.empty(Z.shape)
    for first in range(outputs):
        for second in range(first + 1):
            for i in range(len(Z)):
                coupling = (first == second) - curvature[i, second] if outputs > 1 else 1.0
                weight = weights[i] * curvature[i, first] * coupling
                for j in range(size):
                    weighted[i, j] = weight * Z[i, j]
            block = np.dot(Z.T, weighted)
            for j in range(size):
                # A softmax ignores a shift of all the intercepts. Curvature along it keeps steps from drifting there.
                own = ridge[j, 0] * (first == second) if j < size - 1 else weights[0] * (outputs > 1)
                for k in range(size):
                    entry = block[j, k] + own * (j == k)
                    hessian[j * outputs + first, k * outputs + second] = entry
                    hessian[k * outputs + second, j * outputs + first] = entry
    return hessian


@kernel
def _solve(matrix: Floats, gradient: Floats, step: Floats) -> float:
    """By Cholesky's method, in place. Returns gradient · step, or NaN if the matrix is too nearly singular."""
    right, left = gradient.reshape(-1), step.reshape(-1)
    predicted = 0.0
    for j in range(len(matrix)):
        least = 1e-11 * matrix[j, j]
        for k in range(j + 1):
            entry = matrix[j, k]
            for earlier in range(k):
                entry -= matrix[j, earlier] * matrix[k, earlier]
            matrix[j, k] = entry / matrix[k, k] if k < j else np.sqrt(entry) if least else 1.0
        if least and not matrix[j, j] ** 2 > least:
            return np.nan
        entry = right[j]
        for earlier in range(j):
            entry -= matrix[j, earlier] * left[earlier]
        left[j] = entry / matrix[j, j]
        predicted += left[j] ** 2
    for j in range(len(matrix) - 1, -1, -1):
        left[j] /= matrix[j, j]
        for earlier in range(j):
            left[earlier] -= matrix[j, earlier] * left[j]
    return predicted
