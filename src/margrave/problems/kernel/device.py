"""The matrices of the built-in kernels on any array-API device. Only small tiles and sums come back to the host."""

import copy
import math
from collections.abc import Callable
from typing import Self

import numpy as np

from margrave.arrays import Array, Features, Floats, Ints
from margrave.matrices.device import beside, namespace, take_rows, to_host
from margrave.problems.kernel import loops
from margrave.problems.kernel.formula import FormulaGram
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.tiles import empty_tile, read_only
from margrave.runtime.threads import row_ranges


class DeviceGram(FormulaGram):
    """Each point carries its offset as two more features, so a tile is one matrix product and one function."""

    cost = 0.1
    rows_each = 1 << 15
    columns_each = 1 << 11

    def __init__(self, kernel: Kernel, centre: Floats, X: Floats, rows: Ints, like: Array) -> None:
        super().__init__(kernel, centre)
        self.like = like
        self.left, self.norms = self._uploaded(X, rows)
        self.right = self.left

    def __len__(self) -> int:
        return int(self.left.shape[0])

    def against(self, X: Features) -> Self:
        twin = copy.copy(self)
        twin.left = self._uploaded(X, np.arange(len(X)))[0]
        return twin

    def tile(self, rows: Ints, columns: Ints) -> Floats:
        tile = empty_tile(len(rows), len(columns), self.dtype)
        tile[:, : len(columns)] = to_host(self._values(rows, self._columns(columns)))
        return tile

    def _multiplier(self, columns: Ints, coef: Floats) -> Callable[[Ints], Floats]:
        right, weights = self._columns(columns), beside(self.like, coef.astype(self.dtype))
        return lambda rows: to_host(self._values(rows, right) @ weights)

    def pieces(self, n_rows: int, n_columns: int) -> list[slice]:
        return row_ranges(n_rows, self.rows_each)

    def _columns(self, columns: Ints) -> Array:
        """Transposed, and with the last two features swapped, so that each offset meets a 1."""
        block = take_rows(self.right, columns)
        return namespace(block).concat([block[:, :-2], block[:, -1:], block[:, -2:-1]], axis=1).mT

    def _values(self, rows: Ints, right: Array) -> Array:
        xp, z = namespace(right), take_rows(self.left, rows) @ right
        if self.shape == loops.RBF:
            return xp.exp(z * math.log(2))
        return xp.tanh(z * (math.log(2) / 2)) if self.shape == loops.SIGMOID else z**self.shape

    def cast(self, dtype: np.dtype) -> Self:
        twin, xp = super().cast(dtype), namespace(self.like)
        twin.left = twin.right = xp.astype(self.right, getattr(xp, dtype.name))
        return twin

    def _uploaded(self, X: Floats, rows: Ints) -> tuple[Array, Floats]:
        block, norms = np.ones((len(rows), X.shape[1] + 2), self.dtype), np.empty(len(rows))
        loops.dense_rows(read_only(X), rows, 0, self.centre, self.scale, block, norms)
        block[:, -2] = self._offsets(norms)
        return beside(self.like, block), norms
