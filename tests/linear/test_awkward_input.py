"""Inputs on which common libraries go wrong. The right values come from Clarabel, a closed form or an invariance."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import expit
from sklearn.base import clone

from margrave import SVC, LinearSVC, LogisticRegression, NotSeparableError, SeparationWarning
from tests.linear.reference import V, drawn, objective

LINEAR = [LogisticRegression(), LogisticRegression(l1_ratio=1), LinearSVC(), LinearSVC(loss="hinge")]
HINGES = [LinearSVC(loss="hinge"), SVC(kernel="linear")]
STORAGES = [np.asarray, sp.csr_array]


def assert_fit(model, value, coef=None, intercept=None, rel=1e-6):
    assert model.certificate_.converged
    assert model.certificate_.objective == pytest.approx(value, rel=rel)
    if coef is not None:
        np.testing.assert_allclose(model.coef_[0], coef, rtol=1e-3)
    if intercept is not None:
        assert model.intercept_[0] == pytest.approx(intercept, rel=1e-3)


@pytest.mark.parametrize("storage", STORAGES)
def test_natural_units(storage):
    Z, y = drawn(1, 500, V)
    X = storage(Z * [1e7, 1, 1] + [1.7e9, 0, 0])
    assert_fit(LogisticRegression().fit(X, y), 223.160175, [1.02135e-7, -0.991798, 1.41923], -173.531)
    assert_fit(LinearSVC().fit(X, y), 294.013369)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("common", [50_000, 1_000_000])
def test_rare_column(storage, common):
    X = np.r_[np.zeros(common), np.ones(5)][:, None]
    y = np.r_[np.arange(common) < common // 10, 1, 1, 1, 1, 0]
    model = LogisticRegression(C=np.inf).fit(storage(X), y)
    np.testing.assert_allclose([model.coef_[0, 0], model.intercept_[0]], [np.log(36), -np.log(9)], rtol=1e-3)


def test_tiny_units():
    Z, y = drawn(2, 500, V)
    assert_fit(LogisticRegression(penalty=None).fit(1e-4 * Z, y), 228.993598, [9012.551, -10011.822, 14102.622])


def test_offset():
    Z, y = drawn(4, 300, [3, 1])
    assert_fit(LogisticRegression().fit(Z + [100, 0], y), 112.827226, intercept=-265.533)
    assert_fit(LinearSVC().fit(Z + [100, 0], y), 141.009651, intercept=-102.454)


@pytest.mark.parametrize("model", LINEAR)
@pytest.mark.parametrize("storage", STORAGES)
def test_huge_offsets_and_constant_columns_change_only_the_intercept(model, storage):
    Z, y = drawn(8, 300, V)
    Z = (Z * 1024).round() / 1024
    plain = clone(model).fit(Z, y)
    moved = clone(model).fit(storage(np.c_[Z + [1.7e12, 0, -1e9], np.full(300, 0.1), np.zeros(300)]), y)
    np.testing.assert_allclose(moved.coef_[0], [*plain.coef_[0], 0, 0], rtol=1e-6)


@pytest.mark.parametrize("model", LINEAR)
@pytest.mark.parametrize("outlier", [999_999, -999_999_999, 1e12])
def test_one_wild_value(model, outlier):
    """On its own side of the boundary it costs nothing, so the model is that of the other rows."""
    X, y = drawn(9, 200, V)
    with_outlier = clone(model).fit(np.r_[X, [[outlier, 0, 0]]], np.r_[y, outlier > 0])
    plain = clone(model).fit(X, y)
    assert_fit(with_outlier, plain.certificate_.objective, plain.coef_[0])


@pytest.mark.parametrize("model", HINGES)
def test_hinge_on_raw_columns(model):
    Z, y = drawn(5, 100, V)
    model = clone(model).fit(Z * [2e4, 12, 0.5] + [6e4, 45, 1], y)
    assert_fit(model, 55.024146, [4.86124e-5, -0.0324482, 1.73838], rel=1e-4)


@pytest.mark.parametrize("model", [*HINGES, LinearSVC()])
def test_hard_margin(model):
    model = clone(model).set_params(C=np.inf)
    with pytest.raises(NotSeparableError):
        model.fit([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])
    with pytest.raises(NotSeparableError):
        model.fit(*drawn(3, 20_000, 30 * V))
    Z = np.random.RandomState(6).randn(200, 2)
    X, y = Z + 100, Z.sum(axis=1) > 0
    model.fit(X, y)
    np.testing.assert_allclose(model.coef_[0], [39.27898, 39.26868], rtol=1e-3)
    assert model.margin_ / 2 == pytest.approx(0.0180045, rel=1e-4)
    assert model.slack(X, y).max() < 1e-6
    assert np.abs(model.signed_distance(X)[model.support_]) == pytest.approx([0.0180045] * 3, rel=1e-3)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC(probability=True)])
def test_outputs_agree(model):
    y = np.repeat([0, 1], [180, 20])
    X = np.random.RandomState(7).randn(200, 2) + y[:, None]
    model = clone(model).set_params(class_weight="balanced").fit(X, y)
    assert np.array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    assert np.array_equal(model.predict(X), model.decision_function(X) > 0)
    assert model.predict(X)[y == 1].mean() > 0.6


@pytest.mark.parametrize("model", [*LINEAR, LinearSVC(probability=True), LogisticRegression(class_weight="balanced")])
def test_weights_are_repeats(model):
    r = np.random.RandomState(10)
    X = r.randn(120, 3)
    y, counts = r.rand(120) < expit(X @ [2, -1, 1]), r.randint(0, 5, 120)
    X[counts == 0] *= 30
    weighted, repeated = clone(model).fit(X, y, counts), clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.decision_function(X), repeated.decision_function(X), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("model", LINEAR)
@pytest.mark.parametrize("dropped", [slice(10), slice(0, None, 3)])
def test_zero_weights_delete_rows(model, dropped):
    y = np.tile([0, 1, 2], 30)
    X = 0.5 * np.random.RandomState(12).randn(90, 2) + np.array([[0, 0], [4, 0], [0, 4]])[y]
    weights = np.ones(90)
    weights[dropped] = 0
    kept = np.flatnonzero(weights)
    weighted, deleted = clone(model).fit(X, y, weights), clone(model).fit(X[kept], y[kept])
    assert np.array_equal(weighted.predict(X), deleted.predict(X))
    if len(deleted.classes_) == 3:
        assert np.array_equal(weighted.coef_, deleted.coef_)
    if isinstance(model, LinearSVC):
        assert np.array_equal(weighted.support_, kept[deleted.support_])
    with pytest.raises(ValueError, match="negative"):
        clone(model).fit(X, y, weights - 0.5)


def test_separation_names_the_column(data):
    table = pd.read_csv(data / "endometrial.csv.gz")
    with pytest.warns(SeparationWarning, match="separated by NV, so"):
        model = LogisticRegression(C=np.inf).fit(table.drop(columns="HG"), table["HG"])
    assert not model.certificate_.converged
    firth = LogisticRegression(firth=True).fit(table.drop(columns="HG"), table["HG"])
    np.testing.assert_allclose([*firth.intercept_, *firth.coef_[0]], [3.77456, 2.92927, -0.03475, -2.60416], rtol=1e-3)


@pytest.mark.parametrize("n", [60, 60_000])
@pytest.mark.parametrize("kind", ["complete", "rare", "baseline level", "third class"])
def test_kinds_of_separation(n, kind):
    X, y = drawn(11, n, V)
    y, flag = y.astype(int), np.arange(n) < 4
    if kind == "complete":
        y, expected = X[:, 1] > 0.2, [1]
    elif kind == "baseline level":
        y[flag], odd = 1, np.arange(n) % 2
        X, expected = np.c_[X, ~flag * odd, ~flag * (1 - odd)], [3, 4]
    else:
        y[flag] = 1 if kind == "rare" else 2
        X, expected = np.c_[X, flag * 1e-3], [3]
    with pytest.warns(SeparationWarning):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert set(expected) <= set(model.separated_features_)
    assert kind in ("complete", "third class") or len(model.separated_features_) == len(expected)
    assert np.array_equal(model.predict(X[flag]), y[flag])


@pytest.mark.filterwarnings("error")
def test_collinear_columns():
    r = np.random.RandomState(15)
    g, x = r.randint(3, size=300), r.randn(300)
    model = LogisticRegression(C=np.inf).fit(np.c_[np.eye(3)[g], x], r.rand(300) < expit(x + g - 1))
    assert_fit(model, 160.360533)
    assert model.coef_[0, 3] == pytest.approx(1.17884, rel=1e-3)


@pytest.mark.parametrize("storage", STORAGES)
def test_float32(storage):
    Z, y = drawn(16, 2000, V)
    X = storage((Z * [5, 1, 1] + [2000, 0, 0]).astype(np.float32))
    model = LogisticRegression().fit(X, y)
    assert_fit(model, 922.258340, [0.20289, -0.90262, 1.42288])
    assert objective(model, X.astype(float), y) == pytest.approx(922.258340, rel=1e-6)


def untidy_csr(X):
    """64-bit indices, each entry split in two, in reverse order, and the zeros stored."""
    n, d = X.shape
    indices = np.tile(np.arange(d)[::-1], 2 * n)
    matrix = sp.csr_array((np.tile(X[:, ::-1] / 2, 2).ravel(), indices, np.arange(n + 1) * 2 * d), shape=X.shape)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


@pytest.mark.parametrize("model", LINEAR)
@pytest.mark.parametrize("storage", [untidy_csr, sp.csc_matrix, sp.coo_array, sp.lil_matrix, sp.dok_array])
def test_any_sparse_storage(model, storage):
    X, y = drawn(14, 100, V)
    X[np.abs(X) < 0.5] = 0
    stored, dense = storage(X), clone(model).fit(X, y)
    entries = stored.nnz
    sparse = clone(model).fit(stored, y)
    np.testing.assert_allclose(sparse.decision_function(X), dense.decision_function(stored), atol=1e-7)
    assert stored.nnz == entries


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "yes"]),
        np.array([False, True]),
        np.array([3, 10], dtype=object),
        pd.array([3, 10], dtype="Int64"),
        pd.array([False, True], dtype="boolean"),
        pd.array(["0", "1"], dtype="string"),
        pd.Categorical(["a", "b"]),
    ],
)
def test_labels_come_back_as_given(labels):
    X, y = drawn(18, 80, 5 * V)
    given = pd.Series(labels[y.astype(int)])
    model = LogisticRegression(class_weight={labels[0]: 1, labels[1]: 2}).fit(X, given)
    expected = pd.Series(labels).tolist()
    assert [(label, type(label)) for label in model.classes_.tolist()] == [(label, type(label)) for label in expected]
    assert model.score(X, given) > 0.85


@pytest.mark.parametrize("model", LINEAR)
@pytest.mark.parametrize("scale", [1e-200, 1e120, -1e120])
def test_extreme_scales(model, scale):
    X, y = np.array([[1.0], [2], [3], [4]]), [0, 1, 0, 1]
    expected = clone(model).set_params(C=1e9).fit(X, y).certificate_.objective / 1e9
    if scale == 1e-200:
        expected = 4 * np.log(2) if isinstance(model, LogisticRegression) else 4
    assert_fit(clone(model).fit(X * scale, y), expected)


@pytest.mark.parametrize("model", LINEAR)
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[1.0], [np.nan]], [0, 1], "NaN"),
        ([[1.0], [np.inf]], [0, 1], "infinity"),
        ([[1.0], [1e200]], [0, 1], "overflow"),
        ([[1.0], [2.0]], [1, 1], "two classes"),
        ([[1.0], [2.0]], [0.5, 1], "continuous"),
        ([[1.0], [2.0]], ["a", None], "missing labels"),
        (np.empty((0, 1)), [], "0 sample"),
    ],
)
def test_unusable_input_is_named(model, storage, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        clone(model).fit(storage(np.array(X)), y)
