"""The hard margin, as a soft one whose C is provably large enough."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from margrave.arrays import Floats
from margrave.errors import NotSeparableError
from margrave.problems.certificate import relative_gap
from margrave.problems.linear.losses import HINGE, SQUARED_HINGE
from margrave.problems.linear.penalty import Penalty
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows, Rows
from margrave.solvers.driver import Step
from margrave.solvers.linear.rough import Solver

_MOST_SEPARATING_STEPS = 500


def hard_margin(rows: Rows, tolerance: float, solve_smooth: Solver, solve_hinge: Solver) -> Iterator[Step[Point]]:
    """Minimises ‖w‖² / 2 with every margin at least 1. Multipliers come back as they are, not over C."""
    rows = rows.centred()
    rows = rows.changed(_unweighted, rows.frame)
    best = _feasible(rows, _separating_point(rows, solve_smooth))
    assert best is not None
    yield best
    # The multipliers sum to the optimal ‖w‖², so none of them reaches this C.
    C, bound = 2 * best.objective, 0.0
    for step in solve_hinge(LinearProblem(rows, HINGE, Penalty.of(C, 0.0)), None, tolerance / 4):
        if step.gap < 1:
            bound = max(bound, step.objective * (1 - step.gap))
            multipliers = step.point.multipliers
            found = _feasible(rows, replace(step.point, multipliers=None if multipliers is None else C * multipliers))
            if found is not None and found.objective <= best.objective * (1 + tolerance / 4):
                best = found
        yield Step(best.point, best.objective, relative_gap(best.objective, bound), step.settled)


def _separating_point(rows: Rows, solve_smooth: Solver) -> Point:
    """Without a penalty the squared hinge falls to 0 on separable rows, and never below 1 on others."""
    problem = LinearProblem(rows, SQUARED_HINGE, Penalty.of(np.inf, 0.0))
    for step in islice(solve_smooth(problem, None, 1e-3), _MOST_SEPARATING_STEPS):
        if step.objective < 0.5:
            return step.point
        if step.gap < 0.5:
            break
    raise NotSeparableError(
        "No hyperplane separates the classes, so there is no hard margin. Use a finite C, or a non-linear kernel."
    )


def _feasible(rows: Rows, point: Point) -> Step[Point] | None:
    """The point scaled so that its least margin is 1, if it separates the classes."""
    assert rows.frame is not None
    coefficients = point.measured_from(rows.frame.origin)
    least = min(rows.each(partial(_least_margin, coefficients)))
    if not least > 0:
        return None
    coefficients /= least
    return Step(Point(coefficients, rows.frame.origin, point.multipliers), float((coefficients[:-1] ** 2).sum() / 2))


def _least_margin(coefficients: Floats, rows: LocalRows) -> float:
    margins = rows.targets * rows.design.times(coefficients)[:, 0]
    return float(margins.min(initial=np.inf, where=rows.weights > 0))


def _unweighted(rows: LocalRows) -> LocalRows:
    return replace(rows, weights=(rows.weights > 0).astype(np.float64))
