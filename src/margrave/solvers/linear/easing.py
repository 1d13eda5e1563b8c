"""Frequent columns make all rows alike, which slows dual ascent. Easing takes most of them out of each row's step.

Column j gets an extra penalty that holds its coefficient to an anchor, so that a row moves it by only `factors[j]` of
what it otherwise would. The anchors follow the coefficients after each epoch, so the optimum stays the same.
"""

import numpy as np

from margrave.arrays import Floats

# A column is frequent if its sum of squares is this many times a row's resistance to a step.
_FREQUENT = 2.0
# Directions that change no score, as one-hot columns have, converge this many times more slowly.
_STIFFEST = 15.0


class Easing:
    def __init__(self, squares: Floats, resistance: float, coef: Floats, penalty_factors: Floats) -> None:
        """`squares` and `resistance` are in units of the penalty."""
        self.factors = 1 / (1 + np.minimum(squares / (_FREQUENT * resistance), _STIFFEST))
        self.share_left = float(squares @ self.factors / squares.sum())
        self._eased = np.flatnonzero(self.factors < 0.9)
        self.factors[self.factors >= 0.9] = 1
        self._anchors, self._weights = coef[self._eased], penalty_factors[self._eased, None]

    def follow(self, copies: Floats, coef: Floats) -> float:
        """Moves the anchors to `coef`, and the lanes with them. Returns half the squared distance from the dual's w."""
        coef, factors = coef[self._eased], self.factors[self._eased, None]
        move = (1 - factors) * (coef - self._anchors)
        copies[:, self._eased] += move
        self._anchors = coef
        return float(np.sum(self._weights * (move / factors) ** 2)) / 2
