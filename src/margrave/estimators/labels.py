"""Class labels and class weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints, Labels
from margrave.errors import InputError

_COUNTED_RANGE = 1024


def encode_labels(y: Labels) -> tuple[Labels, Ints]:
    """The sorted classes, in the type they came in, and each row's position among them."""
    if y.dtype.kind == "c":
        raise InputError("Complex data not supported as class labels.")
    if y.dtype.kind == "f":
        _require_whole_numbers(y)
    if y.dtype.kind in "biuf":
        low, high = int(y.min()), int(y.max())
        if high - low < _COUNTED_RANGE and abs(low) < 2**52:
            # Counting is several times faster than the sort in np.unique.
            offsets = y.astype(np.intp) - low
            present = np.bincount(offsets) > 0
            codes = offsets if present.all() else (np.cumsum(present) - 1)[offsets]
            return (np.flatnonzero(present) + low).astype(y.dtype), codes
    if y.dtype.kind == "O":
        return _encode_objects(y)
    return np.unique(y, return_inverse=True)


def is_indicator_matrix(y: Labels) -> bool:
    return y.ndim == 2 and y.shape[1] > 1 and bool(np.isin(y, (0, 1)).all())


def class_weights(class_weight: Any, classes: Labels, codes: Ints, sample_weights: Floats) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        # A fold may lack a class that has a weight. Only an unknown key beside an unweighted class is a mistake.
        if unknown and any(label not in class_weight for label in labels):
            raise InputError(f"class_weight names {unknown}, but the classes are {labels}.")
        weights = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(f"class_weight must hold finite numbers that are not negative, got {class_weight!r}.")
        return weights
    if class_weight != "balanced":
        raise InputError(f"class_weight must be a dict, 'balanced' or None, got {class_weight!r}.")
    totals = np.bincount(codes, sample_weights)
    share = totals.sum() / np.count_nonzero(totals)
    return np.divide(share, totals, out=np.zeros(len(totals)), where=totals > 0)


def _encode_objects(y: Labels) -> tuple[Labels, Ints]:
    values = y.tolist()
    try:
        labels = sorted(set(values))
    except TypeError:
        kinds = sorted({type(value).__name__ for value in values})
        raise InputError(f"y has missing labels, or labels of mixed types: {', '.join(kinds)}.") from None
    if not isinstance(labels[0], str):
        # Numbers in an object array get their natural type, which scikit-learn's metrics insist on.
        typed = np.array(values)
        if typed.dtype.kind in "biuf":
            return encode_labels(typed)
    position = {label: code for code, label in enumerate(labels)}
    return np.array(labels, dtype=object), np.array([position[value] for value in values])


def _require_whole_numbers(y: Floats) -> None:
    if not np.isfinite(y).all():
        raise InputError("Input y contains NaN or infinity. Every row needs a class label.")
    if (y != np.floor(y)).any():
        raise InputError("Unknown label type: continuous. y holds fractions, and a classifier needs class labels.")
