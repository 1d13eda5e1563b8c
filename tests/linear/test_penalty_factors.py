"""A factor on each column's penalty."""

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

CASE = drawn_case(0, ["free"], n=120, p=5)
X, Y, FACTORS = CASE.X, CASE.y, CASE.parameters["penalty_factor"]


@pytest.mark.parametrize(("l1_ratio", "power"), [(0, 0.5), (1, 1)])
def test_a_factor_is_a_change_of_units(l1_ratio, power):
    factors, model = np.array([1e-8, 0.3, 1, 7, 1e8]), LogisticRegression(l1_ratio=l1_ratio)
    rescaled = clone(model).fit(X / factors**power, Y)
    model.set_params(penalty_factor=factors).fit(X, Y)
    assert model.certificate_.objective == pytest.approx(rescaled.certificate_.objective, rel=1e-6)


def test_a_path_leaves_free_columns_in_and_matches_single_fits():
    case = drawn_case(1, ["free", "offset"], n=150, p=400, density=0.3)
    model, Cs = LogisticRegression(l1_ratio=1, **case.parameters), np.geomspace(1e-3, 0.1, 14)
    coefs, _, certificates = model.path(case.stored("sparse"), case.y, Cs, **case.per_row)
    assert np.array_equal(coefs[0, 0] != 0, case.parameters["penalty_factor"] == 0)
    single = clone(model).set_params(C=Cs[-1]).fit(case.X, case.y, **case.per_row)
    assert certificates[-1].objective == pytest.approx(single.certificate_.objective, rel=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("rows", [4, 120], ids=["some", "all"])
def test_only_a_free_column_can_separate(l1_ratio, rows):
    telling = np.c_[X, Y * (np.arange(120) < rows)]
    model = LogisticRegression(C=30, l1_ratio=l1_ratio, penalty_factor=[0, 1, 1, 1, 1, 0])
    with pytest.warns(SeparationWarning, match="penalty_factor"):
        model.fit(telling, Y)
    assert 5 in model.separated_features_ and set(model.separated_features_) <= {0, 5}
    assert model.set_params(penalty_factor=[0, 0, 1, 1, 1, 1]).fit(telling, Y).certificate_.converged


@pytest.mark.parametrize("model", [LogisticRegression(), LogisticRegression(l1_ratio=1), LinearSVC(loss="hinge")])
def test_free_columns_may_be_empty_constant_or_copies(model):
    awkward = np.c_[X, X[:, 0], np.zeros(120), np.full(120, 3.0)]
    plain = clone(model).set_params(penalty_factor=[0, 1, 1, 1, 1]).fit(X, Y)
    model.set_params(penalty_factor=[0, 1, 1, 1, 1, 0, 0, 0]).fit(awkward, Y)
    assert model.certificate_.objective == pytest.approx(plain.certificate_.objective, rel=1e-6)


def test_empty_columns_keep_the_factors_in_place():
    padded, factors = sp.hstack([sp.csr_array((120, 500)), X], format="csr"), np.r_[np.ones(500), FACTORS + 1]
    plain = LogisticRegression(penalty_factor=FACTORS + 1).fit(X, Y)
    np.testing.assert_allclose(LogisticRegression(penalty_factor=factors).fit(padded, Y).coef_[:, 500:], plain.coef_)


def test_factors_of_zero_are_no_penalty():
    free, plain = (LogisticRegression(**given).fit(X, Y) for given in ({"penalty_factor": 0}, {"C": np.inf}))
    assert summarize(free, X, Y).aic == pytest.approx(summarize(plain, X, Y).aic)


@pytest.mark.parametrize(
    ("model", "plain"),
    [
        (LogisticRegressionCV(Cs=[0.1], cv=2), LogisticRegression(C=0.1)),
        (LinearSVCCV(Cs=[0.1], cv=2), LinearSVC(C=0.1)),
        (LogisticRegression(C=0.1, solver="gd"), LogisticRegression(C=0.1)),
    ],
)
def test_other_ways_to_fit_and_the_model_file(model, plain, tmp_path):
    save(model.set_params(penalty_factor=pd.Series(FACTORS)).fit(X, Y), tmp_path / "model")
    expected = plain.set_params(penalty_factor=FACTORS).fit(X, Y).certificate_.objective
    assert clone(load(tmp_path / "model")).fit(X, Y).certificate_.objective == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("factors", [[1, 2], -FACTORS, FACTORS * np.nan, np.inf, "auto", np.ones((2, 5)), {0: 1}])
def test_bad_factors_are_named(factors):
    with pytest.raises(InputError, match="penalty_factor"):
        LogisticRegression(penalty_factor=factors).fit(X, Y)


@pytest.mark.parametrize("model", [LinearSVC(C=np.inf), LogisticRegression(firth=True)])
def test_what_has_no_use_for_factors_refuses_them(model):
    with pytest.raises(InputError, match="penalty_factor"):
        model.set_params(penalty_factor=FACTORS).fit(X, Y)


def test_named_factors_must_follow_the_columns():
    frame, factors = pd.DataFrame(X, columns=list("abcde")), pd.Series(FACTORS, list("abcde"))
    assert LogisticRegression(penalty_factor=factors).fit(frame, Y).certificate_.converged
    with pytest.raises(InputError, match="penalty_factor is read by position"):
        LogisticRegression(penalty_factor=factors[::-1]).fit(frame, Y)


@pytest.mark.parametrize("seed", range(4))
def test_a_hinge_ignores_the_rows_that_a_free_column_separates(seed):
    case = drawn_case(seed, [], n=120, p=5)
    told = (case.y == 1) & (np.arange(120) < 90)
    model = LinearSVC(C=0.01, loss="hinge", penalty_factor=[0, 0, 1, 1, 1, 0]).fit(np.c_[case.X, told], case.y)
    rest = clone(model).set_params(penalty_factor=[0, 0, 1, 1, 1]).fit(case.X[~told], case.y[~told])
    assert model.certificate_.objective == pytest.approx(rest.certificate_.objective, rel=1e-6)
    assert model.certificate_.converged and model.coef_[0, 5] < 1e3
