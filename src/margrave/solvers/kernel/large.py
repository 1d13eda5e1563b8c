"""One problem by working sets: descend in the cheapest precision that works, prove, and go on if the proof fails."""

from collections.abc import Generator, Iterator

import numpy as np

from margrave.problems.kernel.dual import Dual
from margrave.problems.kernel.gram import Gram
from margrave.solvers.kernel.demands import Demands
from margrave.solvers.kernel.descent import Descent, Goal
from margrave.solvers.kernel.proof import recompute, refresh

_ATTEMPTS = 6
# The shares of the tolerance that go to the solver, and to rounding in the proof.
_SOLVER_SHARE, _ROUNDING_SHARE = 0.6, 0.3
_HARD_TILES = 3


class LargeFit:
    def __init__(self, gram: Gram, steering: Gram, dual: Dual, demands: Demands, steps_left: float) -> None:
        self.gram, self.steering, self.dual, self.demands, self.steps_left = gram, steering, dual, demands, steps_left
        self.error = 0.0  # the largest found in the steering's residuals

    def steps(self) -> Iterator[tuple[float, float | None]]:
        """Yields an estimate of the objective. Where the dual is ready to be certified, also the doubt to allow."""
        dual, demands = self.dual, self.demands
        for attempt in range(_ATTEMPTS):
            descent = yield from self._descend(_SOLVER_SHARE * demands.gap / 2**attempt if demands.proof else np.inf)
            hopeless, doubt = demands.out_of_reach(dual, float(np.abs(dual.coef).sum())), 0.0
            if demands.proof:
                budget = _ROUNDING_SHARE * demands.gap * abs(descent.objective)
                self.error, doubt = refresh(self.gram, dual, self.error, budget)
            self.steps_left -= 1
            yield descent.objective, doubt
            if hopeless or not (demands.proof or descent.halted):
                return
            if descent.halted or attempt > 0 or self.error > 10 * demands.violation:
                self.steer_exactly()

    def steer_exactly(self) -> None:
        if self.steering is not self.gram:
            self.steering, self.error = self.gram, 0.0
            recompute(self.gram, self.dual, np.arange(len(self.dual.points)))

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
