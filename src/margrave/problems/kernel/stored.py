"""A kernel matrix that is held whole."""

import copy
from collections.abc import Callable

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.loops import stored_product, stored_tile
from margrave.problems.kernel.tiles import empty_tile, read_only
from margrave.runtime.threads import row_ranges, run_all

_LINES_EACH = 128


class StoredGram(Gram):
    """Point i has row and column `place[i]` of a symmetric matrix in memory."""

    cost = 0.5
    whole: tuple[Ints, Floats] | None = None  # the points of which the matrix is itself a tile, and that tile

    def __init__(self, matrix: Floats, place: Ints, dtype: np.dtype) -> None:
        self.matrix, self.place, self.dtype = read_only(matrix), place, dtype

    @classmethod
    def of(cls, source: Gram, points: Ints) -> StoredGram:
        """The square among `points`, computed once. Points keep their numbers."""
        matrix, place = source.square(points), np.zeros(len(source), np.intp)
        place[points] = np.arange(len(points))
        gram = cls(matrix, place, matrix.dtype)
        gram.whole, gram.may_round = (points, matrix), source.may_round
        gram.radii, gram.roundings, gram.definite = source.radii, source.roundings, source.definite
        return gram

    def __len__(self) -> int:
        return len(self.place)

    def rough(self) -> Gram:
        """Tiles of half the size, which SMO reads twice as fast."""
        if not self.may_round or self.dtype == np.float32:
            return self
        twin = copy.copy(self)
        twin.dtype, twin.whole = np.dtype(np.float32), None
        return twin

    def tile(self, rows: Ints, columns: Ints) -> Floats:
        tile = empty_tile(len(rows), len(columns), self.dtype)
        stored_tile(self.matrix, self.place[rows], self.place[columns], tile)
        return tile

    def square(self, points: Ints) -> Floats:
        return self.whole[1] if self.whole is not None and self.whole[0] is points else super().square(points)

    def product(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        if 8 * len(rows) < len(self.matrix):
            return super().product(rows, columns, coef)
        sums, sources = np.zeros((len(self.matrix), *coef.shape[1:])), self.place[columns]

        def multiply(piece: slice) -> None:
            if coef.ndim == 1:
                stored_product(self.matrix, piece.start, sources, coef, sums[piece])
                return
            for part in row_ranges(len(sources), _LINES_EACH):
                sums[piece] += self.matrix[sources[part], piece].astype(np.float64, copy=False).T @ coef[part]

        run_all(multiply, self.pieces(len(sums), len(columns)))
        return sums[self.place[rows]]

    def _multiplier(self, columns: Ints, coef: Floats) -> Callable[[Ints], Floats]:
        """Sums in float64, as `stored_product` does."""
        return lambda rows: self.tile(rows, columns)[:, : len(columns)] @ coef
