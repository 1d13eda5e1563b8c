"""The dual values and coefficients of dual coordinate ascent, and its epochs.

The intercept is a constant column whose penalty is re-centred after each epoch, so it ends up unpenalised. So is
that of each free column.

Two lanes take different rows and update a copy of w each. A lane doubles its changes, as a guess at what the other
is doing, and the copies are then averaged. That costs about one epoch in ten, and is the same on any number of cores.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.matrices.design import reciprocals
from margrave.matrices.sparse import SparseMatrix
from margrave.problems.certificate import relative_gap
from margrave.problems.linear.duality import dual_bound
from margrave.problems.linear.losses import Hinge, Softmax
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.runtime.lanes import FEW
from margrave.runtime.threads import row_ranges, run_all
from margrave.solvers.linear import dual_loops as loops
from margrave.solvers.linear.easing import Easing
from margrave.solvers.linear.proof import feasible_hinge_duals

# The intercept's column, as a share of a row's resistance to a step. On few rows it must be larger to keep up.
_LEAST_INTERCEPT, _MOST_INTERCEPT, _INTERCEPT_ROWS = 0.01, 0.3, 50
# In entries. Once most rows are set aside, the others depend on each other more, and it takes the second figure.
_TWO_LANES_FROM, _TWO_LANES_DOWN_TO = 300_000, 1_000_000
_ENTRIES_PER_MERGE = 1 << 24
OVERFLOWING = 1e100
_SHRINKING_MARGIN = 3.5
# Rows that gained this many times the average are visited again, for up to an epoch's work.
_HOT = 4.0
_VISIT_COST = 40  # in rows
# Easing is kept if it leaves less than this share of a row's norm.
_WORTH_EASING = 0.6


class DualState:
    def __init__(self, problem: LinearProblem) -> None:
        rows, loss = problem.rows, problem.loss
        assert isinstance(rows, LocalRows) and isinstance(rows.design.matrix, SparseMatrix)
        self._matrix = rows.design.matrix
        # Centring would make the rows dense, so it is undone.
        self._origin = np.zeros(rows.n_columns) if rows.frame is None else rows.frame.origin - rows.design.centre
        self.problem = problem
        design = replace(rows.design, centre=np.zeros(rows.n_columns))
        self.rows = LocalRows(design, rows.targets, rows.weights, offsets=rows.offsets)
        self._offsets = np.empty(0) if rows.offsets is None else rows.offsets.ravel()
        self._pulls = rows.weights / problem.penalty.l2
        factors, bounds = problem.penalty.factors, problem.penalty.bounds
        self._limits = np.empty((0, 2)) if bounds is None else np.hstack(list(bounds))
        self._free = np.flatnonzero(problem.penalty.free(rows.n_columns))
        # How far a row moves each coefficient, before any easing.
        self._mobility = np.ones(rows.n_columns) if factors is None else reciprocals(factors[:, 0])
        some = self._matrix.rows(np.arange(0, rows.count, 1 + rows.count // 256))
        with np.errstate(all="ignore"):
            norm = np.median(some.distances(np.zeros(rows.n_columns), self._mobility))
        self._resistance = norm * self._pulls.mean() + (loss.softness if isinstance(loss, Hinge) else 4.0)
        share = min(max(_LEAST_INTERCEPT, _INTERCEPT_ROWS / rows.count), _MOST_INTERCEPT)
        self._constant = share * max(self._resistance, 1.0) / self._pulls.mean() * rows.has_intercept
        self._free_columns = design.columns(self._free) if len(self._free) else None
        if self._free_columns is not None:
            shares = np.maximum(share * self._matrix.block_counts[:, self._free].sum(axis=0), 1)
            self._mobility[self._free] = (
                shares * max(self._resistance, 1.0) * reciprocals(self._free_columns.moments(self._pulls)[1])
            )
        self._ease = np.empty(0) if factors is None and bounds is None else self._mobility
        self.active: Ints = np.flatnonzero(rows.weights)
        self.epochs, self._keep_within = 0, np.inf
        # Each row's dual value, over minus its weight.
        self._shares = np.zeros((rows.count, loss.outputs))
        self._gains = np.zeros(rows.count)
        self._easing: Easing | None = None
        lanes = 2 if self._work() >= max(_TWO_LANES_FROM, 8 * rows.n_columns) else 1
        # A softmax's rows of coefficients are padded, and kept in float32, so that their updates vectorise.
        width = -(-loss.outputs // FEW) * FEW if loss.outputs > 1 else 1
        self._copies: Floats = np.zeros((lanes, rows.n_columns + 1, width), np.float32 if width > 1 else np.float64)
        self._restart()

    def _restart(self) -> None:
        self._shares[:] = self._copies[:] = 0
        if self.rows.offsets is not None and self.rows.has_intercept:
            self._copies[:, -1, : self.problem.loss.outputs] = self.rows.best_constant(self.problem.loss)

    def resume(self, start: Point) -> None:
        """From its multipliers, or else its slopes; unless those are worse than none, as after a change of C."""
        rows, loss, coefficients = self.rows, self.problem.loss, start.measured_from(self._origin)
        duals = rows.slopes_and_curvature(loss, coefficients)[0] if start.multipliers is None else -start.multipliers
        duals = loss.nearest_dual(duals.reshape(self._shares.shape), rows.targets, rows.weights)
        self._shares = -duals / np.maximum(rows.weights, 1e-300)[:, None]
        products, free = rows.design.transposed_times(-duals)[:-1], np.append(self._free, -1)
        self._copies[:, :-1, : loss.outputs] = products * self._mobility[:, None] / self.problem.penalty.l2
        self._copies[:, free, : loss.outputs] = coefficients[free]
        if not self.dual_estimate() > 0:
            self._restart()

    def ease(self) -> None:
        """Eases the frequent columns from now on, if they make up most of a row."""
        squares = self.rows.design.moments(self._pulls)[1] * self._mobility
        squares[self._free] = 0
        if not 0 < squares.max() < OVERFLOWING:
            return
        easing = Easing(squares, self._resistance, self._bounded(), reciprocals(self._mobility))
        if easing.share_left < _WORTH_EASING:
            self._easing, self._constant = easing, self._constant * easing.share_left
            self._ease = easing.factors * self._mobility

    def epoch(self) -> float:
        """Visits each active row once, and the hot ones more. Returns the sum of their gaps."""
        self.epochs += 1
        loops.shuffle(self.active, self.epochs)
        work = self._work()
        if work < _TWO_LANES_DOWN_TO and len(self.active) < 0.7 * self.rows.count:
            self._copies = self._copies[:1]
        lanes, merges = len(self._copies), 1 + int(work / _ENTRIES_PER_MERGE)
        results = []
        for span in row_ranges(len(self.active), -(-len(self.active) // merges)):
            order = self.active[span]
            parts = [order[len(order) * k // lanes : len(order) * (k + 1) // lanes] for k in range(lanes)]
            visit = partial(self._visit, lanes, self._keep_within)
            results += run_all(visit, zip(parts, self._copies, strict=True))
            if lanes == 2:
                loops.average(*self._copies.reshape(2, -1))
        self._keep_within = _SHRINKING_MARGIN * max(result[1] for result in results)
        self.active = self.active[self.active >= 0]
        if self.epochs > 1 and len(self.active):
            self._revisit_hot_rows()
        return sum(result[0] for result in results) + self._move_anchors()

    def _revisit_hot_rows(self) -> None:
        """A few rows, such as near copies with different labels, can need a hundred times the visits of the rest."""
        gains = self._gains[self.active]
        usual = gains.mean()
        hot = self.active[gains > _HOT * usual]
        for number in range(len(self.active) // (len(hot) + _VISIT_COST) if len(hot) else 0):
            loops.shuffle(hot, self.epochs + number)
            self._visit(1, np.inf, (hot, self._copies[0]))
            if self._gains[hot].sum() < usual * len(hot):
                break
        self._copies[1:] = self._copies[0]

    def _move_anchors(self) -> float:
        """Of the intercept, the free columns and the eased ones. Returns the gap that lies in the latter."""
        lag = 0.0 if self._easing is None else self._easing.follow(self._copies, self._bounded())
        self._copies[:, -1, : self.problem.loss.outputs] += self._constant * (self._pulls @ self._shares)
        if self._free_columns is not None:
            products = self._free_columns.transposed_times(self._pulls[:, None] * self._shares)[:-1]
            self._copies[:, self._free, : self.problem.loss.outputs] += self._mobility[self._free, None] * products
        return lag * self.problem.penalty.l2

    def _work(self) -> float:
        return self._matrix.entries * len(self.active) / self.rows.count * (1 + (self.problem.loss.outputs - 1) / 8)

    def _visit(self, lanes: int, keep_within: float, lane: tuple[Ints, Floats]) -> tuple[float, float]:
        loss, (order, coefficients) = self.problem.loss, lane
        common = (
            order,
            self.rows.targets,
            self._pulls,
            self._constant,
            float(lanes),
            self._ease,
            self._limits,
            self._offsets,
            self._gains,
        )
        if isinstance(loss, Softmax):
            gap, worst = loops.visit_softmax(*self._matrix.arrays, *common, self._shares, coefficients), 0.0
        else:
            hinge = (loss.softness, loss.cap) if isinstance(loss, Hinge) else (loops.LOGISTIC, 1.0)
            state = self._shares.reshape(-1), coefficients.reshape(-1)
            gap, worst = loops.visit_binary(*self._matrix.arrays, *common, *state, *hinge, keep_within)
        return gap * self.problem.penalty.l2, worst

    def dual_estimate(self) -> float:
        """Ignores the intercept's constraint, so it bounds nothing."""
        value = self.rows.dual_value(self.problem.loss, self._duals(), self.rows.weights)
        if len(self._limits):
            value += self.problem.penalty.value((self._copies[0] - self._bounded())[:, : self.problem.loss.outputs])
        return value - self.problem.penalty.value(self._copies[0])

    def _bounded(self) -> Floats:
        return self.problem.penalty.moved(self._copies[0].astype(np.float64)) if len(self._limits) else self._copies[0]

    def point(self) -> Point:
        """A view of the coefficients, good until the next epoch."""
        return Point(self._bounded()[:, : self.problem.loss.outputs], self._origin)

    def prove(self) -> tuple[Point, float, float]:
        """The point, its objective and its gap."""
        loss, point, value = self.problem.loss, self.point(), self._evaluate()
        duals, enough = self._duals(), -np.inf
        if len(self._free):
            duals, enough = feasible_hinge_duals(self.problem, point.coefficients, np.abs(self._shares[:, 0])), value
        bound = dual_bound(self.rows, loss, self.problem.penalty, point.coefficients, duals, enough)
        multipliers = -self._duals()[:, 0] if isinstance(loss, Hinge) else -self._duals()
        return replace(point, multipliers=multipliers), value, relative_gap(value, bound)

    def _evaluate(self) -> float:
        """The objective. Rows that were set aside in error become active again."""
        rows, loss, coefficients = self.rows, self.problem.loss, self.point().coefficients
        scores, value = np.empty(self._shares.shape), 0.0
        for span in rows.design.output_spans(loss.outputs):
            part = coefficients[:, span].astype(np.float64)
            scores[:, span] = rows.design.times(part)
            value += self.problem.penalty.value(part)
        scores = rows.with_offsets(scores)
        losses, slopes = loss.evaluate(scores, rows.targets, rows.weights, np.empty_like(scores))
        if isinstance(loss, Hinge):
            near = np.abs(scores[:, 0] * rows.targets - 1) <= self._keep_within
            self.active = np.flatnonzero(((slopes != self._duals())[:, 0] | near) & (rows.weights > 0))
        return value + losses

    def _duals(self) -> Floats:
        return self._shares * -self.rows.weights[:, None]
