"""A kernel matrix that is never held whole: what solvers and scorers may ask of one, and the two simple kinds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.errors import InputError
from margrave.problems.kernel.loops import stored_product, stored_tile
from margrave.runtime.lanes import WIDTH, padded
from margrave.runtime.threads import raise_if_cancelled, row_ranges, run_all

# Less work than this, in cycles, does not repay waking another thread.
_SHARED_WORK = 600_000
_PIECE_WORK = 2_000_000
CACHE_BYTES = 1 << 29
_STORED_BLOCK = 1024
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
    rows_each = 1024
    columns_each = 1024

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows."""

    @abstractmethod
    def tile(self, rows: Ints, columns: Ints) -> Floats:
        """Padded on the right, with finite values, to a multiple of `WIDTH`."""

    def against(self, X: Features) -> "Gram":
        """The same columns, with the rows of X."""
        raise NotImplementedError

    def rough(self) -> "Gram":
        """The same matrix in float32, where that is faster and accurate enough to steer by."""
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
        if len(points) ** 2 * self.cost < _SHARED_WORK or len(points) <= 2 * WIDTH:
            return self.tile(points, points)
        tile = aligned(len(points) * padded(len(points)), self.dtype).reshape(len(points), -1)

        def fill(vectors: slice) -> None:
            strip = slice(vectors.start * WIDTH, vectors.stop * WIDTH)
            tile[:, strip] = self.tile(points, points[strip])

        run_all(fill, even_ranges(tile.shape[1] // WIDTH, self.columns_each // WIDTH))
        return tile

    def worth_storing(self, count: int) -> bool:
        return self.cost > WORTH_KEEPING and count**2 * self.dtype.itemsize <= CACHE_BYTES

    def stored(self, points: Ints) -> "StoredGram":
        """The square among `points`, computed once. Points keep their numbers."""
        matrix = empty_tile(len(points), len(points), self.dtype)

        def fill(blocks: tuple[slice, slice]) -> None:
            rows, columns = points[blocks[0]], points[blocks[1]]
            matrix[blocks] = tile = self.tile(rows, columns)[:, : len(columns)]
            if blocks[0] != blocks[1]:
                for strip in row_ranges(len(rows), WIDTH):  # A whole transpose would miss the cache.
                    matrix[blocks[::-1]][:, strip] = tile[strip].T

        blocks = row_ranges(len(points), min(_STORED_BLOCK, max(256, -(-len(points) // 7))))
        run_all(fill, combinations_with_replacement(blocks, 2))
        kept = StoredGram.among(points, matrix, len(self))
        kept.radii, kept.roundings = self.radii, self.roundings
        return kept

    def tiler(self, columns: Ints) -> Callable[[Ints], Floats]:
        """`tile` for fixed columns. Work that depends only on them is done here, once."""
        return lambda rows: self.tile(rows, columns)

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


class StoredGram(Gram):
    """Point i has row and column `place[i]` of a symmetric matrix in memory."""

    cost = 0.5
    whole: tuple[Ints, Floats] | None = None  # the points of which the matrix is itself a tile, and that tile

    def __init__(self, matrix: Floats, place: Ints, dtype: np.dtype) -> None:
        self.matrix, self.place, self.dtype = read_only(matrix), place, dtype

    @classmethod
    def among(cls, points: Ints, matrix: Floats, n_points: int) -> "StoredGram":
        place = np.zeros(n_points, np.intp)
        place[points] = np.arange(len(points))
        gram = cls(matrix, place, matrix.dtype)
        gram.whole = points, matrix
        return gram

    def __len__(self) -> int:
        return len(self.place)

    def tile(self, rows: Ints, columns: Ints) -> Floats:
        tile = empty_tile(len(rows), len(columns), self.dtype)
        stored_tile(self.matrix, self.place[rows], self.place[columns], tile)
        return tile

    def square(self, points: Ints) -> Floats:
        return self.whole[1] if self.whole is not None and self.whole[0] is points else super().square(points)

    def product(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        if coef.ndim == 2 or 8 * len(rows) < len(self.matrix):
            return super().product(rows, columns, coef)
        sums, sources = np.zeros(len(self.matrix)), self.place[columns]
        pieces = self.pieces(len(sums), len(columns))
        run_all(lambda piece: stored_product(self.matrix, piece.start, sources, coef, sums[piece]), pieces)
        return sums[self.place[rows]]

    def _multiplier(self, columns: Ints, coef: Floats) -> Callable[[Ints], Floats]:
        """Sums in float64, as `stored_product` does."""
        return lambda rows: self.tile(rows, columns)[:, : len(columns)] @ coef


class FunctionGram(Gram):
    """Values from a Python function of two matrices."""

    cost = 50.0
    rows_each = columns_each = 512

    def __init__(self, function: Callable[[Features, Features], Features], left: Features, right: Features) -> None:
        self.function, self.left, self.right = function, left, right

    def __len__(self) -> int:
        return int(self.left.shape[0])

    def against(self, X: Features) -> "FunctionGram":
        return FunctionGram(self.function, X, self.right)

    def tile(self, rows: Ints, columns: Ints) -> Floats:
        values = self.function(self.left[rows].astype(np.float64), self.right[columns].astype(np.float64))
        values = values.toarray() if sp.issparse(values) else np.asarray(values)
        if values.shape != (len(rows), len(columns)):
            raise InputError(f"The kernel returned shape {values.shape} for {len(rows)} and {len(columns)} rows.")
        if not np.isfinite(values).all():
            raise InputError("The kernel returned NaN or infinity.")
        tile = empty_tile(len(rows), len(columns), self.dtype)
        tile[:, : len(columns)] = values
        return tile


def even_ranges(count: int, longest: int) -> list[slice]:
    """An even number of ranges, so that two cores finish together."""
    return row_ranges(count, -(-count // (2 * -(-count // (2 * longest)))))


def empty_tile(n_rows: int, n_columns: int, dtype: np.dtype) -> Floats:
    tile = aligned(n_rows * padded(n_columns), dtype).reshape(n_rows, padded(n_columns))
    tile[:, n_columns:] = 0
    return tile


def aligned(count: int, dtype: np.dtype) -> Floats:
    """Starts on a cache line: vectors that straddle two load at half the speed."""
    spare = np.empty(count + 16, dtype)
    start = -spare.ctypes.data % 64 // dtype.itemsize
    return spare[start : start + count]


def csr_arrays(X: Features) -> tuple[Ints, Ints, Floats]:
    """In just one type each, for the same reason as `read_only`."""
    return X.indptr.astype(np.int64), X.indices.astype(np.int64), X.data.astype(np.float64)


def read_only(array: Floats) -> Floats:
    """Numba compiles a loop again for each layout, and for read-only arrays. This gives it just one kind."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
