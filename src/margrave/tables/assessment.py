"""A fitted model against labelled rows, which may come in batches."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.evaluation.evaluate import evaluate_outcomes
from margrave.evaluation.outcomes import Outcomes
from margrave.evaluation.results import Evaluation
from margrave.evaluation.stability import bin_counts, distribution, stability_from_counts
from margrave.tables.columns.cells import spelled
from margrave.tables.columns.column import Levels, Parsed
from margrave.tables.examples import Examples, joined_labels, with_roles
from margrave.tables.findings import Findings
from margrave.tables.intake import Intake
from margrave.tables.model import TableModel
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.result import Result
from margrave.tables.sources import is_path
from margrave.tables.training.units import Copies, numbered, units_of
from margrave.wording import counted, listed

_SCORE = "(score)"
_BINS_TO_RECOGNISE = 10  # Fewer may agree by chance.


class Assessment:
    """Scores the batches once, and keeps of each only what the measures need."""

    def __init__(self, model: TableModel, batches: Iterable[Examples], found: Findings, *, stability: bool = False):
        self._references = {}
        if stability and model.score_reference is not None:
            self._references = {_SCORE: model.score_reference} | model.references
        self._counts = {name: np.zeros(len(reference.shares)) for name, reference in self._references.items()}
        parts, decisions, earlier = [], [], 0
        for batch in filter(len, batches):
            decisions.append(model.decisions_of(model.encode(batch.X, found)))
            if self._references:
                values = {_SCORE: _score_values(model, decisions[-1])} | _column_values(batch.X)
                for name, reference in self._references.items():
                    self._counts[name] += bin_counts(reference, values[name], batch.weights)
            units = None if batch.groups is not None else units_of(batch, *Copies.of(batch), Findings()) + earlier
            parts.append(replace(batch, X=None, units=units))
            earlier += len(batch)
        if not parts:
            unknown = next((each.examples for each in found if each.kind == "unknown label"), ())
            message = f"The model knows none of the labels {listed(unknown)}. It has {listed(model.class_names)}."
            raise InputError(message if unknown else "There are no labelled rows to evaluate.")
        rows = joined_labels(parts)
        rows = rows if rows.groups is None else replace(rows, units=numbered(rows.groups))
        self.outcomes = model_outcomes(model, rows, np.concatenate(decisions))

    def evaluation(self, confidence: float = 0.95) -> Evaluation:
        moved = (stability_from_counts(name, self._references[name], counts) for name, counts in self._counts.items())
        return replace(evaluate_outcomes(self.outcomes, confidence), stability=tuple(moved))


def labelled_batches(
    model: TableModel, X: Any, y: Any, weight: Any, group: Any, options: ReadOptions | None, found: Findings
) -> Iterator[Examples]:
    """New rows, with their labels read as the model's classes. The fit's weight and group columns serve if present."""
    for source, inputs in Intake(model, X, options, found):
        usual = {"weight": (weight, model.weight_column), "group": (group, model.group_column)}
        present = source.columns.columns
        others = {role: name if given is None and name in present else given for role, (given, name) in usual.items()}
        source, roles = with_roles(source, model.targets if y is None else y, model.targets, **others)
        if len(roles.target) != len(model.targets):
            raise InputError(f"The model has {counted(len(model.targets), 'target')}, not {len(roles.target)}.")
        yield roles.examples(source, inputs, model.target, found).complete(model.required, found)


def assess(
    model: TableModel,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    confidence: float = 0.95,
    read_options: ReadOptions | None = None,
) -> Result:
    """The model's measures on a file or frame, and how far the rows have moved from the training data."""
    rows = labelled_batches(model, X, y, sample_weight, groups, read_options, found := Findings())
    evaluation = Assessment(model, rows, found, stability=True).evaluation(confidence)
    if shifted := [moved.name for moved in evaluation.stability if moved.verdict == "large shift"]:
        found.add("drift", examples=shifted)
    # A kernel model's record of its scores is from a sample, so the columns decide where there are any.
    compared = evaluation.stability[1:] or evaluation.stability
    if sum(len(each.bins) for each in compared) >= _BINS_TO_RECOGNISE and all(each.index < 1e-12 for each in compared):
        found.add("training rows")
    tested_on = counted(evaluation.rows, "row") + (f" of {X}" if is_path(X) and X != "-" else "")
    return Result(model, evaluation, tested_on, tuple(found))


def model_outcomes(model: TableModel, rows: Examples, decisions: Floats) -> Outcomes:
    threshold = model.threshold
    if threshold is None and (model.binary or model.multilabel):
        threshold = 0.5 if model.has_probabilities else 0.0
    answers = model.codes(decisions), model.scores(decisions), model.has_probabilities
    return Outcomes(model.classes, rows.codes, *answers, rows.weights, threshold, rows.units)


def with_references(model: TableModel, rows: Examples, decisions: Floats, weights: Floats | None) -> TableModel:
    """Records how the columns are spread in `rows`, and the score in `decisions`, whose rows have `weights`."""
    used = {term.column: getattr(term.operation, "keys", ()) for term, _ in model.encoder.spans()}
    # The record names no level that the model does not use.
    references = {
        name: distribution(values, rows.weights, used[name])
        for name, values in _column_values(rows.X).items()
        if name in used
    }
    return replace(model, references=references, score_reference=distribution(_score_values(model, decisions), weights))


def _score_values(model: TableModel, decisions: Floats) -> np.ndarray:
    """With more than two classes, the mix of predictions stands in for the score."""
    if model.binary:
        return model.scores(decisions) if model.points is None else model.points.score(decisions)
    return np.array(model.class_names, dtype=object)[decisions.argmax(axis=1)]


def _column_values(X: Any) -> dict[str, np.ndarray]:
    """Text, tags and vectors have no distribution to compare, so their length stands in."""

    def comparable(values: Any) -> np.ndarray:
        if isinstance(values, Levels):
            return np.asarray(values.keys.to_numpy()[values.codes])
        if isinstance(values, np.ndarray):
            return values if values.ndim == 1 else np.linalg.norm(values, axis=1)
        lengths = values.list.len() if values.dtype == pl.List else spelled(values).str.len_chars()
        return np.asarray(lengths.cast(pl.Float64).to_numpy())

    return {name: comparable(values) for name, values in X.values.items()} if isinstance(X, Parsed) else {}
