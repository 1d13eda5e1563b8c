"""A table model's preprocessing, reduced to the three operations that SQL and ONNX both have."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.errors import InputError
from margrave.tables.columns.binned import BinnedCategory, BinnedNumber
from margrave.tables.columns.category import CategoryColumn
from margrave.tables.columns.date import DateColumn
from margrave.tables.columns.encoder import Encoder
from margrave.tables.columns.features import Column
from margrave.tables.columns.number import LARGEST_FEATURE, NumberColumn


@dataclass(frozen=True)
class Input:
    name: str
    kind: Literal["number", "date", "category"]  # a date's value is days since 1970


@dataclass(frozen=True)
class Scaled:
    """The feature at `slot` is (the value, or `fill` where it is missing, held within bounds - centre) / scale."""

    source: Input
    slot: int
    fill: float
    low: float
    high: float
    centre: float
    scale: float


@dataclass(frozen=True)
class Choice:
    """Each row falls in one case, which sets the feature at its slot, if not -1. The last case is a missing value."""

    source: Input
    slots: Ints
    values: Floats

    def scores(self, coef: Floats) -> Floats:
        """(cases, outputs): what each case adds to a linear model's scores."""
        return np.where(self.slots >= 0, coef[:, self.slots] * self.values, 0).T


@dataclass(frozen=True)
class Lookup(Choice):
    """A case for each key, and then one for any other value."""

    keys: tuple[str | float, ...]
    part: Literal["month", "weekday", "hour"] | None = None  # of a date


@dataclass(frozen=True)
class Steps(Choice):
    """The case is the number of edges at or below the value."""

    edges: Floats


Operation = Scaled | Lookup | Steps


def operations(encoder: Encoder) -> list[Operation]:
    """Together they set every feature but the products."""
    starts = np.cumsum([0, *(column.width for column in encoder.columns)]).tolist()
    return [each for column, start in zip(encoder.columns, starts, strict=False) for each in _of_column(column, start)]


def _of_column(column: Column, start: int) -> Iterator[Operation]:
    if isinstance(column, NumberColumn):
        yield from _of_number(Input(column.name, "number"), column, start)
    elif isinstance(column, DateColumn):
        yield from _of_date(column, start)
    elif isinstance(column, CategoryColumn):
        slots = np.append(column.slots, [column.other_slot, column.missing_slot])
        yield Lookup(
            Input(column.name, "category"), np.where(slots < 0, -1, start + slots), _ones(slots), column.levels
        )
    elif isinstance(column, BinnedCategory):
        values = np.asarray(column.bins.woe)[np.append(column.slots, [column.other_slot, -1])]
        yield Lookup(Input(column.name, "category"), np.full(len(values), start), values, column.levels)
    elif isinstance(column, BinnedNumber):
        source, values = Input(column.name, "date" if column.is_date else "number"), np.asarray(column.bins.woe)
        yield Steps(source, np.full(len(values), start), values, column.edges)
    elif column.kind == "text":
        raise InputError(f"column {column.name!r} is free text, which the format cannot split into words")
    else:
        raise InputError(f"the levels of column {column.name!r} are hashed, which the format cannot do")


def _of_number(source: Input, column: NumberColumn, start: int) -> Iterator[Operation]:
    reach = min(LARGEST_FEATURE * column.scale, np.finfo(float).max / 4)
    low = column.centre - reach if column.low is None else column.low
    high = column.centre + reach if column.high is None else column.high
    yield Scaled(source, start, column.fill, low, high, column.centre, column.scale)
    if column.width > 1:
        marks = start + 1 + column.flag_missing + np.arange(len(column.marks))
        slots = np.append(marks, [-1, start + 1 if column.flag_missing else -1])
        yield Lookup(source, slots, _ones(slots), column.marks)


def _of_date(column: DateColumn, start: int) -> Iterator[Operation]:
    source = Input(column.name, "date")
    yield from _of_number(source, column.trend, start)
    start += column.trend.width
    for part, keys in (("month", column.months), ("weekday", column.weekdays), ("hour", column.hours)):
        if keys:
            slots = np.append(start + np.arange(len(keys)), [-1, -1])
            yield Lookup(source, slots, _ones(slots), keys, part)  # type: ignore[arg-type]
            start += len(keys)


def _ones(slots: Ints) -> Floats:
    return np.ones(len(slots))
