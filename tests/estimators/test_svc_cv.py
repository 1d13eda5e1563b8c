import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from margrave import SVC, SVCCV, InputError
from tests.kernel_oracle import blobs, kernel_matrix, rings


@parametrize_with_checks([SVCCV(Cs=[0.5, 5], gammas=["scale"], cv=2)])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("rows", "classes", "features"), [(90, 3, 3), (2000, 2, 3), (1500, 3, 80)])
def test_warm_starts_give_the_models_of_separate_fits(rows, classes, features):
    X, y = blobs(rows, classes, features)
    X[:, 2:] = np.random.RandomState(0).randn(rows, features - 2) / 4
    Cs, gammas, folds = [10, 0.1, 1], [0.5, 0.1], list(StratifiedKFold(3).split(X, y))
    model = SVCCV(Cs=Cs, gammas=gammas, cv=folds, scoring="accuracy", tol=1e-6).fit(X, y)
    for fold, g, c in [(0, 0, 0), (1, 1, 2), (2, 0, 1)]:
        train, test = folds[fold]
        separate = SVC(C=Cs[c], gamma=gammas[g], tol=1e-6).fit(X[train], y[train])
        assert model.search_.validation[fold, g, c] == pytest.approx(separate.score(X[test], y[test]), abs=2e-3)
        assert model.search_.training[fold, g, c] == pytest.approx(separate.score(X[train], y[train]), abs=2e-3)

    best = SVC(C=model.C_, gamma=model.gamma_, tol=1e-6)
    assert_array_equal(model.decision_function(X), best.fit(X, y).decision_function(X))
    held_out = cross_val_predict(best, X, y, cv=folds)
    assert np.mean(model.scorer_.labels(model.scorer_.decisions(model.search_.out_of_fold)) == held_out) > 0.998


def test_the_default_grid_widens_to_reach_the_best_gamma():
    X = np.random.RandomState(0).rand(600, 1)
    y = np.sin(60 * X[:, 0]) > 0
    model = SVCCV().fit(X, y)
    assert model.gamma_ > 16 / X.var() and len(model.gammas_) > 5
    assert model.search_.validation.shape == (5, len(model.gammas_), len(model.Cs_))
    assert model.score(X, y) > 0.97


def test_a_callable_scorer_sees_each_folds_model():
    X, y = blobs(120, 3)
    X, y, groups = np.tile(X, (2, 1)), np.tile(y, 2), np.arange(240) % 7

    def scores(scoring):
        return SVCCV(Cs=2, gammas=[0.3], cv=GroupKFold(3), scoring=scoring).fit(X, y, groups=groups).search_.validation

    assert_allclose(scores(lambda model, X, y: accuracy_score(y, model.predict(X))), scores("accuracy"))


def test_the_linear_kernel_searches_C_alone():
    X, y = blobs(90, 3)
    model = SVCCV(kernel="linear", Cs=[0.01, 1], cv=3).fit(X, y)
    assert model.search_.validation.shape == (3, 1, 2) and model.Cs_[model.search_.best[1]] == model.C_
    assert_allclose(model.dual_coef_, SVC(kernel="linear", C=model.C_).fit(X, y).dual_coef_, atol=1e-3)


def test_a_precomputed_kernel_searches_C_alone():
    X, y = rings(150)
    given = SVCCV(kernel="precomputed", Cs=[0.1, 10], probability=True).fit(kernel_matrix(X, X), y)
    built_in = SVCCV(gammas=[1.0], Cs=[0.1, 10], probability=True).fit(X, y)
    assert_allclose(given.search_.validation, built_in.search_.validation, atol=1e-6)
    assert_allclose(given.predict_proba(kernel_matrix(X, X)), built_in.predict_proba(X), atol=1e-6)


def test_a_class_with_one_row_leaves_no_score_undefined():
    X, y = rings(60)
    y[0] = 2
    with pytest.warns(UserWarning, match="least populated"):
        model = SVCCV(Cs=[1, 10], gammas=["auto"], probability=True).fit(X, y)
    assert np.isfinite(model.search_.validation).all() and np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize("options", [{"gammas": ["wide"]}, {"gammas": 0}, {"gammas": "scale"}, {"Cs": [-1]}])
def test_a_bad_grid_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        SVCCV(**options).fit(*rings(30))
