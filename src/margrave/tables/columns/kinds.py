"""Which kind of column a run of cells is, and which columns to leave out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.tables.columns.cells import as_text, common_unit, days, is_missing, levels, numbers
from margrave.tables.columns.frames import find_column
from margrave.tables.columns.text import UNSPACED

KINDS = ("number", "category", "date", "text", "ignore")

_SAMPLED_CELLS = 5000
_FEW_VALUES = 12
_LONGEST_VALUE = 100  # in bytes: a longer cell is no number or date
_ROWS_TO_SPOT_AN_ID = 20
_ROWS_OF_A_LONG_RUN = 50
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|guid)$|^(id[ _.]|unnamed(: 0|_1)$|(index|idx|row|no|nr|key|#)\.?$)"
    r"|^(row|record|case|serial|customer|client|account|patient|order|loan|invoice)[ _.]?(no|nr|num|number|id)\.?$)"
    r"|[a-z]I[dD]$|编号|編號|序号|序號|[单账卡学工证]号"
)
_DATE_NAME = re.compile(r"(?i:(^|[^a-z])date($|[^a-z]))|[a-z]Date$|日期")
_POSTCODE_NAME = re.compile(r"(?i)(^|[^a-z])(zip|post(al)?[ _]?code|zip[ _]?code|plz)$|邮编|郵編")


@dataclass(frozen=True)
class Reading:
    """How one column is read."""

    kind: str
    reason: str = ""  # why it is ignored
    unit: str = ""


def read_kinds(frame: pl.DataFrame, overrides: Mapping[str, str], total_rows: int) -> dict[str, Reading]:
    """`frame` may be a sample of `total_rows`."""
    chosen = {find_column(frame.columns, name): kind for name, kind in overrides.items()}
    for name, kind in chosen.items():
        if kind not in KINDS:
            raise InputError(f"Column {name!r} cannot be of kind {kind!r}. The kinds are {', '.join(KINDS)}.")
    return {
        cells.name: _as_asked(cells, chosen[cells.name]) if cells.name in chosen else _guess(cells, total_rows)
        for cells in frame
    }


def names_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def _as_asked(cells: pl.Series, kind: str) -> Reading:
    if kind == "ignore":
        return Reading(kind, "as asked")
    unit = common_unit(_sample(cells)) if kind == "number" else ""
    values = numbers(cells, unit) if kind == "number" else days(cells) if kind == "date" else levels(cells)
    if values.null_count() == len(cells):
        raise InputError(f"Column {cells.name!r} has no cell that can be read as a {kind}.")
    return Reading(kind, unit=unit)


def _guess(cells: pl.Series, total_rows: int) -> Reading:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return Reading("ignore", "holds lists or objects")
    if cells.dtype.is_numeric() or cells.dtype == pl.Duration:
        return _guess_numeric(cells.name, numbers(cells), total_rows)
    if cells.dtype in (pl.Date, pl.Datetime):
        return _unless_constant(cells, "date")
    if cells.dtype != pl.String:
        return _unless_constant(levels(cells), "category")

    sample = _sample(cells).str.strip_chars()
    # The usual case, settled first because a table may have thousands of such columns.
    if len(sample) and not sample.cast(pl.Float64, strict=False).has_nulls() and not _are_padded_codes(sample):
        return _guess_numeric(cells.name, numbers(cells), total_rows)
    if 2 * (sample.str.len_bytes() > _LONGEST_VALUE).sum() > len(sample):
        return _guess_words(cells)

    # A spreadsheet's error value says nothing about the kind of its column.
    sample = sample.filter(~is_missing(sample) & ~sample.str.contains(r"^#[A-Z/0]+[!?]$"))
    if not sample.is_empty() and not _are_padded_codes(sample):
        if _mostly_read(sample, numbers(sample)):
            return _guess_numeric(cells.name, numbers(cells), total_rows)
        if sample.str.contains("[0-9]").mean() > 0.5:  # type: ignore[operator]
            if _mostly_read(sample, days(sample)):
                return _unless_constant(days(cells), "date")
            if (unit := common_unit(sample)) and _mostly_read(sample, numbers(sample, unit)):
                return _guess_numeric(cells.name, numbers(cells, unit), total_rows, unit)
    return _guess_words(cells)


def _sample(cells: pl.Series) -> pl.Series:
    filled = cells.drop_nulls()
    return as_text(filled.gather_every(len(filled) // _SAMPLED_CELLS) if len(filled) > _SAMPLED_CELLS else filled)


def _are_padded_codes(sample: pl.Series) -> bool:
    """Such as 01234, whose zero would be lost in a number."""
    padded = sample.str.contains(r"^0[0-9]+$").sum()
    if not padded or sample.str.contains(r"^[0-9]+$").sum() < 0.9 * len(sample):
        return False
    return bool(sample.str.len_bytes().n_unique() == 1 or padded > max(1, 0.02 * len(sample)))


def _mostly_read(sample: pl.Series, values: pl.Series) -> bool:
    """Whether the cells that could not be read are slips, and not levels like the "3+" in 0, 1, 2, 3+."""
    unread = sample.filter(values.is_null())
    if unread.is_empty():
        return True
    if values.drop_nulls().n_unique() <= _FEW_VALUES:
        repeats = len(unread) - unread.n_unique()
        return 4 * len(unread) <= len(sample) and repeats <= max(1, 0.01 * len(sample))
    return 5 * len(unread) <= len(sample) or (unread.n_unique() <= 3 and 2 * len(unread) <= len(sample))


def _unless_constant(values: pl.Series, kind: str, unit: str = "") -> Reading:
    if values.null_count() == len(values):
        return Reading("ignore", "empty")
    if values.n_unique() == 1:
        return Reading("ignore", "the same in every row")
    return Reading(kind, unit=unit)


def _guess_numeric(name: str, values: pl.Series, total_rows: int, unit: str = "") -> Reading:
    present = values.drop_nulls().to_numpy()
    if len(present) > 2 and not unit and (present == np.round(present)).all():
        distinct = len(np.unique(present))
        named = names_an_id(name)
        if _are_dates(name, present) and not named:
            return _unless_constant(values, "date")
        if (named and distinct > 0.9 * len(present)) or _count_rows(present, distinct, total_rows):
            return Reading("ignore", "an ID or row number")
        if distinct > 2 and (_POSTCODE_NAME.search(name) or (named and name.lower().endswith("id"))):
            return Reading("category")
    return _unless_constant(values, "number", unit)


def _are_dates(name: str, present: Floats) -> bool:
    """Written as 20240131, or as a spreadsheet's count of days in a column whose name says so."""
    compact = present.min() >= 19_000_101 and present.max() <= 20_991_231
    return bool(compact or _DATE_NAME.search(name)) and not days(pl.Series(np.unique(present))).has_nulls()


