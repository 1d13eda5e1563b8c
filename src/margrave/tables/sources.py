"""A file of any kind, a frame or a matrix, as the cells that it holds."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Features, Floats
from margrave.errors import InputError
from margrave.tables.columns.frames import as_frame
from margrave.tables.columns.spelling import Spellings
from margrave.tables.libsvm_text import is_libsvm, read_libsvm
from margrave.tables.reading.files import read_table
from margrave.tables.reading.layout import Layout, ReadOptions, Table

LIBSVM_TARGET = "label"


@dataclass(frozen=True)
class Source:
    columns: pl.DataFrame  # as they are written; beside a matrix, only those with a role
    matrix: Features | None = None  # sparse input
    layout: Layout | None = None
    notes: tuple[str, ...] = ()
    from_file: bool = False
    first_index: int | None = None  # of LIBSVM text
    spellings: Spellings = field(default_factory=dict)

    @property
    def inputs(self) -> Any:
        return self.columns if self.matrix is None else self.matrix

    @property
    def has_semicolons(self) -> bool:
        return self.layout is not None and self.layout.separator == ";"


def is_path(X: Any) -> bool:
    return isinstance(X, str | os.PathLike)


def is_pattern(X: Any) -> bool:
    """Whether X stands for several files."""
    return is_path(X) and not os.path.exists(X) and any(mark in os.fspath(X) for mark in "*?[")


def refuse_lone_text(X: Any) -> None:
    """For Python, where one message to score is easily taken for the name of a file."""
    if isinstance(X, str) and X != "-" and not os.path.exists(X) and not (os.path.splitext(X)[1][1:].isalnum()):
        from glob import iglob

        if not any(iglob(X)):
            raise InputError(f"There is no file {X[:60]!r}. If that is a text to score, pass it in a list: [text].")


def training_source(X: Any, targets: tuple[str, ...], options: ReadOptions) -> Source:
    """X is a path, a frame, an array or a sparse matrix. A row that holds one of the `targets` is a file's header."""
    if not is_path(X):
        return of_object(X)
    if is_libsvm(X):
        return of_libsvm(*read_libsvm(X, options.first_index))
    return of_table(read_table(X, options, targets=targets))


def of_table(table: Table) -> Source:
    return Source(table.frame, None, table.layout, tuple(table.notes), from_file=True)


def of_object(X: Any) -> Source:
    return Source(pl.DataFrame(), X.tocsr()) if hasattr(X, "tocsr") else Source(as_frame(X))


def of_libsvm(X: Features, y: Floats, first_index: int) -> Source:
    labels = pl.DataFrame({LIBSVM_TARGET: y.astype(np.int64) if (y == np.round(y)).all() else y})
    return Source(labels, X, from_file=True, first_index=first_index)
