"""What every kind of storage offers to the linear solvers."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.runtime.threads import row_ranges


class Matrix(ABC):
    """Arguments and results are float64 arrays on the host. `Design` spreads the `blocks` over the cores."""

    shape: tuple[int, int]
    entries: int
    # Rough nanoseconds for each stored entry in a pass over the rows.
    entry_cost: float

    @abstractmethod
    def times(self, coef: Floats) -> Floats:
        """X W, from (columns, outputs) to (rows, outputs)."""

    @abstractmethod
    def transposed_times(self, values: Floats) -> Floats:
        """Xᵀ R, from (rows, outputs) to (columns, outputs)."""

    @abstractmethod
    def moments(self, weights: Floats) -> Floats:
        """(3, columns): each column's weighted sum, weighted sum of squares, and largest magnitude."""

    @abstractmethod
    def distances(self, centre: Floats, column_weights: Floats) -> Floats:
        """Each row's weighted squared distance from `centre`."""

    @abstractmethod
    def gram(self, weights: Floats, centre: Floats, scale: Floats, dtype: Any) -> Floats:
        """The lower triangle of Zᵀ diag(weights) Z, where Z = [(X - centre) * scale, 1]. Uses all cores."""

    @abstractmethod
    def row_gram(self, scale: Floats) -> Floats:
        """Z Zᵀ, where Z = X * scale."""

    @abstractmethod
    def rows(self, index: Ints | slice) -> Self:
        """Some of the rows, which may be read from this matrix only when they are needed."""

    @abstractmethod
    def columns(self, index: Ints) -> Self:
        """Some of the columns, likewise."""

    @abstractmethod
    def shifted(self, shift: Floats) -> Self:
        """X - shift, subtracted entry by entry before any product."""

    @abstractmethod
    def squared(self) -> Self:
        """Entry by entry. A copy, so it is for blocks."""

    @abstractmethod
    def to_array(self) -> Any:
        """A NumPy array or SciPy CSR array on the host, which may share memory with this matrix."""

    def packed(self) -> Self:
        """The same matrix, with any postponed selection or conversion done once for the products that follow."""
        return self

    def gram_cost(self, rows: float) -> float:
        """Rough nanoseconds for `gram` on that many of the rows."""
        return rows * (20 + self.shape[1] * (0.9 + self.shape[1] / 250))

    @property
    def pass_cost(self) -> float:
        return self.entries * self.entry_cost + 3.0 * self.shape[0]

    @abstractmethod
    def _block_count(self) -> float:
        """Into how many blocks the rows would ideally be cut."""

    @cached_property
    def blocks(self) -> list[tuple[slice, Self]]:
        """Row ranges that depend on the data alone, so that sums over them do not depend on the number of cores."""
        count = self._block_count()
        if count <= 1:
            return [(slice(None), self.rows(slice(None)))]
        return [(span, self.rows(span)) for span in self._cut(2 * math.ceil(count / 2))]

    def _cut(self, count: int) -> list[slice]:
        return row_ranges(self.shape[0], -(-self.shape[0] // count))


def mirrored(matrix: Floats) -> Floats:
    """The symmetric matrix with this lower triangle."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix, matrix.T)
