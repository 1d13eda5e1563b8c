"""The linear kernel, which on all but small problems the linear solver fits far faster than any kernel solver could."""

import math
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.estimators.inputs import TrainingSet
from margrave.estimators.linear import Solutions
from margrave.estimators.linear_search import scores_of
from margrave.estimators.linear_svc import LinearSVC, LinearSVM
from margrave.estimators.linear_svc_cv import LinearSVCCV
from margrave.estimators.linear_task import LinearTask
from margrave.estimators.multiclass import binary_problems
from margrave.estimators.svc_task import cells, machine_of_rows
from margrave.matrices.device import is_device_array, to_host
from margrave.problems.kernel.function import Kernel
from margrave.scoring.kernel import KernelMachine
from margrave.scoring.scorer import Scheme
from margrave.solvers.kernel.small import LARGEST

_MOST_ROWS = 4096
# On more rows than this, one problem with few columns is solved sooner by the linear solver.
_TALL = 512
_FEW_COLUMNS = 256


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

    def expansion(self, C: float) -> KernelMachine:
        data, scheme = self.data, self.task.scheme
        outputs = cells(data.codes, len(data.classes), scheme)[0]
        table, rows = np.zeros(outputs.T.shape), np.arange(len(outputs))
        for output, problem in enumerate(binary_problems(data.codes, len(data.classes), scheme)):
            point, own = self.solutions[output].point, rows[problem.rows]
            multipliers = point.multipliers
            if multipliers is None:  # The fit was cut short, so the rows inside the margin stand in.
                inside = problem.signs * scores_of(self.task, [point])[own, 0] < 1
                multipliers = problem.signs * data.weights[own] * inside
            table[(outputs[own] == output).argmax(axis=1), own] = multipliers * (1.0 if math.isinf(C) else C)
        used = np.flatnonzero(table.any(axis=0))
        return machine_of_rows(data, scheme, Kernel("linear"), to_host(data.X), used, table[:, used], self.intercept_)


class LinearKernelSVC(KeepsMultipliers, LinearSVC):
    pass


class LinearKernelSVCCV(KeepsMultipliers, LinearSVCCV):
    pass
