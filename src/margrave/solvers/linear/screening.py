"""An L1 path over many columns, solved on the few that are likely to be used."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from margrave.arrays import Bools, Floats
from margrave.problems.linear.penalty import largest_by_column
from margrave.problems.linear.problem import LinearProblem, Point
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.driver import Step
from margrave.solvers.linear.column_source import ColumnSource
from margrave.solvers.linear.proximal_newton import proximal_newton

# Columns that pull with this share of what makes one likely come along, so that one selection serves several fits.
_FORESIGHT = 0.8
# More columns than this share are not worth selecting.
_MOST_COLUMNS = 0.3


class Screen:
    """Remembers how hard each column pulled at the last solution of a path."""

    def __init__(self, rows: LocalRows) -> None:
        self._rows, self._chosen = rows, np.zeros(rows.n_columns, bool)
        self._narrow, self._source = rows, ColumnSource()
        self._pulls: Floats | None = None
        self._l1 = 0.0

    def steps(self, problem: LinearProblem, start: Point, tolerance: float) -> Iterator[Step[Point]]:
        coefficients = problem.starting_coefficients(start)
        if self._choose(problem.penalty.l1, coefficients):
            kept = np.append(np.flatnonzero(self._chosen), -1)
            narrow = replace(problem, rows=self._narrow, penalty=problem.penalty.on_columns(kept[:-1]))
            for step in proximal_newton(narrow, narrow.evaluate(coefficients[kept]), tolerance, self._source):
                coefficients[kept] = step.point.coefficients
                if step.gap <= tolerance and step.settled:
                    break
                yield Step(problem.point(coefficients.copy()), step.objective)
            if step.gap <= tolerance and self._proves_others_unused(problem, step):
                yield replace(step, point=problem.point(coefficients.copy()))
            start = problem.point(coefficients)
        for step in proximal_newton(problem, problem.evaluate_start(start), tolerance):
            if step.gap <= tolerance and step.point.fit is not None:
                self._pulls, self._l1 = problem.penalty.pulls(step.point.fit.gradient), problem.penalty.l1
            yield step

    def _choose(self, l1: float, coefficients: Floats) -> bool:
        """By the strong rule (Tibshirani et al. 2012). False if that leaves too many columns."""
        if self._pulls is None:
            return False
        used: Bools = largest_by_column(coefficients) > 0
        threshold = l1 - abs(self._l1 - l1)
        if self._chosen.any() and self._chosen[used | (self._pulls > threshold)].all():
            return True
        chosen = used | (self._pulls > _FORESIGHT * threshold)
        chosen[self._pulls.argmax()] = True
        if chosen.mean() > _MOST_COLUMNS:
            return False
        self._chosen, self._source = chosen, ColumnSource()
        self._narrow = self._rows.with_columns(np.flatnonzero(chosen)).packed()
        return True

    def _proves_others_unused(self, problem: LinearProblem, step: Step[Point]) -> bool:
        """The gap bounds how far the slopes are from those at the narrow problem's optimum (Ndiaye et al. 2017).

        If no other column can pull harder than the penalty there, it is the optimum on all columns too.
        """
        frame, loss, penalty = self._rows.frame, problem.loss, problem.penalty
        assert frame is not None
        slopes = self._narrow.slopes_and_curvature(loss, step.point.coefficients)[0]
        distance = math.sqrt(2 * loss.smoothness * step.gap * step.objective / penalty.scale * frame.total_weight)
        error = distance * np.sqrt(frame.scales.variance + 1e-15 * frame.scales.centre**2)
        self._pulls, self._l1 = penalty.pulls(self._rows.design.transposed_times(slopes), error), penalty.l1
        return bool((self._pulls[~self._chosen] <= penalty.l1).all())
