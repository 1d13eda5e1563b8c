"""The rows and transposed columns of `ColumnModel`s. Both are kept from step to step while they serve."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Bools, Ints
from margrave.matrices.column_store import ColumnStore
from margrave.matrices.sparse import SparseMatrix
from margrave.problems.linear.hessian import Hessian
from margrave.problems.linear.rows import LocalRows

# Rows are chosen anew once that would save this share of them.
_WORTH_DROPPING = 0.25


class ColumnSource:
    """For one set of training rows, and one thread."""

    def __init__(self) -> None:
        self._curved: tuple[LocalRows, Ints] | None = None
        self._store: tuple[LocalRows, ColumnStore] | None = None

    def on_curved_rows(self, hessian: Hessian, flat: float) -> Hessian:
        """Without rows whose curvature is below about `flat` times the mean."""
        rows = hessian.rows
        importance = hessian.loss.total_curvature(hessian.curvature) * rows.weights
        least = flat * importance.mean()
        needed, wanted = importance > 8 * least, np.flatnonzero(importance > least)
        if self._curved is not None and needed[self._curved[1]].sum() < needed.sum():
            self._curved = None
        if 0 < len(wanted) < (1 - _WORTH_DROPPING) * (rows if self._curved is None else self._curved[0]).count:
            self._curved = rows.take(wanted), wanted
        if self._curved is None:
            return hessian
        return replace(hessian, rows=self._curved[0], curvature=hessian.curvature[self._curved[1]])

    def transposed(self, rows: LocalRows, columns: Ints, likely: Bools) -> SparseMatrix:
        """Those columns, as the rows of a matrix. Later steps may want the `likely` ones."""
        matrix = rows.design.matrix
        if not isinstance(matrix, SparseMatrix):
            return SparseMatrix.of(sp.csr_array(matrix.columns(columns).to_array().T))
        if self._store is None or self._store[0] is not rows:
            assert rows.frame is not None
            peak = rows.frame.scales.peak
            fits_single = ((peak < 1e30) & ((peak > 1e-20) | (peak == 0))).all()
            self._store = rows, ColumnStore(matrix, np.float32 if fits_single else np.float64)
        store = self._store[1]
        if store.lacks(columns):
            # While the working set is still growing, nearly every column looks likely.
            wanted = likely & (likely.sum() <= 3 * len(columns))
            wanted[columns] = True
            store.add(np.flatnonzero(wanted))
        return store.transposed(columns)
