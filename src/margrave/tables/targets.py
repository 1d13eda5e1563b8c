"""From the cells of a target column to classes, and to each row's position among them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Ints, Labels
from margrave.errors import InputError
from margrave.evaluation.positive import NO, YES, named_positive
from margrave.tables.columns.cells import FALSE_WORDS, TRUE_WORDS, as_text
from margrave.tables.columns.column import Column, Levels
from margrave.tables.columns.frames import name_key
from margrave.tables.columns.kinds import case_matters, holds_tags, tag_separator
from margrave.tables.findings import Findings
from margrave.wording import counted, listed

MAX_CLASSES = 1000
UNLABELLED = -1
_ROWS_TO_SPOT_A_COPY = 50  # Fewer may be a toy table, made to be separable.
_FREQUENT_SHARE = 0.05

_BLANKS = frozenset({"", "?", "nan", "#n/a", "<na>"})
# These can name a class, as NA names North America, so they mean "no label" only if rare, or beside yes and no.
_LIKELY_BLANKS = frozenset({"na", "n/a", "null", "-", "."})
_FLAGS = dict.fromkeys(NO - _LIKELY_BLANKS, 0) | dict.fromkeys(YES, 1)
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:[.,]0*)?")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+(?:e[-+]?\d+)?|-?inf")
_SHARE = re.compile(r"[01]|0?[.,]\d+|\d+(?:[.,]\d+)? ?%|\d+/\d+")


@dataclass(frozen=True)
class Target:
    names: tuple[str, ...]
    classes: Labels  # with two, the positive one is second; for multi-label, the names of the columns or of the tags
    separator: str | None = None  # between tags

    @property
    def multilabel(self) -> bool:
        return len(self.names) > 1 or self.separator is not None

    def codes(self, labels: pl.DataFrame, found: Findings) -> Ints:
        """(rows,), or (rows, labels) for multi-label, with UNLABELLED where a cell is blank or unknown."""
        if self.separator is not None:
            return self._tag_codes(labels.to_series(), found)
        columns = [self._column_codes(_comparable(column), found) for column in labels]
        return np.stack(columns, axis=1) if self.multilabel else columns[0]

    def _column_codes(self, column: pl.Series, found: Findings) -> Ints:
        classes, counts = self.classes.tolist(), label_counts(column)
        exact = {} if self.multilabel else {str(label): code for code, label in enumerate(classes)}
        loose = (
            _FLAGS if self.multilabel else _synonyms(classes) | {_key(label): exact[str(label)] for label in classes}
        )
        found.count("no label", column.null_count())
        codes = []
        for label, rows in counts.items():
            text, key = str(label).strip(), _key(label)
            codes.append(code := exact.get(text, loose.get(key, loose.get(key.removesuffix("."), UNLABELLED))))
            if code == UNLABELLED:
                kind = "no label" if key in _BLANKS | _LIKELY_BLANKS else "unknown label"
                found.count(kind, rows, examples=filter(None, [text]))
            elif not (text in exact or self.multilabel or _WHOLE_NUMBER.fullmatch(text)):
                found.count("label spelling", rows, text, [classes[code]])
        if not codes:
            return np.full(len(column), UNLABELLED)
        spellings = pl.Series(list(counts), dtype=column.dtype)
        return column.replace_strict(spellings, codes, default=UNLABELLED, return_dtype=pl.Int64).to_numpy()

    def _tag_codes(self, column: pl.Series, found: Findings) -> Ints:
        """An empty cell has none of the labels."""
        tags = _tags(column, self.separator).to_frame("tag").with_row_index("row").explode("tag").drop_nulls()
        position = {name_key(label): code for code, label in enumerate(self.classes.tolist())}
        code_of = {tag: position.get(name_key(tag), UNLABELLED) for tag in tags["tag"].unique()}
        slots = np.array([code_of[tag] for tag in tags["tag"]], np.intp)
        found.count("unknown tag", (slots < 0).sum(), examples=sorted(tag for tag in code_of if code_of[tag] < 0))
        codes = np.zeros((len(column), len(position)), np.int64)
        codes[tags["row"].to_numpy()[slots >= 0], slots[slots >= 0]] = 1
        return codes

    def is_repeated_by(self, values: Any, codes: Ints) -> bool:
        """Whether each value is its row's label again, or with two classes, that label as yes or no."""
        is_number = isinstance(values, np.ndarray) and values.ndim == 1
        if self.multilabel or len(codes) < _ROWS_TO_SPOT_A_COPY or not (is_number or isinstance(values, Levels)):
            return False
        for rows in (slice(_ROWS_TO_SPOT_A_COPY), slice(None)):  # A few rows clear most columns.
            cells = values[rows] if is_number else values.keys.gather(values.codes[rows])
            pairs = pl.DataFrame({"cell": cells, "code": codes[rows]}).unique()
            if not len(pairs) == pairs["cell"].n_unique() == pairs["code"].n_unique():
                return False
        keys = [_key(each) for each in pairs.sort("code")["cell"]]
        return (len(keys) == 2 and _are_flags(keys)) or keys == list(map(_key, self.classes.tolist()))


