"""Training data in partitions, checked and encoded where it lies."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from margrave.arrays import Floats, Labels
from margrave.errors import InputError
from margrave.estimators.aligning import aligned
from margrave.estimators.counts import by_class, checked_counts, class_weighted, require_both
from margrave.estimators.inputs import FLOATS, canonical, checked_weights, classes_to_fit
from margrave.estimators.labels import class_weights, encode_labels
from margrave.estimators.lazy import one_row_like
from margrave.estimators.offsets import checked_offsets
from margrave.problems.linear.partitioned import Extent, PartitionedRows, Traffic
from margrave.problems.linear.rows import LocalRows, Measure
from margrave.runtime.partitions import DaskPartitions, Partitions, is_dask


def partitioned_rows(
    estimator: Any, X: Any, y: Any, sample_weight: Any, offset: Any, trials: Any
) -> tuple[PartitionedRows, Labels, Floats, Labels]:
    """Rows whose targets are class codes, the classes to fit, their weights, and all the classes in y.

    X is a Dask array or data frame; or `Partitions` that each hold (X, y, weights or None).
    """
    if is_dask(X):
        validate_data(estimator, one_row_like(X), skip_check_array=True)
        if y is None:
            raise InputError("This estimator requires y to be passed, but the target y is None.")
        X = DaskPartitions(aligned(X, y, sample_weight, offset, trials))
    elif offset is not None or trials is not None:
        raise InputError("These partitions take no offset or trials.")
    partitions: Partitions = X.then([partial(_as_rows, estimator.fit_intercept)] * len(X))
    surveys, measure = [], None
    for *survey, part in partitions.run(partial(_survey, trials is not None)):
        if measure is not None and part.moments.shape != measure.moments.shape:
            widths = sorted([part.moments.shape[1], measure.moments.shape[1]])
            raise InputError(f"The partitions have different numbers of columns: {widths}.")
        surveys.append(survey)
        measure = part if measure is None else measure + part
    if measure is None or not any(extent.count for extent, _, _ in surveys):
        raise InputError("Every partition is empty.")
    extents, labels, totals = zip(*surveys, strict=True)
    constant = float(estimator.fit_intercept)
    rows = PartitionedRows(partitions, list(extents), measure, constant, traffic=Traffic(rounds=1))
    estimator.n_features_in_ = rows.n_columns

    seen, codes = encode_labels(np.concatenate([part for part in labels if len(part)]))
    per_class = class_weights(estimator.class_weight, seen, codes, np.concatenate(totals))
    carried = np.bincount(codes, np.concatenate(totals)) * per_class > 0
    kept = classes_to_fit(estimator, seen, carried) if trials is None else require_both(carried)
    encode = partial(_encoded, seen, np.maximum(np.cumsum(kept) - 1, 0) if trials is None else None, per_class)
    return rows.changed(encode, None), seen[kept], (per_class * carried)[kept], seen


def _as_rows(has_intercept: bool, part: tuple[Any, ...]) -> LocalRows:
    """Targets are still the labels, and offsets are as they were given."""
    X, y, sample_weight, *more = part
    offset, trials = more or (None, None)
    # Arrays that came over a network may be misaligned, which makes every product ten times slower.
    X, y = canonical(X.tocsr()) if sp.issparse(X) else np.require(np.asarray(X), requirements="A"), np.asarray(y)
    if y.shape != X.shape[:1]:
        raise InputError(
            f"A partition has {X.shape[0]} rows, but its y has shape {y.shape}. One label a row is needed."
        )
    weights = (
        checked_weights(sample_weight, len(y))
        if np.any(sample_weight)
        else np.full(len(y), float(sample_weight is None))
    )
    if trials is not None:
        y, trials = checked_counts(y, trials, len(y))
        weights = weights * trials
    rows = LocalRows.of(X if X.dtype in FLOATS else X.astype(np.float64), y, weights, has_intercept)
    return replace(rows, offsets=offset)


def _survey(has_trials: bool, rows: LocalRows) -> tuple[Extent, Labels, Floats, Measure]:
    if has_trials:
        return Extent.of(rows), np.arange(2), by_class(rows.targets, rows.weights).sum(axis=1), Measure.of(rows)
    labels, codes = encode_labels(rows.targets) if rows.count else (rows.targets, np.empty(0, np.intp))
    return Extent.of(rows), labels, np.bincount(codes, rows.weights), Measure.of(rows)


def _encoded(labels: Labels, code_of: Any, per_class: Floats, rows: LocalRows) -> LocalRows:
    """Counts have no `code_of`."""
    outputs = len(labels) if len(labels) > 2 else 1
    offsets = None if rows.offsets is None else checked_offsets(rows.offsets, rows.count, outputs)
    if code_of is None:
        targets, weights = class_weighted(rows.targets, rows.weights, per_class)
    else:
        positions = np.searchsorted(labels, rows.targets)
        targets, weights = code_of[positions], rows.weights * per_class[positions]
    return replace(rows, targets=targets, weights=weights, offsets=offsets)
