"""The way into the linear solvers: one problem at a sequence of penalties."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.matrices.sparse import SparseMatrix
from margrave.problems.certificate import Certificate, relative_gap
from margrave.problems.linear.losses import HINGE, Hinge, Loss
from margrave.problems.linear.penalty import Penalty
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows, Rows
from margrave.problems.linear.scales import LARGEST_VALUE
from margrave.solvers.driver import ILL_CONDITIONED, Listener, Solution, Step, Stopping, drive
from margrave.solvers.linear.choice import best_steps
from margrave.solvers.linear.screening import Screen
from margrave.solvers.linear.separation import stopping_at_separation

# A path is nearly straight while its penalty changes by less than this factor.
_FINE_PATH = 1.7
# With more entries than this for each column, empty columns cost too little to look for.
_FEW_ENTRIES = 6
# An error in the scores that is within the rounding of the objective itself.
_HARMLESS = 5e-14
# A stretch this slight is always made, since the objective may be too rounded to show what it saves.
_UNNOTICED = 1e-7
_SPLITTER = 2.0**27 + 1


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
        penalties = [penalty.on_columns(used) for penalty in penalties]
        stopping = replace(stopping, listeners=tuple(partial(_tell, each, used, width) for each in stopping.listeners))
    if len(penalties) > 1 or penalties[0].leaves_free:
        rows = rows.centred()
    screen = Screen(rows) if len(penalties) > 1 and isinstance(rows, LocalRows) else None
    solved: deque[tuple[Penalty, Point]] = deque(maxlen=2)
    for penalty in penalties:
        start = _next_start(solved, penalty) if solved else start
        problem = LinearProblem(rows, loss, penalty, exact_coefficients or penalty.leaves_free)
        if screen is not None and start is not None and penalty.l1:
            steps = screen.steps(problem, start, stopping.tolerance)
        else:
            steps = best_steps(problem, start, stopping.tolerance)
        if penalty.leaves_free and not isinstance(loss, Hinge):
            steps = stopping_at_separation(problem, steps, stopping.tolerance)
        solution = drive(steps, stopping)
        if solution.certificate.gap == 1 and not penalty.absent:
            solution = _with_exact_objective(problem, solution)
        solved.append((penalty, solution.point))
        if loss == HINGE and exact_coefficients:
            solution = _clear_of_rounding(problem, solution, stopping.tolerance)
        point = replace(solution.point, fit=None)
        yield replace(solution, point=point if used is None else point.among_columns(used, width))


def _tell(listener: Listener, used: Ints, width: int, number: int, step: Step[Point]) -> None:
    listener(number, replace(step, point=step.point.among_columns(used, width)))


def _used_columns(rows: LocalRows, penalties: Sequence[Penalty]) -> Ints | None:
    """Where most columns are empty, as hashed ones are, the others. Not if an error may have to name one."""
    matrix = rows.design.matrix
    if not isinstance(matrix, SparseMatrix) or matrix.entries > _FEW_ENTRIES * rows.n_columns:
        return None
    used = np.flatnonzero(matrix.block_counts.any(axis=0))
    if not 0 < len(used) < 0.6 * rows.n_columns or any(penalty.leaves_free for penalty in penalties):
        return None
    if np.any(penalties[0].low > 0) or np.any(penalties[0].high < 0):  # The others are given 0.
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
    coefficients[:-1] *= (coefficients[:-1] * last.coefficients[:-1] > 0) | (penalty.threshold == 0)
    return Point(coefficients, last.origin)


def _clear_of_rounding(problem: LinearProblem, solution: Solution[Point], tolerance: float) -> Solution[Point]:
    """The caller's intercept is rounded at the size of the columns' offsets, and a large C makes that error dear.

    So this certifies the rounded model, stretched until the rows on the margin are clear of it, unless that does harm.
    """
    point, old = solution.point, solution.certificate
    error = math.ulp(float(np.abs(point.origin) @ np.abs(point.coefficients[:-1, 0]) + abs(point.coefficients[-1, 0])))
    if error < _HARMLESS or old.gap == 1:
        return solution
    problem = problem.centred()

    def rounded(stretch: float) -> tuple[float, Floats]:
        given = _moved(stretch * point.coefficients, -point.origin)
        if problem.penalty.absent:
            return stretch**2 * old.objective, given
        return problem.penalty.scale * problem.evaluate(_moved(given, problem.frame.origin)).value, given

    bound, (objective, coefficients) = old.objective * (1 - old.gap), rounded(1 + 2 * error)
    if error > min(_UNNOTICED, tolerance / 8) and not problem.penalty.absent:
        objective, coefficients = min((objective, coefficients), rounded(1.0), key=lambda found: found[0])
    point = Point(coefficients, np.zeros_like(point.origin), point.multipliers)
    gap = relative_gap(objective, bound)
    lost = old.converged and gap > tolerance
    certificate = Certificate(objective, gap, old.converged and not lost, ILL_CONDITIONED if lost else old.message)
    return Solution(point, certificate, [*solution.loss_curve[:-1], objective])


def _moved(coefficients: Floats, offset: Floats) -> Floats:
    """With the score at `offset` as the intercept, rounded only once. Products of halves of floats are exact."""
    factors = np.array([offset, coefficients[:-1, 0]])
    high = factors * _SPLITTER - (factors * _SPLITTER - factors)
    offsets, weights = np.stack([high, factors - high], axis=1)
    terms = (offsets[:, None] * weights).ravel().tolist()
    return np.vstack([coefficients[:-1], math.fsum([coefficients[-1, 0], *terms])])


def _with_exact_objective(problem: LinearProblem, solution: Solution[Point]) -> Solution[Point]:
    """A fit cut short may have ended on a step whose objective was only estimated."""
    problem = problem.centred()
    objective = problem.penalty.scale * problem.evaluate(problem.starting_coefficients(solution.point)).value
    return Solution(
        solution.point, replace(solution.certificate, objective=objective), [*solution.loss_curve[:-1], objective]
    )
