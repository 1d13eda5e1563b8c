"""The likelihood of a logistic or softmax model, with the exact information matrix that inference needs.

The first class is the baseline, with a score of 0. A point holds an intercept and then the coefficients, for each
other class in turn. It applies to columns that are centred and scaled here, so that their units cost no accuracy.
"""

from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.errors import InputError
from margrave.matrices.design import Design
from margrave.matrices.matrix import mirrored
from margrave.matrices.storage import as_matrix
from margrave.problems.factor import UNEXPLAINED, Factor
from margrave.problems.linear.hessian import softmax_matrix
from margrave.problems.linear.losses import Logistic
from margrave.runtime.threads import row_ranges

MOST_PARAMETERS = 3000
# A wrong class less likely than this is ruled out. Separated rows then carry no information at all, which is how
# the coefficients that only they could fix are found.
_RULED_OUT = 1e-10
_FAR_FROM_ZERO = 10
_SAMPLED_ROWS, _SAMPLED_ROWS_A_COLUMN, _LEAST_STEP = 1000, 20, 10
_BLOCK_ENTRIES = 1 << 20


@dataclass(frozen=True)
class Local:
    """An objective near one point."""

    point: Floats
    value: float
    gradient: Floats
    curvature: Floats


class Likelihood:
    def __init__(
        self,
        X: Features,
        codes: Ints,
        n_classes: int,
        weights: Floats,
        fit_intercept: bool,
        offsets: Floats | None,
        order: Ints | None = None,
    ) -> None:
        """`offsets` are as in `LocalRows`. The `codes` of two classes may be shares of the second, for counts.

        Of columns that determine each other, the last in `order` is left out.
        """
        self.offsets = offsets if offsets is None or n_classes == 2 else offsets[:, 1:] - offsets[:, :1]
        self.weights, self.outputs, self.size = weights, n_classes - 1, X.shape[1] + 1
        if self.outputs * self.size > MOST_PARAMETERS:
            raise InputError(
                f"Standard errors and Firth's method take at most {MOST_PARAMETERS:,} coefficients, but this model has "
                f"{self.outputs * self.size:,}. Use fewer columns, or a penalty."
            )
        self._observed = (
            np.stack([1 - codes, codes]) if codes.dtype.kind == "f" else codes == np.arange(n_classes)[:, None]
        )
        self._class_totals = self._observed @ self.weights
        self._centre, self._scale = _centre_and_scale(X, fit_intercept)
        self._signs = 2.0 * codes - 1 if n_classes == 2 else None
        # Centring after a product is free, but loses digits on a column that lies far from 0. In a sparse Gram
        # matrix it would also leave rounding error where a constant column should give zeros.
        shift = self._centre * (sp.issparse(X) | (np.abs(self._centre) * self._scale > _FAR_FROM_ZERO))
        matrix = as_matrix(X).shifted(shift) if shift.any() else as_matrix(X)
        self._design = Design(matrix, self._centre - shift, float(fit_intercept))

        order = np.arange(1, self.size) if order is None else order + 1
        self.columns = self._factor_of_columns(np.append(0, order) if fit_intercept else order)
        self.free = (self.size * np.arange(self.outputs)[:, None] + self.columns.kept).ravel()

    def to_model(self) -> Floats:
        """The matrix that turns one class's part of a point into its intercept and coefficients on X."""
        matrix = np.diag(np.append(1, self._scale))
        matrix[0, 1:] = -self._centre * self._scale
        return matrix

    def start(self) -> Floats:
        """The point with no coefficients whose mean score is 0."""
        point = np.zeros((self.outputs, self.size))
        if self.offsets is not None:
            point[:, 0] = -self._design.constant * np.average(self.offsets, axis=0, weights=self.weights)
        return point.ravel()

    def point_of(self, coef: Floats, intercept: Floats) -> Floats:
        """The point with the same scores, and 0 for the columns that are left out."""
        point = np.column_stack([intercept + coef @ self._centre, coef / self._scale])
        return np.ravel(point - point[:, self.columns.dependent] @ self.columns.null_space().T)

    def ordinary(self, point: Floats) -> Local:
        """Minus the log-likelihood."""
        if self._signs is not None:
            return self._two_class(point, self._signs)
        loss, chances = self.loss(point)
        gradient = self._gradient(self._residuals(chances) * self.weights)
        return Local(point, loss, gradient, self.information(chances, self.weights))

    def firth(self, point: Floats) -> Local:
        """Minus the log-likelihood, less half the logarithm of the information's determinant."""
        loss, chances = self.loss(point)
        information = self.information(chances, self.weights)
        factor = Factor(information, self.free)
        if len(factor.dependent):
            return Local(point, np.inf, np.zeros(len(point)), information)
        slopes, leverage = self._determinant_slopes(chances[1:], factor.inverse_root())
        gradient = self._gradient((self._residuals(chances) - slopes / 2) * self.weights)
        # The penalty acts like half a row of each class in every cell, and curves about as much as those rows would.
        added = np.maximum(leverage, 0) * (self.outputs + 1) / (2 * self.outputs)
        curvature = self.information(chances, self.weights * (1 + added))
        return Local(point, loss - factor.log_determinant() / 2, gradient, curvature)

    def loss(self, point: Floats) -> tuple[float, Floats]:
        """Minus the log-likelihood, and the probabilities as (classes, rows)."""
        scores = np.zeros(self._observed.shape)
        scores[1:] = self._design.times(self._for_design(point.reshape(self.outputs, -1).T)).T
        if self.offsets is not None:
            scores[1:] += self.offsets.T
        scores -= scores.max(axis=0)
        chances = np.exp(scores)
        totals = chances.sum(axis=0)
        loss = self.weights @ (np.log(totals) - (scores * self._observed).sum(axis=0))
        chances /= totals
        chances *= (self._observed > 0) | (chances > _RULED_OUT)
        return float(loss), chances

    def null_loss(self) -> float:
        """Of a model with no columns and no offsets."""
        totals = self._class_totals
        if not self._design.constant:
            return float(totals.sum() * np.log(len(totals)))
        return float(totals[totals > 0] @ np.log(totals.sum() / totals[totals > 0]))

    def information(self, chances: Floats, weights: Floats) -> Floats:
        """A sum over pairs of classes, which never subtracts a probability from 1."""
        grams = (np.tril(self._gram(weights * first * second)) for first, second in combinations(chances, 2))
        return mirrored(softmax_matrix(grams, len(chances), self.size, np.float64)[self.size :, self.size :])

    def gradient_spread(self, chances: Floats, weights: Floats) -> Floats:
        """The weighted sum of each row's gradient times its transpose: the middle of a sandwich estimate."""
        residuals = self._residuals(chances)
        blocks = np.zeros((self.outputs, self.size, self.outputs, self.size))
        for first, second in combinations_with_replacement(range(self.outputs), 2):
            products = weights * residuals[first] * residuals[second]
            gram = self._gram(np.maximum(products, 0))
            if first != second:
                gram -= self._gram(np.maximum(-products, 0))
            blocks[first, :, second] = blocks[second, :, first] = gram
        return blocks.reshape(self.outputs * self.size, -1)

    def cluster_spread(self, chances: Floats, clusters: Ints) -> Floats:
        """The same for the sums of the gradients over `clusters`, which are numbered from 0."""
        slopes, design = self._residuals(chances) * self.weights, self._design
        order, ends = np.argsort(clusters, kind="stable"), np.append(0, np.cumsum(np.bincount(clusters)))
        spread = np.zeros((self.outputs * self.size,) * 2)
        for span in row_ranges(len(ends) - 1, _BLOCK_ENTRIES // len(spread)):
            bounds = ends[span.start : span.stop + 1]
            rows = order[bounds[0] : bounds[-1]]
            values, sums = design.matrix.rows(rows).to_array(), []
            for row_slopes in slopes:
                summing = sp.csr_array((row_slopes[rows], np.arange(len(rows)), bounds - bounds[0]))
                totals, products = summing.sum(axis=1)[:, None], summing @ values
                products = products.toarray() if sp.issparse(products) else products
                sums += [design.constant * totals, (products - totals * design.centre) * self._scale]
            gradients = np.hstack(sums)
            spread += gradients.T @ gradients
        return spread

    def _two_class(self, point: Floats, signs: Floats) -> Local:
        """The same as for any number of classes, in one pass with the solvers' loss."""
        curvature = np.empty((len(signs), 1))

        def respond(rows: slice, scores: Floats) -> tuple[float, Floats]:
            if self.offsets is not None:
                scores += self.offsets[rows]
            loss, slopes = Logistic().evaluate(scores, signs[rows], self.weights[rows], curvature[rows])
            if curvature[rows].min() < _RULED_OUT:
                certain = (curvature[rows] < _RULED_OUT) & (np.sign(scores) == signs[rows, None])
                slopes[certain] = curvature[rows][certain] = 0
            return loss, slopes

        loss, product = self._design.sweep(self._for_design(point[:, None]), respond)
        return Local(point, loss, self._from_design(product), self._gram(curvature[:, 0] * self.weights))

    def _determinant_slopes(self, chances: Floats, root: Floats) -> tuple[Floats, Floats]:
        """For each row, per unit of weight: how the log determinant moves with its scores, and its leverage."""
        roots = [self._for_design(part) for part in np.split(root, self.outputs)]
        slopes, leverage = np.empty(chances.shape), np.empty(chances.shape[1])
        for rows in row_ranges(len(leverage), _BLOCK_ENTRIES // max(1, self.outputs * root.shape[1])):
            whitened = np.stack([self._design.rows(rows).times(part) for part in roots])
            p = chances[:, rows]
            mean = np.einsum("ki,kij->ij", p, whitened)
            own, with_mean = np.einsum("kij,kij->ki", whitened, whitened), np.einsum("kij,ij->ki", whitened, mean)
            moves = own - 2 * with_mean
            slopes[:, rows] = p * (moves - (p * moves).sum(axis=0))
            leverage[rows] = (p * (own - with_mean)).sum(axis=0)
        return slopes, leverage

    def _residuals(self, chances: Floats) -> Floats:
        if self.outputs == 1:
            return np.asarray(chances[1:] * self._observed[0] - chances[0] * self._observed[1])
        wrong = chances * ~self._observed
        return np.asarray(wrong[1:] - self._observed[1:] * wrong.sum(axis=0))

    def _gradient(self, slopes: Floats) -> Floats:
        return self._from_design(self._design.transposed_times(np.ascontiguousarray(slopes.T)))

    def _from_design(self, product: Floats) -> Floats:
        return np.ravel(np.vstack([product[-1], product[:-1] * self._scale[:, None]]).T)

    def _for_design(self, columns: Floats) -> Floats:
        return np.vstack([columns[1:] * self._scale[:, None], columns[0]])

    def _gram(self, weights: Floats, rows: Ints | None = None) -> Floats:
        design = self._design if rows is None else self._design.rows(rows)
        return np.roll(mirrored(design.gram(weights, self._scale, np.float64)), 1, axis=(0, 1))

    def _factor_of_columns(self, order: Ints) -> Factor:
        """More rows only add to what other columns leave unexplained, so a sample can prove columns independent."""
        count = len(self.weights)
        if (step := count // max(_SAMPLED_ROWS, _SAMPLED_ROWS_A_COLUMN * self.size)) >= _LEAST_STEP:
            rows = np.arange(0, count, step)
            largest = (self._design.moments(self.weights)[2] + np.abs(self._design.centre)) * self._scale
            most_squares = count * np.append(1, np.minimum(largest, 1e100)) ** 2
            factor = Factor(self._gram(np.ones(len(rows)), rows) - np.diag(UNEXPLAINED * most_squares), order)
            if not len(factor.dependent):
                return factor
        return Factor(self._gram(np.ones(count)), order)


def _centre_and_scale(X: Features, fit_intercept: bool) -> tuple[Floats, Floats]:
    """A median ignores outliers, leaves a sparse column sparse, and turns a constant one into exact zeros."""
    sample = X[:: max(1, X.shape[0] // _SAMPLED_ROWS)]
    sample = np.asarray(sample.toarray() if sp.issparse(sample) else sample, dtype=np.float64)
    centre = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2] * fit_intercept
    reach = np.abs(sample - centre).max(axis=0)
    return centre, 1 / np.where(reach > 0, reach, 1)
