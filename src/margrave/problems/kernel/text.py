"""The matrix of a built-in kernel on sparse rows whose features are mostly rare, as words are."""

import copy
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Bools, Features, Floats, Ints
from margrave.problems.kernel import loops
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.sparse import SparseGram
from margrave.problems.kernel.tiles import empty_tile
from margrave.runtime.lanes import WIDTH

# A feature in a smaller share of the rows is cheaper to look up than to multiply by a panel of mostly zeros.
_RARE = 0.1
_RARE_ENTRIES = 16  # in an average row, to repay building an index
_FEW_ROWS = 256


def indexed_if_rare(plain: SparseGram) -> Gram:
    if len(plain) < _FEW_ROWS or plain.terms < _RARE_ENTRIES:
        return plain
    shares = np.bincount(plain.right[1], minlength=plain.n_features) / len(plain)
    return TextGram(plain, shares) if shares @ (shares < _RARE) >= _RARE_ENTRIES else plain


class TextGram(Gram):
    """Rare features are matched through an inverted index. A `SparseGram` of the common ones completes each tile."""

    rows_each = 256

    def __init__(self, plain: SparseGram, shares: Floats) -> None:
        self.plain, self.is_common = plain, shares >= _RARE
        self.is_rare = (shares > 0) & ~self.is_common
        self.rare_number = (np.cumsum(self.is_rare) - 1).astype(np.uint32)
        self.common, self.left = self._split(plain)
        self.common.right = self.common.left
        starts, features, values = self.left
        self.right = sp.csr_array((values, features.view(np.int32), starts.view(np.int64)))
        self.cost = 3.0 + shares @ self.is_common / 16 + 2 * shares**2 @ self.is_rare
        self.radii, self.roundings = plain.radii, plain.roundings
        self.definite, self.may_round = plain.definite, plain.may_round

    def __len__(self) -> int:
        return len(self.common)

    def against(self, X: Features) -> Gram:
        plain = self.plain.against(X) if self.dtype == np.float64 else self.plain.rough().against(X)
        if len(plain) <= WIDTH:
            return plain
        twin = copy.copy(self)
        twin.common, twin.left = self._split(plain)
        twin.common.right = self.common.right
        return twin

    def rough(self) -> Gram:
        return self._float32 if self.may_round else self

    @cached_property
    def _float32(self) -> Gram:
        twin = copy.copy(self)
        twin.common = self.common.cast(np.dtype(np.float32))
        twin.dtype = twin.common.dtype
        return twin

    def tiler(self, columns: Ints) -> Callable[[Ints], Floats]:
        by_feature = self.right[columns].tocsc()
        index = by_feature.indptr.astype(np.uint32), by_feature.indices.astype(np.uint32), by_feature.data

        def tile(rows: Ints) -> Floats:
            values = empty_tile(len(rows), len(columns), self.dtype)
            loops.indexed_products(self.left, rows, index, values)
            self.common.complete(values, rows, columns)
            return values

        return tile

    def _split(self, plain: SparseGram) -> tuple[SparseGram, loops.Compressed]:
        """The rows of `plain`: a matrix of their common features, and their rare ones, numbered anew."""
        common = copy.copy(plain)
        common.left = *_only(plain.left, self.is_common), plain.left[3]
        starts, features, values = _only(plain.left, self.is_rare)
        return common, (starts, self.rare_number[features], values.astype(np.float64, copy=False))


def _only(rows: loops.SparseRows, wanted: Bools) -> loops.Compressed:
    starts, features, values, _ = rows
    kept = np.flatnonzero(wanted[features])
    return np.searchsorted(kept, starts.view(np.int64)).view(np.uint64), features[kept], values[kept]
