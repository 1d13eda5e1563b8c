"""The dual of the kernel SVM.

With signs t, penalties c (C times the row weight) and coefficients a = t·alpha, the dual maximises

    t·a - a'Ka/2   subject to   sum(a) = 0,   0 <= t a <= c.

Its gradient is the residual t - Ka. At the optimum the residual is at most the intercept wherever a can rise, and
at least the intercept wherever a can fall. The largest breach of that order is the violation.
"""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Bools, Floats, Ints
from margrave.runtime.jit import kernel

# Stands in for an infinite penalty, so that no sum meets infinity times zero.
UNBOUNDED = 1e100

# Residual, coefficients, and their lower and upper bounds: a dual as compiled loops take it.
State = tuple[Floats, Floats, Floats, Floats]


@dataclass(frozen=True)
class Dual:
    """Some of a kernel matrix's points, and a feasible `coef` for them. Solvers change the last two in place."""

    points: Ints
    signs: Floats
    low: Floats
    high: Floats
    coef: Floats
    residual: Floats

    @classmethod
    def at_zero(cls, points: Ints, signs: Floats, penalties: Floats) -> Dual:
        bounds = signs * np.minimum(penalties, UNBOUNDED)
        return cls(points, signs, np.minimum(bounds, 0), np.maximum(bounds, 0), np.zeros(len(signs)), signs.copy())

    def part(self, positions: Ints | slice) -> Dual:
        arrays = self.points, self.signs, self.low, self.high, self.coef, self.residual
        return Dual(*[array[positions] for array in arrays])

    def state(self) -> State:
        return self.residual, self.coef, self.low, self.high

    def penalties(self) -> Floats:
        return self.high - self.low

    def free(self) -> Bools:
        return (self.coef > self.low) & (self.coef < self.high)

    def objective(self) -> float:
        return float(self.coef @ (self.signs + self.residual)) / 2


@dataclass(frozen=True)
class Duals:
    """Several problems on one kernel matrix, end to end."""

    joined: Dual
    starts: Ints  # one more than there are problems

    def __len__(self) -> int:
        return len(self.starts) - 1

    def sizes(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def span(self, number: int) -> slice:
        return slice(self.starts[number], self.starts[number + 1])

    def between(self, numbers: slice) -> Duals:
        starts = self.starts[numbers.start : numbers.stop + 1]
        return Duals(self.joined.part(slice(starts[0], starts[-1])), starts - starts[0])

    def __getitem__(self, number: int) -> Dual:
        """A view."""
        return self.joined.part(self.span(number))


@kernel
def extremes(state: State) -> tuple[float, float]:
    """The least residual that can fall and the greatest that can rise. The violation is their difference."""
    residual, coef, low, high = state
    bottom, top = np.inf, -np.inf
    for k in range(len(coef)):
        bottom = min(bottom, residual[k] if coef[k] > low[k] else np.inf)
        top = max(top, residual[k] if coef[k] < high[k] else -np.inf)
    return bottom, top
