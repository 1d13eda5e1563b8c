"""Learned columns, applied to new rows."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Features, Floats
from margrave.errors import InputError
from margrave.tables.columns.assembly import dense_matrix, is_lanes, sparse_matrix
from margrave.tables.columns.cells import moments, unreadable
from margrave.tables.columns.features import CellCounts, Column, Feature, Lane, LazyFeatures
from margrave.tables.columns.frames import as_frame, columns_listed, matched_names, suggestion
from margrave.tables.columns.products import Products
from margrave.tables.columns.spelling import Spellings, find_spellings, respelled
from margrave.wording import counted, listed


@dataclass(frozen=True)
class Encoded:
    matrix: Features
    cells: dict[str, CellCounts]  # only for the columns that have something to report


@dataclass(frozen=True)
class Encoder:
    """For tables. The features are each column's in order, then the products."""

    columns: tuple[Column, ...]
    ignored: dict[str, str] = field(default_factory=dict)  # the reason for each column left out
    products: Products | None = None
    sparse: bool = False
    spellings: Spellings = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that a table must have."""
        return tuple(column.name for column in self.columns)

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns) + (len(self.products.factors) if self.products else 0)

    @property
    def features(self) -> Sequence[Feature]:
        own = _chained([column.features for column in self.columns])
        return _chained([own, self.products.features(own)]) if self.products else own

    def describe(self) -> list[tuple[str, str, str]]:
        """Column, kind and what is done with it."""
        used = [(column.name, column.kind, column.describe()) for column in self.columns]
        return used + [(name, "ignored", reason) for name, reason in self.ignored.items()]

    def inputs(self, X: Any) -> pl.DataFrame:
        """The columns of X that are needed, under their training names and in standard spelling."""
        if hasattr(X, "tocsr"):
            raise InputError("This model was fitted on a table with named columns, and cannot score sparse input.")
        frame = as_frame(X)
        matches = matched_names(self.names, frame.columns)
        if absent := [name for name in self.names if name not in matches]:
            lack = f"The table lacks {counted(len(absent), 'column')} that the model needs: {listed(absent)}."
            spare = sorted(set(frame.columns).difference(matches.values()))
            raise InputError(f"{lack} {suggestion(absent[0], spare) or columns_listed(frame.columns)}")
        frame = pl.DataFrame({name: frame[matches[name]] for name in self.names})
        return respelled(frame, find_spellings(frame, self.spellings))

    def values(self, X: Any) -> dict[str, pl.Series]:
        """Each needed column as it is understood, before any scaling: floats or keys, null where missing."""
        frame = self.inputs(X)
        return {column.name: column.values(frame[column.name]) for column in self.columns}

    def parsed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The training rows with numbers and dates in place of their text, so that later passes need not read it.

        A column stays as text if the text says more: if it has a unit, or cells that cannot be read.
        """
        inputs, typed = self.inputs(frame), frame.to_dict()
        for column in self.columns:
            cells = inputs[column.name]
            if cells.dtype == pl.String and column.kind in ("number", "date") and not getattr(column, "unit", ""):
                values = column.values(cells)
                if not len(unreadable(cells, values)):
                    typed[column.name] = values if column.kind == "number" else moments(values)
        return pl.DataFrame(typed)

    def encode(self, X: Any, dtype: Any = np.float64) -> Encoded:
        frame = self.inputs(X)
        encoded = [column.encode(frame[column.name]) for column in self.columns]
        blocks = [(block, column.width) for column, (block, _) in zip(self.columns, encoded, strict=True)]
        if self.products:
            starts = accumulate((width for _, width in blocks), initial=0)
            base: dict[int, Any] = {
                start: block[0].values for start, (block, _) in zip(starts, blocks, strict=False) if is_lanes(block)
            }
            blocks += [([Lane(0, product)], 1) for product in self.products.values(base)]
        cells = {name: counts for name, (_, counts) in zip(self.names, encoded, strict=True) if counts}
        return Encoded((sparse_matrix if self.sparse else dense_matrix)(blocks, frame.height, dtype), cells)


def _chained(parts: Sequence[Sequence[Feature]]) -> Sequence[Feature]:
    starts = list(accumulate(map(len, parts), initial=0))

    def feature_at(position: int) -> Feature:
        part = bisect_right(starts, position) - 1
        return parts[part][position - starts[part]]

    return LazyFeatures(starts[-1], feature_at)


@dataclass(frozen=True)
class SparseEncoder:
    """For sparse matrices and LIBSVM text: each column is divided by its scale, so zeros stay zeros."""

    scale: Floats
    first_index: int | None = None  # of the training file, if that was LIBSVM text

    @property
    def width(self) -> int:
        return len(self.scale)

    @property
    def features(self) -> Sequence[Feature]:
        return LazyFeatures(self.width, self._feature)

    def _feature(self, position: int) -> Feature:
        name = f"feature {position + (self.first_index != 0)}"
        return Feature(name, name, 0.0, self.scale[position].item())

    def describe(self) -> list[tuple[str, str, str]]:
        detail = "as they are" if (self.scale == 1).all() else "each divided by its largest magnitude"
        detail += ", numbered from 0" * (self.first_index == 0)
        return [(counted(self.width, "sparse feature"), "number", detail)]

    def encode(self, X: Any, dtype: Any = np.float64, *, keep_later: bool = False) -> Encoded:
        """X may have any width. Entries past the end are counted, and dropped or kept at the largest scale."""
        matrix, cells = checked_csr(X), {}
        if beyond := int(np.count_nonzero(matrix.indices >= self.width)):
            cells[f"features past the first {self.width}"] = CellCounts(unseen=beyond)
        matrix.resize(matrix.shape[0], matrix.shape[1] if beyond and keep_later else self.width)
        matrix.data /= np.pad(self.scale, (0, matrix.shape[1] - self.width), "maximum")[matrix.indices]
        return Encoded(matrix.astype(dtype, copy=False), cells)


def checked_csr(X: Any) -> Features:
    """A copy of X in canonical CSR."""
    import scipy.sparse as sp

    if not (sp.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf")) or X.ndim != 2:
        raise InputError("This model was fitted on sparse input, so it needs LIBSVM text or a matrix of numbers.")
    matrix = sp.csr_matrix(X, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    if not np.isfinite(matrix.data).all():
        raise InputError("Sparse input cannot hold NaN or infinity.")
    return matrix
