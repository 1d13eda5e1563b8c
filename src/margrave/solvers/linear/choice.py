"""Which algorithm solves which linear problem.

| Problem                       | Few columns, or few rows          | Wide                                        |
| ----------------------------- | --------------------------------- | ------------------------------------------- |
| Smooth loss, L2 or no penalty | quasi-Newton on a sampled Hessian | dual ascent if sparse, then Newton-CG       |
| The same, with bounds         | proximal Newton                   | dual ascent, then proximal Newton           |
| Smooth loss with L1           | proximal Newton                   | proximal Newton                             |
| Hinge                         | interior point near the margin    | dual ascent if sparse, then interior point  |

A method that is cheap when it works goes first, and hands over once it has spent what the sure one would cost.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from margrave.errors import InputError
from margrave.matrices.sparse import SparseMatrix
from margrave.problems.linear.losses import HINGE, Hinge
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.driver import Step
from margrave.solvers.linear.costs import drawn_size, factor_price, pass_cost, sample_size
from margrave.solvers.linear.dual_ascent import dual_ascent
from margrave.solvers.linear.hard_margin import hard_margin
from margrave.solvers.linear.interior_point import interior_point
from margrave.solvers.linear.margin_rows import near_margin
from margrave.solvers.linear.newton_cg import newton_cg
from margrave.solvers.linear.pilot import pilot_start, tightened_start
from margrave.solvers.linear.proximal_newton import model_sample_size, proximal_newton
from margrave.solvers.linear.quasi_newton import quasi_newton
from margrave.solvers.linear.small_newton import is_small, small_newton
from margrave.solvers.linear.surrogate import surrogate_steps

# A factor is the first choice while it costs fewer passes than this.
_CHEAP_FACTOR = 25
# A factor of so few rows is as quick as dual ascent, and gives more digits.
_FEW_ROWS = 50
_SMALLEST_VALUE = 1e-140


def best_steps(problem: LinearProblem, start: Point | None, tolerance: float) -> Iterator[Step[Point]]:
    """Where the penalty leaves columns free, the rows must be centred."""
    if problem.penalty.leaves_free:
        _refuse_underflow(problem)
    if problem.penalty.absent and isinstance(problem.loss, Hinge):
        return hard_margin(problem.rows, tolerance, _smooth, _hinge)
    if problem.penalty.l1:
        problem = problem.centred()
        return _lasso(problem, start or tightened_start(problem, _lasso), tolerance)
    return (_hinge if problem.loss == HINGE else _smooth)(problem, start, tolerance)


def _smooth(problem: LinearProblem, start: Point | None, tolerance: float) -> Iterator[Step[Point]]:
    rows = problem.rows
    if not problem.penalty.smooth and isinstance(rows, LocalRows) and rows.n_columns > rows.count:
        # Nearly every column is used, and only coordinate methods can afford that.
        problem = replace(problem, rows=rows.as_sparse())
    if is_small(problem):
        problem = problem.centred()
        start = yield from small_newton(problem, problem.starting_coefficients(start))
    price = _price(problem)
    # Newton-CG copes badly with a squared hinge on nearly separable rows, so it takes over from one later.
    patience = min(price, 60 if isinstance(problem.loss, Hinge) else 25)
    # A start with a fit is Newton's own, from earlier on a path where dual ascent had already given up.
    if _suits_dual_ascent(problem, price > _CHEAP_FACTOR) and (start is None or start.fit is None):
        start = (yield from dual_ascent(problem, start, tolerance, patience)) or start
    problem = problem.centred()
    if not problem.penalty.smooth:
        yield from _lasso(problem, start, tolerance)
        return
    if start is None and math.isfinite(price):
        start = pilot_start(problem, _smooth)
    size = drawn_size(problem, sample_size(problem))
    here = problem.evaluate_start(start, size)
    if price > _CHEAP_FACTOR and isinstance(problem.rows, LocalRows):
        reached = yield from newton_cg(problem, here, tolerance, budget=4 * price)
        if reached is None:
            return
        here = reached
    elif not isinstance(problem.rows, LocalRows) and math.isfinite(price) and problem.penalty.strongly_convex:
        here = yield from surrogate_steps(problem, here, size)
    yield from quasi_newton(problem, here, tolerance, factored=math.isfinite(price))


def _lasso(problem: LinearProblem, start: Point | None, tolerance: float) -> Iterator[Step[Point]]:
    return proximal_newton(problem, problem.evaluate_start(start, model_sample_size(problem)), tolerance)


def _hinge(problem: LinearProblem, start: Point | None, tolerance: float) -> Iterator[Step[Point]]:
    rows, price = problem.rows, _price(problem)
    if _suits_dual_ascent(problem, price > _CHEAP_FACTOR / 5):
        start = (yield from dual_ascent(problem, start, tolerance, patience=min(price, 100))) or start
    problem = problem.centred()
    # As many rows as make an interior-point step cost about one pass over all of them.
    size = max(5.0 * (rows.n_columns + 1), pass_cost(problem) / (2 * rows.gram_cost(1) + 60), 500)
    if isinstance(rows, LocalRows) and rows.count < 3 * size:
        yield from _all_rows_hinge(problem, None, tolerance)
    else:
        solve_small = _all_rows_hinge if isinstance(rows, LocalRows) else _hinge
        yield from near_margin(problem, start, tolerance, min(size, rows.count / 3), _smooth, solve_small)


def _all_rows_hinge(problem: LinearProblem, start: Point | None, tolerance: float) -> Iterator[Step[Point]]:
    return interior_point(problem, start, tolerance, factored=math.isfinite(_price(problem)))


def _price(problem: LinearProblem) -> float:
    return factor_price(problem, sample_size(problem))


def _suits_dual_ascent(problem: LinearProblem, factor_is_dear: bool) -> bool:
    rows = problem.rows
    if not (isinstance(rows, LocalRows) and isinstance(rows.design.matrix, SparseMatrix)):
        return False
    # It would not notice that a free column separates the classes, which only a hinge can ignore.
    penalty = problem.penalty
    suits = penalty.l2 > 0 if isinstance(problem.loss, Hinge) and penalty.smooth else penalty.strongly_convex
    return suits and (factor_is_dear or rows.n_columns > rows.count > _FEW_ROWS)


def _refuse_underflow(problem: LinearProblem) -> None:
    """A penalty makes such a column irrelevant. Without one it matters as much as any other."""
    peak = problem.frame.scales.peak
    tiny = np.flatnonzero((peak > 0) & (peak < _SMALLEST_VALUE) & problem.penalty.free(len(peak)))
    if len(tiny):
        raise InputError(
            f"Column {tiny[0]} of X is at most {peak[tiny[0]]:.3g}, and its squares underflow. Rescale it."
        )
