"""What pushed each row of a linear model furthest, compared with an average training row."""

from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.errors import InputError
from margrave.tables.explaining.effects import class_coefficients
from margrave.tables.model import TableModel
from margrave.tables.terms.encoder import Encoder

MAX_REASONS = 100


class Reasons:
    """With two classes, a reason pushes towards the positive one; with more, towards the one that scores highest.

    A reason is a whole column. In free text and sparse input it is one word, tag or feature that the row contains.
    """

    def __init__(self, model: TableModel, count: int) -> None:
        model.linear_machine("--reasons")
        if not 1 <= count <= MAX_REASONS:
            raise InputError(f"--reasons must be from 1 to {MAX_REASONS}, got {count}.")
        if model.feature_means is None:
            raise InputError(
                "--reasons compares each row with the training rows, and this model has no record of them."
            )
        self._count, self._coef, self._means = count, class_coefficients(model), model.feature_means

        features = model.encoder.features
        alone = np.ones(len(features), dtype=bool)
        if isinstance(model.encoder, Encoder):
            texts = {column.name for column in model.encoder.columns if column.kind in ("text", "tags")}
            alone = np.array([feature.column in texts for feature in features])
        names = [feature.name if single else feature.column for feature, single in zip(features, alone, strict=True)]
        position = {name: k for k, name in enumerate(dict.fromkeys(names))}
        self._names = pl.Series([*position, None], dtype=pl.String)
        self._reason_of = np.array([position[name] for name in names])
        self._alone, self._grouped = np.flatnonzero(alone), np.flatnonzero(~alone)

    def of(self, features: Features, decisions: Floats) -> pl.DataFrame:
        """reason_1, reason_2 and so on. A cell is empty where nothing more pushed that way."""
        toward = decisions.argmax(axis=1) if decisions.ndim == 2 else np.zeros(len(decisions), dtype=np.intp)
        chosen = np.full((len(decisions), self._count), len(self._names) - 1)
        for output in np.unique(toward):
            members = np.flatnonzero(toward == output)
            part, coef = features[members], self._coef[output]
            found: Any = zip(self._column_pushes(part, coef), self._single_pushes(part, coef), strict=True)
            rows, reasons, pushes = (np.concatenate(pair) for pair in found)
            order = np.lexsort((-pushes, rows))
            rows, reasons = rows[order], reasons[order]
            rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
            top = rank < self._count
            chosen[members[rows[top]], rank[top]] = reasons[top]
        return pl.DataFrame({f"reason_{k + 1}": self._names.gather(chosen[:, k]) for k in range(self._count)})

    def _column_pushes(self, X: Features, coef: Floats) -> tuple[Ints, Ints, Floats]:
        reasons, slot = np.unique(self._reason_of[self._grouped], return_inverse=True)
        sums = sp.csr_array((coef[self._grouped], (self._grouped, slot)), shape=(len(coef), len(reasons)))
        totals = X @ sums
        pushes = (totals.toarray() if sp.issparse(totals) else totals) - self._means @ sums
        rows, slots = np.nonzero(pushes > 1e-12)
        return rows, reasons[slots], pushes[rows, slots]

    def _single_pushes(self, X: Features, coef: Floats) -> tuple[Ints, Ints, Floats]:
        entries = sp.coo_array(X[:, self._alone])
        feature = self._alone[entries.col]
        pushes = (entries.data - self._means[feature]) * coef[feature]
        kept = (pushes > 1e-12) & (entries.data != 0)
        return entries.row[kept], self._reason_of[feature[kept]], pushes[kept]
