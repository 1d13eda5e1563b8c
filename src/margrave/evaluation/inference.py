"""Estimates, standard errors, intervals and tests for linear functions of one model's coefficients."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from margrave.arrays import Bools, Floats, Ints
from margrave.errors import InputError
from margrave.evaluation.intervals import normal_quantile
from margrave.problems.factor import Factor
from margrave.problems.likelihood import Likelihood, Local
from margrave.runtime.progress import current_watcher
from margrave.solvers.driver import Stopping, drive
from margrave.solvers.firth import newton_steps

_MOST_PROFILE_STEPS = 60
_PROFILE_TOLERANCE = 1e-5  # in standard errors; the step that follows it is far more accurate


@dataclass(frozen=True)
class Inference:
    """Arrays have an entry for each function. Those that are not `determined` mean nothing."""

    estimates: Floats
    errors: Floats
    p_values: Floats
    lows: Floats
    highs: Floats
    determined: Bools
    deviance: float
    null_deviance: float
    lr_statistic: float


def maximum_likelihood(
    likelihood: Likelihood,
    start: Local,
    null: float,
    functions: Floats,
    confidence: float,
    spread_at: Callable[[Floats], Floats] | None,
) -> Inference:
    """Wald intervals and tests. `null` is the `null_loss`. `spread_at` gives a sandwich's middle from probabilities."""
    best = _minimum(likelihood, likelihood.ordinary, start, likelihood.free)
    factor = Factor(best.curvature, likelihood.free)
    if spread_at is None:
        errors = _norms(functions @ factor.inverse_root())
    else:
        spread = spread_at(likelihood.loss(best.point)[1])
        lengths = np.maximum(_norms(functions), np.finfo(float).tiny)
        directions = factor.solve(functions.T / lengths)
        errors = lengths * np.sqrt(np.maximum(np.einsum("ij,ij->j", directions, spread @ directions), 0))
    estimates = functions @ best.point
    return Inference(
        estimates,
        errors,
        *_wald(estimates, errors, confidence),
        determined=factor.determines(functions),
        deviance=2 * best.value,
        null_deviance=2 * null,
        lr_statistic=2 * (null - best.value),
    )


def firth(likelihood: Likelihood, functions: Floats, confidence: float, profiled: bool) -> Inference:
    """Intervals and tests from the profile of the penalised likelihood, or Wald's where not `profiled`."""
    start = likelihood.firth(likelihood.start())
    best = _minimum(likelihood, likelihood.firth, start, likelihood.free)
    loss = likelihood.loss(best.point)[0]
    # As in R's logistf, the information includes the rows that the penalty adds: each weighs 1 + its leverage.
    root = Factor(best.curvature, likelihood.free).inverse_root()
    estimates, errors = functions @ best.point, _norms(functions @ root)
    p_values, lows, highs = _wald(estimates, errors, confidence)

    watcher, z = current_watcher(), normal_quantile(confidence)
    for position in np.flatnonzero(errors) if profiled else ():
        watcher("Profiling the likelihood", position / len(errors))
        estimate, error = estimates[position], errors[position]
        profile = _Profile(likelihood, best, functions[position] / error)
        lows[position], highs[position] = (estimate + error * profile.bound(side * z) for side in (-1, 1))
        p_values[position] = chdtrc(1, profile.statistic(-estimate / error))

    statistic = 2 * (_minimum(likelihood, likelihood.firth, start, _intercepts(likelihood)).value - best.value)
    determined = np.ones(len(functions), dtype=bool)
    return Inference(
        estimates, errors, p_values, lows, highs, determined, 2 * loss, 2 * null_loss(likelihood), statistic
    )


def null_loss(likelihood: Likelihood) -> float:
    """Of the best model with no columns. With offsets that takes a fit, as it does in R."""
    if likelihood.offsets is None:
        return likelihood.null_loss()
    start = likelihood.ordinary(likelihood.start())
    return _minimum(likelihood, likelihood.ordinary, start, _intercepts(likelihood)).value


def _intercepts(likelihood: Likelihood) -> Ints:
    return likelihood.free[likelihood.free % likelihood.size == 0]


class _Profile:
    """The best penalised likelihood with one function held away from its estimate, by some standard errors.

    It follows the ridge that leads from the estimate. Completely separated classes can have other ridges too.
    """

    def __init__(self, likelihood: Likelihood, best: Local, function: Floats) -> None:
        self._likelihood, self._best, self._function = likelihood, best, function

    def statistic(self, offset: float) -> float:
        """The likelihood-ratio statistic for that offset."""
        found = self._best
        while abs(self._offset(found) - offset) > _PROFILE_TOLERANCE * max(1, abs(offset)):
            found = self._towards(found, offset)
        return max(2 * (found.value - self._best.value), 0)

    def bound(self, z: float) -> float:
        """The offset at which the statistic is z². Its root is nearly linear, so Newton's method is quick."""
        found, offset = self._best, z
        inside, outside = 0.0, math.copysign(math.inf, z)
        for _ in range(_MOST_PROFILE_STEPS):
            found = self._towards(found, offset)
            offset = self._offset(found)
            root = math.sqrt(max(2 * (found.value - self._best.value), 0))
            inside, outside = (offset, outside) if root < abs(z) else (inside, offset)
            slope = float(found.gradient @ self._direction(found))
            step = (abs(z) - root) * root / slope if slope * z > 0 else math.inf
            if abs(root - abs(z)) < _PROFILE_TOLERANCE and math.isfinite(step):
                return offset + step
            if abs(outside - inside) < _PROFILE_TOLERANCE:  # The profile jumps here, between two local optima.
                break
            farthest = outside if math.isfinite(outside) else 4 * offset
            is_between = abs(inside) < (offset + step) * np.sign(z) < abs(farthest)
            offset = offset + step if is_between else (inside + farthest) / 2
        return offset

    def _towards(self, start: Local, offset: float) -> Local:
        """The best point at `offset`, or part of the way there if the first guess has no likelihood at all."""
        likelihood = self._likelihood
        move = self._direction(start) * (offset - self._offset(start))
        while math.isinf((guess := likelihood.firth(start.point + move)).value):
            move = move / 2
        return _minimum(likelihood, likelihood.firth, guess, likelihood.free, self._function)

    def _direction(self, here: Local) -> Floats:
        """How the best point moves with the offset."""
        across = Factor(here.curvature, self._likelihood.free).solve(self._function)
        return np.asarray(across / (self._function @ across))

    def _offset(self, here: Local) -> float:
        return float(self._function @ (here.point - self._best.point))


def _minimum(
    likelihood: Likelihood, objective: Callable[[Floats], Local], start: Local, free: Ints, held: Floats | None = None
) -> Local:
    solution = drive(newton_steps(objective, start, free, likelihood.weights, held), Stopping(tolerance=0))
    if solution.certificate.gap > 1e-8:
        raise InputError("Rounding error hides the optimum, so no standard errors can be given. Rescale the columns.")
    return solution.point


def _wald(estimates: Floats, errors: Floats, confidence: float) -> tuple[Floats, Floats, Floats]:
    z = estimates / np.where(errors > 0, errors, np.inf)
    reach = normal_quantile(confidence) * errors
    return chdtrc(1, z**2), estimates - reach, estimates + reach


def _norms(rows: Floats) -> Floats:
    """Without squaring, which would overflow for a column in extreme units."""
    return np.asarray(np.hypot.reduce(rows, axis=1, initial=0))
