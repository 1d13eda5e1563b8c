"""Long steps for partitions, where a round costs far more than any work on a sample.

The sample's loss, tilted to have the gradient of all rows, is minimised in this process (Shamir, Srebro and Zhang
2014). Unlike a quadratic model, it knows of rows whose loss is flat here and steep a little further on.
"""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from margrave.arrays import Floats
from margrave.problems.linear.losses import Loss
from margrave.problems.linear.problem import Evaluation, LinearProblem, Point
from margrave.problems.linear.rows import Fit, LocalRows
from margrave.solvers.driver import Step
from margrave.solvers.linear.line_search import descend
from margrave.solvers.linear.quasi_newton import quasi_newton

_MOST_ROUNDS, _MOST_STEPS = 12, 20
# A local step that gains less than this share of those before it is the last.
_LAST_GAIN = 0.003
# Shares of the objective. A round that gains less than the first is the last if a few steps were enough for it.
_SMALL_GAIN, _TINY_GAIN, _FEW_STEPS = 2e-3, 2e-7, 3


@dataclass(frozen=True, kw_only=True)
class _TiltedRows(LocalRows):
    tilt: Floats
    constant: float

    def fit(self, loss: Loss, coefficients: Floats, sample_size: float = 0) -> Fit:
        fit = super().fit(loss, coefficients)
        value = fit.loss + self.constant + float(np.vdot(self.tilt, coefficients))
        return replace(fit, loss=value, gradient=fit.gradient + self.tilt)


def surrogate_steps(problem: LinearProblem, here: Evaluation, size: float) -> Generator[Step[Point], None, Evaluation]:
    """Returns where it stands once a quadratic model will do as well."""
    for _ in range(_MOST_ROUNDS):
        yield Step(problem.point(here.coefficients, here.fit), problem.penalty.scale * here.value)
        sample = problem.rows.sample(problem.loss, here.fit, size)[0]
        target, steps = _minimum(_surrogate(problem, here, sample), here)
        move = here.coefficients - target
        predicted = float(np.vdot(here.gradient, move))
        last = predicted < (_SMALL_GAIN if steps <= _FEW_STEPS else _TINY_GAIN) * here.value
        there = descend(problem, here, move, predicted, 0 if last else size) if predicted > 0 else None
        if there is None:
            break
        if last:
            return replace(there, fit=replace(there.fit, sample=sample))
        here = there
    return here


def _surrogate(problem: LinearProblem, here: Evaluation, sample: LocalRows) -> LinearProblem:
    own = sample.fit(problem.loss, here.coefficients)
    tilt = here.fit.gradient - own.gradient
    constant = here.fit.loss - own.loss - float(np.vdot(tilt, here.coefficients))
    parts = sample.design, sample.targets, sample.weights, sample.frame, sample.boost
    return replace(problem, rows=_TiltedRows(*parts, offsets=sample.offsets, tilt=tilt, constant=constant))


def _minimum(surrogate: LinearProblem, here: Evaluation) -> tuple[Floats, int]:
    """Roughly where it is, and the steps that it took."""
    start = previous = surrogate.penalty.scale * here.value
    for count, step in enumerate(quasi_newton(surrogate, surrogate.evaluate(here.coefficients), 0.0, factored=True)):
        if count == _MOST_STEPS or (count and previous - step.objective <= _LAST_GAIN * (start - step.objective)):
            break
        previous = step.objective
    return step.point.coefficients, count
