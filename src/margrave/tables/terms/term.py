"""A term: one operation on a column or on earlier terms, with a block of features and their names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from margrave.arrays import Bools, Floats
from margrave.tables.terms.operations import Count, Hash, Multiply, Operation, Scale, Spread


@dataclass(frozen=True)
class Feature:
    """One column of the matrix: (the quantity in its own units - centre) / scale."""

    name: str
    column: str
    centre: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class Bins:
    """The steps of a scorecard's column. The last is for missing values."""

    labels: tuple[str, ...]
    woe: Floats  # ln(share of the negatives / share of the positives); 0 in an empty bin
    rows: Floats  # weighted
    positives: Floats

    @property
    def information_values(self) -> Floats:
        negatives = self.rows - self.positives
        return np.asarray((negatives / negatives.sum() - self.positives / self.positives.sum()) * self.woe)


@dataclass(frozen=True)
class Term:
    column: str  # for a product, the names of its columns
    operation: Operation
    names: tuple[str, ...] = ()  # of its features, unless the operation has them
    detail: str = field(default="", compare=False)  # what it does, in words
    reference: int | None = None  # where every level has a feature: the one that the others are compared with
    unit: float = 1.0  # of a product: that of its factors' scales
    bins: Bins | None = None

    @property
    def width(self) -> int:
        return self.operation.width

    def feature(self, slot: int) -> Feature:
        name, operation = self.column, self.operation
        if isinstance(operation, Scale | Multiply):
            return Feature(self.names[0], name, operation.centre * self.unit, operation.scale * self.unit)
        if isinstance(operation, Spread) and slot < len(operation.centre):
            return Feature(f"{name}[{slot + 1}]", name, operation.centre[slot].item(), operation.scale[slot].item())
        if isinstance(operation, Hash):
            return Feature(f"{name} in bucket {slot}", name)
        if isinstance(operation, Count) and slot < len(operation.tokens):
            return Feature(f"{name}: {_shown(operation.tokens[slot])}", name)
        return Feature(self.names[slot - self.width], name)


@dataclass(frozen=True)
class Style:
    """What a fit's settings ask of every term."""

    scale: bool = True
    intercept: bool = True  # Centring would bring one back, so without it nothing is centred.
    degree: int = 1
    textbook: bool = False  # Without a penalty nothing is capped or pooled, and reference levels have no feature.
    scorecard: bool = False
    weights_are_rows: bool = False
    # Where the rows are a sample: how many there are in all, and the least and greatest of each column of numbers.
    total_rows: int | None = None
    extremes: Mapping[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Lesson:
    """What terms are learned from, beside a column's values."""

    style: Style
    weights: Floats
    counts: Floats  # how many rows each row is, when judging what is rare
    positive: Bools  # Only steps look at the labels.
    has_baseline: bool  # an intercept, or an earlier category with a feature for every level

    def standardising(self, mean: Any, deviation: Any) -> tuple[Any, Any]:
        """The centre and the scale."""
        return mean * (self.style.scale and self.style.intercept), deviation**self.style.scale


def _shown(token: str) -> str:
    if len(token) > 1 and not token.strip("#"):
        return f"any {len(token)}-digit number"
    # Bare punctuation would read as part of the sentence around it.
    return token if any(map(str.isalnum, token)) else f"[{token}]"
