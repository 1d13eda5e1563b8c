"""One column of a recipe: every decision about it, and the reading of its cells by those decisions."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Bools, Floats, Ints
from margrave.tables.columns import cells as cell
from margrave.tables.columns.spelling import respelled, strays
from margrave.tables.findings import Findings

# Each kind of column, and the terms that it can have.
KINDS = {
    "number": ("line", "tails", "steps"),
    "date": ("line", "tails", "month", "weekday", "hour", "steps"),
    "time": ("line", "hour", "steps"),
    "category": ("levels", "hashed", "steps"),
    "text": ("words",),
    "tags": ("tags",),
    "vector": ("vector",),
    "ignore": (),
}
REASONS = {
    "asked": "as asked",
    "empty": "empty",
    "constant": "the same in every row",
    "id": "an ID or row number",
    "objects": "holds objects",
    "copy": "a copy of the target",
    "no features": "it has one value, or no word that recurs, in the rows that are used",
    "no bins": "a scorecard has no bins for this kind of column",
    "no evidence": "no bins differ in their outcome",
    "reversed": "its sign was reversed: beside the other columns, riskier bins gained points",
}
VECTOR = r"^\s*[\[{(]\s*(?:[-+]?(?:[0-9.]+(?:[eE][-+]?[0-9]+)?|nan|NaN)[\s,]*)+[\]})]\s*$"
_EXAMPLES = 3


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    # How its cells are read.
    spelling: str = ""
    unit: str = ""  # a word that may follow a number
    flag: bool = False  # True, yes and 1 are one value
    exact: bool = False  # 01 and 1 are different levels; a number in single precision is taken as it is stored
    cased: bool = False  # So are AA and Aa: levels are matched as they are written.
    missing: tuple[str, ...] = ()  # further keys that mean no level
    separator: str = ";"  # between tags
    size: int = 0  # of a vector
    # Which terms are made of it. None is still to be learned.
    terms: tuple[str, ...] | None = None
    special: tuple[float, ...] | None = None  # codes, which are no quantities
    indicators: tuple[float, ...] | None = None  # quantities that also have an indicator
    reference: str | None = None  # the level that the others are compared with
    cuts: tuple[float, ...] | None = None  # where steps begin
    groups: tuple[tuple[str, ...], ...] | None = None  # the levels of each step
    other_group: int = 0  # the one, from 1, that takes every other level; 0 for a step of their own
    reason: str = "asked"  # a key of REASONS, if it has no terms

    def keys(self, labels: pl.Series) -> pl.Series:
        """What `spelled` levels are matched by; null where they are missing."""
        keys = labels if self.cased else cell.folded(labels, exact=self.exact)
        changes: dict[str, str | None] = dict.fromkeys(self.missing)
        if self.flag:
            changes |= dict.fromkeys(cell.TRUE_WORDS, "true") | dict.fromkeys(cell.FALSE_WORDS, "false")
        return keys.replace(changes) if changes else keys

    def keys_of(self, labels: Iterable[object]) -> list[str]:
        return self.keys(cell.spelled(pl.Series(list(map(str, labels)), dtype=pl.String))).to_list()

    def read(self, cells: pl.Series, spelling: str, found: Findings) -> Any:
        """Floats, NaN where missing, with a row for each vector; `Levels`; text; or lists of tags."""
        if self.kind == "category":
            return self._levels(cells)
        if self.kind in ("text", "tags"):
            return cell.as_text(cells) if self.kind == "text" else self.tags(cells)
        if self.kind == "number" and spelling != "," and cells.dtype == pl.String:  # Most are plain, and read at once.
            plain = cells.cast(pl.Float64, strict=False)
            cells = plain if plain.null_count() == cells.null_count() else cells
        standard = cells.cast(pl.Float64) if self.exact and cells.dtype == pl.Float32 else respelled(cells, spelling)
        if self.kind == "vector":
            values = self._vectors(cells)
            read = pl.Series(values[:, 0], nan_to_null=True)
        else:
            as_number = partial(cell.numbers, unit=self.unit, flag=self.flag)
            read = {"date": cell.days, "time": cell.hours}.get(self.kind, as_number)(standard)
            values = read.to_numpy()
        unread = cell.unreadable(cells, read)
        for kind, odd in (("unreadable", cells.gather(unread)), ("stray", strays(cells, self.kind, spelling))):
            if len(odd):
                found.count(kind, len(odd), self.name, examples_of(odd))
        return values

    def tags(self, cells: pl.Series) -> pl.Series:
        """Each row's distinct tags, as they are `spelled`."""
        if not cells.dtype.is_nested():
            distinct = (cells := cell.as_text(cells)).drop_nulls().unique()
            items = pl.Series([_items(text, self.separator) for text in distinct], dtype=pl.List(pl.String))
            cells = cells.to_frame("cell").join(
                pl.DataFrame({"cell": distinct, "tags": items}), "cell", "left", maintain_order="left"
            )["tags"]
        tags = cells.cast(pl.List(pl.String)).fill_null([])
        tidy = cell.tidied(pl.element())
        return tags.list.eval(tidy.filter(~tidy.str.to_lowercase().is_in(cell.MISSING_LEVELS))).list.unique()

    def _levels(self, cells: pl.Series) -> Levels:
        if cells.dtype == pl.Float32:
            cells = cell.numbers(cells)
        cells = cells if cells.dtype.is_integer() else cell.as_text(cells)
        distinct = cells.drop_nulls().unique()
        positions = pl.int_range(len(distinct), eager=True, dtype=pl.Int32)
        codes = cells.replace_strict(distinct, positions, default=len(distinct), return_dtype=pl.Int32)
        labels = cell.spelled(distinct).extend_constant(None, 1)
        return Levels(codes.to_numpy(), labels, self.keys(labels))

    def _vectors(self, cells: pl.Series) -> Floats:
        lists = as_lists(cells)
        whole = (lists.list.len() == self.size).fill_null(False).to_numpy()
        values = np.full((len(cells), self.size), np.nan)
        if whole.any():
            values[whole] = lists.filter(whole).explode().to_numpy().reshape(-1, self.size)
        values[~np.isfinite(values).all(axis=1)] = np.nan
        return values


