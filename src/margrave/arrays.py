"""Names for the array types that annotations use.

The names carry the element type. NumPy's stubs lose it in too many operations for a checker to hold it.
"""

from typing import Any

from numpy.typing import NDArray

type Floats = NDArray[Any]
type Ints = NDArray[Any]
type Bools = NDArray[Any]
type Labels = NDArray[Any]
# An array of any array-API library, on any device.
type Array = Any
# Rows by features: a dense array, or a SciPy CSR matrix.
type Features = Any
