"""The dual of the kernel SVM, and the primal objective that it bounds.

With signs t, penalties c (C times the row weight) and coefficients a = t·alpha, the dual maximises

    t·a - a'Ka/2   subject to   sum(a) = 0,   0 <= t a <= c.

Its gradient is the residual t - Ka. At the optimum the residual is at most the intercept wherever a can rise, and
at least the intercept wherever a can fall. The largest breach of that order is the violation.
"""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Bools, Floats, Ints

# Stands in for an infinite penalty, so that no sum meets infinity times zero.
UNBOUNDED = 1e100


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
    def at_zero(cls, points: Ints, signs: Floats, penalties: Floats) -> "Dual":
        bounds = signs * np.minimum(penalties, UNBOUNDED)
        return cls(points, signs, np.minimum(bounds, 0), np.maximum(bounds, 0), np.zeros(len(signs)), signs.copy())

    def part(self, positions: Ints) -> "Dual":
        arrays = self.points, self.signs, self.low, self.high, self.coef, self.residual
        return Dual(*[array[positions] for array in arrays])  # type: ignore[arg-type]

    def penalties(self) -> Floats:
        return self.high - self.low

    def free(self) -> Bools:
        return (self.coef > self.low) & (self.coef < self.high)

    def squared_norm(self) -> float:
        return float(self.coef @ (self.signs - self.residual))

    def objective(self) -> float:
        return float(self.coef @ self.signs) - self.squared_norm() / 2

    def extremes(self) -> tuple[float, float]:
        """The least residual that can fall and the greatest that can rise. The violation is their difference."""
        return float(self.residual[self.coef > self.low].min()), float(self.residual[self.coef < self.high].max())


@dataclass(frozen=True)
class Primal:
    coef: Floats
    intercept: float
    squared_norm: float
    objective: float
    # How much errors in the residual could add to the gap.
    doubt: float


def best_primal(dual: Dual, errors: Floats) -> Primal:
    """The best model that the dual point suggests, when each residual may be wrong by up to `errors`."""
    intercept, squared_norm = best_intercept(dual), dual.squared_norm()
    penalties, sizes = dual.penalties(), np.abs(dual.coef)
    shortfall = dual.signs * (dual.residual - intercept)
    objective = squared_norm / 2 + float(penalties @ np.maximum(shortfall, 0))
    doubt = float(sizes @ errors) / 2
    hinge_doubt = float((penalties * errors) @ (np.abs(shortfall) <= errors))
    plain = Primal(dual.coef.copy(), intercept, squared_norm, objective, doubt + hinge_doubt)
    if (sizes == penalties).any():
        return plain

    # With a very large C the least shortfall is ruinous, and it is better to stretch the model until none is left.
    margins = 1 - dual.signs * dual.residual - errors
    positive, negative = float(margins[dual.signs > 0].min()), float(margins[dual.signs < 0].min())
    if positive + negative <= 0:
        return plain
    stretch = 2 / (positive + negative)
    objective = stretch**2 * squared_norm / 2
    if objective + doubt >= plain.objective + plain.doubt or (stretch * sizes > penalties).any():
        return plain
    return Primal(stretch * dual.coef, stretch * (negative - positive) / 2, 2 * objective, objective, doubt)


def best_intercept(dual: Dual) -> float:
    """The hinge is least at a weighted quantile of the residual, which lies between the extremes."""
    bottom, top = dual.extremes()
    if top <= bottom:
        return (top + bottom) / 2
    inside = np.flatnonzero((dual.residual >= bottom) & (dual.residual <= top))
    inside = inside[np.argsort(dual.residual[inside])]
    # Rows outside that range sit at a bound, and as the coefficients sum to 0 their pull equals this.
    pull = float((dual.high[inside] - dual.coef[inside]).sum())
    passed = np.cumsum(dual.high[inside] - dual.low[inside])
    return float(dual.residual[inside[min(int(np.searchsorted(passed, pull)), len(inside) - 1)]])
