"""What every kind of learned column offers to the encoder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from margrave.arrays import Features, Floats, Ints
from margrave.errors import InputError
from margrave.tables.columns.cells import as_text, unreadable

_EXAMPLES = 3
_DISTINCT_UNREADABLE_CELLS = 10


@dataclass(frozen=True)
class Feature:
    """One column of the matrix: (the quantity in its own units - centre) / scale."""

    name: str
    column: str
    centre: float = 0.0
    scale: float = 1.0


class LazyFeatures(Sequence[Feature]):
    """Made on demand, since there may be millions."""

    def __init__(self, count: int, feature_at: Callable[[int], Feature]) -> None:
        self._positions, self._feature_at = range(count), feature_at

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._positions[index]
        return list(map(self._feature_at, chosen)) if isinstance(chosen, range) else self._feature_at(chosen)


@dataclass(frozen=True)
class CellCounts:
    """The cells of one column that were not used as they stand."""

    missing: int = 0
    unreadable: int = 0  # treated as missing
    unseen: int = 0  # levels that no training row had
    clipped: int = 0
    examples: tuple[str, ...] = ()  # of unreadable cells or unseen levels

    def __add__(self, other: "CellCounts") -> "CellCounts":
        return CellCounts(
            self.missing + other.missing,
            self.unreadable + other.unreadable,
            self.unseen + other.unseen,
            self.clipped + other.clipped,
            tuple(dict.fromkeys(self.examples + other.examples))[:_EXAMPLES],
        )

    def __bool__(self) -> bool:
        return bool(self.missing or self.unreadable or self.unseen or self.clipped)

    def describe(self) -> str:
        examples = f" ({', '.join(map(repr, self.examples))})" if self.examples else ""
        counts = {
            "missing": self.missing,
            f"unreadable and treated as missing{examples}": self.unreadable,
            f"with a level not seen in training{examples}": self.unseen,
            "clipped": self.clipped,
        }
        return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


class Lane(NamedTuple):
    """At most one entry in each row."""

    slots: Ints | int  # among the column's own features; -1 for no entry
    values: Floats | float = 1.0


class Column(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str: ...

    @property
    def width(self) -> int: ...

    @property
    def features(self) -> Sequence[Feature]: ...

    def describe(self) -> str: ...

    def values(self, cells: pl.Series) -> pl.Series:
        """Floats for numbers and dates, keys for levels and text; null where missing."""

    def encode(self, cells: pl.Series) -> tuple[list[Lane] | Features, CellCounts]:
        """Lanes with rising slots, or a CSR matrix."""


def slots_of(values: Floats | Ints, listed: tuple[float, ...], first_slot: int) -> Ints:
    """Indicators for the values in `listed`, which is sorted."""
    positions = np.minimum(np.searchsorted(listed, values), len(listed) - 1)
    return np.where(np.asarray(listed)[positions] == values, positions + first_slot, -1)


def examples_of(cells: pl.Series) -> tuple[str, ...]:
    return tuple(as_text(cells).unique(maintain_order=True).head(_EXAMPLES).str.strip_chars().str.head(40))


def count_gaps(cells: pl.Series, values: pl.Series, kind: str) -> CellCounts:
    """Tells the missing cells from the unreadable ones, and refuses a column that is not of this kind at all."""
    positions = unreadable(cells, values)
    if not len(positions):
        return CellCounts(missing=values.null_count())
    unread = as_text(cells.gather(positions))
    examples = examples_of(unread)
    if 2 * len(unread) > len(cells) and unread.n_unique() >= _DISTINCT_UNREADABLE_CELLS:
        raise InputError(
            f"Column {cells.name!r} should hold {kind}s, but {len(unread):,} of {len(cells):,} cells do not, "
            f"such as {examples[0]!r}."
        )
    return CellCounts(missing=values.null_count() - len(unread), unreadable=len(unread), examples=examples)


def row_counts(weights: Floats) -> Floats:
    """How many rows each row stands for when judging what is rare: a weight of 3 is three, and 0.01 is still one."""
    return np.maximum(weights, 1.0)
