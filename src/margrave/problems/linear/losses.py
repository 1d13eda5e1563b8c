"""Losses, as functions of scores and targets alone.

Scores, slopes and curvatures are (rows, outputs). Two-class losses have one output and targets of ±1; softmax has
an output for each class, and targets that are class codes. A dual point is an array like the slopes, which it equals
at the optimum.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Floats, Ints
from margrave.problems.linear import loss_loops as loops


class Loss(ABC):
    outputs: int
    # For sampling: see `sampling.draw`.
    curvature_floor = 0.02

    @property
    @abstractmethod
    def greatest_curvature(self) -> float: ...

    @property
    def smoothness(self) -> float:
        """No row curves by more than this in any direction of its scores."""
        return self.greatest_curvature if self.outputs == 1 else 0.5

    @abstractmethod
    def evaluate(self, scores: Floats, targets: Array, weights: Floats, curvature: Floats) -> tuple[float, Floats]:
        """The weighted sum of the losses, and its slopes. Fills `curvature` with what `curve` needs."""

    @abstractmethod
    def dual_value(self, duals: Floats, targets: Array, weights: Floats) -> float:
        """Minus the conjugate: the sum of losses is at least this plus duals · scores, for any scores."""

    @abstractmethod
    def best_constant(self, class_totals: Floats) -> Floats:
        """A good score for a model with no columns, given each class's total weight."""

    def curve(self, curvature: Floats, weights: Floats, changes: Floats) -> Floats:
        """How the slopes move with small changes of the scores."""
        return self.own_curvature(curvature, weights) * changes

    def own_curvature(self, curvature: Floats, weights: Floats) -> Floats:
        """How each slope moves with its own score."""
        return curvature * weights[:, None]

    def damped(self, curvature: Floats, share: float) -> Floats:
        """Moved by that share toward the greatest curvature that a row can have."""
        return curvature + share * (self.greatest_curvature - curvature)

    def total_curvature(self, curvature: Floats) -> Floats:
        """(rows,), without the weights."""
        return curvature[:, 0]

    def codes(self, targets: Array) -> Ints:
        return (targets > 0).view(np.int8)

    def class_totals(self, targets: Array, weights: Floats) -> Floats:
        return np.array([weights @ (targets < 0), weights @ (targets > 0)])

    def balanced(self, duals: Floats, targets: Array, excess: Floats) -> Floats | None:
        """`duals` with some classes' rows shrunk, so that their sum falls by `excess`. None if no shrinking does it.

        A free intercept requires a dual point that sums to 0, and shrinking keeps it one on which `dual_value` holds.
        """
        heavier = duals * excess > 0
        available = duals[:, 0] @ heavier[:, 0]
        if abs(excess[0]) > abs(available):
            return None
        return duals * (1 - excess[0] / available * heavier) if available else duals

    def nearest_dual(self, duals: Floats, targets: Array, weights: Floats) -> Floats:
        """`duals`, moved into the set on which `dual_value` holds."""
        return -targets[:, None] * np.clip(-targets[:, None] * duals, 0, weights[:, None])


@dataclass(frozen=True)
class Logistic(Loss):
    outputs = 1
    greatest_curvature = 0.25

    def evaluate(self, scores: Floats, targets: Array, weights: Floats, curvature: Floats) -> tuple[float, Floats]:
        return loops.logistic(scores, targets, weights, curvature)

    def dual_value(self, duals: Floats, targets: Array, weights: Floats) -> float:
        return _binary_entropy(np.abs(duals[:, 0]) / np.maximum(weights, _TINY), weights)

    def best_constant(self, class_totals: Floats) -> Floats:
        totals = np.maximum(class_totals, 1e-18 * class_totals.sum())
        return np.log(totals[1:] / totals[0])


@dataclass(frozen=True)
class Binomial(Logistic):
    """Its targets lie from -1 to 1: each is the mean sign of a row's trials."""

    def dual_value(self, duals: Floats, targets: Array, weights: Floats) -> float:
        rarer = (1 - np.abs(targets)) / 2 - np.copysign(1, targets) * duals[:, 0] / np.maximum(weights, _TINY)
        return _binary_entropy(rarer, weights)

    def class_totals(self, targets: Array, weights: Floats) -> Floats:
        return np.array([weights @ (1 - targets), weights @ (1 + targets)]) / 2

    def nearest_dual(self, duals: Floats, targets: Array, weights: Floats) -> Floats:
        return np.asarray(np.clip(duals[:, 0], -weights * (1 + targets) / 2, weights * (1 - targets) / 2))[:, None]


