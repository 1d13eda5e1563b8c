"""A known part of each score, from the fit to the measures and the model file."""

import dask.array as da
import numpy as np
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_score

from margrave import (
    SVC,
    InputError,
    LinearSVC,
    LinearSVCCV,
    LogisticRegression,
    LogisticRegressionCV,
    choose_threshold,
    evaluate,
    load,
    save,
    summarize,
)
from margrave.formats.export import export
from tests.linear.general import MODELS, drawn_case
from tests.r_oracle import Fit, r_fits

CASE = drawn_case(0, ["offset"], n=150, p=3)
X, Y, OFFSET = CASE.X, CASE.y, CASE.per_row["offset"]


@pytest.mark.parametrize("model", [MODELS["none"], LogisticRegression(firth=True)], ids=["plain", "firth"])
@pytest.mark.parametrize("classes", [2, 3])
def test_an_offset_along_a_column_moves_only_its_coefficient(model, classes):
    case, shift = drawn_case(1, [], classes=classes), np.array([2.0] if classes == 2 else [2.0, -3.0, 1.0])
    plain = clone(model).fit(case.X, case.y)
    offset = (case.X[:, :1] + 20) * shift
    moved = clone(model).fit(case.X, case.y, offset=offset)
    np.testing.assert_allclose(moved.coef_[:, 0], plain.coef_[:, 0] - shift, atol=1e-3)
    np.testing.assert_allclose(moved.predict_proba(case.X, offset=offset), plain.predict_proba(case.X), atol=1e-3)
    errors = [
        [line.std_error for line in summary.coefficients]
        for summary in (summarize(plain, case.X, case.y), summarize(moved, case.X, case.y, offset=offset))
    ]
    np.testing.assert_allclose(*errors, rtol=1e-6)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC(probability=True), LinearSVCCV(Cs=2, cv=2)])
def test_every_use_takes_the_offset_and_none_goes_without(model, tmp_path):
    save(model.fit(X, Y, offset=OFFSET), tmp_path / "model")
    model = load(tmp_path / "model")
    uses = [
        *(getattr(model, name) for name in ("predict", "predict_proba", "signed_distance") if hasattr(model, name)),
        model.decision_function,
        lambda X, **offset: model.score(X, Y, **offset),
        lambda X, **offset: evaluate(model, X, Y, **offset).accuracy,
        lambda X, **offset: choose_threshold(model, X, Y, recall=0.8, **offset).threshold,
    ]
    for use in uses:
        assert not np.array_equal(use(X, offset=OFFSET), use(X, offset=0))
        np.testing.assert_allclose(use(da.from_array(X, 40), offset=da.from_array(OFFSET, 70)), use(X, offset=OFFSET))
    for use in [*uses, lambda X: summarize(model, X, Y), lambda X: export(model, "sql")]:
        with pytest.raises(InputError, match="fitted with an offset"):
            use(X)
    assert model.fit(X, Y).score(X, Y) > 0.5


def _by_hand(model, X, y):
    return -log_loss(y, model.predict_proba(X))


@pytest.mark.parametrize(("scoring", "storage"), [(None, "dask"), ("neg_log_loss", "sparse"), (_by_hand, "dense")])
def test_each_fold_has_its_own_offsets(scoring, storage):
    tuned = LogisticRegressionCV(Cs=[0.5], cv=KFold(2), scoring=scoring).fit(CASE.stored(storage), Y, offset=OFFSET)
    half = LogisticRegression(C=0.5).fit(X[75:], Y[75:], offset=OFFSET[75:])
    expected = log_loss(Y[:75], half.predict_proba(X[:75], offset=OFFSET[:75]))
    assert tuned.scores_[0, 0, 0] == pytest.approx(-expected, rel=1e-3)
    if scoring:
        assert tuned.score(X, Y, offset=OFFSET) == pytest.approx(-log_loss(Y, tuned.predict_proba(X, offset=OFFSET)))


def test_one_number_serves_every_partition():
    model = LogisticRegression().fit(CASE.stored("dask"), Y, offset=np.array(2.0))
    assert model.intercept_ + 2 == pytest.approx(LogisticRegression().fit(X, Y).intercept_, abs=1e-3)


def test_metadata_routing_carries_the_offset():
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(offset=True).set_score_request(offset=True)
        scores = cross_val_score(model, X, Y, cv=KFold(2), params={"offset": OFFSET})
    half = LogisticRegression().fit(X[75:], Y[75:], offset=OFFSET[75:])
    assert scores[0] == half.score(X[:75], Y[:75], offset=OFFSET[:75])


def test_a_label_that_never_varies_outweighs_its_offsets():
    offset = np.c_[OFFSET, 100 * OFFSET]
    model = LogisticRegression().fit(X, np.c_[Y, 0 * Y], offset=offset)
    assert model.predict_proba(X, offset=offset)[:, 1].max() < 1e-17


def test_the_summary_is_rs():
    summary = summarize(clone(MODELS["none"]).fit(X, Y, offset=OFFSET), X, Y, offset=OFFSET)
    frame = pl.DataFrame(X, schema=["x0", "x1", "x2"]).with_columns(y=Y, o=OFFSET)
    (answer,) = r_fits(frame, [Fit("y ~ x0 + x1 + x2 + offset(o)")])
    for line in summary.coefficients:
        assert (line.coef, line.std_error) == pytest.approx(
            (answer.terms[line.term].coef, answer.terms[line.term].std_error)
        )
    assert [summary.deviance, summary.null_deviance, summary.aic, summary.bic] == pytest.approx(answer.overall)


@pytest.mark.parametrize(
    ("model", "y", "offset"),
    [
        (LogisticRegression(), Y, OFFSET[1:]),
        (LogisticRegression(), Y, OFFSET * np.nan),
        (LogisticRegression(), Y, "exposure"),
        (LogisticRegression(), np.arange(150) % 3, OFFSET),
        (LogisticRegression(class_weight={0: 0}), np.arange(150) % 3, X),
        (LinearSVC(multi_class="ovo"), np.arange(150) % 3, X),
        (LinearSVC(C=np.inf), Y, OFFSET),
    ],
)
@pytest.mark.parametrize("storage", ["dense", "dask"])
def test_bad_offsets_are_named(model, y, offset, storage):
    with pytest.raises(InputError, match="offset"):
        model.fit(CASE.stored(storage), y, offset=offset)


def test_what_has_no_use_for_an_offset_refuses_it():
    with pytest.raises(InputError, match="offset"):
        evaluate(Y, OFFSET, offset=OFFSET)
    with pytest.raises(InputError, match="offset"):
        SVC().fit(X, Y).slack(X, Y, offset=OFFSET)
