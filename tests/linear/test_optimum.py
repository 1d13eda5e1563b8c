"""Every loss and penalty against CVXPY, on badly scaled problems."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from margrave import LinearSVC, LogisticRegression
from tests.linear.reference import objective, solved_by_cvxpy

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")

MODELS = {
    "logistic": (LogisticRegression(), 2),
    "logistic-l1": (LogisticRegression(l1_ratio=1), 2),
    "logistic-elastic": (LogisticRegression(l1_ratio=0.5), 2),
    "softmax": (LogisticRegression(), 3),
    "softmax-l1": (LogisticRegression(l1_ratio=1), 4),
    "softmax-elastic": (LogisticRegression(l1_ratio=0.3), 3),
    "squared": (LinearSVC(), 2),
    "squared-l1": (LinearSVC(penalty="l1"), 2),
    "hinge": (LinearSVC(loss="hinge"), 2),
}


def badly_scaled(seed, n_classes, n=None, d=None):
    r = np.random.RandomState(seed)
    n, d = n or r.randint(12, 80), d or r.randint(1, 9)
    Z = r.randn(n, d) * (r.rand(n, d) < r.choice([0.3, 1.0], d))
    y = (Z @ r.randn(d, n_classes) + r.gumbel(size=(n, n_classes))).argmax(axis=1)
    y[:n_classes] = np.arange(n_classes)
    X = (Z + r.choice([0, 0, 30, 1e4], d)) * 10.0 ** r.randint(-4, 6, d)
    if r.rand() < 0.3:
        X = np.c_[X, X[:, 0]]
    return X, y, r.choice([1, 1, 0.2, 5], n)


def assert_optimal(model, X, y, weights):
    certificate, ours = model.certificate_, objective(model, X, y, weights)
    theirs = objective(solved_by_cvxpy(model, X, y, weights), X, y, weights)
    assert certificate.objective == pytest.approx(ours, rel=1e-8)
    assert (ours - theirs) / ours <= certificate.gap + 1e-9
    return (ours - theirs) / ours


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    power=st.integers(-3, 3),
    sparse=st.booleans(),
    intercept=st.sampled_from([True, True, False]),
)
def test_the_optimum_is_reached_and_the_gap_is_a_true_bound(name, seed, power, sparse, intercept):
    model, n_classes = MODELS[name]
    X, y, weights = badly_scaled(seed, n_classes)
    model = clone(model).set_params(C=10.0**power, fit_intercept=intercept)
    model.fit(sp.csr_array(X) if sparse else X, y, sample_weight=weights)
    assert model.certificate_.converged
    assert assert_optimal(model, X, y, weights) <= (1e-4 if name == "hinge" else 1e-6)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("tol", [0.3, 1e-2])
def test_a_loose_gap_is_a_true_bound_too(name, tol):
    model, n_classes = MODELS[name]
    X, y, weights = badly_scaled(3, n_classes, 200, 5)
    model = clone(model).set_params(tol=tol).fit(X, y, sample_weight=weights)
    assert assert_optimal(model, X, y, weights) <= tol


@pytest.mark.parametrize("name", MODELS)
def test_a_fit_cut_short_says_so(name):
    model, n_classes = MODELS[name]
    X, y, weights = badly_scaled(4, n_classes, 200, 5)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = clone(model).set_params(max_iter=2).fit(X, y, sample_weight=weights)
    assert not model.certificate_.converged
    assert len(model.loss_curve_) == 2
    assert_optimal(model, X, y, weights)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_no_penalty(n_classes):
    X, y, weights = badly_scaled(5, n_classes, 300, 4)
    model = LogisticRegression(C=np.inf).fit(X, y, sample_weight=weights)
    assert model.certificate_.converged
    assert assert_optimal(model, X, y, weights) <= 1e-6


@pytest.mark.parametrize("name", MODELS)
def test_more_columns_than_rows(name):
    model, n_classes = MODELS[name]
    r = np.random.RandomState(6)
    X, y = r.randn(24, 420) * r.choice([1, 1, 1, 20], 420) + 3, np.arange(24) % n_classes
    model = clone(model).fit(X, y)
    assert model.certificate_.converged
    assert assert_optimal(model, X, y, np.ones(24)) <= 1e-6


def test_l1_zeros_are_exact():
    r = np.random.RandomState(7)
    X = r.randn(300, 30)
    y = X[:, 0] - X[:, 1] + r.randn(300) > 0
    model = LogisticRegression(C=0.05, l1_ratio=1).fit(X, y)
    rival = solved_by_cvxpy(model, X, y, np.ones(300))
    assert np.array_equal(model.coef_ != 0, np.abs(rival.coef_) > 1e-7)
    assert 2 <= np.count_nonzero(model.coef_) < 10
