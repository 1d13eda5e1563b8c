"""Binomial counts. A row's target is its share of successes, and its weight is multiplied by its trials."""

from typing import Any

import numpy as np

from margrave.arrays import Array, Floats, Ints
from margrave.errors import InputError
from margrave.estimators.inputs import TrainingSet, checked_weights, features
from margrave.estimators.labels import class_weights
from margrave.estimators.parameters import numbers
from margrave.matrices.device import take_rows, to_host


def checked_counts(successes: Any, trials: Any, n_rows: int, n_classes: int = 2) -> tuple[Floats, Floats]:
    """Each row's share of successes, and its trials."""
    if n_classes != 2:
        raise InputError(f"trials needs a model of two classes, and this one has {n_classes}.")
    successes, trials = numbers("With trials, y", to_host(successes)), numbers("trials", to_host(trials))
    if successes.shape != (n_rows,) or trials.shape not in ((), (n_rows,)):
        raise InputError(f"y and trials need shape {(n_rows,)}, got {successes.shape} and {trials.shape}.")
    for name, counts in (("trials", trials), ("With trials, y", successes)):
        if not (np.isfinite(counts).all() and np.allclose(counts, np.abs(counts).round(), rtol=1e-12)):
            raise InputError(f"{name} must hold counts: whole numbers from 0.")
    successes, trials = successes.round(), np.full(n_rows, trials.round())
    if (successes > trials).any():
        raise InputError(f"Row {(successes > trials).argmax()} has more successes in y than it has trials.")
    return successes / np.maximum(trials, 1), trials


def counted_set(estimator: Any, X: Any, y: Any, sample_weight: Any, trials: Any) -> TrainingSet:
    """As `training_set`, with shares as its codes."""
    X = features(estimator, X, reset=True, check_finite=False)
    count, classes = X.shape[0], np.arange(2)
    shares, trials = checked_counts(y, trials, count)
    own = trials * checked_weights(to_host(sample_weight), count)
    totals = by_class(shares, own).sum(axis=1)
    per_class = class_weights(estimator.class_weight, classes, classes, require_both(totals))
    require_both(totals * per_class)
    shares, weights = class_weighted(shares, own, per_class)
    rows = np.flatnonzero(weights)
    X = X if len(rows) == count else take_rows(X, rows)
    return TrainingSet(X, shares[rows], classes, weights[rows], own[rows], per_class, rows, count, classes)


def require_both(totals: Array) -> Array:
    if not totals.all():
        raise InputError("The trials that carry weight must include a success and a failure.")
    return totals


def by_class(shares: Floats, weights: Floats) -> Floats:
    """(2, rows): the weight of each row's failures, and of its successes."""
    return np.stack([1 - shares, shares]) * weights


def class_weighted(shares: Floats, weights: Floats, per_class: Floats) -> tuple[Floats, Floats]:
    """The shares and weights after `class_weight`."""
    failures, successes = by_class(shares, weights) * per_class[:, None]
    weights = failures + successes
    return successes / np.where(weights > 0, weights, 1), weights


def expanded(shares: Floats, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """For measures that need labels: a label, a position and a weight for each row's failures and successes."""
    both = by_class(shares, weights)
    labels, positions = np.nonzero(both)
    return labels, positions, both[labels, positions]
