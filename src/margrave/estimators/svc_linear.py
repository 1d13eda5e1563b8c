"""The linear kernel, which the linear solver fits far faster than any kernel solver could."""

import math
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.estimators.linear import Solutions
from margrave.estimators.linear_search import scores_of
from margrave.estimators.linear_svc import LinearSVC, LinearSVM
from margrave.estimators.linear_svc_cv import LinearSVCCV
from margrave.estimators.linear_task import LinearTask
from margrave.estimators.multiclass import binary_problems
from margrave.estimators.svc_task import cells, machine_of_rows
from margrave.matrices.device import to_host
from margrave.problems.kernel.function import Kernel
from margrave.scoring.kernel import KernelMachine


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
