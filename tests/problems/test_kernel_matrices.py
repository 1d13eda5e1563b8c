from functools import partial

import array_api_strict as xp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from margrave.problems.kernel import cache, dense
from margrave.problems.kernel.choice import gram_of
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.rows import distinct_rows
from margrave.problems.kernel.stored import StoredGram
from tests.kernel_oracle import kernel_matrix

RANDOM = np.random.RandomState(0)
INPUTS = {
    "narrow": RANDOM.randn(300, 3),
    "wide": RANDOM.randn(300, 70) / 4,
    "very wide": RANDOM.randn(300, 260) / 16,
    "wider than long": RANDOM.randn(300, 2000) / 45,
    "indicators": (RANDOM.rand(300, 90) < 0.05) - 0.05,
    "text": sp.random_array((300, 2000), density=0.01, format="csr", rng=0),
    "common words": sp.hstack([RANDOM.rand(300, 9) < 0.4, sp.random_array((300, 900), density=0.03, rng=1)], "csr") / 3,
    "device": RANDOM.randn(300, 5),
}


@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid", "linear"])
@pytest.mark.parametrize("kind", INPUTS)
def test_every_form_of_the_matrix_matches_the_formula(kind, name):
    X, order = INPUTS[kind], np.random.RandomState(1).permutation(300)
    placed = partial(xp.asarray, device=xp.Device("device1")) if kind == "device" else lambda rows: rows
    gram = gram_of(Kernel(name, 0.3, 3, 0.5), placed(X), order)
    expected = kernel_matrix(X[order], X[order], name, 0.3, 3, 0.5)
    scale, everything = np.abs(expected).max(), np.arange(300)
    rows, columns, coef = everything[5:200], everything[::3], np.random.RandomState(2).randn(100, 2)
    block = expected[np.ix_(rows, columns)]

    rough, stored = gram.rough(), StoredGram.of(gram, everything[::-1].copy())
    assert rough.dtype == stored.rough().dtype == np.float32
    forms = [gram, rough, stored, stored.rough(), StoredGram.of(rough, everything), cache.CachedGram(rough, everything)]
    forms += [gram.against(placed(X[order]))] + ([] if kind == "device" else [rough.against(X[order])])
    for form in forms:
        error = (60 if kind == "wider than long" else 30) * np.finfo(form.dtype).eps * scale
        assert_allclose(form.product(rows, columns, coef[:, 0]), block @ coef[:, 0], atol=10 * error)
        assert_allclose(form.tile(rows, columns)[:, :100], block, atol=error)
        assert_allclose(form.tile(rows, rows)[:, :195], expected[np.ix_(rows, rows)], atol=error)
    assert_allclose(gram.product(rows, columns, coef), block @ coef, atol=1e-13 * scale)
    few = gram.against(placed(X[order[:3]])).product(everything[:3], columns, coef)
    assert_allclose(few, expected[:3, columns] @ coef, atol=1e-13 * scale)


@pytest.mark.parametrize("many_registers", [False, True])
def test_both_ways_to_multiply_wide_rows(monkeypatch, many_registers):
    monkeypatch.setattr(dense, "MANY_REGISTERS", many_registers)
    X, points = INPUTS["wide"], np.arange(300)
    tile = gram_of(Kernel("rbf", 0.3), X, points).rough().tile(points[:13], points[:130])
    assert_allclose(tile[:, :130], kernel_matrix(X[:13], X[:130], gamma=0.3), atol=3e-6)


def test_a_device_with_coarse_float32_products_stays_in_float64(monkeypatch):
    X, points = xp.asarray(INPUTS["device"], device=xp.Device("device1")), np.arange(300)
    exact = type(X).__matmul__

    def coarse(left, right):
        return exact(left, right) if left.dtype == xp.float64 else xp.round(exact(left, right) * 1024) / 1024

    monkeypatch.setattr(type(X), "__matmul__", coarse)
    tile = gram_of(Kernel("rbf", 0.3), X, points).rough().tile(points, points)
    assert_allclose(tile[:, :300], kernel_matrix(INPUTS["device"], INPUTS["device"], gamma=0.3), atol=1e-13)


def test_a_device_sums_a_product_over_many_tiles(monkeypatch):
    monkeypatch.setattr("margrave.problems.kernel.device._TILE_ENTRIES", 600)
    monkeypatch.setattr("margrave.problems.kernel.device.DeviceGram.columns_each", 32)
    X, points, coef = INPUTS["device"], np.arange(300), np.random.RandomState(2).randn(99)
    gram = gram_of(Kernel("rbf", 0.3), xp.asarray(X, device=xp.Device("device1")), points)
    assert_allclose(gram.product(points, points[:99], coef), kernel_matrix(X, X[:99], gamma=0.3) @ coef, atol=1e-13)


def test_a_full_cache_computes_what_it_cannot_keep(monkeypatch):
    monkeypatch.setattr(cache, "CACHE_BYTES", 40 * 300 * 8)
    X, points = INPUTS["wide"], np.arange(300)
    outer = cache.CachedGram(gram_of(Kernel("rbf", 0.3), X, points), points)
    inner = cache.CachedGram(outer, points[::2])
    for form, own in [(outer, points), (inner, points[::2]), (outer, points)]:
        assert_allclose(form.product(own, own[:90], np.ones(90)), kernel_matrix(X[own], X[own[:90]], gamma=0.3).sum(1))
    assert outer.lines.nbytes + inner.lines.nbytes <= 2 * cache.CACHE_BYTES


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_distances_survive_clusters_that_no_shift_can_centre(storage):
    X = np.random.RandomState(0).randn(100, 2)
    X[::2] += 1.7e9
    points = np.arange(100)
    tile = gram_of(Kernel("rbf", 0.5), storage(X), points).rough().tile(points, points)
    assert_allclose(tile[:, :100], kernel_matrix(X, X, gamma=0.5), atol=1e-14)


def test_repeats_merge_into_the_same_points_in_any_order_and_storage():
    random = np.random.RandomState(0)
    X, codes = random.randint(-1, 2, (200, 3)).astype(float), random.randint(2, size=200)
    order = random.permutation(200)
    plain, other = distinct_rows(X, codes), distinct_rows(sp.csr_array(X[order], dtype=np.float32), codes[order])
    assert len(plain.first) == len(np.unique(np.column_stack([X, codes]), axis=0))
    assert_array_equal(X[plain.first][plain.point_of], X)
    assert_array_equal(plain.point_of[order], other.point_of)
    assert other.variance(np.ones(200), 3) == pytest.approx(X.var())
