"""The matrices of the built-in kernels on any array-API device. Only small tiles and sums come back to the host."""

import copy
import math
import threading
from typing import Self

import numpy as np
from array_api_compat import device

from margrave.arrays import Array, Features, Floats, Ints
from margrave.matrices.device import beside, finished, multiplies_in_float32, namespace, take_rows, to_host, to_pinned
from margrave.problems.kernel import loops
from margrave.problems.kernel.formula import FormulaGram
from margrave.problems.kernel.function import Kernel
from margrave.runtime.lanes import padded
from margrave.runtime.threads import raise_if_cancelled, row_ranges

_TILE_ENTRIES = 1 << 25
# A GPU's fastest matrix products need rows that are a multiple of this many entries.
_ALIGNMENT = 4
# Threads take turns to queue work, so that they reuse one tile's memory. They wait for results out of turn.
_TURN = threading.Lock()


class DeviceGram(FormulaGram):
    """Each point carries its offset and a 1 as features, so a tile is one matrix product and one function."""

    cost = 0.1
    rows_each = 1 << 15
    columns_each = 1 << 12

    def __init__(self, kernel: Kernel, centre: Floats, X: Array, rows: Ints) -> None:
        super().__init__(kernel, centre)
        self.left, self.norms = self._prepared(X, rows)
        self.right, width = self.left, len(centre)
        # The order of a column point's features in which each offset meets a 1.
        self.swapped = finished(beside(X, np.r_[:width, width + 1, width, width + 2 : self.left.shape[1]]))
        # Asked now, since a setting such as PyTorch's autocast holds only in the caller's thread.
        self.may_round = self.may_round and multiplies_in_float32(X)

    def __len__(self) -> int:
        return int(self.left.shape[0])

    def against(self, X: Features) -> Self:
        twin = copy.copy(self)
        twin.left = self._prepared(X, np.arange(X.shape[0]))[0]
        return twin

    def tile(self, rows: Ints, columns: Ints) -> Floats:
        with _TURN:
            right = self._columns(np.resize(columns, padded(len(columns))))
            values = self._values(take_rows(self.left, rows), right)
        return to_pinned(values)

    def square(self, points: Ints) -> Floats:
        return self.tile(points, points)

    def product(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        """Waits for the device once for each piece of the rows, and so still hears Ctrl-C."""
        sums, xp = np.zeros((len(rows), *coef.shape[1:])), namespace(self.left)
        if not len(rows) or not len(columns):
            return sums
        size = _aligned(len(columns))
        weights = np.zeros((size, *coef.shape[1:]), self.dtype)
        weights[: len(columns)] = coef
        parts = [slice(first, min(first + self.columns_each, size)) for first in range(0, size, self.columns_each)]
        with _TURN:
            right, weights = self._columns(np.resize(columns, size)), beside(self.left, weights)
        for piece in row_ranges(len(rows), _TILE_ENTRIES // max(parts[0].stop, self.left.shape[1])):
            raise_if_cancelled()
            with _TURN:
                left = take_rows(self.left, rows[piece])
                terms = (self._values(left, right[part, :]) @ weights[part, ...] for part in parts)
                total = next(terms) if len(parts) == 1 else sum(xp.astype(term, xp.float64) for term in terms)
            sums[piece] = to_pinned(total)
        return sums

    def rough(self) -> Self:
        with _TURN:  # Or each thread would make its own copy.
            return super().rough()

    def cast(self, dtype: np.dtype) -> Self:
        twin, xp = super().cast(dtype), namespace(self.right)
        twin.left = twin.right = finished(xp.astype(self.right, getattr(xp, dtype.name)))
        return twin

    def _columns(self, columns: Ints) -> Array:
        return namespace(self.right).take(take_rows(self.right, columns), self.swapped, axis=1)

    def _values(self, left: Array, right: Array) -> Array:
        xp, z = namespace(right), left @ right.T
        return xp.exp(z) if self.shape == loops.RBF else xp.tanh(z) if self.shape == loops.SIGMOID else z**self.shape

    def _prepared(self, X: Array, rows: Ints) -> tuple[Array, Floats]:
        """The points, and their squared norms as `loops` scales them."""
        xp, centre, width = namespace(X), beside(X, self.centre), X.shape[1]
        # The shapes in `loops` are powers of 2, and those of the array API are powers of e.
        factor = {loops.RBF: math.log(2), loops.SIGMOID: math.log(2) / 2}.get(self.shape, 1.0)
        points = xp.zeros((len(rows), _aligned(width + 2)), dtype=xp.float64, device=device(X))
        norms = np.empty(len(rows))
        for part in row_ranges(len(rows), _TILE_ENTRIES // width):
            block = (xp.astype(take_rows(X, rows[part]), xp.float64, copy=False) - centre) * self.scale
            norms[part] = to_host(xp.sum(block * block, axis=1))
            points[part, :width] = block * math.sqrt(factor)
        points[:, width], points[:, width + 1] = beside(X, self._offsets(norms) * factor), 1.0
        return finished(points), norms


def _aligned(count: int) -> int:
    return -(-count // _ALIGNMENT) * _ALIGNMENT
