"""What the figures mean, in words for someone who has not studied them."""

from collections.abc import Iterator

import numpy as np

from margrave.arrays import Floats
from margrave.evaluation.results import Evaluation, ThresholdChoice
from margrave.report.numbers import figure, percent
from margrave.tables.families import FAMILIES
from margrave.tables.result import Result, Tuning

MODEL_NAMES = {name: family.title for name, family in FAMILIES.items()}

MEANINGS = {
    "accuracy": "Rows given the right answer",
    "precision": "Of the rows flagged, those that are right",
    "recall": "Of the real cases, those that are found",
    "f1": "Precision and recall in one figure",
    "specificity": "Of the other rows, those left unflagged",
    "roc_auc": "Chance that a real case outranks another row; guessing gives 0.5",
    "average_precision": "Precision, averaged over every level of recall",
    "ks": "Widest gap between the scores of real cases and of other rows",
    "log_loss": "Error of the probabilities, hard on confident mistakes; lower is better",
    "brier": "Squared error of the probabilities; lower is better",
    "hamming_loss": "Single labels that are wrong; lower is better",
    "weighted_precision": "Precision, with each class counted by its size",
    "weighted_recall": "Recall, with each class counted by its size",
    "weighted_f1": "F1, with each class counted by its size",
    "micro_precision": "Precision over all labels pooled",
    "micro_recall": "Recall over all labels pooled",
    "micro_f1": "F1 over all labels pooled",
}

NO_OVERFITTING = "No sign of overfitting"
# The validation error must pass the training error by both: a factor, and an amount that matters.
_OVERFITTING = {"Marked overfitting": (1.5, 0.15), "Slight overfitting": (1.1, 0.01)}


def headline(result: Result) -> str:
    evaluation = result.evaluation
    if evaluation is None:
        return "This model has not been tested: no rows were held out."
    if evaluation.task == "binary" and "recall" in evaluation.measures:
        if "precision" not in evaluation.measures:
            return f"The model flags no row, so it finds none of the “{evaluation.classes[1]}” rows."
        return (
            f"The model finds {percent(evaluation['recall'])} of the “{evaluation.classes[1]}” rows, "
            f"and {percent(evaluation['precision'])} of the rows that it flags are right."
        )
    if evaluation.task == "multilabel":
        return (
            f"The model gets {percent(1 - evaluation['hamming_loss'])} of single labels right, "
            f"and all of a row’s labels for {percent(evaluation['accuracy'])} of rows."
        )
    return f"The model gives the right answer for {percent(evaluation['accuracy'])} of rows."


def misses_most(evaluation: Evaluation | None) -> bool:
    recall = evaluation.measures.get("recall") if evaluation and evaluation.task == "binary" else None
    return recall is not None and recall.high < 0.5


def findings(result: Result) -> Iterator[str]:
    if (evaluation := result.evaluation) is not None:
        yield f"It was tested on {result.tested_on}."
        if result.training is not None and (decision := result.training.decision) is not None:
            yield f"It flags rows that score {figure(decision.threshold, 4)} or more. {goal(decision)}"
        yield _against_baseline(evaluation)
        yield from _hardest_class(evaluation)
        yield from _drift(evaluation)
    if strongest := list(dict.fromkeys(effect.name for effect in result.effects))[:3]:
        yield f"It relies most on {_listed(strongest)}."
    if result.training is not None and not result.training.certificate.converged:
        yield f"The fit may not be the best one. {result.training.certificate.message}"


def goal(decision: ThresholdChoice) -> str:
    was_chosen = decision.target is not None or decision.cost_per_row is not None
    return f"The goal: {decision.goal}" if was_chosen else decision.goal


def tuning_measure(tuning: Tuning) -> str:
    return tuning.measure.removeprefix("neg_").replace("_", " ")


def tuning_curves(tuning: Tuning) -> tuple[Floats, Floats]:
    """The training and validation curves, with a loss the right way up."""
    sign = -1 if tuning.measure.startswith("neg_") else 1
    return sign * np.nanmean(tuning.training, axis=0), sign * np.nanmean(tuning.validation, axis=0)


def overfitting(tuning: Tuning) -> tuple[str, str]:
    """A verdict, and the figures behind it."""
    training, validation = (float(curve[tuning.best]) for curve in tuning_curves(tuning))
    seen, unseen = (training, validation) if tuning.measure.startswith("neg_") else (1 - training, 1 - validation)
    reason = (
        f"At the chosen C, the {tuning_measure(tuning)} is {figure(training)} on rows that the model has seen "
        f"and {figure(validation)} on rows that it has not."
    )
    for verdict, (factor, amount) in _OVERFITTING.items():
        if unseen > max(factor * seen, seen + amount):
            return verdict, reason
    return NO_OVERFITTING, reason


def _against_baseline(evaluation: Evaluation) -> str:
    accuracy = evaluation.measures["accuracy"]
    if accuracy.low > evaluation.baseline:
        comparison = "beats"
    else:
        comparison = "is below" if accuracy.high < evaluation.baseline else "cannot be told apart from"
    sentence = (
        f"Its accuracy of {percent(accuracy.value)} {comparison} the {percent(evaluation.baseline)} "
        "of always giving the most common answer."
    )
    ranking = evaluation.measures.get("roc_auc")
    if comparison == "beats" or ranking is None:
        return sentence
    if ranking.low > 0.5:
        return f"{sentence} It does rank rows better than chance."
    return f"{sentence} Nor does it clearly rank rows better than chance."


def _hardest_class(evaluation: Evaluation) -> Iterator[str]:
    recalls = {each.name: each.measures["recall"].value for each in evaluation.per_class if each.support}
    if len(set(recalls.values())) > 1:
        best, worst = max(recalls, key=recalls.__getitem__), min(recalls, key=recalls.__getitem__)
        yield f"It finds {percent(recalls[best])} of “{best}” and {percent(recalls[worst])} of “{worst}”, the hardest."


def _drift(evaluation: Evaluation) -> Iterator[str]:
    if moved := [each.name for each in evaluation.stability if each.verdict != "stable"]:
        yield f"These rows differ from the training data in {_listed(moved)}."
    elif evaluation.stability:
        yield "These rows look like the training data, in the score and in every column."


def _listed(names: list[str]) -> str:
    items = [f"“{name}”" for name in names[:4]] + ([f"{len(names) - 4} more"] if len(names) > 4 else [])
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
