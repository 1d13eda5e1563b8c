import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_iris
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, StratifiedKFold, cross_val_predict

from margrave import LinearSVC, LinearSVCCV, LogisticRegression, LogisticRegressionCV
from tests.linear.reference import V, drawn


def test_a_rare_outcome_gets_a_useful_C():
    r = np.random.RandomState(22)
    X = r.randn(1000, 3)
    y = (r.rand(1000) < expit(X[:, 0] - 4)).astype(int)
    model = LogisticRegressionCV(Cs=np.logspace(-4, 4, 10), cv=StratifiedKFold(5)).fit(X, y)
    assert round(model.C_, 4) == 0.3594
    np.testing.assert_allclose(model.coef_, LogisticRegression(C=model.C_).fit(X, y).coef_, rtol=1e-3)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("model", [LogisticRegressionCV(), LinearSVCCV(probability=True)])
def test_a_class_with_one_row(model):
    X, y = drawn(1, 100, V)
    model.fit(X, np.r_[2, y[1:]])
    assert np.isfinite(model.scores_).all()
    assert model.predict_proba(X).shape == (100, 3)


@pytest.mark.parametrize(
    "scoring", [None, "roc_auc", "accuracy", make_scorer(f1_score), lambda model, X, y: -np.abs(model.coef_).sum()]
)
@pytest.mark.parametrize("cv", [3, ShuffleSplit(2, random_state=0)])
def test_scores_are_those_of_a_grid_search(scoring, cv):
    X, y = drawn(2, 150, V)
    model = LogisticRegressionCV(Cs=[1, 0.03, 10], l1_ratios=[0.5, 0], cv=cv, scoring=scoring).fit(X, y)
    grid = {"C": [1, 0.03, 10], "l1_ratio": [0.5, 0]}
    search = GridSearchCV(LogisticRegression(), grid, cv=cv, scoring=scoring or "neg_log_loss", return_train_score=True)
    results = search.fit(X, y).cv_results_
    np.testing.assert_allclose(model.scores_.mean(axis=0).T.ravel(), results["mean_test_score"], rtol=1e-3)
    np.testing.assert_allclose(model.train_scores_.mean(axis=0).T.ravel(), results["mean_train_score"], rtol=1e-3)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("n", [150, 20_000])
def test_out_of_fold_scores_come_from_models_that_never_saw_the_row(loss, n):
    X, y = drawn(3, n, V)
    groups = np.arange(n) // 10
    model = LinearSVCCV(Cs=[0.01, 1], loss=loss, cv=GroupKFold(3)).fit(X, y, groups=groups)
    alone = LinearSVC(C=model.C_, loss=loss)
    expected = cross_val_predict(alone, X, y, groups=groups, cv=GroupKFold(3), method="decision_function")
    np.testing.assert_allclose(model.search_.out_of_fold[:, 0], expected, atol=5e-3)


def test_a_default_grid_widens_until_the_best_point_is_inside():
    Z, y = drawn(4, 300, V)
    model = LogisticRegressionCV().fit(Z * 3e-4, y)
    assert 1e5 < model.C_ <= model.Cs_.max()
    assert model.score(Z * 3e-4, y) > 0.7
    assert len(LogisticRegressionCV(Cs=[1, 10]).fit(Z * 3e-4, y).Cs_) == 2


def test_attribute_shapes():
    X, y = load_iris(return_X_y=True)
    model = LogisticRegressionCV(Cs=[0.1, 1, 10], cv=4).fit(X, y)
    assert model.scores_.shape == model.n_iter_.shape == (4, 1, 3)
    assert model.coefs_paths_.shape == (4, 1, 3, 3, 5)
    train, _ = next(StratifiedKFold(4).split(X, y))
    alone = LogisticRegression().fit(X[train], y[train])
    np.testing.assert_allclose(model.coefs_paths_[0, 0, 1], np.c_[alone.coef_, alone.intercept_], atol=2e-2)


def test_alphas_are_one_over_Cs():
    X, y = drawn(0, 200, V)
    by_alpha, by_C = LogisticRegressionCV(alphas=[100, 1, 0]), LogisticRegressionCV(Cs=[0.01, 1, np.inf])
    np.testing.assert_array_equal(by_alpha.fit(X, y).scores_, by_C.fit(X, y).scores_)
    assert list(by_alpha.alphas_) == [100, 1, 0]
    assert by_alpha.alpha_ == 1 / by_C.C_
    with pytest.raises(ValueError, match="not both"):
        by_C.set_params(alphas=3).fit(X, y)
