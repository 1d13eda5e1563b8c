"""Turning a nearly optimal point of a smooth loss into a certificate."""

from collections.abc import Callable
from functools import cache, partial
from itertools import islice

import numpy as np

from margrave.arrays import Floats
from margrave.problems.certificate import relative_gap
from margrave.problems.linear.duality import dual_bound, rounding_noise
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.loss_loops import ROUNDING
from margrave.problems.linear.losses import Hinge
from margrave.problems.linear.penalty import Penalty
from margrave.problems.linear.problem import Evaluation, LinearProblem, Point
from margrave.problems.linear.rows import Fit, LocalRows
from margrave.solvers.driver import Step
from margrave.solvers.linear import preconditioners
from margrave.solvers.linear.conjugate_gradient import Operator, conjugate_gradient, solved

_MOST_CORRECTIONS = 60
_PACKED_ENTRIES = 1 << 18
# The remaining step, relative to each coefficient, as a share of the square root of the tolerance.
_SETTLED = 0.3


class Prover:
    """Makes a solver's `Step`s, and pays for a proof only when one is likely to succeed."""

    def __init__(self, problem: LinearProblem, tolerance: float) -> None:
        self._problem, self._tolerance = problem, tolerance
        self._try_below = tolerance
        self._bound = 0.0

    def step(
        self,
        here: Evaluation,
        step: Floats | None,
        predicted: float,
        sample: LocalRows,
        solve: Operator,
        exact_step: Callable[[float], Floats] | None = None,
    ) -> Step[Point]:
        """`step` is the solver's next, with its `predicted` rate of decrease; None if it can get no further."""
        problem = self._problem
        excess = predicted / 2 / max(here.value, 1e-300)
        close = excess <= max(self._tolerance, self._try_below)
        settled = step is None or not problem.exact_coefficients or (close and self._is_small(step, here.coefficients))
        # Only the sample's dual values move, so they move further, and the gap is that much larger than the excess.
        looseness = problem.rows.count / max(sample.count, 1)
        promising = step is None or (settled and excess * looseness <= self._try_below)
        if promising and relative_gap(here.value, self._bound) > self._tolerance:
            bound = corrected_bound(problem, here, sample, solve, self._tolerance, exact_step)
            self._bound = max(self._bound, bound)
            self._try_below = (
                excess * looseness * max(self._tolerance / max(relative_gap(here.value, self._bound), 1e-300), 0.03)
            )
        gap = relative_gap(here.value, self._bound)
        return Step(problem.point(here.coefficients, here.fit), problem.penalty.scale * here.value, gap, settled)

    def _is_small(self, step: Floats, coefficients: Floats) -> bool:
        """A small gap can hide a wrong coefficient on a rare column, so the remaining step is bounded too."""
        reach = self._problem.frame.reach
        size = np.abs(coefficients * reach)
        floor = min(max(size[:-1].max(), 1e-4 * size[-1].max(), 1e-6), 1.0)
        return bool((np.abs(step * reach) <= _SETTLED * np.sqrt(self._tolerance) * (size + floor)).all())