@dataclass(frozen=True)
class Hinge(Loss):
    """The largest value of a (1 - t z) - softness a² / 2 for a from 0 to `cap`.

    That is the hinge itself, the squared hinge, or a hinge whose corner is rounded over a width of `softness`.
    """

    softness: float
    cap: float
    outputs = 1
    curvature_floor = 0.0

    @property
    def greatest_curvature(self) -> float:
        return 1 / self.softness

    def evaluate(self, scores: Floats, targets: Array, weights: Floats, curvature: Floats) -> tuple[float, Floats]:
        return loops.hinge(scores, targets, weights, self.softness, self.cap, curvature)

    def dual_value(self, duals: Floats, targets: Array, weights: Floats) -> float:
        sizes = np.abs(duals[:, 0])
        return float(sizes.sum() - self.softness / 2 * sizes @ (sizes / np.maximum(weights, _TINY)))

    def best_constant(self, class_totals: Floats) -> Floats:
        return np.asarray((class_totals[1:] - class_totals[0]) / class_totals.sum())

    def nearest_dual(self, duals: Floats, targets: Array, weights: Floats) -> Floats:
        return super().nearest_dual(duals, targets, np.where(weights > 0, self.cap, 0) * np.maximum(weights, _TINY))


HINGE = Hinge(softness=0.0, cap=1.0)
SQUARED_HINGE = Hinge(softness=0.5, cap=math.inf)


@dataclass(frozen=True)
class Softmax(Loss):
    """Its curvature array holds the class probabilities."""

    outputs: int

    @property
    def greatest_curvature(self) -> float:
        return 1 / self.outputs

    def evaluate(self, scores: Floats, targets: Array, weights: Floats, curvature: Floats) -> tuple[float, Floats]:
        return loops.softmax(scores, targets, weights, curvature)

    def dual_value(self, duals: Floats, targets: Array, weights: Floats) -> float:
        shares = duals / np.maximum(weights, _TINY)[:, None]
        own = np.arange(len(targets)), targets
        wrong = -shares[own]
        shares[own] = 0
        right = np.log1p(-np.minimum(wrong, 1 - 2e-16))
        return float(weights @ (_entropy(shares).sum(axis=1) - (1 - wrong) * right))

    def best_constant(self, class_totals: Floats) -> Floats:
        logs = np.log(np.maximum(class_totals, 1e-18 * class_totals.sum()))
        return np.asarray(logs - logs.mean())

    def curve(self, curvature: Floats, weights: Floats, changes: Floats) -> Floats:
        moves = np.empty_like(changes)
        loops.curve_softmax(curvature, weights, changes, moves)
        return moves

    def own_curvature(self, curvature: Floats, weights: Floats) -> Floats:
        return curvature * (1 - curvature) * weights[:, None]

    def total_curvature(self, curvature: Floats) -> Floats:
        return np.asarray(np.einsum("ik,ik->i", curvature, 1 - curvature))

    def codes(self, targets: Array) -> Ints:
        return np.asarray(targets)

    def class_totals(self, targets: Array, weights: Floats) -> Floats:
        return np.bincount(targets, weights, self.outputs)

    def balanced(self, duals: Floats, targets: Array, excess: Floats) -> Floats | None:
        flows = np.stack([np.bincount(targets, column, self.outputs) for column in duals.T])
        # Each class's flows sum to 0, so one equation is spare, and some positive mix of the classes changes nothing.
        flows[-1] = np.abs(flows).max()
        try:
            cuts, neutral = np.linalg.solve(flows, np.c_[np.append(excess[:-1], 0), np.eye(self.outputs)[-1]]).T
        except np.linalg.LinAlgError:
            return None
        if not (neutral > 0).all():
            return None
        cuts -= neutral * (cuts / neutral).min()
        return duals * (1 - cuts[targets, None]) if cuts.max() <= 1 else None

    def nearest_dual(self, duals: Floats, targets: Array, weights: Floats) -> Floats:
        own = np.arange(len(targets)), targets
        others = np.maximum(duals, 0)
        others[own] = 0
        total = np.einsum("ik->i", others)
        others[own] = -total
        return others * np.divide(weights, total, out=np.ones_like(total), where=total > weights)[:, None]


_TINY = 1e-300


def _binary_entropy(shares: Floats, weights: Floats) -> float:
    return float(weights @ (_entropy(shares) - (1 - shares) * np.log1p(-np.minimum(shares, 1 - 2e-16))))


def _entropy(shares: Floats) -> Floats:
    logs = np.maximum(shares, _TINY)
    np.log(logs, out=logs)
    logs *= shares
    return np.negative(logs, out=logs)
