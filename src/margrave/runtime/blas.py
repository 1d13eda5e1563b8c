"""The BLAS and LAPACK routines that SciPy ships, called so that they release the GIL, which its wrappers hold.

Symmetric matrices are C-contiguous, and only their lower triangle is read or written.
"""

import ctypes
import sys
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from margrave.arrays import Floats

# SciPy may be built for 32-bit or 64-bit integers. They go by address, so with the low half first one type suits both.
_Integer = ctypes.c_int64 if sys.byteorder == "little" else ctypes.c_int


def add_gram(total: Floats, rows: Floats) -> None:
    """total += rowsᵀ rows"""
    size, count, one = _int(len(total)), _int(len(rows)), np.ones(1, total.dtype)
    scalar, into = one.ctypes.data, total.ctypes.data
    _routine("blas", "syrk", total.dtype, 10)(
        b"U", b"N", size, count, scalar, rows.ctypes.data, size, scalar, into, size
    )


def cholesky_in_place(matrix: Floats) -> bool:
    """False if the matrix is not positive definite."""
    size, status = _int(len(matrix)), _Integer()
    _routine("lapack", "potrf", matrix.dtype, 5)(b"U", size, matrix.ctypes.data, size, ctypes.byref(status))
    return status.value == 0


def cholesky_solve_in_place(factor: Floats, vector: Floats) -> None:
    size, one, solve = _int(len(factor)), _int(1), _routine("blas", "trsv", factor.dtype, 8)
    triangle, values = factor.ctypes.data, vector.ctypes.data
    solve(b"U", b"T", b"N", size, triangle, size, values, one)
    solve(b"U", b"N", b"N", size, triangle, size, values, one)


def _int(value: int) -> Any:
    return ctypes.byref(_Integer(value))


@cache
def _routine(library: str, name: str, dtype: np.dtype[Any], arguments: int) -> Any:
    prefix = "s" if dtype == np.float32 else "d"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", prefix + name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)
