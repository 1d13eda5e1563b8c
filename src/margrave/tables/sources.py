"""Files of any kind, whole or in batches, as inputs and the cells beside them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Features, Floats
from margrave.errors import InputError
from margrave.tables.columns.encoder import SparseEncoder
from margrave.tables.columns.frames import as_frame
from margrave.tables.libsvm_text import first_index_of, is_libsvm, libsvm_batches, numbered_from, read_libsvm
from margrave.tables.model import TableModel
from margrave.tables.reading.files import partitions, read_batches, read_table, read_whole
from margrave.tables.reading.layout import Layout, Notes, ReadOptions, Request, Table
from margrave.tables.reading.source import shown

LIBSVM_TARGET = "label"


@dataclass(frozen=True)
class Source:
    columns: pl.DataFrame  # for LIBSVM text, only the label
    written: pl.DataFrame  # the same cells, as the file spells them
    matrix: Features | None = None  # sparse input
    layout: Layout | None = None
    notes: tuple[str, ...] = ()
    from_file: bool = False
    first_index: int | None = None  # of LIBSVM text

    @property
    def inputs(self) -> Any:
        return self.columns if self.matrix is None else self.matrix


def is_path(X: Any) -> bool:
    return isinstance(X, str | os.PathLike)


def is_pattern(X: Any) -> bool:
    """Whether X stands for several files."""
    return is_path(X) and not os.path.exists(X) and any(mark in os.fspath(X) for mark in "*?[")


def whole(X: Any, options: ReadOptions, like: Layout | None = None) -> Source:
    """X is a path, a frame, an array or a sparse matrix."""
    if not is_path(X):
        return _of_object(X)
    if is_libsvm(X):
        return _of_libsvm(*read_libsvm(X, options.first_index))
    return of_table(read_table(X, options, like))


def training_source(X: Any, target: Any, options: ReadOptions) -> Source:
    """The row of a file that holds the target's name is its header, whatever it looks like."""
    if not is_path(X) or is_libsvm(X):
        return whole(X, options)
    name = target[0] if isinstance(target, list) and len(target) == 1 else target
    names = (name,) if isinstance(name, str) and not name.isdecimal() else ()
    return of_table(read_whole(X, Request(shown(X), options, None, (), names)))


def batches(model: TableModel, X: Any, options: ReadOptions) -> Iterator[Source]:
    """X in pieces of bounded size, read as the model's training file was. A file's last piece has all its notes."""
    optional = (*model.targets, *filter(None, [model.weight_column]))
    if isinstance(X, np.ndarray | list | tuple) and not any(isinstance(row, dict) for row in X[:1]):
        yield _of_unnamed_rows(model, X)
    elif not is_path(X):
        yield _of_object(X)
    elif is_pattern(X):
        for partition in partitions(os.fspath(X)):
            yield from map(of_table, partition.batches(options, model.layout, optional))
    elif is_libsvm(X):
        yield from _libsvm_batches(model, X, options.first_index)
    else:
        yield from map(of_table, read_batches(X, options, model.layout, optional))


def _of_unnamed_rows(model: TableModel, X: Any) -> Source:
    """The columns are taken in training order."""
    rows: Any = np.atleast_2d(X) if isinstance(model.encoder, SparseEncoder) else as_frame(X)
    width, expected = rows.shape[1], model.input_width
    if width != expected:
        raise InputError(f"X has {width} features, but TableClassifier is expecting {expected} features as input.")
    if isinstance(rows, np.ndarray):
        return Source(pl.DataFrame(), pl.DataFrame(), rows)
    rows.columns = list(model.input_names) or rows.columns
    return Source(rows, rows)


def _libsvm_batches(model: TableModel, path: Any, asked: int | None) -> Iterator[Source]:
    """Numbered as the training file was, since a file from 0 need not have any index of 0."""
    if not isinstance(model.encoder, SparseEncoder):
        raise InputError(f"{path} is LIBSVM text, but the model was fitted on a table with named columns.")
    first = model.encoder.first_index if asked is None else asked
    first = first_index_of(path) if first is None else first
    notes = Notes()
    for matrix, labels in libsvm_batches(path):
        before_first = np.count_nonzero(matrix.indices < first)
        if before_first and asked is None:
            raise InputError(
                f"{path} has an index of 0, and the training file had none. Give --first-index 1 if an index means "
                "the same in both files, or --first-index 0 if only this one counts from 0."
            )
        notes.count("Ignored {} value(s) with an index of 0.", before_first)
        yield replace(_of_libsvm(numbered_from(first, matrix), labels, first), notes=notes.lines())


def of_table(table: Table) -> Source:
    return Source(table.frame, table.written, None, table.layout, tuple(table.notes), from_file=True)


def _of_object(X: Any) -> Source:
    if hasattr(X, "tocsr"):
        return Source(pl.DataFrame(), pl.DataFrame(), X.tocsr())
    frame = as_frame(X)
    return Source(frame, frame)


def _of_libsvm(X: Features, y: Floats, first_index: int) -> Source:
    labels = pl.DataFrame({LIBSVM_TARGET: y.astype(np.int64) if (y == np.round(y)).all() else y})
    return Source(labels, labels, X, from_file=True, first_index=first_index)
