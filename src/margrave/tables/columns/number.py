"""A column of numbers."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl

from margrave.arrays import Floats
from margrave.tables.columns.cells import numbers
from margrave.tables.columns.features import CellCounts, Feature, Lane, count_gaps, row_counts, slots_of

# An outlier is among the outer 1% of rows, beyond a gap this many times as wide as the range of the rest.
_OUTLIER_GAP = 5
_ROWS_TO_JUDGE_OUTLIERS = 10
# A value needs this many rows for an indicator of its own.
_ROWS_PER_MARK = 50
_ROWS_FOR_MARKS = 2000
_MOST_CODES = 16
_SPIKE_SHARE = 0.1
# Squares of features must stay finite.
LARGEST_FEATURE = 1e150


@dataclass(frozen=True)
class NumberColumn:
    """Features: the standardised value; whether it is missing, if flagged; whether it equals each mark."""

    kind: ClassVar[str] = "number"

    name: str
    fill: float = 0.0
    low: float | None = None
    high: float | None = None
    centre: float = 0.0
    scale: float = 1.0
    flag_missing: bool = False
    marks: tuple[float, ...] = ()
    unit: str = ""  # a word that may follow the number in a cell

    @property
    def width(self) -> int:
        return 1 + self.flag_missing + len(self.marks)

    @property
    def features(self) -> tuple[Feature, ...]:
        indicators = [f"{self.name} is missing"] * self.flag_missing + [f"{self.name} = {m:.12g}" for m in self.marks]
        value = Feature(self.name, self.name, self.centre, self.scale)
        return (value, *(Feature(name, self.name) for name in indicators))

    def describe(self) -> str:
        steps = {
            f"in {self.unit}": bool(self.unit),
            "as it is" if (self.centre, self.scale) == (0, 1) else "standardised": True,
            f"outliers raised to {self.low or 0:.6g}": self.low is not None,
            f"outliers lowered to {self.high or 0:.6g}": self.high is not None,
            "missing values flagged": self.flag_missing,
            f"an indicator for each of {len(self.marks)} common values": len(self.marks) > 1,
            f"an indicator for the value {sum(self.marks):.6g}": len(self.marks) == 1,
        }
        return ", ".join(step for step, taken in steps.items() if taken)

    def values(self, cells: pl.Series) -> pl.Series:
        return numbers(cells, self.unit)

    def encode(self, cells: pl.Series) -> tuple[list[Lane], CellCounts]:
        values = self.values(cells)
        lanes, clipped = self.lanes(values.to_numpy())
        return lanes, replace(count_gaps(cells, values, self.kind), clipped=clipped)

    def lanes(self, values: Floats) -> tuple[list[Lane], int]:
        """From values that are NaN where missing. Also gives the number clipped."""
        missing = np.isnan(values)
        filled = np.where(missing, self.fill, values)
        bounded = filled if self.low is None and self.high is None else np.clip(filled, self.low, self.high)
        with np.errstate(over="ignore"):
            lanes = [Lane(0, np.clip((bounded - self.centre) / self.scale, -LARGEST_FEATURE, LARGEST_FEATURE))]
        if self.flag_missing:
            lanes.append(Lane(1, missing.astype(np.float64)))
        if self.marks:
            lanes.append(Lane(slots_of(values, self.marks, 1 + self.flag_missing)))
        return lanes, int(np.count_nonzero(bounded != filled))


def learn_number(name: str, values: Floats, weights: Floats, *, scale: bool, marks: bool) -> NumberColumn:
    """`values` are NaN where missing, and not all missing."""
    present = ~np.isnan(values)
    values, weights = values[present], weights[present]
    low, high = _outlier_bounds(values) if scale else (None, None)
    mean, deviation = mean_and_deviation(np.clip(values, low, high), weights)
    return NumberColumn(
        name,
        fill=mean,
        low=low,
        high=high,
        centre=mean if scale else 0.0,
        scale=deviation if scale else 1.0,
        flag_missing=not present.all(),
        marks=_common_values(values, row_counts(weights)) if marks else (),
    )


def mean_and_deviation(values: Floats, weights: Floats) -> tuple[float, float]:
    """The deviation of a constant is given as 1."""
    if values.min() == values.max():
        return float(values[0]), 1.0
    # A power of two changes no digit, and keeps the squares of very large or very small values in range.
    size = np.ldexp(1.0, np.frexp(np.abs(values).max())[1] - 1)
    mean = np.average(values / size, weights=weights)
    deviation = np.sqrt(np.average((values / size - mean) ** 2, weights=weights))
    return float(mean * size), float(deviation * size) or 1.0


def _outlier_bounds(values: Floats) -> tuple[float | None, float | None]:
    """The last ordinary value on each side that has outliers. Most columns have none, and stay exactly linear."""
    if len(values) < _ROWS_TO_JUDGE_OUTLIERS:
        return None, None
    ordered = np.sort(values)
    low = _last_before_gap(-ordered[::-1])
    return None if low is None else -low, _last_before_gap(ordered)


def _last_before_gap(ordered: Floats) -> float | None:
    outer = max(1 if len(ordered) < 50 else 3, len(ordered) // 100)
    tail = ordered[-outer - 1 :] / 2  # halved, so that differences cannot overflow
    spans = tail[:-1] - ordered[outer] / 2
    gaps = np.flatnonzero((np.diff(tail) / _OUTLIER_GAP > spans) & (spans > 0))
    return float(ordered[gaps[0] - outer - 1]) if len(gaps) else None


def _common_values(values: Floats, counts: Floats) -> tuple[float, ...]:
    """Whole-number codes, or a spike such as zero among amounts. Their effect seldom lies on the line."""
    if counts.sum() < _ROWS_FOR_MARKS:
        return ()
    distinct, positions = np.unique(values, return_inverse=True)
    if len(distinct) <= 2:
        return ()
    rows = np.bincount(positions, counts)
    are_codes = len(distinct) <= _MOST_CODES and (distinct == np.round(distinct)).all()
    return tuple(distinct[rows >= (_ROWS_PER_MARK if are_codes else _SPIKE_SHARE * rows.sum())].tolist())
