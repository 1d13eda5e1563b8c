"""The course of a fit: which method for which problem, in which precision, and when to check."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from margrave.arrays import Bools, Floats
from margrave.errors import NotSeparableError
from margrave.problems.certificate import relative_gap
from margrave.problems.kernel.dual import UNBOUNDED, Dual, Duals
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.primal import Models, best_model, rounding_error
from margrave.runtime.progress import current_watcher
from margrave.runtime.threads import run_all
from margrave.solvers.driver import Solution, Step, Stopping, drive
from margrave.solvers.kernel.descent import Descent, Goal
from margrave.solvers.kernel.proof import looks_definite, recompute, refresh
from margrave.solvers.kernel.small import small_problems, solve_small
from margrave.solvers.kernel.storing import matrices_for

# The objective times a typical kernel value, at which each precision stops being of use.
_FLOAT32_REACH = 1e9
_HARD_MARGIN_REACH = 1e12
_FLOAT64_REACH = 1e16
_ATTEMPTS = 6
_STATIONARY = "The kernel is not positive semi-definite, so the fit is proved only to be a stationary point."


class Fit:
    """Takes some duals to their optimum, in place.

    `steering` is a cheaper form of the matrix that the caller already has. Without `prove`, as in cross-validation,
    only the violation must be small, and there are no certificates.
    """

    def __init__(
        self, gram: Gram, duals: Duals, stopping: Stopping, steering: Gram | None = None, prove: bool = True
    ) -> None:
        self.gram, self.duals, self.stopping, self.steering, self.prove = gram, duals, stopping, steering, prove
        self.models = Models.for_each(duals)
        self.typical_value = float(gram.radii @ gram.radii) / len(gram) or 1.0
        # A small gap alone can leave decision values loose, so by default this is LIBSVM's usual tolerance.
        self.violation = max(stopping.tolerance, min(10 * stopping.tolerance, 1e-3))
        self.definite = looks_definite(gram) if gram.definite is None else gram.definite

    def run(self) -> list[Solution[None]]:
        """Fills in `models`. The solutions' objectives sum to that of all the problems."""
        solved, curves, bounds = self._solve_small()
        pending, finished = np.flatnonzero(~solved).tolist(), count(1)
        watcher = current_watcher()

        def solve(number: int) -> Solution[None]:
            solution = drive(self._steps(number, curves[number, : self.models.steps[number]]), self.stopping)
            self.models.steps[number] = len(solution.loss_curve)
            if self.prove:
                watcher("fitting", next(finished) / len(pending))
            return solution

        solutions = run_all(solve, pending)
        if solved.any():
            *curve, objective = curves[solved].sum(axis=0)
            last = self._proved(objective, bounds[solved].sum())
            solutions.append(drive([*map(_unproved, curve), last], self.stopping))
        return solutions

    def _solve_small(self) -> tuple[Bools, Floats, Floats]:
        """Which problems are now solved, and what `solve_small` returns."""
        duals, stopping = self.duals, self.stopping
        gram = self.gram if self.prove or self.steering is None else self.steering
        small, solved = small_problems(gram, duals), np.zeros(len(duals), bool)
        targets = np.array([0.5, 0.05, self.violation / (10 if self.prove else 1.1)][: stopping.max_steps])
        exact = self.definite and gram.dtype == np.float64 and len(targets) == 3
        curves, bounds, violations = solve_small(gram, duals, small, targets, exact, self.models)
        objectives = curves[:, -1]
        close = objectives - bounds <= stopping.tolerance * objectives if self.prove else violations <= self.violation
        reach = _HARD_MARGIN_REACH if gram.dtype == np.float64 else _FLOAT32_REACH
        close &= np.abs(objectives) * self.typical_value < reach
        solved[small] = close[small] | (len(targets) == stopping.max_steps)
        return solved, curves, bounds

    def _steps(self, number: int, begun: Floats) -> Iterator[Step[None]]:
        gram, dual, tolerance = self.gram, self.duals[number], self.stopping.tolerance
        yield from map(_unproved, begun)
        steps_left = (self.stopping.max_steps or np.inf) - len(begun)
        gram, steering = matrices_for(gram, dual) if self.steering is None else (gram, self.steering)
        too_rough, error, doubt, radii = len(begun) > 0, 0.0, 0.0, gram.radii[dual.points]
        for attempt in range(_ATTEMPTS):
            if too_rough and steering is not gram:
                steering, error = gram, 0.0
                recompute(gram, dual, np.arange(len(dual.points)))
            goal = Goal(0.6 * tolerance / 2**attempt if self.prove else np.inf, self.violation)
            descent = Descent(dual, goal, may_pivot=self.definite and steering.dtype == np.float64)
            noise = rounding_error(dual.coef, radii, gram.cancellation) * self.typical_value**0.5
            for estimate in descent.run(steering, dual, enough=min(4 * noise, self.violation)):
                too_rough = descent.laboured > 3 or descent.objective * self.typical_value > _FLOAT32_REACH
                hopeless = self._out_of_reach(dual, descent.objective)
                descent.halted = hopeless or steps_left <= 1 or (too_rough and steering is not gram)
                if not descent.halted:
                    steps_left -= 1
                    yield _unproved(estimate)

            hopeless = self._out_of_reach(dual, float(np.abs(dual.coef).sum()))
            if self.prove:
                error, doubt = refresh(gram, dual, error, budget=0.3 * tolerance * abs(descent.objective))
            steps_left -= 1
            step = self._certified(number, radii, doubt)
            yield step if self.prove else _unproved(step.objective)
            if hopeless or not (self.prove or descent.halted):
                return
            too_rough |= attempt > 0 or error > 10 * self.violation

    def _certified(self, number: int, radii: Floats, doubt: float) -> Step[None]:
        dual, models = self.duals[number], self.models
        models.intercepts[number], models.squared_norms[number], objective, bound = best_model(
            dual.state(), dual.signs, radii, self.gram.cancellation, models.coef[self.duals.span(number)]
        )
        return self._proved(objective, bound - doubt)

    def _proved(self, objective: float, bound: float) -> Step[None]:
        step = Step(None, objective, relative_gap(objective, bound))
        return step if self.definite or step.gap > self.stopping.tolerance else replace(step, caveat=_STATIONARY)

    def _out_of_reach(self, dual: Dual, multipliers: float) -> bool:
        """The sum of the multipliers is at least the dual objective, and at most 8 / (the gap between classes)²."""
        reach = abs(multipliers) * self.typical_value
        if not reach < _HARD_MARGIN_REACH and dual.penalties().min() >= UNBOUNDED:
            raise NotSeparableError(
                "C=inf asks for a hard margin, but with this kernel the classes overlap or all but touch. "
                "Use a finite C."
            )
        return not reach < _FLOAT64_REACH


def _unproved(objective: float) -> Step[None]:
    return Step(None, objective, settled=False)
