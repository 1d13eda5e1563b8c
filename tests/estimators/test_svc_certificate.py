"""The objective is that of the returned model, and the gap is never less than the true one."""

import lzma
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning

from margrave import SVC, NotSeparableError
from tests.kernel_oracle import kernel_matrix, model_kernel, objectives, optimum, rings


def assert_proved(model, X, y, weights=1.0, tolerance=1e-4):
    """Weak duality, recomputed in float64, confirms the certificate without another solver."""
    primal, dual = objectives(model, X, y, weights)
    certificate, coef = model.certificate_, model.dual_coef_[0]
    assert certificate.converged and certificate.gap <= tolerance
    assert abs(coef.sum()) <= 1e-9 * np.abs(coef).sum()
    assert (np.abs(coef) <= model.C * np.broadcast_to(weights, len(y))[model.support_]).all()
    assert certificate.objective == pytest.approx(primal, rel=1e-6)
    assert max(primal, certificate.objective) - dual <= (certificate.gap + 1e-9) * primal


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    kernel=st.sampled_from(["rbf", "poly", "linear", "precomputed"]),
    log_C=st.integers(-3, 4),
    max_iter=st.sampled_from([-1, -1, 1, 2]),
)
def test_the_gap_bounds_the_distance_to_clarabels_optimum(seed, kernel, log_C, max_iter):
    random = np.random.RandomState(seed)
    Z = random.randn(40, 3)
    y = np.append(Z[2:, 0] * Z[2:, 1] + Z[2:, 2] + random.randn(38) > 0, [0, 1])
    X = (Z + random.randn(3)) * 10 ** random.uniform(-2, 2, 3)
    weights = 10 ** random.uniform(-1, 1, 40)
    model = SVC(kernel=kernel, C=10.0**log_C, coef0=1, max_iter=max_iter)
    K = kernel_matrix(X, X, gamma=1 / X.var())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if max_iter > 0 else "error", ConvergenceWarning)
        model.fit(K if kernel == "precomputed" else X, y, weights)
    best = optimum(K if kernel == "precomputed" else model_kernel(model, X, X), 2.0 * y - 1, model.C * weights)

    certificate = model.certificate_
    assert -1e-6 <= (certificate.objective - best) / certificate.objective <= certificate.gap + 1e-6
    assert max_iter > 0 or certificate.gap <= 1e-4


@pytest.mark.parametrize(
    ("rows", "features", "options"),
    [
        (3000, 2, {}),
        (7000, 2, {"C": 0.3}),
        (3000, 2, {"C": 1e5}),
        (2000, 6, {"C": 1000}),
        (2000, 2, {"C": 1e-4}),
        (2000, 80, {"C": 10}),
        (2000, 80, {"C": 0.5}),
        (1500, 80, {"C": 100, "gamma": 0.1}),
        (2000, 3, {"kernel": "poly", "coef0": 1, "C": 1000}),
        (2000, 4, {"gamma": 1e-4, "C": 1e6}),
        (2000, 4, {"gamma": 1e6}),
        (2000, 4, {"tol": 1e-9}),
        (400, 2, {"C": 1e8}),
    ],
)
def test_defaults_prove_the_optimum(rows, features, options):
    X, y = rings(rows, features)
    weights = np.random.RandomState(1).uniform(0.5, 2, rows)
    assert_proved(SVC(**options).fit(X, y, weights), X, y, weights, options.get("tol", 1e-4))


def test_raw_columns_with_an_outlier():
    Z, y = rings(2000, 3)
    X = Z * (2e4, 12, 0.5) + (6e4, 45, 1)
    X[0, 0] = -999_999_999
    for gamma in ("scale", 1e-8, 0.01):
        assert_proved(SVC(gamma=gamma, C=10).fit(X, y), X, y)


def test_wide_rows_with_few_support_vectors():
    X = np.random.RandomState(0).randn(6000, 80) / 8
    X[:, :2] *= 24
    y = X[:, 0] > np.sin(X[:, 1])
    for C in (0.1, 30):
        assert_proved(SVC(C=C).fit(X, y), X, y)


def test_sparse_text():
    X = sp.random_array((1200, 3000), density=0.02, format="csr", rng=0)
    y = X[:, :1500].sum(axis=1) > X[:, 1500:].sum(axis=1)
    model = SVC().fit(X, y)
    assert sp.issparse(model.support_vectors_)
    assert_proved(model, X, y)


