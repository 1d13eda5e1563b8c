"""A start for a tall problem, from a rough fit of a sample of its rows. It saves the first few passes."""

from dataclasses import replace
from functools import partial

from margrave.arrays import Floats
from margrave.problems.linear.losses import Loss
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.linear.costs import drawn_size, sample_size
from margrave.solvers.linear.rough import Solver, roughly

_ROWS_PER_COLUMN = 60
_LEAST_SAVING = 16


def pilot_start(problem: LinearProblem, solve: Solver) -> Point | None:
    """None where a sample would not pay. Across partitions it always does, since rounds are what count."""
    rows, loss = problem.rows, problem.loss
    size = max(sample_size(problem), drawn_size(problem, _ROWS_PER_COLUMN * (rows.n_columns + 1)))
    if isinstance(rows, LocalRows) and rows.count < _LEAST_SAVING * size:
        return None
    totals = rows.class_totals(loss)
    if not totals.all():
        return None
    sample = rows.gather(partial(_balanced_sample, loss, 1 / (len(totals) * totals), min(size, rows.count / 3)))
    return roughly(solve(replace(problem, rows=replace(sample.packed(), boost=None)), None, 0.0), 1e-3)


def _balanced_sample(loss: Loss, rarity: Floats, size: float, rows: LocalRows) -> LocalRows:
    """Each class gets an equal share, however rare it is and however the partitions are sorted."""
    importance = rarity[loss.codes(rows.targets)]
    return rows.drawn(importance, size * float(importance @ rows.weights) + 1)[0]
