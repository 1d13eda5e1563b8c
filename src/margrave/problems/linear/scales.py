"""Where each column sits and how far it spreads. Solvers use this to precondition, never to change the problem."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.errors import InputError

LARGEST_VALUE = 1e140
# Products lose as many digits as a column's offset has over its spread. Past three, it is subtracted first.
_OFFSET_RATIO = 1e3


@dataclass(frozen=True)
class Scales:
    centre: Floats
    variance: Floats  # about the centre
    peak: Floats  # the largest magnitude

    @classmethod
    def of(cls, moments: Floats, total_weight: float, centred: bool) -> Scales:
        """From `Matrix.moments`. Refuses values that no fit could use."""
        mean, mean_square, peak = moments[0] / total_weight, moments[1] / total_weight, moments[2]
        if not (peak.max() <= LARGEST_VALUE and np.isfinite(mean_square).all()):
            column = int(np.argmax(~(peak <= LARGEST_VALUE) | ~np.isfinite(mean_square)))
            if np.isnan(mean[column]) or np.isinf(peak[column]):
                raise InputError(f"Input X contains NaN or infinity in column {column}. Fill in or drop those values.")
            raise InputError(
                f"Column {column} of X reaches {peak[column]:.3g}, and its weighted squares overflow. Rescale it."
            )
        # A mean that is small beside the spread does no harm, and may be all that one wild value made it.
        centre = np.where(centred & (5 * mean**2 > mean_square), mean, 0.0)
        return cls(centre, np.maximum(mean_square - centre**2, 0), peak)

    def offsets(self) -> Floats:
        """What to subtract from columns that sit far from 0. It is one of their values, so a constant becomes 0."""
        return np.where(self.centre**2 > _OFFSET_RATIO**2 * self.variance, np.sign(self.centre) * self.peak, 0.0)

    @property
    def reach(self) -> Floats:
        """Roughly the furthest that a column gets from its centre."""
        return np.maximum(np.sqrt(self.variance), self.peak - np.abs(self.centre))

    def columns(self, index: Ints) -> Scales:
        return Scales(self.centre[index], self.variance[index], self.peak[index])
