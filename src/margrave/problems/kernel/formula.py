"""The matrices of the built-in kernels: by panels for narrow or sparse rows, by BLAS for wide dense ones."""

import copy
import math
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.problems.kernel import loops
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.gram import Gram, aligned, csr_arrays, empty_tile, read_only
from margrave.runtime.lanes import MANY_REGISTERS, WIDTH, padded
from margrave.runtime.threads import row_ranges, run_all

_FLOAT32 = np.dtype(np.float32)
# The limits within which float32 values are good to about three digits, and far from overflow.
_ROUGH_CANCELLATION = 1e4
_ROUGH_RADII = (1e-6, 1e6)
_BLOCK_ENTRIES = 1 << 19
_WIDE = 256
_WIDEST_PANEL = 2048  # a wider one would not stay in the cache
_PANEL_LINES = 1024  # a panel of this many is too small to be worth trimming


class FormulaGram(Gram):
    """Rows are centred and scaled so that the kernel is one of the shapes in `loops`."""

    norms: Floats  # the squared norm of each scaled column point

    def __init__(self, kernel: Kernel, centre: Floats) -> None:
        self.centre = centre
        if kernel.name == "rbf":
            self.shape, stretch, self.constant = loops.RBF, 2 / math.log(2), 0.0
        elif kernel.name == "sigmoid":
            self.shape, stretch, self.constant = loops.SIGMOID, 2 / math.log(2), kernel.coef0 * 2 / math.log(2)
        else:
            self.shape, stretch, self.constant = int(kernel.degree), 1.0, kernel.coef0
        self.scale = math.sqrt(stretch) * math.sqrt(kernel.gamma)
        self.definite = self.shape != loops.SIGMOID and self.constant >= 0

    @cached_property
    def radii(self) -> Floats:
        if self.shape < 0:
            return np.ones(len(self.norms))
        with np.errstate(over="ignore"):
            return np.asarray((self.norms + abs(self.constant)) ** (self.shape / 2))

    @cached_property
    def cancellation(self) -> float:  # type: ignore[override]
        return 1.0 + (self.shape if self.shape >= 0 else float(self.norms.max(initial=0)))

    def rough(self) -> Gram:
        in_range = _ROUGH_RADII[0] < self.radii.max(initial=0) < _ROUGH_RADII[1]
        return self._float32 if in_range and self.cancellation < _ROUGH_CANCELLATION else self

    @cached_property
    def _float32(self) -> Self:
        return self._cast(_FLOAT32)

    def _cast(self, dtype: np.dtype) -> Self:
        twin = copy.copy(self)
        twin.dtype = dtype
        return twin

    def _offsets(self, norms: Floats) -> Floats:
        return self._rounded(norms * -0.5 if self.shape == loops.RBF else np.full(len(norms), self.constant / 2))

    def _rounded(self, values: Floats) -> Floats:
        if values.dtype == self.dtype:
            return values
        with np.errstate(over="ignore"):
            return values.astype(self.dtype)


