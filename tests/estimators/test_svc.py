import _thread
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import array_api_strict as xp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from margrave import SVC, InputError, LinearSVC
from margrave.runtime import threads
from tests.kernel_oracle import blobs, kernel_matrix, rings


@parametrize_with_checks(
    [SVC(), SVC(probability=True, multi_class="ovr"), SVC(kernel="precomputed"), SVC(kernel="linear")]
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_same_model_and_attributes_as_scikit_learn(kernel, classes):
    X, y = blobs(120, classes)
    options = {"kernel": kernel, "coef0": 1, "class_weight": {0: 2}, "break_ties": True}
    ours, theirs = SVC(tol=1e-8, **options).fit(X, y), svm.SVC(tol=1e-8, **options).fit(X, y)
    for name in ("support_", "n_support_", "support_vectors_", "class_weight_", "shape_fit_", "fit_status_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for name in ("dual_coef_", "intercept_", *(["coef_"] if kernel == "linear" else [])):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3)
    assert hasattr(ours, "coef_") == (kernel == "linear")
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for shape in ("ovr", "ovo"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


def test_the_linear_kernel_on_raw_columns():
    random = np.random.RandomState(5)
    Z = random.randn(100, 3)
    y = random.rand(100) < 1 / (1 + np.exp(-Z @ (1, -1, 1.5)))
    model = SVC(kernel="linear").fit(Z * (2e4, 12, 0.5) + (6e4, 45, 1), y)
    assert_allclose(model.coef_[0], (4.86124e-5, -0.0324482, 1.73838), rtol=1e-3)
    assert model.certificate_.objective == pytest.approx(55.024146, rel=1e-4)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
@pytest.mark.parametrize("classes", [2, 5])
def test_labels_from_float32_are_those_of_the_decision_values(classes, multi_class):
    X, y = blobs(1500, classes, 2, seed=1)
    model = SVC(multi_class=multi_class, gamma=3.0).fit(X, y)
    # Bisection between rows of different labels puts rows ever closer to a boundary.
    first, last = X[y == 0][:250], X[y == 1][:250]
    rows = []
    for _ in range(30):
        rows.append((first + last) / 2)
        same = (model.predict(rows[-1]) == 0)[:, None]
        first, last = np.where(same, rows[-1], first), np.where(same, last, rows[-1])
    rows = np.concatenate(rows)
    rough, error = model.scorer_.machine.rough_scores(rows)
    assert 0 < 4 * np.abs(rough - model.scorer_.machine.scores(rows)).max() < error
    assert_array_equal(model.predict(rows), model.scorer_.labels(model.decision_function(rows)))


def test_one_against_the_rest_is_a_model_for_each_class():
    X, y = blobs(150)
    model = SVC(multi_class="ovr").fit(X, y)
    parts = [SVC().fit(X, y == k) for k in range(4)]
    assert_allclose(model.decision_function(X).T, [part.decision_function(X) for part in parts], atol=1e-8)
    assert_allclose(model.margin_, [part.margin_ for part in parts])


@pytest.mark.parametrize("rows", [100, 2500])
def test_precomputed_and_callable_kernels_give_the_built_in_model(rows):
    (X, y), new = blobs(rows, 3), blobs(20, 3, seed=1)[0]
    weights = np.arange(rows) % 3
    expected = SVC(gamma=1.0, decision_function_shape="ovo", tol=1e-7).fit(X, y, weights).decision_function(new)
    given = SVC(kernel="precomputed", decision_function_shape="ovo", tol=1e-7).fit(kernel_matrix(X, X), y, weights)
    called = SVC(kernel=kernel_matrix, decision_function_shape="ovo", tol=1e-7).fit(X, y, weights)
    assert_allclose(given.decision_function(kernel_matrix(new, X)), expected, atol=1e-4)
    assert_allclose(called.decision_function(new), expected, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_labels_decisions_and_probabilities_agree(classes):
    y = np.repeat([0, 1, classes - 1], [180, 10, 10])
    X = np.random.RandomState(7).randn(200, 2) + y[:, None]
    model = SVC(class_weight="balanced", probability=True).fit(X, y)
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_probabilities_are_calibrated_on_new_rows():
    (X, y), (new, truth) = rings(1500, noise=1), rings(6000, noise=1, seed=1)
    chances = SVC(probability=True).fit(X, y).predict_proba(new)[:, 1]
    for band in (chances < 0.3, chances > 0.7):
        assert chances[band].mean() == pytest.approx(truth[band].mean(), abs=0.04)


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("rows", [120, 2500])
def test_weights_are_repeats(rows, probability):
    random = np.random.RandomState(10)
    X = random.randn(rows, 3)
    y = random.rand(rows) < 1 / (1 + np.exp(-X @ (2, -1, 1)))
    counts = random.randint(0, 5, rows)
    X[counts == 0] *= 30
    copies = random.permutation(np.repeat(np.arange(rows), counts))
    weighted = SVC(probability=probability).fit(X, y, counts)
    repeated = SVC(probability=probability).fit(X[copies], y[copies])
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-9)
    assert np.abs(repeated.dual_coef_).max() == 1
    assert_array_equal(repeated.support_vectors_, X[copies][repeated.support_])


@pytest.mark.parametrize("dropped", [slice(0, 10), slice(0, 30)])
def test_rows_of_weight_zero_are_as_if_deleted(dropped):
    y = np.repeat([0, 1, 2], 30)
    X = 0.5 * np.random.RandomState(12).randn(90, 2) + np.array([(0, 0), (4, 0), (0, 4)])[y]
    weights = np.ones(90)
    weights[dropped] = 0
    weighted, deleted = SVC().fit(X, y, weights), SVC().fit(X[weights > 0], y[weights > 0])
    assert_array_equal(weighted.predict(X), deleted.predict(X))
    if len(deleted.classes_) == 3:
        assert_array_equal(weighted.decision_function(X), deleted.decision_function(X))
    assert_array_equal(weighted.support_, np.flatnonzero(weights)[deleted.support_])
    with pytest.raises(InputError, match="negative"):
        SVC().fit(X, y, weights - 0.5)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_an_offset_changes_nothing(storage):
    Z = np.random.RandomState(17).randn(300, 2)
    y = (Z**2).sum(axis=1) > 1.4
    model = SVC(gamma=0.5).fit(storage(Z + 1.7e9), y)
    assert_allclose(model.decision_function(Z + 1.7e9), SVC(gamma=0.5).fit(Z, y).decision_function(Z), atol=1e-5)
    assert model.score(Z + 1.7e9, y) == pytest.approx(0.987, abs=1e-3)


def test_any_storage_fits_and_predicts():
    X = sp.random_array((300, 400), density=0.03, format="csr", rng=0).toarray()
    X[:, 0] = 1e6 + np.arange(300) % 2
    y = X[:, 1:200].sum(axis=1) > X[:, 200:].sum(axis=1)
    storages = [np.asarray, np.asfortranarray, sp.csr_matrix, sp.coo_array]
    expected = SVC(gamma=0.1).fit(X, y).decision_function(X)
    for fitted_on in storages:
        model = SVC(gamma=0.1).fit(fitted_on(X), y)
        for storage in storages:
            assert_allclose(model.decision_function(storage(X)), expected, atol=1e-8)


@pytest.mark.parametrize(("features", "classes"), [(3, 2), (90, 2), (90, 3)])
def test_identical_bits_on_any_number_of_threads(monkeypatch, features, classes):
    X, y = blobs(2400, classes, features)
    X[:, 2:] = np.random.RandomState(0).randn(2400, features - 2)

    def decisions(_=None):
        return SVC().fit(X, y).decision_function(X)

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(decisions, range(3)))
    monkeypatch.setattr(threads, "thread_count", lambda: 1)
    assert_array_equal(results, [decisions()] * 3)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("gamma", ["scale", 1.0])
@pytest.mark.parametrize("unit", [1e-200, 1e120, -1e120, 1e300])
def test_extreme_units_get_an_answer_or_a_reason(unit, gamma, kernel):
    X, y = np.arange(1.0, 5.0)[:, None] * unit, [0, 1, 0, 1]
    try:
        model = SVC(kernel=kernel, gamma=gamma).fit(X, y)
    except InputError as error:
        assert "Scale the columns" in str(error)
    else:
        assert model.certificate_.converged and np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, [[0.0], [np.nan]], "NaN"),
        ({"kernel": "cubic"}, [[0.0], [1.0]], "'kernel'"),
        ({"gamma": -1}, [[0.0], [1.0]], "'gamma'"),
        ({"kernel": "precomputed"}, [[0.0], [1.0]], "square"),
        ({"kernel": lambda A, B: A}, [[0.0], [1.0]], "shape"),
        ({"kernel": lambda A, B: A @ B.T * np.nan}, [[0.0], [1.0]], "NaN"),
    ],
)
def test_bad_input_is_named(options, X, message):
    with pytest.raises(ValueError, match=message):
        SVC(**options).fit(X, [0, 1])


