"""A Cholesky factor that passes over columns which earlier ones determine."""

from contextlib import suppress

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from margrave.arrays import Bools, Floats, Ints

# A column depends on earlier ones when they leave less than this share of its sum of squares unexplained.
UNEXPLAINED = 1e-11
_NEGLIGIBLE = 1e-5


class Factor:
    """Of a positive semidefinite matrix, on the columns in `order`. All others are held at 0."""

    def __init__(self, matrix: Floats, order: Ints) -> None:
        diagonal = np.diag(matrix)
        self._matrix, self._norms = matrix, np.sqrt(np.where(diagonal > 0, diagonal, 1))
        norms = self._norms[order]
        lower, independent = _skipping_cholesky(matrix[np.ix_(order, order)] / norms / norms[:, None])
        self.kept, self.dependent = order[independent], order[~independent]
        self._lower = lower * self._norms[self.kept, None]

    def solve(self, right: Floats) -> Floats:
        solution = np.zeros(right.shape)
        solution[self.kept] = cho_solve((self._lower, True), right[self.kept], check_finite=False)
        return solution

    def inverse_root(self) -> Floats:
        """R, such that R Rᵀ is the inverse."""
        root = np.zeros((len(self._matrix), len(self.kept)))
        root[self.kept] = solve_triangular(self._lower, np.eye(len(self.kept)), lower=True, check_finite=False).T
        return root

    def log_determinant(self) -> float:
        return float(2 * np.log(np.diag(self._lower)).sum())

    def null_space(self) -> Floats:
        """A vector for each dependent column: that column, less the combination of kept ones that equals it."""
        vectors = -self.solve(self._matrix[:, self.dependent])
        vectors[self.dependent, np.arange(len(self.dependent))] = 1
        sizes = np.abs(vectors) * self._norms[:, None]
        return np.where(sizes > _NEGLIGIBLE * sizes.max(axis=0), vectors, 0)

    def determines(self, functions: Floats) -> Bools:
        """For each row, whether that linear function has the same value at every solution."""
        vectors = self.null_space()
        return np.asarray(
            (np.abs(functions @ vectors) <= _NEGLIGIBLE * (np.abs(functions) @ np.abs(vectors))).all(axis=1)
        )


def _skipping_cholesky(matrix: Floats) -> tuple[Floats, Bools]:
    """For a matrix whose diagonal holds only 1 and 0. LAPACK's pivoting would not keep the columns' order."""
    with suppress(np.linalg.LinAlgError):
        lower = np.linalg.cholesky(matrix)
        if (independent := np.diag(lower) ** 2 > UNEXPLAINED).all():
            return lower, independent
    lower = np.zeros_like(matrix)
    for column in range(len(matrix)):
        remainder = matrix[column:, column] - lower[column:, :column] @ lower[column, :column]
        if remainder[0] > UNEXPLAINED:
            lower[column:, column] = remainder / np.sqrt(remainder[0])
    independent = np.diag(lower) > 0
    return lower[np.ix_(independent, independent)], independent