def label_counts(column: pl.Series) -> Counter[Any]:
    """A list of tags counts as the text that joins them."""
    return Counter(dict(_comparable(column).drop_nulls().rename("label").value_counts().sort("label").iter_rows()))


def learn_target(
    counts: dict[str, Counter[Any]], kind: str | None, positive: Any, found: Findings, *, from_file: bool
) -> Target:
    """`counts` holds the `label_counts` of each target column. A file's whole numbers become integers.

    Its `kind`, if given, is tags, or category for classes that are taken as they are.
    """
    names = tuple(counts)
    if len(names) > 1 or kind == "tags":
        if positive is not None:
            raise InputError("--positive needs a single target. With several, each holds 1 or yes where it applies.")
        return _of_tags(names[0], counts[names[0]]) if len(names) == 1 else _of_indicators(counts)
    rows = _merged_spellings(counts[names[0]], kind == "category")
    if blanks := [label for label in rows if _key(label) in _LIKELY_BLANKS and kind is None]:
        found.add("blank class", examples=blanks)
    if from_file and all(_is_plain_integer(_key(label)) for label in rows):
        rows = Counter({int(_key(label)): count for label, count in rows.items()})
    _require_classes(names[0], rows, as_given=kind == "category")
    classes = sorted(rows)
    if len(classes) == 2:
        chosen = named_positive(*classes) if positive is None else classes[class_position(classes, positive)]
        chosen = min(reversed(classes), key=rows.__getitem__) if chosen is None else chosen
        classes.sort(key=lambda label: label == chosen)
    elif positive is not None:
        raise InputError(f"--positive needs two classes, but {names[0]!r} has {len(classes)}: {listed(classes)}.")
    return Target(names, np.array(classes))


def class_position(classes: Sequence[Any], label: Any, option: str = "--positive") -> int:
    for spell in (str, _key):
        spellings = [spell(known) for known in classes]
        if spell(label) in spellings:
            return spellings.index(spell(label))
    if _key(label) in (synonyms := _synonyms(classes)):
        return synonyms[_key(label)]
    raise InputError(f"{option} names {str(label)!r}, but the classes are {listed(classes)}.")


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Decimal:
        return column.cast(pl.Float64)
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype in (pl.List, pl.Array):
        return "[" + column.cast(pl.List(pl.String)).list.join(",") + "]"
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(f"The target {column.name!r} holds values of type {column.dtype}, which cannot be classes.")
    return column if column.dtype.is_integer() or column.dtype == pl.Boolean else column.cast(pl.String)


def _key(label: Any) -> str:
    text = name_key(str(label).replace("\0", " "))
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else text


def _are_flags(keys: Any) -> bool:
    return {_FLAGS.get(key) for key in keys} == {0, 1}


def _synonyms(classes: Sequence[Any]) -> dict[str, int]:
    """True, yes and 1 are one label, whichever a frame or a database made of it."""
    keys = list(map(_key, classes))
    sides = [(words, code) for words in (TRUE_WORDS, FALSE_WORDS) for code, key in enumerate(keys) if key in words]
    return {word: code for words, code in sides for word in words} if len(keys) == 2 and _are_flags(keys) else {}


def _is_plain_integer(key: str) -> bool:
    return len(key) < 18 and _WHOLE_NUMBER.fullmatch(key) is not None and str(int(key)) == key


