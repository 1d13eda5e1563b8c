"""What a model said about some rows and what was true, as plain arrays."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints, Labels
from margrave.errors import InputError
from margrave.estimators.aligning import gathered, predicted_beside
from margrave.estimators.labels import encode_labels, is_indicator_matrix
from margrave.evaluation.intervals import Sample
from margrave.evaluation.positive import named_positive
from margrave.evaluation.results import Task
from margrave.evaluation.units import group_codes


@dataclass(frozen=True)
class Outcomes:
    classes: Labels  # with two classes, the positive one is last; for multi-label, the labels' names
    truth: Ints  # (rows,) positions in `classes`, or (rows, labels) of 0 and 1
    predicted: Ints
    scores: Floats | None  # (rows,) for the positive one of two classes, else a column per class or label
    probabilities: bool
    weights: Floats | None = None
    threshold: float | None = None  # where known, the score from which `predicted` is positive
    units: Ints | None = None  # equal for the rows of one group, or copies of one row

    @property
    def task(self) -> Task:
        if self.truth.ndim == 2:
            return "multilabel"
        return "binary" if len(self.classes) == 2 else "multiclass"

    @property
    def default_threshold(self) -> float:
        return 0.5 if self.probabilities else 0.0

    def usable(self) -> Outcomes:
        """The rows that carry weight."""
        if not len(self.truth):
            raise InputError("There are no rows to evaluate.")
        if self.scores is not None and not np.isfinite(self.scores).all():
            raise InputError("The scores hold NaN or infinity.")
        scores = None if self.scores is None else np.asarray(self.scores, dtype=np.float64)
        if self.weights is None or self.weights.all():
            return replace(self, scores=scores)
        kept = self.weights > 0
        rows: dict[str, Any] = {"truth": self.truth, "predicted": self.predicted, "weights": self.weights}
        rows |= {} if scores is None else {"scores": scores}
        rows |= {} if self.units is None else {"units": self.units}
        return replace(self, **{name: values[kept] for name, values in rows.items()}).usable()

    def sample(self, confidence: float) -> Sample:
        weights = np.ones(len(self.truth)) if self.weights is None else np.asarray(self.weights, dtype=np.float64)
        if self.units is not None:
            distinct, units = np.unique(self.units, return_inverse=True)
            if len(distinct) < len(units):
                return Sample(weights, weights**2, confidence, units)
        return Sample(weights, weights**2, confidence)

    def at_threshold(self, threshold: float) -> Outcomes:
        if self.scores is None or self.task == "multiclass":
            raise InputError("A threshold needs scores, for two classes or for several labels.")
        if not (isinstance(threshold, Real) and math.isfinite(threshold)):
            raise InputError(f"threshold must be a finite number, got {threshold!r}.")
        if self.probabilities and not 0 <= threshold <= np.nextafter(1, 2):  # just above 1 flags no row
            raise InputError(f"The scores are probabilities, so threshold must lie from 0 to 1, got {threshold:g}.")
        return replace(self, predicted=(self.scores >= threshold).astype(np.intp), threshold=float(threshold))

    def with_positive(self, label: Any) -> Outcomes:
        if self.task != "binary":
            raise InputError(f"positive needs two classes, but there are {len(self.classes)}.")
        if codes_of(np.array([label]), self.classes, "positive")[0] == 1:
            return self
        mirror = 2 * self.default_threshold
        return replace(
            self,
            classes=self.classes[::-1],
            truth=1 - self.truth,
            predicted=1 - self.predicted,
            scores=None if self.scores is None else mirror - self.scores,
            threshold=None if self.threshold is None else mirror - self.threshold,
        )


def outcomes_of(
    first: Any, second: Any, y: Any, sample_weight: Any, positive: Any, groups: Any = None, offset: Any = None
) -> Outcomes:
    """From a fitted model, X and y; or from labels and scores, in which case `y` is None."""
    if hasattr(first, "outcomes"):
        refuse_for_tables(offset=offset)
        outcomes: Outcomes = first.outcomes(second, y, sample_weight, *(() if groups is None else (groups,)))
    elif hasattr(first, "predict"):
        if y is None:
            raise InputError("A model needs both X and y.")
        methods = "predict", "predict_proba" if hasattr(first, "predict_proba") else "decision_function"
        *answers, y, sample_weight, groups = predicted_beside(
            first, methods, second, y, sample_weight, groups, offset=offset
        )
        predicted, scores = map(np.asarray, answers)
        outcomes = _with_rows(_of_estimator(first, predicted, scores, label_array(y), positive), sample_weight, groups)
    elif y is not None:
        raise InputError(f"Expected a fitted model before X and y, got {type(first).__name__}.")
    elif offset is not None:
        raise InputError("offset needs a model. Scores should include it already.")
    else:
        first, second, sample_weight, groups = gathered(first, second, sample_weight, groups)
        outcomes = _with_rows(_of_arrays(label_array(first), label_array(second), positive), sample_weight, groups)
    return outcomes if positive is None else outcomes.with_positive(positive)


def refuse_for_tables(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"A table model takes no {name}.")


def label_array(values: Any) -> Labels:
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"Expected a label or score for each of one or more rows, got shape {array.shape}.")
    return array[:, 0] if array.shape[1:] == (1,) else array


def codes_of(labels: Labels, classes: Labels, source: str = "y") -> Ints:
    """Each label's position in `classes`."""
    present, codes = encode_labels(labels)
    position = {label: code for code, label in enumerate(classes.tolist())}
    unknown = [label for label in present.tolist() if label not in position]
    if unknown:
        raise InputError(f"{source} holds {unknown[:5]}, but the classes are {list(position)}.")
    positions = [position[label] for label in present.tolist()]
    return codes if positions == list(range(len(positions))) else np.array(positions)[codes]


