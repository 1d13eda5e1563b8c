"""Which inputs move a model's score most."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Bools, Features, Floats
from margrave.tables.columns.column import Parsed
from margrave.tables.model import TableModel
from margrave.tables.result import Effect
from margrave.tables.terms.encoder import Encoder
from margrave.tables.terms.operations import Count, Hash, Multiply

_STRONGEST = 20
_CLOSE_CORRELATION = 0.7
# A kernel model is probed with about this many rows in all, so a wide table gets few for each column.
_PROBES, _FEWEST_ROWS, _MOST_ROWS = 5000, 10, 300


def class_coefficients(model: TableModel) -> Floats:
    """A row for each class or label, or one row for the positive one of two classes, in the rule that predicts."""
    coef, calibration = model.linear_machine("Coefficients").coef, model.scorer.calibration
    coef = coef if calibration is None else coef * calibration[:, :1]
    if model.scorer.scheme != "ovo":
        return coef
    first, second = np.triu_indices(len(model.classes), 1)
    by_class = np.zeros((len(model.classes), coef.shape[1]))
    np.add.at(by_class, first, coef)
    np.subtract.at(by_class, second, coef)
    return by_class / len(by_class)


def row_shares(rows: int, weights: Floats | None) -> Floats:
    return np.full(rows, 1 / rows) if weights is None else weights / weights.sum()


def linear_effects(model: TableModel, features: Features, shares: Floats) -> tuple[Effect, ...]:
    """The standard deviation of what each column, or each word or product, adds to the score."""
    coef, spreads = class_coefficients(model), _spreads(features, shares)
    sizes, stands_alone = coef * spreads, np.ones(coef.shape, dtype=bool)
    for span in _column_spans(model):
        if span.stop - span.start > 1:
            joint = _joint_sizes(features[:, span], coef[:, span], spreads[span], shares)
            sizes[:, span], stands_alone[:, span] = joint
    # Among several classes, a feature is shown with the one that it favours most.
    output = (np.abs(sizes) if model.multilabel else sizes).argmax(axis=0)
    size = sizes[output, np.arange(len(output))]
    labels, described = model.class_names[-len(sizes) :], model.encoder.features
    # A bucket's number would tell the reader nothing.
    hashed = {term.column for term, _ in model.encoder.spans() if isinstance(term.operation, Hash)}

    def name_of(k: int) -> str:
        feature = described[k]
        if feature.column in hashed:
            return feature.column
        return feature.name if stands_alone[output[k], k] else f"{feature.name} and the rest of {feature.column}"

    return tuple(Effect(name_of(k), float(size[k]), labels[output[k]]) for k in _strongest(size))


def _column_spans(model: TableModel) -> Iterator[slice]:
    """Where the features of each column lie, but for words and tags, which stand alone."""
    spans = [
        (term.column, span) for term, span in model.encoder.spans() if not isinstance(term.operation, Count | Multiply)
    ]
    for _, own in groupby(spans, key=lambda pair: pair[0]):
        parts = [span for _, span in own]
        yield slice(parts[0].start, parts[-1].stop)


def _spreads(features: Features, shares: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        dense = isinstance(features, np.ndarray)
        squares = np.einsum("i,ij,ij->j", shares, features, features) if dense else shares @ features.power(2)
        return np.asarray(np.sqrt(np.maximum(np.nan_to_num(squares - (shares @ features) ** 2), 0)))


def _joint_sizes(block: Features, coef: Floats, spreads: Floats, shares: Floats) -> tuple[Floats, Bools]:
    """One column's features partly cancel, so their joint effect goes to the one that follows it most closely.

    Also whether each feature follows it closely enough to stand for it.
    """
    added = block @ coef.T
    added -= shares @ added
    likeness = (block.T @ (shares[:, None] * added)).T / np.where(spreads > 0, spreads, np.inf)
    # Of two levels that mirror each other, the one that raises the score is named.
    closest = (np.abs(likeness) + 1e-9 * likeness).argmax(axis=1)
    outputs, sizes = np.arange(len(coef)), np.zeros_like(coef)
    joint = np.sqrt(shares @ added**2)
    sizes[outputs, closest] = np.sign(likeness[outputs, closest]) * joint
    return sizes, np.abs(likeness) >= _CLOSE_CORRELATION * joint[:, None]


def shuffle_effects(model: TableModel, X: Any) -> tuple[Effect, ...]:
    """How far the score moves when each column in turn takes its values from other rows."""
    if isinstance(model.encoder, Encoder):
        names = list(model.encoder.names)
    else:
        names = [feature.name for feature in model.encoder.features]
    count = min(X.shape[0], _MOST_ROWS, _PROBES // len(names))
    if count < _FEWEST_ROWS:
        return ()
    rows = np.random.default_rng(0).permutation(X.shape[0])[:count]
    # Block 0 holds the rows as they are, and block k + 1 has column k shuffled.
    picks = np.tile(np.arange(count), (len(names), len(names) + 1, 1))
    picks[np.arange(len(names)), np.arange(len(names)) + 1] = np.roll(np.arange(count), 1)
    picks, sample = picks.reshape(len(names), -1), X[rows]
    if isinstance(sample, Parsed):
        probes = Parsed(
            {name: sample.values[name][pick] for name, pick in zip(names, picks, strict=True)}, picks.shape[1]
        )
    else:
        probes = sp.csr_array(np.take_along_axis(sample.toarray(), picks.T, axis=0))
    decisions = model.decisions(probes).reshape(len(names) + 1, -1)
    sizes = np.abs(decisions[1:] - decisions[0]).mean(axis=1)
    return tuple(Effect(names[k], float(sizes[k]), None) for k in _strongest(sizes))


def _strongest(sizes: Floats) -> list[int]:
    return [k for k in np.argsort(-np.abs(sizes), kind="stable")[:_STRONGEST].tolist() if sizes[k]]
