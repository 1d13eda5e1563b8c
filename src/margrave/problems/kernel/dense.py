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
from margrave.problems.kernel.gram import even_ranges
from margrave.problems.kernel.tiles import aligned, empty_tile, read_only
from margrave.runtime.lanes import MANY_REGISTERS, WIDTH, padded
from margrave.runtime.threads import row_ranges, run_all

_BLOCK_ENTRIES = 1 << 18
_FEW_POINTS = 512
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

    def tiler(self, columns: Ints) -> Callable[[Ints], Floats]:
        X, numbers = self.left
        multiply = self._by_panels(columns) if self._suits_panels() else self._by_blas(*self._columns(columns))
        return lambda rows: multiply(*self._block(X, numbers[rows]))

    def square(self, points: Ints) -> Floats:
        count, (X, numbers) = len(points), self.right
        if count > _FEW_POINTS or count * X.shape[1] < 2 * _BLOCK_ENTRIES:
            return super().square(points)

        def products(spans: list[slice]) -> Floats:
            blocks = (self._block(X, numbers[points], span)[0] for span in spans)
            return np.asarray(sum(block @ block.T for block in blocks))

        # A few very wide rows are cut by features, into blocks that stay in the cache.
        spans, tile = even_ranges(X.shape[1], _BLOCK_ENTRIES // count), empty_tile(count, count, self.dtype)
        tile[:, :count] = sum(run_all(products, [spans[part] for part in even_ranges(len(spans), 8)]))
        offsets = self._padded_offsets(self.norms[points])
        loops.finish_tile(tile, offsets, offsets, self.shape)
        return tile

    def _block_tiler(self, blocks: list[Ints]) -> Callable[[int, int], Floats]:
        if self._suits_panels() or len(self.centre) < _WIDE:
            return super()._block_tiler(blocks)
        # Given one array twice, BLAS computes half of the product. Mirroring it pays only for wide rows.
        prepared = run_all(self._columns, blocks)
        return lambda first, second: self._by_blas(*prepared[second])(*prepared[first])

    def _suits_panels(self) -> bool:
        """BLAS lays its operands out anew on every call, which takes as long as multiplying forty rows by them."""
        return MANY_REGISTERS and self.dtype == np.float32 and len(self.centre) <= _WIDEST_PANEL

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

    def _block(self, X: Floats, rows: Ints, features: slice = slice(0, None)) -> tuple[Floats, Floats]:
        centre = self.centre[features]
        block, norms = np.empty((len(rows), len(centre)), self.dtype), np.empty(len(rows))
        loops.dense_rows(X, rows, features.start, centre, self.scale, block, norms)
        return block, norms

    def _padded_offsets(self, norms: Floats) -> Floats:
        offsets = np.zeros(padded(len(norms)), self.dtype)
        offsets[: len(norms)] = self._offsets(norms)
        return offsets
