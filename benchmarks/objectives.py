"""Objectives recomputed in float64 from fitted coefficients, with none of Margrave's code."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import logsumexp
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.rows import Row

_TILE_ROWS = 1000
_FLOAT32_SLACK = 1e-5


@dataclass(frozen=True)
class Weights:
    coef: np.ndarray  # (outputs, features), or (features,)
    intercept: np.ndarray | float = 0.0


@dataclass(frozen=True)
class Multipliers:
    support: np.ndarray
    dual_coef: np.ndarray  # in scikit-learn's layout


def objective(row: Row, X, y: np.ndarray, solution: Weights | Multipliers) -> float:
    if isinstance(solution, Multipliers):
        return _rbf_dual(row, X, y, solution)
    return linear_objective(row.model, row.C, X, y, solution)


def linear_objective(model: str, C: float, X, y: np.ndarray, weights: Weights) -> float:
    coef = np.atleast_2d(weights.coef).astype(np.float64)
    scores = X @ coef.T + np.ravel(weights.intercept)
    penalty = np.abs(coef).sum() if model == "l1" else (coef**2).sum() / 2
    return float(C * _losses(model, scores, y).sum() + penalty)


def _losses(model: str, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    if model == "softmax":
        return logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    margins = (2 * y - 1) * scores[:, 0]
    if model in ("l1", "l2"):
        return np.logaddexp(0, -margins)
    return np.maximum(0, 1 - margins) ** (2 if model == "squared" else 1)


def _rbf_dual(row: Row, X: np.ndarray, y: np.ndarray, solution: Multipliers) -> float:
    """NaN where the multipliers break a constraint, since the value then bounds nothing."""
    gamma = 1 / (X.shape[1] * X.var()) if row.gamma == "scale" else row.gamma
    vectors, classes = X[solution.support], y[solution.support]
    dual_coef = solution.dual_coef.astype(np.float64)
    total = 0.0
    for i, j in combinations(range(y.max() + 1), 2):
        signed = dual_coef[j - 1] * (classes == i) + dual_coef[i] * (classes == j)
        if not _feasible(signed * np.where(classes == i, 1, -1), signed, row.C):
            return np.nan
        total += np.abs(signed).sum() - _quadratic_form(vectors[signed != 0], signed[signed != 0], gamma) / 2
    return float(total)


def _feasible(multipliers: np.ndarray, signed: np.ndarray, C: float) -> bool:
    size = np.abs(multipliers).sum()
    one_sign = size - abs(multipliers.sum()) <= _FLOAT32_SLACK * size
    balanced = abs(signed.sum()) <= _FLOAT32_SLACK * size
    return bool(one_sign and balanced and np.abs(multipliers).max() <= C * (1 + _FLOAT32_SLACK))


def _quadratic_form(vectors: np.ndarray, signed: np.ndarray, gamma: float) -> float:
    tiles = (slice(start, start + _TILE_ROWS) for start in range(0, len(vectors), _TILE_ROWS))
    return sum(signed[tile] @ rbf_kernel(vectors[tile], vectors, gamma=gamma) @ signed for tile in tiles)
