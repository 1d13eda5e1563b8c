"""Learned terms, applied to rows."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Features, Floats
from margrave.errors import InputError
from margrave.tables.columns.column import Column, Levels, Parsed, examples_of, parse
from margrave.tables.columns.frames import as_frame, columns_listed, matched_names, suggestion
from margrave.tables.columns.spelling import Locale, Spellings, find_spellings
from margrave.tables.findings import Findings
from margrave.tables.terms.assembly import dense_matrix, sparse_matrix
from margrave.tables.terms.operations import Choose, Count, Scale, tokens_of
from margrave.tables.terms.term import Feature, Term
from margrave.wording import counted, listed

MAX_FEATURES = 1 << 24


class LazyFeatures(Sequence[Feature]):
    """Made on demand, since there may be millions."""

    def __init__(self, count: int, feature_at: Callable[[int], Feature]) -> None:
        self._positions, self._feature_at = range(count), feature_at

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._positions[index]
        return list(map(self._feature_at, chosen)) if isinstance(chosen, range) else self._feature_at(chosen)


@dataclass(frozen=True)
class Encoder:
    """For tables. The features are those of each term in turn."""

    columns: tuple[Column, ...]  # every input in order, with those that have no terms
    terms: tuple[Term, ...]
    sparse: bool = False
    complete: tuple[str, ...] = ()  # the columns in which no training row had a missing value

    @cached_property
    def used(self) -> dict[str, Column]:
        """The columns that a table must have."""
        return {column.name: column for column in self.columns if column.terms}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.used)

    @property
    def width(self) -> int:
        return self._starts[-1]

    @property
    def features(self) -> Sequence[Feature]:
        def feature_at(position: int) -> Feature:
            term = bisect_right(self._starts, position) - 1
            return self.terms[term].feature(position - self._starts[term])

        return LazyFeatures(self.width, feature_at)

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((term.width for term in self.terms), initial=0))

    def spans(self) -> Iterator[tuple[Term, slice]]:
        """Each term, and where its features lie."""
        return zip(self.terms, starmap(slice, pairwise(self._starts)), strict=True)

    def details(self) -> dict[str, str]:
        """What is done with each column, in words."""
        parts: dict[str, list[str]] = {column.name: [] for column in self.columns}
        for term in self.terms:
            parts.get(term.column, []).append(term.detail)
        return {name: ", ".join(filter(None, details)) for name, details in parts.items()}

    def without(self, position: int, reason: str) -> Encoder:
        """Leaves out a column whose only term is at this position."""
        name = self.terms[position].column
        gone = replace(self.used[name], terms=(), reason=reason, cuts=None, groups=None, other_group=0)
        columns = tuple(gone if column.name == name else column for column in self.columns)
        return replace(self, columns=columns, terms=self.terms[:position] + self.terms[position + 1 :])

    def inputs(self, X: Any) -> pl.DataFrame:
        """The columns of X that are needed, under their training names."""
        if hasattr(X, "tocsr"):
            raise InputError("This model was fitted on a table with named columns, and cannot score sparse input.")
        frame = as_frame(X)
        matches = matched_names(self.names, frame.columns)
        if absent := [name for name in self.names if name not in matches]:
            lack = f"The table lacks {counted(len(absent), 'column')} that the model needs: {listed(absent)}."
            spare = sorted(set(frame.columns).difference(matches.values()))
            raise InputError(f"{lack} {suggestion(absent[0], spare) or columns_listed(frame.columns)}")
        return pl.DataFrame({name: frame[matches[name]] for name in self.names})

    def usual_spellings(self, mark: str) -> Spellings:
        """Those of training, with this decimal mark where no cell showed one."""
        return {name: column.spelling or mark * (column.kind == "number") for name, column in self.used.items()}

    def spellings_of(self, X: Any, locale: Locale | None = None) -> Spellings:
        """The training spellings hold, unless the cells as a whole say otherwise."""
        locale = locale or Locale(usual=self.usual_spellings("."))
        return find_spellings(self.inputs(X), locale, {name: column.kind for name, column in self.used.items()})

    def parse(self, X: Any, spellings: Spellings | None = None, found: Findings | None = None) -> Parsed:
        frame = self.inputs(X)
        spellings = self.spellings_of(frame) if spellings is None else spellings
        return parse(self.used.values(), frame, spellings, found or Findings())

    def encode(self, X: Any, found: Findings | None = None, dtype: Any = np.float64) -> Features:
        """Adds to `found` the cells that were not used as they stand."""
        X = X if isinstance(X, Parsed) else self.parse(X, found=found)
        blocks: list[Any] = []
        for term in self.terms:
            blocks.append(term.operation.apply(X, blocks))
        if found is not None:
            self._count(X, found)
        sized = [(block, term.width) for block, term in zip(blocks, self.terms, strict=True)]
        return (sparse_matrix if self.sparse else dense_matrix)(sized, X.height, dtype)

    def _count(self, X: Parsed, found: Findings) -> None:
        complete = set(self.complete)
        for name in self.names:
            found.count("unflagged" if name in complete else "missing", np.count_nonzero(X.gaps(name)), name)
        for operation in (term.operation for term in self.terms):
            if isinstance(operation, Scale) and (operation.low > -np.inf or operation.high < np.inf):
                values = X.values[operation.column]
                beyond = values[(values < operation.low) | (values >= operation.high)]
                found.count("clipped", np.count_nonzero(~np.isin(beyond, operation.codes)), operation.column)
            elif isinstance(operation, Count) and operation.idf is None:
                tags = tokens_of(X.values[operation.column]).filter(~pl.col("token").is_in(operation.tokens)).collect()
                found.count("unseen", tags["row"].n_unique(), operation.column, examples_of(tags["token"]))
            elif isinstance(operation, Choose) and isinstance(levels := X.values[operation.column], Levels):
                is_new = ~levels.keys.is_in(list(operation.keys)).fill_null(True).to_numpy()
                if is_new.any() and len(new := levels.codes[is_new[levels.codes]]):
                    found.count("unseen", len(new), operation.column, examples_of(levels.labels[new[:1000]]))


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

    def spans(self) -> Iterator[tuple[Term, slice]]:
        return iter(())

    def parse(self, X: Any, spellings: Spellings | None = None, found: Findings | None = None) -> Features:
        return checked_csr(X)

    def encode(self, X: Any, found: Findings | None = None, *, keep_later: bool = False) -> Features:
        """X may have any width. Entries past the end are counted, and dropped or kept at the largest scale."""
        matrix = checked_csr(X)
        beyond = int(np.count_nonzero(matrix.indices >= self.width))
        if found is not None:
            found.count("later features", beyond, f"features past the first {self.width}")
        matrix.resize(matrix.shape[0], matrix.shape[1] if beyond and keep_later else self.width)
        matrix.data /= np.pad(self.scale, (0, matrix.shape[1] - self.width), "maximum")[matrix.indices]
        return matrix


def plain_encoder(names: Sequence[str], scales: Sequence[float]) -> Encoder:
    """For named columns of numbers that are only divided by their scales."""
    terms = (Term(name, Scale(name, scale=scale), (name,)) for name, scale in zip(names, scales, strict=True))
    return Encoder(tuple(Column(name, "number", terms=("line",)) for name in names), tuple(terms), False, tuple(names))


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
