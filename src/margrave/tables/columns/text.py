"""A column of free text, in English, Chinese or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from margrave.arrays import Features, Floats
from margrave.tables.columns.cells import as_text, levels
from margrave.tables.columns.features import CellCounts, Feature, LazyFeatures, row_counts

# Scripts written without spaces. Each character is a token, and pairs of tokens stand in for their words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_TOKEN = rf"[\p{{L}}\p{{N}}\p{{M}}--[{UNSPACED}]]+|[^\s\p{{C}}]"
_PLAIN_PUNCTUATION = {"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-"}
_MOST_TOKENS = 200_000
_ROWS_TO_DROP_SINGLES = 100


@dataclass(frozen=True)
class TextColumn:
    """A feature for each token: (1 + log of its count) times its idf, with each row scaled to length 1."""

    kind: ClassVar[str] = "text"

    name: str
    tokens: tuple[str, ...]
    idf: Floats

    @property
    def width(self) -> int:
        return len(self.tokens)

    @property
    def features(self) -> Sequence[Feature]:
        return LazyFeatures(self.width, lambda slot: Feature(f"{self.name}: {_shown(self.tokens[slot])}", self.name))

    def describe(self) -> str:
        return f"{len(self.tokens):,} words, characters and pairs, weighted by tf-idf"

    def values(self, cells: pl.Series) -> pl.Series:
        return levels(cells)

    def encode(self, cells: pl.Series) -> tuple[Features, CellCounts]:
        import scipy.sparse as sp

        vocabulary = pl.LazyFrame({"token": pl.Series(self.tokens, dtype=pl.String)}).with_row_index("slot")
        found = _tokens(cells).join(vocabulary, on="token").select("row", "slot").collect()
        rows, slots = found["row"].to_numpy().astype(np.int32), found["slot"].to_numpy().astype(np.int32)
        matrix = sp.csr_matrix((np.ones(len(rows)), (rows, slots)), shape=(len(cells), self.width))
        matrix.data = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
        lengths = np.sqrt(matrix.power(2) @ np.ones(self.width))
        matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
        return matrix, CellCounts(missing=int((as_text(cells).str.strip_chars().fill_null("") == "").sum()))


def _shown(token: str) -> str:
    if len(token) > 1 and not token.strip("#"):
        return f"any {len(token)}-digit number"
    # Bare punctuation would read as part of the sentence around it.
    return token if any(map(str.isalnum, token)) else f"[{token}]"


def learn_text(cells: pl.Series, weights: Floats) -> TextColumn:
    counts = row_counts(weights)
    uses = _tokens(cells).unique().collect()
    tally = (
        uses.with_columns(rows=counts[uses["row"].to_numpy()])
        .group_by("token")
        .agg(pl.col("rows").sum())
        .filter(pl.col("rows") >= (2 if counts.sum() >= _ROWS_TO_DROP_SINGLES else 1))
        .sort("rows", "token", descending=True)
        .head(_MOST_TOKENS)
        .sort("token")
    )
    return TextColumn(
        cells.name, tuple(tally["token"]), 1 + np.log((1 + counts.sum()) / (1 + tally["rows"].to_numpy()))
    )


def _tokens(cells: pl.Series) -> pl.LazyFrame:
    """row and token: words, characters and symbols; pairs of neighbours; and the shapes of numbers."""
    token, row = pl.col("token"), pl.col("row")
    plain = as_text(cells).str.normalize("NFKC").str.to_lowercase().str.replace_many(_PLAIN_PUNCTUATION)
    singles = plain.str.extract_all(_TOKEN).to_frame("token").with_row_index("row").explode("token").drop_nulls().lazy()
    unspaced = token.str.contains(f"^[{UNSPACED}]")
    joint = pl.when(unspaced & unspaced.shift(-1)).then(pl.lit("")).otherwise(pl.lit(" "))
    pairs = singles.select(row, token=pl.when(row == row.shift(-1)).then(token + joint + token.shift(-1)))
    # No two telephone numbers or prices are alike, but their shapes are.
    shapes = singles.filter(token.str.contains("[0-9]")).with_columns(token.str.replace_all("[0-9]", "#"))
    return pl.concat([singles, pairs.drop_nulls(), shapes])
