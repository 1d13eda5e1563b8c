"""Multiclass schemes, warm starts, paths and gradient descent."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from margrave import LinearSVC, LogisticRegression
from tests.linear.reference import V, drawn

IRIS = load_iris(return_X_y=True)


def test_one_against_the_rest_is_a_binary_fit_for_each_class():
    X, y = IRIS
    model = LogisticRegression(multi_class="ovr").fit(X, y)
    parts = [LogisticRegression().fit(X, y == k) for k in range(3)]
    chances = np.stack([part.predict_proba(X)[:, 1] for part in parts], axis=1)
    np.testing.assert_allclose(model.predict_proba(X), chances / chances.sum(axis=1, keepdims=True), atol=1e-9)
    assert model.certificate_.objective == pytest.approx(sum(part.certificate_.objective for part in parts))


def test_a_matrix_of_labels_fits_each_one():
    X, y = IRIS
    labels = np.c_[y == 0, y != 1, X[:, 1] > 3, np.zeros(150)].astype(int)
    model = LogisticRegression().fit(X, labels)
    np.testing.assert_allclose(model.coef_[1], LogisticRegression().fit(X, labels[:, 1]).coef_[0], rtol=1e-6)
    assert np.array_equal(model.predict(X), model.predict_proba(X) > 0.5)
    assert model.predict_proba(X)[:, 3].max() < 1e-9


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_one_against_one_is_a_binary_fit_for_each_pair(loss):
    X, y = IRIS
    model = LinearSVC(loss=loss, multi_class="ovo", probability=True).fit(X, y)
    pair = LinearSVC(loss=loss).fit(X[y > 0], y[y > 0] == 1)
    np.testing.assert_allclose(model.coef_[2], pair.coef_[0], rtol=1e-3)
    assert model.margin_[2] == pytest.approx(2 / np.linalg.norm(pair.coef_), rel=1e-3)
    assert set(pair.support_ + 50) <= set(model.support_)
    assert np.array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("n", [200, 30_000])
def test_support_vectors_are_the_rows_on_or_inside_the_margin(n):
    X, y = drawn(1, n, V)
    model = LinearSVC(loss="hinge").fit(X, y)
    margins = (2 * y - 1) * model.decision_function(X)
    assert set(np.flatnonzero(margins < 1 - 1e-3)) <= set(model.support_) <= set(np.flatnonzero(margins < 1 + 1e-3))
    np.testing.assert_allclose(model.slack(X, y), np.maximum(0, 1 - margins))


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_warm_start_saves_steps(l1_ratio):
    model = LogisticRegression(warm_start=True, l1_ratio=l1_ratio).fit(*IRIS)
    cold = model.n_iter_[0]
    assert model.fit(*IRIS).n_iter_[0] <= 2 < cold
    assert model.fit(IRIS[0][:100], IRIS[1][:100]).coef_.shape == (1, 4)


def test_a_path_is_the_fit_at_each_C():
    X, y = drawn(2, 200, np.r_[V, np.zeros(20)])
    Cs = np.logspace(-2, 1, 7)
    coefs, intercepts, certificates = LogisticRegression(l1_ratio=1).path(X, y, Cs)
    for C, coef, intercept, certificate in zip(Cs, coefs, intercepts, certificates, strict=True):
        alone = LogisticRegression(C=C, l1_ratio=1).fit(X, y)
        np.testing.assert_allclose(np.c_[coef, intercept], np.c_[alone.coef_, alone.intercept_], atol=1e-3)
        assert certificate.converged


def test_gradient_descent_takes_the_textbook_steps():
    X, y = drawn(3, 100, V)
    X += 1
    w, b, curve = np.zeros(3), 0.0, []
    for _ in range(21):
        last = np.r_[w, b]
        curve.append(np.logaddexp(0, (1 - 2 * y) * (X @ w + b)).mean())
        errors = expit(X @ w + b) - y
        w, b = w - 0.3 * X.T @ errors / 100, b - 0.3 * errors.mean()
    with pytest.warns(ConvergenceWarning, match="after 20 steps"):
        model = LogisticRegression(C=np.inf, solver="gd", learning_rate=0.3, max_iter=20).fit(X, y)
    np.testing.assert_allclose(model.loss_curve_, curve)
    np.testing.assert_allclose(np.r_[model.coef_[0], model.intercept_], last)
    assert model.n_iter_.tolist() == [20]


@pytest.mark.parametrize(("steps", "coef"), [(0, 0.0), (1, 0.5 * (2 * 0.5 + 1 * 0.5) / 2)])
def test_max_iter_counts_the_steps_of_gradient_descent(steps, coef):
    with pytest.warns(ConvergenceWarning):
        model = LogisticRegression(solver="gd", learning_rate=0.5, max_iter=steps).fit([[-1], [2]], [0, 1])
    assert model.coef_[0, 0] == pytest.approx(coef)


@pytest.mark.parametrize("options", [{}, {"solver": "sag"}, {"solver": "gd", "firth": True}])
def test_a_learning_rate_is_never_ignored(options):
    with pytest.raises(ValueError, match="learning_rate needs"):
        LogisticRegression(learning_rate=0.1, **options).fit(*IRIS)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_gradient_descent_reaches_the_optimum(l1_ratio):
    X, y = drawn(3, 100, V)
    model = LogisticRegression(solver="gd", l1_ratio=l1_ratio).fit(X, y)
    exact = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    assert model.certificate_.objective == pytest.approx(exact.certificate_.objective, rel=1e-6)


@pytest.mark.parametrize("rate", [30, 1e4])
def test_a_learning_rate_too_large_is_named(rate):
    with pytest.warns(ConvergenceWarning, match="too large"):
        model = LogisticRegression(solver="gd", learning_rate=rate).fit(*drawn(3, 100, V))
    assert np.isfinite(model.coef_).all()
    assert max(np.diff(model.loss_curve_)) > 0


def test_verbose_shows_progress(capsys):
    LogisticRegression(verbose=1).fit(*IRIS)
    assert "LogisticRegression: step 1, objective" in capsys.readouterr().err


@pytest.mark.parametrize(("alpha", "C"), [(4.0, 0.25), (0, np.inf)])
def test_alpha_is_one_over_C(alpha, C):
    X, y = drawn(0, 200, V)
    np.testing.assert_array_equal(
        LogisticRegression(alpha=alpha).fit(X, y).coef_, LogisticRegression(C=C).fit(X, y).coef_
    )
    with pytest.raises(ValueError, match="not both"):
        LogisticRegression(alpha=alpha, C=C).fit(X, y)
