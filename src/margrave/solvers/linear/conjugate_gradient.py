"""Preconditioned conjugate gradients."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from margrave.arrays import Floats
from margrave.runtime.threads import raise_if_cancelled

Operator = Callable[[Floats], Floats]

# Beside the preconditioner's curvature. A step along a flatter direction would be all rounding error.
_FLAT = 1e-13


def solved(times: Operator, precondition: Operator, target: Floats, last_gain: float) -> Floats:
    """`conjugate_gradient`, until a step gains less than that share of them all."""
    solution, total = np.zeros_like(target), 0.0
    for solution, _, gain in islice(conjugate_gradient(times, precondition, target), 1000):  # noqa: B007
        total += gain
        if gain < last_gain * total:
            break
    return solution


def conjugate_gradient(
    times: Operator, precondition: Operator, target: Floats
) -> Iterator[tuple[Floats, Floats, float]]:
    """Yields ever better x for `times(x) = target`, each with its residual and the rise in x · target that it made."""
    solution, residual = np.zeros_like(target), target.copy()
    direction = precondition(residual)
    size = np.vdot(residual, direction)
    while size > 0:
        raise_if_cancelled()
        product = times(direction)
        curvature = np.vdot(direction, product)
        if not curvature > _FLAT * size:
            return
        length = size / curvature
        solution += length * direction
        residual -= length * product
        yield solution, residual, float(length * size)
        preconditioned = precondition(residual)
        previous, size = size, np.vdot(residual, preconditioned)
        direction = preconditioned + size / previous * direction
