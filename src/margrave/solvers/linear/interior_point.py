"""Mehrotra's predictor-corrector interior-point method, for the hinge with an L2 penalty on rows in this process.

Minimises λ‖w‖² / 2 + Σ u ξ subject to t z + ξ - s = 1, with ξ, s ≥ 0. A row's multiplier is u a, with a from 0 to 1.
It takes 10 to 30 steps whatever the units and C, and each step factors one weighted Gram matrix.
"""

from collections.abc import Iterator

import numpy as np

from margrave.arrays import Floats
from margrave.problems.certificate import relative_gap
from margrave.problems.linear.duality import dual_bound
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.runtime.jit import kernel
from margrave.solvers.driver import Step
from margrave.solvers.linear import preconditioners
from margrave.solvers.linear.conjugate_gradient import solved
from margrave.solvers.linear.proof import feasible_hinge_duals

_MOST_STEPS = 200
_PATIENCE = 4
# Lifts rows on the margin just clear of it. On separable data their rounding error could outweigh the whole objective.
_CLEARANCE = 1 + 1e-10
_WARM_COMPLEMENTARITY = 0.05
# Takes hold once a column moves scores by about a hundred margins.
_DRAG = 1e-4


def interior_point(
    problem: LinearProblem, start: Point | None, tolerance: float, *, factored: bool
) -> Iterator[Step[Point]]:
    """A `start` must be close. Where the matrix is too large to be `factored`, conjugate gradients stand in."""
    rows, loss, penalty = problem.rows, problem.loss, problem.penalty
    assert isinstance(rows, LocalRows)
    signs, weights, design = rows.targets, rows.weights, rows.design
    coefficients = np.zeros((rows.n_columns + 1, 1)) if start is None else start.measured_from(problem.frame.origin)
    scores = design.times(coefficients)
    state = _central_state(1 - signs * rows.with_offsets(scores)[:, 0], 1.0 if start is None else _WARM_COMPLEMENTARITY)
    best: Step[Point] | None = None
    bound, idle = 0.0, 0
    for _ in range(_MOST_STEPS):
        shown, cleared = _CLEARANCE * coefficients, rows.with_offsets(_CLEARANCE * scores)
        value = loss.evaluate(cleared, signs, weights, np.empty_like(scores))[0] + penalty.value(shown)
        complementarity = _complementarity(state, weights)
        if complementarity < 3 * tolerance * value:
            duals = -(signs * weights * state[0])[:, None]
            if penalty.leaves_free:
                # Rows that a free column separates need multipliers of exactly 0.
                duals = feasible_hinge_duals(problem, coefficients, _rounded(state, np.ones(rows.count)))
            bound = max(bound, dual_bound(rows, loss, penalty, coefficients, duals, (1 - 1e-9) * value))
        gap = relative_gap(value, bound)
        # The last digits cost a step or two, and tell the support vectors from the other rows.
        settled = gap <= tolerance * (1e-5 if start is None else 0.04)
        step = Step(
            Point(shown, problem.frame.origin, _rounded(state, signs * weights)),
            penalty.scale * value,
            gap,
            settled,
        )
        if best is None or step.objective <= best.objective or gap < best.gap:
            idle = idle if complementarity < 1e-13 * value else 0
            best = step
        idle += complementarity < 1e-8 * value
        yield Step(best.point, best.objective, relative_gap(best.objective / penalty.scale, bound), settled)
        # Further steps would be all rounding error, and would spoil the multipliers.
        if idle > _PATIENCE or (complementarity < 1e-14 * value and gap <= tolerance):
            break

        length, moves, change, shifts = _direction(
            problem, coefficients, rows.with_offsets(scores), state, complementarity / value, factored
        )
        if not length > 0:
            break
        length *= max(0.99, 1 - max(complementarity / value, 1e-4))
        state += length * moves
        coefficients = coefficients + length * change
        scores = design.times(coefficients) if complementarity < 1e-3 * value else scores + length * shifts
    assert best is not None
    yield Step(best.point, best.objective, relative_gap(best.objective / penalty.scale, bound))


