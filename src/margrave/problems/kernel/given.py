"""The matrix of a kernel that is given as a Python function."""

import copy
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.errors import InputError
from margrave.matrices.device import to_host
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.tiles import empty_tile


class FunctionGram(Gram):
    """Values from a Python function of two matrices."""

    cost = 50.0
    rows_each = columns_each = 512

    def __init__(self, function: Callable[[Features, Features], Features], points: Features) -> None:
        self.function, self.right = function, to_host(points)
        self.left = self.right

    def __len__(self) -> int:
        return int(self.left.shape[0])

    def against(self, X: Features) -> FunctionGram:
        twin = copy.copy(self)
        twin.left = to_host(X)
        return twin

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
