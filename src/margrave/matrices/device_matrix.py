"""A dense array on a GPU or another array-API device. Products run there, and only their results travel."""

from typing import Any

import numpy as np

from margrave.arrays import Array, Floats, Ints
from margrave.matrices.device import beside, finished, namespace, take_rows, to_host
from margrave.matrices.matrix import Matrix

# Bounds the temporary arrays that a product makes.
_BLOCK_ENTRIES = 1 << 26


class DeviceMatrix(Matrix):
    entry_cost = 0.3

    def __init__(self, array: Array) -> None:
        self._xp = namespace(array)
        self._array = finished(self._xp.astype(array, self._xp.float64, copy=False))
        self.shape = array.shape[0], array.shape[1]
        self.entries = self.shape[0] * self.shape[1]

    def times(self, coef: Floats) -> Floats:
        return self._fetch(self._array @ self._send(coef))

    def transposed_times(self, values: Floats) -> Floats:
        return self._fetch(self._array.T @ self._send(values))

    def moments(self, weights: Floats) -> Floats:
        xp, array, sent = self._xp, self._array, self._send(weights)
        peak = xp.max(xp.abs(array), axis=0) if self.shape[0] else sent @ array
        return self._fetch(xp.stack([sent @ array, sent @ (array * array), peak]))

    def distances(self, centre: Floats, column_weights: Floats) -> Floats:
        return self._fetch((self._array - self._send(centre)) ** 2 @ self._send(column_weights))

    def gram(self, weights: Floats, centre: Floats, scale: Floats, dtype: Any) -> Floats:
        total = np.zeros((self.shape[1] + 1, self.shape[1] + 1))
        for span, block in self.blocks:
            roots = self._send(np.sqrt(weights[span])[:, None])
            scaled = (block._array - self._send(centre)) * self._send(scale)
            rows = self._xp.concat([scaled * roots, roots], axis=1)
            total += self._fetch(rows.T @ rows)
        return np.tril(total).astype(dtype)

    def row_gram(self, scale: Floats) -> Floats:
        scaled = self._array * self._send(scale)
        return self._fetch(scaled @ scaled.T)

    def rows(self, index: Ints | slice) -> DeviceMatrix:
        return DeviceMatrix(take_rows(self._array, index))

    def columns(self, index: Ints) -> DeviceMatrix:
        return DeviceMatrix(self._xp.take(self._array, self._send(index), axis=1))

    def shifted(self, shift: Floats) -> DeviceMatrix:
        return DeviceMatrix(self._array - self._send(shift))

    def squared(self) -> DeviceMatrix:
        return DeviceMatrix(self._array * self._array)

    def to_array(self) -> Floats:
        return self._fetch(self._array)

    def _block_count(self) -> float:
        return self.entries / _BLOCK_ENTRIES

    def _send(self, array: Array) -> Array:
        return beside(self._array, array)

    def _fetch(self, array: Array) -> Floats:
        return np.array(to_host(array), order="C")
