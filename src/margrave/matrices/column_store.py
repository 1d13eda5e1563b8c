"""Some columns of a sparse matrix, kept one after another for solvers that work a column at a time."""

from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.matrices import sparse_loops as loops
from margrave.matrices.sparse import SparseMatrix
from margrave.runtime.threads import run_all

# Room for up to this many times the entries first asked for, and for half of the others at most.
_HEADROOM = 3


class ColumnStore:
    """A working set changes little between steps, so only the columns that are new to it are copied."""

    def __init__(self, matrix: SparseMatrix, dtype: Any) -> None:
        self._matrix, self._dtype = matrix, dtype
        self._lengths = matrix.block_counts.sum(axis=0, dtype=np.uint64)
        self._clear(0)

    def _clear(self, room: int) -> None:
        self._starts, self._stored = np.zeros(len(self._lengths), np.uint64), np.zeros(len(self._lengths), bool)
        self._rows: Ints = np.empty(room, np.uint32)
        self._values: Floats = np.empty(room, self._dtype)
        self._used = 0

    def lacks(self, index: Ints) -> bool:
        return not self._stored[index].all()

    def add(self, index: Ints) -> None:
        """Columns that are not in `index` may be forgotten."""
        missing = index[~self._stored[index]]
        if self._used + self._lengths[missing].sum() > len(self._rows):
            self._clear(0)  # Lets go of the old arrays before the new ones are made.
            needed = int(self._lengths[index].sum())
            self._clear(min(_HEADROOM * needed, (needed + self._matrix.entries + 1) // 2))
            missing = index
        counts = self._matrix.block_counts[:, missing]
        stops = np.uint64(self._used) + np.cumsum(self._lengths[missing])
        self._starts[missing], self._stored[missing] = stops - self._lengths[missing], True
        self._used += int(counts.sum())
        places, position = self._starts[missing] + np.cumsum(counts, axis=0) - counts, self._matrix.positions(missing)

        def fill(number: int) -> None:
            span, block = self._matrix.blocks[number]
            loops.fill_transpose(*block.arrays, span.start or 0, position, places[number], self._rows, self._values)

        run_all(fill, range(len(places)))

    def transposed(self, index: Ints) -> SparseMatrix:
        """Those columns, which must have been added, as the rows of a matrix."""
        starts = self._starts[index]
        return SparseMatrix(starts, starts + self._lengths[index], self._rows, self._values, self._matrix.shape[0])
