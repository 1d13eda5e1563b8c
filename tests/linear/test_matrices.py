"""One set of checks for every kind of matrix."""

import array_api_strict as xp
import numpy as np
import pytest
import scipy.sparse as sp

from margrave.matrices.column_store import ColumnStore
from margrave.matrices.storage import as_matrix

KINDS = {
    "dense": np.asarray,
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "sparse": sp.csr_array,
    "device": lambda X: xp.asarray(X, device=xp.Device("device1")),
}
ROWS, COLUMNS, SHIFT = np.array([7, 3, 3, 20, 11]), np.array([1, 4, 5]), np.arange(40.0) * (np.arange(40) % 12 == 4)
VIEWS = {
    "whole": (lambda matrix: matrix, lambda X: X),
    "rows": (lambda matrix: matrix.rows(ROWS).rows(slice(1, 5)), lambda X: X[ROWS[1:]]),
    "no rows": (lambda matrix: matrix.rows(ROWS[:0]), lambda X: X[:0]),
    "columns": (lambda matrix: matrix.rows(ROWS).columns(COLUMNS), lambda X: X[ROWS][:, COLUMNS]),
    "shifted": (lambda matrix: matrix.shifted(SHIFT), lambda X: X - SHIFT),
    "shifted columns": (
        lambda matrix: matrix.shifted(SHIFT).columns(COLUMNS).packed(),
        lambda X: (X - SHIFT)[:, COLUMNS],
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("density", [0.1, 1])
def test_a_matrix_agrees_with_numpy(kind, view, density):
    r = np.random.RandomState(0)
    X = r.randint(-8, 8, (200, 40)) / 4 * (r.rand(200, 40) < density)
    matrix, X = VIEWS[view][0](as_matrix(KINDS[kind](X))), VIEWS[view][1](X)
    (n, d), close = X.shape, lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=1e-10)
    weights, centre, scale = r.rand(n), r.randn(d), r.rand(d)
    assert matrix.shape == X.shape
    close(sp.csr_array(matrix.to_array()).toarray(), X)
    for outputs in (1, 3, 9):
        coef, values = r.randn(d, outputs), r.randn(n, outputs)
        close(matrix.times(coef), X @ coef)
        close(matrix.transposed_times(values), X.T @ values)
    close(matrix.moments(weights), [weights @ X, weights @ X**2, np.abs(X).max(axis=0, initial=0)])
    close(matrix.squared().times(scale[:, None])[:, 0], X**2 @ scale)
    close(matrix.distances(centre, scale), (X - centre) ** 2 @ scale)
    Z = np.c_[(X - centre) * scale, np.ones(n)]
    close(matrix.gram(weights, centre, scale, np.float64), np.tril(Z.T * weights @ Z))
    if n:
        close(matrix.row_gram(scale), (X * scale) @ (X * scale).T)


def test_a_column_store_keeps_its_columns_as_it_grows():
    r = np.random.RandomState(1)
    X = r.randn(3000, 200) * (r.rand(3000, 200) < 0.2)
    store = ColumnStore(as_matrix(sp.csr_array(X)), np.float64)
    for size in (2, 3, 5, 60, 70, 200):
        index = np.sort(r.choice(200, size, replace=False))
        store.add(index)
        assert not store.lacks(index)
        np.testing.assert_array_equal(store.transposed(index).times(np.eye(3000, 40)), X[:40, index].T)
