"""Unpenalised and Firth fits give R's figures."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.special import expit

from margrave import LogisticRegression, summarize
from tests.r_oracle import Fit, r_fit, r_fits

COLUMNS = ["treated", "age", "income"]
FORMULA = "y ~ treated + age + income"
CASES = {
    "plain": (Fit(FORMULA), {}),
    "counts": (Fit(FORMULA, weights="count"), {}),
    "fractions as counts": (Fit(FORMULA, weights="survey"), {}),
    "robust": (Fit(FORMULA, "HC0"), {"robust": True}),
    "robust, whole weights": (Fit(FORMULA, "HC0", "count"), {"robust": True}),
    "sampling": (Fit(FORMULA, "HC0", "survey"), {"weight_type": "sampling"}),
    "clusters": (Fit(FORMULA, "cluster", cluster="clinic"), {}),
    "clusters of one": (Fit(FORMULA, "cluster", cluster="row"), {}),
    "clusters, sampling": (Fit(FORMULA, "cluster", "survey", "clinic"), {}),
    "clusters, counts": (Fit(FORMULA, "cluster", "count", "clinic"), {"weight_type": "frequency"}),
    "clusters, no intercept": (Fit(f"{FORMULA} - 1", "cluster", cluster="clinic"), {}),
    "firth": (Fit(FORMULA, "logistf"), {"firth": True}),
    "firth, counts": (Fit(FORMULA, "logistf", "count"), {"firth": True}),
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    clinic = rng.zipf(1.3, 400) % 25
    age = rng.normal(60, 4, 400)
    return pl.DataFrame(
        {
            "row": range(400),
            "clinic": [f"c{each}" for each in clinic],
            "treated": clinic % 2,
            "age": age,
            "income": rng.lognormal(3, 1, 400) * (rng.random(400) < 0.4),
            "count": rng.integers(0, 5, 400),
            "survey": rng.uniform(5000, 50_000, 400),
            "y": 1 * (rng.random(400) < expit(rng.normal(size=25)[clinic] + (age - 60) / 8)),
        }
    )


@pytest.fixture(scope="module")
def answers(table):
    return dict(zip(CASES, r_fits(table, [fit for fit, _ in CASES.values()]), strict=True))


def assert_same(summary, answer):
    assert summary.rows == answer.rows
    for line, expected in zip(summary.coefficients, answer.terms.values(), strict=True):
        for name, value in vars(expected).items():
            assert getattr(line, name) == pytest.approx(value, rel=1e-5, abs=1e-12), (line.term, name)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_error(table, answers, case, storage):
    fit, options = CASES[case]
    X, y = storage(table[COLUMNS].to_numpy()), table["y"].to_numpy()
    weights, groups = (None if name is None else table[name].to_numpy() for name in (fit.weights, fit.cluster))
    model = LogisticRegression(C=np.inf, fit_intercept="- 1" not in fit.formula).fit(X, y, weights)
    assert_same(summarize(model, X, y, sample_weight=weights, groups=groups, **options), answers[case])


def test_firth_on_separated_classes(data):
    table = pl.read_csv(data / "endometrial.csv.gz")
    X, y = table["NV", "PI", "EH"], table["HG"]
    summary = summarize(LogisticRegression(firth=True).fit(X, y), X, y)
    assert_same(summary, r_fit(table, "HG ~ .", "logistf"))
    assert summary.lr_statistic == pytest.approx(43.65582, abs=1e-5)


def test_the_oracle_counts_complete_rows(table):
    holed = table.with_columns(age=pl.when(pl.col("row") >= 30).then("age"))
    answer = r_fit(holed, "y ~ age")
    assert answer.rows == 370 and list(answer.terms) == ["intercept", "age"]