def row_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    from margrave.estimators.inputs import checked_weights  # brings in scikit-learn, which scoring never needs

    return checked_weights(sample_weight, n_rows)


def _with_rows(outcomes: Outcomes, sample_weight: Any, groups: Any) -> Outcomes:
    if outcomes.truth.shape != outcomes.predicted.shape:
        raise InputError(f"The labels have shape {outcomes.truth.shape}, the predictions {outcomes.predicted.shape}.")
    n_rows = len(outcomes.truth)
    return replace(outcomes, weights=row_weights(sample_weight, n_rows), units=group_codes(groups, n_rows))


def _first_is_positive(classes: Labels, positive: Any) -> bool:
    if len(classes) != 2:
        return False
    chosen = named_positive(*classes.tolist()) if positive is None else positive
    return chosen is not None and bool(chosen == classes[0])


def _of_estimator(model: Any, predicted: Labels, scores: Floats, y: Labels, positive: Any) -> Outcomes:
    probabilities = hasattr(model, "predict_proba")
    threshold = 0.5 if probabilities else 0.0
    if predicted.ndim == 2 or y.ndim == 2:
        return Outcomes(np.arange(y.shape[-1]), _indicators(y), predicted, scores, probabilities, threshold=threshold)
    classes = np.asarray(model.classes_)
    if _first_is_positive(classes, positive):
        classes, scores = classes[::-1], -scores if scores.ndim == 1 else scores[:, ::-1]
    outcomes = Outcomes(classes, codes_of(y, classes), codes_of(predicted, classes), scores, probabilities)
    if len(classes) == 2:
        return replace(outcomes, scores=scores if scores.ndim == 1 else scores[:, 1], threshold=threshold)
    by_pair = not probabilities and getattr(model, "decision_function_shape", "ovr") == "ovo"
    return replace(outcomes, scores=None) if by_pair else outcomes


def _of_arrays(y: Labels, output: Labels, positive: Any) -> Outcomes:
    """`output` holds predicted labels, probabilities or decision values."""
    if y.ndim == 2:
        names, truth = np.arange(y.shape[1]), _indicators(y)
        if is_indicator_matrix(output):
            return Outcomes(names, truth, output.astype(np.intp), None, False)
        return _of_scores(names, truth, output)
    classes = encode_labels(y)[0]
    if len(classes) == 1 and classes[0] in (0, 1):
        classes = np.array([0, 1], dtype=classes.dtype)
    if _holds_labels(output, classes):
        classes = encode_labels(np.concatenate([classes, encode_labels(output)[0]]))[0]
        classes = classes[::-1] if _first_is_positive(classes, positive) else classes
        return Outcomes(classes, codes_of(y, classes), codes_of(output, classes), None, False)
    columns = 2 if output.ndim == 1 else output.shape[1]
    if columns != len(classes):
        raise InputError(f"The scores are for {columns} classes, but the labels hold {len(classes)}.")
    if output.ndim == 1 and positive is not None and positive == classes[0]:
        classes = classes[::-1]  # A single column scores the positive class, whichever that is.
    elif output.ndim == 2 and _first_is_positive(classes, positive):
        classes, output = classes[::-1], output[:, ::-1]
    return _of_scores(classes, codes_of(y, classes), output[:, 1] if output.shape[1:] == (2,) else output)


def _of_scores(classes: Labels, truth: Ints, scores: Labels) -> Outcomes:
    if scores.dtype.kind not in "biuf":
        raise InputError(f"Scores must be numbers, got {scores.dtype}.")
    probabilities = bool(scores.min() >= 0 and scores.max() <= 1)
    if scores.ndim > truth.ndim:
        probabilities = probabilities and np.allclose(scores.sum(axis=1), 1, atol=0.01)
        return Outcomes(classes, truth, scores.argmax(axis=1), scores, probabilities)
    undecided = Outcomes(classes, truth, truth, scores, probabilities)
    return undecided.at_threshold(undecided.default_threshold)


def _holds_labels(output: Labels, classes: Labels) -> bool:
    if output.ndim == 2:
        return False
    if output.dtype.kind not in "biuf" or classes.dtype.kind not in "biuf":
        return output.dtype.kind not in "biuf" and classes.dtype.kind not in "biuf"
    return bool(np.isin(output, classes).all()) or (output.dtype.kind != "f" and len(classes) > 2)


def _indicators(y: Labels) -> Ints:
    if not is_indicator_matrix(y):
        raise InputError("A multi-label y needs a column of 0 and 1 for each label.")
    return y.astype(np.intp)
