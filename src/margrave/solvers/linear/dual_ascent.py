"""Dual coordinate ascent, for an L2 penalty on wide sparse rows in this process.

Each row has a dual value, and w is their weighted sum of the rows (Hsieh et al. 2008; Shalev-Shwartz and Zhang 2013).
This file decides when to prove, to ease and to give up.
"""

from collections.abc import Generator

import numpy as np

from margrave.problems.linear.losses import Hinge
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.solvers.driver import Step
from margrave.solvers.linear.dual_state import OVERFLOWING, DualState

# Easing is tried once an epoch leaves this share of the gap.
_SLOW_EPOCH, _SLOW_HINGE_EPOCH = 0.5, 0.7


def dual_ascent(
    problem: LinearProblem, start: Point | None, tolerance: float, patience: float
) -> Generator[Step[Point], None, Point | None]:
    """Gives up when `patience` passes' worth of work fail to halve the gap. Returns where it stands, if anywhere."""
    state = DualState(problem)
    if start is not None:
        state.resume(start)
    objective = least_seen = np.inf
    slow, most_patience = (
        (_SLOW_HINGE_EPOCH, 5 * patience) if isinstance(problem.loss, Hinge) else (_SLOW_EPOCH, patience)
    )
    idle, try_below, last_gap = 0.0, tolerance, 1e-300
    while idle <= patience:
        idle += max(len(state.active) / state.rows.count, 0.1)
        # The gaps are measured as rows are visited, so they lag; the gap now is smaller by about one epoch's rate.
        seen = state.epoch()
        if not seen < OVERFLOWING:
            return None  # NaN or overflow, which the next solver will name.
        estimate = state.dual_estimate() + seen
        gap = seen * min(1.0, seen / last_gap) / max(estimate, seen, 1e-300)
        if state.epochs >= 3 and seen > slow * last_gap:
            state.ease()
            slow = np.inf
        last_gap = max(seen, 1e-300)
        if seen < least_seen / 2:
            # Steady progress earns more time, since the alternative to a hinge's dual is so much slower.
            least_seen, idle, patience = seen, 0.0, min(1.25 * patience, most_patience)
        if gap > try_below and idle <= patience:
            objective = min(objective, max(estimate, seen))
            yield Step(state.point(), problem.penalty.scale * objective)
            continue
        point, objective, proved = state.prove()
        yield Step(point, problem.penalty.scale * objective, proved)
        try_below = gap * min(max(tolerance / max(proved, 1e-300), 0.1), 0.7)
        if proved < 1e-14:
            break
    return state.point()
