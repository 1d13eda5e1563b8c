"""Labelled rows: a source's columns sorted into inputs, targets, weights, groups and times."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Floats, Ints
from margrave.errors import InputError
from margrave.tables.columns import cells as cell
from margrave.tables.columns.frames import columns_listed, find_column, find_columns, label_frame
from margrave.tables.columns.spelling import respelled
from margrave.tables.findings import Findings
from margrave.tables.sources import LIBSVM_TARGET, Source
from margrave.tables.targets import UNLABELLED, Target, label_counts
from margrave.wording import counted

_NAME_THE_TARGET = {
    True: "Name the column to predict with --target.",
    False: "The fit requires y to be passed, but the target y is None. Give the labels, or a column's name.",
}
_PURPOSES = {"weight": "the weight of each row", "group": "keeps groups together", "time": "orders the splits"}


@dataclass(frozen=True)
class Examples:
    X: Any  # `Parsed` columns, or a sparse matrix
    codes: Ints
    weights: Floats | None = None
    groups: Ints | None = None  # equal for the rows of one group
    times: Floats | None = None
    tickets: Ints | None = None  # a random number for each row, which follows from what the row holds
    units: Ints | None = None  # equal for rows that no split may divide

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Ints) -> Examples:
        parts = (getattr(self, part.name) for part in fields(self))
        return Examples(*(None if values is None else values[rows] for values in parts))  # type: ignore[arg-type]

    def where(self, chosen: np.ndarray) -> Examples:
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    def complete(self, names: Sequence[str], found: Findings) -> Examples:
        """The rows that have a value in each of these columns."""
        gaps = {name: missing for name in names if (missing := self.X.gaps(name)).any()}
        if names and self.groups is not None and not self.groups.all():
            gaps["the group"] = self.groups == 0
        lost = np.any([np.zeros(len(self), bool), *gaps.values()], axis=0)
        found.count("incomplete", lost.sum(), examples=sorted(gaps, key=lambda name: -gaps[name].sum()))
        return self.where(~lost)


@dataclass(frozen=True)
class Roles:
    """The columns that are not inputs."""

    target: tuple[str, ...]
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    given: tuple[str, ...] = ()  # those that came as values, beside the table

    @property
    def purposes(self) -> dict[str, str]:
        others = {name: purpose for role, purpose in _PURPOSES.items() if (name := getattr(self, role)) is not None}
        return dict.fromkeys(self.target, "the target") | others

    def named(self, role: str) -> Any:
        """The table's own column, or columns, for this role."""
        names = getattr(self, role)
        return None if (names[0] if role == "target" else names) in self.given else names

    def label_counts(self, source: Source) -> dict[str, Counter[Any]]:
        """Of each target column. A class whose rows all have a weight of 0 is as good as absent."""
        labels, weights = source.columns[list(self.target)], self._weights(source)
        return {each.name: label_counts(each) for each in (labels if weights is None else labels.filter(weights > 0))}

    def examples(self, source: Source, X: Any, target: Target, found: Findings, tickets: Any = None) -> Examples:
        """The rows that have a label and a weight above 0. X holds their inputs."""
        labels, weights = source.columns[list(self.target)], self._weights(source)
        counts = np.ones(len(labels), dtype=bool) if weights is None else weights > 0
        found.count("no weight", (~counts).sum())
        read = target.codes(labels.filter(counts), found)
        codes = np.full((len(labels), *read.shape[1:]), UNLABELLED)
        codes[counts] = read
        groups = None if self.group is None else _groups(source.columns[self.group])
        rows = Examples(X, codes, weights, groups, self._times(source), tickets)
        return rows.where((codes != UNLABELLED).reshape(len(codes), -1 if len(codes) else 1).all(axis=1))

    def _weights(self, source: Source) -> Floats | None:
        if self.weight is None:
            return None
        column, mark = source.columns[self.weight], "," if "," in source.spellings.values() else ""
        weights = cell.numbers(respelled(column, source.spellings.get(self.weight, mark))).to_numpy()
        return _required(weights, weights >= 0, column, "A weight must be a number from 0")

    def _times(self, source: Source) -> Floats | None:
        if self.time is None:
            return None
        column = respelled(source.columns[self.time], source.spellings.get(self.time, ""))
        times = min((read(column) for read in (cell.numbers, cell.days)), key=pl.Series.null_count).to_numpy()
        return _required(times, np.isfinite(times), column, "A time must be a date or a number")


