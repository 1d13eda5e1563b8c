"""Rough running times, in nanoseconds, from which solvers pick their method. They depend on the data alone."""

import math

from margrave.problems.linear.problem import LinearProblem
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.linear.preconditioners import LARGEST_FACTOR, LARGEST_JOINT_FACTOR

_CALL = 5e4
_ROWS_PER_COLUMN = 8
# A larger sample saves rounds.
_ROWS_PER_COLUMN_OF_PARTITIONS = 20


def factor_price(problem: LinearProblem, size: float) -> float:
    """`factor_cost`, in passes over the rows."""
    return factor_cost(problem, size) / pass_cost(problem)


def pass_cost(problem: LinearProblem) -> float:
    outputs = problem.loss.outputs
    return _CALL + problem.rows.pass_cost * (1 if outputs == 1 else 1 + outputs / 4)


def sample_size(problem: LinearProblem) -> float:
    """Enough rows to estimate a Gram matrix, and more while they cost little beside a pass."""
    rows = problem.rows
    affordable = 0.4 * (_CALL + rows.pass_cost) / rows.gram_cost(1)
    per_column = _ROWS_PER_COLUMN if isinstance(rows, LocalRows) else _ROWS_PER_COLUMN_OF_PARTITIONS
    return max(per_column * (rows.n_columns + 1), min(affordable, 1000.0 * (rows.n_columns + 1)), 1000.0)


def drawn_size(problem: LinearProblem, size: float) -> float:
    """The rows to draw so that each of a softmax's Gram matrices can have `size` of them."""
    return size * max(1, problem.loss.outputs / 2)


def factor_cost(problem: LinearProblem, size: float) -> float:
    """Of `preconditioners.factored` on a sample of that size. Infinite where it would not fit in memory."""
    rows, outputs = problem.rows, problem.loss.outputs
    width, count = rows.n_columns + 1, min(size, rows.count)
    if min(width, rows.count) * math.sqrt(outputs) > LARGEST_FACTOR * 1.5 or min(width, rows.count) > LARGEST_FACTOR:
        return math.inf
    if width > rows.count:
        return _CALL + count * rows.pass_cost / 60 + outputs * cholesky_cost(count)
    if outputs > 1 and width * outputs <= LARGEST_JOINT_FACTOR:
        return math.comb(outputs, 2) * (_CALL + rows.gram_cost(count)) + cholesky_cost(width * outputs)
    return outputs * (_CALL + rows.gram_cost(count / min(outputs, 2)) + cholesky_cost(width))


def cholesky_cost(size: float) -> float:
    return size**2 * (3 + size / 200)
