"""A fitted model against labelled rows, which may come in batches."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Floats, Ints
from margrave.errors import InputError
from margrave.evaluation.evaluate import evaluate_outcomes
from margrave.evaluation.outcomes import Outcomes
from margrave.evaluation.results import Evaluation
from margrave.evaluation.stability import bin_counts, distribution, stability_from_counts
from margrave.tables.columns.encoder import Encoder
from margrave.tables.examples import Examples, Roles
from margrave.tables.model import TableModel
from margrave.tables.prediction import Tally
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.result import Result
from margrave.tables.sources import Source, batches, is_path
from margrave.tables.targets import LabelReader, Target
from margrave.wording import counted, listed

_SCORE = "(score)"
_BINS_TO_RECOGNISE = 10  # Fewer may agree by chance.


class Assessment:
    """Scores the batches once, and keeps of each only what the measures need."""

    def __init__(self, model: TableModel, examples: Iterable[Examples], *, stability: bool = False) -> None:
        self.model, self.tally = model, Tally()
        self._references = {}
        if stability and model.score_reference is not None:
            self._references = {_SCORE: model.score_reference} | model.references
        self._counts = {name: np.zeros(len(reference.shares)) for name, reference in self._references.items()}
        codes, decisions, weights = zip(*map(self._scored, examples), strict=True)
        all_weights = None if weights[0] is None else np.concatenate(weights)
        self.outcomes = model_outcomes(model, np.concatenate(codes), np.concatenate(decisions), all_weights)

    def evaluation(self, confidence: float = 0.95) -> Evaluation:
        moved = (stability_from_counts(name, self._references[name], counts) for name, counts in self._counts.items())
        return replace(evaluate_outcomes(self.outcomes, confidence), stability=tuple(moved))

    def _scored(self, batch: Examples) -> tuple[Ints, Floats, Floats | None]:
        decisions = self.model.decisions_of(self.tally.encode(self.model, batch.X))
        if self._references and len(batch):
            values = {_SCORE: _score_values(self.model, decisions)} | _column_values(self.model, batch.X)
            for name, reference in self._references.items():
                self._counts[name] += bin_counts(reference, values[name], batch.weights)
        return batch.codes, decisions, batch.weights


class LabelledBatches:
    """New rows, with their labels read as the model's classes."""

    def __init__(self, model: TableModel, sources: Iterable[Source], y: Any = None, weight: Any = None) -> None:
        self._model, self._sources, self._y, self._weight = model, sources, y, weight
        self._reader = LabelReader(Target(model.targets, model.classes))
        self._file_notes: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Examples]:
        rows = 0
        for source in self._sources:
            self._file_notes = source.notes
            examples = self._roles(source).examples(source, self._reader)
            rows += len(examples)
            yield examples
        if not rows and self._reader.unknown:
            known = listed(self._model.class_names)
            raise InputError(f"The model knows none of the labels {listed(self._reader.unknown)}. It has {known}.")
        if not rows:
            raise InputError("There are no labelled rows to evaluate.")

    def notes(self) -> list[str]:
        return [*self._file_notes, *self._reader.notes()]

    def _roles(self, source: Source) -> Roles:
        weight = self._weight
        if weight is None and self._model.weight_column in source.columns.columns:
            weight = self._model.weight_column
        return Roles(self._model.targets if self._y is None else self._y, weight).resolved(source)


def assess(
    model: TableModel,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    confidence: float = 0.95,
    read_options: ReadOptions | None = None,
) -> Result:
    """The model's measures on a file or frame, and how far the rows have moved from the training data."""
    rows = LabelledBatches(model, batches(model, X, read_options or ReadOptions()), y, sample_weight)
    found = Assessment(model, rows, stability=True)
    evaluation = found.evaluation(confidence)
    warnings = []
    if shifted := [moved.name for moved in evaluation.stability if moved.verdict == "large shift"]:
        warnings.append(f"These rows differ a lot from the training data in {listed(shifted)}.")
    if _are_training_rows(evaluation):
        warnings.append("These rows are spread exactly as the training rows. If they are those, the figures flatter.")
    tested_on = counted(evaluation.rows, "row") + (f" of {X}" if is_path(X) and X != "-" else "")
    return Result(model, evaluation, tested_on, (*rows.notes(), *found.tally.notes()), tuple(warnings))


def _are_training_rows(evaluation: Evaluation) -> bool:
    """A kernel model's record of its scores is from a sample, so the columns decide where there are any."""
    compared = evaluation.stability[1:] or evaluation.stability
    return sum(len(each.bins) for each in compared) >= _BINS_TO_RECOGNISE and all(
        each.index < 1e-12 for each in compared
    )


def model_outcomes(model: TableModel, truth: Ints, decisions: Floats, weights: Floats | None) -> Outcomes:
    threshold = model.threshold
    if threshold is None and (model.binary or model.multilabel):
        threshold = 0.5 if model.has_probabilities else 0.0
    predicted, scores = model.codes(decisions), model.scores(decisions)
    return Outcomes(model.classes, truth, predicted, scores, model.has_probabilities, weights, threshold)


def with_references(model: TableModel, rows: Examples, decisions: Floats, weights: Floats | None) -> TableModel:
    """Records how the columns are spread in `rows`, and the score in `decisions`, whose rows have `weights`."""
    references = {name: distribution(values, rows.weights) for name, values in _column_values(model, rows.X).items()}
    return replace(model, references=references, score_reference=distribution(_score_values(model, decisions), weights))


def _score_values(model: TableModel, decisions: Floats) -> np.ndarray:
    """With more than two classes, the mix of predictions stands in for the score."""
    if model.binary:
        return model.scores(decisions) if model.points is None else model.points.score(decisions)
    return np.array(model.class_names, dtype=object)[decisions.argmax(axis=1)]


def _column_values(model: TableModel, X: Any) -> dict[str, np.ndarray]:
    """Free text has no distribution to compare, so its length stands in."""
    if not isinstance(model.encoder, Encoder):
        return {}
    texts = {column.name for column in model.encoder.columns if column.kind == "text"}
    return {
        name: (cells.str.len_chars().cast(pl.Float64) if name in texts else cells).to_numpy()
        for name, cells in model.encoder.values(X).items()
    }
