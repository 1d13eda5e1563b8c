"""Problems that fit one float64 tile, solved many at a time without returning to Python."""

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.problems.kernel.dual import Duals, State, extremes
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.loops import stored_tile
from margrave.problems.kernel.primal import Models, best_model, rounding_error
from margrave.problems.kernel.stored import StoredGram
from margrave.problems.kernel.tiles import aligned, read_only
from margrave.runtime.jit import kernel
from margrave.runtime.lanes import WIDTH, padded
from margrave.runtime.threads import run_all
from margrave.solvers.kernel.pivoting import add_multiple, pivot
from margrave.solvers.kernel.selection import estimated_gap
from margrave.solvers.kernel.smo import smo

_ALWAYS, LARGEST = 320, 1024
_TILE_WORK = 2e6  # cycles
_BATCH_ENTRIES = 200_000
# Up to this many free points, an exact finish costs about as much as the rest of a small fit.
_EXACT_FREE = 300
_PIVOT_EFFORT = 600  # multiplications for each entry of the tile


def small_problems(gram: Gram, duals: Duals) -> Ints:
    largest = min(LARGEST, max(_ALWAYS, (_TILE_WORK / gram.cost) ** 0.5))
    return np.flatnonzero(duals.sizes() <= largest)


def solve_small(
    gram: Gram, duals: Duals, numbers: Ints, targets: Floats, exact: bool, models: Models
) -> tuple[Floats, Floats, Floats]:
    """Takes one step for each of the `targets` for the violation, and fills in the `models` of those problems.

    With `exact`, which needs float64 and a definite kernel, pivoting finishes them. Returns, with a row for every
    problem, its objective after each step, and its lower bound and violation after the last.
    """
    joined, sizes = duals.joined, duals.sizes()
    radii, curves = gram.radii[joined.points], np.zeros((len(duals), len(targets)))
    bounds, violations = np.zeros((2, len(duals)))
    results = models.coef, models.intercepts, models.squared_norms, curves, bounds, violations

    def solve_batch(batch: Ints, matrix: Floats, places: Ints) -> None:
        width = padded(int(sizes[batch].max()))
        spare = aligned(width * width, gram.dtype) if len(places) else matrix.ravel()
        problems = batch, duals.starts, places, joined.signs, radii
        settings = targets, gram.roundings
        # Numba leaves out the code that a None switches off, which saves compiling it for float32.
        effort = _PIVOT_EFFORT if exact else None
        _solve_each(
            read_only(matrix),
            spare,
            aligned(4 * width, spare.dtype),
            problems,
            joined.state(),
            settings,
            effort,
            results,
        )

    def solve_alone(batch: Ints) -> None:
        points = duals[batch[0]].points
        solve_batch(batch, gram.square(points), batch[:0])

    if len(numbers) > 1 and isinstance(gram, StoredGram):
        places = gram.place[joined.points]
        batches = np.split(numbers, 1 + np.flatnonzero(np.diff(np.cumsum(sizes[numbers] ** 2) // _BATCH_ENTRIES)))
        run_all(lambda batch: solve_batch(batch, gram.matrix, places), batches)
    else:
        run_all(solve_alone, numbers[:, None])
    models.steps[numbers] = len(targets)
    return curves, bounds, violations


@kernel
def _solve_each(
    matrix: Floats,
    spare: Floats,
    work: Floats,
    problems: tuple[Ints, Ints, Ints, Floats, Floats],
    joined: State,
    settings: tuple[Floats, float],
    effort: int | None,
    results: tuple[Floats, Floats, Floats, Floats, Floats, Floats],
) -> None:
    """Each tile is gathered into `spare` from those `places` of the matrix. With no places, it is there already."""
    numbers, starts, places, signs, radii = problems
    targets, roundings = settings
    coef, intercepts, squared_norms, curves, bounds, violations = results
    for number in numbers:
        own, size = slice(starts[number], starts[number + 1]), starts[number + 1] - starts[number]
        width = (size + WIDTH - 1) // WIDTH * WIDTH
        tile = spare[: size * width].reshape(size, width)
        if len(places):
            stored_tile(matrix, places[own], places[own], tile)
        state = joined[0][own], joined[1][own], joined[2][own], joined[3][own]
        for step in range(len(targets)):
            limit = (5 * size + 500) * (1 + step)
            taken = smo(tile, state, targets[step], limit, work[: 4 * width].reshape(4, width))
            dual_objective = _update_residual(tile, state, signs[own])
            gap, free = estimated_gap(state, 0.0)
            curves[number, step] = dual_objective + gap
        if effort is not None and (taken == limit or free <= _EXACT_FREE):
            noise = rounding_error(state[1], radii[own], roundings) * radii[starts[number]]
            pivot(tile, state, 4 * noise + 1e-14, effort * (size + 40) * (size + 40))
            _update_residual(tile, state, signs[own])
        bottom, top = extremes(state)
        violations[number] = top - bottom
        intercepts[number], squared_norms[number], curves[number, -1], bounds[number] = best_model(
            state, signs[own], radii[own], roundings, coef[own]
        )


@kernel
def _update_residual(tile: Floats, state: State, signs: Floats) -> float:
    """Returns the dual objective."""
    residual, coef = state[0], state[1]
    for k in range(len(coef)):
        residual[k] = signs[k]
    for k in range(len(coef)):
        if coef[k] != 0:
            add_multiple(residual, -coef[k], tile[k], len(coef))
    objective = 0.0
    for k in range(len(coef)):
        objective += coef[k] * (signs[k] + residual[k]) / 2
    return objective
