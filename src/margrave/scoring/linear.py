"""Scores of a linear model."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Features, Floats
from margrave.runtime.threads import row_ranges

_CONVERTED_ENTRIES = 1 << 18


@dataclass(frozen=True)
class LinearMachine:
    coef: Floats  # (outputs, features)
    intercept: Floats  # (outputs,)

    def scores(self, X: Features) -> Floats:
        """(rows, outputs), always in float64."""
        if isinstance(X, np.ndarray) and X.dtype != np.float64:
            # A block at a time, or NumPy would first copy all of X to float64.
            blocks = row_ranges(len(X), _CONVERTED_ENTRIES // max(1, X.shape[1]))
            return np.concatenate([X[rows] @ self.coef.T for rows in blocks]) + self.intercept
        return np.asarray(X @ self.coef.T + self.intercept)
