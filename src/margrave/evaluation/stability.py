"""Population stability: how far a column, or the score, has moved from the training data."""

from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.evaluation.results import Distribution, Stability

_NUMBER_BINS = 10
_LEVELS = 20
_ROUNDING = 1e-13
# A level rarer than this would add little but noise, and might identify a person in a saved model.
_SMALLEST_LEVEL_SHARE = 0.01
_MODERATE_SHIFT, _LARGE_SHIFT = 0.1, 0.25


def distribution(values: Any, weights: Floats | None = None, allowed: Collection[str] | None = None) -> Distribution:
    """Deciles of numbers, where NaN is missing; or the common levels of strings that are `allowed`, where None is."""
    values = np.asarray(values)
    if values.dtype.kind in "biuf":
        edges, levels = _decile_edges(values.astype(np.float64), weights), ()
    else:
        totals = _level_totals(values, weights)
        least = _SMALLEST_LEVEL_SHARE * sum(totals.values())
        common = sorted((-total, level) for level, total in totals.items() if level is not None and total >= least)
        edges, levels = None, tuple(level for _, level in common if allowed is None or level in allowed)[:_LEVELS]
    counts = bin_counts(Distribution(edges, levels, np.empty(0)), values, weights)
    return Distribution(edges, levels, counts / counts.sum())


def bin_counts(reference: Distribution, values: Any, weights: Floats | None = None) -> Floats:
    """The weight in each bin of `reference`, scaled to add up to the number of rows."""
    if reference.edges is None:
        totals = _level_totals(np.asarray(values), weights)
        missing = totals.pop(None, 0)
        common = [totals.pop(level, 0) for level in reference.levels]
        counts = np.array([*common, sum(totals.values()), missing], dtype=np.float64)
    else:
        numbers = np.asarray(values, dtype=np.float64)
        # Many rows may have the score that is an edge, and another machine rounds its last digit in another way.
        edges = reference.edges + _ROUNDING * np.abs(reference.edges).max(initial=0)
        bins = np.where(np.isnan(numbers), len(edges) + 1, np.searchsorted(edges, numbers))
        counts = np.bincount(bins, weights, minlength=len(reference.edges) + 2).astype(np.float64)
    return counts * (len(values) / counts.sum()) if counts.any() else counts


def stability_from_counts(name: str, reference: Distribution, counts: Floats) -> Stability:
    """The index is the sum over bins of (actual - expected) · ln(actual / expected)."""
    rows = counts.sum()
    used = (reference.shares > 0) | (counts > 0)
    expected, actual = reference.shares[used], counts[used] / rows
    # An empty bin would make the index infinite, so it counts as half a row.
    before, after = (np.where(shares > 0, shares, 0.5 / rows) for shares in (expected, actual))
    index = float((after - before) @ np.log(after / before))
    # Sampling alone gives an index of about chi-squared / rows. The verdict discounts that, or few rows would alarm.
    shift = index - (used.sum() - 1) / rows
    return Stability(
        name,
        index,
        "stable" if shift < _MODERATE_SHIFT else "moderate shift" if shift < _LARGE_SHIFT else "large shift",
        tuple(label for label, kept in zip(_bin_labels(reference), used, strict=True) if kept),
        expected,
        actual,
    )


def _decile_edges(numbers: Floats, weights: Floats | None) -> Floats:
    known = ~np.isnan(numbers)
    if weights is not None:
        known &= weights > 0
    if not known.any():
        return np.empty(0)
    steps = np.arange(1, _NUMBER_BINS) / _NUMBER_BINS
    known_weights = None if weights is None else weights[known]
    edges = np.unique(np.quantile(numbers[known], steps, method="inverted_cdf", weights=known_weights))
    # Where one value fills the top deciles, as in a 0/1 column, what lies below it needs a bin of its own.
    below = numbers[known & (numbers < edges[0])]
    return np.append(below.max(), edges) if len(edges) == 1 and len(below) else edges


def _level_totals(values: Any, weights: Floats | None) -> dict[Any, float]:
    if weights is None:
        return dict(Counter(values.tolist()))
    totals: dict[Any, float] = {}
    for level, weight in zip(values.tolist(), weights.tolist(), strict=True):
        totals[level] = totals.get(level, 0.0) + weight
    return totals


def _bin_labels(reference: Distribution) -> list[str]:
    if reference.edges is None:
        return [*reference.levels, "(other)", "(missing)"]
    edges = [f"{edge:,.0f}" if abs(edge) >= 1000 else f"{edge:.4g}" for edge in reference.edges]
    if not edges:
        return ["(any value)", "(missing)"]
    return [f"≤ {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"> {edges[-1]}", "(missing)"]
