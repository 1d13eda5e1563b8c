"""From labelled rows to features, with the columns read as the settings ask."""

from dataclasses import dataclass, field, replace

import polars as pl
import scipy.sparse as sp

from margrave.arrays import Features
from margrave.errors import InputError
from margrave.tables.columns.binning import learn_bins
from margrave.tables.columns.encoder import Encoder, SparseEncoder
from margrave.tables.columns.features import CellCounts
from margrave.tables.columns.learning import ColumnOptions, learn_encoder
from margrave.tables.columns.spelling import Spellings
from margrave.tables.examples import Examples, Roles, find_columns
from margrave.tables.settings import Settings, is_unpenalised
from margrave.tables.sources import Source
from margrave.tables.targets import Target, repeats_target

COPY_OF_TARGET = "a copy of the target"


@dataclass(frozen=True)
class Prepared:
    """Rows, and the features that an encoder learned from them makes of them."""

    rows: Examples
    encoder: Encoder | SparseEncoder
    features: Features
    cells: dict[str, CellCounts]

    @classmethod
    def by(cls, encoder: Encoder | SparseEncoder, rows: Examples) -> "Prepared":
        encoded = encoder.encode(rows.X)
        features = encoded.matrix
        if sp.issparse(features) and 2 * features.nnz > features.shape[0] * features.shape[1]:
            features = features.toarray()  # LIBSVM text need not be sparse, and dense products are much faster.
        return cls(rows, encoder, features, encoded.cells)

    @property
    def is_wide(self) -> bool:
        """Sparse, with more features than rows, as text is."""
        return sp.issparse(self.features) and self.features.shape[1] > len(self.rows)


@dataclass(frozen=True)
class Preparer:
    options: ColumnOptions
    scorecard: bool
    left_out: dict[str, str] = field(default_factory=dict)  # with the reasons
    spellings: Spellings = field(default_factory=dict)  # of the text that the first pass has parsed
    total_rows: int | None = None  # where the rows are a sample
    first_index: int | None = None  # of LIBSVM text

    @classmethod
    def of(cls, settings: Settings, source: Source, roles: Roles) -> "Preparer":
        drop = [settings.drop] if isinstance(settings.drop, str) else settings.drop or ()
        asked = [*(settings.kinds or {}).items(), *((name, "ignore") for name in drop)]
        if source.matrix is not None and (asked or settings.scorecard):
            raise InputError("Sparse input has no named columns to drop, bin or read in another way.")
        kinds = {name: kind for names, kind in asked for name in find_columns(source.columns.columns, [names])}
        if taken := [name for name in kinds if name in roles.columns and kinds[name] != "ignore"]:
            raise InputError(f"The column {taken[0]!r} is no input ({roles.columns[taken[0]]}), so it takes no kind.")
        kinds = {name: kind for name, kind in kinds.items() if name not in roles.columns}
        degree = 1 if settings.kernel == "poly" else settings.degree or 1
        options = ColumnOptions(kinds, settings.scale, degree, is_unpenalised(settings))
        return cls(options, settings.scorecard, first_index=source.first_index)

    def __call__(self, rows: Examples) -> Prepared:
        return Prepared.by(self.encoder(rows), rows)

    def first_pass(self, rows: Examples, target: Target) -> tuple["Preparer", Prepared]:
        """What prepares any part of `rows` from here on, and all of them prepared."""
        encoder = self.encoder(rows)
        if not isinstance(encoder, Encoder):
            return self, Prepared.by(encoder, rows)
        later = replace(self, left_out=self._leaks(encoder, rows, target), spellings=encoder.spellings)
        rows = replace(rows, X=encoder.parsed(rows.X))
        return later, later(rows) if COPY_OF_TARGET in later.left_out.values() else Prepared.by(encoder, rows)

    def encoder(self, rows: Examples) -> Encoder | SparseEncoder:
        X = rows.X.drop(pl.selectors.by_name(self.left_out)) if self.left_out else rows.X
        options = replace(self.options, kinds={k: v for k, v in self.options.kinds.items() if k not in self.left_out})
        encoder: Encoder | SparseEncoder
        if self.scorecard:
            encoder = learn_bins(X, rows.codes == 1, options, rows.weights)
        else:
            encoder = learn_encoder(X, options, rows.weights, self.total_rows)
        if not isinstance(encoder, Encoder):
            return replace(encoder, first_index=self.first_index)
        spellings = {name: self.spellings.get(name, found) for name, found in encoder.spellings.items()}
        return replace(encoder, ignored=self.left_out | encoder.ignored, spellings=spellings)

    def _leaks(self, encoder: Encoder, rows: Examples, target: Target) -> dict[str, str]:
        """IDs and copies of the target, which are plain to see in all the rows and not always in a part.

        A copy stays if it was asked for, if nothing else is left, or if an unpenalised fit will call it separation.
        """
        left_out = {name: reason for name, reason in encoder.ignored.items() if reason.startswith("an ID")}
        unasked = (name for name in encoder.names if name not in self.options.kinds)
        copies = [name for name in unasked if repeats_target(rows.X[name], rows.codes, target)]
        if len(copies) < len(encoder.names) and not self.options.reference:
            left_out |= dict.fromkeys(copies, COPY_OF_TARGET)
        return left_out
