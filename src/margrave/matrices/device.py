"""Moving arrays between the host and a device, through the array API."""

from typing import Any

import array_api_compat
import numpy as np

from margrave.arrays import Array, Features, Ints
from margrave.errors import InputError


def is_device_array(X: Any) -> bool:
    """True for CuPy, PyTorch and other array-API arrays; false for NumPy, SciPy and Dask."""
    return not isinstance(X, np.ndarray) and hasattr(X, "__dlpack__") and array_api_compat.is_array_api_obj(X)


def namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else array_api_compat.array_namespace(array)


def to_host(array: Array) -> Any:
    if not is_device_array(array):
        return array
    return np.from_dlpack(array, device="cpu")


def beside(other: Array, array: Array) -> Array:
    """The host `array`, on the device where `other` is."""
    if not is_device_array(other):
        return array
    return namespace(other).asarray(np.ascontiguousarray(array), device=array_api_compat.device(other))


def take_rows(X: Features, rows: Ints | slice) -> Features:
    if isinstance(rows, slice):
        return X if rows == slice(None) else X[rows, :]
    return namespace(X).take(X, beside(X, rows), axis=0) if is_device_array(X) else X[rows]


def on_device(X: Features, device: str | None) -> Features:
    """X where the `device` parameter asks for it. None leaves it where it is."""
    if device != "cuda":
        return X if device is None else to_host(X)
    if is_device_array(X) and "cuda" in str(array_api_compat.device(X)).lower():
        return X
    if not (isinstance(X, np.ndarray) or is_device_array(X)):
        raise InputError('device="cuda" needs a dense array in memory. Leave out the device for other input.')
    try:
        import cupy

        cupy.cuda.runtime.getDeviceCount()
    except ImportError:
        raise InputError('device="cuda" needs an NVIDIA GPU and CuPy: install Margrave\'s "gpu" extra.') from None
    except RuntimeError as error:
        raise InputError(f'device="cuda" was asked for, but there is no usable GPU: {error}') from None
    return cupy.asarray(to_host(X))