@pytest.mark.parametrize("classes", [2, 3])
def test_ctrl_c_ends_a_fit_on_every_thread(classes):
    X, y = blobs(9000, classes)
    calls, lock = [], threading.Lock()

    def interrupting_kernel(A, B):
        with lock:
            calls.append(len(A) * len(B))
            if len(calls) == 160:
                _thread.interrupt_main()
        return kernel_matrix(A, B)

    with pytest.raises(KeyboardInterrupt):
        SVC(kernel=interrupting_kernel).fit(X, y)
    assert sum(calls[160:]) < 1e7


def test_memory_does_not_grow_with_the_square_of_the_rows():
    X, y = rings(30_000)
    SVC().fit(X[:6000], y[:6000])
    tracemalloc.start()
    try:
        SVC().fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(X) ** 2 / 10


def test_works_inside_scikit_learns_tools():
    X, y = rings(200)
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1e-3, 10]}, cv=3).fit(X, y)
    assert search.best_params_ == {"svc__C": 10}
    assert_array_equal(pickle.loads(pickle.dumps(search)).decision_function(X), search.decision_function(X))
    assert CalibratedClassifierCV(SVC()).fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize(("rows", "options"), [(150, {"probability": True}), (4500, {}), (4500, {"kernel": "poly"})])
