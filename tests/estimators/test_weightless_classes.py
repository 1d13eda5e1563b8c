"""A class of weight 0 keeps its column, and the rest is the model fitted without it."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import KFold

import margrave
from margrave import SVC, SVCCV, InputError, LinearSVC, LinearSVCCV, LogisticRegression, LogisticRegressionCV
from margrave.scoring.scorer import without_weightless

CODES = np.tile(np.arange(4), 30)
X = np.random.default_rng(0).normal(size=(120, 2)) + np.array([[0, 0], [3, 0], [0, 3], [3, 3]])[CODES]
Y = np.array(list("abcd"))[CODES]
MODELS = [
    LogisticRegression(),
    LogisticRegression(multi_class="ovr"),
    LogisticRegressionCV(Cs=[1], cv=KFold(2)),
    LinearSVCCV(Cs=[1], cv=KFold(2), multi_class="ovo"),
    SVCCV(Cs=[1], gammas=[1], cv=KFold(2)),
    SVCCV(Cs=[1], kernel="linear", cv=KFold(2)),
    *(
        make(multi_class=scheme, probability=probability)
        for make in (LinearSVC, SVC, lambda **options: SVC(kernel="linear", **options))
        for scheme in ("ovo", "ovr")
        for probability in (False, True)
    ),
]


@pytest.mark.parametrize("absent", ["a", "c", "ad", "bd"])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_model_is_that_of_the_other_classes(model, absent, tmp_path):
    rows, columns = ~np.isin(Y, list(absent)), ~np.isin(list("abcd"), list(absent))
    margrave.save(clone(model).fit(X, Y, rows), tmp_path / "model")
    weighted, deleted = margrave.load(tmp_path / "model"), clone(model).fit(X[rows], Y[rows])
    assert weighted.classes_.tolist() == list("abcd")
    assert_array_equal(weighted.classes_[weighted.decision_function(X).argmax(axis=1)], deleted.predict(X))
    assert_array_equal(weighted.predict(X), deleted.predict(X))
    if hasattr(model, "predict_proba"):
        assert_allclose(weighted.predict_proba(X)[:, columns], deleted.predict_proba(X), atol=1e-9)
        assert not weighted.predict_proba(X)[:, ~columns].any()
    if weighted.scorer_.scheme != "ovo" and hasattr(weighted, "coef_"):
        assert_allclose(without_weightless(weighted.scorer_).decision_function(X), deleted.decision_function(X))
    if hasattr(weighted, "search_"):
        assert weighted.search_.out_of_fold.shape[1] == len(weighted.intercept_)
    if hasattr(weighted, "dual_coef_"):
        assert_array_equal(weighted.n_support_[columns], deleted.n_support_)
        assert weighted.dual_coef_.shape == (3 if model.multi_class == "ovo" else 4, len(deleted.support_))


@pytest.mark.parametrize("absent", ["a", "c", "ad"])
@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize(
    "model",
    [LogisticRegression(C=np.inf), LogisticRegression(C=np.inf, multi_class="ovr"), LinearSVC(probability=True)],
    ids=repr,
)
def test_the_summary_is_that_of_the_other_classes(model, by_class, absent):
    noisy, rows = X + np.random.default_rng(1).normal(scale=2, size=X.shape), ~np.isin(Y, list(absent))
    model = clone(model).set_params(class_weight={c: c not in absent for c in "abcd"} if by_class else None)
    weights = None if by_class else rows
    found = margrave.summarize(model.fit(noisy, Y, weights), noisy, Y, sample_weight=weights)
    expected = margrave.summarize(model.fit(noisy[rows], Y[rows]), noisy[rows], Y[rows])
    assert (found.classes, found.rows) == (expected.classes, expected.rows)
    for line, right in zip(found.coefficients, expected.coefficients, strict=True):
        assert vars(line) == pytest.approx(vars(right))


def test_class_weights_partitions_paths_and_warm_starts():
    model = LogisticRegression(class_weight={"b": 0}, warm_start=True)
    expected = clone(model).fit(X, Y).predict_proba(X)
    assert_allclose(clone(model).fit(da.from_array(X, (50, 2)), Y).predict_proba(X), expected, atol=1e-3)
    coefs, intercepts, _ = model.path(X, Y, [0.1, 1])
    assert_array_equal(coefs[-1], model.coef_)
    assert_array_equal(intercepts[-1], model.intercept_)
    assert not expected[:, 1].any()
    assert_allclose(model.set_params(class_weight=None).fit(X, Y).coef_, LogisticRegression().fit(X, Y).coef_)


@pytest.mark.parametrize("data", [X, da.from_array(X, (50, 2))])
@pytest.mark.parametrize("y", [Y, Y == "a", Y != "a"])
def test_a_single_class_with_weight_always_wins(data, y):
    for model in (LinearSVC(), LinearSVC(loss="hinge"), LogisticRegression()):
        assert (model.fit(data, y, Y == "a").predict(X) == y[0]).all()
    assert_allclose(model.predict_proba(X), np.tile(model.classes_ == y[0], (120, 1)), atol=1e-15)
    with pytest.raises(InputError, match="two classes"):
        LogisticRegressionCV().fit(data, y, Y == "a")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_bagging_with_a_class_that_some_bags_lack(n_classes):
    rows = np.r_[0, np.flatnonzero((CODES > 0) & (n_classes > CODES))]
    bag = BaggingClassifier(LogisticRegression(), 25, oob_score=True, random_state=0).fit(X[rows], Y[rows])
    assert bag.oob_score_ > 0.9
    assert bag.decision_function(X).shape == ((120,) if n_classes == 2 else (120, 3))
