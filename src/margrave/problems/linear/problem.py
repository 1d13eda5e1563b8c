"""A linear model's objective, and the points at which solvers stand."""

from dataclasses import dataclass, replace

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.problems.linear.losses import Loss
from margrave.problems.linear.penalty import Penalty
from margrave.problems.linear.rows import Fit, Frame, Rows


@dataclass(frozen=True)
class Point:
    """Coefficients whose last row is the score at `origin`."""

    coefficients: Floats
    origin: Floats
    # Where a solver has them: each row's multiplier times its sign, over C. Weighting the rows by these gives w / C.
    multipliers: Floats | None = None
    # Columns along which the unpenalised estimate is infinite.
    separating: tuple[int, ...] = ()
    # Spares a pass when the next problem on a path starts here.
    fit: Fit | None = None

    def intercept_at(self, origin: Floats | float) -> Floats:
        return np.asarray(self.coefficients[-1] + np.einsum("j,jk->k", origin - self.origin, self.coefficients[:-1]))

    def measured_from(self, origin: Floats | float) -> Floats:
        coefficients = np.array(self.coefficients, dtype=np.float64, order="C")
        coefficients[-1] = self.intercept_at(origin)
        return coefficients

    def on_columns(self, index: Ints) -> Point:
        return Point(self.coefficients[np.append(index, -1)], self.origin[index], self.multipliers)

    def among_columns(self, index: Ints, width: int) -> Point:
        """Undoes `on_columns`, with 0 for the others."""
        coefficients, origin = np.zeros((width + 1, self.coefficients.shape[1])), np.zeros(width)
        coefficients[np.append(index, -1)], origin[index] = self.coefficients, self.origin
        return Point(coefficients, origin, self.multipliers)


@dataclass(frozen=True)
class Evaluation:
    fit: Fit
    value: float  # loss plus penalty
    gradient: Floats  # of the loss plus the smooth part of the penalty

    @property
    def coefficients(self) -> Floats:
        return self.fit.coefficients


@dataclass(frozen=True)
class LinearProblem:
    rows: Rows
    loss: Loss
    penalty: Penalty
    # False where only the objective matters, and coefficients that barely affect it need not settle.
    exact_coefficients: bool = True

    @property
    def frame(self) -> Frame:
        assert self.rows.frame is not None, "the rows have not been centred"
        return self.rows.frame

    def centred(self) -> LinearProblem:
        return self if self.rows.frame is not None else replace(self, rows=self.rows.centred())

    def evaluate(self, coefficients: Floats, sample_size: float = 0) -> Evaluation:
        """`sample_size`: see `Rows.fit`."""
        return self._penalised(self.rows.fit(self.loss, coefficients, sample_size))

    def evaluate_start(self, start: Point | None, sample_size: float = 0) -> Evaluation:
        if start is not None and start.fit is not None:
            return self._penalised(start.fit)
        return self.evaluate(self.starting_coefficients(start), sample_size)

    def _penalised(self, fit: Fit) -> Evaluation:
        value = fit.loss + self.penalty.value(fit.coefficients)
        return Evaluation(fit, value, self.penalty.with_ridge(fit.gradient, fit.coefficients))

    def starting_coefficients(self, start: Point | None) -> Floats:
        if start is not None:
            return self.penalty.moved(start.measured_from(self.frame.origin))
        coefficients = np.zeros((self.rows.n_columns + 1, self.loss.outputs))
        if self.rows.has_intercept:
            coefficients[-1] = self.rows.best_constant(self.loss)
        return self.penalty.moved(coefficients)

    def point(self, coefficients: Floats, fit: Fit | None = None) -> Point:
        return Point(coefficients, self.frame.origin, fit=fit)
