"""The second derivative of a linear model's objective, on some rows in this process."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.problems.linear.losses import Loss
from margrave.problems.linear.rows import LocalRows
from margrave.runtime.threads import run_all


@dataclass(frozen=True)
class Hessian:
    rows: LocalRows
    loss: Loss
    curvature: Floats
    ridge: Floats | float  # (columns, 1), or one for all

    def times(self, direction: Floats) -> Floats:
        curvature, weights = self.curvature, self.rows.weights
        _, product = self.rows.design.sweep(
            direction, lambda span, changes: (0.0, self.loss.curve(curvature[span], weights[span], changes))
        )
        product[:-1] += self.ridge * direction[:-1]
        return product

    def on_columns(self, index: Ints) -> Hessian:
        ridge = self.ridge[index] if isinstance(self.ridge, np.ndarray) else self.ridge
        return replace(self, rows=self.rows.with_columns(index), ridge=ridge)

    def own_weights(self) -> Floats:
        """(outputs, rows): the row weights of each output's own block."""
        return np.ascontiguousarray(self.loss.own_curvature(self.curvature, self.rows.weights).T)

    def moments(self) -> tuple[Floats, Floats]:
        """Under those weights: (2, columns, outputs) sums and sums of squares, and each output's total weight."""
        weights = self.own_weights()
        return np.stack([self.rows.design.moments(own)[:2] for own in weights], axis=2), weights.sum(axis=1)

    def units(self) -> tuple[float, Floats]:
        """A row weight and a scale for each column, in which the matrix has entries near 1 and fits in float32."""
        assert self.rows.frame is not None
        weight = float(self.loss.total_curvature(self.curvature) @ self.rows.weights) / self.loss.outputs
        weight = max(weight, 1e-30 * self.rows.frame.total_weight)
        spread = self.rows.frame.scales.variance + np.ravel(self.ridge) / weight
        return weight, 1 / np.sqrt(np.where(spread > 0, spread, 1.0))

    def matrix(self, dtype: Any, rows_each: float = np.inf) -> tuple[Floats, Floats]:
        """(lower triangle of G, s), where the Hessian is G / s sᵀ. Coefficients are listed output by output.

        For softmax, each pair of classes uses only the `rows_each` rows that matter most to it.
        """
        weight, scale = self.units()
        outputs, size = self.loss.outputs, len(scale) + 1
        if outputs == 1:
            matrix = self.rows.design.gram(self.curvature[:, 0] * self.rows.weights / weight, scale, dtype)
        else:
            pairs = list(combinations(range(outputs), 2))
            chances = np.ascontiguousarray(self.curvature.T)
            grams = run_all(
                lambda pair: self.gram(chances[pair[0]] * chances[pair[1]] / weight, scale, dtype, rows_each), pairs
            )
            matrix = softmax_matrix(grams, outputs, size, dtype)
        ridges, scales = np.zeros((2, outputs, size))
        ridges[:, :-1] = np.ravel(self.ridge) / weight * scale * scale
        scales[:, :-1], scales[:, -1] = scale, 1
        matrix.reshape(-1)[:: len(matrix) + 1] += ridges.reshape(-1)
        return matrix, scales.reshape(-1) / np.sqrt(weight)

    def gram(self, curvature: Floats, scale: Floats, dtype: Any, size: float) -> Floats:
        """The Gram matrix for these (rows,) curvatures, estimated from about `size` of the rows."""
        rows = self.rows
        if rows.count <= 1.5 * size:
            return rows.design.gram(curvature * rows.weights, scale, dtype)
        # By the root, since in some directions the rows with little curvature are all there is.
        sample, index = rows.drawn(np.sqrt(curvature), size)
        return sample.design.gram(curvature[index] * sample.weights, scale, dtype)


def softmax_matrix(grams: Iterable[Floats], outputs: int, size: int, dtype: Any) -> Floats:
    """The lower triangle of a softmax Hessian, from that of the Gram matrix of each pair of classes in order."""
    blocks = np.zeros((outputs, size, outputs, size), dtype)
    for (first, second), gram in zip(combinations(range(outputs), 2), grams, strict=True):
        blocks[first, :, first] += gram
        blocks[second, :, second] += gram
        blocks[second, :, first] = -gram - gram.T
        np.fill_diagonal(blocks[second, :, first], -gram.diagonal())
    return blocks.reshape(outputs * size, -1)
