from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, xlogy

from margrave import InputError, TableClassifier
from margrave.tables.points import PointScale, points_table
from tests.tables.support import encoder_of

pytestmark = pytest.mark.filterwarnings("ignore::margrave.errors.DataWarning")


def learn_bins(X, bad, weights=None, **style):
    return encoder_of(X, bad, weights, scorecard=True, **style)


@pytest.fixture(scope="module")
def loans():
    random = np.random.RandomState(0)
    income, grade, absent = random.lognormal(8, 1, 3000), random.choice(list("ABCD"), 3000), random.rand(3000) < 0.1
    bad = random.rand(3000) < expit(np.where(absent, 1, 7 - np.log(income)) + np.isin(grade, ["B", "D"]))
    return pl.DataFrame({"income": np.where(absent, np.nan, income), "grade": grade}), bad


def test_weight_of_evidence_and_information_value_by_hand():
    frame = pl.DataFrame({"x": [0] * 40 + [10] * 40 + [None] * 20})
    bad = np.repeat([1, 0, 1, 0, 1, 0], [30, 10, 10, 30, 10, 10]) > 0
    bins = learn_bins(frame, bad).terms[0].bins
    assert bins.labels == ("under 10", "10 and over", "missing")
    assert bins.woe == pytest.approx([-np.log(3), np.log(3), 0])
    assert bins.information_values.sum() == pytest.approx(0.8 * np.log(3))


def test_a_trend_gets_monotone_bins_and_missing_values_have_their_own(loans):
    bins = learn_bins(*loans).terms[0].bins
    assert len(bins.woe) > 5 and (np.diff(bins.woe[:-1]) > 0).all()
    assert bins.rows[-1] == loans[0]["income"].is_nan().sum() and bins.woe[-1] < -1


@pytest.mark.parametrize("seed", range(6))
def test_no_binning_that_turns_at_most_once_scores_higher(seed):
    random = np.random.RandomState(seed)
    x = np.repeat(np.arange(7), 60)
    bad = random.rand(len(x)) < random.uniform(0.1, 0.9, 7)[x]

    def score(edges):
        groups = np.searchsorted(edges, x, side="right")
        rows, events = np.bincount(groups), np.bincount(groups, bad)
        turns = np.count_nonzero(np.diff(np.sign(np.diff(events / rows))))
        fit = (xlogy(events, events / rows) + xlogy(rows - events, 1 - events / rows) - 0.5).sum()
        return -np.inf if turns > 1 else fit - 6 * turns

    best = max(score(edges) for size in range(7) for edges in combinations(range(1, 7), size))
    assert score(learn_bins(x[:, None], bad).columns[0].cuts) == pytest.approx(best)


def test_a_valley_keeps_both_arms_and_a_small_risky_flag_its_bin():
    random = np.random.RandomState(0)
    age, flag = random.uniform(-2, 2, 6000), random.rand(6000) < 0.03
    bad = random.rand(6000) < expit(age**2 - 4 + 2.5 * flag)
    valley, flagged = (term.bins.woe[:-1] for term in learn_bins(pl.DataFrame({"age": age, "flag": flag}), bad).terms)
    assert max(valley[0], valley[-1]) < -0.8 and valley.max() > 0.5 and flagged.min() < -1.5


def test_a_few_blank_rows_earn_almost_no_points(loans):
    frame, bad = loans
    frame = frame.with_columns(pl.col("income").fill_nan(3000))
    frame[np.flatnonzero(~bad)[:8].tolist(), "income"] = None
    woe = learn_bins(frame, bad).terms[0].bins.woe
    assert 0 < woe[-1] < woe.max() / 3


def test_a_pure_bin_has_finite_evidence_and_an_unseen_level_none():
    encoder = learn_bins(pl.DataFrame({"c": ["a"] * 300 + ["b"] * 300}), np.arange(600) < 200)
    pure, unseen, missing = encoder.encode(pl.DataFrame({"c": ["b", "z", None]}))[:, 0]
    assert 2 < pure < 7 and unseen == missing == 0


def test_frequency_weights_are_repeats(loans):
    frame, bad = loans
    counts = np.random.RandomState(1).randint(1, 4, len(bad))
    rows = np.repeat(np.arange(len(bad)), counts)
    weighted, copied = learn_bins(frame, bad, counts, weights_are_rows=True), learn_bins(frame[rows], bad[rows])
    np.testing.assert_allclose(weighted.encode(frame), copied.encode(frame))


def test_points_add_up_to_the_score(loans):
    encoder, coef, scale = learn_bins(*loans), np.array([-0.9, -0.2]), PointScale(600, 50, 20)
    assert scale.score(-np.log([50, 100])) == pytest.approx([600, 620])
    table, features = points_table(encoder, coef, -0.3, scale), encoder.encode(loans[0])
    total = 0
    for name, evidence in zip(encoder.names, features.T, strict=True):
        points = dict(table.filter(column=name).select("woe", "points").iter_rows())
        total += np.array([points[woe] for woe in evidence])
    np.testing.assert_allclose(total, scale.score(features @ coef - 0.3))


def test_class_weights_leave_the_odds_true_and_the_tested_bins_are_saved(loans):
    plain, weighted, tested = (
        TableClassifier(scorecard=True, **options).fit(*loans)
        for options in ({}, {"class_weight": {True: 9}}, {"refit": False})
    )
    np.testing.assert_allclose(weighted.predict_proba(loans[0]), plain.predict_proba(loans[0]))
    assert weighted.threshold_ == pytest.approx(0.1)
    assert plain.model_.points_table()["bin"].equals(tested.model_.points_table()["bin"])


def test_every_level_is_listed():
    random = np.random.RandomState(0)
    town = random.randint(24, size=9000)
    frame = pl.DataFrame({"town": [f"t{k}" for k in town]})
    card = TableClassifier(scorecard=True).fit(frame, random.rand(9000) < 0.1 + 0.4 * (town % 2)).model_.points_table()
    assert set(frame["town"]) <= {level for label in card["bin"] for level in label.split(", ")}


def test_no_information_is_an_error():
    with pytest.raises(InputError, match="no bins differ"):
        learn_bins(pl.DataFrame({"c": ["a", "a", "b", "b"] * 20}), np.arange(80) % 2 == 0)
