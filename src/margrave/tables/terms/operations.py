"""The few operations that every term is made of, and what NumPy makes of each. SQL and ONNX have their own versions."""

import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from margrave.arrays import Features, Floats, Ints
from margrave.errors import InputError
from margrave.tables.columns.cells import PLAIN_PUNCTUATION
from margrave.tables.columns.column import Levels, Parsed
from margrave.tables.columns.kinds import UNSPACED

# Squares of features must stay finite.
LARGEST_FEATURE = 1e150

_TOKEN = rf"[\p{{L}}\p{{N}}\p{{M}}--[{UNSPACED}]]+|[^\s\p{{C}}]"


class Entries(NamedTuple):
    """At most one feature in each row."""

    slots: Ints | int  # among the term's own features; -1 for none
    values: Floats | float = 1.0


@dataclass(frozen=True)
class Scale:
    """(The value, held within its bounds - centre) / scale. A missing value, or a code, counts as `fill`."""

    column: str
    fill: float = 0.0
    centre: float = 0.0
    scale: float = 1.0
    low: float = -np.inf
    high: float = np.inf
    codes: tuple[float, ...] = ()

    width = 1

    def bounds(self) -> tuple[float, float]:
        reach = min(LARGEST_FEATURE * self.scale, np.finfo(float).max / 4)
        return max(self.low, self.centre - reach), min(self.high, self.centre + reach)

    def apply(self, X: Parsed, earlier: list[Any]) -> Entries:
        values = X.values[self.column]
        absent = np.isnan(values) | np.isin(values, self.codes) if self.codes else np.isnan(values)
        return Entries(0, (np.clip(np.where(absent, self.fill, values), *self.bounds()) - self.centre) / self.scale)


@dataclass(frozen=True)
class Choose:
    """Each row falls in one case, which sets the feature at its slot, if that is not -1, to its value.

    The cases are each of `keys`; then each interval that `edges` leave, or with none, any other value; then missing.
    """

    column: str
    slots: Ints
    values: Floats
    keys: tuple[Any, ...] = ()  # levels, or numbers in rising order
    edges: tuple[float, ...] = ()  # each begins an interval
    part: str | None = None  # the month, weekday or hour of a date, in place of the date

    @classmethod
    def indicators(cls, column: str, cases: Any, **tests: Any) -> Choose:
        """A feature for each of the `cases` that is true."""
        return cls(column, np.where(cases, np.cumsum(cases) - 1, -1), np.ones(len(cases)), **tests)

    @property
    def width(self) -> int:
        return int(self.slots.max()) + 1

    def cases(self, X: Parsed) -> Ints:
        values = X.values[self.column]
        if isinstance(values, Levels):
            return values.positions(self.keys)
        tested = calendar_part(values, self.part) if self.part else values
        cases = len(self.keys) + np.searchsorted(self.edges, tested, side="right")
        if self.keys:
            nearest = np.minimum(np.searchsorted(self.keys, tested), len(self.keys) - 1)
            cases = np.where(np.asarray(self.keys)[nearest] == tested, nearest, cases)
        return np.where(np.isnan(values), len(self.slots) - 1, cases)

    def apply(self, X: Parsed, earlier: list[Any]) -> Entries:
        cases = self.cases(X)
        return Entries(self.slots[cases], self.values[cases])

    def scores(self, coef: Floats) -> Floats:
        """(cases, outputs): what each case adds to a linear model's scores, given this term's coefficients."""
        return np.where(self.slots >= 0, coef[:, self.slots] * self.values, 0).T


@dataclass(frozen=True)
class Multiply:
    """(The product of some earlier terms - centre) / scale."""

    factors: tuple[int, ...]
    centre: float = 0.0
    scale: float = 1.0

    width = 1

    def apply(self, X: Parsed, earlier: list[Any]) -> Entries:
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.prod([earlier[factor].values for factor in self.factors], axis=0)
        if not np.isfinite(values).all():
            raise InputError("A polynomial feature overflows, because some values are too large. Lower --degree.")
        return Entries(0, (values - self.centre) / self.scale)