@pytest.mark.parametrize("rows", [200, 3000])
def test_stopping_early_warns_and_still_tells_the_truth(rows):
    X, y = rings(rows)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = SVC(C=10, max_iter=2).fit(X, y)
    primal, dual = objectives(model, X, y)
    assert (model.fit_status_, model.n_iter_.tolist(), len(model.loss_curve_)) == (1, [2], 2)
    assert model.certificate_.objective == pytest.approx(primal, rel=1e-6)
    assert model.certificate_.gap >= (primal - dual) / primal - 1e-9


@pytest.mark.parametrize("rows", [200, 2000])
@pytest.mark.parametrize("C", [np.inf, 1e12])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_hard_margin(rows, C, kernel):
    X, y = rings(rows, noise=0)
    model = SVC(kernel=kernel, degree=2, C=C).fit(X, y)
    assert_proved(model, X, y)
    assert model.slack(X, y).max() == 0
    assert np.abs(model.signed_distance(X)).min() == pytest.approx(model.margin_ / 2, rel=1e-4)


@pytest.mark.parametrize("rows", [200, 6000])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_no_hard_margin(rows, kernel):
    X, y = rings(rows)
    if kernel == "rbf":
        X[1], y[1] = X[0], 1 - y[0]
    with pytest.raises(NotSeparableError):
        SVC(kernel=kernel, C=np.inf).fit(X, y)


@pytest.mark.parametrize("rows", [200, 2000])
def test_a_C_beyond_float64_ends_with_a_warning(rows):
    with pytest.warns(ConvergenceWarning, match="lower C"):
        model = SVC(kernel="poly", C=1e30).fit(*rings(rows))
    assert np.isfinite(model.dual_coef_).all()


@pytest.mark.parametrize("rows", [200, 2000])
def test_an_indefinite_kernel_claims_only_a_stationary_point(rows):
    X, y = rings(rows)
    assert "stationary" in SVC(kernel="sigmoid").fit(X, y).certificate_.message
    assert "stationary" in SVC(kernel="poly", coef0=-1).fit(X, y).certificate_.message
    assert "stationary" in SVC(kernel="precomputed").fit(np.tanh(X @ X.T), y).certificate_.message
    assert "stationary" not in SVC(kernel="precomputed").fit(kernel_matrix(X, X), y).certificate_.message


def test_heart_scale_gives_libsvms_figures(data):
    with lzma.open(data / "heart_scale.svm.xz") as stream:
        X, y = load_svmlight_file(stream)
    model = SVC(gamma="auto").fit(X, y)
    assert model.certificate_.objective == pytest.approx(100.877288, rel=1e-6)
    assert model.intercept_[0] == pytest.approx(-0.424462, abs=1e-3)
    assert (len(model.support_), np.count_nonzero(np.abs(model.dual_coef_) == 1)) == (132, 107)


@pytest.mark.parametrize("seed", range(5))
def test_repeats_of_any_weight_share_out_the_model_that_was_proved(seed):
    X, y = rings(200)
    weights = 10 ** np.random.RandomState(seed).uniform(-8, 8, 200)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = SVC(C=0.01).fit(X.round(), y, weights)
    coef = model.dual_coef_[0]
    assert abs(coef.sum()) <= 1e-14 * np.abs(coef).sum()
    primal, dual = objectives(model, X.round(), y, weights)
    assert primal - dual <= model.certificate_.gap * primal


@pytest.mark.parametrize("C", [1e-6, 1.0, 1e4, 1e8])
@pytest.mark.parametrize("rows", [300, 1500])
def test_the_gap_allows_for_rounding_in_long_sums(rows, C):
    """With a constant kernel the best model is the larger class, so each row of the other costs 2 C."""
    X, y = rings(rows)
    certificate = SVC(C=C, gamma=0).fit(X, y).certificate_
    assert certificate.objective == pytest.approx(2 * C * np.bincount(y).min(), rel=certificate.gap, abs=0)


def test_the_certificate_says_when_rounding_was_sampled():
    X = np.random.RandomState(0).randn(6000, 80) / 8
    X[:, :2] *= 24
    y = X[:, 0] > np.sin(X[:, 1])
    assert "sample" in SVC().fit(X, y).certificate_.message
    assert "sample" not in SVC(tol=1e-6).fit(X, y).certificate_.message
    assert "sample" not in SVC().fit(X[:, :20], y).certificate_.message


def test_a_fit_cut_short_proves_nothing_about_an_impossible_hard_margin():
    X, y = np.ones((4, 2)), [0, 1, 0, 1]
    with pytest.warns(ConvergenceWarning):
        assert SVC(C=np.inf, max_iter=3).fit(X, y).certificate_.gap == 1
    with pytest.raises(NotSeparableError):
        SVC(C=np.inf, kernel="linear").fit(X, y)
