"""Names for the array types that annotations use.

The names carry the element type. NumPy's stubs lose it in too many operations for a checker to hold it.
"""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]
Labels: TypeAlias = NDArray[Any]
# An array of any array-API library, on any device.
Array: TypeAlias = Any
# Rows by features: a dense array, or a SciPy CSR matrix.
Features: TypeAlias = Any
