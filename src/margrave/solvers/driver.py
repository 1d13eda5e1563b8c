"""The one loop that decides when a solver stops."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from margrave.problems.certificate import PROVED, Certificate
from margrave.runtime.threads import raise_if_cancelled

# The objective itself is known no better than this.
_ROUNDING = 1e-14
ILL_CONDITIONED = (
    "The problem is too ill-conditioned for the optimum to be proved. Scale the columns, lower C or raise tol."
)


@dataclass(frozen=True)
class Step[Point]:
    """What a solver yields after each step. It ends its iteration when it can get no further."""

    point: Point
    objective: float
    # A proved bound on (objective - optimum) / objective. Steps that skip the proof leave it at 1.
    gap: float = 1.0
    # False while the point may still move noticeably, however small the gap.
    settled: bool = True
    # Replaces the standard message if this step is the last: why there is no proof, or what less was proved.
    caveat: str = ""


Listener = Callable[[int, Step[Any]], None]


@dataclass(frozen=True)
class Stopping:
    tolerance: float
    max_steps: int | None = None
    # Each is called with every step and its number.
    listeners: tuple[Listener, ...] = ()


@dataclass(frozen=True)
class Solution[Point]:
    point: Point
    certificate: Certificate
    loss_curve: list[float]


def drive[Point](steps: Iterable[Step[Point]], stopping: Stopping) -> Solution[Point]:
    """Runs a solver until its gap is within the tolerance, it runs out of steps, or it gives up."""
    curve: list[float] = []
    for step in steps:
        raise_if_cancelled()
        curve.append(float(step.objective))
        for listener in stopping.listeners:
            listener(len(curve), step)
        if (step.gap <= stopping.tolerance and step.settled) or len(curve) == stopping.max_steps:
            break

    converged = bool(step.gap <= stopping.tolerance and step.settled)
    if converged:
        message = PROVED
    elif len(curve) == stopping.max_steps:
        message = f"Stopped at max_iter={stopping.max_steps}, before the optimum was proved. Raise max_iter."
    else:
        message = ILL_CONDITIONED
    certificate = Certificate(
        curve[-1], max(float(step.gap), min(_ROUNDING, stopping.tolerance)), converged, step.caveat or message
    )
    return Solution(step.point, certificate, curve)