def test_a_device_gives_the_answer_of_the_host(rows, options):
    X, y = blobs(rows, 3)
    on_device = xp.asarray(X, device=xp.Device("device1"))
    host, device = SVC(tol=1e-7, **options).fit(X, y), SVC(tol=1e-7, **options).fit(on_device, y)
    assert device.certificate_.objective == pytest.approx(host.certificate_.objective, rel=2e-7)
    assert_allclose(device.decision_function(on_device), host.decision_function(X), atol=1e-4)
    assert_allclose(host.decision_function(on_device), host.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_the_linear_kernel_on_a_small_table_gives_the_linear_solvers_model(storage, multi_class):
    X, y = blobs(200, 3, 5)
    weights = np.arange(200) % 3
    ours = SVC(kernel="linear", multi_class=multi_class).fit(storage(X), y, weights)
    linear = LinearSVC(loss="hinge", multi_class=multi_class, tol=1e-9).fit(X, y, weights)
    assert_allclose(ours.coef_, linear.coef_, atol=1e-5)
    assert_allclose(ours.margin_, linear.margin_, rtol=1e-5)
    assert ours.certificate_.objective == pytest.approx(linear.certificate_.objective, rel=1e-8)


@pytest.mark.parametrize("fitted_on", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", lambda A, B: kernel_matrix(A, B)])
def test_any_model_scores_rows_on_a_device(kernel, fitted_on):
    X, y = blobs(100, 3)
    X[::2] += 1e9 * (fitted_on is np.asarray)
    model = SVC(kernel=kernel, gamma=1.0).fit(fitted_on(X), y)
    assert_allclose(model.decision_function(xp.asarray(X, device=xp.Device("device1"))), model.decision_function(X))


def test_another_librarys_array_on_the_cpu_is_read_as_numpys():
    X, y = blobs(100, 3)
    assert_array_equal(SVC().fit(xp.asarray(X), y).dual_coef_, SVC().fit(X, y).dual_coef_)
