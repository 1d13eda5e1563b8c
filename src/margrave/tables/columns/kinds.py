"""Which kind of column a run of cells is, and how they are to be read. The labels play no part."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Floats
from margrave.tables.columns import cells as cell
from margrave.tables.columns.column import VECTOR, Column, as_lists
from margrave.tables.columns.spelling import MARKS, ORDERS, respelled

# Scripts written without spaces. Each character is a token, and pairs of tokens stand in for their words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"

_SAMPLED_CELLS = 5000
_FEW_VALUES = 12
_LONGEST_VALUE = 100  # in bytes: a longer cell is no number or date
_ROWS_TO_SPOT_AN_ID = 20
_ROWS_OF_A_LONG_RUN = 100
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|guid|ssn|(tele)?phone([ _.]?(no|number))?)$"
    r"|^(id[ _.]|unnamed(: 0|_1)$|(index|idx|row|rownames|no|nr|key|#)\.?$)"
    r"|^(row|record|case|serial|customer|client|account|patient|order|loan|invoice)[ _.]?(no|nr|num|number|id)\.?$)"
    r"|[a-z]I[dD]$|编号|編號|序号|序號|[单账卡学工证机]号"
)
_DATE_NAME = re.compile(r"(?i:(^|[^a-z])date($|[^a-z]))|[a-z]Date$|日期")
_POSTCODE_NAME = re.compile(
    r"((?i:(^|[^a-z])(zip|plz))|Zip)(?i:[ _]?(code|cd|[0-9]))?$|(?i:post(al)?[ _]?code$)|邮编|郵編"
)
_UNIT = r"^[^\p{L}]*[0-9]\)?\s*([\p{L}°][\p{L}°/.]{0,11}[23]?)\s*$"
_NO_UNIT = re.compile("st|nd|rd|th|x{2,}")  # 3rd is a rank, and 860xx a code with digits hidden.


def decide_column(cells: pl.Series, asked: Mapping[str, Any], spelling: str, total_rows: int) -> Column:
    """What is not `asked` is read from the cells, which may be a sample of `total_rows`."""
    standard = respelled(cells, spelling)
    kind, reason = (asked["kind"], "asked") if "kind" in asked else _kind_of(standard, total_rows)
    if "special" in asked and "kind" not in asked:
        kind = "number"
    if kind == "ignore":
        return Column(cells.name, kind, reason=reason)
    column = Column(cells.name, kind, **_details(kind, standard if kind == "number" else cells, asked.get("cased")))
    spelling *= spelling in {"number": MARKS, "date": ORDERS}.get(kind, ())
    return replace(column, **{**asked, "spelling": spelling or asked.get("spelling", "")})


def names_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def word_counts(text: pl.Series) -> Floats:
    """Two characters of Chinese make about one word."""
    return text.str.count_matches(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+").fill_null(0).to_numpy()


def holds_tags(distinct: pl.Series) -> bool:
    """Whether these different cells are lists, of fewer different items than there are lists."""
    if not (distinct.str.contains(r"[;|]|^\s*\[.*,.*\]\s*$").sum() > len(distinct) / 5):
        return False
    tags = Column("", "tags", separator=tag_separator(distinct)).tags(distinct)
    return bool(tags.explode().drop_nulls().n_unique() < len(distinct))


def tag_separator(cells: pl.Series) -> str:
    text = pl.Series([], dtype=pl.String) if cells.dtype.is_nested() else cell.as_text(cells)
    return next((mark for mark in ";|；,，、" if text.str.contains(mark, literal=True).any()), ";")


def _details(kind: str, cells: pl.Series, cased: bool | None) -> dict[str, Any]:
    if kind == "number":
        is_text = cells.dtype == pl.String and cells.cast(pl.Float64, strict=False).null_count() > cells.null_count()
        unit = _unit_of(*cell.distinct_cells(cells, _SAMPLED_CELLS)) if is_text else ""
        values = cell.numbers(cells, unit, flag=True).to_numpy()
        return {"unit": unit, "flag": not ((values != 0) & (values != 1) & ~np.isnan(values)).any()}
    if kind == "category":
        return _level_details(cell.spelled(cells.unique()).drop_nulls().unique(), cased)
    if kind == "vector":
        return {"size": int(as_lists(cells).list.len().drop_nulls().mode().max() or 1)}  # type: ignore[arg-type]
    return {"separator": tag_separator(cells)} if kind == "tags" else {}


def case_matters(keys: Collection[str], fewest_letters: int) -> bool:
    """Of the different levels in small letters. Case is all that tells AA from Aa, and a from A in an alphabet."""
    return len(keys) == 1 or (len(keys) >= fewest_letters and all(len(key) == 1 and key.isalpha() for key in keys))


def _level_details(labels: pl.Series, cased: bool | None) -> dict[str, Any]:
    exact = cell.folded(labels, exact=True).unique()
    named = exact.filter(~exact.is_in(["na", "nan"]))
    if cased or (cased is None and len(exact) < len(labels) and case_matters(named, _FEW_VALUES)):
        return {"cased": True, "missing": ("NA", "NaN", "nan")}
    digits = exact.filter(exact.str.contains("^[-0-9.]+$"))
    yes, no = (set(exact.filter(exact.is_in(words))) for words in (cell.TRUE_WORDS, cell.FALSE_WORDS))
    # Among other levels, or among each other, t, f, y and n may be codes.
    only_flags = len(yes | no) == len(exact) and not ({"t", "f"} & (yes | no) and {"y", "n"} & (yes | no))
    flag = bool(yes and no) and (only_flags or yes | no in ({"yes", "no"}, {"true", "false"}))
    # R and pandas write these for a missing value, but among codes in capitals NA is Namibia or North America.
    among_codes = labels.filter(labels != "NA").str.contains("^[A-Z]{2,5}$").sum() > len(labels) / 2 - 1 > 0
    zeros_matter = cell.folded(digits, exact=False).n_unique() < len(digits)
    return {"flag": flag, "exact": zeros_matter, "missing": ("nan",) if among_codes else ("na", "nan")}


def _kind_of(cells: pl.Series, total_rows: int) -> tuple[str, str]:
    """With the reason, if it is to be ignored."""
    if cells.dtype in (pl.List, pl.Array) and not cells.dtype.inner.is_nested():  # type: ignore[attr-defined]
        lengths = cells.cast(pl.List(cells.dtype.inner)).list.len().drop_nulls()  # type: ignore[attr-defined]
        one_length = (lengths == lengths.mode().max()).sum() > 0.8 * len(lengths)
        return _unless_constant(cells, "vector" if cells.dtype.inner.is_numeric() and one_length else "tags")  # type: ignore[attr-defined]
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return "ignore", "objects"
    if cells.dtype.is_numeric() or cells.dtype == pl.Duration:
        return _kind_of_numbers(cells, cell.numbers(cells), total_rows)
    if cells.dtype.is_temporal():
        return _unless_constant(cells, "time" if cells.dtype == pl.Time else "date")
    if cells.dtype != pl.String:
        return _kind_of_words(cell.as_text(cells), is_declared=True)
    # The usual case, settled first because a table may have thousands of such columns.
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count() and not cells.str.contains("^0[0-9]").any():
        return _kind_of_numbers(cells, cell.numbers(values), total_rows)
    return _kind_of_text(cells, total_rows)


def _kind_of_text(cells: pl.Series, total_rows: int) -> tuple[str, str]:
    sample, rows = cell.distinct_cells(cells, _SAMPLED_CELLS)
    sample = sample.str.strip_chars()
    # A spreadsheet's error value says nothing about the kind of its column.
    filled = (~cell.is_missing(sample) & ~sample.str.contains(r"^#[A-Z/0]+[!?]$")).to_numpy()
    sample, rows = sample.filter(filled), rows[filled]

    def share(holds: pl.Series) -> float:
        return float(rows @ holds.to_numpy() / max(1, rows.sum()))

    if share(sample.str.contains(VECTOR) & sample.str.contains(r"^[\[{].*\d[\s,]+[-+.\d]")) > 0.8:
        return _kind_of(as_lists(cells), total_rows)
    if share(sample.str.contains(r"\d") & (sample.str.len_bytes() <= _LONGEST_VALUE)) <= 0.5:
        return _kind_of_words(cells)
    padded = share(sample.str.contains("^0[0-9]+$"))
    is_by_design = sample.str.len_bytes().n_unique() == 1 or padded > max(0.02, 1.5 / rows.sum())
    if padded and is_by_design and share(sample.str.contains("^[0-9]+$")) >= 0.9:
        return _kind_of_words(cells)  # Such as 01234, whose zero would be lost in a number.
    if _mostly_read(cell.numbers(sample), rows):
        return _kind_of_numbers(cells, cell.numbers(cells), total_rows)
    for kind, read in (("date", cell.days), ("time", cell.hours)):
        if _mostly_read(values := read(sample), rows):
            return _unless_constant(read(cells) if values.n_unique() < 3 else values, kind)
    if (unit := _unit_of(sample, rows)) and _mostly_read(cell.numbers(sample, unit), rows):
        return _unless_constant(cell.numbers(cells, unit), "number")
    return _kind_of_words(cells)


def _unit_of(sample: pl.Series, rows: Floats) -> str:
    """The word that most often follows a number, such as "kg", if at least a fifth of the cells have it."""
    units = sample.str.normalize("NFKC").str.to_lowercase().str.extract(_UNIT)
    found = pl.DataFrame({"unit": units, "rows": rows}).filter(cell.numbers(sample).is_null()).drop_nulls()
    for unit, count in found.group_by("unit").sum().sort("rows", "unit").tail(1).iter_rows():
        if 5 * count >= rows.sum() and not _NO_UNIT.fullmatch(unit):
            return str(unit)
    return ""


def _mostly_read(values: pl.Series, rows: Floats) -> bool:
    """Whether the cells that could not be read are slips, and not levels like the "3+" in 0, 1, 2, 3+."""
    unread, total = rows[values.is_null().to_numpy()], rows.sum()
    if values.drop_nulls().n_unique() <= _FEW_VALUES:
        return bool(4 * unread.sum() <= total and unread.sum() - len(unread) <= max(1, 0.01 * total))
    return bool(5 * unread.sum() <= total or (len(unread) <= 3 and 2 * unread.sum() <= total))


def _unless_constant(values: pl.Series, kind: str) -> tuple[str, str]:
    if values.null_count() == len(values):
        return "ignore", "empty"
    return ("ignore", "constant") if values.eq_missing(values[:1]).all() else (kind, "asked")


def _kind_of_numbers(cells: pl.Series, values: pl.Series, total_rows: int) -> tuple[str, str]:
    name, present = cells.name, values.drop_nulls().to_numpy()
    if len(present) > 2 and (present == np.round(present)).all():
        distinct, named = np.unique(present), names_an_id(name)
        if (
            distinct[-1] > 2**53 and 2 * len(distinct) < cells.drop_nulls().n_unique()
        ):  # They differ in digits that a float loses.
            return _kind_of_words(cell.as_text(cells))
        is_compact_date = distinct[0] >= 19_000_101 and distinct[-1] <= 20_991_231
        if (
            (is_compact_date or _DATE_NAME.search(name))
            and not named
            and not cell.days(pl.Series(distinct)).has_nulls()
        ):
            return _unless_constant(values, "date")
        if (named and len(distinct) > 0.9 * len(present)) or _count_rows(distinct, len(present), total_rows):
            return "ignore", "id"
        if len(distinct) > 2 and (_POSTCODE_NAME.search(name) or (named and re.search("(?i)^id|id$", name))):
            return "category", "asked"
    return _unless_constant(values, "number")


def _count_rows(distinct: Floats, rows: int, total_rows: int) -> bool:
    """Whether whole numbers label rows: they hardly repeat, and they run on with few gaps."""
    if rows < _ROWS_TO_SPOT_AN_ID or rows - len(distinct) > rows // 50:
        return False
    # A short run that starts well past 1 may be the ages or doses of a small study.
    return bool(distinct[-1] - distinct[0] < 2 * total_rows and (distinct[0] <= 5 or rows >= _ROWS_OF_A_LONG_RUN))


def _kind_of_words(cells: pl.Series, *, is_declared: bool = False) -> tuple[str, str]:
    """A column that `is_declared` categorical is no text or tags."""
    keys = cell.spelled(cells.unique()).unique()
    distinct, filled = len(keys) - keys.null_count(), len(cells) - cells.null_count()
    if distinct <= 1:
        return _unless_constant(keys, "category")
    sample = cell.distinct_cells(keys, _SAMPLED_CELLS)[0]
    words, nearly_all_differ = word_counts(sample).mean(), distinct > 0.9 * filled
    if nearly_all_differ and names_an_id(cells.name):
        return "ignore", "id"
    if holds_tags(sample) and not is_declared:
        return "tags", "asked"
    # The longer the cells, the more they may repeat and still be text.
    fewest = filled / 2 if words < 4 or is_declared else min(filled / 2, max(20, filled / 10 * (words < 8)))
    if words >= 2.5 and distinct > fewest:
        return "text", "asked"
    return ("ignore", "id") if nearly_all_differ and filled >= _ROWS_TO_SPOT_AN_ID else ("category", "asked")
