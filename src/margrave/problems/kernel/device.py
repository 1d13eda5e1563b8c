"""The matrices of the built-in kernels on any array-API device. Only small tiles and sums come back to the host."""

import copy
import math
import threading
from typing import Self

import numpy as np

from margrave.arrays import Array, Features, Floats, Ints
from margrave.matrices.device import beside, namespace, take_rows, to_host
from margrave.problems.kernel import loops
from margrave.problems.kernel.formula import FormulaGram
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.tiles import empty_tile
from margrave.runtime.threads import raise_if_cancelled, row_ranges

_TILE_ENTRIES = 1 << 25
# A device runs one product at a time anyway. Taking turns keeps every thread from holding a large tile there.
_TURN = threading.Lock()


class DeviceGram(FormulaGram):
    """Each point carries its offset as two more features, so a tile is one matrix product and one function."""

    cost = 0.1
    rows_each = 1 << 15
    columns_each = 1 << 12

    def __init__(self, kernel: Kernel, centre: Floats, X: Array, rows: Ints) -> None:
        super().__init__(kernel, centre)
        self.left, self.norms = self._prepared(take_rows(X, rows))
        self.right = self.left

    def __len__(self) -> int:
        return int(self.left.shape[0])

    def against(self, X: Features) -> Self:
        twin = copy.copy(self)
        twin.left = self._prepared(X)[0]
        return twin

    def tile(self, rows: Ints, columns: Ints) -> Floats:
        tile = empty_tile(len(rows), len(columns), self.dtype)
        tile[:, : len(columns)] = to_host(self._values(take_rows(self.left, rows), self._columns(columns)))
        return tile

    def square(self, points: Ints) -> Floats:
        return self.tile(points, points)

    def product(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        """Waits for the device once for each piece of the rows, and so still hears Ctrl-C."""
        sums, xp = np.zeros((len(rows), *coef.shape[1:])), namespace(self.left)
        if not len(rows) or not len(columns):
            return sums
        right, weights = self._columns(columns), beside(self.left, coef.astype(self.dtype))
        parts = row_ranges(len(columns), self.columns_each)
        for piece in row_ranges(len(rows), _TILE_ENTRIES // max(parts[0].stop, self.left.shape[1])):
            raise_if_cancelled()
            with _TURN:
                left = take_rows(self.left, rows[piece])
                terms = (self._values(left, right[:, part]) @ weights[part, ...] for part in parts)
                sums[piece] = to_host(sum(xp.astype(term, xp.float64) for term in terms))
        return sums

    def cast(self, dtype: np.dtype) -> Self:
        twin, xp = super().cast(dtype), namespace(self.right)
        twin.left = twin.right = xp.astype(self.right, getattr(xp, dtype.name))
        return twin

    def _columns(self, columns: Ints) -> Array:
        """Transposed, with the last two features swapped so that each offset meets a 1, and scaled for `_values`."""
        block = take_rows(self.right, columns)
        swapped = namespace(block).concat([block[:, :-2], block[:, -1:], block[:, -2:-1]], axis=1).T
        return swapped * {loops.RBF: math.log(2), loops.SIGMOID: math.log(2) / 2}.get(self.shape, 1.0)

    def _values(self, left: Array, right: Array) -> Array:
        xp, z = namespace(right), left @ right
        return xp.exp(z) if self.shape == loops.RBF else xp.tanh(z) if self.shape == loops.SIGMOID else z**self.shape

    def _prepared(self, X: Array) -> tuple[Array, Floats]:
        xp = namespace(X)
        block = (xp.astype(X, xp.float64, copy=False) - beside(X, self.centre)) * self.scale
        norms = to_host(xp.sum(block * block, axis=1))
        extra = np.column_stack([self._offsets(norms), np.ones(len(norms))])
        return xp.concat([block, beside(X, extra)], axis=1), norms
