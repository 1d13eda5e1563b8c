"""A training set as the kernel solver sees it: distinct points, and the two-class problems among them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Floats, Ints
from margrave.errors import InputError
from margrave.estimators.folds import Fold, content_folds
from margrave.estimators.inputs import TrainingSet, require_finite
from margrave.estimators.multiclass import binary_problems
from margrave.matrices.device import to_host
from margrave.problems.kernel.choice import gram_of
from margrave.problems.kernel.dual import UNBOUNDED, Dual, Primal
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.rows import DistinctRows, distinct_rows
from margrave.scoring.kernel import KernelMachine
from margrave.scoring.scorer import Scheme


class KernelTask:
    def __init__(self, data: TrainingSet, scheme: Scheme, precomputed: bool) -> None:
        self.data, self.scheme, self.precomputed = data, scheme, precomputed
        self.X = _square(data) if precomputed else to_host(data.X)
        self.distinct = DistinctRows.unmerged(len(data.rows)) if precomputed else distinct_rows(self.X, data.codes)
        if not np.isfinite(self.distinct.means).all():
            require_finite(self.X)
        self.codes = data.codes[self.distinct.first]
        self.weights = self.distinct.totals(data.weights)
        points = np.arange(len(self.codes))
        # Each problem's points, still in their shuffled order, and their signs.
        self.problems: list[tuple[Ints, Floats]] = []
        for problem in binary_problems(self.codes, len(data.classes), scheme):
            order = np.argsort(points[problem.rows], kind="stable")
            self.problems.append((points[problem.rows][order], problem.signs[order]))

    def gamma(self, setting: str | float) -> float:
        if not isinstance(setting, str):
            return float(setting)
        n_features = self.X.shape[1]
        if setting == "auto":
            return 1 / n_features
        variance = self.distinct.variance(self.data.sample_weights, n_features)
        if 1e-300 < variance < 1e300:
            return 1 / (n_features * variance)
        if self.X.max() == self.X.min():
            return 1.0
        size = "small" if variance < 1 else "large"
        raise InputError(f'The values of X are too {size} for gamma="scale" to be a float. Scale the columns.')

    def gram(self, kernel: Kernel) -> Gram:
        return gram_of(kernel, self.X, self.distinct.first, like=self.data.X)

    def dual(self, problem: tuple[Ints, Floats], C: float, weights: Floats) -> Dual:
        points, signs = problem
        used = weights[points] > 0
        return Dual.at_zero(points[used], signs[used], C * weights[points[used]])

    def calibration_folds(self) -> list[Fold]:
        keys = self.X @ self.data.sample_weights if self.precomputed else self.distinct.point_of.astype(np.float64)
        return content_folds(self.data, keys)

    def coef(self, points: Sequence[Ints], primals: Sequence[Primal]) -> Floats:
        """The layout of `KernelMachine.coef`, with a column for every point."""
        n_classes = len(self.data.classes)
        coef = np.zeros((n_classes - 1 if self.scheme == "ovo" else len(primals), len(self.codes)))
        for output, (own, primal) in enumerate(zip(points, primals, strict=True)):
            if self.scheme == "ovo":
                first, second = self._pairs[output]
                coef[np.where(self.codes[own] == first, second - 1, first), own] = primal.coef
            else:
                coef[output, own] = primal.coef
        return coef

    def machine(self, kernel: Kernel, coef: Floats, intercept: Floats, C: float, weights: Floats) -> KernelMachine:
        """From a `coef` for points to one for rows, whose `weights` are those that it was fitted with."""
        rows, coef = self.distinct.shared_out(coef, min(C, UNBOUNDED), weights)
        order = np.lexsort((rows, self.data.codes[rows]))
        rows = rows[order]
        vectors = np.empty((len(rows), 0)) if self.precomputed else self.X[rows]
        counts = np.bincount(self.data.codes[rows], minlength=len(self.data.classes))
        return KernelMachine(
            kernel, vectors, coef[:, order], intercept, counts, self.scheme == "ovo", self.data.rows[rows]
        )

    @cached_property
    def _pairs(self) -> Ints:
        return np.transpose(np.triu_indices(len(self.data.classes), 1))


def _square(data: TrainingSet) -> Floats:
    if sp.issparse(data.X):
        raise InputError("Sparse precomputed kernels are not supported. Pass a dense matrix.")
    require_finite(data.X)
    if data.X.shape[1] != data.caller_rows:
        raise InputError(
            f"Precomputed matrix must be a square matrix. Input is a {data.caller_rows}x{data.X.shape[1]} matrix."
        )
    matrix = to_host(data.X)
    return matrix if len(data.rows) == data.caller_rows else matrix[:, data.rows]
