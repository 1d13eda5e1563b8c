"""Monotone bins for a scorecard, learned from the outcome.

Each column is first cut into small slices. Dynamic programming then finds the merging of neighbouring slices with the
highest binomial likelihood, less a charge for each bin, among those whose rate of positives only rises or only falls.
"""

from itertools import pairwise
from math import ceil, floor, log10
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Bools, Floats, Ints
from margrave.errors import InputError
from margrave.tables.columns.binned import BinnedCategory, BinnedNumber, Bins, bin_of
from margrave.tables.columns.category import level_positions, tally_levels
from margrave.tables.columns.cells import days, numbers
from margrave.tables.columns.encoder import Encoder
from margrave.tables.columns.features import row_counts
from margrave.tables.columns.frames import as_frame
from margrave.tables.columns.kinds import Reading
from margrave.tables.columns.learning import ColumnOptions, training_columns

_SLICES = 50
_SMALLEST_BIN_SHARE = 0.05
# However small a share it is, a bin this large is well estimated.
_AMPLE_ROWS = 500
_CHARGE_PER_BIN = 0.5
_ROWS_PER_LEVEL = 10
_LEVELS_NAMED = 8


def learn_bins(X: Any, positive: Bools, options: ColumnOptions | None = None, weights: Floats | None = None) -> Encoder:
    options = options or ColumnOptions()
    if hasattr(X, "tocsr") or options.degree != 1:
        raise InputError("A scorecard needs a table, and has no polynomial features.")
    frame = as_frame(X)
    training = training_columns(frame, options.kinds, weights, frame.height)
    positive = np.asarray(positive, bool)[slice(None) if weights is None else np.asarray(weights) > 0]
    if positive.all() or not positive.any():
        raise InputError("A scorecard needs rows of both classes.")

    columns, ignored = [], dict(training.ignored)
    for name, reading in training.readings.items():
        if reading.kind == "text":
            ignored[name] = "free text has no bins"
            continue
        column = _bin_column(training.frame[name], reading, positive, training.weights)
        if column.bins.information_value > 1e-12:
            columns.append(column)
        else:
            ignored[name] = "no bins differ in their outcome"
    if not columns:
        raise InputError("No column has bins that differ in their outcome, so there is no scorecard.")
    spellings = {name: spelling for name, spelling in training.spellings.items() if name not in ignored}
    return Encoder(tuple(columns), ignored, spellings=spellings)


def _bin_column(cells: pl.Series, reading: Reading, positive: Bools, weights: Floats) -> BinnedNumber | BinnedCategory:
    if reading.kind == "category":
        return _bin_category(cells, positive, weights)
    is_date = reading.kind == "date"
    values = (days(cells) if is_date else numbers(cells, reading.unit)).to_numpy()
    present = ~np.isnan(values)
    distinct, positions = np.unique(values[present], return_inverse=True)
    starts = _best_starts(positions, positive[present], weights[present])
    edges = np.array([_round_edge(distinct[start - 1], distinct[start]) for start in starts])
    labels = _range_labels([_shown_edge(edge, is_date) for edge in edges])
    bins = _tally(labels, bin_of(values, edges), positive, weights)
    return BinnedNumber(cells.name, edges, bins, is_date, reading.unit)


def _bin_category(cells: pl.Series, positive: Bools, weights: Floats) -> BinnedCategory:
    """Levels are put in order of their rate, with the rare ones as one, and then binned as a number is."""
    tally = tally_levels(cells, row_counts(weights)).drop_nulls("key")
    keys, rare = tuple(tally["key"]), tally["rows"].to_numpy() < _ROWS_PER_LEVEL
    positions = level_positions(cells, keys)[0]
    present = positions >= 0
    group_of_level = np.unique(np.where(rare, -1, np.arange(len(keys))), return_inverse=True)[1]
    groups, weight = group_of_level[positions[present]], weights[present]
    rates = np.bincount(groups, weight * positive[present]) / np.bincount(groups, weight)
    rank = np.argsort(np.argsort(rates, kind="stable"))
    starts = _best_starts(rank[groups], positive[present], weight)
    slots = np.searchsorted(starts, rank[group_of_level], side="right")

    labels = [_levels_label(tally["label"].filter(slots == slot).to_list()) for slot in range(len(starts) + 1)]
    # A new level is a rare one. Where training had none, it gets an empty bin, which counts neither way.
    other_slot = int(slots[rare][0]) if rare.any() else len(labels)
    labels[other_slot : other_slot + 1] = [f"{labels[other_slot]}, any other" if rare.any() else "any other"]
    bins = _tally(labels, np.where(present, slots[np.maximum(positions, 0)], len(labels)), positive, weights)
    return BinnedCategory(cells.name, keys, slots, other_slot, bins)


