"""From the cells of a target column to classes, and to each row's position among them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Ints, Labels
from margrave.errors import InputError
from margrave.tables.columns.frames import name_key
from margrave.wording import counted, listed

MAX_CLASSES = 1000
UNLABELLED = -1
_ROWS_TO_SPOT_A_COPY = 50  # Fewer may be a toy table, made to be separable.

_BLANKS = frozenset({"", "?", "nan", "#n/a"})
# These can name a class, as NA names North America, so they mean "no label" only beside two classes or numbers.
_LIKELY_BLANKS = frozenset({"na", "n/a", "null", "-", "."})
_YES = frozenset({"1", "true", "t", "yes", "y", "positive", "pos", "present", "是", "有", "阳性", "陽性"})
_NO = frozenset({"0", "-1", "false", "f", "no", "n", "negative", "neg", "absent", "否", "无", "無", "阴性", "陰性"})
_EVENTS = frozenset({"bad", "spam", "fraud", "default", "malignant", "sick", "dead", "died", "up", "坏", "违约"})
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:[.,]0*)?")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+(?:e[-+]?\d+)?")


@dataclass(frozen=True)
class Target:
    names: tuple[str, ...]
    classes: Labels  # with two, the positive one is second; for multi-label, the names

    @property
    def multilabel(self) -> bool:
        return len(self.names) > 1


class LabelReader:
    """Turns batches of target cells into codes, and counts the cells that were not a class as written."""

    def __init__(self, target: Target) -> None:
        self.target = target
        classes = target.classes.tolist()
        self._exact = {str(label): code for code, label in enumerate(classes)}
        self._loose = {_key(label): code for code, label in enumerate(classes)}
        if target.multilabel:
            self._exact, self._loose = {"0": 0, "1": 1}, dict.fromkeys(_NO, 0) | dict.fromkeys(_YES, 1)
        self._blank = 0
        self.weightless = 0
        self._respelled: Counter[tuple[str, int]] = Counter()
        self.unknown: Counter[str] = Counter()

    def codes(self, labels: pl.DataFrame) -> Ints:
        """(rows,), or (rows, labels) for multi-label, with UNLABELLED where a cell is blank or unknown."""
        columns = [self._column_codes(column) for column in labels.iter_columns()]
        return np.stack(columns, axis=1) if self.target.multilabel else columns[0]

    def add(self, other: "LabelReader") -> None:
        """Takes over the counts of a reader of other rows."""
        self._blank += other._blank
        self.weightless += other.weightless
        self._respelled += other._respelled
        self.unknown += other.unknown

    def notes(self) -> list[str]:
        notes = []
        if self._blank:
            notes.append(f"Left out {counted(self._blank, 'row')} with no label.")
        if self.weightless:
            notes.append(f"Left out {counted(self.weightless, 'row')} with a weight of 0.")
        if self.unknown:
            rows = counted(self.unknown.total(), "row")
            notes.append(f"Left out {rows} whose label the model does not know: {listed(self.unknown)}.")
        names = self.target.classes.tolist()
        for (spelling, code), rows_spelled in self._respelled.most_common(10):
            notes.append(f"Read the label {spelling!r} as {str(names[code])!r} in {counted(rows_spelled, 'row')}.")
        return notes

    def _column_codes(self, column: pl.Series) -> Ints:
        column = _comparable(column)
        counts = label_counts(column)
        self._blank += column.null_count()
        codes = [self._code(label, rows) for label, rows in counts.items()]
        if not codes:
            return np.full(len(column), UNLABELLED)
        spellings = pl.Series(list(counts), dtype=column.dtype)
        return column.replace_strict(spellings, codes, default=UNLABELLED, return_dtype=pl.Int64).to_numpy()

    def _code(self, label: Any, rows: int) -> int:
        text, key = str(label).strip(), _key(label)
        if text in self._exact:
            return self._exact[text]
        code = self._loose.get(key, self._loose.get(key.removesuffix("."), UNLABELLED))
        if code == UNLABELLED and key in _BLANKS | _LIKELY_BLANKS:
            self._blank += rows
        elif code == UNLABELLED:
            self.unknown[text] += rows
        elif not (self.target.multilabel or _WHOLE_NUMBER.fullmatch(text)):
            self._respelled[text, code] += rows
        return code


def labelled(codes: Ints) -> np.ndarray:
    return np.asarray((codes != UNLABELLED).all(axis=1) if codes.ndim == 2 else codes != UNLABELLED)


def repeats_target(cells: pl.Series, codes: Ints, target: Target) -> bool:
    """Whether each cell is its row's label again, or with two classes, that label as yes or no."""
    classes, start = target.classes.tolist(), cells.head(_ROWS_TO_SPOT_A_COPY)
    if target.multilabel or len(cells) < _ROWS_TO_SPOT_A_COPY:
        return False
    if start.n_unique() > len(classes) or len(set(zip(start, codes, strict=False))) > len(classes):
        return False
    pairs = pl.DataFrame({"cell": cells, "code": codes}).unique()
    if not len(pairs) == pairs["cell"].n_unique() == len(classes):
        return False
    keys = [_key(cell) for cell in pairs.sort("code")["cell"]]
    is_flag = len(keys) == 2 and not _YES.isdisjoint(keys) and not _NO.isdisjoint(keys)
    return is_flag or keys == list(map(_key, classes))


