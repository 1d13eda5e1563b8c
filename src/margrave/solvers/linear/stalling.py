"""Noticing that rounding error or ill-conditioning has ended a solver's progress."""

import math

_PATIENCE = 8


class Stall:
    def __init__(self, most_steps: int = 1000) -> None:
        self._steps_left = most_steps
        self._value = self._predicted = math.inf
        self._idle = 0

    def seen(self, value: float, predicted: float) -> bool:
        """Takes a step's objective and predicted decrease. True once neither has improved for several steps."""
        self._steps_left -= 1
        if not (predicted > 1e-30 * value and self._steps_left):
            self._idle = _PATIENCE
        elif value < (1 - 1e-13) * self._value or predicted < 0.7 * self._predicted:
            self._value, self._predicted, self._idle = value, predicted, 0
        else:
            self._idle += 1
        return self._idle >= _PATIENCE