def _direction(
    problem: LinearProblem, coefficients: Floats, scores: Floats, state: Floats, remaining: float, factored: bool
) -> tuple[float, Floats, Floats, Floats]:
    """The longest feasible step, and a unit step's change to the state, the coefficients and the scores."""
    rows, penalty = problem.rows, problem.penalty
    assert isinstance(rows, LocalRows)
    signs, weights, design = rows.targets, rows.weights, rows.design
    curvature = 1 / (state[2] / state[0] + state[3] / state[1])
    complementarity, ridge = _complementarity(state, weights), penalty.ridge
    if penalty.leaves_free:
        # The barrier would push a free column that separates rows ever further out. This slows only such steps.
        ridge = (
            ridge + (_DRAG * complementarity * problem.frame.scales.variance * penalty.free(rows.n_columns))[:, None]
        )
    hessian = Hessian(rows, problem.loss, curvature[:, None], ridge)
    if factored:
        solve = preconditioners.factored(hessian, care=preconditioners.Care.EXTREME)
    else:
        solve = preconditioners.by_moments(*hessian.moments(), design.centre, design.constant, ridge)

    moves, targets, aim = np.zeros_like(state), np.empty(rows.count), 0.0
    # The predictor aims at the optimum, and how far it gets sets the corrector's aim.
    for refine in (not factored, not factored or remaining < 1e-3):
        _fill_targets(state, moves, aim, signs, scores[:, 0], targets)
        pulls = signs * weights * (state[0] + curvature * targets)
        gradient = -penalty.with_ridge(-design.transposed_times(pulls[:, None]), coefficients)
        # Near the optimum the matrix is so ill-conditioned that its factor alone loses too many digits.
        change = solved(hessian.times, solve, gradient, 1e-10) if refine else solve(gradient)
        shifts = design.times(change)
        length, reached = _fill_moves(state, aim, signs, weights, curvature, targets, shifts[:, 0], moves)
        aim = (reached / complementarity) ** 3 * complementarity / (2 * weights.sum())
    return length, moves, change, shifts


def _complementarity(state: Floats, weights: Floats) -> float:
    return float(weights @ np.einsum("ki,ki->i", state[:2], state[2:]))


def _central_state(slacks: Floats, product: float) -> Floats:
    """Four rows: a, 1 - a, s and ξ. The first two times the last two are all `product`, which is 0 at the optimum."""
    larger = product + (np.abs(slacks) + np.hypot(slacks, 2 * product)) / 2
    smaller = product / (1 - product / larger)
    sizes = np.where(slacks > 0, [smaller, larger], [larger, smaller])
    return np.concatenate([product / sizes, sizes])


def _rounded(state: Floats, signed_weights: Floats) -> Floats:
    """The multipliers, with those that are heading for a bound put on it."""
    share, room, surplus, slack = state
    largest = share.max()
    return signed_weights * np.where(share < surplus * largest, 0.0, np.where(room < slack, 1.0, share))


@kernel
def _fill_targets(state: Floats, moves: Floats, aim: float, signs: Floats, scores: Floats, targets: Floats) -> None:
    """How far each margin would have to move for its multiplier to stay. `moves` are the predictor's, or 0."""
    for i in range(len(signs)):
        surplus = (aim - moves[0, i] * moves[2, i]) / state[0, i]
        slack = (aim - moves[1, i] * moves[3, i]) / state[1, i]
        targets[i] = 1 - signs[i] * scores[i] + surplus - slack


@kernel
def _fill_moves(
    state: Floats,
    aim: float,
    signs: Floats,
    weights: Floats,
    curvature: Floats,
    targets: Floats,
    shifts: Floats,
    moves: Floats,
) -> tuple[float, float]:
    """Replaces `moves`. Returns the longest step that keeps the state positive, and the complementarity there."""
    steepest = 1.0
    for i in range(len(signs)):
        move = curvature[i] * (targets[i] - signs[i] * shifts[i])
        moves[2, i] = (aim - moves[0, i] * moves[2, i] - state[2, i] * move) / state[0, i] - state[2, i]
        moves[3, i] = (aim - moves[1, i] * moves[3, i] + state[3, i] * move) / state[1, i] - state[3, i]
        moves[0, i], moves[1, i] = move, -move
        for k in range(4):
            steepest = max(steepest, -moves[k, i] / state[k, i])
    length, reached = 1 / steepest, 0.0
    for i in range(len(signs)):
        for k in range(2):
            reached += weights[i] * (state[k, i] + length * moves[k, i]) * (state[k + 2, i] + length * moves[k + 2, i])
    return length, max(reached, 0.0)
