import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from margrave import SVC, InputError, LogisticRegression, evaluate


def values(measures):
    return {name: estimate.value for name, estimate in measures.items()}


def binary(rng, rows):
    scores = expit(1.5 * rng.standard_normal(rows) - 1)
    return (rng.random(rows) < scores).astype(int), scores


def multiclass(rng, rows):
    scores = softmax(1.5 * rng.standard_normal((rows, 4)) + [1, 0, 0, -0.5], axis=1)
    return (scores.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1), scores


def multilabel(rng, rows):
    scores = expit(1.5 * rng.standard_normal((rows, 1)) + rng.standard_normal((rows, 3)) + [0, -1, 0.5])
    return (rng.random((rows, 1)) < scores).astype(int), scores


def test_textbook_counts():
    truth = np.repeat([1, 0, 0, 1], [70, 10, 15, 5])
    predicted = np.repeat([1, 1, 0, 0], [70, 10, 15, 5])
    result = evaluate(truth, predicted)
    assert result.confusion.tolist() == [[15, 10], [5, 70]]
    assert (result.accuracy, result.precision, result["specificity"], result.baseline) == (0.85, 0.875, 0.6, 0.75)
    assert (result.recall, result.f1) == pytest.approx((0.933, 0.903), abs=5e-4)
    interval = stats.binomtest(70, 75).proportion_ci(method="wilson")
    assert (result.measures["recall"].low, result.measures["recall"].high) == pytest.approx(interval)
    assert "roc_auc" not in result.measures


@pytest.mark.parametrize("decimals", [1, 12])
def test_binary_measures_match_scikit_learn(decimals):
    rng = np.random.default_rng(0)
    y, scores = binary(rng, 2000)
    scores, weights = scores.round(decimals), rng.integers(0, 4, 2000) / 3
    predicted, options = scores >= 0.5, {"sample_weight": weights}
    false_rate, recall, _ = metrics.roc_curve(y, scores, **options)
    assert values(evaluate(y, scores, **options).measures) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, predicted, **options),
            "precision": metrics.precision_score(y, predicted, **options),
            "recall": metrics.recall_score(y, predicted, **options),
            "f1": metrics.f1_score(y, predicted, **options),
            "specificity": metrics.recall_score(y, predicted, pos_label=0, **options),
            "roc_auc": metrics.roc_auc_score(y, scores, **options),
            "average_precision": metrics.average_precision_score(y, scores, **options),
            "ks": (recall - false_rate).max(),
            "log_loss": metrics.log_loss(y, scores, **options),
            "brier": metrics.brier_score_loss(y, scores, **options),
        }
    )


@pytest.mark.parametrize("draw", [multiclass, multilabel])
def test_averages_match_scikit_learn(draw):
    rng = np.random.default_rng(1)
    y, scores = draw(rng, 1000)
    options = {"sample_weight": rng.random(1000)}
    predicted = scores.argmax(axis=1) if y.ndim == 1 else scores >= 0.5
    result = evaluate(y, scores, **options)
    for prefix, average in [("", "macro"), ("weighted_", "weighted")] + [("micro_", "micro")] * (y.ndim == 2):
        expected = metrics.precision_recall_fscore_support(y, predicted, average=average, **options)[:3]
        assert [result[prefix + name] for name in ("precision", "recall", "f1")] == pytest.approx(expected)
    per_class = metrics.f1_score(y, predicted, average=None, **options)
    assert [each.measures["f1"].value for each in result.per_class] == pytest.approx(per_class)
    assert result.accuracy == pytest.approx(metrics.accuracy_score(y, predicted, **options))
    assert result.roc_auc == pytest.approx(metrics.roc_auc_score(y, scores, multi_class="ovr", **options))
    if y.ndim == 1:
        assert result.log_loss == pytest.approx(metrics.log_loss(y, scores, **options))
        assert result.brier == pytest.approx(metrics.brier_score_loss(y, scores, **options))
        assert result.confusion == pytest.approx(metrics.confusion_matrix(y, predicted, **options))
    else:
        assert result.hamming_loss == pytest.approx(metrics.hamming_loss(y, predicted, **options))
        commonest = pd.Series(options["sample_weight"]).groupby(y @ [1, 2, 4]).sum().max()
        assert result.baseline == pytest.approx(commonest / options["sample_weight"].sum())


@pytest.mark.parametrize(
    ("draw", "weighted"), [(binary, False), (binary, True), (multiclass, False), (multilabel, False)]
)
def test_intervals_cover_the_true_value(draw, weighted):
    rng = np.random.default_rng(2)
    truth = values(evaluate(*draw(rng, 200_000)).measures)
    covered = dict.fromkeys(truth, 0)
    for _ in range(200):
        weights = rng.exponential(size=800) if weighted else None
        for name, estimate in evaluate(*draw(rng, 800), sample_weight=weights).measures.items():
            covered[name] += (estimate.low <= truth[name] <= estimate.high) / 200
    # The largest of many distances is biased upward, and an average over classes keeps the bias but not the spread.
    assert covered.pop("ks") > 0.75
    assert all(0.89 <= share <= 0.995 for share in covered.values()), covered


