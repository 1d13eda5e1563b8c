"""The linear kernel, which on all but small problems the linear solver fits far faster than any kernel solver could."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints, Labels
from margrave.estimators.inputs import TrainingSet
from margrave.estimators.linear import Solutions
from margrave.estimators.linear_search import scores_of
from margrave.estimators.linear_svc import LinearSVC, LinearSVM
from margrave.estimators.linear_svc_cv import LinearSVCCV
from margrave.estimators.linear_task import LinearTask
from margrave.estimators.multiclass import binary_problems
from margrave.estimators.svc_task import cells, machine_of_rows
from margrave.matrices.device import is_device_array
from margrave.problems.kernel.function import Kernel
from margrave.scoring.kernel import KernelMachine
from margrave.scoring.scorer import Scheme
from margrave.solvers.kernel.small import LARGEST

_MOST_ROWS = 4096
# On more rows than this, one problem with few columns is solved sooner by the linear solver.
_TALL = 512
_FEW_COLUMNS = 256
_MOST_POLISHED_ENTRIES = 1 << 16


def suits_tiles(data: TrainingSet, multi_class: Scheme) -> bool:
    """Whether every two-class problem fits one tile of a small kernel matrix, and is solved sooner there."""
    counts = np.sort(np.bincount(data.codes))
    largest = counts[-2:].sum() if multi_class == "ovo" else counts.sum()
    limit = _TALL if len(counts) == 2 and data.X.shape[1] < _FEW_COLUMNS else LARGEST
    return bool(largest <= limit and counts.sum() <= _MOST_ROWS and not is_device_array(data.X))


class KeepsMultipliers(LinearSVM):
    """A linear SVM that can also give its model as a sum over support vectors."""

    @classmethod
    def like(cls, estimator: Any) -> Any:
        """With the hinge, and every parameter that it shares with `estimator`."""
        own = cls().get_params()
        shared = {name: value for name, value in estimator.get_params(deep=False).items() if name in own}
        return cls(**shared | {"loss": "hinge"})

    def _finish_svm(self, task: LinearTask, solutions: Solutions, held_out: Floats | None) -> None:
        assert task.local is not None
        super()._finish_svm(task, solutions, held_out)
        self.task, self.data, self.solutions = task, task.local, solutions

    def _keep_weightless(self, classes: Labels) -> None:
        """That is left to the estimator that adopts this fit."""

    def expansion(self, C: float) -> KernelMachine:
        data, scheme, X = self.data, self.task.scheme, self.data.on_host()
        outputs = cells(data.codes, len(data.classes), scheme)[0]
        table, rows = np.zeros(outputs.T.shape), np.arange(len(outputs))
        for output, problem in enumerate(binary_problems(data.codes, len(data.classes), scheme)):
            point, own = self.solutions[output].point, rows[problem.rows]
            multipliers = point.multipliers
            if multipliers is None:  # The fit was cut short, so the rows inside the margin stand in.
                inside = problem.signs * scores_of(self.task, [point])[own, 0] < 1
                multipliers = problem.signs * data.weights[own] * inside
            own, dual = own[multipliers != 0], multipliers[multipliers != 0] * (1.0 if math.isinf(C) else C)
            dual = _feasible(dual, C * data.weights[own], X, own, self.coef_[output])
            table[(outputs[own] == output).argmax(axis=1), own] = dual
        used = np.flatnonzero(table.any(axis=0))
        return machine_of_rows(data, scheme, Kernel("linear"), X, used, table[:, used], self.intercept_)


def _feasible(dual: Floats, limits: Floats, X: Features, rows: Ints, coef: Floats) -> Floats:
    """Multipliers that sum to 0 and, as nearly as the free ones allow, weight their `rows` of X to `coef`.

    The solver's are only as exact as the objective needs, and C multiplies their error.
    """
    signs, room = np.sign(dual), np.minimum(np.abs(dual), limits - np.abs(dual))
    free = room > 0
    if 0 < np.count_nonzero(free) * X.shape[1] <= _MOST_POLISHED_ENTRIES:
        vectors = X[rows[free]].toarray() if sp.issparse(X) else X[rows[free]]
        centre, weights = vectors.mean(axis=0, dtype=np.float64), np.sqrt(room[free])
        system = np.vstack([(vectors - centre).T, np.ones(len(vectors))]) * weights
        wanted = np.append(coef - dual @ X[rows] + dual.sum() * centre, -dual.sum())
        sizes = np.abs(system).max(axis=1)
        used = sizes > 0
        dual[free] += weights * np.linalg.lstsq(system[used] / sizes[used, None], wanted[used] / sizes[used])[0]
        dual = signs * np.clip(signs * dual, 0, limits)
    excess = math.fsum(dual)
    heavier = dual * excess > 0
    if abs(dual[heavier & free].sum()) > abs(excess):
        heavier &= free
    if excess:
        dual[heavier] *= 1 - excess / dual[heavier].sum()
    return dual


class LinearKernelSVC(KeepsMultipliers, LinearSVC):
    pass


class LinearKernelSVCCV(KeepsMultipliers, LinearSVCCV):
    pass
