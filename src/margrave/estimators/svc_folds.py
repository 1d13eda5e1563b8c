"""Kernel SVMs for every fold and every C, from one kernel matrix."""

from collections.abc import Sequence

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.estimators.folds import Fold
from margrave.estimators.svc_task import KernelTask
from margrave.problems.kernel.dual import UNBOUNDED
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.stored import StoredGram
from margrave.runtime.threads import row_ranges
from margrave.scoring.kernel import pair_outputs, summed_terms
from margrave.solvers.driver import Stopping
from margrave.solvers.kernel.solve import Fit
from margrave.solvers.kernel.storing import SMALL_MATRIX
from margrave.solvers.kernel.warm_start import with_larger_penalties

# Coefficients with a larger norm than this, in feature space, would carry float32 rounding into the third digit.
_ROUGH_NORM = 1e4
# Up to this many points, float32 saves too little to give up an exact finish.
_FEW_POINTS = 512


class FoldFitter:
    def __init__(self, task: KernelTask, gram: Gram) -> None:
        self.task, count = task, len(gram)
        self.steering = gram if count <= _FEW_POINTS else gram.rough()
        if self.steering.worth_storing(count) or (count <= SMALL_MATRIX and not isinstance(gram, StoredGram)):
            self.steering = StoredGram.of(self.steering, np.arange(count))
        self.gram = self.steering if self.steering.dtype == np.float64 else gram

    def fit(self, folds: Sequence[Fold], Cs: Floats, stopping: Stopping) -> tuple[Floats, Floats]:
        """Tables (folds, Cs, lines, points) and intercepts (folds, Cs, outputs). `Cs` must rise."""
        task, tables, intercepts = self.task, [], []
        weights = np.array([task.distinct.totals(task.data.weights, fold.train) for fold in folds])
        duals = task.duals(weights, Cs[0])
        for previous, C in zip([Cs[0], *Cs], Cs, strict=False):
            if previous < C:
                duals = with_larger_penalties(duals, C / previous) if C < UNBOUNDED else task.duals(weights, C)
            fit = Fit(self.gram, duals, stopping, self.steering, prove=False)
            fit.run()
            tables.append(task.tables(weights, fit.models.coef))
            intercepts.append(fit.models.intercepts.reshape(len(folds), -1))
        return np.stack(tables, axis=1), np.stack(intercepts, axis=1)

    def held_out_scores(self, C: float, stopping: Stopping) -> Floats:
        """(rows, outputs), each from the calibration fold that held the row out. NaN where none did."""
        folds, point_of = self.task.calibration_folds(), self.task.distinct.point_of
        scores, fold_of = np.full((len(self.gram), self.task.n_problems), np.nan), np.full(len(self.gram), -1)
        if folds:
            tables, intercepts = self.fit(folds, np.array([C], np.float64), stopping)
            for number, fold in enumerate(folds):
                fold_of[point_of[fold.test]] = number
            # On a few points, scoring each under every fold's model takes less time than a call for each fold.
            for part in row_ranges(len(folds), len(folds) if len(self.gram) <= _FEW_POINTS else 1):
                points = np.flatnonzero((fold_of >= part.start) & (fold_of < part.stop))
                found = self.scores(tables[part, 0], intercepts[part, 0], points)
                scores[points] = found[np.arange(len(points)), fold_of[points] - part.start]
        return scores[point_of]

    def scores(self, tables: Floats, intercepts: Floats, points: Ints) -> Floats:
        """(points, models, outputs), from one pass over the support vectors of all the models."""
        task, count = self.task, len(tables)
        size = np.sqrt((tables**2).sum(axis=2).max()) * np.mean(self.gram.radii**2)
        gram = self.steering if isinstance(self.steering, StoredGram) and size < _ROUGH_NORM else self.gram
        used = tables.any(axis=(0, 1))
        groups = [(used, np.arange(task.n_problems))]
        if task.scheme == "ovo":
            groups = [(used & (task.codes == k), own) for k, own in enumerate(pair_outputs(len(task.data.classes)))]
        firsts = task.n_problems * np.arange(count)[:, None]  # each model's first output
        lines = tables.reshape(-1, len(task.codes))
        terms = ((np.flatnonzero(own), (firsts + outputs).ravel(), lines[:, own]) for own, outputs in groups)
        scores = summed_terms(gram, points, terms, intercepts.size)
        scores += intercepts.ravel()
        return scores.reshape(len(points), count, -1)
