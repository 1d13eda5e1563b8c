"""The matrix of a built-in kernel on narrow or mostly zero rows."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.problems.kernel import loops
from margrave.problems.kernel.formula import FormulaGram
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.tiles import aligned, csr_arrays, read_only
from margrave.runtime.lanes import WIDTH, padded

_PANEL_LINES = 1024  # a panel of this many is too small to be worth trimming


class SparseGram(FormulaGram):
    """Skips zeros, and takes a value from inner product to weighted sum without leaving the registers."""

    columns_each = 2048

    def __init__(self, kernel: Kernel, centre: Floats, X: Features, rows: Ints) -> None:
        super().__init__(kernel, centre)
        self.shifted = np.append(np.flatnonzero(centre), len(centre))
        self.right, self.norms = self._compressed(X, rows)
        self.left, self.n_features = self.right, X.shape[1]
        self.terms = len(self.right[1]) / max(1, len(rows))
        self.cost = 0.5 + self.terms / 16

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

    def complete(self, tile: Floats, rows: Ints, columns: Ints) -> None:
        """Turns a tile of inner products over some other features into kernel values."""
        self._run(rows, columns, np.empty(0, self.dtype), tile, begun=True)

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

    def _run(self, rows: Ints, columns: Ints, coef: Floats, tile: Floats, begun: bool = False) -> Floats:
        starts, lines = self.right[0], self.n_features
        if lines > _PANEL_LINES:
            lines = min(lines, WIDTH * int((starts[columns + 1] - starts[columns]).max()))
        panel = aligned((2 + lines) * WIDTH, self.dtype)
        panel[: 2 * WIDTH] = 0
        slots, sums = np.zeros(self.n_features, np.uint32), np.zeros(len(rows))
        loops.panel_tile(self.left, rows, self.right, columns, self.shape, slots, panel, coef, tile, begun, sums)
        return sums

    def cast(self, dtype: np.dtype) -> Self:
        twin = super().cast(dtype)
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
