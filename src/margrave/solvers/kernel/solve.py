"""The course of a fit: small problems all at once, then the others one by one."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from margrave.arrays import Bools, Floats
from margrave.problems.certificate import relative_gap
from margrave.problems.kernel.dual import Duals
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.primal import Models, best_model
from margrave.runtime.progress import current_watcher
from margrave.runtime.threads import run_all
from margrave.solvers.driver import Solution, Step, Stopping, drive
from margrave.solvers.kernel.demands import Demands
from margrave.solvers.kernel.large import LargeFit
from margrave.solvers.kernel.proof import Audit
from margrave.solvers.kernel.small import small_problems, solve_small
from margrave.solvers.kernel.storing import matrices_for, shared_by

# With no more steps than this, a small problem goes no further than its tile.
TILE_STEPS = 3
_STATIONARY = "The kernel is not positive semi-definite, so the fit is proved only to be a stationary point."
_SAMPLED = (
    "The fit is optimal to within the tolerance. The gap allows for float32 rounding as measured on a sample of the "
    "rows; tol=1e-6 checks every row."
)


class Fit:
    """Takes some duals to their optimum, in place.

    `steering` is a cheaper form of the matrix that the caller already has. Without `prove`, as in cross-validation,
    only the violation must be small, and the certificates mean nothing.
    """

    def __init__(
        self, gram: Gram, duals: Duals, stopping: Stopping, steering: Gram | None = None, prove: bool = True
    ) -> None:
        self.gram = shared_by(duals, gram) if steering is None or prove else gram
        self.duals, self.stopping, self.steering = duals, stopping, steering
        self.demands, self.models = Demands.of(gram, stopping.tolerance, prove), Models.for_each(duals)

    def run(self) -> list[Solution[None]]:
        """Fills in `models`. The solutions' objectives sum to that of all the problems."""
        solved, curves, bounds = self._solve_small()
        pending, finished, watcher = np.flatnonzero(~solved).tolist(), count(1), current_watcher()

        def solve(number: int) -> Solution[None]:
            solution = drive(self._steps(number, curves[number, : self.models.steps[number]]), self.stopping)
            self.models.steps[number] = len(solution.loss_curve)
            if self.demands.proof:
                watcher("fitting", next(finished) / len(pending))
            return solution

        solutions = run_all(solve, pending)
        if solved.any():
            *curve, objective = curves[solved].sum(axis=0)
            last = self._proved(objective, bounds[solved].sum())
            solutions.append(drive([*map(_unproved, curve), last], self.stopping))
        return solutions

    def _solve_small(self) -> tuple[Bools, Floats, Floats]:
        """Which problems need no more work, and every problem's objectives so far and lower bound."""
        duals, demands, max_steps = self.duals, self.demands, self.stopping.max_steps
        gram = self.gram if demands.proof or self.steering is None else self.steering
        small, solved = small_problems(gram, duals), np.zeros(len(duals), bool)
        targets = np.array([0.5, 0.05, demands.violation / (20 if demands.proof else 1.1)][:max_steps])
        exact = demands.definite and gram.dtype == np.float64 and len(targets) == TILE_STEPS
        curves, bounds, violations = solve_small(gram, duals, small, targets, exact, self.models)
        objectives = curves[:, -1]
        in_reach = np.abs(objectives) < demands.largest_objective(gram.dtype)
        bounds[~in_reach] = 0.0
        close = objectives - bounds <= demands.gap * objectives if demands.proof else violations <= demands.violation
        close &= in_reach
        solved[small] = close[small] | (len(targets) == max_steps)
        return solved, curves, bounds

    def _steps(self, number: int, begun: Floats) -> Iterator[Step[None]]:
        yield from map(_unproved, begun)
        dual = self.duals[number]
        gram, steering = matrices_for(self.gram, dual) if self.steering is None else (self.gram, self.steering)
        fit = LargeFit(gram, steering, dual, self.demands, (self.stopping.max_steps or np.inf) - len(begun))
        if len(begun):  # A small problem that is still unsolved is a hard one.
            fit.steer_exactly(stale=True)
        for estimate, audit in fit.steps():
            yield _unproved(estimate) if audit is None else self._certified(number, audit)

    def _certified(self, number: int, audit: Audit) -> Step[None]:
        dual, models, gram = self.duals[number], self.models, self.gram
        models.intercepts[number], models.squared_norms[number], objective, bound = best_model(
            dual.state(), dual.signs, gram.radii[dual.points], gram.roundings, models.coef[self.duals.span(number)]
        )
        if not self.demands.proof:
            return _unproved(objective)
        return self._proved(objective, bound - audit.doubt, _SAMPLED if audit.sampled else "")

    def _proved(self, objective: float, bound: float, caveat: str = "") -> Step[None]:
        gap, caveat = relative_gap(objective, bound), caveat if self.demands.definite else _STATIONARY
        return Step(None, objective, gap, caveat=caveat if gap <= self.demands.gap else "")


def _unproved(objective: float) -> Step[None]:
    return Step(None, objective, settled=False)
