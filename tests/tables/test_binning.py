from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, xlogy

from margrave.errors import InputError
from margrave.tables.columns.binning import learn_bins
from margrave.tables.points import PointScale, points_table, reversed_signs


@pytest.fixture(scope="module")
def loans():
    random = np.random.RandomState(0)
    income, grade, absent = random.lognormal(8, 1, 3000), random.choice(list("ABCD"), 3000), random.rand(3000) < 0.1
    bad = random.rand(3000) < expit(np.where(absent, 1, 7 - np.log(income)) + np.isin(grade, ["B", "D"]))
    return pl.DataFrame({"income": np.where(absent, np.nan, income), "grade": grade}), bad


def test_weight_of_evidence_and_information_value_by_hand():
    frame = pl.DataFrame({"x": [0] * 40 + [10] * 40 + [None] * 20})
    bad = np.repeat([1, 0, 1, 0, 1, 0], [30, 10, 10, 30, 10, 10]) > 0
    bins = learn_bins(frame, bad).columns[0].bins
    assert bins.labels == ("under 10", "10 and over", "missing")
    assert bins.woe == pytest.approx([-np.log(3), np.log(3), 0])
    assert bins.information_value == pytest.approx(0.8 * np.log(3))


def test_bins_are_monotone_and_missing_values_have_their_own(loans):
    bins = learn_bins(*loans).columns[0].bins
    assert len(bins.woe) > 5 and (np.diff(bins.woe[:-1]) > 0).all()
    assert bins.rows[-1] == loans[0]["income"].is_nan().sum() and bins.woe[-1] < -1
    assert bins.rows[:-1].min() >= 0.05 * bins.rows[:-1].sum()


@pytest.mark.parametrize("seed", range(4))
def test_no_monotone_binning_scores_higher(seed):
    random = np.random.RandomState(seed)
    x = np.repeat(np.arange(7), 40)
    bad = random.rand(len(x)) < random.rand(7)[x]

    def score(edges):
        groups = np.searchsorted(edges, x, side="right")
        rows, events = np.bincount(groups), np.bincount(groups, bad)
        if len(set(np.sign(np.diff(events / rows)))) > 1:
            return -np.inf
        return (xlogy(events, events / rows) + xlogy(rows - events, 1 - events / rows) - 0.5).sum()

    best = max(score(edges) for size in range(7) for edges in combinations(range(1, 7), size))
    assert score(learn_bins(x[:, None], bad).columns[0].edges) == pytest.approx(best)


def test_a_pure_bin_has_finite_evidence_and_an_unseen_level_none():
    frame = pl.DataFrame({"c": ["a"] * 30 + ["b"] * 30})
    encoder = learn_bins(frame, np.arange(60) < 20)
    pure, unseen, missing = encoder.encode(pl.DataFrame({"c": ["b", "z", None]})).matrix[:, 0]
    assert 2 < pure < 5 and unseen == missing == 0


def test_weights_are_repeats(loans):
    frame, bad = loans
    counts = np.random.RandomState(1).randint(0, 3, len(bad))
    rows = np.repeat(np.arange(len(bad)), counts)
    weighted, copied = learn_bins(frame, bad, weights=counts), learn_bins(frame[rows], bad[rows])
    np.testing.assert_allclose(weighted.encode(frame).matrix, copied.encode(frame).matrix)


def test_points_add_up_to_the_score(loans):
    encoder, coef, scale = learn_bins(*loans), np.array([-0.9, 0.2]), PointScale(600, 50, 20)
    assert scale.score(-np.log([50, 100])) == pytest.approx([600, 620])
    table = points_table(encoder, coef, -0.3, scale)
    total = sum(
        table.filter(column=column.name)["points"].to_numpy()[column.locate(loans[0][column.name])[0]]
        for column in encoder.columns
    )
    np.testing.assert_allclose(total, scale.score(encoder.encode(loans[0]).matrix @ coef - 0.3))
    assert reversed_signs(encoder, coef) == ["grade"]


def test_no_information_is_an_error():
    with pytest.raises(InputError, match="no scorecard"):
        learn_bins(pl.DataFrame({"c": ["a", "a", "b", "b"] * 20}), np.arange(80) % 2 == 0)
