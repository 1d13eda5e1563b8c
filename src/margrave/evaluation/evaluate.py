"""How well a model did, with an interval on every measure."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from margrave.docstrings import documented
from margrave.evaluation.counts import Answers, members
from margrave.evaluation.intervals import Sample, Statistic, check_confidence, defined
from margrave.evaluation.outcomes import Outcomes, outcomes_of
from margrave.evaluation.ranking import Ranking
from margrave.evaluation.results import MEASURE_NAMES, ClassResult, Estimate, Evaluation
from margrave.wording import listed

_SMALLEST_PROBABILITY = np.finfo(np.float64).eps
_FEW_ROWS, _FEW_UNITS = 20, 6


@documented
def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    offset: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    positive: Any = None,
    threshold: float | None = None,
    confidence: float = 0.95,
) -> Evaluation:
    """Measures a fitted classifier on rows that it was not fitted on.

    `evaluate(labels, scores)` does the same without a model. The scores may be probabilities, decision values or
    predicted labels.

    Parameters
    ----------
    {model_and_rows, offset_new, weights_and_units}
    threshold : float, default=None
        A row is positive when its score is at least this. None keeps the model's own predictions.
    confidence : float, default=0.95
        The coverage of the intervals, between 0 and 1.

    Returns
    -------
    Evaluation
        Each measure with its interval, the confusion matrix, and the curves of each class.

    Examples
    --------
    {iris}
    >>> from margrave import LogisticRegression, evaluate
    >>> model = LogisticRegression().fit(X[::2], y[::2])
    >>> round(evaluate(model, X[1::2], y[1::2]).accuracy, 2)
    0.96
    {scores}
    >>> evaluate(labels, scores, threshold=0.3).recall
    1.0
    """
    if hasattr(model, "outcomes") and positive is None and threshold is None and offset is None:
        # A table model also compares the rows with those it was fitted on.
        grouped = {} if groups is None else {"groups": groups}
        evaluation: Evaluation = model.evaluate(X, y, sample_weight=sample_weight, confidence=confidence, **grouped)
        return evaluation
    outcomes = outcomes_of(model, X, y, sample_weight, positive, groups, offset)
    return evaluate_outcomes(outcomes if threshold is None else outcomes.at_threshold(threshold), confidence)


def evaluate_outcomes(outcomes: Outcomes, confidence: float = 0.95) -> Evaluation:
    check_confidence(confidence)
    outcomes = outcomes.usable()
    rows = outcomes.sample(confidence)
    answers = Answers.of(outcomes, rows)
    per_class, averages = _per_class(outcomes, answers, rows)
    measures = averages | answers.overall_measures() | _losses(outcomes, rows)
    return Evaluation(
        task=outcomes.task,
        classes=tuple(map(str, outcomes.classes)),
        rows=len(outcomes.truth),
        confidence=confidence,
        threshold=outcomes.threshold,
        probabilities=outcomes.probabilities,
        confusion=answers.confusion(len(outcomes.classes)),
        baseline=answers.baseline(),
        measures={name: measures[name] for name in MEASURE_NAMES if name in measures},
        per_class=per_class,
        notes=tuple(_notes(per_class, outcomes, rows)),
    )


class _Means:
    """Running means over classes, so that no more than one class's influences are held at a time."""

    def __init__(self) -> None:
        self._totals: dict[str, Statistic] = {}
        self._counts: dict[str, int] = {}

    def add(self, statistics: dict[str, Statistic]) -> None:
        for name, statistic in statistics.items():
            self._totals[name] = self._totals[name] + statistic if name in self._totals else statistic
            self._counts[name] = self._counts.get(name, 0) + 1

    def sums(self) -> dict[str, Statistic]:
        return self._totals

    def means(self) -> dict[str, Statistic]:
        return {name: total / self._counts[name] for name, total in self._totals.items()}


