"""The elastic-net penalty, which leaves the intercept in the last row of the coefficients alone."""

import math
from dataclasses import dataclass

import numpy as np

from margrave.arrays import Floats


@dataclass(frozen=True)
class Penalty:
    """Solvers minimise loss + l1 ‖w‖₁ + l2 ‖w‖² / 2. The objective that users see is `scale` times that."""

    l1: float
    l2: float
    scale: float

    @classmethod
    def of(cls, C: float, l1_ratio: float) -> "Penalty":
        return cls(l1_ratio / C, (1 - l1_ratio) / C, 1.0 if math.isinf(C) else float(C))

    @property
    def absent(self) -> bool:
        return self.l1 == self.l2 == 0

    def value(self, coefficients: Floats) -> float:
        coef = coefficients[:-1].ravel()
        smooth = self.l2 / 2 * float(coef @ coef) if self.l2 else 0.0
        return smooth + self.l1 * float(np.abs(coef).sum()) if self.l1 else smooth

    def with_ridge(self, gradient: Floats, coefficients: Floats) -> Floats:
        """`gradient` plus that of the smooth part of the penalty."""
        total = gradient + self.l2 * coefficients
        total[-1] = gradient[-1]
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
        return np.sort(np.hstack([coef, candidates]), axis=1)[:, outputs, None]

    def lower_bound(self, dual_value: float, correlations: Floats) -> float:
        """A bound on the optimum, from a dual point's value and the magnitudes of its products with the columns."""
        largest = float(correlations.max(initial=0))
        if largest <= self.l1:
            return dual_value
        # The dual value is concave and at least 0 at 0, so shrinking the point to fit costs at most its share.
        shrunk = dual_value * self.l1 / largest
        if not self.l2:
            return shrunk
        excess = np.maximum(correlations - self.l1, 0).ravel() if self.l1 else correlations.ravel()
        with np.errstate(over="ignore"):
            return max(shrunk, dual_value - float(excess @ excess) / (2 * self.l2))
