"""Using one solver's early steps as another's start."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from margrave.problems.linear.problem import LinearProblem, Point
from margrave.solvers.driver import Step

# From a problem, a start and a tolerance, to steps.
Solver = Callable[[LinearProblem, Point | None, float], Iterator[Step[Point]]]

_MOST_STEPS = 25


def roughly(steps: Iterator[Step[Point]], share: float) -> Point:
    """Where a solver stands once a step gains less than that share of the objective."""
    previous = math.inf
    for count, step in enumerate(steps):
        if previous - step.objective <= share * step.objective or count == _MOST_STEPS:
            break
        previous = step.objective
    return replace(step.point, fit=None)
