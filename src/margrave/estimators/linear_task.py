"""Training data as the problems of a linear model: one for two classes or a softmax, else several."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from margrave.arrays import Floats, Labels
from margrave.errors import InputError
from margrave.estimators.counts import by_class, counted_set
from margrave.estimators.inputs import TrainingSet, training_set
from margrave.estimators.multiclass import binary_problem, problem_count, scheme_of
from margrave.estimators.offsets import checked_offsets
from margrave.problems.linear.losses import Binomial, Loss, Softmax
from margrave.problems.linear.problem import Point
from margrave.problems.linear.rows import LocalRows, Rows
from margrave.runtime.partitions import Partitions, is_dask
from margrave.runtime.threads import limits, run_all
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Scheme
from margrave.solvers.driver import Listener

# Nanoseconds a pass. Below this, threads would only queue for the interpreter.
_WORTH_THREADS = 1.5e5


@dataclass(frozen=True)
class LinearTask:
    rows: Rows  # with class codes, or a 0/1 matrix of labels, as targets
    classes: Labels
    class_weights: Floats  # 0 for a class that is there only to be the second
    caller_classes: Labels
    scheme: Scheme
    local: TrainingSet | None  # None for partitions
    has_offset: bool = False
    has_trials: bool = False  # The targets are then shares of successes.
    is_fold: bool = False
    listeners: tuple[Listener, ...] = ()

    @classmethod
    def of(
        cls, estimator: Any, X: Any, y: Any, sample_weight: Any, multi_class: Scheme, offset: Any, trials: Any = None
    ) -> LinearTask:
        if isinstance(X, Partitions) or is_dask(X):
            from margrave.estimators.partitioned_inputs import partitioned_rows

            rows, classes, per_class, given = partitioned_rows(estimator, X, y, sample_weight, offset, trials)
            scheme: Scheme = "binary" if len(classes) == 2 else multi_class
            task = cls(rows, classes, per_class, given, scheme, None)
        elif trials is not None:
            task = cls.in_memory(
                counted_set(estimator, X, y, sample_weight, trials), multi_class, estimator.fit_intercept
            )
        else:
            # The solvers' first pass finds NaN and infinity.
            data = training_set(estimator, X, y, sample_weight, multilabel=estimator._multilabel, check_finite=False)
            task = cls.in_memory(data, multi_class, estimator.fit_intercept)
        if estimator.bounds is not None and len(task.classes) < len(task.caller_classes):
            raise InputError("bounds could not hold for a class of weight 0. Drop its rows.")
        return (task if trials is None else replace(task, has_trials=True))._with_offset(offset)

    def _with_offset(self, offset: Any) -> LinearTask:
        """Partitions hold theirs already."""
        if offset is None:
            return self
        if self.scheme == "ovo" or len(self.classes) < len(self.caller_classes):
            raise InputError("offset needs a score for each class: not multi_class='ovo', nor a class of weight 0.")
        rows, data = self.rows, self.local
        if isinstance(rows, LocalRows) and data is not None:
            outputs = 1 if self.scheme == "binary" else len(self.classes)
            rows = replace(rows, offsets=checked_offsets(offset, data.caller_rows, outputs)[data.rows])
        return replace(self, rows=rows, has_offset=True)

    @classmethod
    def in_memory(cls, data: TrainingSet, multi_class: Scheme, has_intercept: bool) -> LinearTask:
        rows = LocalRows.of(data.X, data.codes, data.weights, has_intercept)
        scheme = scheme_of(data.codes, len(data.classes), multi_class)
        return cls(rows, data.classes, data.class_weights, data.caller_classes, scheme, data)

    @property
    def n_problems(self) -> int:
        return problem_count(len(self.classes), self.scheme)

    def loss(self, two_class_loss: Loss) -> Loss:
        if self.has_trials:
            return Binomial()
        return Softmax(len(self.classes)) if self.scheme == "softmax" else two_class_loss

    def shared(self) -> LinearTask:
        """With what several problems on these rows would each work out done once."""
        rows = self.rows.centred()
        if isinstance(rows, LocalRows):
            rows = replace(rows, known_leverage=rows.leverage)
        return replace(self, rows=rows)

    def problem_rows(self, number: int) -> Rows:
        if self.scheme == "softmax":
            return self.rows
        return self.rows.changed(partial(_two_classes, len(self.classes), self.scheme, number), self.rows.frame)

    def run[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Spreads many fits over the cores. The odd ones out are run in turn, and each uses all cores."""
        items = list(items)
        spread = len(items) >= 4 and self.local is not None and self.rows.pass_cost > _WORTH_THREADS
        together = len(items) - len(items) % min(limits().threads(), len(items)) if spread else 0
        return run_all(function, items[:together]) + [function(item) for item in items[together:]]

    def training_set(self) -> TrainingSet:
        """For partitions, it brings the labels and weights, but not X, into this process."""
        if self.local is not None:
            return self.local
        codes, weights = map(np.concatenate, zip(*self.rows.each(_targets_and_weights), strict=True))
        count, per_class = len(codes), self.class_weights
        own = 1 / per_class @ by_class(codes, weights) if self.has_trials else weights / per_class[codes]
        X, rows = np.empty((count, 0)), np.arange(count)
        return TrainingSet(X, codes, self.classes, weights, own, per_class, rows, count, self.caller_classes)


def machine_of(points: Sequence[Point]) -> LinearMachine:
    intercept = np.concatenate([point.intercept_at(0.0) for point in points])
    coef = np.empty((len(intercept), len(points[0].origin)))
    np.concatenate([point.coefficients[:-1].T for point in points], out=coef)
    if len(points) < len(intercept):
        # A softmax is the same after any common shift. Like scikit-learn, report the one that sums to 0.
        intercept -= intercept.mean()
    return LinearMachine(coef, intercept)


def _two_classes(n_classes: int, scheme: Scheme, number: int, rows: LocalRows) -> LocalRows:
    problem = binary_problem(rows.targets, n_classes, scheme, number)
    if isinstance(problem.rows, slice):
        offsets = None if rows.offsets is None else rows.offsets[:, [number]]
        return replace(rows, targets=problem.signs, offsets=offsets)
    pair = replace(rows.take(problem.rows), targets=problem.signs)
    return pair.packed() if pair.count <= rows.count / 4 else pair


def _targets_and_weights(rows: LocalRows) -> tuple[Any, Floats]:
    return rows.targets, rows.weights
