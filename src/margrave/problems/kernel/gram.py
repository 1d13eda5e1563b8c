"""What solvers and scorers may ask of a kernel matrix, which is usually too large to hold."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import combinations

import numpy as np

from margrave.arrays import Features, Floats, Ints
from margrave.problems.kernel.tiles import empty_tile
from margrave.runtime.lanes import WIDTH
from margrave.runtime.threads import limits, raise_if_cancelled, row_ranges, run_all

# Less work than this, in cycles, does not repay waking another thread.
_SHARED_WORK = 600_000
_PIECE_WORK = 2_000_000
CACHE_BYTES = 1 << 29
# Values that cost fewer cycles than this are recomputed rather than fetched from memory.
WORTH_KEEPING = 3.0


class Gram(ABC):
    """Kernel values between numbered rows and numbered columns. In training, both number the same points."""

    dtype: np.dtype = np.dtype(np.float64)
    cost: float  # about how many cycles a value takes
    # Whether the matrix is known to be positive semi-definite, or known not to be. None if it was given to us.
    definite: bool | None = None
    # How many times larger than one rounding the relative error of a value may be.
    roundings = 1.0
    may_round = False  # whether float32 values would be accurate enough to steer by
    rows_each = 1024
    columns_each = 1024

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows."""

    def tile(self, rows: Ints, columns: Ints) -> Floats:
        """Padded on the right, with finite values, to a multiple of `WIDTH`. A subclass defines this or `tiler`."""
        return self.tiler(columns)(rows)

    def tiler(self, columns: Ints) -> Callable[[Ints], Floats]:
        """`tile` for fixed columns. Work that depends only on them is done here, once."""
        return lambda rows: self.tile(rows, columns)

    def against(self, X: Features) -> Gram:
        """The same columns, with the rows of X."""
        raise NotImplementedError

    def rough(self) -> Gram:
        """The same matrix in float32, if it `may_round`."""
        return self

    @cached_property
    def radii(self) -> Floats:
        """The length of each point in feature space."""
        blocks = (np.arange(part.start, part.stop) for part in row_ranges(len(self), WIDTH))
        return np.sqrt(np.abs(np.concatenate([self.tile(block, block).diagonal() for block in blocks], dtype=float)))

    def product(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        """K[rows, columns] @ coef, in float64."""
        sums = np.zeros((len(rows), *coef.shape[1:]))
        if not len(rows) or not len(columns):
            return sums
        for part in row_ranges(len(columns), self.columns_each):
            raise_if_cancelled()
            pieces = self.pieces(len(rows), part.stop - part.start)
            multiply = self._multiplier(columns[part], coef[part])
            sums += multiply(rows) if len(pieces) == 1 else np.concatenate(run_all(multiply, [rows[p] for p in pieces]))
        return sums

    def square(self, points: Ints) -> Floats:
        """The tile among `points`, on all cores."""
        count = len(points)
        if count**2 * self.cost < _SHARED_WORK:
            return self.tile(points, points)
        square = empty_tile(count, count, self.dtype)
        if self.cost > WORTH_KEEPING:
            self._fill_by_symmetry(square, points)
            return square

        def fill(vectors: slice) -> None:
            strip = slice(vectors.start * WIDTH, vectors.stop * WIDTH)
            square[:, strip] = self.tile(points, points[strip])

        run_all(fill, even_ranges(square.shape[1] // WIDTH, self.columns_each // WIDTH))
        return square

    def _fill_by_symmetry(self, square: Floats, points: Ints) -> None:
        spans = even_ranges(len(points), min(self.columns_each, 1024, max(256, len(points) // 6)))
        between = self._block_tiler([points[span] for span in spans])

        def fill(pair: tuple[int, int]) -> None:
            rows, columns = spans[pair[0]], spans[pair[1]]
            square[rows, columns] = tile = between(*pair)[:, : columns.stop - columns.start]
            if rows != columns:
                for strip in row_ranges(len(tile), WIDTH):  # A whole transpose would miss the cache.
                    square[columns, rows][:, strip] = tile[strip].T

        run_all(fill, [*combinations(range(len(spans)), 2), *((k, k) for k in range(len(spans)))])

    def _block_tiler(self, blocks: list[Ints]) -> Callable[[int, int], Floats]:
        """From the numbers of two blocks of points to the tile between them."""
        tilers = run_all(self.tiler, blocks)
        return lambda first, second: tilers[second](blocks[first])

    def worth_storing(self, count: int) -> bool:
        return self.cost > WORTH_KEEPING and self.can_store(count)

    def can_store(self, count: int) -> bool:
        return count**2 * self.dtype.itemsize <= limits().cache_bytes(CACHE_BYTES)

    def _multiplier(self, columns: Ints, coef: Floats) -> Callable[[Ints], Floats]:
        """From some rows to their part of the product."""
        tile, weights = self.tiler(columns), coef.astype(self.dtype)
        return lambda rows: tile(rows)[:, : len(columns)] @ weights

    def pieces(self, n_rows: int, n_columns: int) -> list[slice]:
        if n_rows * n_columns * self.cost < _SHARED_WORK:
            return [slice(0, n_rows)]
        return even_ranges(n_rows, max(self.rows_each, int(_PIECE_WORK / (n_columns * self.cost))))

    def blocks(self, n_rows: int) -> list[slice]:
        """How to split new rows, so that what is made ready for `against` stays small."""
        return even_ranges(n_rows, 4 * self.rows_each) if n_rows > 4 * self.rows_each else [slice(0, n_rows)]


def even_ranges(count: int, longest: int) -> list[slice]:
    """An even number of ranges, so that two cores finish together."""
    return row_ranges(count, -(-count // (2 * -(-count // (2 * longest)))))