def label_counts(column: pl.Series) -> Counter[Any]:
    return Counter(dict(_comparable(column).drop_nulls().rename("label").value_counts().iter_rows()))


def learn_target(counts: dict[str, Counter[Any]], positive: Any, *, from_file: bool) -> Target:
    """`counts` holds the `label_counts` of each target column. A file's whole numbers become integers."""
    names = tuple(counts)
    if len(names) > 1:
        _require_indicators(counts, positive)
        return Target(names, np.array(names))
    rows = _merged_spellings(counts[names[0]])
    if from_file and all(_is_plain_integer(_key(label)) for label in rows):
        rows = Counter({int(_key(label)): count for label, count in rows.items()})
    _require_classes(names[0], rows)
    classes = sorted(rows)
    if len(classes) == 2:
        chosen = _usual_positive(rows) if positive is None else classes[class_position(classes, positive, "--positive")]
        classes.sort(key=lambda label: label == chosen)
    elif positive is not None:
        raise InputError(f"--positive needs two classes, but {names[0]!r} has {len(classes)}: {listed(classes)}.")
    return Target(names, np.array(classes))


def class_position(classes: Sequence[Any], label: Any, option: str) -> int:
    for spell in (str, _key):
        spellings = [spell(known) for known in classes]
        if spell(label) in spellings:
            return spellings.index(spell(label))
    raise InputError(f"{option} names {str(label)!r}, but the classes are {listed(classes)}.")


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(f"The target {column.name!r} holds values of type {column.dtype}, which cannot be classes.")
    return column if column.dtype.is_integer() or column.dtype == pl.Boolean else column.cast(pl.String)


def _key(label: Any) -> str:
    text = name_key(str(label).replace("\0", " "))
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else text


def _is_plain_integer(key: str) -> bool:
    return len(key) < 18 and _WHOLE_NUMBER.fullmatch(key) is not None and str(int(key)) == key


def _merged_spellings(counts: Counter[Any]) -> Counter[Any]:
    """Each class under its most common spelling, without the blanks."""
    keys = {label: _key(label) for label in counts if _key(label) not in _BLANKS}
    plain = set(keys.values())
    keys = {label: key[:-1] if key.endswith(".") and key[:-1] in plain else key for label, key in keys.items()}
    sure = set(keys.values()) - _LIKELY_BLANKS
    if len(sure) == 2 or (len(sure) > 2 and all(map(_WHOLE_NUMBER.fullmatch, sure))):
        keys = {label: key for label, key in keys.items() if key in sure}
    # Case is all that tells AA from Aa, and a from A among the letters of an alphabet.
    case_matters = len(sure) == 1 or (len(sure) > 2 and all(len(key) == 1 and key.isalpha() for key in sure))
    spelling: dict[str, Any] = {}
    merged: Counter[Any] = Counter()
    for label in sorted(keys, key=lambda label: (-counts[label], str(label))):
        shown = label.strip() if isinstance(label, str) else label
        merged[spelling.setdefault(str(shown) if case_matters else keys[label], shown)] += counts[label]
    return merged


def _require_classes(name: str, rows: Counter[Any]) -> None:
    if len(rows) < 2:
        found = f"only one class, {listed(rows)}" if rows else "no labels"
        raise InputError(f"The target {name!r} holds {found}. A classifier needs at least two classes.")
    fractions = any(_FRACTION.fullmatch(_key(label)) or _key(label) in ("inf", "-inf") for label in rows)
    if (fractions and len(rows) > 10) or len(rows) > max(20, rows.total() / 2):
        raise InputError(
            f"The target {name!r} has {len(rows):,} different values in {counted(rows.total(), 'row')}, "
            "so it looks like a continuous quantity or an ID. A classifier needs classes."
        )
    if len(rows) > MAX_CLASSES:
        raise InputError(f"The target {name!r} has {len(rows):,} classes, and the limit is {MAX_CLASSES:,}.")


def _require_indicators(counts: dict[str, Counter[Any]], positive: Any) -> None:
    if positive is not None:
        raise InputError("--positive needs a single target. With several, each holds 1 or yes where it applies.")
    if len(counts) > MAX_CLASSES:
        raise InputError(f"There are {len(counts):,} targets, and the limit is {MAX_CLASSES:,}.")
    for name, labels in counts.items():
        if others := sorted(label for label in labels if _key(label) not in _YES | _NO | _BLANKS | _LIKELY_BLANKS):
            raise InputError(f"Each of several targets must hold 0/1 or yes/no, but {name!r} holds {listed(others)}.")


def _usual_positive(rows: Counter[Any]) -> Any:
    """The class whose name says that something happened, or else the rarer one."""
    first, second = sorted(rows)
    for one, other in ((second, first), (first, second)):
        if _key(one) in _EVENTS or (_key(one) in _YES and _key(other) in _NO):
            return one
    return first if rows[first] < rows[second] else second
