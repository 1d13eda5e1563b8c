"""The hinge on many rows, solved on the few that lie near the margin.

A hinge with a rounded corner, solved ever more sharply, shows which rows those are. The others are merged into their
centroids, by class and by side. The hinge of a centroid is at most the mean hinge of its rows, so the small problem's
optimum is a lower bound on the whole's, and equals it once no merged row changes side (Portnoy and Koenker 1997).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.matrices.storage import extended
from margrave.problems.certificate import relative_gap
from margrave.problems.linear.losses import Hinge
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.driver import Step, Stopping, drive
from margrave.solvers.linear.rough import Solver, roughly

_WIDEST, _SHARPENING = 0.7, 5
_MOST_KEPT = 0.4
_NEAR, _GROUPS = 4, 4


def near_margin(
    problem: LinearProblem,
    start: Point | None,
    tolerance: float,
    size: float,
    solve_smooth: Solver,
    solve_small: Solver,
) -> Iterator[Step[Point]]:
    """`size` is how many rows to keep at first."""
    rows, penalty = problem.rows, problem.penalty
    softness = _WIDEST if start is None else _WIDEST / _SHARPENING
    before = rows.count
    while True:
        smooth = replace(problem, loss=Hinge(softness, 1.0))
        start = roughly(solve_smooth(smooth, start, 0.0), 2e-3 * softness)
        coefficients = start.measured_from(problem.frame.origin)
        losses, in_corner = rows.total(partial(_loss_and_corner, coefficients, softness))
        best = Step(start, penalty.scale * (losses + penalty.value(coefficients)))
        yield best
        # Rows that stay in a narrowing corner lie on the margin itself, and must all be kept.
        if in_corner <= 0.7 * size or (softness < 0.2 and in_corner > 0.7 * before):
            break
        before, softness = in_corner, softness / _SHARPENING

    split, bound = _Split((coefficients,), softness / 2, max(size, 1.4 * in_corner) / rows.count), 0.0
    while split.share < _MOST_KEPT or not isinstance(rows, LocalRows):
        small = replace(problem, rows=rows.gather(split.reduced))
        solution = drive(solve_small(small, start, tolerance / 4), Stopping(tolerance / 4))
        bound = max(bound, solution.certificate.objective * (1 - solution.certificate.gap))
        coefficients = solution.point.measured_from(problem.frame.origin)
        losses, _ = rows.total(partial(_loss_and_corner, coefficients, softness))
        objective = penalty.scale * (losses + penalty.value(coefficients))
        improved = objective <= best.objective * (1 + tolerance / 4)
        if improved:
            best = Step(split.expanded(problem, solution.point), objective)
        settled = best.point.multipliers is not None or not isinstance(rows, LocalRows)
        yield Step(best.point, best.objective, relative_gap(best.objective, bound), settled)
        if split.share >= 1:
            return
        # Rows that changed side join the kept ones. After a wild answer they would be too many to tell anything.
        tried = (*split.points, coefficients) if objective < 1.1 * best.objective else split.points
        split = replace(split, points=tried, share=split.share * (1.2 if improved else 2))
    yield from solve_small(problem, start, tolerance)


@dataclass(frozen=True)
class _Split:
    """Keeps the `share` of rows whose slack at the first point is nearest `middle`, and any that later points move."""

    points: tuple[Floats, ...]
    middle: float
    share: float

    def groups(self, rows: LocalRows) -> Ints:
        """0 to 3 for rows to merge, by class and side; `_NEAR` for those to keep."""
        slacks = 1 - rows.targets[:, None] * rows.scores(np.hstack(self.points))
        inside = slacks[:, 0] > self.middle
        # Rows in rare columns move further than others for the same change in the objective.
        distances = np.where(rows.weights > 0, np.abs(slacks[:, 0] - self.middle) / np.sqrt(rows.leverage), np.inf)
        groups = 2 * inside + (rows.targets > 0)
        if rows.count:
            kept = min(rows.count, int(self.share * rows.count) + 1)
            groups[np.argpartition(distances, kept - 1)[:kept]] = _NEAR
        groups[((slacks[:, 1:] > 0) != inside[:, None]).any(axis=1)] = _NEAR
        groups[rows.weights == 0] = 0
        return groups

    def reduced(self, rows: LocalRows) -> LocalRows:
        groups, design = self.groups(rows), rows.design
        totals = np.bincount(groups, rows.weights, _GROUPS + 1)[:_GROUPS]
        merged = np.flatnonzero(totals)
        members = (groups[:, None] == merged) * rows.weights[:, None] / totals[merged]
        centroids = (
            design.transposed_times(members)[:-1].T + design.centre if len(merged) else np.empty((0, rows.n_columns))
        )
        near = np.flatnonzero(groups == _NEAR)
        matrix = extended(design.matrix.rows(near), centroids)
        signs, weights = (
            np.append(rows.targets[near], 2.0 * (merged % 2) - 1),
            np.append(rows.weights[near], totals[merged]),
        )
        offsets = None if rows.offsets is None else np.vstack([rows.offsets[near], members.T @ rows.offsets])
        return LocalRows(replace(design, matrix=matrix), signs, weights, rows.frame, offsets=offsets)

    def expanded(self, problem: LinearProblem, point: Point) -> Point:
        """The small problem's point, with a multiplier for each row of the whole if those are in this process."""
        rows = problem.rows
        if not isinstance(rows, LocalRows) or point.multipliers is None:
            return replace(point, multipliers=None)
        groups = self.groups(rows)
        near, totals = groups == _NEAR, np.bincount(groups, rows.weights, _GROUPS + 1)
        merged, rates = np.flatnonzero(totals[:_GROUPS]), np.zeros(_GROUPS + 1)
        rates[merged] = point.multipliers[np.count_nonzero(near) :] / totals[merged]
        multipliers = rates[groups] * rows.weights
        multipliers[near] = point.multipliers[: np.count_nonzero(near)]
        return replace(point, multipliers=multipliers)


def _loss_and_corner(coefficients: Floats, softness: float, rows: LocalRows) -> tuple[float, int]:
    slacks = np.maximum(1 - rows.targets * rows.scores(coefficients)[:, 0], 0)
    return float(rows.weights @ slacks), int(np.count_nonzero((slacks > 0) & (slacks < softness) & (rows.weights > 0)))
