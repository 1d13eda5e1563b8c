"""The elastic-net penalty and the bounds. Both leave alone the intercept, in the last row of the coefficients."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from margrave.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Penalty:
    """Solvers minimise loss + Σ factor (l1 |w| + l2 w² / 2), for w from `low` to `high`.

    The objective that users see is `scale` times that.
    """

    l1: float
    l2: float
    scale: float
    factors: Floats | None = None  # (columns, 1). None means 1, and spares the arithmetic.
    bounds: Floats | None = None  # (2, columns, 1)

    @classmethod
    def of(cls, C: float, l1_ratio: float, factors: Floats | None = None, bounds: Floats | None = None) -> Penalty:
        if math.isinf(C):
            return cls(0.0, 0.0, 1.0, None, bounds)
        return cls(l1_ratio / C, (1 - l1_ratio) / C, float(C), factors, bounds)

    def on_columns(self, index: Ints) -> Penalty:
        if self.factors is None and self.bounds is None:
            return self
        factors, bounds = (None if values is None else values[..., index, :] for values in (self.factors, self.bounds))
        return replace(self, factors=factors, bounds=bounds)

    @property
    def low(self) -> Floats | float:
        return -math.inf if self.bounds is None else self.bounds[0]

    @property
    def high(self) -> Floats | float:
        return math.inf if self.bounds is None else self.bounds[1]

    @property
    def smooth(self) -> bool:
        return not self.l1 and self.bounds is None

    @property
    def absent(self) -> bool:
        return self.l1 == self.l2 == 0

    @cached_property
    def leaves_free(self) -> bool:
        """Whether some column has no penalty."""
        return self.absent or (self.factors is not None and not self.factors.all())

    @property
    def strongly_convex(self) -> bool:
        return self.l2 > 0 and not self.leaves_free

    def free(self, n_columns: int) -> Bools:
        """(columns,): those with no penalty."""
        return np.full(n_columns, self.absent) if self.factors is None else self.factors[:, 0] == 0

    @cached_property
    def ridge(self) -> Floats | float:
        return self.l2 if self.factors is None else self.l2 * self.factors

    @cached_property
    def threshold(self) -> Floats | float:
        return self.l1 if self.factors is None else self.l1 * self.factors

    def weighted(self, values: Floats) -> Floats:
        return values if self.factors is None else values * self.factors

    def unweighted(self, sizes: Floats) -> Floats:
        """Over the factors. For a free column, any size but 0 is infinite."""
        if self.factors is None:
            return sizes
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(np.divide(sizes, self.factors, out=np.zeros(sizes.shape), where=sizes != 0))

    def pulls(self, gradient: Floats, error: Floats | float = 0.0) -> Floats:
        """(columns,): the least `l1` that holds each column at 0, against a gradient known to within `error`."""
        if self.bounds is not None:
            gradient = np.vstack([gradient[:-1] * ~self.blocked(gradient[:-1], 0.0), gradient[-1]])
        return self.unweighted((largest_by_column(gradient) + error)[:, None])[:, 0]

    def blocked(self, slopes: Floats, coef: Floats | float) -> Bools:
        """Where a bound stops a move down the slope."""
        return np.where(slopes < 0, coef >= self.high, coef <= self.low)

    def moved(self, coefficients: Floats, step: Floats | float = 0.0) -> Floats:
        """`coefficients` less `step`, within the bounds. A step that was aimed at a bound lands on it exactly."""
        moved = coefficients - step
        if self.bounds is not None:
            coef, step = coefficients[:-1], np.broadcast_to(step, moved.shape)[:-1]
            np.copyto(moved[:-1], self.low, where=step >= coef - self.low)
            np.copyto(moved[:-1], self.high, where=step <= coef - self.high)
        return moved

    def l1_rise(self, start: Floats, target: Floats) -> float:
        """Of the L1 part. Term by term, so that a small change keeps its digits."""
        return self.l1 * float(self.weighted(np.abs(target[:-1]) - np.abs(start[:-1])).sum())

    def support(self, coefficients: Floats) -> Bools:
        """The coefficients at which the penalty is smooth. It holds the others where they are."""
        support = coefficients != 0
        support[-1] = True
        if self.leaves_free or not self.l1:
            support[:-1] |= self.threshold == 0
        if self.bounds is not None:
            support[:-1] &= (self.low < coefficients[:-1]) & (coefficients[:-1] < self.high)
        return support

    def stops(self, coefficients: Floats, step: Floats) -> Floats:
        """Where each coefficient, moving against `step`, first meets a bound or the L1 corner."""
        stops = np.copysign(np.inf, -step)
        stops[:-1][self.threshold * np.sign(coefficients[:-1]) * step[:-1] > 0] = 0
        if self.bounds is not None:
            np.clip(stops[:-1], self.low, self.high, out=stops[:-1])
        return stops

    def holds_wrongly(self, gradient: Floats, coefficients: Floats) -> bool:
        """Whether a coefficient outside the `support` would gain by moving."""
        coef, slopes = coefficients[:-1], self.with_slopes(gradient, coefficients)[:-1]
        wanting = (np.abs(slopes) > self.threshold * (1 + 1e-9) * (coef == 0)) & ~self.support(coefficients)[:-1]
        return bool((wanting if self.bounds is None else wanting & ~self.blocked(slopes, coef)).any())

    def with_slopes(self, gradient: Floats, coefficients: Floats) -> Floats:
        """`gradient` plus that of the L1 part."""
        total = gradient.copy()
        total[:-1] += self.threshold * np.sign(coefficients[:-1])
        return total

    def value(self, coefficients: Floats) -> float:
        coef, weighted = coefficients[:-1].ravel(), self.weighted(coefficients[:-1]).ravel()
        smooth = self.l2 / 2 * float(weighted @ coef) if self.l2 else 0.0
        return smooth + self.l1 * float(np.abs(weighted).sum()) if self.l1 else smooth

    def with_ridge(self, gradient: Floats, coefficients: Floats) -> Floats:
        """`gradient` plus that of the smooth part of the penalty."""
        total = np.empty_like(gradient)
        np.multiply(self.ridge, coefficients[:-1], out=total[:-1])
        total[-1] = 0
        total += gradient
        return total

    def best_shift(self, coef: Floats) -> Floats:
        """(rows, 1): what to take from all entries of each row of `coef` to make the penalty least.

        The slope is 0 either at an entry or at one of the candidates between them, and the median of all is that one.
        """
        outputs = coef.shape[1]
        pulls = self.l1 * np.arange(-outputs, outputs + 1, 2) / outputs
        if self.l2:
            candidates = coef.mean(axis=1, keepdims=True) + pulls / self.l2
        else:
            candidates = np.broadcast_to(np.sign(pulls) * np.finfo(float).max, (len(coef), outputs + 1))
        shift = np.sort(np.hstack([coef, candidates]), axis=1)[:, outputs, None]
        if self.leaves_free:
            # Any would do for a free column, so its entries are made to sum to 0.
            shift = np.where(self.free(len(coef))[:, None], coef.mean(axis=1, keepdims=True), shift)
        if self.bounds is None:
            return shift
        return np.asarray(
            np.clip(shift, (coef - self.high).max(axis=1)[:, None], (coef - self.low).min(axis=1)[:, None])
        )

    def lower_bound(self, dual_value: float, products: Floats, coef: Floats, noise: Floats | None = None) -> float:
        """A bound on the optimum, from a dual point's value and its products with the columns, less their `noise`.

        It takes the better of the point itself, and the point shrunk until the L1 part or a bound holds every
        coefficient. The dual value is concave and at least 0 at 0, so shrinking costs at most its share.
        """
        sizes = np.abs(products) if noise is None else np.maximum(np.abs(products) - noise, 0)
        blocked = None if self.bounds is None else self.blocked(products, coef)
        largest = float(self.unweighted(sizes if blocked is None else sizes * ~blocked).max(initial=0))
        share = 1.0 if largest <= self.l1 else self.l1 / largest
        shrunk = share * dual_value
        if blocked is not None:
            shrunk -= self._conjugate(
                np.where(blocked, share * sizes, np.minimum(share * sizes, self.threshold)), products
            )
        elif share == 1 or not self.l2:
            return shrunk
        return max(shrunk, dual_value - self._conjugate(sizes, products))

    def _conjugate(self, sizes: Floats, signs: Floats) -> float:
        """The most by which v · w can exceed the penalty, where v has these `sizes` and the opposite `signs`."""
        excess = np.maximum(sizes - self.threshold, 0) if self.l1 else sizes
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            if self.bounds is None:
                return float(np.vdot(excess, self.unweighted(excess))) / (2 * self.l2)
            # Each w is measured in the direction of its v.
            near, far = np.where(signs < 0, self.bounds, -self.bounds[::-1])
            best = np.clip(np.where(excess > 0, excess / self.ridge, 0), near, far)
            total = float((best * (sizes - self.ridge * best / 2) - self.threshold * np.abs(best)).sum())
        return math.inf if math.isnan(total) else total


def largest_by_column(values: Floats) -> Floats:
    """(columns,): the largest magnitude over the outputs. NumPy's `max` is slow along so short an axis."""
    return reduce(np.maximum, np.abs(values[:-1]).T)
