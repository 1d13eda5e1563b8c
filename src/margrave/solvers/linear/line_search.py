"""Backtracking along a descent direction."""

import numpy as np

from margrave.arrays import Floats
from margrave.problems.linear.problem import Evaluation, LinearProblem

_SUFFICIENT = 1e-4
_ROUNDING = 4e-16
_MOST_TRIALS = 30


def descend(
    problem: LinearProblem, here: Evaluation, step: Floats, predicted: float, sample_size: float = 0
) -> Evaluation | None:
    """A lower point at `here` minus a share of `step`, along which the objective starts to fall at rate `predicted`.

    None if rounding hides any decrease. For `sample_size`, see `Rows.fit`.
    """
    # Where the loss is flat, a Newton step can be absurdly long. Without a penalty, nothing would bring it back.
    reach, growth = problem.frame.reach, 2 if problem.penalty.leaves_free else 1e3
    length = min(1.0, growth * (10 + np.abs(here.coefficients * reach).max()) / (np.abs(step * reach).max() + 1e-300))
    noise = _ROUNDING * here.value * np.sqrt(problem.rows.count)
    for _ in range(_MOST_TRIALS):
        there = problem.evaluate(
            problem.penalty.moved(here.coefficients, step if length == 1 else length * step), sample_size
        )
        rise = there.value - here.value
        if rise <= noise - _SUFFICIENT * length * predicted:
            return there
        if length * predicted < noise:
            return None
        # The objective may be a parabola, or may run straight into a steep wall, as a hinge does. Take the longer
        # of the steps that those two shapes suggest.
        parabola = 0.5 * predicted * length**2 / (rise + predicted * length)
        slope = -float(np.vdot(there.gradient, step))
        wall = length - 2 * (rise + predicted * length) / (slope + predicted) if slope > 0 else 0.0
        guess = max(parabola, wall)
        length = min(max(guess, 0.03 * length), 0.7 * length) if np.isfinite(guess) else 0.03 * length
    return None
