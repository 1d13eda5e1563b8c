"""Firth's bias-reduced logistic and softmax regression (Firth 1993; Heinze and Schemper 2002).

Maximises the log-likelihood plus half the log determinant of the information, which is finite even where the
classes are separated. Takes damped Newton steps with an exact gradient, until the next step is a few
millionths of a standard error. Without the penalty, the same steps polish an ordinary fit.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from margrave.arrays import Features, Floats, Ints
from margrave.problems.factor import Factor
from margrave.problems.likelihood import Likelihood, Local
from margrave.solvers.driver import Step

# The decrement is the squared length of the next step, in standard errors. Over the total weight, it is the
# squared change in a typical score, which says how exact the curvature is.
_SMALL_DECREMENT, _SMALL_SCORE_CHANGE = 1e-11, 1e-8
_ROUNDING = 1e-11
_MOST_STEPS = 500
_MOST_HALVINGS = 40
_STATIONARY = "Firth's objective need not be convex, so this is a stationary point, and the gap is an estimate."


def firth_steps(
    X: Features, codes: Ints, n_classes: int, weights: Floats, fit_intercept: bool, offsets: Floats | None
) -> Iterator[Step[tuple[Floats, Floats]]]:
    """Points are (coef, intercept): one output for two classes, else one for each class, with a sum of 0."""
    likelihood = Likelihood(X, codes, n_classes, weights, fit_intercept, offsets)
    start = likelihood.firth(likelihood.start())
    for step in newton_steps(likelihood.firth, start, likelihood.free, weights):
        model = step.point.point.reshape(likelihood.outputs, -1) @ likelihood.to_model().T
        if n_classes > 2:
            model = np.vstack([np.zeros(likelihood.size), model])
            model -= model.mean(axis=0)
        caveat = _STATIONARY if step.settled else ""
        yield Step((model[:, 1:], model[:, 0]), step.objective, step.gap, step.settled, caveat)


def newton_steps(
    objective: Callable[[Floats], Local], here: Local, free: Ints, weights: Floats, held: Floats | None = None
) -> Iterator[Step[Local]]:
    """Moves only the `free` entries of the point, and keeps `held · point` as it is."""
    total = float(weights.sum())
    unit = min(1.0, total / len(weights))
    small, previous = _SMALL_DECREMENT * unit, np.inf
    for _ in range(_MOST_STEPS):
        factor = Factor(here.curvature, free)
        move = -factor.solve(here.gradient)
        if held is not None:
            across = factor.solve(held)
            move -= across * (held @ move) / (held @ across)
        decrement, size = abs(float(here.gradient @ move)), max(abs(here.value), unit)
        # Rounding may keep the decrement from falling further, so two small ones in a row will do.
        if decrement <= small and (decrement <= _SMALL_SCORE_CHANGE**2 * total or previous <= small):
            # So short a move changes neither the value nor the curvature, and doubles the correct digits.
            yield Step(replace(here, point=here.point + move), here.value, gap=decrement / 2 / size)
            return
        previous = decrement
        yield Step(here, here.value, gap=min(1.0, decrement / 2 / size), settled=False)
        for halvings in range(_MOST_HALVINGS):
            trial = objective(here.point + move / 2**halvings)
            if trial.value <= here.value - decrement / 2**halvings / 10 + _ROUNDING * size:
                here = trial
                break
        else:
            return
