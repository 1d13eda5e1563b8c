"""The term of a scorecard's column: the weight of evidence of the bin that a cell falls in.

The column is first cut into small slices. Dynamic programming then finds the merging of neighbouring slices with the
highest binomial likelihood, less a charge for each bin, among those whose rate of positives turns at most once.
"""

from dataclasses import replace
from itertools import pairwise
from math import ceil, floor, log10
from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.tables.columns.column import Column, Levels, Parsed
from margrave.tables.terms.numbers import Spectrum, shown_value
from margrave.tables.terms.operations import Choose
from margrave.tables.terms.term import Bins, Lesson, Term

_QUANTILES = np.concatenate([[0.0025, 0.005, 0.01], np.arange(1, 50) / 50, [0.99, 0.995, 0.9975]])
_LARGE_SHARE, _LARGE_ROWS = 0.05, 500  # A bin with either is large.
# In log-likelihood. There are many ways to make a small bin, or a turn, so chance alone makes some look good.
_CHARGE_PER_BIN, _CHARGE_PER_SMALL_BIN, _CHARGE_PER_TURN = 0.5, 6.0, 6.0
_CREDIBLE_ROWS = 20  # of the rarer class
_ROWS_PER_LEVEL = 10
_SIGNAL_TO_NOISE = 2


class _Evidence:
    """The rows of each class, in which the weights are rescaled to the number of rows that they are worth."""

    def __init__(self, lesson: Lesson) -> None:
        self.weights = [lesson.weights * side for side in (~lesson.positive, lesson.positive)]
        worth = [each.sum() / (each @ (each / lesson.counts)) for each in self.weights]
        self._rows = [each * share for each, share in zip(self.weights, worth, strict=True)]
        self.total = sum(each.sum() for each in self._rows)
        self.rate = self._rows[1].sum() / self.total
        self.large = min(_LARGE_SHARE * self.total, _LARGE_ROWS) * (1 - 1e-9)

    def tally(self, positions: Ints, count: int) -> tuple[Floats, Floats]:
        """The rows, and the positive rows, at each position below `count`."""
        negatives, positives = (np.bincount(positions, each, count)[:count] for each in self._rows)
        return negatives + positives, positives

    def shrunk(self, rows: Floats, positives: Floats) -> Floats:
        """Rates, moved towards the overall one as far as they fall short of full credibility."""
        seen = positives if self.rate <= 0.5 else rows - positives
        credibility = np.minimum(1, np.maximum(seen, rows * min(self.rate, 1 - self.rate)) / _CREDIBLE_ROWS)
        # A bin of one class would have infinite evidence, so it gets one more row, shared out like all the rows.
        extra = (positives <= 1e-9) | (positives >= rows - 1e-9)
        return np.asarray(self.rate + credibility * ((positives + extra * self.rate) / (rows + extra) - self.rate))


def step_terms(column: Column, values: Any, lesson: Lesson) -> tuple[Column, list[Term]]:
    if column.kind not in ("number", "date", "time", "category"):
        return replace(column, terms=(), reason="no bins"), []
    evidence, is_new = _Evidence(lesson), column.terms is None
    learn = _level_steps if column.kind == "category" else _number_steps
    column, choice, labels = learn(replace(column, terms=("steps",)), values, lesson, evidence)
    positions = choice.slots[choice.cases(Parsed({column.name: values}, len(lesson.weights)))]
    rates = evidence.shrunk(*evidence.tally(positions, len(labels) + 1))
    woe = np.log(evidence.rate / rates * (1 - rates) / (1 - evidence.rate))
    negatives, positives = (np.bincount(positions, each, len(woe)).astype(np.float64) for each in evidence.weights)
    bins = Bins((*labels, "missing"), woe, negatives + positives, positives)
    if is_new and bins.information_values.sum() <= 1e-12:
        return replace(column, terms=(), reason="no evidence", cuts=None, groups=None, other_group=0), []
    return column, [step_term(choice, bins)]


