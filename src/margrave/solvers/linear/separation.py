"""Ending an unpenalised logistic fit that has no optimum."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from margrave.arrays import Floats
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.driver import Step

_CAVEAT = "The classes are separated, so without a penalty the loss has no minimum and some coefficients are infinite."


def stopping_at_separation(problem: LinearProblem, steps: Iterator[Step[Point]]) -> Iterator[Step[Point]]:
    """Under separation, steps go on changing the scores by whole units after the loss has stopped changing."""
    reach = problem.frame.reach
    previous = next(steps)
    flat = 1e-10 * previous.objective
    yield previous
    for step in steps:
        if not step.settled and previous.objective - step.objective < flat:
            change = step.point.coefficients - previous.point.coefficients
            moves = np.abs(change * reach)[:-1].max(axis=1)
            large = moves.max() > 5e-3 * np.abs(step.point.coefficients * reach).max()
            if large and max(problem.rows.each(partial(_largest_move, change))) > 0.1:
                columns = np.flatnonzero(moves > 0.02 * moves.max())
                point = replace(step.point, separating=tuple(columns.tolist()))
                yield Step(point, step.objective, step.gap, settled=False, caveat=_CAVEAT)
                return
        previous = step
        yield step


def _largest_move(change: Floats, rows: LocalRows) -> float:
    return float(np.abs(rows.design.times(change)).max(initial=0, where=rows.weights[:, None] > 0))
