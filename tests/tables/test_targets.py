from collections import Counter

import polars as pl
import pytest

from margrave import InputError
from margrave.tables.findings import Findings
from margrave.tables.targets import label_counts, learn_target


def target_of(counts, positive=None):
    return learn_target({"y": Counter(counts)}, None, positive, Findings(), from_file=True)


def read(target, cells):
    codes = target.codes(pl.DataFrame({"y": cells}), found := Findings())
    return codes.tolist(), " ".join(finding.sentence() for finding in found)


@pytest.mark.parametrize(
    ("counts", "positive"),
    [
        ({"yes": 9, "no": 1}, "yes"),
        ({"是": 9, "否": 1}, "是"),
        ({"good": 1, "bad": 9}, "bad"),
        ({"+1": 9, "-1": 1}, 1),
        ({"1": 7, "2": 3}, 2),
        ({"fire": 9, "not fire": 1}, "fire"),
        ({"patient": 9, "control": 1}, "patient"),
        ({"患病": 9, "未患病": 1}, "患病"),
        ({"Performing": 9, "Non-performing": 1}, "Non-performing"),
        ({"cat": 3, "dog": 7}, "cat"),
    ],
)
def test_the_usual_positive_class_and_the_one_asked_for(counts, positive):
    negative, found = target_of(counts).classes.tolist()
    assert found == positive
    assert target_of(counts, str(negative).upper()).classes.tolist() == [positive, negative]


def test_spellings_merge_and_blanks_are_counted():
    cells = ["Yes", "Yes", " yes", "NO", "NO", "no ", None, "?", "NA"]
    target = target_of(Counter(filter(None, cells)))
    assert target.classes.tolist() == ["NO", "Yes"]
    codes, notes = read(target, cells)
    assert codes == [1, 1, 1, 0, 0, 0, -1, -1, -1] and "Left out 3 rows with no label ('?', 'NA')." in notes


@pytest.mark.parametrize(
    "labels",
    [
        ["APAC", "EU", "LATAM", "NA"],
        ["AA", "Aa", "aa"],
        ["01", "1", "2"],
        ["None", "a"],
        ["+", "-", "0"],
        ["a", "b", "null"],
    ],
)
def test_distinct_classes_survive(labels):
    assert sorted(target_of(dict.fromkeys(labels, 5)).classes.tolist()) == labels


def test_unknown_labels_are_named_and_a_full_stop_is_forgiven():
    codes, notes = read(target_of({"<=50K": 9, ">50K": 3}), ["<=50K.", ">50K.", "retired"])
    assert codes == [0, 1, -1] and "'retired'" in notes and "'>50K.'" in notes


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"a": 5}, "only one class"),
        ({f"{k}.5": 9 for k in range(30)}, "continuous"),
        ({"0.25": 9, "0.5": 9, "1": 9}, "shares"),
        ({"a;b": 9, "b;a": 9, "a": 9, "b": 9}, "--tags"),
        ({f"c{k}": 9 for k in range(1001)}, "limit is 1,000"),
    ],
)
def test_unusable_targets(counts, message):
    with pytest.raises(InputError, match=message):
        target_of(counts)


def test_padding_after_a_label_makes_no_new_class():
    counts = label_counts(pl.Series(["no", "yes", "yes", "yes\0\0", "\0"]))
    assert learn_target({"y": counts}, None, None, Findings(), from_file=True).classes.tolist() == ["no", "yes"]


def test_a_full_stop_a_loose_accent_or_wide_letters_make_no_new_class():
    cells = ["sé"] * 3 + ["no"] * 4 + ["se\u0301", "no.", "ｎｏ"]
    target = target_of(cells)
    assert target.classes.tolist() == ["no", "sé"]
    assert read(target, cells[-3:])[0] == [1, 0, 0]
