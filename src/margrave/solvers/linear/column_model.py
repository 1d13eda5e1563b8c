"""A quadratic model that keeps the columns themselves, where a Gram matrix would be too large or too costly.

Coordinate descent is slowest among rare columns that share their few rows, and those are the cheapest to update. So
after each sweep, the columns that gained most for their length are swept again and again.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import count, islice

import numpy as np

from margrave.arrays import Bools, Floats, Ints
from margrave.matrices.sparse import SparseMatrix
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.penalty import Penalty
from margrave.runtime.jit import kernel
from margrave.runtime.threads import raise_if_cancelled, run_all
from margrave.solvers.linear import preconditioners
from margrave.solvers.linear.conjugate_gradient import Operator, conjugate_gradient
from margrave.solvers.linear.dual_loops import shuffle
from margrave.solvers.linear.gram_model import GramModel, gram_model_cost
from margrave.solvers.linear.lasso import QuadraticModel, shrunk

_RELAXATION = 1.3
# A rough solve ends when a sweep gains this share of what the first did.
_ROUGH_GAIN = 0.03
_ROUNDS, _ROUGH_SWEEPS, _FINE_SWEEPS = 3, 6, 14
_MOST_PRODUCTS = 40
# A column is swept again if it gained this many times the average for its length.
_HOT = 20.0
# What an update costs beside its entries, in entries.
_OVERHEAD = 12
# How many of the longest columns' coefficients get a Gram matrix, if it costs no more than so many sweeps.
_LONGEST, _GRAM_SWEEPS = 800, 30


class ColumnModel(QuadraticModel):
    def __init__(self, hessian: Hessian, index: Ints, columns: SparseMatrix, radius: float) -> None:
        """The rows of `columns` are the columns at `index`. A coefficient moves a typical score by `radius` at most."""
        rows, own = hessian.rows, hessian.own_weights()
        assert rows.frame is not None
        self._hessian, self._index, self._columns = hessian, index, columns
        self._centre, self._constant = rows.design.centre[index], rows.design.constant
        self._ridge = np.broadcast_to(hessian.ridge, (rows.n_columns, 1))[index]
        self._lengths = columns.arrays[1] - columns.arrays[0]
        mean_squares = rows.frame.scales.variance[index] + self._centre**2
        self._reach = (
            radius * np.sqrt((self._lengths + 1) / (rows.count * np.where(mean_squares, mean_squares, 1)))[:, None]
        )
        self._totals = np.maximum(own.sum(axis=1), 1e-300)
        self._moments = np.concatenate(run_all(lambda block: block[1].row_moments(own), columns.blocks), axis=1)

    def times_on(self, free: Bools | None) -> Operator:
        hessian = self._hessian
        used = np.arange(len(self._centre)) if free is None else np.flatnonzero(free[:-1].any(axis=1))
        columns, centre = self._columns if free is None else self._columns.rows(used), self._centre[used]

        def times(direction: Floats) -> Floats:
            coef, product = direction[used], np.zeros_like(direction)
            changes = sum(run_all(lambda block: block[1].transposed_times(coef[block[0]]), columns.blocks))
            changes += self._constant * direction[-1] - centre @ coef
            moves = hessian.loss.curve(hessian.curvature, hessian.rows.weights, changes)
            sums = np.einsum("ik->k", moves)
            raw = np.concatenate(run_all(lambda block: block[1].times(moves), columns.blocks))
            product[used], product[-1] = raw - centre[:, None] * sums + self._ridge[used] * coef, self._constant * sums
            return product if free is None else free * product

        return times

    def inverse_on(self, free: Bools) -> Operator:
        ridge = self._ridge
        diagonal = preconditioners.by_moments(self._moments, self._totals, self._centre, self._constant, ridge, 1.0)
        return lambda residual: free * diagonal(free * residual)

    def minimise(self, start: Floats, gradient: Floats, penalty: Penalty, slack: float | None = None) -> Floats:
        point, first_gain = start, 0.0
        for attempt in range(_ROUNDS):
            target = point.copy()
            sweeps = self._sweeps(target, gradient, penalty, start)
            for gain, worst in islice(sweeps, _ROUGH_SWEEPS if slack is None else _FINE_SWEEPS):
                first_gain = first_gain or gain
                finished = gain <= _ROUGH_GAIN * first_gain if slack is None else worst <= slack
                if finished:
                    return target
            point, gradient = target, self.move(point, gradient, target, penalty)[1]
            if attempt and self._on_longest is not None:
                kept, model = self._on_longest
                target = point.copy()
                target[kept] = model.minimise(point[kept], gradient[kept], penalty.on_columns(kept[:-1]))
                point, gradient = target, self.move(point, gradient, target, penalty)[1]
        return self._newton_step(point, gradient, penalty, penalty.support(point))[0]

    @cached_property
    def _on_longest(self) -> tuple[Ints, GramModel] | None:
        """Long columns can be slow too, as when those of a category add up to the intercept's."""
        hessian = self._hessian
        longest = np.sort(np.argsort(self._lengths, kind="stable")[-(_LONGEST // hessian.loss.outputs) - 1 :])
        if gram_model_cost(hessian, len(longest), self._lengths[longest].sum()) > _GRAM_SWEEPS * self._columns.entries:
            return None
        return np.append(longest, -1), GramModel(hessian.on_columns(self._index[longest]), np.float64)

    def _sweeps(
        self, point: Floats, gradient: Floats, penalty: Penalty, start: Floats
    ) -> Iterator[tuple[float, float]]:
        """Moves `point`, within reach of `start`. Yields what `_sweep` returns for each sweep over all columns."""
        hessian, (sums, squares), outputs = self._hessian, self._moments, point.shape[1]
        chances = np.ascontiguousarray(hessian.curvature.T)
        weights = hessian.rows.weights * chances
        pulls, mean = np.zeros(weights.shape), np.zeros(len(weights.T) if outputs > 1 else 0)
        # With one output, the intercept follows each update at no cost, as if the columns were centred.
        means = sums / self._totals * (self._constant if outputs == 1 else 0.0)
        curvatures = np.maximum(squares - means * sums, 1e-12 * squares) + self._ridge
        # Sparse columns are not centred, so work with the slopes and the intercept that go with them.
        slopes = gradient[:-1] + self._centre[:, None] * gradient[-1] - self._ridge * point[:-1]
        intercept, drift = point[-1] - self._centre @ point[:-1], gradient[-1].copy()
        limits = np.maximum(start[:-1] - self._reach, penalty.low), np.minimum(start[:-1] + self._reach, penalty.high)
        terms = np.stack(
            np.broadcast_arrays(slopes, sums, means, curvatures, *limits, self._ridge, penalty.threshold), axis=2
        )
        costs = np.repeat(self._lengths + float(_OVERHEAD), outputs)
        order, gains, whole = np.arange(len(costs)), np.zeros(len(costs)), costs.sum()
        state = *self._columns.arrays, weights, chances, terms, point, pulls, mean, drift, gains
        for number in count(1):
            raise_if_cancelled()
            shuffle(order, number)
            gain, worst = _sweep(*state, order, 1, 0.0)
            if outputs > 1:
                # Half of each class's own step is never too long, however the classes are coupled.
                change = -self._constant * (gradient[-1] + pulls.sum(axis=1) - weights @ mean) / self._totals / 2
                intercept += change
                pulls += weights * change[:, None]
                mean += change @ chances
            point[-1] = intercept + self._centre @ point[:-1] - (outputs == 1) * self._constant * drift / self._totals
            yield gain, worst
            hot = np.flatnonzero(gains > _HOT * gain / whole * costs)
            share = costs[hot].sum() / whole
            _sweep(*state, hot, int(1 / (share + 1 / whole)), gain * share)

    def _solve_on(self, free: Bools, residual: Floats) -> Floats:
        step, total = np.zeros_like(residual), 0.0
        solves = conjugate_gradient(self.times_on(free), self.inverse_on(free), residual)
        for products, (step, _, gain) in enumerate(islice(solves, _MOST_PRODUCTS), 1):  # noqa: B007
            total += gain
            if products * gain < 0.1 * total:
                break
        return step


@kernel
def _sweep(
    starts: Ints,
    stops: Ints,
    indices: Ints,
    values: Floats,
    weights: Floats,
    chances: Floats,
    terms: Floats,
    point: Floats,
    pulls: Floats,
    mean: Floats,
    drift: Floats,
    gains: Floats,
    order: Ints,
    repeats: int,
    least_gain: float,
) -> tuple[float, float]:
    """Updates the coefficients in `order`, again and again until that gains little.

    `terms` holds each coefficient's first slope, its column's weighted sum and mean, its curvature, its bounds,
    its ridge and its L1 threshold.

    Row i's slope for output k has moved by pulls[k, i], less weights[k, i] mean[i] in a softmax. `drift` is the slope
    of the intercept. Returns the last sweep's gain, and the furthest that it found a slope from where it should be.
    """
    outputs = len(weights)
    gain = worst = 0.0
    for _ in range(repeats):
        gain = worst = 0.0
        for position in order:
            if gains[position] < 0:
                gains[position] += 1
                continue
            j, k = divmod(position, outputs)
            weight, pull, curvature = weights[k], pulls[k], terms[j, k, 3] / _RELAXATION + 1e-290
            ridge, l1 = terms[j, k, 6], terms[j, k, 7]
            slope = terms[j, k, 0] + ridge * point[j, k] - terms[j, k, 2] * drift[k]
            for entry in range(starts[j], stops[j]):
                slope += values[entry] * pull[indices[entry]]
            if outputs > 1:
                for entry in range(starts[j], stops[j]):
                    slope -= values[entry] * weight[indices[entry]] * mean[indices[entry]]
            new = shrunk(point[j, k] * curvature - slope, l1) / curvature
            new = min(max(new, terms[j, k, 4]), terms[j, k, 5])
            change, point[j, k] = new - point[j, k], new
            gains[position] = curvature * change * change
            gain, worst = gain + gains[position], max(worst, curvature * abs(change))
            if change == 0:
                # Far from leaving 0, so it sits out two sweeps.
                gains[position] = -2.0 if abs(slope) < 0.8 * l1 else 0.0
                continue
            drift[k] += change * terms[j, k, 1]
            for entry in range(starts[j], stops[j]):
                pull[indices[entry]] += change * values[entry] * weight[indices[entry]]
            if outputs > 1:
                for entry in range(starts[j], stops[j]):
                    mean[indices[entry]] += change * values[entry] * chances[k, indices[entry]]
        if gain <= least_gain:
            break
    return gain, worst
