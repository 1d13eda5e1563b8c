"""Proximal Newton on a working set of columns, for smooth losses with an L1 or elastic-net penalty.

Each step minimises a quadratic model of the loss plus the exact penalty, over the non-zero columns and those that
most want to join them (Lee, Sun and Saunders 2014).
"""

import itertools
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.problem import Evaluation, LinearProblem, Point
from margrave.solvers.driver import Step
from margrave.solvers.linear.conjugate_gradient import Operator
from margrave.solvers.linear.costs import drawn_size
from margrave.solvers.linear.damping import Damping
from margrave.solvers.linear.lasso import minimise_model
from margrave.solvers.linear.line_search import descend
from margrave.solvers.linear.proof import Prover
from margrave.solvers.linear.quadratic_models import QuadraticModel, quadratic_model
from margrave.solvers.linear.stalling import Stall

_LEAST_NEWCOMERS = 100
_ROWS_PER_COLUMN = 12
_STEPS_BEFORE_CARE = 20


def proximal_newton(problem: LinearProblem, here: Evaluation, tolerance: float) -> Iterator[Step[Point]]:
    rows, loss, penalty = problem.rows, problem.loss, problem.penalty
    prover, stall = Prover(problem, tolerance), Stall()
    growth, damping, predicted = 1.0, Damping(), here.value
    for count in itertools.count():
        columns = _working_set(problem, here)
        kept = np.append(columns, rows.n_columns)
        size = drawn_size(problem, growth * max(_ROWS_PER_COLUMN * rows.n_columns, 5000))
        sample, curvature = rows.sample(loss, here.fit, size)
        hessian = Hessian(sample, loss, damping.applied(loss, curvature), penalty.l2)
        model = quadratic_model(
            hessian,
            columns,
            partial(_likely_columns, here, len(columns)),
            precise=growth > 8 or count > _STEPS_BEFORE_CARE,
        )

        start, previous = here.coefficients[kept], predicted
        target = minimise_model(model, start, here.gradient[kept], penalty.l1, fine=0 < damping.remaining < 1e-5)
        if loss.outputs > 1:
            # A softmax ignores a shift common to all classes, so only the penalty has a say in it.
            target[:-1] -= penalty.best_shift(target[:-1])
            target[-1] += (start[-1] - target[-1]).mean()
        step = np.zeros_like(here.coefficients)
        step[kept] = start - target
        predicted = float(np.vdot(here.gradient, step) + penalty.l1 * (np.abs(start[:-1]) - np.abs(target[:-1])).sum())
        # The zeros are part of the answer, so wait for them to settle.
        zeros_move = (
            problem.exact_coefficients
            and ((start == 0) != (target == 0)).any()
            and predicted > 1e-4 * tolerance * here.value
        )
        solve, times = _on_support(model, kept, start)
        yield prover.step(here, step, np.inf if zeros_move else predicted, sample, solve, times)

        there = None if stall.seen(here.value, predicted) else descend(problem, here, step, predicted)
        if there is None:
            yield prover.step(here, None, 0.0, sample, solve)
            return
        del model, solve, times
        if 0.05 * previous < predicted < 1e-3 * here.value:
            growth *= 2
        damping.learn(here.value, there.value, predicted)
        here = there


def _working_set(problem: LinearProblem, here: Evaluation) -> Ints:
    used = np.asarray(here.coefficients[:-1].any(axis=1))
    excess = np.abs(here.gradient[:-1]).max(axis=1) - problem.penalty.l1
    newcomers = np.flatnonzero((excess > 0) & ~used)
    room = max(_LEAST_NEWCOMERS, 3 * int(used.sum()))
    if len(newcomers) > room:
        spread = np.sqrt(problem.frame.scales.variance[newcomers]) + 1e-150
        newcomers = newcomers[np.argpartition(excess[newcomers] / spread, -room)[-room:]]
    used[newcomers] = True
    used[excess.argmax()] = True
    return np.flatnonzero(used)


def _likely_columns(here: Evaluation, count: int) -> Ints:
    pulls = np.abs(here.gradient[:-1]).max(axis=1)
    count = min(len(pulls), count + count // 2 + _LEAST_NEWCOMERS)
    return np.argpartition(pulls, -count)[-count:]


def _on_support(model: QuadraticModel, kept: Ints, coefficients: Floats) -> tuple[Operator, Operator]:
    """The model's inverse and product on the non-zero coefficients, each built only if a proof asks for it."""
    free = coefficients != 0
    free[-1] = True

    def among_all(build: Callable[[], Operator], values: Floats) -> Floats:
        result = np.zeros_like(values)
        result[kept] = build()(values[kept])
        return result

    inverse, product = cache(partial(model.inverse_on, free, deflated=True)), cache(partial(model.times_on, free))
    return partial(among_all, inverse), partial(among_all, product)
