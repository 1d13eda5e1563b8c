"""L-BFGS whose initial matrix is the Hessian of a sample of the rows, refreshed when that pays.

For smooth losses with an L2 penalty or none. Each step is one pass over the rows. Where a factor is out of reach,
the initial matrix is the Hessian's diagonal.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from margrave.arrays import Floats
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.problem import Evaluation, LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.driver import Step
from margrave.solvers.linear import preconditioners
from margrave.solvers.linear.conjugate_gradient import Operator
from margrave.solvers.linear.costs import factor_price, sample_size
from margrave.solvers.linear.line_search import descend
from margrave.solvers.linear.proof import Prover
from margrave.solvers.linear.stalling import Stall

_MEMORY = 20
# The count of slow rounds at which factors are made with the utmost care.
_LAST_RESORT = 8


def quasi_newton(
    problem: LinearProblem, here: Evaluation, tolerance: float, *, factored: bool = True
) -> Iterator[Step[Point]]:
    prover, stall = Prover(problem, tolerance), Stall()
    size = sample_size(problem)
    slow_rounds = 0
    while True:
        sample, solve = _initial_matrix(problem, here, size, slow_rounds, factored)
        # A refresh is worth this many steps.
        price = factor_price(problem, size) if factored else 3.0
        history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
        refreshed_at, age, rates = here.value, 0, []
        while True:
            step = _two_loop(here.gradient, history, solve, rescale=not factored)
            predicted = float(np.vdot(here.gradient, step))
            rates.append(predicted)
            yield prover.step(here, step, predicted, sample, solve)
            there = None if stall.seen(here.value, predicted) else descend(problem, here, step, predicted)
            if there is None:
                if age == 0 or stall.stalled:
                    yield prover.step(here, None, 0.0, sample, solve)
                    if slow_rounds >= _LAST_RESORT or not factored:
                        return
                    slow_rounds, size, stall = _LAST_RESORT, 4 * size, Stall()
                break
            moved, change = there.coefficients - here.coefficients, there.gradient - here.gradient
            if (overlap := float(np.vdot(moved, change))) > 0:
                history.append((moved, change, overlap))
            here, age = there, age + 1
            if age >= price / 2 and here.value < (1 - min(0.002 * price**2, 0.1)) * refreshed_at:
                break
            if factored and age >= 2 + 2 * price and rates[-1] > 0.05 * rates[-2]:
                slow_rounds += 1
                size *= 4 if problem.penalty.absent else 1.5
                break


def _initial_matrix(
    problem: LinearProblem, here: Evaluation, size: float, slow_rounds: int, factored: bool
) -> tuple[LocalRows, Operator]:
    rows, loss, ridge = problem.rows, problem.loss, problem.penalty.l2
    sample, curvature = rows.sample(loss, here.fit, size * max(1, loss.outputs / 2))
    if not factored:
        return sample, preconditioners.diagonal(rows, loss, here.fit, ridge)
    return sample, preconditioners.factored(
        Hessian(sample, loss, curvature, ridge), size, preconditioners.Care(min(2 * slow_rounds // _LAST_RESORT, 2))
    )


def _two_loop(gradient: Floats, history: deque[tuple[Floats, Floats, float]], solve: Operator, rescale: bool) -> Floats:
    if not history:
        return solve(gradient)
    remainder, shares = gradient.copy(), []
    for moved, change, overlap in reversed(history):
        shares.append(np.vdot(moved, remainder) / overlap)
        remainder -= shares[-1] * change
    step = solve(remainder)
    if rescale:
        _, change, overlap = history[-1]
        step *= overlap / np.vdot(change, solve(change))
    for (moved, change, overlap), share in zip(history, reversed(shares), strict=True):
        step += (share - np.vdot(change, step) / overlap) * moved
    return step