def _count_rows(present: Floats, distinct: int, total_rows: int) -> bool:
    """Whether whole numbers label rows: they hardly repeat, and they either run on or are long and of one length."""
    if len(present) < _ROWS_TO_SPOT_AN_ID or len(present) - distinct > len(present) // 50:
        return False
    low, high = float(present.min()), float(present.max())
    unix_times = any(low > 0.3 * billions and high < 2.5 * billions for billions in (1e9, 1e12, 1e15, 1e18))
    one_length = low >= 1e7 and high < 1e20 and len(f"{low:.0f}") == len(f"{high:.0f}")
    # A short run that starts well past 1 may be the ages or doses of a small study.
    run_on = high - low < 2 * total_rows and (low <= 5 or len(present) >= _ROWS_OF_A_LONG_RUN)
    return run_on or (one_length and not unix_times)


def _guess_words(cells: pl.Series) -> Reading:
    keys = levels(cells.unique())
    distinct, filled = keys.drop_nulls().n_unique(), len(cells) - cells.null_count()
    if distinct <= 1:
        return _unless_constant(keys, "category")
    sample = _sample(keys)
    # Two characters of Chinese make about one word.
    words = (sample.str.count_matches(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+").sum()) / len(sample)
    varied = distinct > filled / 2
    if distinct > 0.9 * filled and names_an_id(cells.name):
        return Reading("ignore", "an ID")
    if (words >= 2.5 and varied) or (words >= 4 and distinct > 100) or (words >= 8 and distinct > 20):
        return Reading("text")
    if distinct > 0.9 * filled and filled >= _ROWS_TO_SPOT_AN_ID:
        return Reading("ignore", "an ID: nearly every row differs")
    return Reading("category")
