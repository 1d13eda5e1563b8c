"""Kernel rows kept for reuse, where computing them again would cost more than fetching them."""

from collections.abc import Callable
from functools import cache

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.problems.kernel.gram import CACHE_BYTES, WORTH_KEEPING, Gram, even_ranges
from margrave.problems.kernel.loops import stored_product, stored_tile
from margrave.problems.kernel.tiles import empty_tile, read_only
from margrave.runtime.threads import limits, row_ranges, run_all

_STRIP = 2048


def cached_if_costly(gram: Gram, points: Ints) -> Gram:
    return CachedGram(gram, points) if gram.cost > WORTH_KEEPING or isinstance(gram, CachedGram) else gram


class CachedGram(Gram):
    """The square among `points`. A point's line is computed when a product first needs it, while there is room.

    A cache of fewer points may draw on this one. It gets half the room, so that all together stay within twice this.
    """

    cost = 1.0

    def __init__(self, source: Gram, points: Ints) -> None:
        self.source, self.points, self.dtype = source, points, source.dtype
        self.radii, self.roundings = source.radii, source.roundings
        self.room: int = source.room // 2 if isinstance(source, CachedGram) else limits().cache_bytes(CACHE_BYTES)
        capacity = min(len(points), self.room // (len(points) * self.dtype.itemsize))
        self.lines, self.filled = np.empty((capacity, len(points)), self.dtype), 0
        self.strips = even_ranges(len(points), _STRIP)
        self.tilers: dict[int, Callable[[Ints], Floats]] = {}
        self.kept = read_only(self.lines)
        self.place, self.line_of = np.empty(len(source), np.intp), np.full(len(source), -1)
        self.place[points] = np.arange(len(points))

    def __len__(self) -> int:
        return len(self.place)

    def tiler(self, columns: Ints) -> Callable[[Ints], Floats]:
        places, computer = self.place[columns], cache(lambda: self.source.tiler(columns))

        def tile(rows: Ints) -> Floats:
            lines = self.line_of[rows]
            missing = np.flatnonzero(lines < 0)
            if len(missing) == len(rows):
                return computer()(rows)
            values = empty_tile(len(rows), len(columns), self.dtype)
            stored_tile(self.kept, np.maximum(lines, 0), places, values)
            if len(missing):
                values[missing] = computer()(rows[missing])
            return values

        return tile

    def product(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        self._fill(columns[self.line_of[columns] < 0][: len(self.lines) - self.filled])
        held = self.line_of[columns] >= 0
        sums, lines, weights = np.zeros(len(self.points)), self.line_of[columns[held]], coef[held]
        pieces = self.pieces(len(sums), len(lines))
        run_all(lambda piece: stored_product(self.kept, piece.start, lines, weights, sums[piece]), pieces)
        return sums[self.place[rows]] + self.source.product(rows, columns[~held], coef[~held])

    def _fill(self, new: Ints) -> None:
        if not len(new):
            return
        lines = self.lines[self.filled : self.filled + len(new)]

        def fill(number: int) -> None:
            piece = self.strips[number]
            if number not in self.tilers:
                self.tilers[number] = self.source.tiler(self.points[piece])
            for part in row_ranges(len(new), self.source.rows_each):
                lines[part, piece] = self.tilers[number](new[part])[:, : piece.stop - piece.start]

        run_all(fill, range(len(self.strips)))
        self.line_of[new] = np.arange(self.filled, self.filled + len(new))
        self.filled += len(new)
