"""Fits on partitions, out of core and on a cluster of worker processes."""

import os
import signal
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import load_digits

from margrave import InputError, LinearSVC, LinearSVCCV, LogisticRegression, LogisticRegressionCV
from margrave.runtime.partitions import DaskPartitions, LoadedPartitions
from tests.linear.test_large import words
from tests.linear.test_optimum import MODELS

CHUNKS = (9000, 0, 17, 25_983, 5000)


def sorted_by_class(n_classes, n=40_000, d=12):
    r = np.random.RandomState(0)
    Z = r.randn(n, d)
    y = (Z @ r.randn(d, n_classes) + r.gumbel(size=(n, n_classes))).argmax(axis=1)
    order = np.argsort(y)
    return (Z * np.logspace(-1, 4, d) + 100)[order], y[order]


def loaded(X, y, count=4):
    spans = np.array_split(np.arange(len(y)), count)
    return LoadedPartitions([partial(lambda rows: (X[rows], y[rows], None), rows) for rows in spans])


def assert_same_optimum(ours, local):
    assert ours.certificate_.converged
    allowed = max(ours.certificate_.gap, local.certificate_.gap) + 1e-10
    assert ours.certificate_.objective == pytest.approx(local.certificate_.objective, rel=allowed)


@pytest.mark.parametrize("name", MODELS)
def test_sorted_uneven_and_empty_partitions(cluster, name):
    model, n_classes = MODELS[name]
    X, y = sorted_by_class(n_classes)
    weights = np.arange(len(y)) % 3.0
    model = clone(model).set_params(class_weight="balanced")
    spread = clone(model).fit(da.from_array(X, (CHUNKS, 5)), da.from_array(y, 7000), weights)
    assert_same_optimum(spread, model.fit(X, y, weights))
    if name in ("logistic", "softmax", "squared"):
        assert spread.traffic_["rounds"] <= 15


def test_data_frames_and_lazy_predictions(cluster):
    X, y = sorted_by_class(3, 3000, 4)
    table = pd.DataFrame(X, columns=list("abcd")).assign(label=np.array(["x", "y", "z"])[y])
    frame = dd.from_pandas(table, npartitions=3)
    model = LogisticRegression().fit(frame[list("abcd")], frame["label"])
    local = LogisticRegression().fit(table[list("abcd")], table["label"])
    assert list(model.feature_names_in_) == list("abcd")
    labels, chances = model.predict(frame[list("abcd")]), model.predict_proba(frame[list("abcd")])
    assert isinstance(labels, da.Array)
    np.testing.assert_allclose(chances.compute(), local.predict_proba(table[list("abcd")]), atol=1e-3)
    assert np.array_equal(labels.compute(), model.predict(table[list("abcd")]))


@pytest.mark.parametrize("model", [LogisticRegressionCV(Cs=[1e-5, 1], cv=2), LinearSVCCV(Cs=[1e-5, 1], cv=2)])
def test_cross_validation_on_sparse_blocks(cluster, model):
    X, y = sorted_by_class(2, 3000, 4)
    spread = clone(model).fit(da.from_array(X, (1100, -1)).map_blocks(sp.csr_matrix), y)
    np.testing.assert_allclose(spread.scores_, model.fit(X, y).scores_, rtol=1e-3)
    assert_same_optimum(spread, model)


def test_a_worker_killed_mid_fit_changes_nothing(cluster, monkeypatch):
    X, y = sorted_by_class(2)
    arrays = da.from_array(X, (CHUNKS, -1)), da.from_array(y, (CHUNKS,))
    calm, run, rounds = LogisticRegression().fit(*arrays), DaskPartitions.run, []

    def run_after_a_loss(partitions, task):
        rounds.append(task)
        if len(rounds) == 5:
            os.kill(min(cluster.run(os.getpid).values()), signal.SIGKILL)
        return run(partitions, task)

    monkeypatch.setattr(DaskPartitions, "run", run_after_a_loss)
    assert np.array_equal(LogisticRegression().fit(*arrays).coef_, calm.coef_)
    assert len(rounds) > 5


@pytest.mark.parametrize("name", MODELS)
def test_wide_sparse_out_of_core(name):
    model, n_classes = MODELS[name]
    X, y = words(7000, 7000, n_classes)
    model = clone(model).set_params(C=0.02)
    assert_same_optimum(clone(model).fit(loaded(X, y)), model.fit(X, y))


@pytest.mark.parametrize(
    "model", [LinearSVC(multi_class="ovo"), LogisticRegression(C=np.inf), LinearSVC(probability=True)]
)
def test_other_models_out_of_core(model):
    X, y = sorted_by_class(3, 6000, 3)
    assert_same_optimum(clone(model).fit(loaded(X, y)), model.fit(X, y))


def test_bad_partitions_are_named():
    X, y = sorted_by_class(2, 100, 3)
    with pytest.raises(InputError, match="100 rows"):
        LogisticRegression().fit(da.from_array(X, (30, -1)), y[:90])
    X[70, 1] = np.nan
    with pytest.raises(InputError, match="NaN or infinity in column 1"):
        LogisticRegression().fit(loaded(X, y))


def rare_categories(n_classes, n=60_000):
    """Most classes are nearly absent from most categories, and some categories are rare."""
    r = np.random.RandomState(1)
    level, Z = np.minimum(r.geometric(0.3, n), 20) - 1, r.randn(n, 6)
    scores = 2 * Z @ r.randn(6, n_classes) + 4 * r.randn(20, n_classes)[level] + r.gumbel(size=(n, n_classes))
    return np.c_[Z, np.eye(20)[level]], scores.argmax(axis=1)


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (LogisticRegression(), partial(rare_categories, 6)),
        (LogisticRegression(), partial(load_digits, return_X_y=True)),
        (LogisticRegression(l1_ratio=1), partial(sorted_by_class, 2)),
        (LinearSVC(), partial(rare_categories, 2)),
    ],
)
def test_hard_tables_take_few_rounds(model, table):
    X, y = table()
    spread = clone(model).fit(loaded(X, y))
    assert_same_optimum(spread, clone(model).fit(X, y))
    assert spread.traffic_["rounds"] <= 15
