"""What a fit proves about itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from margrave.docstrings import documented

PROVED = "The fit is proved optimal to within the tolerance."


@dataclass(frozen=True)
@documented
class Certificate:
    """What a fit proves about itself: an estimator's `certificate_`.

    Parameters
    ----------
    objective : float
        The objective at the fitted model. It is within `gap * objective` of the optimum, unless `message` says that
        less was proved.
    gap : float
        A bound on (objective - optimum) / objective. It is 1 where nothing was proved.
    converged : bool
        Whether `gap` is within the tolerance.
    message : str
        What was proved, or why not and what to do.

    Examples
    --------
    {iris}
    >>> from margrave import LogisticRegression
    >>> certificate = LogisticRegression(tol=1e-9).fit(X, y).certificate_
    >>> round(certificate.objective, 4), certificate.gap <= 1e-9
    (28.8863, True)
    """

    objective: float
    gap: float
    converged: bool
    message: str


def combined(parts: Sequence[Certificate]) -> Certificate:
    """The certificate for the sum of independent problems, such as class pairs."""
    objective = sum(part.objective for part in parts)
    excess = sum(part.gap * abs(part.objective) for part in parts)
    worst = max(parts, key=lambda part: (not part.converged, part.message != PROVED, part.gap))
    return Certificate(objective, relative_gap(objective, objective - excess), worst.converged, worst.message)


def relative_gap(objective: float, lower_bound: float) -> float:
    """Objectives are never negative, so a gap of 1 holds even where there is no usable bound."""
    if objective == lower_bound:
        return 0.0
    gap = (objective - lower_bound) / abs(objective) if objective else 1.0
    return max(float(gap), 0.0) if gap < 1 else 1.0
