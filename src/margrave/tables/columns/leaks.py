"""Columns that give the answer away."""

from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Floats, Ints
from margrave.tables.columns.cells import levels, numbers

_SAMPLED_ROWS = 20_000
_FEWEST_ROWS = 20
_ROWS_PER_LEVEL = 5
# A copy makes at most this share of the errors of always guessing the commonest class.
_ERROR_SHARE = 0.02


def copies_of_target(frame: pl.DataFrame, y: Any) -> list[str]:
    """The columns that alone all but determine the class: by their levels, or by ranges of their values."""
    labels = np.asarray(y)
    if labels.ndim == 2:
        return list(dict.fromkeys(name for label in labels.T for name in copies_of_target(frame, label)))
    if frame.height < _FEWEST_ROWS:
        return []
    rows = np.sort(np.random.RandomState(0).permutation(frame.height)[:_SAMPLED_ROWS])
    codes = np.unique(labels[rows].astype(str), return_inverse=True)[1]
    baseline_errors = len(codes) - np.bincount(codes).max()
    if baseline_errors < _ROWS_PER_LEVEL:
        return []
    return [cells.name for cells in frame[rows] if _errors(cells, codes) <= _ERROR_SHARE * baseline_errors]


def _errors(cells: pl.Series, codes: Ints) -> int:
    """Rows that the best rule on this one column gets wrong."""
    distinct = cells.n_unique() if cells.dtype != pl.Object else len(cells)
    if distinct <= min(len(cells) // _ROWS_PER_LEVEL, 10 * (codes.max() + 1)):
        pairs = pl.DataFrame({"key": levels(cells), "code": codes}).group_by("key", "code").len()
        return len(codes) - int(pairs.group_by("key").agg(pl.col("len").max())["len"].sum())
    values = numbers(cells.head(200))
    if 2 * values.null_count() > len(values):
        return len(codes)
    return _errors_of_ranges(numbers(cells).fill_null(-np.inf).to_numpy(), codes)


def _errors_of_ranges(values: Floats, codes: Ints) -> int:
    """Of the rule that gives each class one range of values, as wide as its share of the rows."""
    classes = np.arange(codes.max() + 1)
    sizes = np.bincount(codes)
    # Tied values share a rank, so that rows sorted by class gain nothing from their order.
    ranks = np.searchsorted(np.sort(values), values)
    order = classes[np.argsort(np.bincount(codes, ranks) / sizes)]
    guesses = order[np.searchsorted(np.cumsum(sizes[order]), ranks, side="right")]
    return int(np.count_nonzero(guesses != codes))
