import numpy as np
import polars as pl
import pytest

import margrave
from margrave import SeparationWarning, TableClassifier


def coefficients(summary, figure="coef"):
    return {line.term: getattr(line, figure) for line in summary.coefficients}


def test_birth_weights_match_the_textbook(data):
    model = TableClassifier(C=np.inf, drop=["bwt"], kinds={"race": "category"}).fit(data / "birthwt.csv.gz", "low")
    for summary in (model.model_.summary, margrave.summarize(model, data / "birthwt.csv.gz", "low")):
        found, errors = coefficients(summary), coefficients(summary, "std_error")
        assert [found[term] for term in ("lwt", "race = 2", "ht")] == pytest.approx([-0.01542, 1.27226, 1.8633], 1e-3)
        assert errors["race = 3"] == pytest.approx(0.44078, 1e-3) and summary.aic == pytest.approx(221.28, abs=0.01)


def test_a_penalised_fit_has_effects_in_own_units_and_no_p_values(data):
    summary = TableClassifier(C=1000).fit(data / "islr_default.csv.gz", "default").model_.summary
    found = coefficients(summary)
    assert (found["student = Yes"], found["balance"]) == pytest.approx((-0.6468, 5.737e-3), 1e-3)
    assert set(coefficients(summary, "p_value").values()) == {None}


def test_separation_is_named_and_firth_is_finite(data):
    with pytest.warns(SeparationWarning, match="'NV'"):
        TableClassifier(C=np.inf).fit(data / "endometrial.csv.gz", "HG")
    summary = TableClassifier(firth=True).fit(data / "endometrial.csv.gz", "HG").model_.summary
    assert list(coefficients(summary).values()) == pytest.approx([3.77456, 2.92927, -0.03475, -2.60416], 1e-3)


def test_a_scorecard_has_no_reversed_sign_and_its_points_give_the_odds(data):
    path = data / "german_credit.csv.gz"
    model = TableClassifier(scorecard=True, base_score=500, base_odds=10, double_odds=40, recall=0.8).fit(path, "21")
    scored, table = model.predict_frame(path), model.model_.points_table()
    np.testing.assert_allclose(scored["points"], 500 + 40 * np.log2(scored["p_1"] / scored["p_2"] / 10))
    assert (table["coef"] <= 0).all() and model.result_.evaluation.roc_auc > 0.72


@pytest.mark.parametrize("settings", [{}, {"model": "linear-svm"}, {"scorecard": True}])
def test_reasons_name_what_pushed_a_row_towards_the_positive_class(settings):
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"debt": random.normal(size=1000), "savings": random.normal(size=1000)})
    frame = frame.with_columns(y=pl.col("debt") - pl.col("savings") + random.logistic(size=1000) / 2 > 0)
    rows = pl.DataFrame({"debt": [3.0, 0.7, -2.0, 2.0], "savings": [-0.7, -3.0, 2.0, 2.0]})
    scored = TableClassifier(C=1, **settings).fit(frame, "y").predict_frame(rows, reasons=2)
    assert scored["reason_1"].to_list() == ["debt", "savings", None, "debt"]
    assert scored["reason_2"].to_list() == ["savings", "debt", None, None]


def test_reasons_in_free_text_are_words(data):
    model = TableClassifier(C=10, test_size=0).fit(data / "sms_spam.tsv.gz", "1")
    scored = model.predict_frame(pl.DataFrame({"column_2": ["claim it later"]}), reasons=1)
    assert "claim" in scored["reason_1"][0]


def test_one_level_is_not_credited_with_the_effect_of_many():
    random = np.random.default_rng(0)
    town, owner = random.integers(30, size=3000), random.random(3000) < 0.5
    y = np.where(town % 2, 2, -2) + owner + random.logistic(size=3000) > 0
    effects = (
        TableClassifier(C=1).fit(pl.DataFrame({"town": [f"t{k}" for k in town], "owner": owner}), y).result_.effects
    )
    assert effects[0].name.endswith(" and the rest of town") and effects[1].name == "owner = true"


def test_a_kernel_models_strongest_columns_are_the_ones_that_matter():
    X = np.random.default_rng(0).normal(size=(400, 4))
    effects = TableClassifier("svm", C=10, gamma=0.2).fit(X, X[:, 1] * X[:, 3] > 0).result_.effects
    assert {effect.name for effect in effects[:2]} == {"column_2", "column_4"}
