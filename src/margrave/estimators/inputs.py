"""What callers pass to `fit` and `predict`, checked and reduced to plain arrays."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.validation import validate_data

from margrave.arrays import Array, Bools, Features, Floats, Ints, Labels
from margrave.errors import InputError
from margrave.estimators.labels import class_weights, encode_labels, is_indicator_matrix
from margrave.matrices.device import is_device_array, namespace, on_device, take_rows, to_host

FLOATS = (np.float64, np.float32)


@dataclass(frozen=True)
class TrainingSet:
    """The rows that carry weight. The others are gone, and the classes that only they held are not fitted."""

    X: Features  # a dense array or canonical CSR, in float64 or float32
    codes: Ints  # (rows,) positions in `classes`, or (rows, labels) of 0 and 1
    classes: Labels
    weights: Floats  # sample weight times class weight
    sample_weights: Floats
    class_weights: Floats
    rows: Ints  # each row's position in the caller's input
    caller_rows: int
    caller_classes: Labels
    original: Floats | None = None  # all the caller's rows, if they were copied from the host to a device

    def on_host(self) -> Features:
        """X, without a trip back from the device if it came from the host."""
        if self.original is None:
            return to_host(self.X)
        return self.original if len(self.rows) == self.caller_rows else self.original[self.rows]

    @property
    def multilabel(self) -> bool:
        return self.codes.ndim == 2


def training_set(
    estimator: Any, X: Any, y: Any, sample_weight: Any, *, multilabel: bool = False, check_finite: bool = True
) -> TrainingSet:
    """Also records the feature count and names on `estimator`, and applies its `class_weight`."""
    given, X = X, features(estimator, X, reset=True, check_finite=check_finite)
    moved = type(given) is np.ndarray and given.dtype in FLOATS and is_device_array(X)
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    y = y.toarray() if sp.issparse(y) else np.asarray(to_host(y))
    if not (multilabel and is_indicator_matrix(y)) and y.ndim != 1:
        y = column_or_1d(y, warn=True)
    caller_rows = X.shape[0]
    if len(y) != caller_rows:
        raise InputError(f"Found input variables with inconsistent numbers of samples: [{caller_rows}, {len(y)}]")
    sample_weights = checked_weights(to_host(sample_weight), caller_rows)

    if y.ndim == 2:
        if estimator.class_weight is not None:
            raise InputError("class_weight does not apply to a multi-label y. Use sample_weight.")
        classes, codes = np.arange(y.shape[1]), y.astype(np.intp)
        per_class, weights = np.ones(len(classes)), sample_weights
    else:
        classes, codes = encode_labels(y)
        per_class = class_weights(estimator.class_weight, classes, codes, sample_weights)
        weights = sample_weights if estimator.class_weight is None else sample_weights * per_class[codes]

    rows, caller_classes = np.arange(caller_rows), classes
    if not weights.all():
        rows = np.flatnonzero(weights)
        X, codes, weights, sample_weights = take_rows(X, rows), codes[rows], weights[rows], sample_weights[rows]
    if y.ndim == 1 and (len(rows) < caller_rows or len(classes) < 2):
        carried = np.bincount(codes, minlength=len(classes)) > 0
        kept = classes_to_fit(estimator, classes, carried)
        classes, per_class, codes = classes[kept], (per_class * carried)[kept], (np.cumsum(kept) - 1)[codes]
    return TrainingSet(
        X,
        codes,
        classes,
        weights,
        sample_weights,
        per_class,
        rows,
        caller_rows,
        caller_classes,
        given if moved else None,
    )


def classes_to_fit(estimator: Any, classes: Labels, carried: Bools) -> Bools:
    """Those that carry weight. If only one does, as in a bootstrap sample, some estimators fit it against nothing."""
    kept = carried.copy()
    if carried.sum() == 1 and estimator._fits_one_class:
        kept[carried.argmin()] = True
    if kept.sum() < 2:
        raise InputError(
            f"At least two classes are needed, but the rows that carry weight hold {carried.sum()} class: "
            f"{classes[carried].tolist()}."
        )
    return kept


def features(estimator: Any, X: Any, *, reset: bool, check_finite: bool = True) -> Features:
    """X as a dense array or canonical CSR, on the estimator's device. The caller's object is never modified."""
    X = _device_features(estimator, X, reset) if is_device_array(X) else _host_features(estimator, X, reset)
    X = on_device(X, getattr(estimator, "device", None), required=reset)
    if check_finite:
        require_finite(X)
    return X


def _device_features(estimator: Any, X: Array, reset: bool) -> Array:
    if X.ndim != 2 or not min(X.shape):
        raise InputError(f"X needs at least one row and one column, but its shape is {tuple(X.shape)}.")
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    xp = namespace(X)
    return X if X.dtype in (xp.float32, xp.float64) else xp.astype(X, xp.float64)


def _host_features(estimator: Any, X: Any, reset: bool) -> Features:
    plain = type(X) is np.ndarray or (sp.issparse(X) and X.format == "csr")
    if plain and X.ndim == 2 and X.dtype in FLOATS and min(X.shape) and not hasattr(estimator, "feature_names_in_"):
        # scikit-learn's own checks take longer than a small fit or prediction.
        if reset:
            estimator.n_features_in_ = X.shape[1]
        elif X.shape[1] != getattr(estimator, "n_features_in_", X.shape[1]):
            validate_data(estimator, X, reset=False, skip_check_array=True)
    else:
        X = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=FLOATS, ensure_all_finite=False)
    return canonical(X)


def canonical(X: Features) -> Features:
    """With the entries of a CSR matrix sorted and distinct."""
    if sp.issparse(X) and not X.has_canonical_format:
        X = X.astype(np.float64, copy=True)
        X.sum_duplicates()
    return X


def require_finite(X: Features) -> None:
    values = X.data if sp.issparse(X) else X
    with np.errstate(over="ignore", invalid="ignore"):
        total = float(namespace(values).sum(values))
    if not math.isfinite(total):
        assert_all_finite(to_host(X), input_name="X")


def checked_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights: Floats = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}.")
    if weights.min() < 0:
        raise InputError(f"sample_weight must not be negative, but row {weights.argmin()} has {weights.min():g}.")
    if not weights.any():
        raise InputError("Every sample weight is zero: at least one weight must be non-zero.")
    return np.ascontiguousarray(weights)
