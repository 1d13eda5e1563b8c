"""An active-set method for the problem in `smo`, on a float64 tile that is positive semi-definite.

Each step is a Newton step on the basis, a set of free entries whose Cholesky factor is kept up to date. It ends at
the exact solution, and does not slow down as C grows or the kernel nears low rank. See Scheinberg (2006).
"""

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.problems.kernel.dual import State
from margrave.runtime.jit import kernel

# Relative to the diagonal. The ridge turns a direction without curvature into a long step, which a bound then cuts.
_RIDGE = 1e-14
_INDEPENDENT = 1e-9
_IDLE_STEPS = 4


@kernel
def pivot(tile: Floats, state: State, target: float, budget: int) -> None:
    """Goes on until no violation passes `target`, rounding stops progress, or `budget` multiplications are spent."""
    residual, coef, low, high = state
    count = len(coef)
    factor, work, places = np.empty((count, count + 8)), np.empty((3, count)), np.empty((2, count), np.intp)
    direction, spare, response, basis, in_basis = work[0], work[1], work[2], places[0], places[1]
    # Changes sum to 0, so a constant added to the tile changes nothing, but makes it definite where it matters.
    # The geometric mean of the diagonal is of the right size even beside outliers.
    logarithms = nonzero = 0.0
    for entry in range(count):
        in_basis[entry] = 0
        if tile[entry, entry] > 0:
            logarithms, nonzero = logarithms + np.log(tile[entry, entry]), nonzero + 1
    shift = np.exp(logarithms / max(nonzero, 1.0))

    size = np.intp(0)
    for entry in range(len(coef)):
        if low[entry] < coef[entry] < high[entry] and _extend(factor, basis, size, tile, entry, shift, spare):
            in_basis[entry] = 1
            size += 1

    spent, idle = np.intp(0), 0
    while spent < budget and idle < _IDLE_STEPS:
        spent += (size + 8) * (len(coef) + 2 * size)
        if size > 1:
            _newton_direction(factor, basis, size, residual, direction, spare)
            blocked = _advance(tile, state, basis, size, direction, response)
            if blocked >= 0:
                in_basis[basis[blocked]] = 0
                _remove(factor, basis, size, blocked)
                size -= 1
                continue
        entry, violation, spread = _worst_outsider(state, basis, size, in_basis)
        if violation > max(target / 2, spread):
            _extend(factor, basis, size, tile, entry, shift, spare)
            in_basis[entry] = 1
            size, idle = size + 1, 0
        else:
            idle = idle + 1 if spread > target / 2 else _IDLE_STEPS


@kernel
def _worst_outsider(state: State, basis: Ints, size: int, in_basis: Ints) -> tuple[int, float, float]:
    """The entry that most wants to move, by how much, and how far the basis itself is from level."""
    residual, coef, low, high = state
    level = spread = 0.0
    for k in range(size):
        level += residual[basis[k]] / size
    for k in range(size):
        spread = max(spread, abs(residual[basis[k]] - level))
    worst, violation = 0, 0.0
    for entry in range(len(coef)):
        excess = residual[entry] - level
        can_move = coef[entry] < high[entry] if excess > 0 else coef[entry] > low[entry]
        if abs(excess) > violation and can_move and not in_basis[entry]:
            worst, violation = entry, abs(excess)
    return worst, violation, spread


@kernel
def _newton_direction(
    factor: Floats, basis: Ints, size: int, residual: Floats, direction: Floats, ones: Floats
) -> None:
    """Solves R'R d = residual - level, with the level at which d sums to 0."""
    for k in range(size):
        direction[k], ones[k] = residual[basis[k]] - residual[basis[0]], 1.0
    _solve_transposed(factor, size, direction)
    _solve_transposed(factor, size, ones)
    level = _dot(ones, direction, size) / _dot(ones, ones, size)
    total = 0.0
    for k in range(size - 1, -1, -1):
        known = _dot(factor[k, k + 1 :], direction[k + 1 :], size - k - 1)
        direction[k] = (direction[k] - level * ones[k] - known) / factor[k, k]
        total += direction[k]
    direction[0] -= total


@kernel
def _advance(tile: Floats, state: State, basis: Ints, size: int, direction: Floats, response: Floats) -> int:
    """An exact line search. Returns the place in the basis of the entry that met a bound, or -1."""
    residual, coef, low, high = state
    for k in range(len(coef)):
        response[k] = 0.0
    for k in range(size):
        add_multiple(response, direction[k], tile[basis[k]], len(coef))
    slope = curvature = 0.0
    for k in range(size):
        slope += direction[k] * (residual[basis[k]] - residual[basis[0]])
        curvature += direction[k] * response[basis[k]]
    if not slope > 0:
        return -1
    length, blocked = (slope / curvature if curvature > 0 else np.inf), -1
    for k in range(size):
        room = (high[basis[k]] if direction[k] > 0 else low[basis[k]]) - coef[basis[k]]
        if direction[k] != 0 and room / direction[k] < length:
            length, blocked = room / direction[k], k
    for k in range(size):
        entry = basis[k]
        moved = direction[k] * np.inf if k == blocked else coef[entry] + length * direction[k]
        coef[entry] = min(max(moved, low[entry]), high[entry])
    add_multiple(residual, -length, response, len(coef))
    return blocked


@kernel
def _extend(factor: Floats, basis: Ints, size: int, tile: Floats, entry: int, shift: float, column: Floats) -> bool:
    """Writes `entry` after the first `size` of the basis. Returns whether it is clearly independent of them."""
    for k in range(size):
        column[k] = tile[entry, basis[k]] + shift
    _solve_transposed(factor, size, column)
    for k in range(size):
        factor[k, size] = column[k]
    diagonal = tile[entry, entry] + shift
    remainder = diagonal - _dot(column, column, size)
    factor[size, size], basis[size] = np.sqrt(max(remainder, 0.0) + _RIDGE * diagonal), entry
    return bool(remainder > _INDEPENDENT * diagonal)


@kernel
def _remove(factor: Floats, basis: Ints, size: int, place: int) -> None:
    """Drops a column of the factor, and makes it triangular again by Givens rotations."""
    for row in range(size):
        line = factor[row, max(place, row - 1) : size]
        for k in range(len(line) - 1):
            line[k] = line[k + 1]
    for row in range(place, size - 1):
        basis[row] = basis[row + 1]
        upper, lower = factor[row, row : size - 1], factor[row + 1, row : size - 1]
        length = np.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cosine, sine = upper[0] / length, lower[0] / length
        for k in range(len(upper)):
            upper[k], lower[k] = cosine * upper[k] + sine * lower[k], cosine * lower[k] - sine * upper[k]


@kernel
def _solve_transposed(factor: Floats, size: int, vector: Floats) -> None:
    for k in range(size):
        vector[k] /= factor[k, k]
        add_multiple(vector[k + 1 :], -vector[k], factor[k, k + 1 :], size - k - 1)


@kernel
def add_multiple(target: Floats, weight: float, source: Floats, count: int) -> None:
    for k in range(count):
        target[k] += weight * source[k]


@kernel
def _dot(first: Floats, second: Floats, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += first[k] * second[k]
    return total
