"""Plain batch gradient descent on the mean loss, as textbooks give it. It is here to be learned from, not for speed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from margrave.problems.certificate import relative_gap
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.problem import Evaluation, LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.driver import Step
from margrave.solvers.linear import preconditioners
from margrave.solvers.linear.costs import factor_cost, sample_size
from margrave.solvers.linear.proof import corrected_bound

_STEPS_TO_RECOVER = 50


def gradient_descent(
    problem: LinearProblem, start: Point | None, tolerance: float, rate: float | None, most_steps: int
) -> Iterator[Step[Point]]:
    """Yields the start, then each step. Without a `rate`, takes the largest at which the loss is sure to fall."""
    frame, penalty = problem.frame, problem.penalty
    # Steps are taken in the caller's own coordinates: centring would make this a different, better method.
    point = Point(np.zeros((problem.rows.n_columns + 1, problem.loss.outputs)), np.zeros_like(frame.origin))
    coefficients = penalty.moved((start or point).measured_from(0.0))
    steepness = (frame.scales.variance + frame.origin**2).sum() + 1
    safe_rate = 1 / (
        steepness / (4 if problem.loss.outputs == 1 else 2) + float(np.max(penalty.ridge)) / frame.total_weight
    )
    length = (rate or safe_rate) / frame.total_weight
    too_large = (
        f"The learning rate {rate} is too large: the loss rose instead of falling. "
        f"Lower learning_rate; {safe_rate:.2g} is sure to work on this data."
    )
    too_slow = (
        f"Gradient descent had not reached the optimum after {most_steps} steps. "
        "Raise max_iter or learning_rate, scale the columns, or leave solver at its default."
    )
    lowest, since_lowest, bound = np.inf, 0, 0.0
    for count in range(most_steps + 1):
        point = replace(point, coefficients=coefficients)
        here = problem.evaluate(point.measured_from(frame.origin))
        gain, rose = lowest - here.value, not here.value <= lowest * (1 + 1e-12)
        lowest, since_lowest = min(lowest, here.value), since_lowest + 1 if rose else 0
        diverged = since_lowest == _STEPS_TO_RECOVER or not here.value < 1e100
        if not rose and (count == most_steps or (count % 25 == 24 and gain < tolerance * here.value)):
            bound = max(bound, _bound(problem, here, tolerance))
        gap = relative_gap(here.value, bound)
        yield Step(
            point, penalty.scale * here.value, gap, caveat="" if gap <= tolerance else too_large if rose else too_slow
        )
        if diverged or count == most_steps:
            return
        gradient = here.gradient.copy()
        gradient[:-1] += frame.origin[:, None] * gradient[-1]
        coefficients = coefficients - length * gradient
        coefficients[:-1] -= np.clip(coefficients[:-1], -length * penalty.threshold, length * penalty.threshold)
        coefficients = penalty.moved(coefficients)


def _bound(problem: LinearProblem, here: Evaluation, tolerance: float) -> float:
    rows, loss, ridge, size = problem.rows, problem.loss, problem.penalty.ridge, sample_size(problem)
    sample, curvature = rows.sample(loss, here.fit, np.inf if isinstance(rows, LocalRows) else size)
    if factor_cost(problem, size) < 1e8:
        solve = preconditioners.factored(Hessian(sample, loss, curvature, ridge))
    else:
        solve = preconditioners.diagonal(rows, loss, here.fit, ridge)
    return corrected_bound(problem, here, sample, solve, tolerance)
