"""Ending a logistic fit that has no optimum, because columns with no penalty separate the classes.

Under separation there is a direction that changes some scores by whole units, and the loss by next to nothing.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from margrave.arrays import Floats
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.driver import Step
from margrave.solvers.linear import preconditioners
from margrave.solvers.linear.costs import factor_cost, sample_size

_CAVEAT = "The classes are separated, so without a penalty the loss has no minimum and some coefficients are infinite."
# Log-odds at which a row's curvature is lost in rounding.
_SATURATED = 15


def stopping_at_separation(
    problem: LinearProblem, steps: Iterator[Step[Point]], tolerance: float
) -> Iterator[Step[Point]]:
    step = next(steps)
    flat = 1e-10 * step.objective
    yield step
    direction: Floats | None
    for following in steps:
        previous, step = step, following
        if step.objective < flat:
            # Bounds that let the loss vanish are too wide to matter.
            direction, problem = (
                step.point.coefficients,
                replace(problem, penalty=replace(problem.penalty, bounds=None)),
            )
        elif not step.settled and previous.objective - step.objective < flat:
            direction = step.point.coefficients - previous.point.coefficients
        elif step.settled and step.gap <= tolerance:
            direction = _leap(problem, step, flat)
        else:
            direction = None
        if separated := _separated(problem, step, direction):
            break
        yield step
    else:
        # No proof of an optimum was found, so any part that has gone out of sight is the reason.
        separated = _separated(problem, step, _leap(problem, step, math.inf))
    if separated:
        yield separated


def _leap(problem: LinearProblem, step: Step[Point], flat: float) -> Floats | None:
    """One long step can carry the separated rows out of sight. It leaves a part that the Hessian cannot see."""
    coefficients, size = step.point.coefficients, sample_size(problem)
    free = np.flatnonzero(problem.penalty.free(problem.rows.n_columns))
    kept, unseen = np.append(free, -1), np.zeros_like(coefficients)
    if np.abs(coefficients * problem.frame.reach)[kept].sum() < _SATURATED:
        return None
    if math.isinf(factor_cost(problem, size)) and len(kept) > preconditioners.LARGEST_JOINT_FACTOR:
        return None
    sample, curvature = problem.rows.sample(problem.loss, problem.evaluate(coefficients).fit, size)
    sample = sample if len(free) == sample.n_columns else sample.with_columns(free)
    hessian = Hessian(sample, problem.loss, np.where(curvature > math.exp(-_SATURATED), curvature, 0), 0.0)
    solve = preconditioners.factored(hessian, care=preconditioners.Care.FULL)
    unseen[kept] = coefficients[kept] - solve(hessian.times(coefficients[kept]))
    unseen = _unhindered(problem, unseen)
    beyond = problem.penalty.scale * problem.evaluate(coefficients + unseen).value
    return unseen if beyond <= step.objective + flat else None


def _separated(problem: LinearProblem, step: Step[Point], direction: Floats | None) -> Step[Point] | None:
    if direction is None:
        return None
    reach, direction = problem.frame.reach, _unhindered(problem, direction)
    moves = np.abs(direction * reach)[:-1].max(axis=1)
    if moves.max() <= 5e-3 * np.abs(step.point.coefficients * reach).max():
        return None
    if max(problem.rows.each(partial(_largest_move, direction))) < 0.1:
        return None
    columns = tuple(np.flatnonzero(moves > 0.02 * moves.max()).tolist())
    return replace(step, point=replace(step.point, separating=columns), settled=False, caveat=_CAVEAT)


def _unhindered(problem: LinearProblem, direction: Floats) -> Floats:
    """The part along which neither the penalty nor a bound would ever stop the coefficients."""
    penalty = problem.penalty
    down, up = np.isinf(penalty.low), np.isinf(penalty.high)
    if problem.loss.outputs > 1:
        # Only differences between classes count, and one open side allows any.
        direction, down, up = direction - direction.mean(axis=1, keepdims=True), down | up, down | up
    open_ended = np.where(direction[:-1] > 0, up, down) & penalty.free(problem.rows.n_columns)[:, None]
    return np.vstack([direction[:-1] * open_ended, direction[-1]])


def _largest_move(direction: Floats, rows: LocalRows) -> float:
    return float(np.abs(rows.design.times(direction)).max(initial=0, where=rows.weights[:, None] > 0))
