"""Minimising a quadratic model plus an L1 penalty.

Coordinate descent finds the signs quickly but converges slowly. So it alternates with Newton steps on the non-zero
coefficients, which are exact once the signs are right.
"""

from itertools import islice

import numpy as np

from margrave.arrays import Floats
from margrave.solvers.linear.conjugate_gradient import conjugate_gradient
from margrave.solvers.linear.quadratic_models import QuadraticModel

_MOST_ROUNDS = 30


def minimise_model(model: QuadraticModel, start: Floats, gradient: Floats, l1: float, accuracy: float) -> Floats:
    """Stops when a round gains less than `accuracy` times what has been gained. `gradient` is at `start`."""
    point, gained = start, 0.0
    for _ in range(_MOST_ROUNDS):
        target, exact = model.coordinate_descent(point, gradient, l1, accuracy)
        gain, gradient = _move(model, point, gradient, target, l1)
        point, gained = target, gained + gain
        if exact or gain <= accuracy * gained:
            break
        point, gradient, gain = _newton_step(model, point, gradient, l1)
        gained += gain
    return point


def _newton_step(model: QuadraticModel, point: Floats, gradient: Floats, l1: float) -> tuple[Floats, Floats, float]:
    signs = np.sign(point)
    signs[-1] = 0
    free = signs != 0
    free[-1] = True
    step, total = np.zeros_like(point), 0.0
    solves = conjugate_gradient(lambda v: free * model.times(v), model.inverse_on(free), free * (gradient + l1 * signs))
    for count, (step, _, gain) in enumerate(islice(solves, model.most_products), 1):  # noqa: B007
        total += gain
        if count * gain < 0.3 * total:
            break

    # Coefficients that would change sign stop at 0. The step that just reaches the first of them always gains.
    crossing = signs * step > np.abs(point)
    first = (point[crossing] / step[crossing]).min(initial=1.0) * (1 + 1e-12)
    for length in [*(length for length in (1.0, 0.5, 0.2, 0.05) if length > first), first]:
        target = point - length * step
        target[signs * target < 0] = 0
        target[:-1][signs[:-1] == 0] = 0
        gain, moved_gradient = _move(model, point, gradient, target, l1)
        if gain > 0:
            return target, moved_gradient, gain
    return point, gradient, 0.0


def _move(model: QuadraticModel, point: Floats, gradient: Floats, target: Floats, l1: float) -> tuple[float, Floats]:
    """The gain from moving to `target`, and the model's gradient there."""
    change = target - point
    moved_gradient = gradient + model.times(change)
    rise = np.vdot(change, gradient + moved_gradient) / 2 + l1 * (np.abs(target[:-1]) - np.abs(point[:-1])).sum()
    return -float(rise), moved_gradient
