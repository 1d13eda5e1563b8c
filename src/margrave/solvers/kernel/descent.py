"""Working sets and shrinking.

Each step solves the dual on one tile, then updates the residual from the coefficients that changed. Once most points
sit firmly at a bound, the others become a smaller problem of the same kind, and those set aside are brought up to
date only when it has been solved.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from margrave.arrays import Bools, Floats, Ints
from margrave.problems.kernel.cache import CachedGram, cached_if_costly
from margrave.problems.kernel.dual import Dual
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.stored import StoredGram
from margrave.runtime.lanes import TAG_LIMIT
from margrave.solvers.kernel.pivoting import pivot
from margrave.solvers.kernel.selection import LARGE_SET, Survey, in_play, survey_of, working_set, working_set_size
from margrave.solvers.kernel.smo import smo, workspace
from margrave.solvers.kernel.warm_start import guess_from_sample, weighted_sample

_ONE_TILE = 768
# A step ends when the tile's violation has fallen to this share of the whole problem's.
_REDUCTION = 0.1
_SMO_STEPS_PER_POINT = 40
# Entries that one step may visit: about a tenth of a second by either method.
_STEP_WORK = 200_000_000
_STEPS_ON_A_TILE = 10
_PATIENCE = 20
_WORTH_SAMPLING = 5000
# How nearly the problems behind a guess are solved.
_GUESS_VIOLATION = 0.3


@dataclass(frozen=True)
class Goal:
    gap: float  # relative
    violation: float
    noise: float  # the violation that rounding alone causes, for each unit of the objective


class Descent:
    """One run towards a goal. Set `halted` between steps to end it early, with every residual up to date."""

    def __init__(self, dual: Dual, goal: Goal, may_pivot: bool) -> None:
        self.goal, self.may_pivot = goal, may_pivot
        self.objective = dual.objective()
        self.least_penalty = float(dual.penalties().min())
        self.halted = False
        self.laboured = 0  # how many tiles SMO has failed to solve

    def run(self, source: Gram, dual: Dual, enough: float = 0.0, is_part: bool = False) -> Iterator[float]:
        """Yields an estimate of the primal objective after each step. Also ends once the violation is `enough`."""
        may_guess = not is_part and len(dual.points) > _WORTH_SAMPLING and not dual.coef.any()
        gram, working, free = cached_if_costly(source, dual.points), np.empty(0, np.intp), 0
        best, idle = (self.objective, np.inf), 0
        for turn in count():
            size, violators = working_set_size(len(dual.points), free, turn)
            survey = survey_of(dual, violators)
            progressed = self.objective > best[0] * (1 + 1e-13) or survey.violation < best[1]
            best = max(best[0], self.objective), min(best[1], survey.violation)
            idle = 0 if progressed else idle + 1
            if self.halted or idle == _PATIENCE or survey.violation <= enough or self._reached(survey):
                return
            free = survey.free
            if may_guess and turn == 2 and 2 * free < np.count_nonzero(dual.coef):
                yield from self._guess(source, dual)
            elif progressed and (keep := _worth_keeping(gram, dual, survey)) is not None:
                yield from self._solve_part(gram, dual, keep, enough)
            elif progressed and _fits_one_tile(dual, survey):
                yield from self._on_one_tile(gram, dual, survey, enough)
            else:
                working = working_set(dual, survey, working, size)
                self._step(gram, dual, working, gram.square(dual.points[working]), survey)
                yield self.objective + survey.gap

    def _reached(self, survey: Survey) -> bool:
        if survey.violation <= self.goal.noise * self.objective + 1e-14:
            return True
        gap = survey.gap
        if 4 * self.objective < self.least_penalty:
            # No coefficient can be near its penalty, so the model may be stretched instead.
            gap = min(gap, 2 * survey.violation * self.objective)
        return survey.violation <= self.goal.violation and gap <= self.goal.gap * self.objective

    def _guess(self, gram: Gram, dual: Dual) -> Iterator[float]:
        """Where most support vectors end at their bound, a sample finds them far sooner than working sets do."""
        sample = weighted_sample(dual)
        if abs(sample.signs.sum()) == len(sample.signs):
            return
        self.objective = 0.0
        yield from self.run(gram, sample, _GUESS_VIOLATION)
        if not self.halted:
            doubtful = guess_from_sample(gram, dual, sample)
            self.objective = dual.objective()
            yield from self._solve_part(gram, dual, doubtful, _GUESS_VIOLATION)
        self.objective = dual.objective()

    def _solve_part(self, gram: Gram, dual: Dual, keep: Bools, enough: float) -> Iterator[float]:
        kept, rest = np.flatnonzero(keep), np.flatnonzero(~keep)
        part = dual.part(kept)
        yield from self.run(gram, part, enough, is_part=True)
        change = part.coef - dual.coef[kept]
        changed = np.flatnonzero(change)
        dual.coef[kept], dual.residual[kept] = part.coef, part.residual
        dual.residual[rest] -= gram.product(dual.points[rest], part.points[changed], change[changed])

    def _on_one_tile(self, gram: Gram, dual: Dual, survey: Survey, enough: float) -> Iterator[float]:
        everything, stored = np.arange(len(dual.points)), StoredGram.of(gram, dual.points)
        tile = stored.square(dual.points)
        for _ in range(_STEPS_ON_A_TILE):
            self._step(stored, dual, everything, tile, survey)
            survey = survey_of(dual, 2)
            yield self.objective + survey.gap
            if self.halted or survey.violation <= enough or self._reached(survey):
                return

    def _step(self, gram: Gram, dual: Dual, working: Ints, tile: Floats, survey: Survey) -> None:
        before, low, high = dual.coef[working], dual.low[working], dual.high[working]
        residual, coef = dual.residual[working], before.copy()
        target, limit = (
            _REDUCTION * survey.violation,
            min(_SMO_STEPS_PER_POINT * len(working), _STEP_WORK // len(working)),
        )
        if smo(tile, (residual, coef, low, high), target, limit, workspace(tile)) == limit:
            self.laboured += 1
            if self.may_pivot and len(working) <= LARGE_SET:
                residual -= tile[:, : len(coef)] @ (coef - before)
                pivot(tile, (residual, coef, low, high), target / 100, 3 * _STEP_WORK)
        changed = np.flatnonzero(coef != before)
        change, moved = (coef - before)[changed], working[changed]
        slope = dual.residual[moved]
        dual.coef[moved] = coef[changed]
        dual.residual[:] -= gram.product(dual.points, dual.points[moved], change)
        self.objective += float(change @ (slope + dual.residual[moved])) / 2


def _fits_one_tile(dual: Dual, survey: Survey) -> bool:
    return len(dual.points) <= max(_ONE_TILE, min(2 * survey.free, TAG_LIMIT))


def _worth_keeping(gram: Gram, dual: Dual, survey: Survey) -> Bools | None:
    if len(dual.points) <= _ONE_TILE:
        return None
    keep = in_play(dual, survey)
    # A cache with room makes steps cheap, and a part must gather one of its own.
    share = 0.15 if isinstance(gram, CachedGram) and gram.filled < len(gram.lines) else 0.5
    return keep if np.count_nonzero(keep) < share * len(keep) else None
