"""One step of proximal Newton: a quadratic model of the loss around a point, plus the exact penalty."""

from functools import cached_property

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.problems.linear.penalty import Penalty
from margrave.problems.linear.problem import Evaluation
from margrave.problems.linear.rows import LocalRows
from margrave.solvers.linear.conjugate_gradient import Operator
from margrave.solvers.linear.lasso import QuadraticModel


class PenalisedModel:
    """`model` is the Hessian of `sample` on the working set of `columns`. Steps are over all columns."""

    def __init__(
        self, model: QuadraticModel, sample: LocalRows, columns: Ints, here: Evaluation, penalty: Penalty
    ) -> None:
        penalty = penalty.on_columns(columns)
        self._model, self.sample, self._penalty = model, sample, penalty
        self._kept, self._shape = np.append(columns, -1), here.coefficients.shape
        self._start, self._gradient = start, gradient = here.coefficients[self._kept], here.gradient[self._kept]
        self._target = target = model.minimise(start, gradient, penalty)
        if self._shape[1] > 1:
            # A softmax ignores a shift common to all classes, so only the penalty has a say in it.
            target[:] = penalty.moved(
                target, np.vstack([penalty.best_shift(target[:-1]), (target[-1] - start[-1]).mean()])
            )
        self.step = self._among_all(start - target)
        self.predicted = float(np.vdot(gradient, start - target)) - penalty.l1_rise(start, target)
        self.moves_support = bool((penalty.support(start) != penalty.support(target)).any())

    def exact_step(self, slack: float) -> Floats:
        """`step`, carried on until the model's slopes are off by `slack` at most."""
        gradient = self._model.move(self._start, self._gradient, self._target, self._penalty)[1]
        target = self._model.minimise(self._target, gradient, self._penalty, slack)
        return self._among_all(self._start - target)

    def solve(self, residual: Floats) -> Floats:
        """Roughly inverts the model on the penalty's support."""
        return self._among_all(self._inverse(residual[self._kept]))

    @cached_property
    def _inverse(self) -> Operator:
        return self._model.inverse_on(self._penalty.support(self._start))

    def _among_all(self, values: Floats) -> Floats:
        result = np.zeros(self._shape)
        result[self._kept] = values
        return result
