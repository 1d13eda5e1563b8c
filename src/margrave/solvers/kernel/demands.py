"""What a fit must reach, and how far floating point lets it go on its kernel."""

from dataclasses import dataclass

import numpy as np

from margrave.errors import NotSeparableError
from margrave.problems.kernel.dual import UNBOUNDED, Dual
from margrave.problems.kernel.gram import Gram
from margrave.solvers.kernel.proof import looks_definite

# Limits on the objective times a typical kernel value: for float32 to steer, for float64 to keep a few digits of the
# residual, and for it to keep any.
_FLOAT32_REACH = 1e9
_FLOAT64_REACH = 1e12
_HOPELESS = 1e16


@dataclass(frozen=True)
class Demands:
    gap: float
    violation: float
    proof: bool  # False where only the violation matters, as in cross-validation
    definite: bool
    radius: float  # of a typical point in feature space

    @classmethod
    def of(cls, gram: Gram, tolerance: float, proof: bool) -> Demands:
        # A small gap alone can leave decision values loose, so by default this is LIBSVM's usual tolerance.
        violation = max(tolerance, min(10 * tolerance, 1e-3))
        definite = looks_definite(gram) if gram.definite is None else gram.definite
        middle = len(gram) // 2
        radius = float(np.partition(gram.radii, middle)[middle] or gram.radii.max() or 1.0)
        return cls(tolerance, violation, proof, definite, max(radius, 1e-100))

    def largest_objective(self, dtype: np.dtype) -> float:
        return (_FLOAT64_REACH if dtype == np.float64 else _FLOAT32_REACH) / self.radius**2

    def out_of_reach(self, dual: Dual, multipliers: float) -> bool:
        """The sum of the multipliers is at least the dual objective, and at most 8 / (the gap between classes)²."""
        reach = abs(multipliers) * self.radius**2
        if not reach < _FLOAT64_REACH and dual.penalties().min() >= UNBOUNDED:
            raise NotSeparableError(
                "C=inf asks for a hard margin, but with this kernel the classes overlap or all but touch. "
                "Use a finite C."
            )
        return not reach < _HOPELESS
