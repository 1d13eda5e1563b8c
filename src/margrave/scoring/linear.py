"""Scores of a linear model."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Features, Floats
from margrave.matrices.device import beside, is_device_array, namespace, to_host
from margrave.runtime.threads import row_ranges

_CONVERTED_ENTRIES = 1 << 18


@dataclass(frozen=True)
class LinearMachine:
    coef: Floats  # (outputs, features)
    intercept: Floats  # (outputs,)

    def scores(self, X: Features) -> Floats:
        """(rows, outputs), always in float64."""
        if is_device_array(X) or (isinstance(X, np.ndarray) and X.dtype != np.float64):
            # A block at a time, so that X is never copied whole to float64.
            xp, coef = namespace(X), beside(X, self.coef.T)
            blocks = row_ranges(X.shape[0], _CONVERTED_ENTRIES // max(1, X.shape[1]))
            products = xp.concat([xp.astype(X[rows, :], xp.float64) @ coef for rows in blocks])
            return np.asarray(to_host(products) + self.intercept)
        return np.asarray(X @ self.coef.T + self.intercept)
