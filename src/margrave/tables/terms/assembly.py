"""One matrix from the terms' blocks. Each block is `Entries` or a matrix, and comes with its width."""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from margrave.arrays import Features, Floats
from margrave.tables.terms.operations import Entries

Blocks = Sequence[tuple[Any, int]]


def dense_matrix(blocks: Blocks, rows: int, dtype: Any) -> Floats:
    starts = list(accumulate((width for _, width in blocks), initial=0))
    matrix = np.zeros((rows, starts[-1]), dtype)
    for start, (block, width) in zip(starts, blocks, strict=False):
        if not isinstance(block, Entries):
            matrix[:, start : start + width] = block if isinstance(block, np.ndarray) else block.toarray()
        elif isinstance(block.slots, int):
            matrix[:, start] = block.values
        else:
            filled = np.flatnonzero(block.slots >= 0)
            matrix[filled, start + block.slots[filled]] = np.broadcast_to(block.values, rows)[filled]
    return matrix


def sparse_matrix(blocks: Blocks, rows: int, dtype: Any) -> Features:
    import scipy.sparse as sp

    parts = []
    for are_entries, run in groupby(blocks, key=lambda block: isinstance(block[0], Entries)):
        alike = list(run)
        parts += [_as_csr(alike, rows, dtype)] if are_entries else [sp.csr_matrix(X, dtype=dtype) for X, _ in alike]
    return parts[0] if len(parts) == 1 else sp.hstack(parts, format="csr")


def _as_csr(blocks: Blocks, rows: int, dtype: Any) -> Features:
    import scipy.sparse as sp

    starts = list(accumulate((width for _, width in blocks), initial=0))
    indices, data = np.empty((len(blocks), rows), np.int32), np.empty((len(blocks), rows), dtype)
    for k, ((slots, values), _) in enumerate(blocks):
        indices[k], data[k] = starts[k] + np.maximum(slots, 0), values * (slots >= 0)
    row_starts = np.arange(rows + 1) * len(blocks)
    matrix = sp.csr_matrix((data.T.ravel(), indices.T.ravel(), row_starts), shape=(rows, starts[-1]))
    matrix.eliminate_zeros()
    return matrix
