"""A matrix as the solvers see it: centred, with a last column for the intercept, and multiplied on all cores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.matrices.matrix import Matrix
from margrave.runtime.threads import row_ranges, run_all

_SPAN_ENTRIES, _FEWEST_OUTPUTS = 1 << 18, 4

# Given a block's row range and scores: a number to add up, and the row values for the transposed product.
Response = Callable[[slice, Floats], tuple[float, Floats]]


@dataclass(frozen=True)
class Design:
    """[X - centre, constant], never formed. Coefficients are (columns + 1, outputs), with the intercept last."""

    matrix: Matrix
    centre: Floats
    constant: float  # 1, or 0 where the model has no intercept

    def sweep(self, coefficients: Floats, respond: Response) -> tuple[float, Floats]:
        """Both products in one pass: each block is multiplied back while it is still in cache."""
        coef, intercept = coefficients[:-1], self.intercept(coefficients)

        def sweep_block(item: tuple[slice, Matrix]) -> tuple[float, Floats, Floats]:
            block = item[1].packed()
            scores = block.times(coef)
            scores += intercept
            value, row_values = respond(item[0], scores)
            return value, block.transposed_times(row_values), _column_sums(row_values)

        values, products, sums = zip(*run_all(sweep_block, self.matrix.blocks), strict=True)
        return sum(values), self._centred(products, sums)

    def times(self, coefficients: Floats) -> Floats:
        coef = coefficients[:-1]
        scores = _joined(run_all(lambda item: item[1].times(coef), self.matrix.blocks))
        scores += self.intercept(coefficients)
        return scores

    def transposed_times(self, row_values: Floats) -> Floats:
        products = run_all(lambda item: item[1].transposed_times(row_values[item[0]]), self.matrix.blocks)
        return self._centred(products, [_column_sums(row_values)])

    def output_spans(self, outputs: int) -> list[slice]:
        """Outputs to take together, so that coefficients for all of a wide softmax's need not be copied at once."""
        return row_ranges(outputs, max(_FEWEST_OUTPUTS, _SPAN_ENTRIES // len(self.centre)))

    def moments(self, weights: Floats) -> Floats:
        """`Matrix.moments`, of the columns before centring."""
        return merged_moments(run_all(lambda item: item[1].moments(weights[item[0]]), self.matrix.blocks))

    def distances(self, column_weights: Floats) -> Floats:
        return _joined(run_all(lambda item: item[1].distances(self.centre, column_weights), self.matrix.blocks))

    def diagonal_shares(self, weights: Floats) -> Floats:
        """Each row's share of each column's sum of squares under each of (rows, outputs) weights, added up."""
        blocks = self.matrix.blocks
        sums = reduce(_accumulate, run_all(lambda item: item[1].squared().transposed_times(weights[item[0]]), blocks))
        inverse = reciprocals(sums)
        return _joined(
            run_all(lambda item: np.einsum("ik,ik->i", item[1].squared().times(inverse), weights[item[0]]), blocks)
        )

    def gram(self, weights: Floats, scale: Floats, dtype: Any) -> Floats:
        """The lower triangle of the weighted Gram matrix, with the columns before the last times `scale`."""
        gram = self.matrix.gram(weights, self.centre, scale, dtype)
        if not self.constant:
            gram[-1] = 0
        return gram

    def to_array(self) -> Floats:
        """Formed after all, for tiny problems."""
        values, array = self.matrix.to_array(), np.empty((self.matrix.shape[0], len(self.centre) + 1))
        np.subtract(values if isinstance(values, np.ndarray) else values.toarray(), self.centre, out=array[:, :-1])
        array[:, -1] = self.constant
        return array

    def intercept(self, coefficients: Floats) -> Floats:
        """The intercept that goes with the columns before centring."""
        return self.constant * coefficients[-1] - self.centre @ coefficients[:-1]

    def rows(self, index: Ints | slice) -> Design:
        return replace(self, matrix=self.matrix.rows(index))

    def columns(self, index: Ints) -> Design:
        return Design(self.matrix.columns(index), self.centre[index], self.constant)

    def _centred(self, products: Any, sums: Any) -> Floats:
        product, total = reduce(_accumulate, products), reduce(np.add, sums)
        centred = np.empty((len(product) + 1, len(total)))
        np.multiply(self.centre[:, None], -total, out=centred[:-1])
        centred[:-1] += product
        centred[-1] = self.constant * total
        return centred


def merged_moments(parts: list[Floats]) -> Floats:
    total = np.array(parts[0], order="C")
    for part in parts[1:]:
        total[:2] += part[:2]
        np.maximum(total[2], part[2], out=total[2])
    return total


def reciprocals(values: Floats) -> Floats:
    """0 where there is none."""
    return np.asarray(np.divide(1, values, out=np.zeros(values.shape), where=values > 1e-290))


def _accumulate(total: Floats, part: Floats) -> Floats:
    return np.add(total, part, out=total)


def _column_sums(row_values: Floats) -> Floats:
    return np.einsum("ik->k", row_values)


def _joined(parts: list[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
