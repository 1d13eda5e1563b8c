"""The columns of a scorecard. Each has one feature: the weight of evidence of the bin that a cell falls in."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from margrave.arrays import Floats, Ints
from margrave.tables.columns.category import level_positions
from margrave.tables.columns.cells import days, levels, numbers
from margrave.tables.columns.features import CellCounts, Feature, Lane, count_gaps


@dataclass(frozen=True)
class Bins:
    """The last bin is for missing values."""

    labels: tuple[str, ...]
    woe: Floats  # ln(share of the negatives / share of the positives); 0 in an empty bin
    rows: Floats  # weighted
    positives: Floats

    @property
    def information_values(self) -> Floats:
        negatives = self.rows - self.positives
        return np.asarray((negatives / negatives.sum() - self.positives / self.positives.sum()) * self.woe)

    @property
    def information_value(self) -> float:
        return float(self.information_values.sum())


class Binned:
    """What binned numbers and binned categories share."""

    name: str
    bins: Bins

    @property
    def width(self) -> int:
        return 1

    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature(f"{self.name} (weight of evidence)", self.name),)

    def describe(self) -> str:
        return f"{np.count_nonzero(self.bins.rows)} bins, information value {self.bins.information_value:.3f}"

    def encode(self, cells: pl.Series) -> tuple[list[Lane], CellCounts]:
        positions, counts = self.locate(cells)
        return [Lane(0, self.bins.woe[positions])], counts

    def locate(self, cells: pl.Series) -> tuple[Ints, CellCounts]:
        """The bin of each cell."""
        raise NotImplementedError


@dataclass(frozen=True)
class BinnedNumber(Binned):
    name: str
    edges: Floats  # a value's bin is the number of edges at or below it
    bins: Bins
    is_date: bool = False  # then values and edges are days since 1970
    unit: str = ""

    @property
    def kind(self) -> str:
        return "date" if self.is_date else "number"

    def values(self, cells: pl.Series) -> pl.Series:
        return days(cells) if self.is_date else numbers(cells, self.unit)

    def locate(self, cells: pl.Series) -> tuple[Ints, CellCounts]:
        values = self.values(cells)
        return bin_of(values.to_numpy(), self.edges), count_gaps(cells, values, self.kind)


@dataclass(frozen=True)
class BinnedCategory(Binned):
    kind: ClassVar[str] = "category"

    name: str
    levels: tuple[str, ...]
    slots: Ints  # the bin of each level
    other_slot: int  # the bin of unseen levels
    bins: Bins

    def values(self, cells: pl.Series) -> pl.Series:
        return levels(cells)

    def locate(self, cells: pl.Series) -> tuple[Ints, CellCounts]:
        positions, counts = level_positions(cells, self.levels)
        return np.append(self.slots, [self.other_slot, len(self.bins.labels) - 1])[positions], counts


def bin_of(values: Floats, edges: Floats) -> Ints:
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, side="right"))
