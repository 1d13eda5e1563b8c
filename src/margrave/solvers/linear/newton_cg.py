"""Newton's method, with each step found by diagonally preconditioned conjugate gradients.

For smooth losses on wide data in this process. It needs only a few vectors of memory.
"""

from collections.abc import Generator
from dataclasses import replace
from math import inf

import numpy as np

from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.problem import Evaluation, LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.driver import Step
from margrave.solvers.linear import preconditioners
from margrave.solvers.linear.conjugate_gradient import conjugate_gradient
from margrave.solvers.linear.line_search import descend
from margrave.solvers.linear.proof import Prover
from margrave.solvers.linear.stalling import Stall

_MOST_PRODUCTS = 500


def newton_cg(
    problem: LinearProblem, here: Evaluation, tolerance: float, budget: float = inf
) -> Generator[Step[Point], None, Evaluation | None]:
    """Returns where it stands once it has spent `budget` Hessian products; None if it can get no further."""
    rows, loss, ridge = problem.rows, problem.loss, problem.penalty.ridge
    assert isinstance(rows, LocalRows)
    prover, stall = Prover(problem, tolerance), Stall()
    while budget > 0:
        solve = preconditioners.diagonal(rows, loss, here.fit, ridge)
        hessian = Hessian(rows, loss, rows.curvature(loss, here.fit), ridge)
        curved = np.flatnonzero(loss.total_curvature(hessian.curvature) * rows.weights)
        if len(curved) < 0.5 * rows.count:
            hessian = replace(hessian, rows=rows.take(curved), curvature=hessian.curvature[curved])

        step, predicted = np.zeros_like(here.gradient), 0.0
        for products, (step, _, gain) in enumerate(conjugate_gradient(hessian.times, solve, here.gradient), 1):  # noqa: B007
            predicted += gain
            budget -= max(len(curved) / rows.count, 0.1)
            # Nash and Sofer's rule: stop when a product adds little beside the average of those before it.
            forcing = min(0.5, max((predicted / here.value) ** 0.25, 0.05))
            if products * gain <= forcing * predicted or products == _MOST_PRODUCTS:
                break

        yield prover.step(here, step, predicted, rows, solve)
        there = None if stall.seen(here.value, predicted) else descend(problem, here, step, predicted)
        if there is None:
            yield prover.step(here, None, 0.0, rows, solve)
            return None
        here = there
    return here
