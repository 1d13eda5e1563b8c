"""An encoder, learned from training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.tables.columns.category import CategoryColumn, hashed_column, learn_category
from margrave.tables.columns.cells import days, numbers
from margrave.tables.columns.date import learn_date
from margrave.tables.columns.encoder import Encoder, SparseEncoder, checked_csr
from margrave.tables.columns.features import Column
from margrave.tables.columns.frames import as_frame, check_width
from margrave.tables.columns.kinds import Reading, read_kinds
from margrave.tables.columns.number import NumberColumn, learn_number
from margrave.tables.columns.products import MAX_DEGREE, Products, learn_products
from margrave.tables.columns.spelling import DECIMAL_MARKS, UNMARKED, Spellings, find_spellings, respelled
from margrave.tables.columns.text import learn_text

MAX_FEATURES = 1 << 24
_HASHED_ABOVE_LEVELS = 1000
_DENSE_FEATURES = 300
_DENSE_CELLS = 20_000_000


@dataclass(frozen=True)
class ColumnOptions:
    kinds: Mapping[str, str] = field(default_factory=dict)  # by name, or by position from 1
    scale: bool = True
    degree: int = 1
    # For unpenalised fits: the commonest level has no indicator, and a number or date is one straight line.
    reference: bool = False


@dataclass(frozen=True)
class TrainingColumns:
    """The rows that carry weight, in standard spelling, and how each column is read."""

    frame: pl.DataFrame
    weights: Floats
    readings: dict[str, Reading]  # of the columns that are used
    ignored: dict[str, str]
    spellings: Spellings


def learn_encoder(
    X: Any, options: ColumnOptions | None = None, weights: Floats | None = None, total_rows: int | None = None
) -> Encoder | SparseEncoder:
    """If X is a sample of `total_rows`, it cannot have seen every level, so categories with very many are hashed."""
    options = options or ColumnOptions()
    if not isinstance(options.degree, int | np.integer) or not 1 <= options.degree <= MAX_DEGREE:
        raise InputError(f"The degree must be a whole number from 1 to {MAX_DEGREE}, not {options.degree!r}.")
    if hasattr(X, "tocsr"):
        return _learn_sparse(X, options, weights)
    frame = as_frame(X)
    total_rows = total_rows or frame.height
    training = training_columns(frame, options.kinds, weights, total_rows)
    columns = [_learn_column(training, name, options) for name in training.readings]
    if total_rows > frame.height:
        columns = [_hashed_if_large(column) for column in columns]
    products = _learn_products(training, columns, options) if options.degree > 1 else None
    encoder = Encoder(tuple(columns), training.ignored, products, spellings=training.spellings)
    if encoder.width > MAX_FEATURES:
        raise InputError(f"The columns make {encoder.width:,} features, and the limit is {MAX_FEATURES:,}.")
    return replace(encoder, sparse=_is_sparse(encoder, total_rows))


def training_columns(
    frame: pl.DataFrame, kinds: Mapping[str, str], weights: Floats | None, total_rows: int
) -> TrainingColumns:
    check_width(frame.width)
    if frame.width == 0:
        raise InputError("The table has no columns to learn from.")
    weights = np.ones(frame.height) if weights is None else np.asarray(weights, np.float64)
    if not weights.all():
        frame, weights = frame.filter(weights > 0), weights[weights > 0]
    if frame.is_empty():
        raise InputError("The table has no rows to learn from.")
    spellings = find_spellings(frame[[name for name in frame.columns if kinds.get(name) in (None, "number", "date")]])
    readings = read_kinds(respelled(frame, spellings), kinds, total_rows)
    ignored = {name: reading.reason for name, reading in readings.items() if reading.kind == "ignore"}
    if len(ignored) == len(readings):
        reasons = "; ".join(f"{name!r} ({reason})" for name, reason in list(ignored.items())[:5])
        raise InputError(f"No column is left to learn from: {reasons}. Name a column's kind to keep it.")

    readings = {name: reading for name, reading in readings.items() if name not in ignored}
    kept = {}
    for name, reading in readings.items():
        if reading.kind == "number":
            kept[name] = spellings[name] if spellings.get(name) in DECIMAL_MARKS else UNMARKED
        elif reading.kind == "date":
            kept[name] = spellings[name] if spellings.get(name) in ("dmy", "mdy") else "ymd"
    return TrainingColumns(respelled(frame, kept), weights, readings, ignored, kept)


def _learn_column(training: TrainingColumns, name: str, options: ColumnOptions) -> Column:
    cells, reading, weights = training.frame[name], training.readings[name], training.weights
    if reading.kind == "number":
        marks = options.scale and options.degree == 1 and not options.reference
        column = learn_number(name, numbers(cells, reading.unit).to_numpy(), weights, scale=options.scale, marks=marks)
        return replace(column, unit=reading.unit)
    if reading.kind == "date":
        return learn_date(name, days(cells).to_numpy(), weights, cycles=not options.reference)
    if reading.kind == "text":
        return learn_text(cells, weights)
    return learn_category(cells, weights, reference=options.reference)


def _hashed_if_large(column: Column) -> Column:
    if isinstance(column, CategoryColumn) and len(column.levels) > _HASHED_ABOVE_LEVELS:
        return hashed_column(column.name, len(column.levels))
    return column


def _learn_products(training: TrainingColumns, columns: list[Column], options: ColumnOptions) -> Products:
    base: dict[int, Any] = {}
    position = 0
    for column in columns:
        if isinstance(column, NumberColumn):
            base[position] = column.encode(training.frame[column.name])[0][0].values
        position += column.width
    if not base:
        raise InputError("Polynomial features need a number column, and the table has none.")
    return learn_products(base, training.weights, options.degree, scale=options.scale, reference=options.reference)


def _is_sparse(encoder: Encoder, rows: int) -> bool:
    if any(column.kind == "text" for column in encoder.columns):
        return True
    entries_a_row = len(encoder.columns) + (len(encoder.products.factors) if encoder.products else 0)
    mostly_zeros = encoder.width > 4 * entries_a_row
    return mostly_zeros and (encoder.width > _DENSE_FEATURES or encoder.width * rows > _DENSE_CELLS)


def _learn_sparse(X: Any, options: ColumnOptions, weights: Floats | None) -> SparseEncoder:
    if options.degree > 1 or options.kinds:
        raise InputError("Sparse input has no column kinds or polynomial features. Try --model svm --kernel poly.")
    if X.shape[-1] > MAX_FEATURES:
        raise InputError(f"The input has {X.shape[-1]:,} features, and the limit is {MAX_FEATURES:,}.")
    matrix = checked_csr(X)
    largest = np.zeros(matrix.shape[1])
    if options.scale:
        matrix = matrix if weights is None else matrix[np.asarray(weights) > 0]
        np.maximum.at(largest, matrix.indices, np.abs(matrix.data))
    return SparseEncoder(np.where(largest > 0, largest, 1.0))
