"""A column of levels: an indicator for each, or for each bucket of a hash."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from margrave.arrays import Floats, Ints
from margrave.tables.columns.cells import as_text, levels, spelled
from margrave.tables.columns.features import CellCounts, Feature, Lane, LazyFeatures, examples_of, row_counts
from margrave.wording import counted

MISSING, UNSEEN = -1, -2
_MOST_LEVELS = 100_000
_MOST_BUCKET_BITS = 18


@dataclass(frozen=True)
class CategoryColumn:
    """Each row sets at most one indicator. Rare levels share a slot; -1 is no slot."""

    kind: ClassVar[str] = "category"

    name: str
    levels: tuple[str, ...]  # keys, as `cells.levels` gives them
    labels: tuple[str, ...]  # the commonest spelling of each
    slots: Ints
    missing_slot: int
    other_slot: int  # of rare and unseen levels
    width: int
    reference: str | None = None  # the level without an indicator, in unpenalised fits

    @property
    def features(self) -> tuple[Feature, ...]:
        names = {slot: f"{self.name} = {label}" for slot, label in zip(self.slots.tolist(), self.labels, strict=True)}
        names[self.missing_slot] = f"{self.name} is missing"
        names[self.other_slot] = f"{self.name} is a rare level"
        return tuple(Feature(names[slot], self.name) for slot in range(self.width))

    def describe(self) -> str:
        parts = [counted(len(set(self.labels)), "level")]
        if self.other_slot >= 0:
            parts.append(f"{np.count_nonzero(self.slots == self.other_slot):,} rare and pooled")
        if self.missing_slot not in (-1, self.other_slot):
            parts.append("missing values flagged")
        if self.reference is not None:
            parts.append(f"against {self.reference}")
        return ", ".join(parts)

    def values(self, cells: pl.Series) -> pl.Series:
        return levels(cells)

    def encode(self, cells: pl.Series) -> tuple[list[Lane], CellCounts]:
        positions, counts = level_positions(cells, self.levels)
        return [Lane(np.append(self.slots, [self.other_slot, self.missing_slot])[positions])], counts


@dataclass(frozen=True)
class HashedColumn:
    """For more levels than can be listed. A level's slot is the CRC-32 of its key in UTF-8, modulo `buckets`."""

    kind: ClassVar[str] = "category"

    name: str
    buckets: int

    @property
    def width(self) -> int:
        return self.buckets

    @property
    def features(self) -> Sequence[Feature]:
        return LazyFeatures(self.buckets, lambda bucket: Feature(f"{self.name} in bucket {bucket}", self.name))

    def describe(self) -> str:
        return f"very many levels, hashed into {self.buckets:,} buckets"

    def values(self, cells: pl.Series) -> pl.Series:
        return levels(cells)

    def encode(self, cells: pl.Series) -> tuple[list[Lane], CellCounts]:
        hashes = _by_level(cells, _hashes)
        # The empty key, which stands for a missing cell, has a CRC of 0.
        return [Lane(np.maximum(hashes, 0) % self.buckets)], CellCounts(missing=int((hashes == MISSING).sum()))


def _hashes(keys: pl.Series) -> pl.Series:
    return pl.Series(np.fromiter(map(zlib.crc32, keys.cast(pl.Binary).to_list()), np.int64, len(keys)))


def level_positions(cells: pl.Series, known: tuple[str, ...]) -> tuple[Ints, CellCounts]:
    """Each cell's position in `known`, or MISSING or UNSEEN."""
    listed = _narrow(pl.Series(known, dtype=pl.String))
    first = listed.arg_unique()

    def position_of(keys: pl.Series) -> pl.Series:
        return _narrow(keys).replace_strict(listed[first], first, default=UNSEEN, return_dtype=pl.Int64)

    positions = _by_level(cells, position_of)
    unseen = np.flatnonzero(positions == UNSEEN)
    examples = examples_of(cells.gather(unseen[:1000])) if len(unseen) else ()
    return positions, CellCounts(missing=int((positions == MISSING).sum()), unseen=len(unseen), examples=examples)


def _narrow(keys: pl.Series) -> pl.Series:
    """Full-width letters, ligatures and the like as their usual forms. Greek has two small sigmas for one capital."""
    return keys.str.normalize("NFKC").str.to_lowercase().str.replace_all("ς", "σ", literal=True)


def _by_level(cells: pl.Series, number_of: Callable[[pl.Series], pl.Series]) -> Ints:
    """A number for each cell from its key, worked out once for each distinct cell."""
    cells = cells if cells.dtype.is_integer() else as_text(cells)
    distinct = cells.drop_nulls().unique()
    keys = levels(distinct)
    distinct, keys = distinct.filter(keys.is_not_null()), keys.drop_nulls()
    if keys.is_empty():
        return np.full(len(cells), MISSING)
    return cells.replace_strict(distinct, number_of(keys), default=MISSING, return_dtype=pl.Int64).to_numpy()


def tally_levels(cells: pl.Series, counts: Floats) -> pl.DataFrame:
    """key, label and rows of each level, sorted by key. Missing cells have a null key, which comes last."""
    written = pl.DataFrame({"cell": as_text(cells), "rows": counts}).group_by("cell").agg(pl.col("rows").sum())
    return (
        written.with_columns(key=_narrow(levels(written["cell"])), label=spelled(written["cell"]))
        .sort("rows", "label", descending=[True, False])
        .group_by("key")
        .agg(pl.col("label").first(), pl.col("rows").sum())
        .sort("key", nulls_last=True)
    )


def learn_category(cells: pl.Series, weights: Floats, *, reference: bool) -> CategoryColumn:
    tally = tally_levels(cells, row_counts(weights))
    rows, is_level = tally["rows"].to_numpy(), tally["key"].is_not_null().to_numpy()
    rare = is_level & (rows < _fewest_rows(rows))
    # Pooling one level would only take away its name.
    rare &= rare.sum() > 1
    own = ~rare
    dropped = int(np.argmax(rows * is_level))
    if reference:
        own[dropped] = rare[dropped] = False
    other_slot = int(own.sum()) if rare.any() else -1
    slots = np.where(own, np.cumsum(own) - 1, np.where(rare, other_slot, -1))
    return CategoryColumn(
        cells.name,
        levels=tuple(tally["key"].drop_nulls()),
        labels=tuple(tally["label"].filter(is_level)),
        slots=slots[is_level],
        missing_slot=other_slot if is_level.all() else int(slots[-1]),
        other_slot=other_slot,
        width=int(own.sum() + rare.any()),
        reference=tally["label"][dropped] if reference else None,
    )


def _fewest_rows(rows: Floats) -> float:
    """That a level needs for an indicator of its own."""
    total = rows.sum()
    fewest = 1 if total < 50 else 2 if total < 1000 else 3 if total < 10_000 else 5
    return fewest if len(rows) <= _MOST_LEVELS else max(fewest, np.sort(rows)[-_MOST_LEVELS - 1] + 1)


def hashed_column(name: str, sampled_levels: int) -> HashedColumn:
    """With room to spare for the levels that the sample missed."""
    return HashedColumn(name, 1 << min(_MOST_BUCKET_BITS, (8 * sampled_levels).bit_length()))
