"""Names for the array types that annotations use."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[Any]
# An array of any array-API library, on any device.
Array: TypeAlias = Any
# Rows by features: a dense array, or a SciPy CSR matrix.
Features: TypeAlias = Any
