"""A training set as the kernel solver sees it: distinct points, and the two-class problems among them."""

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.errors import InputError
from margrave.estimators.folds import Fold, content_folds
from margrave.estimators.inputs import TrainingSet, require_finite
from margrave.problems.kernel.choice import gram_of
from margrave.problems.kernel.dual import Dual, Duals
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.rows import DistinctRows, distinct_rows
from margrave.scoring.kernel import KernelMachine, pair_outputs
from margrave.scoring.scorer import Scheme


class KernelTask:
    """A table is `KernelMachine.coef` with a column for every point. Each cell is one point in one problem."""

    def __init__(self, data: TrainingSet, scheme: Scheme, precomputed: bool) -> None:
        self.data, self.scheme, self.precomputed = data, scheme, precomputed
        self.X = _square(data) if precomputed else data.on_host()
        self.distinct = DistinctRows.unmerged(len(data.rows)) if precomputed else distinct_rows(self.X, data.codes)
        if not np.isfinite(self.distinct.means).all():
            require_finite(self.X)
        self.codes = data.codes[self.distinct.first]
        self.weights = self.distinct.totals(data.weights)
        outputs, signs = cells(self.codes, len(data.classes), scheme)
        self.n_lines, self.n_problems = outputs.shape[1], int(outputs.max()) + 1
        # By problem, and within each in the points' own shuffled order.
        self._order = np.argsort(outputs.ravel(), kind="stable")
        self._points, self._signs = self._order // self.n_lines, signs.ravel()[self._order]
        self._outputs = outputs.ravel()[self._order]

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
        return gram_of(kernel, self.X if self.precomputed else self.data.X, self.distinct.first)

    def calibration_folds(self) -> list[Fold]:
        keys = self.X @ self.data.sample_weights if self.precomputed else self.distinct.point_of.astype(np.float64)
        return content_folds(self.data, keys)

    def duals(self, weights: Floats, C: float) -> Duals:
        """Every problem, for each row of (sets, points) `weights` in turn. Points of weight 0 are left out."""
        sets, used = np.nonzero(weights[:, self._points])
        points = self._points[used]
        starts = np.searchsorted(
            sets * self.n_problems + self._outputs[used], np.arange(len(weights) * self.n_problems + 1)
        )
        return Duals(Dual.at_zero(points, self._signs[used], C * weights[sets, points]), starts)

    def tables(self, weights: Floats, coef: Floats) -> Floats:
        """(sets, lines, points), from coefficients laid out like the `duals` for those weights."""
        sets, used = np.nonzero(weights[:, self._points])
        tables = np.zeros((len(weights), len(self._order)))
        tables[sets, self._order[used]] = coef
        return tables.reshape(len(weights), -1, self.n_lines).transpose(0, 2, 1)

    def machine(self, kernel: Kernel, table: Floats, intercept: Floats, C: float, weights: Floats) -> KernelMachine:
        """From a table for points to one for rows, whose `weights` are those that it was fitted with."""
        rows, coef = self.distinct.shared_out(table, C, weights)
        return machine_of_rows(self.data, self.scheme, kernel, self.X, rows, coef, intercept)


def machine_of_rows(
    data: TrainingSet, scheme: Scheme, kernel: Kernel, X: Features, rows: Ints, coef: Floats, intercept: Floats
) -> KernelMachine:
    """Puts the supporting `rows`, and their columns of `coef`, in LIBSVM's order."""
    order = np.argsort(data.codes[rows] * len(data.rows) + rows)
    rows, coef = rows[order], np.ascontiguousarray(coef[:, order])
    vectors = np.empty((len(rows), 0)) if kernel.name == "precomputed" else X[rows]
    counts = np.bincount(data.codes[rows], minlength=len(data.classes))
    return KernelMachine(kernel, vectors, coef, intercept, counts, scheme == "ovo", data.rows[rows])


def cells(codes: Ints, n_classes: int, scheme: Scheme) -> tuple[Ints, Floats]:
    """(points, lines): the problem that each cell belongs to, and the point's sign in it."""
    if scheme == "ovo":
        outputs, positive = pair_outputs(n_classes)[codes], np.arange(n_classes - 1) >= codes[:, None]
    else:
        favoured = np.arange(n_classes) if scheme == "ovr" else np.array([1])
        outputs, positive = np.tile(np.arange(len(favoured)), (len(codes), 1)), codes[:, None] == favoured
    return outputs, 2.0 * positive - 1.0


def _square(data: TrainingSet) -> Floats:
    if sp.issparse(data.X):
        raise InputError("Sparse precomputed kernels are not supported. Pass a dense matrix.")
    require_finite(data.X)
    if data.X.shape[1] != data.caller_rows:
        raise InputError(
            f"Precomputed matrix must be a square matrix. Input is a {data.caller_rows}x{data.X.shape[1]} matrix."
        )
    matrix = data.on_host()
    return matrix if len(data.rows) == data.caller_rows else matrix[:, data.rows]