def test_the_interval_of_a_nearly_perfect_auc_holds_on_few_rows():
    rng, y = np.random.default_rng(6), np.repeat([0, 1], 30)
    areas = [evaluate(y, rng.standard_normal(60) + 3 * y).measures["roc_auc"] for _ in range(200)]
    assert np.mean([area.low <= stats.norm.cdf(3 / np.sqrt(2)) <= area.high for area in areas]) >= 0.95


def test_the_unit_of_weight_changes_nothing():
    y, scores = binary(np.random.default_rng(3), 300)
    assert evaluate(y, scores, sample_weight=1000).table.drop("measure").to_numpy() == pytest.approx(
        evaluate(y, scores).table.drop("measure").to_numpy()
    )


def test_a_perfect_model_still_has_intervals():
    result = evaluate([0] * 10 + [1] * 10, np.linspace(0.01, 0.99, 20))
    for name in ("accuracy", "recall", "f1", "roc_auc", "average_precision", "ks"):
        assert result[name] == pytest.approx(1)
        assert 0.6 < result.measures[name].low < 0.9


def test_curves_are_exact_at_their_thresholds():
    y, scores = binary(np.random.default_rng(4), 20_000)
    result = evaluate(y, scores, threshold=0.3)
    curves = result.per_class[0].curves
    flagged = scores >= curves.thresholds[:, None]
    assert 100 < len(flagged) < 400 and 0.3 in curves.thresholds
    assert np.array_equal(curves.true_positives, flagged @ y)
    assert np.array_equal(curves.false_positives, flagged @ (1 - y))
    assert np.trapezoid(curves.recall, curves.false_positive_rate) == pytest.approx(result.roc_auc, abs=1e-3)
    assert curves.reliability.observed == pytest.approx(curves.reliability.predicted, abs=0.03)


@pytest.mark.parametrize("model", [LogisticRegression(), SVC(), make_pipeline(StandardScaler(), LogisticRegression())])
def test_a_model_with_named_classes(model):
    rng = np.random.default_rng(5)
    X = rng.standard_normal((200, 2))
    y = np.where(rng.random(200) < expit(2 * X[:, 0]), "bad", "good")
    model.fit(X, y)
    result = evaluate(model, X, pl.Series(y), positive="bad")
    assert result.classes == ("good", "bad")
    assert result.recall == pytest.approx(metrics.recall_score(y, model.predict(X), pos_label="bad"))
    assert result.roc_auc == pytest.approx(metrics.roc_auc_score(y == "bad", -model.decision_function(X)))
    assert ("log_loss" in result.measures) == hasattr(model, "predict_proba")
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    with pytest.raises(InputError, match="'good.'"):
        evaluate(model, X[:2], ["bad", "good."])


def test_one_column_scores_the_positive_class():
    assert evaluate(["bad", "good", "bad"], [0.9, 0.2, 0.7], positive="bad").roc_auc == 1
    assert evaluate(["bad", "good", "bad"], [[0.9, 0.1], [0.2, 0.8], [0.7, 0.3]], positive="bad").roc_auc == 1


def test_undefined_measures_are_absent_and_explained():
    result = evaluate([0, 0, 1], [0.1, 0.2, 0.3])
    assert "precision" not in result.measures and "never predicts '1'" in result.notes[0]
    assert set(evaluate([0, 0], [0.1, 0.2]).measures) == {"accuracy", "specificity", "log_loss", "brier"}
    assert evaluate(["a", "b", "c"], ["a", "b", "b"]).precision == pytest.approx((1 + 0.5 + 0) / 3)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (([0, 1], [0.1, np.nan]), {}, "NaN"),
        (([0, 1, 1], [0.1, 0.2]), {}, "shape"),
        (([], []), {}, "one or more rows"),
        (([0, 1, 2], [0.1, 0.2, 0.3]), {}, "for 2 classes"),
        (([0, 1], [0.1, 0.2]), {"confidence": 95}, "confidence"),
        (([0, 1], [0.1, 0.2]), {"threshold": 50}, "from 0 to 1"),
        (([0, 1], [0.1, 0.2]), {"positive": "yes"}, "'yes'"),
        (([0, 1], [0.1, 0.2]), {"sample_weight": [1, -1]}, "negative"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(*arguments, **options)


def test_evaluating_needs_no_heavy_imports():
    code = "import sys, margrave; margrave.evaluate([0, 1], [.2, .6]); print({'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
