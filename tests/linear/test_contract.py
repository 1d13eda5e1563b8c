"""The linear estimators as scikit-learn sees them."""

import pickle

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from margrave import LinearSVC, LinearSVCCV, LogisticRegression, LogisticRegressionCV

ESTIMATORS = [LogisticRegression(), LinearSVC(), LogisticRegressionCV(), LinearSVCCV()]


@parametrize_with_checks([*ESTIMATORS, LinearSVC(loss="hinge", multi_class="ovo"), LogisticRegression(l1_ratio=0.5)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_inside_scikit_learn_tools(estimator):
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), clone(estimator))
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__class_weight": [None, "balanced"]}, cv=2).fit(X, y)
    assert pickle.loads(pickle.dumps(search)).score(X, y) > 0.9
    assert CalibratedClassifierCV(estimator, cv=2).fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_changed_import_gives_the_same_model(n_classes):
    X, y = load_iris(return_X_y=True)
    options = {"C": 0.7, "class_weight": {0: 2.0}, "solver": "newton-cholesky", "max_iter": 100, "random_state": 0}
    theirs = linear_model.LogisticRegression(tol=1e-12, **options).fit(X, y % n_classes)
    ours = LogisticRegression(**options).fit(X, y % n_classes)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)
    assert ours.n_iter_.shape == theirs.n_iter_.shape


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (LogisticRegression(C=0), "'C'"),
        (LogisticRegression(l1_ratio=2), "'l1_ratio'"),
        (LogisticRegression(class_weight={"a": 1}), "class_weight names"),
        (LinearSVC(penalty="l1", loss="hinge"), "squared_hinge"),
        (LogisticRegressionCV(Cs=[-1]), "Cs"),
    ],
)
def test_bad_parameters_are_named(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(*load_iris(return_X_y=True))