def step_term(choice: Choose, bins: Bins) -> Term:
    """From a `choice` whose slots are the bins."""
    detail = f"{np.count_nonzero(bins.rows)} bins, information value {bins.information_values.sum():.3f}"
    operation = replace(choice, slots=np.zeros_like(choice.slots), values=bins.woe[choice.slots])
    return Term(choice.column, operation, (f"{choice.column} (weight of evidence)",), detail, bins=bins)


def _number_steps(column: Column, values: Floats, lesson: Lesson, evidence: _Evidence) -> tuple[Column, Choose, Any]:
    codes, cuts = column.special, column.cuts
    if codes is None:
        codes = Spectrum(values, lesson.counts).codes() if column.kind == "number" else ()
    if cuts is None:
        spectrum = Spectrum(values, lesson.counts, codes)
        distinct = spectrum.values
        positions = np.where(np.isin(values, codes), len(distinct), np.searchsorted(distinct, values))
        gaps = np.searchsorted(distinct, spectrum.bounds())
        starts = _best_starts(*evidence.tally(positions, len(distinct)), evidence, gaps, may_turn=True)
        cuts = tuple(_round_edge(distinct[start - 1], distinct[start]) for start in starts)
    codes, edges = tuple(sorted(codes)), [shown_value(cut, column.kind) for cut in cuts]
    ranges = [f"{low} to under {high}" for low, high in pairwise(edges)]
    ranges = [f"under {edges[0]}", *ranges, f"{edges[-1]} and over"] if edges else ["any value"]
    slots = np.concatenate([len(ranges) + np.arange(len(codes)), np.arange(len(ranges)), [len(ranges) + len(codes)]])
    choice = Choose(column.name, slots, np.ones(len(slots)), codes, cuts)
    return replace(column, special=codes, cuts=cuts), choice, ranges + [f"code {code:.12g}" for code in codes]


def _level_steps(column: Column, levels: Levels, lesson: Lesson, evidence: _Evidence) -> tuple[Column, Choose, Any]:
    if column.groups is None:
        column = _grouped(column, levels, lesson, evidence)
    groups = column.groups or ()
    labels, other = [", ".join(group) for group in groups], (column.other_group or len(groups) + 1) - 1
    labels[other : other + 1] = [", ".join(filter(None, [*labels[other : other + 1], "any other"]))]
    keys = tuple(column.keys_of(level for group in groups for level in group))
    slots = np.append(np.repeat(np.arange(len(groups)), list(map(len, groups))), [other, len(labels)])
    return column, Choose(column.name, slots.astype(np.intp), np.ones(len(slots)), keys), labels


def _grouped(column: Column, levels: Levels, lesson: Lesson, evidence: _Evidence) -> Column:
    """Levels are put in order of their rate, and binned as a number is. Those whose rate is mostly noise go as one."""
    tally = levels.tally(lesson.counts)
    rows, positives = evidence.tally(levels.positions(tally["key"]), tally.height)
    listed = (tally["rows"].to_numpy() >= _ROWS_PER_LEVEL) | (rows >= evidence.large)
    trusted = listed & _trusted(rows, positives, evidence)
    slices = np.unique(np.where(trusted, np.arange(len(rows)), -1), return_inverse=True)[1]
    rows, positives = np.bincount(slices, rows), np.bincount(slices, positives)
    order = np.argsort(evidence.shrunk(rows, positives), kind="stable")
    starts = _best_starts(rows[order], positives[order], evidence, [], may_turn=False)
    steps = np.searchsorted(starts, np.argsort(order)[slices], side="right")
    groups = tuple(tuple(tally["label"].filter(listed & (steps == step))) for step in range(len(starts) + 1))
    return replace(column, groups=groups, other_group=0 if trusted.all() else int(steps[~trusted][0]) + 1)


