"""The way into the linear solvers: one problem at a sequence of penalties."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from margrave.arrays import Ints
from margrave.matrices.sparse import SparseMatrix
from margrave.problems.linear.losses import Loss
from margrave.problems.linear.penalty import Penalty
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows, Rows
from margrave.problems.linear.scales import LARGEST_VALUE
from margrave.solvers.driver import Solution, Stopping, drive
from margrave.solvers.linear.choice import best_steps
from margrave.solvers.linear.screening import Screen

# A path is nearly straight while its penalty changes by less than this factor.
_FINE_PATH = 1.7
# With more entries than this for each column, empty columns cost too little to look for.
_FEW_ENTRIES = 6


def solve_path(
    rows: Rows,
    loss: Loss,
    penalties: Sequence[Penalty],
    start: Point | None,
    stopping: Stopping,
    *,
    exact_coefficients: bool = True,
) -> Iterator[Solution[Point]]:
    """The solution at each penalty in turn. Each starts from the last."""
    width, used = rows.n_columns, None
    if isinstance(rows, LocalRows) and (used := _used_columns(rows, penalties)) is not None:
        rows, start = rows.with_columns(used), start and start.on_columns(used)
    if len(penalties) > 1:
        rows = rows.centred()
    screen = Screen(rows) if len(penalties) > 1 and isinstance(rows, LocalRows) else None
    solved: deque[tuple[Penalty, Point]] = deque(maxlen=2)
    for penalty in penalties:
        start = _next_start(solved, penalty) if solved else start
        problem = LinearProblem(rows, loss, penalty, exact_coefficients or penalty.absent)
        if screen is not None and start is not None and penalty.l1:
            solution = drive(screen.steps(problem, start, stopping.tolerance), stopping)
        else:
            solution = drive(best_steps(problem, start, stopping.tolerance), stopping)
        if solution.certificate.gap == 1 and not penalty.absent:
            solution = _with_exact_objective(problem, solution)
        solved.append((penalty, solution.point))
        point = replace(solution.point, fit=None)
        yield replace(solution, point=point if used is None else point.among_columns(used, width))


def _used_columns(rows: LocalRows, penalties: Sequence[Penalty]) -> Ints | None:
    """Where most columns are empty, as hashed ones are, the others. Not if an error may have to name one."""
    matrix = rows.design.matrix
    if not isinstance(matrix, SparseMatrix) or matrix.entries > _FEW_ENTRIES * rows.n_columns:
        return None
    used = np.flatnonzero(matrix.block_counts.any(axis=0))
    if not 0 < len(used) < 0.6 * rows.n_columns or any(penalty.absent for penalty in penalties):
        return None
    checked = rows.frame is not None or np.abs(matrix.to_array().data).max() <= np.float64(LARGEST_VALUE)
    return used if checked else None


def _next_start(solved: Sequence[tuple[Penalty, Point]], penalty: Penalty) -> Point | None:
    """From the last one or two solutions."""
    (earlier, before), (previous, last) = solved[0], solved[-1]
    if last.separating:
        return None
    if last.multipliers is not None:
        return replace(last, multipliers=last.multipliers * (previous.scale / penalty.scale))
    behind, ahead = math.log(previous.scale / earlier.scale), math.log(penalty.scale / previous.scale)
    if not (penalty.l1 and behind and 0 < ahead / behind < 2 and abs(ahead) < math.log(_FINE_PATH)):
        return last
    coefficients = last.coefficients + ahead / behind * (last.coefficients - before.measured_from(last.origin))
    coefficients[:-1] *= coefficients[:-1] * last.coefficients[:-1] > 0
    return Point(coefficients, last.origin)


def _with_exact_objective(problem: LinearProblem, solution: Solution[Point]) -> Solution[Point]:
    """A fit cut short may have ended on a step whose objective was only estimated."""
    problem = problem.centred()
    objective = problem.penalty.scale * problem.evaluate(problem.starting_coefficients(solution.point)).value
    return Solution(
        solution.point, replace(solution.certificate, objective=objective), [*solution.loss_curve[:-1], objective]
    )
