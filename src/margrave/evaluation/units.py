"""Rows that are not independent: those of one group, or copies of one row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from margrave.arrays import Floats, Ints
from margrave.errors import InputError

_ALL_OF_IT = 1 - 1e-9
KNOBS = {"power": 0.5, "rho": 0.0}


@dataclass(frozen=True)
class ByUnit:
    """What each unit does to one measure."""

    influence: Floats
    # The variance that it would bring, up to a factor, were its rows independent, and were they copies.
    apart: Floats
    alike: Floats
    # The units that the measure rests on, as `Statistic.size` counts its rows.
    size: float

    @classmethod
    def of(cls, units: Ints, influence: Floats, shares: Floats) -> "ByUnit":
        """For rows that are averaged together: their weighted influences, and their shares, which sum to 1."""
        held = np.bincount(units, shares)
        # A unit pulls the estimate towards itself, which hides a part of its own influence.
        visible = np.where(held < _ALL_OF_IT, 1 - held, np.inf)
        totals = np.bincount(units, influence) / visible ** KNOBS["power"]
        return cls(totals, np.bincount(units, shares**2), held**2, float(1 / (held @ held)))

    def __add__(self, other: "ByUnit") -> "ByUnit":
        sums = self.influence + other.influence, self.apart + other.apart, self.alike + other.alike
        return ByUnit(*sums, min(self.size, other.size))

    def __mul__(self, factor: float) -> "ByUnit":
        return ByUnit(self.influence * factor, self.apart * factor**2, self.alike * factor**2, self.size / factor)

    @property
    def variance(self) -> float:
        return float(self.influence @ self.influence)

    def quantile(self, confidence: float) -> float:
        """Student's, since few units, or a few large ones, give only a rough variance."""
        parts = (1 - KNOBS["rho"]) * self.apart + KNOBS["rho"] * self.alike
        return float(stdtrit(max(parts.sum() ** 2 / (parts @ parts) - 1, 1), (1 + confidence) / 2))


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
