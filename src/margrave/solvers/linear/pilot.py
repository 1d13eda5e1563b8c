"""Starts from rough fits of easier problems."""

from dataclasses import replace
from functools import partial

import numpy as np

from margrave.matrices.design import reciprocals
from margrave.problems.linear.losses import Loss
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.linear.costs import drawn_size, sample_size
from margrave.solvers.linear.rough import Solver, roughly

_ROWS_PER_COLUMN = 60
_LEAST_SAVING = 16
# A penalty is weak when the one that keeps every coefficient at 0 is this many times stronger.
_WEAK = 300
_FEW_ROWS = 2500
_WEAKENING, _MOST_STAGES = 4, 12


def pilot_start(problem: LinearProblem, solve: Solver) -> Point | None:
    """For a tall problem, a fit of a sample of its rows, which saves the first few passes.

    None where that would not pay. Across partitions it always does, since rounds are what count.
    """
    rows, loss = problem.rows, problem.loss
    size = max(sample_size(problem), drawn_size(problem, _ROWS_PER_COLUMN * (rows.n_columns + 1)))
    if isinstance(rows, LocalRows) and rows.count < _LEAST_SAVING * size:
        return None
    sample = rows.gather(partial(_balanced_sample, loss, min(size / rows.count, 1 / 3)))
    if not sample.class_totals(loss).all():
        return None
    # Few rows with raised weights would be fitted far too closely under the whole's penalty.
    penalty = replace(problem.penalty, l2=problem.penalty.l2 * rows.count / sample.count)
    return roughly(solve(LinearProblem(replace(sample.packed(), boost=None), loss, penalty), None, 0.0), 1e-3)


def tightened_start(problem: LinearProblem, solve: Solver) -> Point | None:
    """For a weak L1 penalty on few rows, fits of ever weaker ones. Else more columns enter than there are rows."""
    if problem.rows.count > min(problem.rows.n_columns, _FEW_ROWS):
        return None
    l1, start = problem.penalty.l1, None
    pulls = problem.penalty.pulls(problem.evaluate_start(None).gradient)
    ratio = pulls.max(initial=0, where=pulls < np.inf) / l1
    if ratio < _WEAK:
        return None
    stages = min(int(np.log(ratio) / np.log(_WEAKENING)), _MOST_STAGES)
    for stronger in np.geomspace(ratio * l1, l1, stages + 1)[1:-1]:
        start = roughly(solve(replace(problem, penalty=replace(problem.penalty, l1=stronger)), start, 0.0), 0.1)
    return start


def _balanced_sample(loss: Loss, share: float, rows: LocalRows) -> LocalRows:
    """Each class of the partition gets as many rows as any other, however rare it is."""
    rarity = reciprocals(rows.class_totals(loss))
    return rows.drawn(rarity[loss.codes(rows.targets)], share * rows.count + 1)[0]
