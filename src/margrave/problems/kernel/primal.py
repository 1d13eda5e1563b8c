"""From a point of the dual to a model, its primal objective and a lower bound on the optimum."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.problems.kernel.dual import Duals, State, extremes
from margrave.runtime.jit import kernel

_ROUNDING = float(np.finfo(np.float64).eps)
# A stretched model clears the margin by this many rounding errors, so that it does however its scores are summed.
_CLEARANCE = 8


@dataclass(frozen=True)
class Models:
    """A model for each of some `Duals`."""

    coef: Floats  # end to end, as in the duals
    intercepts: Floats
    squared_norms: Floats
    steps: Ints

    @classmethod
    def for_each(cls, duals: Duals) -> Models:
        count = len(duals)
        return cls(np.zeros(duals.starts[-1]), np.zeros(count), np.zeros(count), np.zeros(count, np.int32))

    @classmethod
    def joined(cls, parts: Sequence[Models]) -> Models:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@kernel
def rounding_error(coef: Floats, radii: Floats, roundings: float) -> float:
    """How far off a float64 residual may be, for each unit of its point's radius.

    Errors in the kernel values add in quadrature. Those of summing them grow with the partial sums.
    """
    sizes = squares = 0.0
    for k in range(len(coef)):
        size = abs(coef[k]) * radii[k]
        sizes, squares = sizes + size, squares + size * size
    return float(_ROUNDING * (2 * roundings * np.sqrt(squares) + sizes))


@kernel
def best_model(
    state: State, signs: Floats, radii: Floats, roundings: float, model: Floats
) -> tuple[float, float, float, float]:
    """Writes the coefficients to `model`. Returns the intercept, ‖w‖², the objective and the lower bound.

    The bound is the dual objective, less all that rounding in the residual could hide.
    """
    residual, coef, low, high = state
    intercept, unit_error = best_intercept(state), rounding_error(coef, radii, roundings)
    imbalance = sizes = squared_norm = hinge = norm_doubt = doubt = 0.0
    positive = negative = room = np.inf  # each class's least margin, and how far the coefficients can stretch
    for k in range(len(coef)):
        error, penalty, size = unit_error * radii[k] + 4 * _ROUNDING, high[k] - low[k], abs(coef[k])
        shortfall, margin = signs[k] * (residual[k] - intercept), 1 - signs[k] * residual[k]
        imbalance += coef[k]
        sizes += size
        squared_norm += size * margin
        hinge += penalty * max(shortfall, 0.0)
        norm_doubt += size * error
        doubt += (penalty if shortfall > -error else size) * error
        room = min(room, penalty / size)
        if signs[k] > 0:
            positive = min(positive, margin - _CLEARANCE * error)
        else:
            negative = min(negative, margin - _CLEARANCE * error)
    objective = squared_norm / 2 + hinge
    summing = _ROUNDING * len(coef)
    doubt += summing * hinge
    # Weak duality needs the coefficients to sum to 0, which they do only to within rounding.
    bound = sizes - squared_norm / 2 - (abs(imbalance) + summing * sizes) * (1 + abs(intercept))

    # With a very large C the least shortfall is ruinous, and it is better to stretch the model until none is left.
    stretch = 2 / (positive + negative)
    if 0 < stretch < room and room > 1 and stretch * stretch * squared_norm / 2 < objective + doubt:
        intercept, squared_norm = stretch * (negative - positive) / 2, stretch * stretch * squared_norm
        objective, doubt = squared_norm / 2, (1 + stretch * stretch) * norm_doubt / 2
    else:
        stretch = 1.0
    for k in range(len(coef)):
        model[k] = stretch * coef[k]
    return intercept, squared_norm, objective, bound - doubt


@kernel
def best_intercept(state: State) -> float:
    """Where the hinge is least, by bisection. If that is a whole interval, its middle."""
    residual, coef, low, high = state
    bottom, top = extremes(state)
    while top - bottom > 2 * _ROUNDING * (1 + abs(top)):
        middle, pull = (top + bottom) / 2, 0.0
        for k in range(len(coef)):
            upper, lower = high[k], low[k]
            pull += upper if residual[k] > middle else lower
        bottom, top = (middle, top) if pull > 0 else (bottom, middle)
    return (top + bottom) / 2
