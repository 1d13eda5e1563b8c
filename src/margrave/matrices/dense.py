"""A NumPy array in any layout, in float32 or float64. It is never copied whole."""

from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.matrices.matrix import Matrix, mirrored
from margrave.runtime.blas import add_gram
from margrave.runtime.jit import kernel
from margrave.runtime.threads import raise_if_cancelled, row_ranges, run_all

# A block stays in cache between the two products of a pass.
_BLOCK_ENTRIES = 1 << 19
_THREADED_ENTRIES = 1 << 18
_STACKED_ROWS, _STACKED_OUTPUTS = 64, 16
_WIDE, _FEW = 2000, 30
_GRAM_CHUNK_ENTRIES = 1 << 17
_GRAM_LANES = 8
_GRAM_LANE_COST = 2e5


class DenseMatrix(Matrix):
    entry_cost = 0.3

    def __init__(
        self,
        array: Floats,
        row_index: Ints | None = None,
        column_index: Ints | None = None,
        shift: Floats | None = None,
    ) -> None:
        self._array, self._row_index, self._column_index, self._shift = array, row_index, column_index, shift
        self.shape = (
            len(array if row_index is None else row_index),
            array.shape[1] if column_index is None else len(column_index),
        )
        self.entries = self.shape[0] * self.shape[1]
        self._is_view = row_index is None and column_index is None and shift is None
        self._is_packed = self._is_view and array.dtype == np.float64 and 8 in array.strides and array.flags.aligned

    def times(self, coef: Floats) -> Floats:
        # An L1 penalty leaves so few coefficients on wide rows that picking out their columns is faster.
        if self.shape[1] >= _WIDE and np.count_nonzero(coef) < self.shape[1] / _FEW:
            used = np.flatnonzero(coef.any(axis=1))
            return self.to_array()[:, used] @ coef[used]
        stack, rest = self._stacked(coef.shape[1])
        if stack is None:
            return rest @ coef
        return np.concatenate([(stack @ coef).reshape(-1, coef.shape[1]), rest @ coef])

    def transposed_times(self, values: Floats) -> Floats:
        stack, rest = self._stacked(values.shape[1])
        head = len(values) - len(rest)
        product = values[head:].T @ rest
        if stack is not None:
            product += (values[:head].reshape(len(stack), _STACKED_ROWS, -1).mT @ stack).sum(axis=0)
        return product.T

    def _stacked(self, outputs: int) -> tuple[Floats | None, Floats]:
        """Short runs of rows, which BLAS multiplies by a few outputs twice as fast; and the rows left over."""
        array, head = self.to_array(), self.shape[0] - self.shape[0] % _STACKED_ROWS
        if not (1 < outputs <= _STACKED_OUTPUTS and head > _STACKED_ROWS and array.flags.c_contiguous):
            return None, array
        return array[:head].reshape(head // _STACKED_ROWS, _STACKED_ROWS, -1), array[head:]

    def moments(self, weights: Floats) -> Floats:
        moments = np.zeros((3, self.shape[1]))
        _add_moments(np.ascontiguousarray(self.to_array()), weights, moments)
        return moments

    def distances(self, centre: Floats, column_weights: Floats) -> Floats:
        distances = np.empty(self.shape[0])
        _fill_distances(np.ascontiguousarray(self.to_array()), centre, column_weights, distances)
        return distances

    def gram(self, weights: Floats, centre: Floats, scale: Floats, dtype: Any) -> Floats:
        n_rows, size = self.shape[0], self.shape[1] + 1
        roots = np.sqrt(weights)

        def lane_gram(lane: slice) -> Floats:
            total = np.zeros((size, size), dtype)
            chunk = max(256, _GRAM_CHUNK_ENTRIES // size)
            buffer = np.empty((min(chunk, lane.stop - lane.start), size), dtype)
            for start in range(lane.start, lane.stop, chunk):
                raise_if_cancelled()
                span = slice(start, min(start + chunk, lane.stop))
                rows = buffer[: span.stop - start]
                self._gather(span, centre, scale, roots[span], rows)
                rows[:, -1] = roots[span]
                add_gram(total, rows)
            return total

        # Each lane holds a whole Gram matrix, so it must have many rows to show for it.
        lanes = min(_GRAM_LANES, self.gram_cost(n_rows) / _GRAM_LANE_COST, max(2, n_rows / (4 * size)))
        total, *others = run_all(lane_gram, row_ranges(n_rows, -(-n_rows // max(1, 2 * int(lanes / 2)))))
        for other in others:
            total += other
        return total

    def row_gram(self, scale: Floats) -> Floats:
        def part(columns: slice) -> Floats:
            total = np.zeros((self.shape[0], self.shape[0]))
            for span in row_ranges(columns.stop - columns.start, max(256, _GRAM_CHUNK_ENTRIES // self.shape[0])):
                raise_if_cancelled()
                index = np.arange(span.start, span.stop) + columns.start
                scaled = self.columns(index).to_array() * scale[index]
                add_gram(total, np.ascontiguousarray(scaled.T))
            return total

        halves = row_ranges(self.shape[1], max(256, -(-self.shape[1] // 2)))
        return mirrored(np.asarray(sum(run_all(part, halves))))

    def rows(self, index: Ints | slice) -> DenseMatrix:
        if self._row_index is not None:
            return DenseMatrix(self._array, self._row_index[index], self._column_index, self._shift)
        if isinstance(index, slice):
            return DenseMatrix(self._array[index], None, self._column_index, self._shift)
        return DenseMatrix(self._array, index, self._column_index, self._shift)

    def columns(self, index: Ints) -> DenseMatrix:
        within = index if self._column_index is None else self._column_index[index]
        return DenseMatrix(self._array, self._row_index, within, None if self._shift is None else self._shift[index])

    def shifted(self, shift: Floats) -> DenseMatrix:
        total = shift if self._shift is None else self._shift + shift
        return DenseMatrix(self._array, self._row_index, self._column_index, total)

    def squared(self) -> DenseMatrix:
        return DenseMatrix(np.square(self.to_array()))

    def to_array(self) -> Floats:
        if self._is_packed:
            return self._array
        if self._is_view:
            return self._array.astype(np.float64)
        values, (n_rows, n_columns) = np.empty(self.shape), self.shape
        self._gather(slice(0, n_rows), np.zeros(n_columns), np.ones(n_columns), np.ones(n_rows), values)
        return values

    def packed(self) -> DenseMatrix:
        return self if self._is_packed else DenseMatrix(self.to_array())

    def _block_count(self) -> float:
        return 1 if self.entries < _THREADED_ENTRIES else max(2, self.entries / _BLOCK_ENTRIES)

    def _gather(self, span: slice, centre: Floats, scale: Floats, row_scale: Floats, out: Floats) -> None:
        rows = np.arange(span.start, span.stop) if self._row_index is None else self._row_index[span]
        columns = rows[:0] if self._column_index is None else self._column_index
        shift = np.zeros(self.shape[1]) if self._shift is None else self._shift
        _gather(self._array, rows, columns, shift, centre, scale, row_scale, out)


@kernel
def _gather(
    array: Floats,
    rows: Ints,
    columns: Ints,
    shift: Floats,
    centre: Floats,
    scale: Floats,
    row_scale: Floats,
    out: Floats,
) -> None:
    """An empty `columns` stands for all of them."""
    for k in range(len(rows)):
        i, factor = rows[k], row_scale[k]
        if len(columns):
            for j in range(len(centre)):
                out[k, j] = (array[i, np.uint64(columns[j])] - shift[j] - centre[j]) * scale[j] * factor
        else:
            for j in range(len(centre)):
                out[k, j] = (array[i, j] - shift[j] - centre[j]) * scale[j] * factor


@kernel
def _add_moments(array: Floats, weights: Floats, moments: Floats) -> None:
    n_rows, n_columns = array.shape
    # Two rows at a time halves the traffic to the totals.
    for i in range(0, n_rows, 2):
        other = min(i + 1, n_rows - 1)
        weight, other_weight = weights[i], weights[other] if other > i else 0.0
        for j in range(n_columns):
            first, second = array[i, j], array[other, j]
            moments[0, j] += weight * first + other_weight * second
            moments[1, j] += weight * first * first + other_weight * second * second
            moments[2, j] = max(moments[2, j], abs(first), abs(second))


@kernel
def _fill_distances(array: Floats, centre: Floats, column_weights: Floats, distances: Floats) -> None:
    for i in range(array.shape[0]):
        total = 0.0
        for j in range(array.shape[1]):
            total += (array[i, j] - centre[j]) ** 2 * column_weights[j]
        distances[i] = total
