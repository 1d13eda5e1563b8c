"""A CSR matrix with sorted, distinct entries."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Floats, Ints
from margrave.matrices import sparse_loops as loops
from margrave.matrices.dense import DenseMatrix
from margrave.matrices.matrix import Matrix
from margrave.runtime.threads import row_ranges, run_all

_THREADED_ENTRIES = 200_000
_BLOCK_ENTRIES = 1 << 19
_MOST_BLOCKS = 16
_GRAM_THREAD_COST = 2e5


def sparse_gram_cost(rows: float, entries_each: float) -> float:
    """Rough nanoseconds to add up their Gram matrix entry by entry."""
    return rows * (20 + 0.5 * entries_each**2)


class SparseMatrix(Matrix):
    """Row i is `values[starts[i]:stops[i]]`, so a subset of the rows shares the entries of the whole."""

    entry_cost = 1.2

    def __init__(self, starts: Ints, stops: Ints, indices: Ints, values: Floats, n_columns: int) -> None:
        self.arrays = starts, stops, indices, values
        self.shape = len(starts), n_columns
        self.entries = int(stops.sum() - starts.sum())

    @classmethod
    def of(cls, X: Any) -> SparseMatrix:
        # Unsigned indices spare Numba its test for negative ones.
        bounds = X.indptr.astype(np.uint64)
        indices = np.ascontiguousarray(X.indices)
        indices = indices.view(np.uint32) if indices.itemsize == 4 else indices.astype(np.uint32)
        return cls(bounds[:-1], bounds[1:], indices, np.ascontiguousarray(X.data), X.shape[1])

    def times(self, coef: Floats) -> Floats:
        scores = np.zeros((self.shape[0], coef.shape[1]))
        loops.add_product(*self.arrays, np.ascontiguousarray(coef), scores)
        return scores

    def transposed_times(self, values: Floats) -> Floats:
        total = np.zeros((self.shape[1], values.shape[1]))
        loops.add_transposed_product(*self.arrays, np.ascontiguousarray(values), total)
        return total

    def moments(self, weights: Floats) -> Floats:
        moments = np.zeros((self.shape[1], 3))
        loops.add_moments(*self.arrays, weights, moments)
        return moments.T

    def distances(self, centre: Floats, column_weights: Floats) -> Floats:
        distances = np.full(self.shape[0], centre**2 @ column_weights)
        loops.add_distances(*self.arrays, 2 * centre, column_weights, distances)
        return np.maximum(distances, 0, out=distances)

    def gram(self, weights: Floats, centre: Floats, scale: Floats, dtype: Any) -> Floats:
        n_rows, size = self.shape[0], self.shape[1] + 1
        if self.gram_cost(n_rows) == super().gram_cost(n_rows):
            total = np.zeros((size, size), dtype)
            for span in row_ranges(n_rows, max(size, _BLOCK_ENTRIES // size)):
                rows = DenseMatrix(self.rows(span).to_array().toarray())
                total += rows.gram(weights[span], centre, scale, dtype)
            return total

        def lane_gram(lane: slice) -> Floats:
            total = np.zeros((size, size))
            loops.add_gram(*self.rows(lane).arrays, weights[lane], total)
            return total

        lanes = 2 if self.gram_cost(n_rows) > max(_GRAM_THREAD_COST, 4 * size**2) else 1
        total, *others = run_all(lane_gram, row_ranges(n_rows, -(-n_rows // lanes)))
        for other in others:
            total += other
        loops.centre_gram(total, centre, scale)
        return total.astype(dtype, copy=False)

    def gram_cost(self, rows: float) -> float:
        """Rows that are nearly full go faster as dense ones."""
        return min(sparse_gram_cost(rows, self.entries / max(1, self.shape[0])), super().gram_cost(rows))

    def row_gram(self, scale: Floats) -> Floats:
        scaled = self.to_array() @ sp.diags_array(scale)
        transposed, total = scaled.T.tocsr(), np.empty((self.shape[0], self.shape[0]))

        def fill(span: slice) -> None:
            total[span] = (scaled[span] @ transposed).toarray()

        run_all(fill, row_ranges(self.shape[0], 256))
        return total

    def rows(self, index: Ints | slice) -> SparseMatrix:
        starts, stops, indices, values = self.arrays
        return SparseMatrix(starts[index], stops[index], indices, values, self.shape[1])

    def columns(self, index: Ints) -> SparseMatrix:
        """`index` must be increasing."""
        bounds, room = np.zeros(self.shape[0] + 1, dtype=np.uint64), int(self.block_counts[:, index].sum()) + 1
        indices, values = np.empty(room, np.uint32), np.empty(room, self.arrays[3].dtype)
        loops.keep_columns(*self.arrays, self.positions(index), bounds, indices, values)
        return SparseMatrix(bounds[:-1], bounds[1:], indices, values, len(index))

    def row_moments(self, weights: Floats) -> Floats:
        """(2, rows, outputs): each row's sum and sum of squares, under (outputs, columns) weights."""
        moments = np.empty((2, self.shape[0], len(weights)))
        loops.fill_row_moments(*self.arrays, weights, moments)
        return moments

    @cached_property
    def block_counts(self) -> Ints:
        """(blocks, columns): how many entries each has."""
        counts = np.zeros((len(self.blocks), self.shape[1]), np.uint32)
        run_all(lambda number: loops.count_columns(*self.blocks[number][1].arrays, counts[number]), range(len(counts)))
        return counts

    def positions(self, index: Ints) -> Ints:
        """Where each column comes in `index`, or -1."""
        position = np.full(self.shape[1], -1, dtype=np.int32)
        position[index] = np.arange(len(index))
        return position

    def shifted(self, shift: Floats) -> SparseMatrix:
        repeated = sp.csr_array(shift[None])[np.zeros(self.shape[0], np.intp)]
        return self.of(self.to_array() - repeated)

    def squared(self) -> SparseMatrix:
        return self.of(self.to_array().power(2, dtype=np.float64))

    def to_array(self) -> Any:
        starts, stops, indices, values = self.arrays
        if not len(starts) or not np.array_equal(starts[1:], stops[:-1]):
            starts, stops, indices, values = self.columns(np.arange(self.shape[1])).arrays
        bounds = np.append(starts, stops[-1] if len(stops) else 0).astype(np.int64)
        used = slice(bounds[0], bounds[-1])
        bounds = (bounds - bounds[0]).astype(np.int32 if self.entries < 2**31 else np.int64)
        return sp.csr_array((values[used], indices[used].view(np.int32), bounds), shape=self.shape)

    def _cut(self, count: int) -> list[slice]:
        """By entries, not rows: rows may be sorted by length."""
        ends = np.cumsum(self.arrays[1] - self.arrays[0] + np.uint64(4))
        cuts = [0, *np.searchsorted(ends, ends[-1] * np.arange(1, count, dtype=np.uint64) // count).tolist(), len(ends)]
        return [slice(*pair) for pair in pairwise(cuts)]

    def _block_count(self) -> float:
        # Each block sums into a vector as long as a row, so it must hold many more entries than that.
        if self.entries < max(_THREADED_ENTRIES, self.shape[1]):
            return 1
        return max(2, min(_MOST_BLOCKS, self.entries / max(_BLOCK_ENTRIES, 32 * self.shape[1])))
