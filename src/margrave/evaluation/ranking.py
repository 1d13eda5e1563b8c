"""One sort of the scores, and everything that follows from it: ROC AUC, average precision, KS and the curves."""

from itertools import pairwise
from typing import Any

import numpy as np

from margrave.arrays import Bools, Floats, Ints
from margrave.evaluation.intervals import Sample, Statistic, wilson
from margrave.evaluation.results import Curves, Reliability

_CURVE_POINTS = 200
_RELIABILITY_GROUPS = 10


class Ranking:
    """Rows grouped by distinct score, highest first. Both classes must be present."""

    def __init__(self, truth: Bools, scores: Floats, rows: Sample) -> None:
        order = np.argsort(scores)[::-1]
        falling = scores[order]
        starts = np.concatenate([[True], falling[1:] != falling[:-1]])
        group = np.empty(len(order), dtype=np.intp)
        group[order] = np.cumsum(starts) - 1

        self.scores: Floats = falling[starts]
        self._rows, self._truth = rows, truth
        self._cell = 2 * group + truth
        self._smaller_class = min(rows.size(truth), rows.size(~truth))
        self.negatives, self.positives = self.totals(rows.weights)
        self.false_positives: Floats = np.cumsum(self.negatives)
        self.true_positives: Floats = np.cumsum(self.positives)

    def totals(self, values: Floats) -> tuple[Floats, Floats]:
        """The sum of `values` over each group's negative rows, and over its positive rows."""
        sums: Any = np.bincount(self._cell, values, minlength=2 * len(self.scores))
        return sums[0::2], sums[1::2]

    def share_positive(self, start: int, stop: int) -> Statistic:
        """Among the rows of the groups from `start` up to `stop`."""
        inside = (self._cell >= 2 * start) & (self._cell < 2 * stop)
        share = self._rows.ratio(inside & self._truth, inside)
        assert share is not None
        return share

    def of_positives(self, values: Floats) -> Statistic:
        """The mean over the positive rows of a value that each group has."""
        mean = self._rows.ratio(values[self._cell // 2] * self._truth, self._truth)
        assert mean is not None
        return mean

    @property
    def recall(self) -> Floats:
        return np.asarray(self.true_positives / self.true_positives[-1])

    @property
    def precision(self) -> Floats:
        return np.asarray(self.true_positives / (self.true_positives + self.false_positives))

    def threshold_after(self, groups: Ints | int) -> Floats:
        """A threshold that flags the first `groups` groups, midway to the next so that rounding cannot move a row."""
        last = len(self.scores) - 1
        lowest_in = self.scores[np.maximum(groups - 1, 0)]
        highest_out = self.scores[np.minimum(groups, last)]
        between = np.maximum(lowest_in / 2 + highest_out / 2, np.nextafter(highest_out, np.inf))
        return np.where(groups > last, lowest_in, between)

    def roc_auc(self) -> Statistic:
        """Ties count half. The influence gives DeLong's variance."""
        positive, negative = self.true_positives[-1], self.false_positives[-1]
        positives_above = (self.true_positives - self.positives / 2) / positive
        negatives_below = 1 - (self.false_positives - self.negatives / 2) / negative
        area = self.negatives @ positives_above / negative
        return self._statistic(area, (positives_above - area) / negative, (negatives_below - area) / positive)

    def average_precision(self) -> Statistic:
        positive, precision = self.true_positives[-1], self.precision
        value = self.positives @ precision / positive
        # A row also changes the precision at every positive row below it.
        leverage = self.positives / (self.true_positives + self.false_positives)
        of_negative = -_sums_from(leverage * precision)
        of_positive = precision - value + _sums_from(leverage) + of_negative
        return self._statistic(value, of_negative / positive, of_positive / positive)

    def ks(self) -> Statistic:
        """The largest distance between the two classes' distributions of scores."""
        positive, negative = self.true_positives[-1], self.false_positives[-1]
        recall, false_rate = self.recall, self.false_positives / negative
        peak = np.abs(recall - false_rate).argmax()
        distance = recall[peak] - false_rate[peak]
        flagged, side = np.arange(len(recall)) <= peak, np.sign(distance)
        return self._statistic(
            abs(distance), side * (false_rate[peak] - flagged) / negative, side * (flagged - recall[peak]) / positive
        )

    def curves(self, threshold: float | None, probabilities: bool) -> Curves:
        """Points spread evenly along the ROC curve and along the scores, with `threshold` among them."""
        travelled = self.recall + self.false_positives / self.false_positives[-1]
        along_curve = np.searchsorted(travelled, np.linspace(0, 2, _CURVE_POINTS)) + 1
        along_scores = self._groups_from(np.linspace(self.scores[-1], self.scores[0], _CURVE_POINTS // 2))
        chosen = self._groups_from(np.array([] if threshold is None else [threshold]))
        groups = np.unique(np.concatenate([[0], along_curve, along_scores, chosen]))
        thresholds = self.threshold_after(groups)
        if threshold is not None:
            thresholds[groups == chosen] = threshold
        return Curves(
            thresholds,
            np.where(groups > 0, self.true_positives[groups - 1], 0),
            np.where(groups > 0, self.false_positives[groups - 1], 0),
            self._reliability() if probabilities else None,
        )

    def _reliability(self) -> Reliability:
        weights = self.negatives + self.positives
        before = self.true_positives + self.false_positives - weights
        bands = np.searchsorted(before, np.arange(_RELIABILITY_GROUPS) * weights.sum() / _RELIABILITY_GROUPS)
        starts = np.unique(bands[bands < len(weights)])
        total, positive, predicted, squares = (
            np.add.reduceat(values, starts)[::-1]
            for values in (weights, self.positives, weights * self.scores, np.add(*self.totals(self._rows.squares)))
        )
        observed = positive / total
        sizes = total**2 / squares
        if self._rows.units is not None:
            spans = pairwise([*starts, len(weights)])
            sizes = np.array([self._rows.effective_size(self.share_positive(*span)) for span in spans])[::-1]
        bounds = [wilson(*band, self._rows.confidence) for band in zip(observed, sizes, strict=True)]
        low, high = np.array([(bound.low, bound.high) for bound in bounds]).T
        return Reliability(predicted / total, observed, low, high)

    def _groups_from(self, thresholds: Floats) -> Ints:
        return len(self.scores) - np.searchsorted(self.scores[::-1], thresholds)

    def _statistic(self, value: float, of_negative: Floats, of_positive: Floats) -> Statistic:
        influence = np.stack([of_negative, of_positive], axis=1).ravel()[self._cell]
        return self._rows.comparison(float(value), influence, self._truth, self._smaller_class)


def _sums_from(values: Floats) -> Floats:
    """Each entry plus all those after it."""
    return np.cumsum(values[::-1])[::-1]
