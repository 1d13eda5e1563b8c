"""Lower bounds on a linear model's optimum, by weak duality.

For any dual point r that sums to 0 over the rows, the optimum is at least `rows.dual_value(r)` less the conjugate
of the penalty at Xᵀr. Any r gives a true bound; the solvers' task is to find one that gives a tight one.
"""

import numpy as np

from margrave.arrays import Floats
from margrave.problems.linear.loss_loops import ROUNDING
from margrave.problems.linear.losses import Binomial, Loss
from margrave.problems.linear.penalty import Penalty
from margrave.problems.linear.rows import Fit, LocalRows


def dual_bound(
    rows: LocalRows,
    loss: Loss,
    penalty: Penalty,
    coefficients: Floats,
    duals: Floats,
    enough: float,
    rest: tuple[Fit, Floats] | None = None,
) -> float:
    """The bound from `duals`, once they are made feasible. No effort goes into raising it beyond `enough`.

    Where `rows` is a sample, `rest` gives the fit of all rows and the slopes of these. The other rows then keep
    their slopes as their dual values, and need not be visited.
    """
    weights = rows.weights if rows.boost is None else rows.weights / rows.boost
    value, products, replaced = 0.0, np.zeros((1, loss.outputs)), np.zeros((1, loss.outputs))
    if rest is not None:
        fit, replaced = rest
        products = fit.gradient
        value = fit.loss - float(np.vdot(coefficients, products)) - rows.dual_value(loss, replaced, weights)

    duals = loss.nearest_dual(duals, rows.targets, weights)
    if rows.has_intercept:
        balanced = loss.balanced(duals, rows.targets, products[-1] + np.einsum("ik->k", duals - replaced))
        if balanced is None:
            return 0.0
        duals = balanced
    value += rows.dual_value(loss, duals, weights)
    moved, spans = duals if rest is None else duals - replaced, rows.design.output_spans(loss.outputs)
    if not penalty.smooth or len(spans) == 1:
        correlations = (products + rows.design.transposed_times(moved))[:-1]
    else:
        # Without an L1 part or bounds, only each column's norm over the outputs matters.
        parts = (products[:, span] + rows.design.transposed_times(moved[:, span]) for span in spans)
        correlations = np.sqrt(sum(np.einsum("jk,jk->j", part, part) for part in parts))[:-1, None]
    bound = penalty.lower_bound(value, correlations, coefficients[:-1])
    if bound >= enough:
        return bound
    if isinstance(loss, Binomial):
        # Where the model fits every share, the slopes are all rounding error, and the best dual point is 0.
        bound = max(bound, rows.dual_value(loss, np.zeros_like(duals), weights))
    # Without a penalty, or beside huge columns, rounding alone would spoil the bound. Allow for it, at its price.
    noise = rounding_noise(rows, duals)
    price = float((noise * np.abs(coefficients[:-1])).sum())
    return max(bound, penalty.lower_bound(value - price, correlations, coefficients[:-1], noise))


def rounding_noise(rows: LocalRows, duals: Floats) -> Floats:
    """(columns, 1): how large a product of a column with `duals` can be from rounding alone."""
    sizes = np.einsum("ik->i", np.abs(duals)) * (1.0 if rows.boost is None else rows.boost)
    squares = rows.design.moments(sizes)[1]
    # Where a column's rows all have a dual value of 0, its only terms are those that centre it.
    squares = np.where(squares > 0, squares, sizes.sum() * rows.design.centre**2)
    return np.asarray(ROUNDING * np.sqrt(sizes.sum()) * np.sqrt(squares))[:, None]
