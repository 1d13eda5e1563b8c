"""Kernel SVMs for every fold and every C, from one kernel matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.estimators.folds import Fold
from margrave.estimators.svc_task import KernelTask
from margrave.problems.kernel.dual import UNBOUNDED, Primal
from margrave.problems.kernel.gram import Gram
from margrave.runtime.threads import run_all
from margrave.scoring.kernel import pair_outputs
from margrave.solvers.driver import Stopping
from margrave.solvers.kernel.solve import solve
from margrave.solvers.kernel.warm_start import with_larger_penalties

# Coefficients with a larger norm than this, in feature space, would carry float32 rounding into the third digit.
_ROUGH_NORM = 1e4


@dataclass(frozen=True)
class FoldModels:
    coef: Floats  # (Cs, rows of a machine's coef, points)
    intercept: Floats  # (Cs, outputs)


class FoldFitter:
    def __init__(self, task: KernelTask, gram: Gram) -> None:
        self.task, self.gram = task, gram
        self.steering = _kept(gram.rough(), np.arange(len(gram)))

    def fit(self, folds: Sequence[Fold], Cs: Floats, stopping: Stopping) -> Iterator[FoldModels]:
        """`Cs` must rise."""
        task = self.task
        weights = [task.distinct.totals(task.data.weights, fold.train) for fold in folds]

        def fit_problem(problem: tuple[Ints, Floats]) -> list[tuple[Ints, list[Primal]]]:
            steering = _kept(self.steering, problem[0])
            return run_all(lambda own: self._path(steering, problem, own, Cs, stopping), weights)

        for paths in zip(*run_all(fit_problem, task.problems), strict=True):
            points = [own for own, _ in paths]
            by_C = list(zip(*(primals for _, primals in paths), strict=True))
            yield FoldModels(
                np.array([task.coef(points, primals) for primals in by_C]),
                np.array([[primal.intercept for primal in primals] for primals in by_C]),
            )

    def scores(self, models: FoldModels, points: Ints) -> Floats:
        """(points, Cs, outputs), from one pass over the support vectors of all the models."""
        task, n_Cs = self.task, len(models.coef)
        size = np.linalg.norm(models.coef, axis=2).max() * np.mean(self.gram.radii**2)
        gram = self.steering if size < _ROUGH_NORM else self.gram
        used = models.coef.any(axis=(0, 1))
        groups = [(used, np.arange(len(task.problems)))]
        if task.scheme == "ovo":
            groups = [(used & (task.codes == k), own) for k, own in enumerate(pair_outputs(len(task.data.classes)))]
        scores = np.tile(models.intercept, (len(points), 1, 1))
        for members, outputs in groups:
            coef = models.coef[:, :, members].reshape(n_Cs * len(outputs), -1).T
            scores[:, :, outputs] += gram.product(points, np.flatnonzero(members), coef).reshape(len(points), n_Cs, -1)
        return scores

    def _path(
        self, steering: Gram, problem: tuple[Ints, Floats], weights: Floats, Cs: Floats, stopping: Stopping
    ) -> tuple[Ints, list[Primal]]:
        dual, primals = self.task.dual(problem, Cs[0], weights), []
        for previous, C in zip([Cs[0], *Cs], Cs, strict=False):
            dual = with_larger_penalties(dual, C / previous) if C < UNBOUNDED else self.task.dual(problem, C, weights)
            primals.append(solve(self.gram, dual, stopping, steering, prove=False).point)
        return dual.points, primals


def _kept(gram: Gram, points: Ints) -> Gram:
    return gram.stored(points) if gram.worth_storing(len(points)) else gram
