"""A column of dates, with or without times."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl

from margrave.arrays import Floats, Ints
from margrave.tables.columns.cells import days
from margrave.tables.columns.features import CellCounts, Feature, Lane, count_gaps, row_counts, slots_of
from margrave.tables.columns.number import NumberColumn, learn_number

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ROWS_PER_INDICATOR = 20


@dataclass(frozen=True)
class DateColumn:
    """Features: the trend's, then an indicator for each listed month, weekday and hour."""

    kind: ClassVar[str] = "date"

    name: str
    trend: NumberColumn  # of days since 1970
    months: tuple[int, ...] = ()
    weekdays: tuple[int, ...] = ()  # Monday is 1
    hours: tuple[int, ...] = ()

    @property
    def width(self) -> int:
        return self.trend.width + len(self.months) + len(self.weekdays) + len(self.hours)

    @property
    def features(self) -> tuple[Feature, ...]:
        trend, *flag = self.trend.features
        names = [f"in {_MONTHS[month - 1]}" for month in self.months]
        names += [f"on {_WEEKDAYS[weekday - 1]}" for weekday in self.weekdays]
        names += [f"at hour {hour}" for hour in self.hours]
        indicators = (Feature(f"{self.name} {name}", self.name) for name in names)
        return (replace(trend, name=f"{self.name} (days)"), *flag, *indicators)

    def describe(self) -> str:
        parts = {
            "trend": True,
            "month": self.months,
            "weekday": self.weekdays,
            "hour": self.hours,
            "missing values flagged": self.trend.flag_missing,
        }
        return ", ".join(part for part, used in parts.items() if used)

    def values(self, cells: pl.Series) -> pl.Series:
        return days(cells)

    def encode(self, cells: pl.Series) -> tuple[list[Lane], CellCounts]:
        values = self.values(cells)
        lanes, clipped = self.trend.lanes(values.to_numpy())
        slot = self.trend.width
        for part, listed in zip(_calendar(values.to_numpy()), (self.months, self.weekdays, self.hours), strict=True):
            if listed:
                lanes.append(Lane(slots_of(part, listed, slot)))
                slot += len(listed)
        return lanes, replace(count_gaps(cells, values, self.kind), clipped=clipped)


def learn_date(name: str, values: Floats, weights: Floats, *, cycles: bool) -> DateColumn:
    # Days since 1970 are our own unit, so they are standardised even where the user's numbers are not.
    trend = learn_number(name, values, weights, scale=True, marks=False)
    if not cycles:
        return DateColumn(name, trend)
    span = np.nanmax(values) - np.nanmin(values)
    # Until a cycle has come round again, its indicators would only mark periods of the past.
    months, weekdays, hours = (
        _common(part, row_counts(weights)) if span >= 1.5 * period else ()
        for part, period in zip(_calendar(values), (365, 7, 1), strict=True)
    )
    # The weekday of a monthly date is an accident.
    is_monthly = bool((np.diff(np.unique(values[~np.isnan(values)])) >= 28).all())
    return DateColumn(name, trend, months, () if is_monthly else weekdays, hours)


def _calendar(values: Floats) -> list[Ints]:
    """Month, weekday and hour; -1 where the date is missing."""
    seconds = np.round(np.nan_to_num(values) * 86400).astype(np.int64)
    month = seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) % 12 + 1
    weekday = (seconds // 86400 + 3) % 7 + 1
    return [np.where(np.isnan(values), -1, part) for part in (month, weekday, seconds // 3600 % 24)]


def _common(part: Ints, counts: Floats) -> tuple[int, ...]:
    common = np.flatnonzero(np.bincount(part[part >= 0], counts[part >= 0]) >= _ROWS_PER_INDICATOR)
    return tuple(common.tolist()) if len(common) > 1 else ()
