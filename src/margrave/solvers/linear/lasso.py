"""Minimising a quadratic model plus an L1 penalty.

Coordinate descent finds the signs quickly but converges slowly. So it alternates with Newton steps on the non-zero
coefficients, which are exact once the signs are right.
"""

from itertools import islice

import numpy as np

from margrave.arrays import Bools, Floats
from margrave.solvers.linear.conjugate_gradient import conjugate_gradient
from margrave.solvers.linear.quadratic_models import QuadraticModel

_MOST_ROUNDS = 8
_MOST_DROPS = 50
# While many signs are still wrong, a long solve is wasted.
_ROUGH_PRODUCTS, _FINE_PRODUCTS = 10, 40


def minimise_model(model: QuadraticModel, start: Floats, gradient: Floats, l1: float, fine: bool) -> Floats:
    """`gradient` is at `start`. An exact model is minimised; any other gets one round, `fine` or rough."""
    point = start
    for _ in range(_MOST_ROUNDS):
        target = model.coordinate_descent(point, gradient, l1)
        point, gradient = target, _move(model, point, gradient, target, l1)[1]
        if not model.is_exact:
            return _newton_step(model, point, gradient, l1, _FINE_PRODUCTS if fine else _ROUGH_PRODUCTS)[0]
        # A step cut short by a sign change drops a coefficient. Coordinate descent would only bring it back.
        for _ in range(_MOST_DROPS):
            count = np.count_nonzero(point)
            point, gradient = _newton_step(model, point, gradient, l1, 0)
            if np.count_nonzero(point) == count:
                break
        if not ((np.abs(gradient[:-1]) > l1 * (1 + 1e-9)) & (point[:-1] == 0)).any():
            break
    return point


def _newton_step(
    model: QuadraticModel, point: Floats, gradient: Floats, l1: float, products: int
) -> tuple[Floats, Floats]:
    signs = np.sign(point)
    signs[-1] = 0
    free = signs != 0
    free[-1] = True
    step = _solve_on(model, free, free * (gradient + l1 * signs), products)

    # Coefficients that would change sign stop at 0. The step that just reaches the first of them always gains.
    crossing = signs * step > np.abs(point)
    first = (point[crossing] / step[crossing]).min(initial=1.0) * (1 + 1e-12)
    for length in [*(length for length in (1.0, 0.5, 0.2) if length > 1.5 * first), first]:
        target = point - length * step
        target[signs * target < 0] = 0
        target[:-1][signs[:-1] == 0] = 0
        gain, moved_gradient = _move(model, point, gradient, target, l1)
        if gain > 0:
            break
    return target, moved_gradient


def _solve_on(model: QuadraticModel, free: Bools, residual: Floats, products: int) -> Floats:
    if model.is_exact:
        return model.inverse_on(free)(residual)
    step, total = np.zeros_like(residual), 0.0
    solves = conjugate_gradient(model.times_on(free), model.inverse_on(free), residual)
    for count, (step, _, gain) in enumerate(islice(solves, products), 1):  # noqa: B007
        total += gain
        if count * gain < 0.1 * total:
            break
    return step


def _move(model: QuadraticModel, point: Floats, gradient: Floats, target: Floats, l1: float) -> tuple[float, Floats]:
    """The gain from moving to `target`, and the model's gradient there."""
    change = target - point
    moved_gradient = gradient + model.times_on(None)(change)
    rise = np.vdot(change, gradient + moved_gradient) / 2 + l1 * (np.abs(target[:-1]) - np.abs(point[:-1])).sum()
    return -float(rise), moved_gradient