def with_roles(source: Source, y: Any, names: Sequence[str] | None = None, **others: Any) -> tuple[Source, Roles]:
    """Each role names a column, or holds values, which then become a column. `names` are for the values of `y`."""
    present, given, rows = source.columns.columns, list[pl.Series](), source.inputs.shape[0]

    def attached(frame: pl.DataFrame, subject: str) -> list[str]:
        if len(frame) != rows:
            raise InputError(f"{subject} needs a value for each of {rows:,} rows, got {len(frame):,}.")
        for column in frame:
            while column.name in (*present, *(each.name for each in given)):
                column = column.rename(f"{column.name}_")
            given.append(column)
        return [column.name for column in given[-frame.width :]]

    if isinstance(y, Integral) and str(y) not in present:
        raise InputError(f"y={y} names no column. Give a name, or a position from 1 as text. {columns_listed(present)}")
    y = str(y) if isinstance(y, Integral) else y
    if source.matrix is not None and source.from_file and (y is None or _names_columns(y, source)):
        target = [LIBSVM_TARGET]
    elif y is None:
        raise InputError(f"{_NAME_THE_TARGET[source.from_file]} {columns_listed(present)}")
    elif _names_columns(y, source):
        target = find_columns(present, [y] if isinstance(y, str) else y)
    else:
        target = [str(y.name)] if _is_a_column(y, source) else attached(label_frame(y, names), "y")
    for role, values in others.items():
        if isinstance(values, str):
            others[role] = find_column(present, values)
        elif values is not None:
            if (frame := label_frame(values)).width != 1:
                raise InputError("Each of sample_weight, groups and times needs one value for each row.")
            [others[role]] = attached(frame.to_series().rename(f"the {role}s").to_frame(), f"Each row's {role}")
    roles = Roles(tuple(target), **others, given=tuple(column.name for column in given))
    if len(roles.purposes) < len(target) + sum(name is not None for name in others.values()):
        raise InputError("One column cannot be more than one of the target, the weight, the group and the time.")
    return replace(source, columns=pl.DataFrame([*source.columns, *given])) if given else source, roles


def joined_labels(parts: Sequence[Examples]) -> Examples:
    """Of rows without their inputs."""
    columns = ([getattr(rows, part.name) for rows in parts] for part in fields(Examples))
    return Examples(*(None if each[0] is None else np.concatenate(each) for each in columns))  # type: ignore[arg-type]


def target_names(y: Any) -> tuple[str, ...]:
    """The name in `y`, if it is one, by which a file's header can be told."""
    name = y[0] if isinstance(y, list | tuple) and len(y) == 1 else y
    return (name,) if isinstance(name, str) and not name.isdecimal() else ()


def _names_columns(target: Any, source: Source) -> bool:
    if isinstance(target, str):
        return True
    if not (isinstance(target, list | tuple) and target and all(isinstance(name, str) for name in target)):
        return False
    return len(target) != source.inputs.shape[0] or set(target) <= set(source.columns.columns)


def _is_a_column(target: Any, source: Source) -> bool:
    """As in `fit(frame, frame["y"])`, where the target must not also be an input."""
    name = str(getattr(target, "name", None))
    if name not in source.columns.columns:
        return False
    return cell.as_text(label_frame(target).to_series()).equals(cell.as_text(source.columns[name]))


def _groups(column: pl.Series) -> Ints:
    """0 for rows with no group, each of which is a group of its own."""
    keys = cell.folded(cell.spelled(column), exact=True)
    return np.where(keys.is_in(["na", "nan"]).fill_null(True).to_numpy(), np.uint64(0), keys.hash().to_numpy())


def _required(values: Floats, valid: np.ndarray, column: pl.Series, rule: str) -> Floats:
    if not valid.all():
        first = column[int(valid.argmin())]
        found = "an empty cell" if first is None else repr(str(first))
        raise InputError(f"{rule}, but {column.name!r} breaks that in {counted(int((~valid).sum()), 'row')}: {found}.")
    return values
