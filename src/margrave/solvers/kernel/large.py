"""One problem by working sets: descend in the cheapest precision that works, prove, and go on if the proof fails."""

from collections.abc import Generator, Iterator

import numpy as np

from margrave.problems.kernel.dual import Dual
from margrave.problems.kernel.gram import Gram
from margrave.solvers.kernel.demands import Demands
from margrave.solvers.kernel.descent import Descent, Goal
from margrave.solvers.kernel.proof import Audit, audit, recompute

_ATTEMPTS = 6
_SOLVER_SHARE = 0.6  # of the tolerance; the rest is left for rounding
_HARD_TILES = 3


class LargeFit:
    def __init__(self, gram: Gram, steering: Gram, dual: Dual, demands: Demands, steps_left: float) -> None:
        self.gram, self.steering, self.dual, self.demands, self.steps_left = gram, steering, dual, demands, steps_left

    def steps(self) -> Iterator[tuple[float, Audit | None]]:
        """Yields an estimate of the objective. Where the dual is ready to be certified, also what to allow for."""
        dual, demands, found = self.dual, self.demands, Audit(0.0, 0.0, sampled=False)
        for attempt in range(_ATTEMPTS):
            descent = yield from self._descend(_SOLVER_SHARE * demands.gap / 2**attempt if demands.proof else np.inf)
            hopeless = demands.out_of_reach(dual, float(np.abs(dual.coef).sum()))
            if demands.proof:
                found = audit(self.gram, self.steering, dual, demands.gap, found.error)
            self.steps_left -= 1
            yield descent.objective, found
            if hopeless or not (demands.proof or descent.halted):
                return
            if descent.halted or attempt > 0 or found.error > 10 * demands.violation:
                self.steer_exactly(stale=found.sampled or not demands.proof)

    def steer_exactly(self, stale: bool) -> None:
        if stale and self.steering is not self.gram:
            recompute(self.gram, self.dual, np.arange(len(self.dual.points)))
        self.steering = self.gram

    def _descend(self, gap: float) -> Generator[tuple[float, None], None, Descent]:
        dual, demands, dtype = self.dual, self.demands, self.steering.dtype
        goal = Goal(gap, demands.violation, noise=4 * float(np.finfo(np.float64).eps) * demands.radius**2)
        descent = Descent(dual, goal, may_pivot=demands.definite and dtype == np.float64)
        for estimate in descent.run(self.steering, dual):
            too_rough = dtype == np.float32 and (
                descent.laboured > _HARD_TILES or descent.objective > demands.largest_objective(dtype)
            )
            descent.halted = demands.out_of_reach(dual, descent.objective) or too_rough or self.steps_left <= 1
            if not descent.halted:
                self.steps_left -= 1
                yield estimate, None
        return descent
