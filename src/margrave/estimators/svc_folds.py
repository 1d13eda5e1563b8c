"""Kernel SVMs for every fold and every C, from one kernel matrix."""

from collections.abc import Sequence

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.estimators.folds import Fold
from margrave.estimators.svc_task import KernelTask
from margrave.problems.kernel.dual import UNBOUNDED
from margrave.problems.kernel.gram import Gram, StoredGram
from margrave.scoring.kernel import pair_outputs
from margrave.solvers.driver import Stopping
from margrave.solvers.kernel.solve import Fit
from margrave.solvers.kernel.warm_start import with_larger_penalties

# Coefficients with a larger norm than this, in feature space, would carry float32 rounding into the third digit.
_ROUGH_NORM = 1e4
# Up to this many points, float32 saves too little to give up an exact finish.
_FEW_POINTS = 512


class FoldFitter:
    def __init__(self, task: KernelTask, gram: Gram) -> None:
        self.task, self.gram = task, gram
        self.steering = gram if len(gram) <= _FEW_POINTS else gram.rough()
        if self.steering.worth_storing(len(gram)):
            self.steering = self.steering.stored(np.arange(len(gram)))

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

    def scores(self, tables: Floats, intercepts: Floats, points: Ints) -> Floats:
        """(points, models, outputs), from one pass over the support vectors of all the models."""
        task, count = self.task, len(tables)
        size = np.sqrt((tables**2).sum(axis=2).max()) * np.mean(self.gram.radii**2)
        gram = self.steering if isinstance(self.steering, StoredGram) and size < _ROUGH_NORM else self.gram
        used = tables.any(axis=(0, 1))
        groups = [(used, np.arange(task.n_problems))]
        if task.scheme == "ovo":
            groups = [(used & (task.codes == k), own) for k, own in enumerate(pair_outputs(len(task.data.classes)))]
        scores = np.tile(intercepts, (len(points), 1, 1))
        for members, outputs in groups:
            coef = tables[:, :, members].reshape(count * len(outputs), -1).T
            scores[:, :, outputs] += gram.product(points, np.flatnonzero(members), coef).reshape(len(points), count, -1)
        return scores
