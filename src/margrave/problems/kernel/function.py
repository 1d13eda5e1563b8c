"""Which kernel, as plain data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from margrave.arrays import Features

KernelName = Literal["rbf", "poly", "sigmoid", "linear", "precomputed", "callable"]


@dataclass(frozen=True)
class Kernel:
    """rbf is exp(-gamma ‖x - y‖²), poly is (gamma x·y + coef0)^degree and sigmoid is tanh(gamma x·y + coef0)."""

    name: KernelName
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Features, Features], Features] | None = None
