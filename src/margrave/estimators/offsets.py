"""Offsets: the part of each score that the caller gives."""

from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.estimators.parameters import numbers
from margrave.matrices.device import to_host


def checked_offsets(offset: Any, n_rows: int, outputs: int) -> Floats:
    """(rows, outputs). One column never stands for several: in a softmax it would change nothing."""
    offsets, shape = numbers("offset", to_host(offset)), (n_rows, outputs)
    wanted = shape if outputs > 1 else (n_rows,)
    if offsets.shape not in ((), shape, wanted):
        raise InputError(f"offset must be one number, or have shape {wanted} like the scores, got {offsets.shape}.")
    if not np.isfinite(offsets).all():
        raise InputError("offset holds NaN or infinity.")
    return np.full(shape, offsets.reshape(shape) if offsets.ndim else offsets)
