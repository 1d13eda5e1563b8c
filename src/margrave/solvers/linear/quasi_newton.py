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
from margrave.solvers.driver import Step
from margrave.solvers.linear import preconditioners
from margrave.solvers.linear.costs import drawn_size, factor_price, sample_size
from margrave.solvers.linear.line_search import descend
from margrave.solvers.linear.proof import Prover
from margrave.solvers.linear.stalling import Stall

_MEMORY = 20
# The count of slow spells at which factors are made with the utmost care.
_LAST_RESORT = 8


def quasi_newton(problem: LinearProblem, here: Evaluation, tolerance: float, factored: bool) -> Iterator[Step[Point]]:
    prover, stall = Prover(problem, tolerance), Stall(1000 if factored else 20_000)
    size, slow_spells = sample_size(problem), 0
    inverse = _InverseHessian(problem, here, size, slow_spells, factored)
    previous = np.inf
    while True:
        step = inverse.times(here.gradient)
        predicted = float(np.vdot(here.gradient, step))
        yield prover.step(here, step, predicted, inverse.sample, inverse.solve)

        slow = factored and inverse.age >= 1 + inverse.price and predicted > 0.05 * previous
        if slow:
            slow_spells, size = slow_spells + 1, size * (4 if problem.penalty.absent else 2)
        refresh, previous = slow or inverse.is_stale_at(here.value - predicted / 2), predicted
        stalled = stall.seen(here.value, predicted)
        there = None if stalled else descend(problem, here, step, predicted, refresh * drawn_size(problem, size))
        if there is not None:
            inverse.learn(there.coefficients - here.coefficients, there.gradient - here.gradient)
            here = there
        elif stalled or not inverse.age:
            yield prover.step(here, None, 0.0, inverse.sample, inverse.solve)
            if slow_spells >= _LAST_RESORT or not factored:
                return
            slow_spells, size, stall = _LAST_RESORT, 4 * size, Stall()
        if refresh or there is None:
            del inverse
            inverse = _InverseHessian(problem, here, size, slow_spells, factored)


class _InverseHessian:
    def __init__(self, problem: LinearProblem, here: Evaluation, size: float, slow_spells: int, factored: bool) -> None:
        rows, loss, ridge = problem.rows, problem.loss, problem.penalty.ridge
        self.sample, curvature = rows.sample(loss, here.fit, drawn_size(problem, size))
        if factored:
            care = preconditioners.Care(min(2 * slow_spells // _LAST_RESORT, 2))
            self.solve = preconditioners.factored(Hessian(self.sample, loss, curvature, ridge), size, care)
        else:
            self.solve = preconditioners.diagonal(rows, loss, here.fit, ridge)
        # What a refresh costs, in steps.
        self.price = factor_price(problem, size) if factored else 3.0
        self.age, self._made_at, self._factored = 0, here.value, factored
        self._history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)

    def is_stale_at(self, value: float) -> bool:
        return self.age + 1 >= self.price / 2 and value < (1 - min(0.004 * self.price, 0.1)) * self._made_at

    def learn(self, moved: Floats, change: Floats) -> None:
        """Takes in a step, and the change of gradient along it."""
        self.age += 1
        overlap = float(np.vdot(moved, change))
        if overlap > 0:
            self._history.append((moved, change, overlap))

    def times(self, gradient: Floats) -> Floats:
        remainder, shares = gradient.copy(), []
        for moved, change, overlap in reversed(self._history):
            shares.append(np.vdot(moved, remainder) / overlap)
            remainder -= shares[-1] * change
        step = self.solve(remainder)
        if self._history and not self._factored:
            _, change, overlap = self._history[-1]
            step *= overlap / np.vdot(change, self.solve(change))
        for (moved, change, overlap), share in zip(self._history, reversed(shares), strict=True):
            step += (share - np.vdot(change, step) / overlap) * moved
        return step
