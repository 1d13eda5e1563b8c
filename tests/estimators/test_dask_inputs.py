"""Rows of Dask collections keep their labels and weights, and large tasks travel once."""

import os
import signal
import warnings
from functools import partial

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from margrave import (
    SVC,
    SVCCV,
    LinearSVC,
    LogisticRegression,
    LogisticRegressionCV,
    choose_threshold,
    evaluate,
    summarize,
)
from margrave.estimators.aligning import gathered
from margrave.runtime.partitions import DaskPartitions

_r = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": _r.normal(size=900), "b": _r.normal(size=900), "key": _r.integers(30, size=900)})
TABLE = TABLE.assign(y=TABLE.a + _r.logistic(size=900) / 4 > 0, w=np.where(TABLE.b > 0, 5.0, 1.0))
COLUMNS = ["a", "b"]
MIXES = {
    "merge": lambda frame: frame.merge(dd.from_pandas(pd.DataFrame({"key": range(30), "c": 1}), 3), on="key"),
    "shuffle": lambda frame: frame.shuffle("key"),
    "sort": lambda frame: frame.sort_values("key"),
    "index": lambda frame: frame.set_index("key"),
}


def mixed(how="merge"):
    return MIXES[how](dd.from_pandas(TABLE, 5))


def assert_fits_the_table(model, X, y, w):
    expected = clone(model).fit(TABLE[COLUMNS], TABLE.y, TABLE.w)
    assert model.fit(X, y, w).certificate_.objective == pytest.approx(expected.certificate_.objective, rel=1e-6)
    assert model.score(X, y, w) == pytest.approx(expected.score(TABLE[COLUMNS], TABLE.y, TABLE.w))


@pytest.mark.parametrize("how", MIXES)
@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC(), SVC(tol=1e-7)])
def test_a_shuffled_frame(model, how):
    frame = mixed(how)
    assert_fits_the_table(model, frame[COLUMNS], frame.y, frame.w)


@pytest.mark.parametrize("how", MIXES)
def test_evaluation_on_a_shuffled_frame(how):
    model = LogisticRegression(C=np.inf).fit(TABLE[COLUMNS], TABLE.y, TABLE.w)

    def figures(frame):
        rows, options = (model, frame[COLUMNS], frame.y), {"sample_weight": frame.w, "groups": frame.b // 0.2}
        auc = evaluate(*rows, **options).measures["roc_auc"]
        threshold = choose_threshold(*rows, recall=0.9, **options).threshold
        error = summarize(*rows, **options).coefficients[1].std_error
        return auc.value, auc.low, threshold, error, evaluate(frame.y, frame.a).roc_auc

    assert figures(mixed(how)) == pytest.approx(figures(TABLE))


def test_labels_in_other_partitions():
    frame = mixed()
    assert_fits_the_table(LogisticRegression(), frame[COLUMNS], frame.y.repartition(npartitions=2), frame.w)


def test_arrays_that_were_shuffled_apart():
    frame = mixed()
    with pytest.warns(UserWarning, match="same Dask shuffle"):
        assert_fits_the_table(LogisticRegression(), *(frame[c].to_dask_array(True) for c in (COLUMNS, "y", "w")))


def test_labels_that_were_computed_earlier_get_a_warning():
    frame = mixed()
    with pytest.warns(UserWarning, match="persist"):
        LogisticRegression().fit(frame[COLUMNS], frame.y.compute())


@pytest.mark.parametrize("model", [LogisticRegressionCV(Cs=[1], cv=3), SVCCV(Cs=[1], gammas=[1], cv=3)])
def test_every_round_sees_the_rows_in_one_order(model):
    frame = mixed()
    model.set_params(scoring="roc_auc").fit(frame[COLUMNS], frame.y, groups=frame.key)
    X, y, groups = gathered(frame[COLUMNS], frame.y, frame.key)
    assert_allclose(model.scores_, clone(model).fit(X, y, groups=groups).scores_, atol=1e-3)
    assert model.score(frame[COLUMNS], frame.y) == pytest.approx(roc_auc_score(y, model.decision_function(X)))


def test_a_source_that_differs_each_time_is_read_once_for_x_and_y():
    both = da.from_array(TABLE[["a", "b", "y", "w"]].to_numpy(float), (300, 4)).map_blocks(np.random.permutation)
    with warnings.catch_warnings(action="ignore"):  # The columns have no names.
        assert_fits_the_table(LogisticRegression(), both[:, :2], both[:, 2], both[:, 3])


def test_sparse_blocks_are_gathered():
    X = TABLE[COLUMNS].to_numpy()
    (found,) = gathered(da.from_array(X, (400, 1)).map_blocks(sp.csr_matrix))
    assert np.array_equal(found.toarray(), X)


@pytest.mark.parametrize("model", [LogisticRegression(), SVC(tol=1e-7)])
def test_parquet_files(model, tmp_path):
    dd.from_pandas(TABLE, 9).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    assert_fits_the_table(model, frame[COLUMNS], frame.y, frame.w)
    assert len(model.predict(frame[COLUMNS]).compute()) == len(TABLE)


@pytest.mark.parametrize("method", ["p2p", "disk"])
def test_a_merge_on_a_cluster(cluster, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        frame = mixed()
        assert_fits_the_table(LogisticRegression(), frame[COLUMNS], frame.y, frame.w)


def test_a_large_task_is_sent_once_and_outlives_a_worker(cluster):
    def place(payload, part):
        return os.getpid(), payload[part]

    def bytes_held(dask_scheduler):
        return sum(len(cloudpickle.dumps(task.run_spec)) for task in dask_scheduler.tasks.values())

    payload = np.arange(1_500_000.0)
    parts = DaskPartitions([dask.delayed(k) for k in range(8)])
    homes = parts.run(lambda _: os.getpid())
    with warnings.catch_warnings(action="error", category=UserWarning):
        results = parts.then([partial(place, payload)] * 8)
    assert [value for _, value in results.run(tuple)] == list(range(8))
    assert {pid for pid, _ in results.run(tuple)} == set(homes)
    assert cluster.run_on_scheduler(bytes_held) < 1.5 * payload.nbytes
    os.kill(homes[0], signal.SIGKILL)
    assert [value for _, value in results.run(tuple)] == list(range(8))
