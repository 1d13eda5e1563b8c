"""Minimising a quadratic model plus an L1 penalty, within bounds.

Coordinate descent finds the signs quickly but may converge slowly. Newton steps on the non-zero coefficients are exact
once the signs are right. Each kind of model mixes the two in its own way.
"""

from abc import ABC, abstractmethod

import numpy as np

from margrave.arrays import Bools, Floats
from margrave.problems.linear.penalty import Penalty
from margrave.runtime.jit import inline
from margrave.solvers.linear.conjugate_gradient import Operator


class QuadraticModel(ABC):
    """A Hessian on a working set. Points are (columns + 1, outputs), like all coefficients."""

    @abstractmethod
    def times_on(self, free: Bools | None) -> Operator:
        """The product with the Hessian, among the `free` coefficients or all."""

    @abstractmethod
    def inverse_on(self, free: Bools) -> Operator:
        """A preconditioner for that product."""

    @abstractmethod
    def minimise(self, start: Floats, gradient: Floats, penalty: Penalty, slack: float | None = None) -> Floats:
        """`gradient` is at `start`. Goes on until no slope is off by more than `slack`, or else while that pays."""

    def move(self, point: Floats, gradient: Floats, target: Floats, penalty: Penalty) -> tuple[float, Floats]:
        """The gain from moving to `target`, and the model's gradient there."""
        change = target - point
        moved_gradient = gradient + self.times_on(None)(change)
        rise = np.vdot(change, gradient + moved_gradient) / 2 + penalty.l1_rise(point, target)
        return -float(rise), moved_gradient

    def _newton_step(self, point: Floats, gradient: Floats, penalty: Penalty, free: Bools) -> tuple[Floats, Floats]:
        """`free` is the penalty's support at `point`."""
        step = self._solve_on(free, free * penalty.with_slopes(gradient, point))

        # Coefficients stop at a bound, or at 0. The step that just reaches the first such stop always gains.
        stops = penalty.stops(point, step)
        with np.errstate(all="ignore"):
            reach = (point - stops) / step  # NaN where a bound holds a coefficient.
        first = np.fmin.reduce(reach, axis=None, initial=1.0) * (1 + 1e-12)
        for length in [*(length for length in (1.0, 0.5, 0.2) if length > 1.5 * first), first]:
            target = np.where(reach < length, stops, point - length * step)
            gain, moved_gradient = self.move(point, gradient, target, penalty)
            if gain > 0:
                break
        return target, moved_gradient

    @abstractmethod
    def _solve_on(self, free: Bools, residual: Floats) -> Floats:
        """The Newton step among the `free` coefficients."""


@inline
def shrunk(value: float, threshold: float) -> float:
    return max(value - threshold, 0.0) + min(value + threshold, 0.0)
