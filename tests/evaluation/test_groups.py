from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax
from scipy.stats import norm

from margrave import InputError, LogisticRegression, choose_threshold, evaluate, summarize
from margrave.evaluation.design import design_of
from margrave.evaluation.evaluate import evaluate_outcomes
from margrave.evaluation.outcomes import outcomes_of
from margrave.evaluation.summary import summarize_design


def draw(rng, units, uneven=False, likeness=0.5, shift=0.0, rows=20):
    """Scores are standard normal in each class, and `likeness` is the correlation within a unit."""
    sizes = np.ceil(0.6 * rows * rng.lognormal(size=units)).astype(int) if uneven else rows
    groups = np.repeat(np.arange(units), sizes)
    cause, noise = np.sqrt(likeness) * rng.normal(size=(2, units))[:, groups]
    cause, noise = [cause, noise] + np.sqrt(1 - likeness) * rng.normal(size=(2, len(groups)))
    return cause > 0, noise + shift * ((cause > 0) - 0.5), groups


def bounds(result):
    return result.table.drop("measure").to_numpy()


@pytest.mark.parametrize("units", [6, 30])
@pytest.mark.parametrize(("uneven", "weighted"), [(False, False), (True, False), (True, True)])
def test_the_auc_of_noise_covers_a_half(units, uneven, weighted):
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        y, scores, groups = draw(rng, units, uneven)
        weights = rng.lognormal(size=len(y)) if weighted else None
        if area := evaluate(y, scores, groups=groups, sample_weight=weights).measures.get("roc_auc"):
            covered.append(area.low <= 0.5 <= area.high)
    assert 0.92 <= np.mean(covered) <= (0.995 if units == 6 else 0.98)