@dataclass(frozen=True)
class Levels:
    """The cells of a category. The work on each different cell is done once."""

    codes: Ints  # each row's position in `labels`
    labels: pl.Series  # as they are shown
    keys: pl.Series  # as they are matched; null where missing

    def __getitem__(self, rows: Any) -> Levels:
        return Levels(self.codes[rows], self.labels, self.keys)

    def tally(self, counts: Floats | None = None) -> pl.DataFrame:
        """The key, commonest label and rows of each level, in order of key."""
        rows = np.bincount(self.codes, counts, len(self.keys)).astype(np.float64)
        cells = pl.DataFrame({"key": self.keys, "label": self.labels, "rows": rows}).filter(rows > 0).drop_nulls("key")
        if not cells["key"].is_unique().all():
            cells = cells.group_by("key", "label").sum().sort("rows", "label", descending=[True, False])
            cells = cells.group_by("key").agg(pl.col("label").first(), pl.col("rows").sum())
        return cells.sort("key")

    def positions(self, known: Iterable[str]) -> Ints:
        """Each row's position among the `known` keys; their number for another level, and one more where missing."""
        listed = pl.Series(list(known), dtype=pl.String)
        numbers = pl.int_range(len(listed), eager=True)
        found = self.keys.replace_strict(listed, numbers, default=len(listed), return_dtype=pl.Int64).to_numpy()
        return np.asarray(np.where(self.keys.is_null().to_numpy(), len(listed) + 1, found)[self.codes])


@dataclass(frozen=True)
class Parsed:
    """Typed columns. Like a matrix, it has a shape and gives a choice of its rows."""

    values: dict[str, Any]
    height: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, len(self.values)

    def __getitem__(self, rows: Ints) -> Parsed:
        return Parsed({name: values[rows] for name, values in self.values.items()}, len(rows))

    def varies(self, name: str) -> bool:
        """Whether the column has two different values, apart from missing ones."""
        values = self.values[name]
        if isinstance(values, Levels):
            return len(values.tally()) > 1
        return not isinstance(values, np.ndarray) or np.fmax.reduce(values, None, initial=-np.inf) > np.fmin.reduce(
            values, None, initial=np.inf
        )

    def gaps(self, name: str) -> Bools:
        """The rows that have no value. No tags, and no words, are a value."""
        values = self.values[name]
        if isinstance(values, Levels):
            return np.asarray(values.keys.is_null().to_numpy()[values.codes])
        if isinstance(values, np.ndarray):
            return np.asarray(np.isnan(values if values.ndim == 1 else values[:, 0]))
        return np.zeros(self.height, bool)


def parse(columns: Iterable[Column], frame: pl.DataFrame, spellings: Mapping[str, str], found: Findings) -> Parsed:
    values = {each.name: each.read(frame[each.name], spellings.get(each.name, ""), found) for each in columns}
    return Parsed(values, frame.height)


def as_lists(cells: pl.Series) -> pl.Series:
    """Lists of floats, from lists or from text such as [0.1, 0.2]."""
    if not cells.dtype.is_nested():
        text = cell.as_text(cells)
        cells = text.clone().scatter((~text.str.contains(VECTOR)).arg_true(), None).str.extract_all(r"[^\s,\[\]{}()]+")
    return cells.cast(pl.List(pl.Float64), strict=False)


def _items(text: str, separator: str) -> list[str]:
    """Of a list as JSON, Python, NumPy or PostgreSQL writes it; or between separators."""
    if not (listed := re.fullmatch(r"\s*[\[{](.*)[\]}]\s*", text, re.DOTALL)):
        return re.split(f"[;|]|{re.escape(separator)}", text)
    with suppress(ValueError, RecursionError):
        return [str(item) for item in json.loads(f"[{listed[1]}]") if item is not None]
    bare = r"[^\s,][^,]*" if "," in text else r"\S+" if re.match(VECTOR, text) else r"\S.*"
    return [max(each, key=len) for each in re.findall(rf"""'([^']*)'|"([^"]*)"|({bare})""", listed[1])]


def examples_of(cells: pl.Series) -> list[str]:
    return cell.as_text(cells.head(1000)).unique(maintain_order=True).head(_EXAMPLES).str.strip_chars().to_list()
