"""Where to cut the scores, given what the decision has to achieve."""

import math
from bisect import bisect_left
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import betainc

from margrave.arrays import Bools, Ints
from margrave.docstrings import documented
from margrave.errors import InputError
from margrave.evaluation.counts import Answers
from margrave.evaluation.intervals import Sample, Statistic, check_confidence
from margrave.evaluation.outcomes import Outcomes, outcomes_of
from margrave.evaluation.ranking import Ranking
from margrave.evaluation.results import Estimate, ThresholdChoice

_PRECISION_CANDIDATES = 2000
_UNIT_PROBES = 40  # Each takes a pass over the rows.
_GROWTH_BETWEEN_STARTS = 3
_ROUNDING = 1e-12


@documented
def choose_threshold(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    recall: float | None = None,
    precision: float | None = None,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    confidence: float | None = None,
    offset: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    positive: Any = None,
) -> ThresholdChoice:
    """The threshold that meets one goal at the least price, for two classes.

    The goal is a recall, a precision, or the lowest cost. `choose_threshold(labels, scores, ...)` does the same
    without a model, for instance on out-of-fold scores.

    Parameters
    ----------
    {model_and_rows}
    recall : float, default=None
        The least share of positive rows to flag, above 0 and at most 1.
    precision : float, default=None
        The least share of flagged rows to be positive, above 0 and at most 1.
    cost_fp, cost_fn : float, default=None
        The costs of a false positive and a false negative, above 0. Give both.
    confidence : float, default=None
        The probability with which the recall or precision must hold on new data. With None the threshold just reaches
        it on these rows, and misses it on new ones about half the time.
    {offset_new, weights_and_units}

    Returns
    -------
    ThresholdChoice
        The threshold, the class that it flags, and what it achieves on these rows.

    Examples
    --------
    {scores}
    >>> from margrave import choose_threshold
    >>> choice = choose_threshold(labels, scores, recall=1)
    >>> round(choice.threshold, 2), choice.precision.value
    (0.3, 0.75)
    """
    outcomes = outcomes_of(model, X, y, sample_weight, positive, groups, offset)
    return threshold_for(
        outcomes, recall=recall, precision=precision, cost_fp=cost_fp, cost_fn=cost_fn, confidence=confidence
    )


def threshold_for(
    outcomes: Outcomes,
    *,
    recall: float | None = None,
    precision: float | None = None,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    confidence: float | None = None,
    threshold: float | None = None,
) -> ThresholdChoice:
    """As `choose_threshold`. Given a `threshold`, it only describes that one."""
    check_goal(recall, precision, cost_fp, cost_fn, confidence, threshold)
    outcomes = outcomes.usable()
    if outcomes.task != "binary" or outcomes.scores is None:
        raise InputError("Choosing a threshold needs two classes, and scores rather than predicted labels.")
    actual = outcomes.truth == 1
    if actual.all() or not actual.any():
        raise InputError("Choosing a threshold needs rows of both classes.")
    rows = outcomes.sample(confidence or 0.95)
    ranking = Ranking(actual, outcomes.scores, rows)

    promise = "" if confidence is None else f" on new data, with {_percent(confidence)} confidence"
    positive = str(outcomes.classes[1])
    cost_per_row, goal = None, f"The threshold for {positive!r} was given."
    if recall is not None:
        groups = _groups_for_recall(ranking, rows, actual, recall, confidence)
        goal = f"Recall of at least {_percent(recall)} for {positive!r}{promise}."
    elif precision is not None:
        groups = _groups_for_precision(ranking, rows, precision, confidence)
        goal = f"Precision of at least {_percent(precision)} for {positive!r}{promise}."
    elif cost_fp is not None and cost_fn is not None:
        missed = ranking.true_positives[-1] - np.append(0, ranking.true_positives)
        costs = cost_fp * np.append(0, ranking.false_positives) + cost_fn * missed
        groups, cost_per_row = int(costs.argmin()), float(costs.min() / rows.weights.sum())
        goal = (
            f"The lowest cost of flagging {positive!r}, where a false positive costs {cost_fp:g} and a false "
            f"negative {cost_fn:g}."
        )
    if threshold is None:
        threshold = float(ranking.threshold_after(groups))

    chosen, default = _measures(outcomes, threshold, rows), _measures(outcomes, outcomes.default_threshold, rows)
    return ThresholdChoice(
        threshold=threshold,
        goal=goal,
        target=recall or precision,
        confidence=confidence,
        recall=chosen["recall"],
        precision=chosen.get("precision"),
        specificity=chosen["specificity"],
        flagged_share=float(np.average(outcomes.scores >= threshold, weights=rows.weights)),
        cost_per_row=cost_per_row,
        default_recall=default["recall"].value,
        default_precision=default["precision"].value if "precision" in default else None,
        positive=positive,
    )


def check_goal(
    recall: float | None,
    precision: float | None,
    cost_fp: float | None,
    cost_fn: float | None,
    confidence: float | None,
    threshold: float | None,
) -> None:
    if (cost_fp is None) != (cost_fn is None):
        raise InputError("Give the costs of both errors: a false positive and a false negative.")
    if sum(goal is not None for goal in (recall, precision, cost_fp, threshold)) != 1:
        raise InputError("Give exactly one goal: a recall, a precision, the costs of the two errors, or a threshold.")
    for name, target in (("recall", recall), ("precision", precision)):
        if target is not None and not (isinstance(target, Real) and 0 < target <= 1):
            raise InputError(f"{name} must be above 0 and at most 1, such as 0.95, got {target!r}.")
    for cost in (cost_fp, cost_fn):
        if cost is not None and not (isinstance(cost, Real) and 0 < cost < math.inf):
            raise InputError(f"The cost of an error must be a finite number above 0, got {cost!r}.")
    if confidence is not None:
        check_confidence(confidence)
        if recall is None and precision is None:
            raise InputError("confidence bounds a recall or a precision, so it needs one of them as the goal.")
        if 1 in (recall, precision):
            raise InputError("No sample can prove a target of 100% for new data. Lower it, or give no confidence.")


