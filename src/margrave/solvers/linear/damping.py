"""Restraints for Newton steps, since rows with no curvature would not resist a step that ruins them."""

from margrave.arrays import Floats
from margrave.problems.linear.losses import Loss

_RATE = 0.3
_RADIUS = 1.5


class Damping:
    """Lends curvature in proportion to how far there is to go, and more after a step that disappointed."""

    def __init__(self) -> None:
        self._remaining = 0.0  # the last predicted decrease, as a share of the objective
        self.radius = _RADIUS  # for models that can bound how far each coefficient moves the scores
        self._extra, self._rate = 0.0, _RATE

    def applied(self, loss: Loss, curvature: Floats) -> Floats:
        return loss.damped(curvature, min(1.0, self._extra + self._rate * self._remaining))

    def applied_within_radius(self, loss: Loss, curvature: Floats) -> Floats:
        return loss.damped(curvature, 0.1 * self._extra) if self._extra else curvature

    def learn(self, before: float, after: float, predicted: float) -> None:
        """A full step on a true quadratic gains half of `predicted`."""
        self._remaining, achieved = predicted / before, (before - after) / predicted
        if achieved > 0.7:
            self.radius *= 2
        if achieved > 0.97:
            # The model was far too stiff, as when curvature is lent to an outlier.
            self._extra, self._rate = self._extra / 100, self._rate / 100
        elif achieved < 0.25 and self._remaining > 1e-10:
            self._extra, self._rate = min(1.0, max(4 * self._extra, 0.1 * self._remaining**0.5)), _RATE
            self.radius /= 2
        elif achieved > 0.45:
            self._extra /= 4
