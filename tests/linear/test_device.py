"""The GPU code path, on a simulated device that refuses to mix with host arrays."""

import importlib.util
import pickle
import sys

import array_api_strict as xp
import numpy as np
import pytest
from sklearn.base import clone

from margrave import SVC, InputError, LinearSVC, LogisticRegression, LogisticRegressionCV
from tests.linear.general import drawn_case
from tests.linear.test_optimum import MODELS


def on_device(array):
    return xp.asarray(array, device=xp.Device("device1"))


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [*MODELS.values(), (LogisticRegressionCV(Cs=2), 2), (LinearSVC(probability=True, multi_class="ovo"), 3)],
)
@pytest.mark.parametrize(("n", "dtype"), [(100, np.float64), (30_000, np.float32)])
def test_a_device_gives_the_answer_of_the_host(model, n_classes, n, dtype):
    r = np.random.RandomState(0)
    Z = r.randn(n, 4)
    X, y = (Z + [0, 1e4, 0, 0]).astype(dtype), (Z @ r.randn(4, n_classes) + r.gumbel(size=(n, n_classes))).argmax(1)
    weights = np.arange(n) % 3.0
    host, device = clone(model).fit(X, y, weights), clone(model).fit(on_device(X), on_device(y), on_device(weights))
    assert device.certificate_.objective == pytest.approx(host.certificate_.objective, rel=1e-6)
    assert np.mean(device.predict(on_device(X)) == host.predict(X)) > 0.999


@pytest.mark.parametrize("shape", [{}, {"n": 30, "p": 40}], ids=["tall", "wide"])
def test_a_device_takes_the_general_problem(shape):
    case = drawn_case(0, ["offset", "trials", "penalty_factor", "bounds"], **shape)
    host = LogisticRegression(**case.parameters).fit(case.X, case.y, **case.per_row)
    X, per_row = on_device(case.X), {name: on_device(values) for name, values in case.per_row.items()}
    device = clone(host).fit(X, on_device(case.y), **per_row)
    assert device.certificate_.objective == pytest.approx(host.certificate_.objective, rel=1e-6)
    assert np.array_equal(
        device.predict(X, offset=per_row["offset"]), host.predict(case.X, offset=case.per_row["offset"])
    )


@pytest.mark.parametrize("model", [LogisticRegression(device="cuda"), SVC(device="cuda")])
def test_a_model_from_a_gpu_predicts_without_one(model, monkeypatch):
    X = np.random.RandomState(0).randn(60, 3)
    with monkeypatch.context() as patch:
        patch.setattr("margrave.matrices.device._on_gpu", on_device)
        expected = model.fit(X, X[:, 0] > 0).decision_function(X)
    monkeypatch.setitem(sys.modules, "cupy", None)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).decision_function(X), expected, atol=1e-12)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_rows_sent_to_a_device_keep_their_places(kernel, monkeypatch):
    monkeypatch.setattr("margrave.matrices.device._on_gpu", on_device)
    X, weights = np.random.RandomState(0).randn(300, 3), np.arange(300) % 3
    host, device = (SVC(kernel=kernel, tol=1e-8, device=d).fit(X, X[:, 0] > 0, weights) for d in ("cpu", "cuda"))
    np.testing.assert_array_equal(device.support_vectors_, X[device.support_])
    np.testing.assert_allclose(device.decision_function(X), host.decision_function(X), atol=1e-4)


@pytest.mark.skipif(importlib.util.find_spec("cupy") is not None, reason="there may be a GPU")
def test_asking_for_a_missing_gpu_is_an_error():
    with pytest.raises(InputError, match="GPU"):
        LogisticRegression(device="cuda").fit([[0.0], [1.0]], [0, 1])