def _best_starts(positions: Ints, positive: Bools, weights: Floats) -> Ints:
    """Where each bin but the first starts, given each row's position among the ordered values."""
    # Weights in any unit are rescaled to count rows, which the charge per bin assumes.
    weights = weights * (row_counts(weights).sum() / weights.sum())
    rows = np.append(0, np.cumsum(np.bincount(positions, weights)))
    positives = np.append(0, np.cumsum(np.bincount(positions, weights * positive)))
    cuts = np.arange(len(rows))
    if len(cuts) > _SLICES + 1:
        # Cut on both sides of each quantile's value, so that a spike such as zero is a slice of its own.
        after = np.searchsorted(rows, rows[-1] * np.arange(1, _SLICES) / _SLICES * (1 - 1e-12))
        spikes = after[rows[after] - rows[after - 1] >= rows[-1] / _SLICES] - 1
        cuts = np.unique(np.concatenate([[0, len(rows) - 1], after, spikes]))
    rising = _best_rising(rows[cuts], positives[cuts])
    falling = _best_rising(rows[cuts], rows[cuts] - positives[cuts])
    return cuts[max(rising, falling)[1]]


def _best_rising(rows: Floats, positives: Floats) -> tuple[float, list[int]]:
    """The best score with rising rates, and its inner cuts, from the running totals at each possible cut."""
    size, events = rows - rows[:, None], positives - positives[:, None]  # [i, j] is the bin from cut i to cut j
    allowed = size >= min(_SMALLEST_BIN_SHARE * rows[-1], _AMPLE_ROWS) * (1 - 1e-9)
    rate = np.clip(events / np.where(allowed, size, 1), 1e-12, 1 - 1e-12)
    gain = np.where(allowed, events * np.log(rate) + (size - events) * np.log1p(-rate) - _CHARGE_PER_BIN, -np.inf)
    # best[i, j] is the best score up to cut j whose last bin starts at cut i.
    best, previous = gain.copy(), np.zeros(gain.shape, np.intp)
    for start in range(1, len(rows) - 1):
        before = np.where(rate[:start, start, None] < rate[start], best[:start, start, None], -np.inf)
        best[start] += before.max(axis=0)
        previous[start] = before.argmax(axis=0)
    end = len(rows) - 1
    start, cuts = int(best[:, end].argmax()), []
    score = float(best[start, end])
    while start > 0:
        cuts.append(start)
        start, end = int(previous[start, end]), start
    return score, cuts[::-1]


def _tally(labels: list[str], positions: Ints, positive: Bools, weights: Floats) -> Bins:
    positives, negatives = (
        np.bincount(positions, weights * side, len(labels) + 1).astype(float) for side in (positive, ~positive)
    )
    rows = positives + negatives
    # A bin with one class only would have infinite evidence: it gets one more row, shared out like all the rows.
    extra = np.where((positives == 0) | (negatives == 0), 1 / row_counts(weights).sum(), 0)
    woe = np.log((negatives / negatives.sum() + extra) / (positives / positives.sum() + extra))
    return Bins((*labels, "missing"), woe, rows, positives)


def _round_edge(below: float, start: float) -> float:
    """The number with the fewest digits that is above `below` and at most `start`."""
    if below < 0 <= start:
        return 0.0
    magnitude = floor(log10(max(abs(below), abs(start))))
    for exponent in range(min(magnitude, 300), max(magnitude - 15, -300), -1):
        middle = ceil((below / 2 + start / 2) / 10.0**exponent)
        for edge in (float(f"{middle}e{exponent}"), float(f"{middle - 1}e{exponent}")):
            if below < edge <= start:
                return edge
    return float(start)


def _shown_edge(edge: float, is_date: bool) -> str:
    if is_date:
        return str(np.datetime64(round(edge * 86400), "s")).removesuffix("T00:00:00").replace("T", " ")
    return f"{edge:.15g}"


def _range_labels(edges: list[str]) -> list[str]:
    if not edges:
        return ["any value"]
    return [f"under {edges[0]}", *(f"{low} to under {high}" for low, high in pairwise(edges)), f"{edges[-1]} and over"]


def _levels_label(names: list[str]) -> str:
    more = f" and {len(names) - _LEVELS_NAMED:,} more" if len(names) > _LEVELS_NAMED else ""
    return ", ".join(names[:_LEVELS_NAMED]) + more