def corrected_bound(
    problem: LinearProblem,
    here: Evaluation,
    sample: LocalRows,
    solve: Operator,
    tolerance: float,
    exact_step: Callable[[float], Floats] | None = None,
) -> float:
    """The dual bound at the slopes, moved along a Newton step for the coefficients that are not held at 0 or a bound.

    The slopes alone give a gap of ½‖gradient‖², which is hopeless on raw columns. After the move it is about
    half the Newton decrement, in any units. Only the rows of `sample` move. `solve` preconditions their Hessian,
    unless the solver has a quicker way to the `exact_step`.
    """
    loss, penalty, coefficients = problem.loss, problem.penalty, here.coefficients
    whole = sample is problem.rows
    if not whole and sample.design.matrix.entries < _PACKED_ENTRIES:
        sample = sample.packed()
    slopes, curvature = sample.slopes_and_curvature(loss, coefficients)
    boost = 1.0 if sample.boost is None else sample.boost[:, None]
    slopes /= boost
    hessian = Hessian(sample, loss, curvature, penalty.ridge)
    residual, free = here.gradient, np.ones(coefficients.shape, bool)
    if not penalty.smooth:
        free = penalty.support(coefficients)
        residual = free * penalty.with_slopes(residual, coefficients)
    # The noise costs a pass to measure, and its ceiling nothing.
    ceiling = ROUNDING * np.abs(slopes * boost).sum() * problem.frame.scales.peak[:, None]
    noise = cache(partial(rounding_noise, sample, slopes))

    # Under an L1 penalty, a slope that is off by this much costs the bound as much times ‖w‖₁.
    l1_part = penalty.l1 * np.abs(penalty.weighted(coefficients[:-1])).sum()
    slack = 0.4 * tolerance * penalty.l1 / max(l1_part / (here.value + 1e-300), 0.01)
    budget = 0.4 * tolerance * here.value * penalty.l2  # for the slopes' sum of squares
    # Free columns and the intercept are set right afterwards, so here they need be no closer than the others.
    factors = None if penalty.factors is None else np.vstack([penalty.factors, 0])
    if factors is not None:
        factors[factors == 0] = factors.mean() or 1.0

    def is_negligible(residual: Floats) -> bool:
        residual = np.maximum(residual, 0)
        scaled = residual if factors is None else residual / factors[: len(residual)]
        largest = scaled.max()
        if largest <= slack:
            return True
        return bool(largest < 1e100 and np.vdot(residual, scaled) <= budget)

    def bound_after(move: Floats | None) -> float:
        duals = slopes if move is None else slopes - loss.curve(curvature, sample.weights, sample.design.times(move))
        if penalty.leaves_free and not penalty.absent:
            duals = _orthogonal_to_free(hessian, penalty, coefficients, duals, None if whole else (here.fit, slopes))
        return dual_bound(sample, loss, penalty, coefficients, duals, enough, None if whole else (here.fit, slopes))

    enough = (1 - tolerance) * here.value
    if is_negligible(np.abs(residual)):
        return bound_after(None)
    bound = 0.0 if exact_step is None else bound_after(exact_step(2 * slack or np.sqrt(budget / free.sum())))
    if bound >= enough:
        return bound
    move = np.zeros_like(residual)
    corrections = conjugate_gradient(lambda v: free * hessian.times(v), lambda r: free * solve(r), residual)
    for move, remainder, _ in islice(corrections, _MOST_CORRECTIONS):  # noqa: B007
        excess = np.abs(remainder[:-1])
        if is_negligible(excess) or (is_negligible(excess - ceiling) and is_negligible(excess - noise() / 2)):
            break
    return max(bound, bound_after(move))


def feasible_hinge_duals(problem: LinearProblem, coefficients: Floats, shares: Floats) -> Floats:
    """A dual point that suits free columns, from each row's multiplier over its weight. Each moves as it has room."""
    rows, loss = problem.rows, problem.loss
    assert isinstance(rows, LocalRows) and isinstance(loss, Hinge)
    room = Hessian(rows, loss, np.abs(shares * (1 - shares / loss.cap))[:, None], 0.0)
    return _orthogonal_to_free(room, problem.penalty, coefficients, -(rows.targets * rows.weights * shares)[:, None])


def _orthogonal_to_free(
    hessian: Hessian, penalty: Penalty, coefficients: Floats, duals: Floats, rest: tuple[Fit, Floats] | None = None
) -> Floats:
    """`duals`, moved by a Newton step on the columns that have no penalty. `rest` is as in `dual_bound`.

    A dual point bounds nothing until its products with those columns are 0, to rounding.
    """
    columns = np.flatnonzero(penalty.free(hessian.rows.n_columns))
    narrow, kept = hessian.on_columns(columns), np.append(columns, -1)
    design, free = narrow.rows.design, penalty.support(coefficients)[kept]
    products = (
        design.transposed_times(duals)
        if rest is None
        else rest[0].gradient[kept] + design.transposed_times(duals - rest[1])
    )
    if len(kept) <= preconditioners.LARGEST_FACTOR:
        solve = preconditioners.factored(narrow, care=preconditioners.Care.FULL)
    else:
        solve = preconditioners.by_moments(*narrow.moments(), design.centre, design.constant, 0.0)
    move = solved(lambda v: free * narrow.times(v), lambda r: free * solve(r), free * products, 1e-18)
    return duals - hessian.loss.curve(hessian.curvature, hessian.rows.weights, design.times(move))
