import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import recall_score, roc_auc_score

from margrave import LinearSVC, LogisticRegression, choose_threshold, evaluate, summarize
from margrave.evaluation.positive import named_positive

NAMED = """
fire/not fire, smoker/non-smoker, smoker/nonsmoker, rain/no rain, rain/no_rain, Fire/NotFire, fire/notfire,
seen/unseen, seen/un-seen, disease/disease-free, pest/pestfree, odor/odorless, pneumonia/No Finding,
case/control, treated/control, abnormal/normal, unhealthy/healthy, unpaid/paid, not paid/paid, disease/healthy,
churned/retained, invalid/valid, dissatisfied/satisfied, no-show/show, NG/normal, not normal/normal, died/survived,
churned/didn't churn, recurrence-events/no-recurrence-events, tested_positive/tested_negative, HIV+/HIV-,
malignant tumour/benign tumour, bad risk/good risk, spam/ham, Up/Down, fraud/Non Fraud, mild/none,
subscribed/unsubscribed, 1/0, +1/-1, 1.0/-1.0, +/-, Y/N, Yes/no, TRUE/FALSE, １/０, class_1/class_0,
患病/未患病, 已购买/未购买, 点击/不点击, 垃圾邮件/非垃圾邮件, 有症状/无症状, 下雨/没有下雨, 阳性/阴性,
检测阳性/检测阴性, 恶性/良性, 恶性肿瘤/良性肿瘤, 异常/正常, 不正常/正常, 不合格/合格,
未还款/已还款, 不良/良好, 是/否, 有/无, 有/没有, 违约/未违约
"""
UNNAMED = """
cat/dog, M/F, N/S, T/C, 1/2, 0/2, unit/union, north/south, under/over, free/paid, <=50K/>50K, 非洲/亚洲, 无锡/苏州,
男/女, upper case/lower case, mild disease/severe disease, No. 1/No. 2, healthy/no disease, indoor/outdoor, a/a
"""


def pairs(text):
    return [pair.strip().split("/") for pair in text.split(",")]


@pytest.mark.parametrize(("event", "other"), [*pairs(NAMED), (True, False), (1, 0), (1.0, -1.0), (b"yes", b"no")])
def test_the_name_of_the_event(event, other):
    assert named_positive(event, other) is event and named_positive(other, event) is event


@pytest.mark.parametrize(("first", "second"), [*pairs(UNNAMED), ("", " ")])
def test_names_that_do_not_say(first, second):
    assert named_positive(first, second) is None and named_positive(second, first) is None


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
@pytest.mark.parametrize(("event", "other"), [("阳性", "阴性"), ("fire", "not fire"), ("dog", "cat")])
def test_every_result_is_for_the_event_and_says_so(model, event, other):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 1))
    y = np.where(rng.random(500) < expit(2 * X[:, 0] - 1), event, other)
    result, choice = evaluate(model.fit(X, y), X, y), choose_threshold(model, X, y, recall=0.99)
    assert result.recall == pytest.approx(recall_score(y, model.predict(X), pos_label=event))
    assert result.roc_auc == pytest.approx(roc_auc_score(y == event, X[:, 0]))
    assert choice.positive == event and event in choice.goal
    assert all(repr(event) in str(each) for each in (result, choice, summarize(model, X, y)))
    assert evaluate(model, X, y, threshold=choice.threshold).recall == choice.recall.value
    assert evaluate(model, X, y, positive=other).recall == pytest.approx(result.specificity)
    assert evaluate(y, model.predict(X)).recall == result.recall


def test_a_single_column_scores_the_last_class():
    y = ["case", "control", "case"]
    assert evaluate(y, [0.1, 0.8, 0.3]).classes == ("case", "control")
    both = evaluate(y, [[0.9, 0.1], [0.2, 0.8], [0.7, 0.3]])
    assert both.classes == ("control", "case") and both.roc_auc == 1
