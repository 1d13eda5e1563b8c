"""The course of one two-class fit: which method, in which precision, and when to check."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.errors import NotSeparableError
from margrave.problems.kernel.dual import UNBOUNDED, Dual, Primal
from margrave.problems.kernel.gram import Gram
from margrave.runtime.lanes import WIDTH
from margrave.solvers.driver import Solution, Step, Stopping, drive
from margrave.solvers.kernel.descent import Descent, Goal
from margrave.solvers.kernel.pivoting import pivot
from margrave.solvers.kernel.proof import certified_step, looks_definite, recompute, refresh, rounding_errors
from margrave.solvers.kernel.selection import estimated_gap
from margrave.solvers.kernel.smo import smo

# A problem is solved on one float64 tile if that is no larger, and takes no more cycles to compute, than these.
_WHOLE_POINTS = 1024
_WHOLE_WORK = 2e6
# Up to this many free points, an exact finish costs about as much as the rest of a small fit.
_EXACT_FREE = 300
# The sum of the multipliers, times a typical kernel value, at which a residual keeps only four digits.
_FLOAT64_REACH = 1e12
_FLOAT32_REACH = 1e9
_ATTEMPTS = 6


def solve(
    gram: Gram, dual: Dual, stopping: Stopping, steering: Gram | None = None, prove: bool = True
) -> Solution[Primal]:
    """Takes `dual` to its optimum, in place.

    `steering` is a cheaper form of `gram` that the caller already has. Without `prove`, the gap may rest on it.
    """
    size = len(dual.points)
    fit = _Fit(gram, dual, stopping)
    whole = size <= 2 * WIDTH or (size <= _WHOLE_POINTS and size**2 * gram.cost <= _WHOLE_WORK)
    return drive(
        fit.on_one_tile() if whole else fit.by_working_sets(gram.rough() if steering is None else steering, prove),
        stopping,
    )


class _Fit:
    """The last step that a method yields always holds a model; the others may only report progress."""

    def __init__(self, gram: Gram, dual: Dual, stopping: Stopping) -> None:
        self.gram, self.dual, self.tolerance = gram, dual, stopping.tolerance
        self.steps_left = stopping.max_steps or np.inf
        self.typical_value = float(np.mean(gram.radii[dual.points] ** 2)) or 1.0
        self.hard_margin = float(dual.penalties().min()) >= UNBOUNDED
        # A small gap alone can leave decision values loose, so this is at most LIBSVM's usual tolerance.
        self.violation = max(self.tolerance, min(10 * self.tolerance, 1e-3))
        sample = dual.points[:512]
        self.definite = looks_definite(gram.tile(sample, sample)) if gram.definite is None else gram.definite

    def on_one_tile(self) -> Iterator[Step[Any]]:
        dual, size = self.dual, len(self.dual.points)
        tile = self.gram.tile(dual.points, dual.points).astype(np.float64, copy=False)
        state, limit = (dual.residual, dual.coef, dual.low, dual.high), 20 * size + 2000
        for target in (0.5, 0.05):
            smo(tile, *state, target, limit // 4)
            self._multiply(tile)
            self.steps_left -= 1
            if self.steps_left:
                yield Step(None, dual.objective() + estimated_gap(*state, 0.0)[0], settled=False)
            else:
                yield certified_step(self.gram, dual, self.tolerance, self.definite)

        best, failures = (-np.inf, np.inf), 0
        for round_ in count():
            target = max(self.violation / 10 ** (round_ + 1), 1e-15)
            laboured = smo(tile, *state, target, limit) == limit
            self._multiply(tile)
            if self.definite and (laboured or np.count_nonzero(dual.free()) <= _EXACT_FREE):
                pivot(tile, *state, 8 * float(rounding_errors(self.gram, dual).max()))
                self._multiply(tile)
            hopeless = self._out_of_reach(float(np.abs(dual.coef).sum()))
            step = certified_step(self.gram, dual, self.tolerance, self.definite)
            yield step
            objective = dual.objective()
            failures += objective - best[0] <= 1e-9 * abs(objective) and step.gap > best[1] / 2
            best = max(best[0], objective), min(best[1], step.gap)
            if hopeless or failures == _ATTEMPTS:
                return

    def by_working_sets(self, steering: Gram, prove: bool) -> Iterator[Step[Any]]:
        gram, dual = self.gram, self.dual
        error = doubt = 0.0
        for attempt in range(_ATTEMPTS):
            floor = 8 * float(np.median(rounding_errors(gram, dual))) if attempt else 0.0
            goal = Goal(0.6 * self.tolerance / 2**attempt, self.violation)
            exact = steering.dtype == np.float64
            descent = Descent(dual, goal, may_pivot=self.definite and exact)
            hopeless = False
            for estimate in descent.run(steering, dual, floor):
                hopeless = self._out_of_reach(abs(descent.objective))
                too_rough = descent.laboured > 3 or descent.objective * self.typical_value > _FLOAT32_REACH
                descent.halted = hopeless or self.steps_left <= 1 or (too_rough and steering is not gram)
                if not descent.halted:
                    self.steps_left -= 1
                    yield Step(None, estimate, settled=False)

            if prove or descent.halted:
                error, doubt = refresh(gram, dual, error, self.tolerance * descent.objective / 5)
            self.steps_left -= 1
            yield certified_step(gram, dual, self.tolerance, self.definite, doubt)
            if hopeless:
                return
            if steering is not gram and (descent.halted or attempt > 0 or error > 10 * self.violation):
                steering, error = gram, 0.0
                recompute(gram, dual, np.arange(len(dual.points)))

    def _multiply(self, tile: Floats) -> None:
        self.dual.residual[:] = self.dual.signs - tile[:, : len(tile)] @ self.dual.coef

    def _out_of_reach(self, multipliers: float) -> bool:
        """The distance between the classes' convex hulls is at most sqrt(8 / the sum of the multipliers)."""
        reach = multipliers * self.typical_value
        if self.hard_margin and not reach < _FLOAT64_REACH:
            raise NotSeparableError(
                "C=inf asks for a hard margin, but with this kernel the classes overlap or all but touch. "
                "Use a finite C."
            )
        return not reach < 1e4 * _FLOAT64_REACH
