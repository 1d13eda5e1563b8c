"""The methods that only large inputs reach. Each must agree with a tighter fit by another method."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from margrave import LinearSVC, LogisticRegression, SeparationWarning
from tests.linear.reference import objective
from tests.linear.test_optimum import MODELS


def words(n, d, n_classes, seed=0):
    """Counts with a few common columns and many rare ones."""
    r = np.random.RandomState(seed)
    columns = (d * r.rand(n * 60) ** 3).astype(int)
    X = sp.csr_array((np.ones(n * 60), (np.repeat(np.arange(n), 60), columns)), shape=(n, d))
    return X, (X @ r.randn(d, n_classes) + 3 * r.gumbel(size=(n, n_classes))).argmax(axis=1)


def assert_proved(model, X, y, weights, tighter):
    ours, best = objective(model, X, y, weights), objective(tighter, X, y, weights)
    assert model.certificate_.converged and tighter.certificate_.converged
    assert model.certificate_.objective == pytest.approx(ours, rel=1e-9)
    assert -tighter.certificate_.gap - 1e-12 <= (ours - best) / ours <= model.certificate_.gap + 1e-12


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("normalised", [True, False])
def test_wide_sparse_agrees_with_dense(name, normalised):
    model, n_classes = MODELS[name]
    X, y = words(700, 2500, n_classes)
    X, weights = normalize(X) if normalised else X, np.random.RandomState(1).choice([0.5, 1, 2], 700)
    model = clone(model).set_params(C=3.0).fit(X, y, sample_weight=weights)
    assert_proved(model, X, y, weights, clone(model).set_params(tol=1e-9).fit(X.toarray(), y, sample_weight=weights))


@pytest.mark.parametrize("name", ["logistic", "softmax", "squared", "hinge"])
def test_two_lanes_of_dual_ascent(name):
    model, n_classes = MODELS[name]
    X, y = words(7000, 9000, n_classes)
    X = normalize(X).astype(np.float32)
    model = clone(model).fit(X, y)
    assert_proved(model, X, y, None, clone(model).set_params(tol=1e-7 if name == "hinge" else 1e-10).fit(X, y))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sp.csr_array, lambda X: X.astype(np.float32)])
def test_sampled_hessians_agree_with_the_exact_fit_of_the_distinct_rows(name, storage):
    model, n_classes = MODELS[name]
    r = np.random.RandomState(2)
    Z = np.c_[r.randn(400, 6).round(2), np.eye(400)[:, :3]]
    y = (Z @ r.randn(9, n_classes) + r.gumbel(size=(400, n_classes))).argmax(axis=1)
    distinct = (Z * [1e4, 1, 1e-2, 1, 1, 1, 1, 1, 1] + [1e8, 0, 0, 50, 0, 0, 0, 0, 0]).astype(np.float32).astype(float)
    counts = np.r_[1, 2, 3, r.randint(50, 300, 397)]
    rows = r.permutation(np.repeat(np.arange(400), counts))
    model = clone(model).fit(storage(distinct[rows]), y[rows])
    exact = clone(model).set_params(tol=1e-10).fit(distinct, y, sample_weight=counts)
    assert_proved(model, distinct, y, counts, exact)
    if name != "softmax-l1":  # With an even number of classes its optimum is not unique.
        np.testing.assert_allclose(
            model.coef_ * Z.std(axis=0).max(), exact.coef_ * Z.std(axis=0).max(), rtol=2e-3, atol=1e-3
        )


@pytest.mark.parametrize("name", ["logistic", "softmax", "squared", "hinge"])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity"), (1e200, "overflow")])
def test_wide_rows_with_an_unusable_value(name, value, cause):
    model, n_classes = MODELS[name]
    X, y = words(7000, 9000, n_classes)
    X.data[5000] = value
    with pytest.raises(ValueError, match=cause):
        clone(model).fit(X, y)


@pytest.mark.parametrize("name", ["logistic", "softmax", "squared"])
def test_wide_rows_beside_a_column_of_timestamps(name):
    model, n_classes = MODELS[name]
    X, y = words(6500, 9000, n_classes)
    X, days = normalize(X), np.random.RandomState(5).randn(6500, 1) + y[:, None]
    model = clone(model).fit(sp.hstack([X, 1.7e9 + 86_400 * days]), y)
    scaled = clone(model).fit(sp.hstack([X, 100 * days]), y)
    assert model.certificate_.objective == pytest.approx(scaled.certificate_.objective, rel=2e-6)


def test_wide_separated_rows_end_with_a_warning():
    X, y = words(6500, 9000, 2)
    with pytest.warns(SeparationWarning):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert model.score(X, y) == 1


def test_a_weak_l1_penalty_on_raw_wide_columns():
    r = np.random.RandomState(6)
    X, y = r.rand(100, 3000) * 500, r.rand(100) < 0.5
    model = LogisticRegression(l1_ratio=1, max_iter=60).fit(X, y)
    assert model.certificate_.converged
    assert np.count_nonzero(model.coef_) < 100


@pytest.mark.parametrize("name", ["logistic", "softmax", "squared", "hinge"])
def test_dual_ascent_cut_short_reports_its_true_objective(name):
    model, n_classes = MODELS[name]
    X, y = words(6500, 9000, n_classes)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = clone(model).set_params(max_iter=2).fit(X, y)
    assert model.certificate_.objective == pytest.approx(objective(model, X, y), rel=1e-9)


def test_many_classes_get_a_factor_each():
    r = np.random.RandomState(3)
    X = r.randn(1500, 130)
    y = (X @ r.randn(130, 10) + 4 * r.gumbel(size=(1500, 10))).argmax(axis=1)
    model = LogisticRegression().fit(X, y)
    assert_proved(model, X, y, None, LogisticRegression(tol=1e-11).fit(X, y))


def test_a_hinge_whose_optimum_ignores_the_columns():
    r = np.random.RandomState(4)
    X, y = r.randn(30_000, 5), r.rand(30_000) < 0.05
    model = LinearSVC(loss="hinge").fit(X, y)
    assert model.certificate_.objective == pytest.approx(2 * y.sum(), rel=1e-4)
