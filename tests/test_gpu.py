"""Every estimator on a real GPU, against the CPU. These skip without one."""

import pickle
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.base import clone

import margrave
from margrave import SVC, SVCCV, InputError, LinearSVC, LinearSVCCV, LogisticRegression, LogisticRegressionCV

MODELS = {
    "logistic": LogisticRegression(),
    "logistic-l1": LogisticRegression(l1_ratio=1),
    "logistic-elastic": LogisticRegression(l1_ratio=0.5, class_weight="balanced"),
    "logistic-unpenalised": LogisticRegression(C=np.inf, fit_intercept=False),
    "logistic-cv": LogisticRegressionCV(Cs=[1e-4, 1], cv=3),
    "squared": LinearSVC(),
    "squared-l1": LinearSVC(penalty="l1"),
    "hinge": LinearSVC(loss="hinge", multi_class="ovo", probability=True),
    "squared-cv": LinearSVCCV(Cs=[1e-7, 1], cv=3),
    "rbf": SVC(C=3),
    "rbf-ovr": SVC(multi_class="ovr", probability=True),
    "poly": SVC(kernel="poly", degree=2, coef0=1),
    "sigmoid": SVC(kernel="sigmoid", gamma=0.002),
    "linear": SVC(kernel="linear"),
    "rbf-cv": SVCCV(Cs=[1e-3, 1], gammas=["scale"], cv=3),
}


def library(name):
    module = pytest.importorskip(name)
    if not module.cuda.is_available():
        pytest.skip("there is no GPU")
    return module


@pytest.fixture
def cupy():
    return library("cupy")


@pytest.fixture
def torch():
    return library("torch")


@pytest.fixture(params=["cupy", "torch"])
def place(request):
    """Puts an array on the GPU."""
    module = library(request.param)
    return module.asarray if request.param == "cupy" else partial(module.asarray, device="cuda")


def table(rows, classes=2, columns=8, dtype=np.float64):
    r = np.random.RandomState(0)
    X = r.randn(rows, columns)
    y = (X @ r.randn(columns, classes) * 3 / np.sqrt(columns) + r.gumbel(size=(rows, classes))).argmax(axis=1)
    return (X + np.eye(columns)[1]).astype(dtype), y


def assert_same_optimum(device, host):
    """Each objective is within its proved gap of the one optimum."""
    ours, theirs = device.certificate_, host.certificate_
    assert ours.converged
    assert ours.objective * (1 - ours.gap - 1e-12) <= theirs.objective
    assert theirs.objective * (1 - theirs.gap - 1e-12) <= ours.objective


def assert_certificate_holds(model, X, y):
    """Both objectives of a two-class RBF model, from its public attributes."""
    coef, X = model.dual_coef_[0], X.astype(np.float64)
    scores = np.exp(-model.gamma_ * cdist(X, X[model.support_], "sqeuclidean")) @ coef
    half_norm = coef @ scores[model.support_] / 2
    primal = half_norm + model.C * np.maximum(0, 1 - (2 * y - 1) * (scores + model.intercept_[0])).sum()
    assert model.certificate_.objective == pytest.approx(primal, rel=1e-10)
    assert 1 - (np.abs(coef).sum() - half_norm) / primal <= model.certificate_.gap + 1e-12
    assert model.certificate_.converged


@pytest.mark.parametrize(
    ("rows", "classes", "dtype"),
    [(200, 2, np.float32), (200, 3, np.float64), (9000, 2, np.float64), (9000, 4, np.float32)],
)
@pytest.mark.parametrize("name", MODELS)
def test_the_answer_is_that_of_the_cpu(name, rows, classes, dtype, place):
    (X, y), weights = table(rows, classes, dtype=dtype), np.arange(rows) % 3.0
    host, device = clone(MODELS[name]).fit(X, y, weights), clone(MODELS[name]).fit(place(X), place(y), place(weights))
    assert_same_optimum(device, host)
    assert device.score(place(X), place(y), place(weights)) == pytest.approx(host.score(X, y, weights), abs=0.01)
    assert_allclose(device.decision_function(place(X)), device.decision_function(X), atol=1e-8)
    assert_array_equal(device.predict(place(X)), device.predict(X))
    if hasattr(host, "predict_proba"):
        assert_allclose(device.predict_proba(place(X)), host.predict_proba(X), atol=0.01)


@pytest.mark.parametrize("name", MODELS)
def test_the_device_parameter_moves_a_numpy_array(name, cupy):
    X, y = table(2000, 3)
    asked, given = clone(MODELS[name]).set_params(device="cuda").fit(X, y), clone(MODELS[name]).fit(cupy.asarray(X), y)
    assert asked.certificate_ == given.certificate_
    assert_array_equal(asked.decision_function(X), given.decision_function(cupy.asarray(X)))


