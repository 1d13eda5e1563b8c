"""Splits rows that are not all in memory: each row's part follows from the row alone."""

from dataclasses import dataclass
from enum import IntEnum
from functools import reduce

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.tables.examples import Examples
from margrave.tables.settings import Settings, goal_of, needs_calibration
from margrave.tables.training.units import Copies, mixed


class Part(IntEnum):
    TRAINING = 0
    VALIDATION = 1  # stands in for the held-out folds, for a threshold or a calibration
    TEST = 2


@dataclass(frozen=True)
class Division:
    copies: Copies
    seed: int
    cuts: Floats  # the positions at which validation and test begin

    @classmethod
    def of(cls, settings: Settings, sample: Examples, copies: Copies, test: float) -> Division:
        validation = bool(goal_of(settings) or needs_calibration(settings)) / settings.folds
        cuts = np.array([(1 - test) * (1 - validation), 1 - test])
        if sample.times is not None:
            cuts = np.where(cuts < 1, np.quantile(sample.times, cuts), np.inf)
        return cls(copies, settings.random_state or 0, cuts)

    def parts(self, rows: Examples) -> tuple[Ints, Ints]:
        """Each row's part, and its unit: its group, or else its long text, its copies, or itself."""
        links = self.copies.links(self.copies.keys(rows.X)) if rows.groups is None else [rows.groups]
        units = reduce(lambda weaker, link: np.where(link != 0, link, weaker), links, np.asarray(rows.tickets))
        positions = (mixed(units ^ mixed([self.seed])) >> np.uint64(11)) / 2.0**53 if rows.times is None else rows.times
        return np.searchsorted(self.cuts, positions, side="right"), units