def _groups_for_recall(ranking: Ranking, rows: Sample, actual: Bools, target: float, confidence: float | None) -> int:
    """With `confidence`, this is the binomial bound on an order statistic of the positive rows' scores."""
    recall = ranking.recall
    if confidence is None:
        return int(np.searchsorted(recall, target - _ROUNDING)) + 1
    positives, counted = rows.size(actual), "there are"
    if rows.units is not None:
        positives *= _worth_of_a_positive(ranking, rows, target)
        counted = "in their groups they count as"
    first = bisect_left(recall, True, key=lambda share: _p_value(share, positives, target) <= 1 - confidence)
    if first == len(recall):
        raise InputError(
            f"A recall of {_percent(target)} with {_percent(confidence)} confidence needs at least "
            f"{_rows_needed(target, confidence)} positive rows, but {counted} {positives:.0f}. "
            "Lower one of the two."
        )
    return first + 1


def _worth_of_a_positive(ranking: Ranking, rows: Sample, target: float) -> float:
    """In independent rows. The few misses near the target may hide a likeness that the middle of the scores shows."""
    recall = ranking.recall
    cuts = (np.arange(len(recall)) <= np.searchsorted(recall, share) for share in (0.5, target - _ROUNDING))
    return min(_worth(rows, ranking.of_positives(flagged.astype(np.float64))) for flagged in cuts)


def _worth(rows: Sample, share: Statistic) -> float:
    """What each row of a share is worth: at most one independent row, and at least its part of a unit."""
    units = share.by_unit.size if share.by_unit else share.size
    return min(max(rows.effective_size(share), units) / share.size, 1.0)


def _groups_for_precision(ranking: Ranking, rows: Sample, target: float, confidence: float | None) -> int:
    """The highest recall among the thresholds that reach `target`."""
    if confidence is None:
        reached = np.flatnonzero(ranking.precision >= target - _ROUNDING)
        obstacle = f"the best is {ranking.precision.max():.1%}. Lower the target"
    else:
        reached = np.array(_proved_precise(ranking, rows, target, confidence), dtype=np.intp)
        obstacle = f"these rows cannot prove it with {_percent(confidence)} confidence. Lower one of the two"
    if not len(reached):
        raise InputError(f"No threshold reaches a precision of {_percent(target)}: {obstacle}.")
    return int(reached[ranking.recall[reached].argmax()]) + 1


def _proved_precise(ranking: Ranking, rows: Sample, target: float, confidence: float) -> list[int]:
    """The groups down to which precision is proved, with a chance of at most 1 - confidence that any proof is false.

    Precision need not fall with the threshold, so taking the best of many exact tests would flatter it. Tests made
    in a fixed order and stopped at the first failure need no correction, but the first few rest on too few rows.
    So several such runs start at growing numbers of flagged rows, and share the risk.
    """
    flagged = ranking.true_positives + ranking.false_positives
    sizes = flagged**2 / np.cumsum(np.add(*ranking.totals(rows.squares)))
    if rows.units is not None:
        probes = _spaced(len(sizes), _UNIT_PROBES)
        worth = [_worth(rows, ranking.share_positive(0, probe + 1)) for probe in probes]
        sizes *= np.interp(np.arange(len(sizes)), probes, worth)
    candidates = _spaced(len(sizes), _PRECISION_CANDIDATES)
    p_values = _p_value(ranking.precision[candidates], sizes[candidates], target)

    largest_so_far = np.maximum.accumulate(sizes[candidates])
    smallest = min(2 * _rows_needed(target, confidence), largest_so_far[-1])
    runs = int(math.log(largest_so_far[-1] / smallest, _GROWTH_BETWEEN_STARTS)) + 1
    starts = np.unique(np.searchsorted(largest_so_far, smallest * _GROWTH_BETWEEN_STARTS ** np.arange(runs)))
    passed = p_values <= (1 - confidence) / len(starts)
    return sorted({group for start in starts for group in candidates[start:][np.minimum.accumulate(passed[start:])]})


def _spaced(count: int, most: int) -> Ints:
    """Positions below `count`, closest together at the start."""
    return np.unique(np.geomspace(1, count, most).round().astype(np.intp)) - 1


def _p_value(share: Any, size: Any, target: float) -> Any:
    """The binomial chance of so large a share of `size` rows, were the true share only `target`."""
    return betainc(share * size, (1 - share) * size + 1, target)


def _rows_needed(target: float, confidence: float) -> int:
    """The fewest rows that prove `target`, when every one of them is right."""
    return math.ceil(math.log(1 - confidence) / math.log(target))


def _measures(outcomes: Outcomes, threshold: float, rows: Sample) -> dict[str, Estimate]:
    answers = Answers.of(outcomes.at_threshold(threshold), rows)
    return answers.sample.shares(answers.class_statistics(1))


def _percent(share: float) -> str:
    return f"{share * 100:.10g}%"