@dataclass(frozen=True)
class Spread:
    """(Each element of a vector - centre) / scale, or 0 where the vector is missing; then whether it is."""

    column: str
    centre: Floats
    scale: Floats

    @property
    def width(self) -> int:
        return len(self.centre) + 1

    def apply(self, X: Parsed, earlier: list[Any]) -> Floats:
        values = np.clip((X.values[self.column] - self.centre) / self.scale, -LARGEST_FEATURE, LARGEST_FEATURE)
        return np.column_stack([np.nan_to_num(values), X.gaps(self.column)])


@dataclass(frozen=True)
class Hash:
    """A level sets the feature at the CRC-32 of its key in UTF-8, modulo `width`. A missing one has the empty key."""

    column: str
    width: int
    by_label: bool = False  # Its label in small letters, as format 1 has it, in place of its key.

    def apply(self, X: Parsed, earlier: list[Any]) -> Entries:
        levels = X.values[self.column]
        keys = (levels.labels.str.to_lowercase() if self.by_label else levels.keys).fill_null("")
        hashes = np.fromiter(map(zlib.crc32, keys.cast(pl.Binary).to_list()), np.int64, len(keys))
        return Entries((hashes % self.width)[levels.codes])


@dataclass(frozen=True)
class Count:
    """A feature for each token of a text: (1 + log of its count) times its idf, with each row scaled to length 1.

    Without `idf`: an indicator for each tag, and one for any other.
    """

    column: str
    tokens: tuple[str, ...]
    idf: Floats | None = None

    @property
    def width(self) -> int:
        return len(self.tokens) + (self.idf is None)

    def apply(self, X: Parsed, earlier: list[Any]) -> Features:
        import scipy.sparse as sp

        vocabulary = pl.LazyFrame({"token": pl.Series(self.tokens, dtype=pl.String)}).with_row_index("slot")
        joined = tokens_of(X.values[self.column]).join(vocabulary, "token", "left" if self.idf is None else "inner")
        found = joined.select("row", pl.col("slot").fill_null(len(self.tokens))).collect()
        rows, slots = (each.to_numpy().astype(np.int32) for each in found)
        matrix = sp.csr_matrix((np.ones(len(rows)), (rows, slots)), shape=(X.height, self.width))
        if self.idf is None:
            return matrix.sign()
        matrix.data = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
        matrix.data /= np.repeat(np.sqrt(matrix.power(2) @ np.ones(self.width)), np.diff(matrix.indptr))
        return matrix


Operation = Scale | Choose | Multiply | Spread | Hash | Count


def calendar_part(days: Floats, part: str) -> Ints:
    """Monday is 1. A missing date gives any value."""
    seconds = np.round(np.nan_to_num(days) * 86400).astype(np.int64)
    if part == "month":
        return np.asarray(seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) % 12 + 1)
    return np.asarray((seconds // 86400 + 3) % 7 + 1 if part == "weekday" else seconds // 3600 % 24)


def tokens_of(cells: pl.Series) -> pl.LazyFrame:
    """row and token: tags; or words, characters and symbols, pairs of neighbours, and the shapes of numbers."""
    token, row = pl.col("token"), pl.col("row")
    if cells.dtype == pl.List:
        tags = cells.to_frame("token").with_row_index("row").explode("token").drop_nulls().lazy()
        return tags.with_columns(token.str.normalize("NFKC").str.to_lowercase())
    plain = cells.str.normalize("NFKC").str.to_lowercase().str.replace_many(PLAIN_PUNCTUATION)
    singles = plain.str.extract_all(_TOKEN).to_frame("token").with_row_index("row").explode("token").drop_nulls().lazy()
    unspaced = token.str.contains(f"^[{UNSPACED}]")
    joint = pl.when(unspaced & unspaced.shift(-1)).then(pl.lit("")).otherwise(pl.lit(" "))
    pairs = singles.select(row, token=pl.when(row == row.shift(-1)).then(token + joint + token.shift(-1)))
    # No two telephone numbers or prices are alike, but their shapes are.
    shapes = singles.filter(token.str.contains("[0-9]")).with_columns(token.str.replace_all("[0-9]", "#"))
    return pl.concat([singles, pairs.drop_nulls(), shapes])
