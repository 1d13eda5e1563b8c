import numpy as np
import pytest
from scipy.stats import norm

from margrave import InputError, choose_threshold, evaluate

PREVALENCE, SHIFT = 0.2, 2.0


def draw(rng, rows):
    """Scores are normal in each class, so the recall and precision of a threshold on new data are known exactly."""
    y = (rng.random(rows) < PREVALENCE).astype(int)
    return y, rng.standard_normal(rows) + SHIFT * y


def true_measure(name, threshold):
    hits, false_alarms = PREVALENCE * norm.sf(threshold - SHIFT), (1 - PREVALENCE) * norm.sf(threshold)
    return hits / PREVALENCE if name == "recall" else hits / (hits + false_alarms)


@pytest.mark.parametrize(("name", "target"), [("recall", 0.95), ("precision", 0.75)])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_confidence_bound_holds_on_new_data(name, target, weighted):
    rng = np.random.default_rng(0)
    reached = {None: [], 0.9: []}
    for _ in range(200):
        y, scores = draw(rng, 3000)
        weights = rng.uniform(0.2, 3, 3000) if weighted else None
        for confidence, found in reached.items():
            choice = choose_threshold(y, scores, confidence=confidence, sample_weight=weights, **{name: target})
            found.append(true_measure(name, choice.threshold))
    assert 0.35 < np.mean(np.less(reached[None], target)) < 0.65
    assert np.mean(np.less(reached[0.9], target)) <= 0.13
    assert np.median(reached[0.9]) < target + (0.02 if name == "recall" else 0.06)


@pytest.mark.parametrize("decimals", [1, 12])
def test_each_goal_is_met_at_the_least_price(decimals):
    y, scores = draw(np.random.default_rng(1), 500)
    scores = scores.round(decimals)
    flagged = scores >= np.unique(scores)[:, None]
    hits, alarms = flagged @ y, flagged @ (1 - y)
    recall, precision = hits / y.sum(), hits / (hits + alarms)

    choice = choose_threshold(y, scores, recall=0.9)
    assert choice.recall.value >= 0.9 and choice.specificity.value == pytest.approx(
        1 - alarms[recall >= 0.9].min() / (1 - y).sum()
    )
    assert choice.precision == evaluate(y, scores, threshold=choice.threshold).measures["precision"]
    assert choice.default_precision == evaluate(y, scores).precision

    choice = choose_threshold(y, scores, precision=0.8)
    assert choice.precision.value >= 0.8 and choice.recall.value == pytest.approx(recall[precision >= 0.8].max())

    choice = choose_threshold(y, scores, cost_fp=1, cost_fn=5)
    assert choice.cost_per_row == pytest.approx((alarms + 5 * (y.sum() - hits)).min() / 500)


def test_flagging_nothing_can_be_cheapest():
    choice = choose_threshold([0, 1, 0], [1.0, 0.6, 0.1], cost_fp=100, cost_fn=1)
    assert (choice.flagged_share, choice.precision, choice.recall.value) == (0, None, 0)


def test_the_recall_bound_needs_59_positive_rows():
    y, scores = [0] + [1] * 59, np.linspace(0.1, 0.9, 60)
    assert choose_threshold(y, scores, recall=0.95, confidence=0.95).recall.value == 1
    with pytest.raises(InputError, match="at least 59 positive rows, but there are 58"):
        choose_threshold(y[:-1], scores[:-1], recall=0.95, confidence=0.95)


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        ({}, "exactly one goal"),
        ({"recall": 0.9, "precision": 0.9}, "exactly one goal"),
        ({"recall": 95}, "such as 0.95"),
        ({"cost_fp": 1}, "both errors"),
        ({"cost_fp": 1, "cost_fn": -1}, "above 0"),
        ({"cost_fp": 1, "cost_fn": 1, "confidence": 0.9}, "needs one of them"),
        ({"recall": 1, "confidence": 0.9}, "No sample"),
        ({"precision": 0.9}, "the best is 66.7%"),
        ({"precision": 0.6, "confidence": 0.9}, "cannot prove"),
    ],
)
def test_goals_that_cannot_be_met_say_why(goal, cause):
    with pytest.raises(InputError, match=cause):
        choose_threshold([0, 1, 1, 0], [0.1, 0.4, 0.6, 0.9], **goal)
