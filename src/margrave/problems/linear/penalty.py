"""The elastic-net penalty, which leaves the intercept in the last row of the coefficients alone."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from margrave.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Penalty:
    """Solvers minimise loss + Σ factor (l1 |w| + l2 w² / 2). The objective that users see is `scale` times that."""

    l1: float
    l2: float
    scale: float
    factors: Floats | None = None  # (columns, 1). None means 1, and spares the arithmetic.

    @classmethod
    def of(cls, C: float, l1_ratio: float, factors: Floats | None = None) -> "Penalty":
        return cls(0.0, 0.0, 1.0) if math.isinf(C) else cls(l1_ratio / C, (1 - l1_ratio) / C, float(C), factors)

    def on_columns(self, index: Ints) -> "Penalty":
        return self if self.factors is None else replace(self, factors=self.factors[index])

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
        return self.unweighted((largest_by_column(gradient) + error)[:, None])[:, 0]

    def l1_rise(self, start: Floats, target: Floats) -> float:
        """Of the L1 part. Term by term, so that a small change keeps its digits."""
        return self.l1 * float(self.weighted(np.abs(target[:-1]) - np.abs(start[:-1])).sum())

    def support(self, coefficients: Floats) -> Bools:
        """The coefficients at which the penalty is smooth. It holds the others where they are."""
        support = np.ones(coefficients.shape, bool)
        support[:-1] = (coefficients[:-1] != 0) | (self.threshold == 0)
        return support

    def with_slopes(self, gradient: Floats, coefficients: Floats) -> Floats:
        """On the `support`, `gradient` plus that of the L1 part. Elsewhere, 0."""
        total = gradient.copy()
        total[:-1] += self.threshold * np.sign(coefficients[:-1])
        return total * self.support(coefficients)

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
        # Any would do for a free column, so its entries are made to sum to 0.
        return (
            np.where(self.free(len(coef))[:, None], coef.mean(axis=1, keepdims=True), shift)
            if self.leaves_free
            else shift
        )

    def lower_bound(self, dual_value: float, correlations: Floats) -> float:
        """A bound on the optimum, from a dual point's value and the magnitudes of its products with the columns."""
        largest = float(self.unweighted(correlations).max(initial=0))
        if largest <= self.l1:
            return dual_value
        # The dual value is concave and at least 0 at 0, so shrinking the point to fit costs at most its share.
        shrunk = dual_value * self.l1 / largest
        if not self.l2:
            return shrunk
        excess = np.maximum(correlations - self.threshold, 0) if self.l1 else correlations
        with np.errstate(over="ignore"):
            return max(shrunk, dual_value - float(np.vdot(excess, self.unweighted(excess))) / (2 * self.l2))


def largest_by_column(values: Floats) -> Floats:
    """(columns,): the largest magnitude over the outputs. NumPy's `max` is slow along so short an axis."""
    return reduce(np.maximum, np.abs(values[:-1]).T)