def _merged_spellings(counts: Counter[Any], as_given: bool) -> Counter[Any]:
    """Each class under its most common spelling, without the blanks."""
    keys = {label: _key(label) for label in counts if _key(label) and (as_given or _key(label) not in _BLANKS)}
    plain = set(keys.values())
    keys = {label: key[:-1] if key.endswith(".") and key[:-1] in plain else key for label, key in keys.items()}
    rows: Counter[str] = Counter()
    for label, key in keys.items():
        rows[key] += counts[label]
    sure = rows.keys() - _LIKELY_BLANKS
    if len(sure) > 1 and not as_given:
        frequent = min(_FREQUENT_SHARE * rows.total(), median(rows[key] for key in sure) / 2)
        # Beside yes and no there is no third class, but - is one beside 0 and +.
        frequent = np.inf if _are_flags(sure) and "+" not in sure else max(frequent, 2)
        keys = {label: key for label, key in keys.items() if key in sure or rows[key] >= frequent}
    spelling, is_cased = dict[str, Any](), case_matters(sure, fewest_letters=3)
    merged: Counter[Any] = Counter()
    for label in sorted(keys, key=lambda label: (-counts[label], str(label))):
        shown = label.strip() if isinstance(label, str) else label
        merged[spelling.setdefault(str(shown) if is_cased else keys[label], shown)] += counts[label]
    return merged


def _require_classes(name: str, rows: Counter[Any], *, as_given: bool) -> None:
    keys, values = list(map(_key, rows)), f"{len(rows):,} different values in {counted(rows.total(), 'row')}"
    if len(rows) < 2:
        found = f"only one class, {listed(rows)}" if rows else "no labels"
        raise InputError(f"The target {name!r} holds {found}. A classifier needs at least two classes.")
    if not as_given and len(rows) > 2:
        otherwise = "If its values are classes, name it in --category."
        if holds_tags(pl.Series(keys)):
            raise InputError(f"The target {name!r} holds lists. For a label each, name it in --tags. {otherwise}")
        if all(map(_SHARE.fullmatch, keys)):
            raise InputError(
                f"The target {name!r} holds shares, such as {max(keys, key=len)!r}. Write the successes and the "
                f"failures as a row each, with their counts in --weight. {otherwise}"
            )
        if (any(map(_FRACTION.fullmatch, keys)) and len(rows) > 10) or len(rows) > max(20, rows.total() / 2):
            raise InputError(
                f"The target {name!r} has {values}, so it looks like a continuous quantity or an ID. "
                "A classifier needs classes."
            )
    if len(rows) > MAX_CLASSES:
        raise InputError(f"The target {name!r} has {len(rows):,} classes, and the limit is {MAX_CLASSES:,}.")


def _tags(cells: pl.Series, separator: str | None) -> pl.Series:
    return Column(cells.name, "tags", separator=separator or ";").tags(cells)


def _of_tags(name: str, counts: Counter[Any]) -> Target:
    cells = as_text(pl.Series(list(counts)))
    separator, rows = tag_separator(cells), Counter[str]()
    for tags, count in zip(_tags(cells, separator).to_list(), counts.values(), strict=True):
        rows.update(dict.fromkeys(tags, count))
    labels = {name_key(tag): tag for tag in sorted(rows, key=lambda tag: (rows[tag], tag))}
    if not 2 <= len(labels) <= MAX_CLASSES:
        raise InputError(f"The target {name!r} has {counted(len(labels), 'tag')}, and needs 2 to {MAX_CLASSES:,}.")
    return Target((name,), np.array(sorted(labels.values())), separator)


def _of_indicators(counts: dict[str, Counter[Any]]) -> Target:
    if len(counts) > MAX_CLASSES:
        raise InputError(f"There are {len(counts):,} targets, and the limit is {MAX_CLASSES:,}.")
    for name, labels in counts.items():
        if others := sorted(label for label in labels if _key(label) not in {*_FLAGS, *_BLANKS, *_LIKELY_BLANKS}):
            raise InputError(f"Each of several targets must hold 0/1 or yes/no, but {name!r} holds {listed(others)}.")
    return Target(tuple(counts), np.array(list(counts)))
