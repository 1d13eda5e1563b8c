"""Which rows are held out for testing, and the folds of the others.

Rows that belong together, as copies or as members of one group, form a unit, and a unit is never divided.
"""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Bools, Floats, Ints
from margrave.tables.examples import Examples
from margrave.tables.training.units import mixed, numbered

Folds = list[tuple[Ints, Ints]]

_FEWEST_TEST_ROWS = 4
_FEWEST_UNITS_TO_TEST = 3  # of a class: one for the test, and two so that folds can hold one out
_LARGEST_TEST_UNIT = 0.4  # as a share of the rows


def splitter_for(rows: Examples, seed: int) -> RandomSplitter | TimeSplitter:
    if rows.times is not None:
        return TimeSplitter(rows.codes, rows.times)
    assert rows.units is not None and rows.tickets is not None
    return RandomSplitter(rows.codes, rows.units, mixed(rows.tickets ^ mixed([seed])))


@dataclass(frozen=True)
class RandomSplitter:
    """Deals whole units out at random, with each class in proportion."""

    codes: Ints
    units: Ints
    draws: Ints  # a random number for each row

    def test_rows(self, share: float) -> Bools:
        rows = np.arange(len(self.units))
        position, class_units = self._positions(rows)
        fits = np.bincount(self.units)[self.units] <= max(share, _LARGEST_TEST_UNIT) * len(rows)
        return _usable((position < share) & (class_units >= _FEWEST_UNITS_TO_TEST) & fits, self.codes)

    def folds(self, rows: Ints, count: int) -> Folds:
        """Pairs of positions in `rows`. The only unit of a class is never held out."""
        position, class_units = self._positions(rows)
        # Each fold should get some of the two largest classes.
        sizes = np.sort(class_units[np.unique(_strata(self.codes[rows]), return_index=True)[1]])
        count = min(count, max(2, int(sizes[-2:][0])))
        fold = np.where(class_units > 1, (position * count).astype(np.intp), -1)
        pairs: Folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
        return _trainable(pairs, self.codes[rows])

    def _positions(self, rows: Ints) -> tuple[Floats, Ints]:
        """For each row: how far along its class's shuffled rows its unit lies, from 0 to 1; and that class's units."""
        units, strata = numbered(self.units[rows] + 1), _strata(self.codes[rows])
        stratum, draws = np.full(units.max() + 1, strata.max()), np.zeros(units.max() + 1, np.uint64)
        np.minimum.at(stratum, units, strata)
        np.add.at(draws, units, self.draws[rows])
        # A unit goes with its rarest class, and takes room both by its rows of that class and by all its rows.
        counts = np.bincount(units), np.bincount(units, strata == stratum[units])
        sizes = sum(each / np.bincount(stratum, each)[stratum] for each in counts) / 2
        order, position = np.lexsort((draws, stratum)), np.empty(len(draws))
        position[order] = (np.cumsum(np.asarray(sizes)[order]) - np.asarray(sizes)[order] / 2 + 1e-9) % 1
        return position[units], np.bincount(stratum)[stratum][units]


@dataclass(frozen=True)
class TimeSplitter:
    """Always tests on rows later than those trained on. Rows of one moment stay together."""

    codes: Ints
    times: Floats

    def test_rows(self, share: float) -> Bools:
        return _usable(_share_earlier(self.times) >= 1 - share - 1e-12, self.codes)

    def folds(self, rows: Ints, count: int) -> Folds:
        period = (_share_earlier(self.times[rows]) * (count + 1)).astype(np.intp)
        pairs: Folds = [(np.flatnonzero(period < k), np.flatnonzero(period == k)) for k in range(1, count + 1)]
        return _trainable(pairs, self.codes[rows])


def _share_earlier(times: Floats) -> Floats:
    """The share of rows before the middle of each row's moment."""
    _, moment, sizes = np.unique(times, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(sizes) - sizes / 2)[moment] / len(times))


def _strata(codes: Ints) -> Ints:
    """Each row's class, numbered from the rarest. A multi-label row goes by its rarest label."""
    if codes.ndim == 1:
        return np.asarray(np.argsort(np.argsort(np.bincount(codes), kind="stable"))[codes])
    rarity = np.argsort(np.argsort(codes.sum(axis=0), kind="stable"))
    return np.asarray(np.where(codes, rarity, len(rarity)).min(axis=1))


def _classes_in(codes: Ints) -> int:
    """For multi-label rows, the classes are present and absent."""
    return int(np.count_nonzero(np.bincount(codes.ravel())))


def _usable(test: Bools, codes: Ints) -> Bools:
    """`test`, less the rows of any class that it would take whole; or no rows, if too few are left to tell anything."""
    if codes.ndim == 1:
        test = test & np.isin(codes, codes[~test])
    enough = test.sum() >= _FEWEST_TEST_ROWS and _classes_in(codes[~test]) == _classes_in(codes)
    return test if enough else np.zeros_like(test)


def _trainable(pairs: Folds, codes: Ints) -> Folds:
    """The folds that hold rows out and train on every class, if between them they hold out two classes."""
    classes = _classes_in(codes)
    kept = [(train, test) for train, test in pairs if len(test) and _classes_in(codes[train]) == classes]
    return kept if kept and _classes_in(codes[np.concatenate([test for _, test in kept])]) > 1 else []
