"""Limits on the coefficients. `test_conformance` holds the optima."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone

from margrave import (
    InputError,
    LinearSVC,
    LinearSVCCV,
    LogisticRegression,
    LogisticRegressionCV,
    SeparationWarning,
    load,
    save,
    summarize,
)
from tests.linear.general import drawn_case

CASE = drawn_case(3, ["bounds"], n=120, p=5)
X, Y, BOUNDS = CASE.X, CASE.y, CASE.parameters["bounds"]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shape", [{"p": 12}, {"n": 100, "p": 500, "density": 0.1}], ids=["narrow", "wide"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_a_coefficient_near_a_bound_is_on_it(classes, shape, l1_ratio):
    case = drawn_case(0, [], classes=classes, **shape)
    coef = LogisticRegression(l1_ratio=l1_ratio, bounds=(-0.07, 0.1)).fit(case.stored("sparse"), case.y).coef_
    assert (coef.min(), coef.max()) == (-0.07, 0.1)
    for bound in -0.07, 0.1:
        assert set(coef[np.isclose(coef, bound, atol=0, rtol=1e-7)]) == {bound}


def test_a_fixed_coefficient_is_an_offset():
    fixed = LogisticRegression(C=np.inf, bounds=([0.3, *[-np.inf] * 4], [0.3, *[np.inf] * 4])).fit(X, Y)
    offset = LogisticRegression(C=np.inf).fit(X[:, 1:], Y, offset=0.3 * X[:, 0])
    np.testing.assert_allclose(fixed.coef_[0], [0.3, *offset.coef_[0]], rtol=1e-3)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_path_matches_single_fits(l1_ratio):
    case = drawn_case(1, ["bounds", "penalty_factor"], n=150, p=400, density=0.3)
    model, Cs = LogisticRegression(l1_ratio=l1_ratio, **case.parameters), np.geomspace(0.01, 0.2, 8)
    coefs, _, certificates = model.path(case.stored("sparse"), case.y, Cs)
    assert np.array_equal(coefs, np.clip(coefs, *model.bounds))
    single = clone(model).set_params(C=Cs[-1]).fit(case.X, case.y)
    assert certificates[-1].objective == pytest.approx(single.certificate_.objective, rel=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_warm_start_may_come_from_other_bounds(classes):
    case, model = drawn_case(2, [], n=300, p=40, classes=classes), LogisticRegression(warm_start=True)
    for bounds in None, (0.1, None), (None, 0), None:
        cold = LogisticRegression(bounds=bounds).fit(case.X, case.y).certificate_.objective
        warm = model.set_params(bounds=bounds).fit(case.X, case.y).certificate_
        assert warm.converged and warm.objective == pytest.approx(cold, rel=1e-6)


def test_a_softmax_may_start_from_a_lasso():
    case, model = drawn_case(2, [], n=300, p=40, classes=3), LogisticRegression(warm_start=True, l1_ratio=1)
    assert model.fit(case.X, case.y).set_params(l1_ratio=0).fit(case.X, case.y).certificate_.converged


def test_bounds_that_let_the_loss_vanish_do_not_hide_separation():
    with pytest.warns(SeparationWarning, match="column 5"):
        LogisticRegression(C=np.inf, bounds=(-500, 500)).fit(np.c_[X, Y], Y)


def test_a_bound_can_prevent_separation():
    telling, model = np.c_[X, Y * (np.arange(120) < 6)], LogisticRegression(C=np.inf)
    for high in 0, 3, 25:
        assert model.set_params(bounds=(None, high)).fit(telling, Y).certificate_.converged
        assert model.coef_[0, 5] == high
    with pytest.warns(SeparationWarning, match="column 5"):
        model.set_params(bounds=(0, None)).fit(telling, Y)


def test_a_softmax_that_bounds_shift_far_out_is_not_separated():
    case = drawn_case(0, [], classes=3)
    shifted, plain = (LogisticRegression(C=np.inf, bounds=bounds).fit(case.X, case.y) for bounds in ((9, None), None))
    np.testing.assert_allclose(shifted.predict_proba(case.X), plain.predict_proba(case.X), atol=1e-3)


def test_bounds_hold_for_empty_columns_and_labels_that_never_vary():
    padded = sp.hstack([sp.csr_array((120, 500)), X], format="csr")
    model = LogisticRegression(bounds=(2, 3)).fit(padded, np.c_[Y, 0 * Y])
    assert model.coef_.min() == 2 and model.predict_proba(padded)[:, 1].max() < 1e-17


@pytest.mark.parametrize(
    ("model", "plain"),
    [
        (LogisticRegressionCV(Cs=[0.1], l1_ratios=[0.5], cv=2), LogisticRegression(C=0.1, l1_ratio=0.5)),
        (LinearSVCCV(Cs=[0.1], cv=2), LinearSVC(C=0.1, probability=True)),
        (LogisticRegression(C=0.1, solver="gd"), LogisticRegression(C=0.1)),
    ],
)
def test_other_ways_to_fit_and_the_model_file(model, plain, tmp_path):
    save(model.set_params(bounds=(pd.Series(BOUNDS[0]), list(BOUNDS[1]))).fit(X, Y), tmp_path / "model")
    expected = plain.set_params(bounds=BOUNDS).fit(X, Y).certificate_.objective
    assert clone(load(tmp_path / "model")).fit(X, Y).certificate_.objective == pytest.approx(expected, rel=2e-6)


def test_a_summary_has_tests_only_while_no_bound_binds():
    loose, tight = (
        summarize(LogisticRegression(C=np.inf, bounds=(-side, side)).fit(X, Y), X, Y) for side in (99, 0.01)
    )
    assert loose.coefficients[1].p_value and tight.coefficients[1].p_value is None and "bound" in tight.notes[0]
    with pytest.raises(InputError, match="bounds"):
        summarize(LogisticRegression(bounds=(-99, 99)).fit(X, Y), X, Y, firth=True)


@pytest.mark.parametrize(
    "model",
    [
        *(
            LogisticRegression(bounds=bad)
            for bad in (0, "ab", (0, 1, 2), (1, 0), ([0, 0], 1), (np.nan, 1), (1e300, None))
        ),
        LogisticRegression(bounds=pd.DataFrame(np.array(BOUNDS))),
        LogisticRegression(bounds=(0, 1), firth=True),
        LogisticRegression(bounds=(0, 1), class_weight={0: 0}),
        LinearSVC(bounds=(0, 1), loss="hinge"),
        LinearSVC(bounds=(0, 1), C=np.inf),
        LinearSVCCV(bounds=(0, 1), Cs=[1, np.inf]),
    ],
)
def test_bad_bounds_are_named(model):
    with pytest.raises(InputError, match="bounds"):
        model.fit(X, np.arange(120) % 3)
