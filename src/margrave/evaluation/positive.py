"""Which of two classes is the event, going by their names alone."""

import re
import unicodedata
from typing import Any


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Flags count only against each other: F is not "false" beside M, nor 1 "true" beside 2.
YES = _words("1 + true t yes y positive pos present 是 有 阳性 陽性")
NO = _words("0 -1 - false f no n negative neg absent 否 无 無 阴性 陰性")

_EVENTS = _words(
    """
    abnormal anomalous anomaly attack attrited attrition bad bankrupt cancer case cases churn churned churner dead
    death deceased default defaulted defaulter defect defective delinquent died disease diseased fail failed failure
    fake fault faulty fraud fraudulent harmful ill infected malicious malignant malware overdue phishing poisonous
    recurrence relapse sick spam toxic tumor tumour up
    异常 異常 恶性 惡性 患病 有病 病例 死亡 感染 复发 復發 违约 違約 逾期 欺诈 欺詐 流失 故障 垃圾 坏 壞
    """
)
# Nothing happened, so whatever stands beside one of these is the event.
_BASELINES = _words(
    """
    alive benign control controls genuine ham harmless healthy legit legitimate none normal retained stayed
    正常 良性 健康 对照 對照 存活 留存
    """
)
# Negating one of these names the event, but alone they say nothing: "paid" may stand beside "trial".
_GOOD_STATES = _words(
    """
    acceptable clean compliant correct employed good happy negative ok paid repaid safe satisfactory satisfied secure
    show showed solvent stable valid well
    adherent current functional functioning intact performing survivor viable working
    合格 良好 良 好 安全 满意 滿意 还款 還款 还清 還清 付款 支付 结清 結清 达标 達標 合规 合規 及格
    """
)
_KNOWN = _EVENTS | _BASELINES | _GOOD_STATES

_NEGATIONS = _words("no non not never un without")
_PREFIXES = ("non", "not", "no", "un", "ab", "dis", "in", "im", "il", "ir")
_SUFFIXES = ("free", "less")
_CHINESE_NEGATIONS = _words("未 不 非 无 無 没有 沒有 没 沒")
_CHINESE_AFFIRMATIONS = _words("已 有 是 了")
_SHORTEST_STEM = 3

_HAN = "\u3400-\u9fff"
_CHINESE_WORDS = sorted((word for word in _KNOWN | YES | NO | _CHINESE_NEGATIONS if not word.isascii()), key=len)
_WORD = re.compile("|".join([*_CHINESE_WORDS[::-1], f"[{_HAN}]", r"^-?\d[\d.]*|\d[\d.]*|[+-]$", rf"[^\W\d_{_HAN}]+"]))


def named_positive(first: Any, second: Any) -> Any:
    """The label whose name says that the event happened, or None where the names do not say."""
    one, other = _split(first), _split(second)
    for label, own, opposite in ((first, one, other), (second, other, one)):
        yes, no = own - opposite, opposite - own
        if yes and no and yes <= YES and no <= NO:
            return label
    one, other = _unglued(one, other), _unglued(other, one)
    lead = _lean(one, other) - _lean(other, one)
    return None if not lead else first if lead > 0 else second


def _split(label: Any) -> set[str]:
    text = unicodedata.normalize("NFKC", label.decode(errors="replace") if isinstance(label, bytes) else str(label))
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text.strip()).casefold().replace("\u2212", "-")
    text = re.sub(r"n['\u2019]t\b", " not", text)
    text = re.sub(r"(?<=\w)[\s_-]+free\b", " not", text)
    return {re.sub(r"\.0*$", "", word) for word in _WORD.findall(text)}


def _unglued(words: set[str], other: set[str]) -> set[str]:
    """With each negation as the word "not". A part of a word counts only beside a stem, unlike in "unit" or 非洲."""
    stems = (_KNOWN - {"case", "cases"}) | other
    found = set()
    for word in words:
        rests = [word.removeprefix(part) for part in _PREFIXES] + [word.removesuffix(part) for part in _SUFFIXES]
        stem = next((rest for rest in rests if rest != word and len(rest) >= _SHORTEST_STEM and rest in stems), None)
        if stem and word not in _KNOWN:
            found |= {"not", stem}
        else:
            found.add("not" if word in _NEGATIONS else word)
    rest = found - _CHINESE_NEGATIONS
    if rest != found and (not rest or rest & _KNOWN or rest - _CHINESE_AFFIRMATIONS == other - _CHINESE_AFFIRMATIONS):
        return rest | {"not"}
    return found


def _lean(words: set[str], other: set[str]) -> int:
    """1 for a name of the event, -1 for a name of its absence, else 0."""
    negated = "not" in words
    for part in (words - other, words):  # What tells the names apart comes first: a "benign tumour" is benign.
        event, calm = bool(part & _EVENTS), bool(part & _BASELINES or (negated and part & _GOOD_STATES))
        if event != calm:
            return 1 if event != negated else -1
    return -1 if negated else 0