def _per_class(
    outcomes: Outcomes, answers: Answers, rows: Sample
) -> tuple[tuple[ClassResult, ...], dict[str, Estimate]]:
    """Each class against the rest, and the averages over the classes that have rows."""
    results = []
    counted_means, ranked_means, weighted_means = _Means(), _Means(), _Means()
    for position in [1] if outcomes.task == "binary" else range(len(outcomes.classes)):
        actual = members(outcomes.truth, position)
        counted, ranked, curves = answers.class_statistics(position), {}, None
        if outcomes.scores is not None and actual.any() and not actual.all():
            scores = outcomes.scores if outcomes.task == "binary" else outcomes.scores[:, position]
            ranking = Ranking(actual, np.ascontiguousarray(scores), rows)
            ranked = {"roc_auc": ranking.roc_auc(), "average_precision": ranking.average_precision()}
            ranked["ks"] = ranking.ks()
            curves = ranking.curves(outcomes.threshold, outcomes.probabilities)
        measures = answers.sample.shares(counted) | rows.shares(ranked)
        results.append(ClassResult(str(outcomes.classes[position]), float(rows.weights @ actual), measures, curves))
        if outcomes.task == "binary":
            return tuple(results), measures
        if actual.any() and (prevalence := answers.prevalence(position)):
            # A class that is never predicted has a recall of 0, and its precision counts as that too.
            counted.setdefault("precision", counted["recall"])
            counted_means.add(counted)
            ranked_means.add(ranked)
            weighted_means.add(
                {f"weighted_{name}": counted[name].weighted_by(prevalence) for name in ("precision", "recall", "f1")}
            )
    averages = answers.sample.shares(counted_means.means() | weighted_means.sums())
    return tuple(results), averages | rows.shares(ranked_means.means())


def _losses(outcomes: Outcomes, rows: Sample) -> dict[str, Estimate]:
    if outcomes.scores is None or not outcomes.probabilities:
        return {}
    scores, truth = outcomes.scores, outcomes.truth
    if outcomes.task == "multiclass":
        of_truth = scores[np.arange(len(truth)), truth]
        squared_error = np.maximum(np.einsum("ij,ij->i", scores, scores) - 2 * of_truth + 1, 0)
    else:
        of_truth = np.where(truth, scores, 1 - scores)
        squared_error = (1 - of_truth) ** 2
    losses = {"log_loss": -np.log(np.clip(of_truth, _SMALLEST_PROBABILITY, 1)), "brier": squared_error}
    means = defined({name: rows.ratio(loss.reshape(len(truth), -1).mean(axis=1)) for name, loss in losses.items()})
    found = {name: rows.loss_estimate(mean) for name, mean in means.items()}
    if (brier := found.get("brier")) and brier.high:
        found["brier"] = replace(brier, high=min(brier.high, 2.0 if outcomes.task == "multiclass" else 1.0))
    return found


def _notes(per_class: tuple[ClassResult, ...], outcomes: Outcomes, rows: Sample) -> Iterator[str]:
    if absent := [result.name for result in per_class if not result.support]:
        yield f"No row belongs to {listed(absent)}, so recall cannot be measured there."
    if unused := [result.name for result in per_class if result.support and "precision" not in result.measures]:
        yield f"The model never predicts {listed(unused)}, so precision cannot be measured there."
    counts = outcomes.truth.sum(axis=0) if outcomes.task == "multilabel" else np.bincount(outcomes.truth)
    if rare := [str(outcomes.classes[position]) for position in np.flatnonzero((counts > 0) & (counts < _FEW_ROWS))]:
        yield f"Fewer than {_FEW_ROWS} rows belong to {listed(rare)}, so the figures and their intervals are rough."
    if outcomes.weights is not None:
        sizes = {at: rows.size(members(outcomes.truth, int(at))) for at in np.flatnonzero(counts >= _FEW_ROWS)}
        if thin := [str(outcomes.classes[at]) for at, size in sizes.items() if round(size) < _FEW_ROWS]:
            yield (
                f"The weights are so uneven that {listed(thin)} rests on the worth of fewer than {_FEW_ROWS} rows, so "
                "the figures are rough and their intervals may be too narrow."
            )
    if rows.units is not None:
        units = int(rows.units.max()) + 1
        caution = " That is too few to show how they differ." if units < _FEW_UNITS else ""
        yield f"The intervals count each group, or set of copies, as one unit: {units:,} in all.{caution}"
