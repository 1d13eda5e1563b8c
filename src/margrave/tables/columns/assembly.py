"""One matrix from the columns' blocks. Each block is lanes or a CSR matrix, and comes with its width."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from margrave.arrays import Features, Floats
from margrave.tables.columns.features import Lane


def is_lanes(block: Any) -> bool:
    return isinstance(block, list)


def _placed(blocks: Sequence[tuple[list[Lane], int]]) -> tuple[list[tuple[int, Lane]], int]:
    """Each lane with the position of its block, and the total width."""
    lanes, start = [], 0
    for block, width in blocks:
        lanes += [(start, lane) for lane in block]
        start += width
    return lanes, start


def dense_matrix(blocks: Sequence[tuple[list[Lane], int]], rows: int, dtype: Any) -> Floats:
    lanes, width = _placed(blocks)
    matrix = np.zeros((rows, width), dtype)
    for start, (slots, values) in lanes:
        if isinstance(slots, int):
            matrix[:, start + slots] = values
        else:
            filled = np.flatnonzero(slots >= 0)
            matrix[filled, start + slots[filled]] = np.broadcast_to(values, rows)[filled]
    return matrix


def sparse_matrix(blocks: Sequence[tuple[Any, int]], rows: int, dtype: Any) -> Features:
    import scipy.sparse as sp

    parts = []
    for are_lanes, run in groupby(blocks, key=lambda block: is_lanes(block[0])):
        alike = list(run)
        parts += [_lanes_as_csr(alike, rows, dtype)] if are_lanes else [matrix.astype(dtype) for matrix, _ in alike]
    return parts[0] if len(parts) == 1 else sp.hstack(parts, format="csr")


def _lanes_as_csr(blocks: Sequence[tuple[list[Lane], int]], rows: int, dtype: Any) -> Features:
    import scipy.sparse as sp

    lanes, width = _placed(blocks)
    indices, data = np.empty((len(lanes), rows), np.int32), np.empty((len(lanes), rows), dtype)
    for k, (start, (slots, values)) in enumerate(lanes):
        indices[k], data[k] = start + np.maximum(slots, 0), values * (slots >= 0)
    matrix = sp.csr_matrix((data.T.ravel(), indices.T.ravel(), np.arange(rows + 1) * len(lanes)), shape=(rows, width))
    matrix.eliminate_zeros()
    return matrix
