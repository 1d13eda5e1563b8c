"""Curvature lent to rows that have none, and so would not resist a Newton step that ruins them."""

from margrave.arrays import Floats
from margrave.problems.linear.losses import Loss

_RATE = 0.3


class Damping:
    """Lends in proportion to how far there is to go, and more after a step that disappointed."""

    def __init__(self) -> None:
        self.remaining = 0.0  # the last predicted decrease, as a share of the objective
        self._extra, self._rate = 0.0, _RATE

    def applied(self, loss: Loss, curvature: Floats) -> Floats:
        return loss.damped(curvature, min(1.0, self._extra + self._rate * self.remaining))

    def learn(self, before: float, after: float, predicted: float) -> None:
        """A full step on a true quadratic gains half of `predicted`."""
        self.remaining, achieved = predicted / before, (before - after) / predicted
        if achieved > 0.97:
            # The model was far too stiff, as when curvature is lent to an outlier.
            self._extra, self._rate = self._extra / 100, self._rate / 100
        elif achieved < 0.25 and self.remaining > 1e-10:
            self._extra, self._rate = min(1.0, max(4 * self._extra, 0.1 * self.remaining**0.5)), _RATE
        elif achieved > 0.45:
            self._extra /= 4