def _trusted(rows: Floats, positives: Floats, evidence: _Evidence) -> Any:
    """Large levels; those that stand out beyond chance; and those whose noise is small beside the levels' spread."""
    if not len(rows):
        return np.empty(0, bool)
    rate = np.clip(positives.sum() / rows.sum(), 1e-12, 1 - 1e-12)
    gain = _log_likelihood(rows, positives, positives / rows) - _log_likelihood(rows, positives, rate)
    stands_out = gain > _CHARGE_PER_SMALL_BIN / 2 + np.log(len(rows))
    # The variance of the others' true log-odds, by the method of moments.
    information, excess = rows * rate * (1 - rate), positives - rows * rate
    spread = ((excess**2 - information) / (1 + information))[~stands_out].sum()
    spread /= max((information**2 / (1 + information))[~stands_out].sum(), 1e-12)
    return (rows >= evidence.large) | stands_out | (spread * information >= _SIGNAL_TO_NOISE)


def _log_likelihood(rows: Floats, positives: Floats, rates: Any) -> Floats:
    rates = np.clip(rates, 1e-12, 1 - 1e-12)
    return np.asarray(positives * np.log(rates) + (rows - positives) * np.log1p(-rates))


def _best_starts(rows: Floats, positives: Floats, evidence: _Evidence, gaps: Any, *, may_turn: bool) -> Ints:
    """Where each bin but the first starts, among the ordered values that have these rows."""
    rows, positives = np.append(0, np.cumsum(rows)), np.append(0, np.cumsum(positives))
    cuts = np.arange(len(rows))
    if len(cuts) > len(_QUANTILES):
        # Cut on both sides of each quantile's value, so that a spike such as zero is a slice of its own.
        after = np.searchsorted(rows, rows[-1] * _QUANTILES * (1 - 1e-12))
        spikes = after[rows[after] - rows[after - 1] >= rows[-1] * _QUANTILES[0]] - 1
        cuts = np.unique(np.concatenate([[0, len(rows) - 1], after, spikes, gaps])).astype(np.intp)
    if len(cuts) < 3:
        return np.empty(0, np.intp)
    # [i, j] is the bin from cut i to cut j.
    size, events = (np.triu(totals[cuts] - totals[cuts, None]) for totals in (rows, positives))
    charge = np.where(size >= evidence.large, _CHARGE_PER_BIN, _CHARGE_PER_SMALL_BIN)
    gain = np.where(size > 0, _log_likelihood(size, events, events / np.where(size, size, 1)) - charge, -np.inf)
    return cuts[_best_cuts(gain, evidence.shrunk(size, events), _CHARGE_PER_TURN if may_turn else np.inf)]


def _best_cuts(gain: Floats, rates: Floats, turn: float) -> list[int]:
    """The inner cuts of the best bins whose rates go one way, and at the price of a `turn` then the other."""
    count, rates = len(gain), np.stack([rates, -rates])
    # best[way, turned, i, j] is the best score up to cut j whose last bin starts at cut i.
    best, previous = np.array([[gain, gain - turn]] * 2), np.zeros((2, 2, count, count), np.intp)
    for start in range(1, count - 1):
        earlier, later = best[:, :, :start, start, None], slice(start + 1, None)
        goes_on = rates[:, :start, start, None] < rates[:, None, start, later]
        straight = np.where(goes_on, earlier[:, 0], -np.inf)
        bent = np.where(goes_on[:, None], -np.inf, earlier - [[[turn]], [[0]]]).reshape(2, 2 * start, -1)
        for turned, scores in enumerate((straight, bent)):
            best[:, turned, start, later] = gain[start, later] + scores.max(axis=1)
            previous[:, turned, start, later] = scores.argmax(axis=1)
    end, cuts = count - 1, []
    way, turned, start = map(int, np.unravel_index(best[..., end].argmax(), (2, 2, count)))
    while start > 0:
        cuts.append(start)
        (turned, start), end = divmod(int(previous[way, turned, start, end]), start), start
    return cuts[::-1]


def _round_edge(below: float, start: float) -> float:
    """The number with the fewest digits that is above `below` and at most `start`."""
    if below < 0 <= start:
        return 0.0
    magnitude = floor(log10(max(abs(below), abs(start))))
    for exponent in range(min(magnitude, 300), max(magnitude - 15, -300), -1):
        middle = ceil((below / 2 + start / 2) / 10.0**exponent)
        for edge in (float(f"{middle}e{exponent}"), float(f"{middle - 1}e{exponent}")):
            if below < edge <= start:
                return edge
    return float(start)