def test_very_uneven_weights_without_groups():
    rng, y = np.random.default_rng(1), np.arange(300) % 2
    results = [evaluate(y, rng.normal(size=300), sample_weight=rng.lognormal(0, 2, 300)) for _ in range(400)]
    assert np.mean([each.measures["roc_auc"].low <= 0.5 <= each.measures["roc_auc"].high for each in results]) >= 0.91
    assert any("weights are so uneven" in note for note in results[0].notes)


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_copies_add_no_certainty(task):
    rng = np.random.default_rng(2)
    scores = softmax(rng.normal(size=(600, 3)) * 1.5, axis=1)
    y = (scores.cumsum(axis=1) < rng.random((600, 1))).sum(axis=1)
    y, scores = {"binary": (y == 0, scores[:, 0]), "multiclass": (y, scores), "multilabel": (np.eye(3)[y], scores)}[
        task
    ]
    once = evaluate(y, scores)
    copied = evaluate(y.repeat(5, axis=0), scores.repeat(5, axis=0), groups=np.arange(3000) // 5)
    assert bounds(copied) == pytest.approx(bounds(once), abs=1e-3)
    assert "600 in all" in copied.notes[-1]
    bands = [each.per_class[0].curves.reliability for each in (once, copied)]
    assert bands[1].high == pytest.approx(bands[0].high, abs=5e-3)
    assert task == "multilabel" or np.array_equal(copied.confusion, 5 * once.confusion)


def test_only_the_equality_of_units_matters():
    y, scores, groups = draw(np.random.default_rng(3), 12)
    assert str(evaluate(y, scores, groups=np.arange(len(y)))) == str(evaluate(y, scores))
    expected = bounds(evaluate(y, scores, groups=groups))
    for names in [f"g{each}" for each in groups], pd.Series(-groups, dtype="category"), groups / 7:
        assert bounds(evaluate(y, scores, groups=names)) == pytest.approx(expected)
    hashed = replace(outcomes_of(y, scores, None, None, None), units=~groups.astype(np.uint64))
    assert bounds(evaluate_outcomes(hashed)) == pytest.approx(expected)
    kept = groups > 2
    assert bounds(evaluate(y, scores, groups=groups, sample_weight=kept * 1e3)) == pytest.approx(
        bounds(evaluate(y[kept], scores[kept], groups=groups[kept]))
    )


@pytest.mark.parametrize("grouping", [np.zeros_like, np.copy])
def test_one_unit_to_a_class_proves_next_to_nothing(grouping):
    y, scores, _ = draw(np.random.default_rng(4), 20, shift=1)
    result = evaluate(y, expit(scores), groups=grouping(y))
    assert np.isfinite(bounds(result)).all() and "too few" in result.notes[-1]
    assert result.measures["roc_auc"].low < 0.3 and result.measures["recall"].low < 0.3


@pytest.mark.parametrize("name", ["recall", "precision"])
def test_a_confidence_bound_holds_on_new_groups(name):
    rng, reached = np.random.default_rng(5), []
    for _ in range(100):
        y, scores, groups = draw(rng, 100, uneven=True, shift=2.5)
        threshold = choose_threshold(y, scores, groups=groups, confidence=0.9, **{name: 0.8}).threshold
        hits, false_alarms = norm.sf(threshold - 1.25), norm.sf(threshold + 1.25)
        reached.append(hits if name == "recall" else hits / (hits + false_alarms))
    assert np.mean(np.less(reached, 0.8)) <= 0.13 and np.median(reached) < 0.88


def test_copies_do_not_make_up_the_rows_that_a_bound_needs():
    y, scores = np.repeat([0] + [1] * 20, 5), np.linspace(0.1, 0.9, 21).repeat(5)
    with pytest.raises(InputError, match="at least 59 positive rows, but in their groups they count as 20"):
        choose_threshold(y, scores, recall=0.95, confidence=0.95, groups=scores)


@pytest.mark.parametrize("groups", [[1, 2], "clinic", [1, None, 2], np.array([1, np.nan, 2]), ["a", pd.NA, "b"]])
def test_bad_groups(groups):
    with pytest.raises(InputError, match="groups"):
        evaluate([0, 1, 1], [0.1, 0.2, 0.3], groups=groups)


class TestRegressionTable:
    y, x, groups = draw(np.random.default_rng(6), 20, shift=1)
    X, weights = x[:, None], np.random.default_rng(6).uniform(5000, 50_000, len(y))

    def summary(self, weights=None, class_weight=None, **options):
        model = LogisticRegression(C=np.inf, class_weight=class_weight).fit(self.X, self.y, weights)
        return summarize(model, self.X, self.y, sample_weight=weights, **options)

    def test_clusters_withhold_the_likelihood(self):
        summary = self.summary(groups=self.groups)
        assert summary.robust and summary.aic is summary.bic is summary.lr_p_value is None
        assert "cluster-robust, over 20 groups" in str(summary) and "fewer than 30 groups" in str(summary)

    def test_softmax_clusters(self):
        y = np.digitize(self.x + np.random.default_rng(7).normal(size=400), [-1, 1])
        summary = summarize(LogisticRegression(C=np.inf).fit(self.X, y), self.X, y, groups=self.groups)
        reference = sm.MNLogit(y, sm.add_constant(self.X)).fit(
            disp=0, cov_type="cluster", cov_kwds={"groups": self.groups, "use_correction": False}
        )
        assert summary.table["std_error"].to_numpy() == pytest.approx(reference.bse.T.ravel() * np.sqrt(20 / 19))

    @pytest.mark.parametrize("options", [{"robust": True}, {"weight_type": "sampling"}, {"groups": groups}])
    def test_neither_digits_nor_unit_change_sampling_weights(self, options):
        first, *others = (
            self.summary(each, **options) for each in (self.weights, self.weights.round(), self.weights / 1e9)
        )
        assert first.lr_p_value is None and "are sampling weights" in str(first)
        for other in others:
            assert other.table["std_error"].to_list() == pytest.approx(first.table["std_error"].to_list(), rel=1e-4)
            assert other.deviance == pytest.approx(first.deviance, rel=1e-4)

    def test_weights_are_frequencies_otherwise(self):
        summary = self.summary(self.weights)
        assert not summary.robust and "are frequencies" in str(summary) and "weight_type='sampling'" in str(summary)

    def test_frequencies_beside_class_weights(self):
        counts, options = 1 + np.arange(400) % 3, {"class_weight": {False: 1, True: 4}}
        X, y = self.X.repeat(counts, axis=0), self.y.repeat(counts)
        repeated = summarize(LogisticRegression(C=np.inf, **options).fit(X, y), X, y)
        counted = self.summary(counts, weight_type="frequency", **options)
        assert counted.table["std_error"].to_list() == pytest.approx(repeated.table["std_error"].to_list())
        assert "weights are" not in str(repeated)

    def test_a_design_brings_its_own_clusters(self):
        design = design_of(LogisticRegression(C=np.inf).fit(self.X, self.y), self.X, self.y)
        summary = summarize_design(replace(design, clusters=self.groups.astype(np.uint64) << np.uint64(59)))
        assert summary == self.summary(groups=self.groups)

    @pytest.mark.parametrize(
        ("options", "cause"),
        [
            ({"firth": True, "groups": groups}, "no groups"),
            ({"firth": True, "weight_type": "sampling"}, "sampling weights"),
            ({"weight_type": "survey"}, "'frequency' or 'sampling'"),
            ({"groups": 0 * groups}, "at least two groups"),
        ],
    )
    def test_refusals(self, options, cause):
        with pytest.raises(InputError, match=cause):
            self.summary(**options)
