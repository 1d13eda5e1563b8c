"""Small linear SVMs, solved from the inner products of their rows."""

from dataclasses import replace

from margrave.arrays import Features, Ints
from margrave.errors import InputError
from margrave.problems.kernel.choice import gram_of
from margrave.problems.kernel.dual import Duals
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.primal import Models
from margrave.problems.kernel.stored import StoredGram
from margrave.solvers.driver import Solution, Stopping
from margrave.solvers.kernel.solve import TILE_STEPS, Fit
from margrave.solvers.kernel.storing import in_order_of_use


def solve_on_tiles(X: Features, rows: Ints, duals: Duals, stopping: Stopping) -> tuple[Models, Solution[None]] | None:
    """The duals' points are those `rows` of X, and each has at most `small.LARGEST` of them.

    None where inner products keep too few digits for a proof, as on columns of very different sizes.
    """
    try:
        gram = gram_of(Kernel("linear"), X, rows)
    except InputError:  # They overflow.
        return None
    steps = min(stopping.max_steps or TILE_STEPS, TILE_STEPS)
    fit = Fit(StoredGram.of(gram, in_order_of_use(duals, len(rows))), duals, replace(stopping, max_steps=steps))
    (solution,) = fit.run()
    return (fit.models, solution) if solution.certificate.converged else None