@pytest.mark.parametrize("name", ["logistic", "logistic-l1", "squared", "hinge", "rbf"])
@pytest.mark.parametrize(("rows", "columns", "classes"), [(100, 1500, 3), (5000, 300, 2), (60_000, 4, 2)])
def test_wide_and_tall_tables(name, rows, columns, classes, place):
    X, y = table(rows, classes, columns)
    assert_same_optimum(clone(MODELS[name]).fit(place(X), y), clone(MODELS[name]).fit(X, y))


@pytest.mark.parametrize("name", ["logistic", "rbf"])
@pytest.mark.parametrize("dtype", [np.float16, np.int64, np.uint8, bool, np.float32])
def test_any_type_and_layout(name, dtype, place):
    X, y = table(1500)
    X = (np.abs(X * 3) // 1).astype(dtype)
    host = clone(MODELS[name]).fit(X.astype(np.float64), y)
    for view in (place(X.T.copy()).T, place(X.repeat(2, axis=1))[:, ::2]):
        assert_same_optimum(clone(MODELS[name]).fit(view, y), host)


@pytest.mark.parametrize("name", ["logistic", "rbf"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(name, value, place):
    X, y = table(300)
    model = clone(MODELS[name]).fit(place(X), y)
    X[7, 2] = value
    for call in (model.predict, partial(model.fit, y=y)):
        with pytest.raises(ValueError, match="NaN|infinity"):
            call(place(X))


def test_kernels_that_are_given(place):
    X, y = table(400, 3)
    square = np.exp(-0.1 * cdist(X, X, "sqeuclidean"))
    host = SVC(gamma=0.1).fit(X, y)
    for kernel, values in [("precomputed", square), (lambda A, B: np.exp(-0.1 * cdist(A, B, "sqeuclidean")), X)]:
        model = SVC(kernel=kernel).fit(place(values), y)
        assert_same_optimum(model, host)
        assert_array_equal(model.predict(place(values)), host.predict(X))


def test_a_hard_margin_and_a_multi_label_target(place):
    X, _ = table(1500)
    for model, y in [(SVC(C=np.inf), X[:, 0] > 0), (LogisticRegression(), X[:, :3] > 0)]:
        assert_same_optimum(clone(model).fit(place(X), place(y)), clone(model).fit(X, y))


@pytest.mark.filterwarnings("ignore:A kernel model holds training rows")
@pytest.mark.parametrize("name", ["logistic-cv", "hinge", "rbf", "linear"])
def test_a_model_is_saved_without_its_device_arrays(name, place, tmp_path):
    X, y = table(500, 3)
    model = clone(MODELS[name]).fit(place(X), place(y))
    expected, pickled = model.decision_function(place(X)), pickle.dumps(model)
    assert b"cupy" not in pickled and b"torch" not in pickled
    margrave.save(model, tmp_path / "model")
    for copy in (pickle.loads(pickled), margrave.load(tmp_path / "model")):
        assert_allclose(copy.decision_function(X), expected, atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_certificate_holds_and_the_fit_repeats(dtype, place):
    X, y = table(8000, columns=70, dtype=dtype)
    model = SVC(C=10).fit(place(X), y)
    assert_certificate_holds(model, X, y)
    assert_array_equal(SVC(C=10).fit(place(X), y).dual_coef_, model.dual_coef_)


@contextmanager
def tensor_float32(torch):
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


@pytest.mark.parametrize("coarse", [tensor_float32, lambda torch: torch.autocast("cuda", torch.bfloat16)])
def test_coarse_float32_products_change_nothing(coarse, torch):
    X, y = table(4000, columns=6, dtype=np.float32)
    X[::2, 0] += 30  # Distances within the far cluster cancel most of their digits.
    search = SVCCV(Cs=[1, 10], gammas=[0.2], cv=3)
    with coarse(torch):
        model = SVC(C=10, gamma=0.2).fit(torch.asarray(X, device="cuda"), y)
        tuned = clone(search).fit(torch.asarray(X, device="cuda"), y)
    assert_certificate_holds(model, X, y)
    assert_allclose(tuned.search_.out_of_fold, search.fit(X, y).search_.out_of_fold, atol=0.02)


@pytest.mark.parametrize("name", ["squared", "rbf"])
def test_a_tensor_that_another_stream_is_still_writing(name, torch):
    X, y = table(6000, 5, 100)
    source, busy = torch.asarray(X, device="cuda").requires_grad_(), torch.ones((8192, 8192), device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(10):
            busy @ busy
        model = clone(MODELS[name]).fit(source * 1, y)
    assert_same_optimum(model, clone(MODELS[name]).fit(X, y))


def test_sparse_input_is_refused(cupy):
    X, y = table(50)
    with pytest.raises(InputError, match="dense"):
        LogisticRegression(device="cuda").fit(csr_array(X), y)
