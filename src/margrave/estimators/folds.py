"""Cross-validation folds in which every class is trained on."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.errors import InputError
from margrave.estimators.inputs import TrainingSet
from margrave.scoring.linear import LinearMachine

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    """Positions among the rows of a `TrainingSet`."""

    train: Ints
    test: Ints


def splitter_folds(cv: Any, data: TrainingSet, X: Any, groups: Any) -> list[Fold]:
    """The folds that scikit-learn's `cv` parameter describes, on the caller's X and groups."""
    from sklearn.model_selection import GroupKFold, check_cv

    if groups is not None and (cv is None or isinstance(cv, Integral)):
        cv = GroupKFold(cv or DEFAULT_FOLDS)
    if data.codes.ndim == 1 and (cv is None or isinstance(cv, Integral)):
        # StratifiedKFold refuses data in which every class has fewer rows than there are folds.
        cv = min(cv or DEFAULT_FOLDS, max(2, np.bincount(data.codes).max()))
    position = np.full(data.caller_rows, -1)
    position[data.rows] = np.arange(len(data.rows))
    labels = np.zeros((data.caller_rows, *data.codes.shape[1:]), dtype=np.intp)
    labels[data.rows] = data.codes
    splitter = check_cv(cv, labels, classifier=True)
    parts = ((position[train], position[test]) for train, test in splitter.split(X, labels, groups))
    folds = _with_every_class((Fold(train[train >= 0], test[test >= 0]) for train, test in parts), data)
    if not folds:
        raise InputError("There are too few rows of each class to hold any out for cross-validation.")
    return folds


def content_folds(data: TrainingSet, keys: Floats | None = None) -> list[Fold]:
    """Stratified folds that depend only on what the rows hold, so equal rows share a fold in any order.

    Rows are dealt out in order of `keys`, by default a fixed random projection of X.
    """
    if keys is None:
        direction = np.random.default_rng(0).uniform(0.5, 1.5, data.X.shape[1])
        keys = LinearMachine(direction[None], np.zeros(1)).scores(data.X)[:, 0]
    order = np.lexsort((keys, data.codes))
    distinct = (np.abs(np.diff(keys[order])) > 1e-14 * np.abs(keys[order][1:])) | (np.diff(data.codes[order]) != 0)
    fold_of = np.empty(len(order), dtype=np.intp)
    fold_of[order] = np.concatenate([[0], np.cumsum(distinct)]) % DEFAULT_FOLDS
    folds = (Fold(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(DEFAULT_FOLDS))
    return _with_every_class(folds, data)


def _with_every_class(folds: Iterable[Fold], data: TrainingSet) -> list[Fold]:
    """A class that a fold would not train on moves into its training rows. Folds left with no test rows go."""
    kept = []
    for fold in folds:
        if not data.multilabel:
            absent = np.bincount(data.codes[fold.train], minlength=len(data.classes)) == 0
            if absent.any():
                moved = absent[data.codes]
                fold = Fold(np.union1d(fold.train, np.flatnonzero(moved)), fold.test[~moved[fold.test]])
        if len(fold.test):
            kept.append(fold)
    return kept
