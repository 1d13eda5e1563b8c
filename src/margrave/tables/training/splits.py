"""Which rows are held out for testing, and the folds of the others.

Rows that belong together, as duplicates or as members of one group, form a unit, and a unit is never divided.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from margrave.arrays import Bools, Floats, Ints

Folds = list[tuple[Ints, Ints]]

_FEWEST_TEST_ROWS = 4
_FEWEST_UNITS_TO_TEST = 3  # of a class: one for the test, and two so that folds can hold one out
_LARGEST_TEST_UNIT = 0.4  # as a share of the rows
_FEW_PATTERNS = 50
_ROWS_A_PATTERN = 4
_DISAGREEMENT_OF_PATTERNS = 0.25  # as a share of that between any two rows


def numbered(keys: np.ndarray) -> Ints:
    """Equal keys get equal numbers, in order of first appearance, so how a file spells them does not matter."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[inverse])


def are_patterns(twins: Ints, codes: Ints) -> bool:
    """Whether the columns allow so few different rows that equal ones are no copies: new rows will equal them too.

    Copies share their label. Rows that are equal by chance differ in it, if less often than any two rows do.
    """
    distinct = int(twins.max()) + 1
    if len(twins) < _ROWS_A_PATTERN * distinct:
        return False
    classes = _strata(codes)
    by_chance = _disagreement(np.zeros_like(twins), classes)
    return distinct < _FEW_PATTERNS or _disagreement(twins, classes) > _DISAGREEMENT_OF_PATTERNS * by_chance


def _disagreement(units: Ints, classes: Ints) -> float:
    """The chance that a row differs in class from another of its unit."""
    cells = numbered(units * (classes.max() + 1) + classes)
    in_unit, in_cell = np.bincount(units)[units], np.bincount(cells)[cells]
    return float(np.mean((in_unit - in_cell) / np.maximum(in_unit - 1, 1)))


def joined(first: Ints, second: Ints) -> Ints:
    """The smallest units that divide neither those of `first` nor those of `second`."""
    offset = int(first.max()) + 1
    size = offset + int(second.max()) + 1
    links = sp.coo_array((np.ones(len(first)), (first, second + offset)), shape=(size, size))
    return numbered(connected_components(links, directed=False)[1][first])


@dataclass(frozen=True)
class RandomSplitter:
    """Deals whole units out at random, with each class in proportion."""

    codes: Ints
    units: Ints
    seed: int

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
        units, strata = numbered(self.units[rows]), _strata(self.codes[rows])
        sizes = np.bincount(units)
        stratum = np.full(len(sizes), strata.max())
        np.minimum.at(stratum, units, strata)
        order = np.lexsort((np.random.default_rng(self.seed).random(len(sizes)), stratum))
        totals = np.bincount(stratum, sizes)
        before = (np.cumsum(totals) - totals)[stratum[order]]
        position = np.empty(len(sizes))
        position[order] = (np.cumsum(sizes[order]) - sizes[order] / 2 - before) / totals[stratum[order]]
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
