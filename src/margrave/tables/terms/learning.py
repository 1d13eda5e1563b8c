"""An encoder, learned from training rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.errors import InputError
from margrave.tables.columns.column import REASONS, Column, Parsed
from margrave.tables.terms.encoder import MAX_FEATURES, Encoder, SparseEncoder
from margrave.tables.terms.levels import level_terms
from margrave.tables.terms.numbers import number_terms, vector_terms
from margrave.tables.terms.operations import Count, Multiply, Scale, Spread
from margrave.tables.terms.products import product_terms
from margrave.tables.terms.steps import step_terms
from margrave.tables.terms.term import Lesson, Style, Term
from margrave.tables.terms.words import word_terms

_DENSE_FEATURES = 300
_DENSE_CELLS = 20_000_000
_LEARNERS: dict[str, Any] = {"category": level_terms, "text": word_terms, "tags": word_terms, "vector": vector_terms}


def learn_encoder(columns: Sequence[Column], X: Parsed, codes: Ints, weights: Floats | None, style: Style) -> Encoder:
    """Its columns are these, with all that they left open decided."""
    weights = np.ones(X.height) if weights is None else weights
    counts = weights if style.weights_are_rows else np.ones(X.height)
    lesson = Lesson(style, weights, counts, codes == 1, style.intercept)
    decided, terms, lines = [], list[Term](), []
    for column in columns:
        made = []
        if column.kind != "ignore" and column.terms != ():
            learn = step_terms if style.scorecard else _LEARNERS.get(column.kind, number_terms)
            column, made = learn(column, X.values[column.name], lesson)
        if made and column.kind == "number" and isinstance(made[0].operation, Scale):
            lines.append(len(terms))
        if made and column.kind == "category":
            lesson = replace(lesson, has_baseline=True)
        elif not made and column.terms:
            column = replace(column, terms=(), reason="no features")
        decided.append(column)
        terms += made
    if not terms:
        raise nothing_left(decided)
    if style.degree > 1:
        terms += list(product_terms(terms, lines, X, lesson))
    complete = tuple(column.name for column in decided if column.terms and not X.gaps(column.name).any())
    encoder = Encoder(tuple(decided), tuple(terms), complete=complete)
    if encoder.width > MAX_FEATURES:
        raise InputError(f"The columns make {encoder.width:,} features, and the limit is {MAX_FEATURES:,}.")
    return replace(encoder, sparse=_is_sparse(encoder, style.total_rows or X.height))


def learn_scales(matrix: Any, style: Style, first_index: int | None) -> SparseEncoder:
    if matrix.shape[1] > MAX_FEATURES:
        raise InputError(f"The input has {matrix.shape[1]:,} features, and the limit is {MAX_FEATURES:,}.")
    largest = np.zeros(matrix.shape[1])
    if style.scale:
        np.maximum.at(largest, matrix.indices, np.abs(matrix.data))
    return SparseEncoder(np.where(largest > 0, largest, 1.0), first_index)


def nothing_left(columns: Sequence[Column]) -> InputError:
    reasons = "; ".join(f"{column.name!r} ({REASONS[column.reason]})" for column in columns[:5])
    advice = " Name a column's kind to keep it." * any(column.kind == "ignore" for column in columns)
    return InputError(f"No column is left to learn from: {reasons or 'there is only the target'}.{advice}")


def _is_sparse(encoder: Encoder, rows: int) -> bool:
    operations = [term.operation for term in encoder.terms]
    if any(isinstance(each, Count) and each.idf is not None for each in operations):
        return True
    dense = sum(each.width for each in operations if isinstance(each, Spread))
    entries_a_row = len(encoder.used) + sum(isinstance(each, Multiply) for each in operations) + dense
    mostly_zeros = encoder.width > 4 * entries_a_row
    return mostly_zeros and (encoder.width > _DENSE_FEATURES or encoder.width * rows > _DENSE_CELLS)
