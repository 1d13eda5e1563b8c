"""Whether to compute a whole kernel matrix at the start."""

import numpy as np

from margrave.arrays import Ints
from margrave.problems.kernel.dual import Dual, Duals
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.stored import StoredGram
from margrave.solvers.kernel.small import LARGEST
from margrave.solvers.kernel.smo import smo, workspace

_PROBE = 192
_MOSTLY_SUPPORT = 0.5
_MOSTLY_FREE = 0.8
# Below this, a proof by sample costs about as much as float32 saves.
_FEW_POINTS = 1500
# The share of its matrix that a problem too large for one tile will typically compute.
_VISITED = 0.3
# Cheap values are stored only to save calls from Python, which matters if the matrix or the problems are this small.
SMALL_MATRIX = 2048
_TINY_PROBLEM = 160


def shared_by(duals: Duals, gram: Gram) -> Gram:
    """The matrix, held whole if that is less work than each of several problems computing its own values."""
    if len(duals) == 1 or isinstance(gram, StoredGram):
        return gram
    sizes, count = duals.sizes(), len(gram)
    if count**2 > sizes**2 @ np.where(sizes <= LARGEST, 1, _VISITED):
        return gram
    if gram.worth_storing(count) or count <= SMALL_MATRIX or (sizes.mean() < _TINY_PROBLEM and gram.can_store(count)):
        return StoredGram.of(gram, in_order_of_use(duals, count))
    return gram


def in_order_of_use(duals: Duals, n_points: int) -> Ints:
    """This puts each class's points together, so that a pair's tile is read from few cache lines."""
    first_use = np.zeros(n_points, np.intp)
    first_use[duals.joined.points[::-1]] = np.arange(duals.starts[-1], 0, -1)
    return np.argsort(first_use)


def matrices_for(gram: Gram, dual: Dual) -> tuple[Gram, Gram]:
    """The matrix to prove with, and the one to steer by.

    Symmetry halves the cost of the whole, so it wins if most points become support vectors, as a small sample shows.
    If nearly all are free, the proof would compute it all again in float64, so it is better to start there.
    """
    rough, size = gram.rough(), len(dual.points)
    if not rough.worth_storing(size):
        return gram, rough
    probe = Dual.at_zero(dual.points[:_PROBE], dual.signs[:_PROBE], dual.penalties()[:_PROBE])
    tile = rough.tile(probe.points, probe.points)
    smo(tile, probe.state(), 0.1, 4 * _PROBE, workspace(tile))
    if np.mean(probe.coef != 0) < _MOSTLY_SUPPORT:
        return gram, rough
    saves_little = size < _FEW_POINTS or np.mean(probe.free()) > _MOSTLY_FREE
    if rough is gram or (saves_little and gram.can_store(size)):
        exact = StoredGram.of(gram, dual.points)
        return exact, exact.rough()
    return gram, StoredGram.of(rough, dual.points)
