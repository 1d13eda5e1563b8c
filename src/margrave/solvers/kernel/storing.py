"""Whether to compute a problem's whole kernel matrix at the start."""

import numpy as np

from margrave.problems.kernel.dual import Dual
from margrave.problems.kernel.gram import Gram
from margrave.solvers.kernel.smo import smo, workspace

_PROBE = 192
_MOSTLY_SUPPORT = 0.5
_MOSTLY_FREE = 0.8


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
    if rough is gram or (gram.worth_storing(size) and np.mean(probe.free()) > _MOSTLY_FREE):
        exact = gram.stored(dual.points)
        return exact, exact
    return gram, rough.stored(dual.points)
