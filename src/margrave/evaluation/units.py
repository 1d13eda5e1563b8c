"""Rows that are not independent: those of one group, or copies of one row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.errors import InputError

_ALL_OF_IT = 1 - 1e-9


@dataclass(frozen=True)
class ByUnit:
    """What each unit does to one measure."""

    influence: Floats
    # The variance that it would bring, up to a factor, were its rows independent and of one weight.
    expected: Floats
    # The units that the measure rests on, as `Statistic.size` counts its rows.
    size: float

    @classmethod
    def of(cls, units: Ints, influence: Floats, shares: Floats) -> ByUnit:
        """For rows that are averaged together: their weighted influences, and their shares, which sum to 1."""
        held = np.bincount(units, shares)
        # A unit pulls the estimate towards itself, which hides a part of its own influence.
        visible = np.sqrt(np.where(held < _ALL_OF_IT, 1 - held, np.inf))
        expected = held**2 / np.maximum(np.bincount(units, shares > 0), 1)
        return cls(np.bincount(units, influence) / visible, expected, float(1 / (held @ held)))

    def __add__(self, other: ByUnit) -> ByUnit:
        return ByUnit(self.influence + other.influence, self.expected + other.expected, min(self.size, other.size))

    def __mul__(self, factor: float) -> ByUnit:
        return ByUnit(self.influence * factor, self.expected * factor**2, self.size / factor)

    @property
    def variance(self) -> float:
        return float(self.influence @ self.influence)

    def quantile(self, confidence: float) -> float:
        """Student's, after Bell and McCaffrey: one degree of freedom less than the units, or fewer if they differ."""
        from scipy.special import stdtrit  # slow to import, and independent rows never need it

        parts, freedom = self.expected / self.expected.sum(), 1.0
        if parts.max() < _ALL_OF_IT:
            pulls = parts**2 / (1 - parts)
            # Their figure is too cautious where it is small: simulated intervals come closer with one more.
            freedom = min(1 / (parts @ parts + pulls @ (pulls.sum() - pulls)) + 1, int(np.count_nonzero(parts)) - 1)
        return float(stdtrit(freedom, (1 + confidence) / 2))


def group_codes(groups: Any, n_rows: int) -> Ints | None:
    """A number for each row's group, whatever type names it."""
    if groups is None:
        return None
    names = np.asarray(groups, dtype=object if isinstance(groups, list | tuple) else None)
    names = names[:, 0] if names.shape[1:] == (1,) else names
    if names.shape != (n_rows,):
        raise InputError(f"groups needs one value for each of the {n_rows:,} rows, got shape {names.shape}.")
    if names.dtype.kind == "O":
        seen: dict[Any, int] = {}
        codes = np.array([seen.setdefault(name, len(seen)) for name in names.tolist()])
        missing = any(map(_is_missing, seen))
    else:
        codes, missing = np.unique(names, return_inverse=True)[1], bool((names != names).any())
    if missing:
        raise InputError("groups has missing values. Give each such row a group, or leave it out.")
    return codes


def _is_missing(name: Any) -> bool:
    try:
        return name is None or bool(name != name)
    except TypeError:  # pandas' NA has no truth value.
        return True
