"""Arrays in the layouts that the compiled loops take."""

import numpy as np

from margrave.arrays import Features, Floats, Ints
from margrave.runtime.lanes import padded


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
