"""Columns that give the answer away."""

from typing import Any

import numpy as np

from margrave.arrays import Features, Ints
from margrave.tables.columns.column import Levels, Parsed

_SAMPLED_ROWS = 20_000
_FEWEST_ROWS = 20
_ROWS_PER_LEVEL = 5
# A copy makes at most this share of the errors of always guessing the commonest class.
_ERROR_SHARE = 0.02


def leaking_columns(X: Parsed, codes: Ints) -> list[str]:
    """The columns that alone all but determine the class: by their levels, or by ranges of their values."""
    if codes.ndim == 2:
        return list(dict.fromkeys(name for label in codes.T for name in leaking_columns(X, label)))
    if X.height > _SAMPLED_ROWS:
        rows = np.linspace(0, X.height - 1, _SAMPLED_ROWS).astype(np.intp)
        X, codes = X[rows], codes[rows]
    codes = np.unique(codes, return_inverse=True)[1]
    baseline_errors = len(codes) - np.bincount(codes).max()
    if X.height < _FEWEST_ROWS or baseline_errors < _ROWS_PER_LEVEL:
        return []
    return [name for name, values in X.values.items() if _errors(values, codes) <= _ERROR_SHARE * baseline_errors]


def has_leaking_feature(features: Features, codes: Ints) -> bool:
    """Whether one word or tag all but determines which of two classes a row has."""
    if codes.ndim == 2 or codes.max() != 1 or (rarer := np.bincount(codes).min()) < _FEWEST_ROWS:
        return False
    errors = codes.sum() + (1.0 - 2 * codes) @ (features != 0)  # of the rule that it means the second class
    return bool(np.minimum(errors, len(codes) - errors).min() <= _ERROR_SHARE * rarer)


def _errors(values: Any, codes: Ints) -> int:
    """Rows that the best rule on this one column gets wrong."""
    is_number = isinstance(values, np.ndarray) and values.ndim == 1
    if not (is_number or isinstance(values, Levels)):
        return len(codes)
    keys = np.nan_to_num(values, nan=-np.inf) if is_number else values.positions(values.keys.drop_nulls().unique())
    distinct, levels = np.unique(keys, return_inverse=True)
    classes = codes.max() + 1
    by_ranges = _errors_of_ranges(levels, codes) if is_number else len(codes)
    if len(distinct) > len(codes) // _ROWS_PER_LEVEL:  # Then only the commonest value is told from the others.
        levels = levels == np.bincount(levels).argmax()
    table = np.bincount(levels * classes + codes, minlength=(levels.max() + 1) * classes).reshape(-1, classes)
    return min(by_ranges, len(codes) - int(table.max(axis=1).sum()))


def _errors_of_ranges(levels: Ints, codes: Ints) -> int:
    """Of the rule that gives each class one range of values, as wide as its share of the rows."""
    sizes, ties = np.bincount(codes), np.bincount(levels)
    # Tied values share a rank, so that rows sorted by class gain nothing from their order.
    ranks = (np.cumsum(ties) - ties)[levels]
    order = np.argsort(np.bincount(codes, ranks) / sizes)
    guesses = order[np.searchsorted(np.cumsum(sizes[order]), ranks, side="right")]
    return int(np.count_nonzero(guesses != codes))
