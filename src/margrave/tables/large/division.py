"""Splits rows that are never all in memory: each row's part follows from the row alone."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl

from margrave.arrays import Floats, Ints
from margrave.tables.examples import Examples
from margrave.tables.training.splits import are_patterns, numbered


class Part(IntEnum):
    TRAINING = 0
    VALIDATION = 1  # stands in for the held-out folds, for a threshold or a calibration
    TEST = 2


@dataclass(frozen=True)
class Division:
    names: tuple[str, ...]  # equal rows in these columns get the same part; with none, the parts are random
    seed: int
    cuts: Floats  # the positions at which validation and test begin

    @classmethod
    def of(cls, sample: Examples, names: tuple[str, ...], seed: int, validation: float, test: float) -> "Division":
        """`validation` is a share of the rows that are not test rows."""
        cuts = np.array([(1 - test) * (1 - validation), 1 - test])
        if sample.times is not None:
            cuts = np.where(cuts < 1, np.quantile(sample.times, cuts), np.inf)
        twins = numbered(_keys(sample.X, names, seed))
        return cls(() if are_patterns(twins, sample.codes) else names, seed, cuts)

    def parts(self, rows: Examples, batch: tuple[int, ...] = ()) -> Ints:
        return np.searchsorted(self.cuts, self._positions(rows, batch), side="right")

    def _positions(self, rows: Examples, batch: tuple[int, ...]) -> Floats:
        if rows.times is not None:
            return rows.times
        if rows.groups is not None:
            keys = pl.Series(rows.groups).hash(self.seed).to_numpy()
        elif self.names:
            keys = _keys(rows.X, self.names, self.seed)
        else:
            return np.random.default_rng([self.seed, *batch]).random(len(rows))
        return (keys >> 11) / 2.0**53


def _keys(X: pl.DataFrame, names: tuple[str, ...], seed: int) -> Ints:
    # The high bits of a row's hash are not evenly spread until it is hashed again.
    return pl.DataFrame([X[name] for name in names]).hash_rows().hash(seed).to_numpy()
