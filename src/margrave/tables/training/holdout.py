"""How one table's rows are divided, and the words that say so."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Ints
from margrave.tables.columns.encoder import Encoder, SparseEncoder
from margrave.tables.examples import Examples
from margrave.tables.training.splits import RandomSplitter, TimeSplitter, are_patterns, joined, numbered
from margrave.wording import counted


@dataclass(frozen=True)
class Holdout:
    splitter: RandomSplitter | TimeSplitter
    notes: tuple[str, ...] = ()


def plan_holdout(rows: Examples, keys: Ints, seed: int) -> Holdout:
    if rows.times is not None:
        return Holdout(TimeSplitter(rows.codes, rows.times))
    units, notes = numbered(keys), []
    repeats = len(rows) - int(units.max()) - 1
    if are_patterns(units, rows.codes):
        notes.append(f"The columns form only {counted(len(rows) - repeats, 'pattern')}, so equal rows are not copies.")
        units, repeats = np.arange(len(rows)), 0
    if rows.groups is not None:
        groups = numbered(rows.groups)
        units = joined(groups, units)
        if repeats and np.bincount(units).max() > max(len(rows) / 2, np.bincount(groups).max()):
            notes.append("Equal rows occur across most groups, so the splits go by group alone.")
            units, repeats = groups, 0
    if repeats:
        notes.append(f"Found {counted(repeats, 'duplicate row')}. Equal rows stay on one side of every split.")
    return Holdout(RandomSplitter(rows.codes, units, seed), tuple(notes))


def split_manner(rows: Examples) -> str:
    """The words before the share of rows that is held out."""
    if rows.times is not None:
        return "the latest"
    return "a random" if rows.groups is None else "whole groups, a random"


def row_keys(encoder: Encoder | SparseEncoder, X: Any) -> Ints:
    """Equal for rows that hold the same in every column used, however it is spelled."""
    if isinstance(encoder, Encoder):
        return pl.DataFrame(encoder.values(X)).hash_rows().to_numpy()
    return np.asarray(X @ np.random.default_rng(0).uniform(1, 2, X.shape[1])).view(np.uint64)
