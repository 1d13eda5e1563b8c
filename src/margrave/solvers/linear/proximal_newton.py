"""Proximal Newton on a working set of columns, for smooth losses with an L1 or elastic-net penalty, or bounds.

Each step minimises a quadratic model of the loss plus the exact penalty, over the non-zero columns and those that
most want to join them (Lee, Sun and Saunders 2014).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.matrices.sparse import SparseMatrix
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.penalty import largest_by_column
from margrave.problems.linear.problem import Evaluation, LinearProblem, Point
from margrave.solvers.driver import Step
from margrave.solvers.linear.column_model import ColumnModel
from margrave.solvers.linear.column_source import ColumnSource
from margrave.solvers.linear.costs import drawn_size
from margrave.solvers.linear.damping import Damping
from margrave.solvers.linear.gram_model import GramModel, gram_model_cost
from margrave.solvers.linear.lasso import QuadraticModel
from margrave.solvers.linear.line_search import descend
from margrave.solvers.linear.penalised_model import PenalisedModel
from margrave.solvers.linear.proof import Prover
from margrave.solvers.linear.stalling import Stall

_LEAST_NEWCOMERS = 100
_ROWS_PER_COLUMN = 12
_SAMPLE_COST = 1e7
_STEPS_BEFORE_CARE = 20
_LARGEST_GRAM = 2500
_SINGLE_PRECISION_COST = 3e6
# Rough nanoseconds to minimise a model by columns: at least, and for each entry.
_COLUMN_MODEL_COST, _COLUMN_ENTRY_COST = 1e6, 15
# Of the mean. Rows with less curvature than this are left out of a model by columns.
_FLAT_ROW = 0.02


def proximal_newton(
    problem: LinearProblem, here: Evaluation, tolerance: float, source: ColumnSource | None = None
) -> Iterator[Step[Point]]:
    """Fits of the same rows may share a `source`."""
    prover, stall, modeller = Prover(problem, tolerance), Stall(), _Modeller(problem, source or ColumnSource())
    while True:
        model = modeller.at(here)
        step, predicted = model.step, model.predicted
        # Which coefficients are at 0 or a bound is part of the answer, so wait for that to settle.
        unsettled = problem.exact_coefficients and model.moves_support and predicted > 1e-4 * tolerance * here.value
        yield prover.step(here, step, np.inf if unsettled else predicted, model.sample, model.solve, model.exact_step)

        there = None if stall.seen(here.value, predicted) else descend(problem, here, step, predicted, modeller.size)
        if there is None:
            yield prover.step(here, None, 0.0, model.sample, model.solve)
            return
        del model
        modeller.learn(here.value, there.value, predicted)
        here = there


def model_sample_size(problem: LinearProblem) -> float:
    """How many rows the first model is built from."""
    affordable = _SAMPLE_COST / problem.rows.gram_cost(1)
    return drawn_size(problem, max(_ROWS_PER_COLUMN * problem.rows.n_columns, affordable, 5000))


class _Modeller:
    """Builds each step's model, from more rows and with more care once steps stop converging quickly."""

    def __init__(self, problem: LinearProblem, source: ColumnSource) -> None:
        self._problem, self._source, self._damping = problem, source, Damping()
        self._steps, self._growth, self._predicted = 0, 1.0, np.inf

    @property
    def size(self) -> float:
        return self._growth * model_sample_size(self._problem)

    def at(self, here: Evaluation) -> PenalisedModel:
        rows, loss, penalty = self._problem.rows, self._problem.loss, self._problem.penalty
        pulls = penalty.pulls(here.gradient)
        columns = _working_set(self._problem, here.coefficients, pulls)
        sample, curvature = rows.sample(loss, here.fit, self.size)
        hessian = Hessian(sample, loss, curvature, penalty.ridge)
        careful = self._growth > 8 or self._steps > _STEPS_BEFORE_CARE
        if (len(columns) + 1) * loss.outputs <= _LARGEST_GRAM and (careful or _suits_gram(hessian, columns)):
            return PenalisedModel(self._gram_model(hessian, columns, careful), sample, columns, here, penalty)
        hessian = replace(hessian, curvature=self._damping.applied_within_radius(loss, curvature))
        if sample is rows:
            hessian = self._source.on_curved_rows(hessian, _FLAT_ROW / max(1.0, self._growth / 8))
        transposed = self._source.transposed(hessian.rows, columns, pulls > 0.7 * penalty.l1)
        model = ColumnModel(hessian, columns, transposed, self._damping.radius)
        return PenalisedModel(model, hessian.rows, columns, here, penalty)

    def learn(self, before: float, after: float, predicted: float) -> None:
        if 0.05 * self._predicted < predicted < 1e-3 * before:
            self._growth *= 2
        self._steps, self._predicted = self._steps + 1, predicted
        self._damping.learn(before, after, predicted)

    def _gram_model(self, hessian: Hessian, columns: Ints, careful: bool) -> QuadraticModel:
        hessian = hessian.on_columns(columns)
        rows, loss = hessian.rows, hessian.loss
        single = not careful and rows.gram_cost(rows.count) * loss.outputs**2 > _SINGLE_PRECISION_COST
        damped = replace(hessian, curvature=self._damping.applied(loss, hessian.curvature))
        return GramModel(damped, np.float32 if single else np.float64)


def _suits_gram(hessian: Hessian, columns: Ints) -> bool:
    matrix = hessian.rows.design.matrix
    if not isinstance(matrix, SparseMatrix):
        return True
    entries = float(matrix.block_counts[:, columns].sum())
    by_columns = _COLUMN_MODEL_COST + _COLUMN_ENTRY_COST * hessian.loss.outputs * entries
    return gram_model_cost(hessian, len(columns), entries) < by_columns


def _working_set(problem: LinearProblem, coefficients: Floats, pulls: Floats) -> Ints:
    used, excess = largest_by_column(coefficients) > 0, pulls - problem.penalty.l1
    newcomers = np.flatnonzero((excess > 0) & ~used)
    room = max(_LEAST_NEWCOMERS, 3 * int(used.sum()))
    if len(newcomers) > room and problem.penalty.l1:
        spread = np.sqrt(problem.frame.scales.variance[newcomers]) + 1e-150
        newcomers = newcomers[np.argpartition(excess[newcomers] / spread, -room)[-room:]]
    used[newcomers] = True
    used[excess.argmax()] = True
    return np.flatnonzero(used)
