"""Labelled rows: a source's columns sorted into inputs, targets, weights, groups and times."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Floats, Ints
from margrave.errors import InputError
from margrave.tables.columns.cells import days, levels, numbers
from margrave.tables.columns.frames import columns_listed, find_column, label_frame
from margrave.tables.columns.spelling import find_spellings, respelled
from margrave.tables.sources import LIBSVM_TARGET, Source
from margrave.tables.targets import UNLABELLED, LabelReader, label_counts, labelled
from margrave.wording import counted

_NAME_THE_TARGET = {
    True: "Name the column to predict with --target.",
    False: "The fit requires y to be passed, but the target y is None. Give the labels, or a column's name.",
}


@dataclass(frozen=True)
class Examples:
    X: Any  # a polars frame, or a sparse matrix
    codes: Ints
    weights: Floats | None = None
    groups: Ints | None = None  # equal for the rows of one group
    times: Floats | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Ints) -> "Examples":
        if len(rows) == len(self):
            return self
        beside = (None if values is None else values[rows] for values in (self.weights, self.groups, self.times))
        return Examples(self.X[rows], self.codes[rows], *beside)


@dataclass(frozen=True)
class Roles:
    """Each role is a column's name, its position from 1 as text, or the values themselves."""

    target: Any = None  # also several names
    weight: Any = None
    group: Any = None
    time: Any = None

    def resolved(self, source: Source) -> "Roles":
        """With every column under its name, and the targets as a list."""
        names = source.columns.columns
        target = self.target
        if source.matrix is not None and source.from_file and (target is None or _names_columns(target, source)):
            target = _ColumnNames([LIBSVM_TARGET])
        elif target is None:
            raise InputError(f"{_NAME_THE_TARGET[source.from_file]} {columns_listed(names)}")
        elif _names_columns(target, source):
            target = find_columns(names, [target] if isinstance(target, str) else target)
        elif _is_a_column(target, source):
            target = _ColumnNames([target.name])
        others = [find_column(names, role) if isinstance(role, str) else role for role in self._others]
        roles = Roles(target, *others)
        if len(roles.columns) < len(roles._named):
            raise InputError("One column cannot be more than one of the target, the weight, the group and the time.")
        return roles

    @property
    def columns(self) -> dict[str, str]:
        """The columns that have a role, and so are not inputs."""
        return dict(self._named)

    def labels(self, source: Source, names: tuple[str, ...] | None = None) -> pl.DataFrame:
        if _names_columns(self.target, source):
            return pl.DataFrame([source.columns[name] for name in self.target])
        return _one_per_row(label_frame(self.target, names), source, "y")

    def label_counts(self, source: Source) -> dict[str, Counter[Any]]:
        """Of each target column. A class whose rows all have a weight of 0 is as good as absent."""
        labels, weights = self.labels(source), self._weights(source)
        if weights is not None and not weights.any():
            raise InputError("Every weight is zero, so there is no row to learn from.")
        return {
            column.name: label_counts(column) for column in (labels if weights is None else labels.filter(weights > 0))
        }

    def examples(self, source: Source, reader: LabelReader) -> Examples:
        """The rows that have a label and a weight above 0."""
        labels, weights = self.labels(source, reader.target.names), self._weights(source)
        counts = np.ones(len(labels), dtype=bool) if weights is None else weights > 0
        reader.weightless += int((~counts).sum())
        read = reader.codes(labels.filter(counts))
        codes = np.full((len(labels), *read.shape[1:]), UNLABELLED)
        codes[counts] = read
        group, time = _values(self.group, source), _values(self.time, source)
        X = source.columns.drop(pl.selectors.by_name(self.columns)) if source.matrix is None else source.matrix
        everything = Examples(
            X, codes, weights, None if group is None else _groups(group), None if time is None else _times(time)
        )
        return everything.take(np.flatnonzero(labelled(codes)))

    def _weights(self, source: Source) -> Floats | None:
        if (column := _values(self.weight, source)) is None:
            return None
        weights = numbers(column).to_numpy()
        _require_all(np.isfinite(weights) & (weights >= 0), column, "A weight must be a number from 0")
        return weights

    @property
    def _others(self) -> tuple[Any, Any, Any]:
        return self.weight, self.group, self.time

    @property
    def _named(self) -> list[tuple[str, str]]:
        named = isinstance(self.target, _ColumnNames)
        purposes = ("the weight of each row", "keeps groups together", "orders the splits")
        return [(name, "the target") for name in (self.target if named else [])] + [
            (role, purpose) for role, purpose in zip(self._others, purposes, strict=True) if isinstance(role, str)
        ]


class _ColumnNames(list[str]):
    """Names known to be columns, which a plain list of strings need not be: it could hold the labels."""


def find_columns(names: list[str], wanted: Any) -> list[str]:
    """Each of `wanted` is a name, a position, a range such as 3-7, or several of those with commas between."""
    parts = [part for text in wanted for part in ([text] if text in names else str(text).split(","))]
    return _ColumnNames(dict.fromkeys(name for part in parts for name in _column_range(names, part)))


def _column_range(names: list[str], text: str) -> list[str]:
    ends = None if text in names else re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", text)
    if ends and 1 <= int(ends[1]) <= int(ends[2]) <= len(names):
        return names[int(ends[1]) - 1 : int(ends[2])]
    return [find_column(names, text)]


def _names_columns(target: Any, source: Source) -> bool:
    if isinstance(target, str | _ColumnNames):
        return True
    if not (isinstance(target, list | tuple) and target and all(isinstance(name, str) for name in target)):
        return False
    return len(target) != source.inputs.shape[0] or set(target) <= set(source.columns.columns)


def _is_a_column(target: Any, source: Source) -> bool:
    """As in `fit(frame, frame["y"])`, where the target must not also be an input."""
    name = getattr(target, "name", None)
    return name in source.columns.columns and label_frame(target).to_series().equals(source.columns[str(name)])


def _values(role: Any, source: Source) -> pl.Series | None:
    if role is None:
        return None
    if isinstance(role, str):
        return source.columns[role]
    frame = _one_per_row(label_frame(role), source, "Each of sample_weight, groups and times")
    if frame.width != 1:
        raise InputError("Each of sample_weight, groups and times needs one value for each row.")
    return frame.to_series().rename("the values given")


def _one_per_row(frame: pl.DataFrame, source: Source, subject: str) -> pl.DataFrame:
    if len(frame) != source.inputs.shape[0]:
        raise InputError(f"{subject} needs a value for each of {source.inputs.shape[0]:,} rows, got {len(frame):,}.")
    return frame


def _times(column: pl.Series) -> Floats:
    column = respelled(column.to_frame(), find_spellings(column.to_frame())).to_series()
    times = min(numbers(column), days(column), key=pl.Series.null_count).to_numpy()
    _require_all(np.isfinite(times), column, "A time must be a date or a number")
    return times


def _groups(column: pl.Series) -> Ints:
    """Rows with no group are each a group of their own."""
    keys = levels(column)
    return np.where(keys.is_null().to_numpy(), np.arange(len(keys), dtype=np.uint64), keys.hash().to_numpy())


def _require_all(valid: np.ndarray, column: pl.Series, rule: str) -> None:
    if not valid.all():
        first = column[int(valid.argmin())]
        found = "an empty cell" if first is None else repr(str(first))
        raise InputError(f"{rule}, but {column.name!r} breaks that in {counted(int((~valid).sum()), 'row')}: {found}.")
