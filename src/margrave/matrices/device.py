"""Moving arrays between the host and a device, through the array API."""

from contextlib import nullcontext, suppress
from typing import Any

import array_api_compat
import numpy as np

from margrave.arrays import Array, Features, Ints
from margrave.errors import InputError

# Large enough for a product to be given to the tensor cores.
_PROBE = 512


def is_device_array(X: Any) -> bool:
    """True for CuPy, PyTorch and other array-API arrays; false for NumPy, SciPy and Dask."""
    return not isinstance(X, np.ndarray) and hasattr(X, "__dlpack__") and array_api_compat.is_array_api_obj(X)


def namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else array_api_compat.array_namespace(array)


def to_host(array: Array) -> Any:
    if not is_device_array(array):
        return array
    if array_api_compat.is_torch_array(array):
        # PyTorch exports neither a tensor that records gradients, nor one that is not on the thread's current GPU.
        return array.numpy(force=True)
    return array.get() if array_api_compat.is_cupy_array(array) else np.from_dlpack(array, device="cpu")


def to_pinned(array: Array) -> Any:
    """`to_host` into page-locked memory, which a GPU fills several times as fast. For results that are soon dropped."""
    if array_api_compat.is_cupy_array(array):
        from cupyx import empty_pinned

        return array.get(out=empty_pinned(array.shape, array.dtype))
    if array_api_compat.is_torch_array(array):
        return (
            namespace(array).empty(array.shape, dtype=array.dtype, device="cpu", pin_memory=True).copy_(array).numpy()
        )
    return np.array(to_host(array), order="C")


def finished(array: Array) -> Array:
    """Waits until it is computed. Other threads may queue their work on other streams, which would not wait."""
    float(namespace(array).zeros((), device=array_api_compat.device(array)))
    return array


def multiplies_in_float32(other: Array) -> bool:
    """False where products beside `other` are set to use TensorFloat-32 or half precision, which keep three digits."""
    xp, place, value = namespace(other), array_api_compat.device(other), 1 + 2.0**-20
    ones = xp.full((_PROBE, _PROBE), value, dtype=xp.float32, device=place)
    return float((ones @ xp.eye(_PROBE, dtype=xp.float32, device=place))[0, 0]) == value


def beside(other: Array, array: Array) -> Array:
    """The host `array`, on the device where `other` is."""
    if not is_device_array(other):
        return array
    return namespace(other).asarray(np.require(array, requirements=("C", "W")), device=array_api_compat.device(other))


def take_rows(X: Features, rows: Ints | slice) -> Features:
    if isinstance(rows, slice):
        return X if rows == slice(None) else X[rows, :]
    return namespace(X).take(X, beside(X, rows), axis=0) if is_device_array(X) else X[rows]


def on_device(X: Features, device: str | None, *, required: bool = True) -> Features:
    """X where the `device` parameter asks for it. None leaves it on any accelerator that can compute in float64.

    Unless the device is `required`, X stays on the host if it cannot go there.
    """
    if is_device_array(X):
        X = X.detach() if array_api_compat.is_torch_array(X) else X
        place = str(array_api_compat.device(X)).lower()
        if device == "cpu" or "cpu" in place or not _has_float64(X) or (device == "cuda" and "cuda" not in place):
            X = to_host(X)
    if device == "cuda" and not is_device_array(X):
        with nullcontext() if required else suppress(InputError):
            X = _on_gpu(X)
    if array_api_compat.is_cupy_array(X) and (X.device.id or namespace(X).cuda.Device().id):
        # CuPy computes on the calling thread's current GPU, which in a pool thread is the first.
        raise InputError("With CuPy, only the first visible GPU can be used. Choose it with CUDA_VISIBLE_DEVICES.")
    return X


def _has_float64(X: Array) -> bool:
    return "float64" in namespace(X).__array_namespace_info__().dtypes(device=array_api_compat.device(X))


def _on_gpu(X: Features) -> Array:
    if not isinstance(X, np.ndarray):
        raise InputError('device="cuda" needs a dense array in memory. Leave out the device for other input.')
    try:
        import cupy
    except ImportError:
        raise InputError('device="cuda" needs an NVIDIA GPU and CuPy: install Margrave\'s "gpu" extra.') from None
    try:
        # A product also loads the CUDA libraries, which may be missing where the driver is not.
        cupy.ones((2, 2)) @ cupy.ones((2, 2))
    except (ImportError, OSError, RuntimeError) as error:
        raise InputError(f'device="cuda" was asked for, but there is no usable GPU: {error}') from None
    return cupy.asarray(X)
