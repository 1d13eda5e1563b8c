"""What makes wide sparse rows hard: common words, near copies, empty columns, and long paths."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.preprocessing import normalize

from margrave import InputError, LogisticRegression, LogisticRegressionCV
from tests.linear.reference import objective
from tests.linear.test_large import assert_proved, words
from tests.linear.test_optimum import MODELS


def categories(n, sizes, seed=0):
    r = np.random.RandomState(seed)
    columns = np.stack([r.zipf(1.2, n) % size for size in sizes], axis=1) + np.cumsum([0, *sizes[:-1]])
    X = sp.csr_array((np.ones(columns.size), columns.ravel(), np.arange(0, columns.size + 1, len(sizes))))
    return X, X @ r.randn(X.shape[1]) + r.logistic(size=n) > 0


def tighter(model, X, y):
    return clone(model).set_params(tol=1e-7 if getattr(model, "loss", "") == "hinge" else 1e-9, max_iter=None).fit(X, y)


@pytest.mark.parametrize("name", ["logistic", "softmax", "squared", "hinge"])
def test_common_words_do_not_hold_up_a_fit(name):
    model, n_classes = MODELS[name]
    X, y = words(3000, 8000, n_classes)
    X = sp.hstack([X, np.random.RandomState(1).poisson(15, (3000, 5)) * 1.0], format="csr")
    model = clone(model).set_params(max_iter=150).fit(X, y)
    assert_proved(model, X, y, None, tighter(model, X, y))


@pytest.mark.parametrize("name", ["squared", "hinge"])
def test_copies_with_different_labels_do_not_hold_up_a_weak_penalty(name):
    X, y = words(3000, 8000, 2)
    X, y = normalize(sp.vstack([X, X[:10]])), np.r_[y, 1 - y[:10]]
    model = clone(MODELS[name][0]).set_params(C=300, max_iter=150).fit(X, y)
    assert_proved(model, X, y, None, tighter(model, X, y))


@pytest.mark.parametrize("name", ["logistic", "logistic-l1", "squared", "squared-l1"])
def test_categories_whose_columns_add_up_to_the_intercept(name):
    X, y = categories(20_000, [5, 20, 100, 3000, 6000])
    model = clone(MODELS[name][0]).set_params(max_iter=200).fit(X, y)
    assert_proved(model, X, y, None, tighter(model, X, y))


@pytest.mark.parametrize("name", MODELS)
def test_empty_columns_get_zeros_and_change_nothing_else(name):
    model, n_classes = MODELS[name]
    X, y = words(300, 400, n_classes)
    spread = sp.csr_array((X.data, X.indices * 50 + 7, X.indptr), shape=(300, 20_000))
    ours = clone(model).fit(spread, y)
    assert np.count_nonzero(ours.coef_) == np.count_nonzero(ours.coef_[:, 7::50])
    assert ours.certificate_.objective == pytest.approx(objective(ours, spread, y), rel=1e-9)
    assert ours.certificate_.objective == pytest.approx(
        tighter(model, X.toarray(), y).certificate_.objective, rel=ours.certificate_.gap + 1e-7
    )


def test_a_bad_value_among_empty_columns_is_named_by_its_own_column():
    X = sp.csr_array(([1.0, np.nan, 2.0], [3, 700, 9], [0, 1, 2, 3]), shape=(3, 1000))
    with pytest.raises(InputError, match="column 700"):
        LogisticRegression().fit(X, [0, 1, 1])


@pytest.mark.parametrize("name", ["logistic-l1", "logistic-elastic", "softmax-l1"])
@pytest.mark.parametrize("storage", [sp.csr_array, lambda X: X.toarray()])
@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_path_on_screened_columns_is_the_fit_on_all(name, storage, order):
    model, n_classes = MODELS[name]
    X, y = words(300, 1200, n_classes)
    X, weights = storage(X), np.random.RandomState(2).choice([0.5, 2], 300)
    Cs = np.geomspace(0.02, 0.2, 15)[order]
    coefs, _, certificates = clone(model).path(X, y, Cs, weights)
    for C, coef, certificate in list(zip(Cs, coefs, certificates, strict=True))[2::4]:
        exact = clone(model).set_params(C=C, tol=1e-10).fit(X, y, weights)
        assert certificate.converged
        assert certificate.objective == pytest.approx(exact.certificate_.objective, rel=certificate.gap + 1e-10)
        if n_classes == 2:
            np.testing.assert_allclose(coef, exact.coef_, atol=1e-3)


def test_a_column_that_the_strong_rule_misses_still_enters():
    """It says nothing alone, and pulls hard once the column whose noise it cancels is in."""
    r = np.random.RandomState(3)
    signal, noise = r.randn(2, 500)
    y = signal + 0.3 * r.logistic(size=500) > 0
    noise -= (noise @ (y - y.mean())) / (500 * y.var()) * (y - y.mean())
    X = np.c_[signal + 0.5 * noise, 30 * noise, 1e-3 * r.randn(500, 50)]
    Cs = np.geomspace(0.8, 2, 10) / abs(X[:, 0] @ (y - y.mean()))
    coefs, _, _ = LogisticRegression(l1_ratio=1).path(X, y, Cs)
    assert coefs[0, 0, 1] == 0 != coefs[-1, 0, 1]
    for C, coef in zip(Cs, coefs, strict=True):
        np.testing.assert_allclose(coef, LogisticRegression(l1_ratio=1, C=C, tol=1e-10).fit(X, y).coef_, atol=1e-3)


def test_a_heavy_path_comes_back_in_the_order_given():
    X, y = words(24_000, 9000, 2)
    Cs = np.geomspace(0.002, 0.006, 21)
    model = LogisticRegression(l1_ratio=1)
    _, _, certificates = model.path(X, y, Cs)
    for position in (0, 9, 20):
        alone = LogisticRegression(l1_ratio=1, C=Cs[position]).fit(X, y)
        assert certificates[position].objective == pytest.approx(alone.certificate_.objective, rel=1e-6)
    np.testing.assert_allclose(model.coef_, alone.coef_, atol=1e-3)


def test_cross_validated_l1_scores_match_fits_from_scratch():
    X, y = words(400, 3000, 2)
    folds, Cs = [(np.arange(300), np.arange(300, 400))], np.geomspace(0.05, 0.3, 8)
    model = LogisticRegressionCV(Cs=Cs, l1_ratios=[1], cv=folds).fit(X, y)
    for C, score in zip(Cs, model.scores_[0, 0], strict=True):
        chances = LogisticRegression(l1_ratio=1, C=C).fit(X[:300], y[:300]).predict_proba(X[300:])
        assert score == pytest.approx(np.log(chances[np.arange(100), y[300:]]).mean(), abs=1e-3)


def test_a_softmax_too_wide_to_prove_all_classes_at_once():
    X, y = words(3000, 60_000, 7)
    model = LogisticRegression().fit(normalize(X), y)
    assert_proved(model, normalize(X), y, None, tighter(model, normalize(X), y))