class PanelGram(FormulaGram):
    """Skips zeros, and takes a value from inner product to weighted sum without leaving the registers."""

    columns_each = 2048

    def __init__(self, kernel: Kernel, centre: Floats, X: Features, rows: Ints) -> None:
        super().__init__(kernel, centre)
        self.shifted = np.append(np.flatnonzero(centre), len(centre))
        self.right, self.norms = self._compressed(X, rows)
        self.left, self.n_features = self.right, X.shape[1]
        self.cost = 0.5 + len(self.right[1]) / max(1, len(rows)) / 16

    def __len__(self) -> int:
        return len(self.left[3])

    def against(self, X: Features) -> Self:
        twin = copy.copy(self)
        twin.left = self._compressed(X, np.arange(X.shape[0]))[0]
        return twin

    def tile(self, rows: Ints, columns: Ints) -> Floats:
        tile = aligned(len(rows) * padded(len(columns)), self.dtype).reshape(len(rows), -1)
        self._run(rows, columns, np.empty(0, self.dtype), tile)
        return tile

    def product(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        if not 0 < len(rows) <= WIDTH < len(columns) or self.cost < 2:
            return super().product(rows, columns, coef)
        # Laying out long columns would take longer than using them on so few rows.
        mirror = copy.copy(self)
        mirror.left, mirror.right = self.right, self.left
        return np.asarray(mirror.tile(columns, rows)[:, : len(rows)].T @ coef)

    def _multiplier(self, columns: Ints, coef: Floats) -> Callable[[Ints], Floats]:
        if coef.ndim == 2:
            return super()._multiplier(columns, coef)
        weights = np.zeros(padded(len(coef)), self.dtype)
        weights[: len(coef)] = coef
        return lambda rows: self._run(rows, columns, weights, np.empty((0, 0), self.dtype))

    def _run(self, rows: Ints, columns: Ints, coef: Floats, tile: Floats) -> Floats:
        starts, lines = self.right[0], self.n_features
        if lines > _PANEL_LINES:
            lines = min(lines, WIDTH * int((starts[columns + 1] - starts[columns]).max()))
        panel = aligned((2 + lines) * WIDTH, self.dtype)
        panel[: 2 * WIDTH] = 0
        slots, sums = np.zeros(self.n_features, np.uint32), np.zeros(len(rows))
        loops.panel_tile(self.left, rows, self.right, columns, self.shape, slots, panel, coef, tile, sums)
        return sums

    def _cast(self, dtype: np.dtype) -> Self:
        twin = super()._cast(dtype)
        starts, features, values, offsets = self.right
        twin.left = twin.right = starts, features, values.astype(dtype), offsets.astype(dtype)
        return twin

    def _compressed(self, X: Features, rows: Ints) -> tuple[loops.SparseRows, Floats]:
        # Pages that are never written cost nothing.
        room = X.nnz + len(rows) * len(self.shifted) if sp.issparse(X) else len(rows) * X.shape[1]
        starts, features, values = np.zeros(len(rows) + 1, np.uint64), np.empty(room, np.uint32), np.empty(room)
        if sp.issparse(X):
            loops.centre_sparse_rows(csr_arrays(X), rows, self.centre, self.shifted, starts, features, values)
        else:
            loops.compress_rows(read_only(X), rows, self.centre, starts, features, values)
        norms, count = np.empty(len(rows)), starts[-1]
        loops.scale_rows(starts, values, self.scale, norms)
        return (starts, features[:count], self._rounded(values[:count]), self._offsets(norms)), norms


class BlasGram(FormulaGram):
    """Reads the caller's X in place: preparing a block costs little beside multiplying it."""

    rows_each = 512

    def __init__(self, kernel: Kernel, centre: Floats, X: Floats, rows: Ints) -> None:
        super().__init__(kernel, centre)
        self.left = self.right = read_only(X), rows
        self.cost = 1.0 + X.shape[1] / 28
        # With few features the tile must stay in the cache; with very many, one product must stay short.
        self.columns_each = 512 if X.shape[1] < _WIDE else max(256, min(4096, (1 << 23) // X.shape[1]))
        blocks = (rows[part] for part in row_ranges(len(rows), _BLOCK_ENTRIES // X.shape[1]))
        self.norms = np.concatenate(run_all(lambda block: self._block(self.right[0], block)[1], blocks))

    def __len__(self) -> int:
        return len(self.left[1])

    def against(self, X: Features) -> Self:
        twin = copy.copy(self)
        twin.left = read_only(X.toarray() if sp.issparse(X) else X), np.arange(X.shape[0])
        return twin

    def tile(self, rows: Ints, columns: Ints) -> Floats:
        return self.tiler(columns)(rows)

    def tiler(self, columns: Ints) -> Callable[[Ints], Floats]:
        (X, numbers), (their_X, their_numbers) = self.left, self.right
        # BLAS lays its operands out anew on every call, which takes as long as multiplying forty rows by them.
        by_panels = MANY_REGISTERS and self.dtype == _FLOAT32 and X.shape[1] <= _WIDEST_PANEL
        multiply = (self._by_panels if by_panels else self._by_blas)(their_X, their_numbers[columns])
        return lambda rows: multiply(*self._block(X, numbers[rows]))

    def _by_blas(self, X: Floats, columns: Ints) -> Callable[[Floats, Floats], Floats]:
        count, (theirs, their_norms) = len(columns), self._block(X, columns)
        their_offsets = self._padded_offsets(their_norms)

        def multiply(block: Floats, norms: Floats) -> Floats:
            tile = empty_tile(len(block), count, self.dtype)
            with np.errstate(over="ignore", invalid="ignore"):
                np.matmul(block, theirs.T, out=tile[:, :count])
            loops.finish_tile(tile, self._offsets(norms), their_offsets, self.shape)
            return tile

        return multiply

    def _by_panels(self, X: Floats, columns: Ints) -> Callable[[Floats, Floats], Floats]:
        panels = aligned(padded(len(columns)) * X.shape[1], self.dtype).reshape(-1, X.shape[1], WIDTH)
        their_norms = np.empty(len(columns))
        loops.dense_panels(X, columns, self.centre, self.scale, panels, their_norms)
        their_offsets = self._padded_offsets(their_norms)

        def multiply(block: Floats, norms: Floats) -> Floats:
            tile = aligned(len(block) * len(their_offsets), self.dtype).reshape(len(block), -1)
            loops.dense_panel_tile(block, self._offsets(norms), panels, their_offsets, self.shape, tile)
            return tile

        return multiply

    def _block(self, X: Floats, rows: Ints) -> tuple[Floats, Floats]:
        block, norms = np.empty((len(rows), X.shape[1]), self.dtype), np.empty(len(rows))
        loops.dense_rows(X, rows, self.centre, self.scale, block, norms)
        return block, norms

    def _padded_offsets(self, norms: Floats) -> Floats:
        offsets = np.zeros(padded(len(norms)), self.dtype)
        offsets[: len(norms)] = self._offsets(norms)
        return offsets
