"""The matrix of a built-in kernel on wide dense rows."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.problems.kernel import loops
from margrave.problems.kernel.formula import FormulaGram
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.gram import aligned, empty_tile, read_only
from margrave.runtime.lanes import MANY_REGISTERS, WIDTH, padded
from margrave.runtime.threads import row_ranges, run_all

_BLOCK_ENTRIES = 1 << 19
_WIDE = 256
_WIDEST_PANEL = 2048  # a wider one would not stay in the cache


class DenseGram(FormulaGram):
    """Reads the caller's X in place: preparing a block costs little beside multiplying it."""

    rows_each = 512
    # All the columns in float64, kept once new rows are scored: for a single row, preparing them is most of the work.
    ready: tuple[Floats, Floats] | None = None

    def __init__(self, kernel: Kernel, centre: Floats, X: Floats, rows: Ints) -> None:
        super().__init__(kernel, centre)
        self.left = self.right = read_only(X), rows
        self.cost = 1.0 + X.shape[1] / 28
        # With few features the tile must stay in the cache; with very many, one product must stay short.
        self.columns_each = 1024 if X.shape[1] < _WIDE else max(256, min(4096, (1 << 23) // X.shape[1]))
        blocks = (rows[part] for part in row_ranges(len(rows), _BLOCK_ENTRIES // X.shape[1]))
        self.norms = np.concatenate(run_all(lambda block: self._block(self.right[0], block)[1], blocks))

    def __len__(self) -> int:
        return len(self.left[1])

    def against(self, X: Features) -> Self:
        twin = copy.copy(self)
        if self.dtype != np.float32:
            self.ready = twin.ready = self.ready or self._block(*self.right)
        twin.left = read_only(X.toarray() if sp.issparse(X) else X), np.arange(X.shape[0])
        return twin

    def tile(self, rows: Ints, columns: Ints) -> Floats:
        if rows is columns and self.left is self.right and self.dtype == np.float64 and len(self.centre) >= _WIDE:
            # Given one array twice, BLAS computes half of the product. Mirroring it pays only for wide rows.
            block = self._columns(columns)
            return self._by_blas(*block)(*block)
        return self.tiler(columns)(rows)

    def tiler(self, columns: Ints) -> Callable[[Ints], Floats]:
        X, numbers = self.left
        # BLAS lays its operands out anew on every call, which takes as long as multiplying forty rows by them.
        by_panels = MANY_REGISTERS and self.dtype == np.float32 and X.shape[1] <= _WIDEST_PANEL
        multiply = self._by_panels(columns) if by_panels else self._by_blas(*self._columns(columns))
        return lambda rows: multiply(*self._block(X, numbers[rows]))

    def _by_blas(self, theirs: Floats, their_norms: Floats) -> Callable[[Floats, Floats], Floats]:
        count, their_offsets = len(theirs), self._padded_offsets(their_norms)

        def multiply(block: Floats, norms: Floats) -> Floats:
            tile = empty_tile(len(block), count, self.dtype)
            with np.errstate(over="ignore", invalid="ignore"):
                np.matmul(block, theirs.T, out=tile[:, :count])
            loops.finish_tile(tile, self._offsets(norms), their_offsets, self.shape)
            return tile

        return multiply

    def _by_panels(self, columns: Ints) -> Callable[[Floats, Floats], Floats]:
        X, numbers = self.right
        panels = aligned(padded(len(columns)) * X.shape[1], self.dtype).reshape(-1, X.shape[1], WIDTH)
        their_norms = np.empty(len(columns))
        loops.dense_panels(X, numbers[columns], self.centre, self.scale, panels, their_norms)
        their_offsets = self._padded_offsets(their_norms)

        def multiply(block: Floats, norms: Floats) -> Floats:
            tile = aligned(len(block) * len(their_offsets), self.dtype).reshape(len(block), -1)
            loops.dense_panel_tile(block, self._offsets(norms), panels, their_offsets, self.shape, tile)
            return tile

        return multiply

    def _columns(self, columns: Ints) -> tuple[Floats, Floats]:
        if self.ready is None or self.dtype == np.float32 or (columns[1:] - columns[:-1] != 1).any():
            return self._block(self.right[0], self.right[1][columns])
        span = slice(columns[0], columns[-1] + 1)
        return self.ready[0][span], self.ready[1][span]

    def _block(self, X: Floats, rows: Ints) -> tuple[Floats, Floats]:
        block, norms = np.empty((len(rows), X.shape[1]), self.dtype), np.empty(len(rows))
        loops.dense_rows(X, rows, self.centre, self.scale, block, norms)
        return block, norms

    def _padded_offsets(self, norms: Floats) -> Floats:
        offsets = np.zeros(padded(len(norms)), self.dtype)
        offsets[: len(norms)] = self._offsets(norms)
        return offsets
