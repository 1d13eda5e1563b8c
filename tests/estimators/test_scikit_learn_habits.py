"""What programs written for scikit-learn do beyond `fit` and `predict`."""

import copy
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone
from sklearn.callback import AutoPropagatedCallbackMixin, FitCallback
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline

import margrave
from margrave import SVC, SVCCV, LinearSVC, LinearSVCCV, LogisticRegression, LogisticRegressionCV

X, Y = load_iris(return_X_y=True)
SEARCHES = [LogisticRegressionCV(Cs=[0.1, 1]), LinearSVCCV(Cs=[0.1, 1]), SVCCV(Cs=[1], gammas=[0.1, 1])]


@pytest.mark.parametrize("model", SEARCHES)
def test_score_is_by_the_scoring(model):
    y, weights = Y == 1, np.arange(150) % 3
    model = clone(model).set_params(scoring="roc_auc").fit(X, y)
    expected = roc_auc_score(y, model.decision_function(X), sample_weight=weights)
    assert model.score(X, y, weights) == pytest.approx(expected)
    for scoring in (None, lambda fitted, X, y: fitted.score(X, y)):
        assert model.set_params(scoring=scoring).fit(X, y).score(X, y) == np.mean(model.predict(X) == y)


@pytest.mark.parametrize("model", SEARCHES)
def test_groups_are_routed_to_a_splitter_that_wants_them(model):
    groups, grouped = np.arange(150) % 7, clone(model).set_params(cv=GroupKFold(3))
    expected = clone(grouped).fit(X, Y, groups=groups).scores_
    with sklearn.config_context(enable_metadata_routing=True):
        assert_array_equal(make_pipeline(grouped).fit(X, Y, groups=groups)[0].scores_, expected)
        asked = clone(model).set_params(cv=3).set_fit_request(groups=True)
        assert_array_equal(make_pipeline(asked).fit(X, Y, groups=groups)[0].scores_, expected)
        for inner in (grouped, model):
            scores = cross_validate(inner, X, Y, cv=GroupKFold(2), params={"groups": groups}, error_score="raise")
            assert scores["test_score"].min() > 0.8


class Recorder(AutoPropagatedCallbackMixin, FitCallback):
    max_propagation_depth = None

    def __init__(self):
        self.events, self.losses = [], []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context, *, X, y, fitted_estimator):
        self.events.append(f"end {context.task_name}")
        self.losses.append(log_loss(y, fitted_estimator.predict_proba(X)))


@pytest.mark.parametrize("data", [X, sp.hstack([X, sp.csr_array((150, 500))], format="csr")])
def test_callbacks_hear_of_every_step(data, tmp_path):
    recorder = Recorder()
    model = LogisticRegression().set_callbacks(recorder).fit(data, Y)
    steps = ["begin step", "end step"] * model.n_iter_[0]
    assert recorder.events == ["setup", "begin fit", *steps, "end fit", "teardown"]
    assert recorder.losses[0] > recorder.losses[-2] == pytest.approx(log_loss(Y, model.predict_proba(data)))
    assert_array_equal(model.coef_, LogisticRegression().fit(data, Y).coef_)
    margrave.save(model, tmp_path / "model")


def test_a_pipeline_passes_its_callbacks_on():
    recorder = Recorder()
    recorder.on_fit_task_end = lambda estimator, context: False
    make_pipeline(LogisticRegression()).set_callbacks(recorder).fit(X, Y)
    assert "begin step" in recorder.events


@pytest.mark.parametrize("model", [LogisticRegression(l1_ratio=1, warm_start=True), LinearSVC(penalty="l1")])
def test_sparsify_and_densify(model, tmp_path):
    coef, expected = model.fit(X, Y).coef_, model.decision_function(X)
    assert sp.issparse(model.sparsify().coef_)
    assert_array_equal(model.coef_.toarray(), coef)
    margrave.save(model, tmp_path / "model")
    assert_array_equal(margrave.load(tmp_path / "model").decision_function(X), expected)
    assert_array_equal(model.densify().coef_, coef)
    assert not sp.issparse(model.sparsify().fit(X, Y).coef_)


@pytest.mark.parametrize("order", list(permutations(["coef_", "intercept_", "classes_"])))
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_model_set_by_hand(order, n_classes, tmp_path):
    theirs = linear_model.LogisticRegression(max_iter=1000).fit(X, np.array(list("xyz"))[Y % n_classes])
    for ours in (LinearSVC(), LogisticRegression().fit(X[:, :2], np.arange(150) % 4), LogisticRegression()):
        for name in order:
            setattr(ours, name, getattr(theirs, name))
        assert_array_equal(ours.predict(X), theirs.predict(X))
    margrave.save(ours, tmp_path / "model")
    assert_allclose(margrave.load(tmp_path / "model").predict_proba(X), theirs.predict_proba(X))
    assert ours.set_params(warm_start=True).fit(X, Y % n_classes).certificate_.converged


@pytest.mark.parametrize("model", [LogisticRegression(), SVC()])
def test_renamed_classes_and_dropped_feature_names(model):
    expected = model.fit(pd.DataFrame(X).add_prefix("x"), Y).scorer_.predict(X)
    model = copy.deepcopy(model)
    model.classes_, model.feature_names_in_ = ["c", "b", "a"], None  # SHAP does the second.
    assert_array_equal(model.predict(X), np.array(["c", "b", "a"])[expected])
