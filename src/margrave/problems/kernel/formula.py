"""What the matrices of the built-in kernels share, however their rows are stored."""

import copy
import math
from functools import cached_property
from typing import Self

import numpy as np

from margrave.arrays import Floats
from margrave.problems.kernel import loops
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.gram import Gram

_FLOAT32 = np.dtype(np.float32)
# The limits within which float32 values are good to about three digits, and far from overflow.
_ROUGH_CANCELLATION = 1e4
_ROUGH_RADII = (1e-6, 1e6)


class FormulaGram(Gram):
    """Rows are centred and scaled so that the kernel is one of the shapes in `loops`."""

    norms: Floats  # the squared norm of each scaled column point

    def __init__(self, kernel: Kernel, centre: Floats) -> None:
        self.centre = centre
        self.terms: float = len(centre)  # in a typical inner product
        if kernel.name == "rbf":
            self.shape, stretch, self.constant = loops.RBF, 2 / math.log(2), 0.0
        elif kernel.name == "sigmoid":
            self.shape, stretch, self.constant = loops.SIGMOID, 2 / math.log(2), kernel.coef0 * 2 / math.log(2)
        else:
            self.shape, stretch, self.constant = int(kernel.degree), 1.0, kernel.coef0
        self.scale = math.sqrt(stretch) * math.sqrt(kernel.gamma)
        self.definite = self.shape != loops.SIGMOID and self.constant >= 0

    @cached_property
    def radii(self) -> Floats:
        if self.shape < 0:
            return np.ones(len(self.norms))
        with np.errstate(over="ignore"):
            return np.asarray((self.norms + abs(self.constant)) ** (self.shape / 2))

    @cached_property
    def cancellation(self) -> float:
        """How many times the kernel magnifies a relative error in an inner product."""
        return 1.0 + (self.shape if self.shape >= 0 else float(self.norms.max(initial=0)))

    @cached_property
    def roundings(self) -> float:  # type: ignore[override]
        return self.cancellation * (1 + math.sqrt(self.terms) / 4)

    @cached_property
    def may_round(self) -> bool:  # type: ignore[override]
        in_range = _ROUGH_RADII[0] < self.radii.max(initial=0) < _ROUGH_RADII[1]
        return bool(in_range and self.cancellation < _ROUGH_CANCELLATION)

    def rough(self) -> Self:
        return self._float32 if self.may_round else self

    @cached_property
    def _float32(self) -> Self:
        return self.cast(_FLOAT32)

    def cast(self, dtype: np.dtype) -> Self:
        twin = copy.copy(self)
        twin.dtype = dtype
        return twin

    def _offsets(self, norms: Floats) -> Floats:
        return self._rounded(norms * -0.5 if self.shape == loops.RBF else np.full(len(norms), self.constant / 2))

    def _rounded(self, values: Floats) -> Floats:
        if values.dtype == self.dtype:
            return values
        with np.errstate(over="ignore"):
            return values.astype(self.dtype)
