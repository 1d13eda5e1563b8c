"""Successes out of trials, against the same rows written out and against R."""

import dask.array as da
import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from margrave import InputError, LogisticRegression, LogisticRegressionCV, SeparationWarning, summarize
from tests.linear.general import drawn_case
from tests.r_oracle import Fit, r_fits

CASE = drawn_case(0, ["offset", "trials"], n=60, p=2)
X, Y, TRIALS, OFFSET = CASE.X, CASE.y, CASE.per_row["trials"], CASE.per_row["offset"]
ROWS = np.repeat(np.arange(60), TRIALS)
LABELS = np.concatenate([np.arange(trials) < successes for successes, trials in zip(Y, TRIALS, strict=True)]) * 1


@pytest.mark.parametrize(
    ("model", "storage"),
    [
        (LogisticRegression(class_weight="balanced"), "dense"),
        (LogisticRegression(class_weight={0: 3}, l1_ratio=1), "dask"),
        (LogisticRegression(firth=True), "sparse"),
        (LogisticRegression(solver="gd", C=0.01), "dense"),
    ],
)
def test_counts_are_their_rows_written_out(model, storage):
    weights = CASE.per_row["sample_weight"]
    counted = clone(model).fit(CASE.stored(storage), Y, **CASE.per_row)
    written = clone(model).fit(X[ROWS], LABELS, weights[ROWS], offset=OFFSET[ROWS])
    if not model.firth:  # Its objective has a constant that depends on how the columns were scaled.
        assert counted.certificate_.objective == pytest.approx(written.certificate_.objective, rel=1e-6)
    np.testing.assert_allclose(counted.coef_, written.coef_, rtol=2e-3)
    expected = counted.score(X[ROWS], LABELS, weights[ROWS], offset=OFFSET[ROWS])
    assert counted.score(CASE.stored(storage), Y, **CASE.per_row) == pytest.approx(expected)


@pytest.mark.parametrize(("scoring", "storage"), [(None, "sparse"), ("roc_auc", "dense"), ("neg_log_loss", "dask")])
def test_cross_validation_scores_each_trial(scoring, storage):
    model, folds = LogisticRegressionCV(Cs=[0.01, 1], scoring=scoring, class_weight={1: 2}), np.arange(60) // 30
    counted = clone(model).set_params(cv=PredefinedSplit(folds)).fit(CASE.stored(storage), Y, trials=TRIALS)
    written = clone(model).set_params(cv=PredefinedSplit(folds[ROWS])).fit(X[ROWS], LABELS)
    np.testing.assert_allclose(counted.scores_, written.scores_, rtol=1e-3)
    assert counted.score(X, Y, trials=TRIALS) == pytest.approx(counted.score(X[ROWS], LABELS))


def test_counts_are_not_scored_as_labels():
    with pytest.raises(InputError, match="trials"):
        LogisticRegression().fit(X, Y, trials=TRIALS).score(X, Y)


def test_a_fold_may_have_no_success():
    assert LogisticRegressionCV(Cs=[1]).fit(X, np.arange(60) == 0, trials=5).certificate_.converged


@pytest.mark.parametrize(("successes", "trials"), [([3, 1], [7, 9]), ([5, 5], 10), ([3, 10], 10**9)])
def test_a_saturated_model_is_proved(successes, trials):
    model = LogisticRegression(C=np.inf).fit([[0], [1]], successes, trials=trials)
    assert model.certificate_.converged
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], np.divide(successes, trials), rtol=1e-3)


def test_a_group_with_no_success_separates():
    with pytest.warns(SeparationWarning, match="column 1"):
        LogisticRegression(C=np.inf).fit([[0, 0], [1, 0], [2, 0], [0, 1]], [3, 4, 8, 0], trials=10)


def test_the_summary_is_rs():
    weights = 1.0 + np.arange(60) % 3
    frame = pl.DataFrame(X, schema=["x0", "x1"]).with_columns(s=Y, f=TRIALS - Y, o=OFFSET, w=weights).filter(TRIALS > 0)
    formula = "cbind(s, f) ~ x0 + x1 + offset(o)"
    fits = [Fit(formula), Fit(formula, weights="w"), Fit(formula, "HC0"), Fit(formula, "HC0", weights="w")]
    for fit, answer in zip(fits, r_fits(frame, fits), strict=True):
        given = {"trials": TRIALS, "offset": OFFSET, "sample_weight": weights if fit.weights else None}
        summary = summarize(LogisticRegression(C=np.inf).fit(X, Y, **given), X, Y, robust=fit.method == "HC0", **given)
        for line in summary.coefficients:
            term = answer.terms[line.term]
            assert (line.coef, line.std_error) == pytest.approx((term.coef, term.std_error))
        # R's BIC counts rows whatever their weights.
        figures = [summary.deviance, summary.null_deviance, summary.aic, summary.bic][: 3 if fit.weights else 4]
        assert fit.method == "HC0" or figures == pytest.approx(answer.overall[: len(figures)])
    given["sample_weight"] = None
    nearly = summarize(LogisticRegression(C=1e9).fit(X, Y, **given), X, Y, **given)
    assert nearly.deviance == pytest.approx(
        summarize(LogisticRegression(C=np.inf).fit(X, Y, **given), X, Y, **given).deviance
    )


@pytest.mark.parametrize(
    ("y", "trials"), [(Y, TRIALS[1:]), (Y, 1), (Y / 9, 9), (Y, 9.5), (-Y, 9), (Y, np.inf), (Y, "n"), (0 * Y, 9)]
)
@pytest.mark.parametrize("rows", [X, da.from_array(X, 40)], ids=["dense", "dask"])
def test_bad_counts_are_named(y, trials, rows):
    with pytest.raises(InputError, match="trials"):
        LogisticRegression().fit(rows, y, trials=trials)
