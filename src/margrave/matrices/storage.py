"""Picks the kind of matrix for an input."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats
from margrave.matrices.dense import DenseMatrix
from margrave.matrices.device_matrix import DeviceMatrix
from margrave.matrices.matrix import Matrix
from margrave.matrices.sparse import SparseMatrix


def as_matrix(X: Features) -> Matrix:
    if isinstance(X, np.ndarray):
        return DenseMatrix(X)
    return SparseMatrix.of(X) if sp.issparse(X) else DeviceMatrix(X)


def extended(matrix: Matrix, extra: Floats) -> Matrix:
    """On the host, with some dense rows below it."""
    if isinstance(matrix, SparseMatrix):
        return stacked([matrix.to_array(), extra])
    array = np.empty((matrix.shape[0] + len(extra), matrix.shape[1]))
    for span, block in matrix.blocks:
        array[: matrix.shape[0]][span] = block.to_array()
    array[matrix.shape[0] :] = extra
    return DenseMatrix(array)


def stacked(arrays: Sequence[Features]) -> Matrix:
    """The rows of host arrays in one matrix, which is sparse if any of them is."""
    if any(sp.issparse(array) for array in arrays):
        return SparseMatrix.of(sp.vstack([sp.csr_array(array) for array in arrays], format="csr", dtype=np.float64))
    return DenseMatrix(np.concatenate(arrays))
