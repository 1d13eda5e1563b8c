"""What one cell means as a number, a date, a time or a level. No cell's meaning depends on its neighbours."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Floats, Ints

# In a category "NA" may be Namibia and "None" an answer, so far fewer words mean missing there.
MISSING_LEVELS = ("", "?", "n/a", "#n/a", "null", "<na>", "\\n")
MISSING_VALUES = (
    *MISSING_LEVELS,
    *("na", "n.a.", "nan", "nat", "none", "nil", "missing", "unknown", "-", "--", "–", "—", ".", "/"),
    *("无", "無", "未知", "缺失", "空"),
)
PLAIN_PUNCTUATION = {"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-"}
TRUE_WORDS, FALSE_WORDS = ("true", "yes", "1", "y", "t", "是"), ("false", "no", "0", "n", "f", "否")

# The digits of a number under each decimal mark. Groups of two are Indian lakhs.
POINT_DIGITS = r"(?:(?:[1-9][0-9]{0,2}(?:(?:,[0-9]{2,3})*,[0-9]{3}|(?:[\s'’][0-9]{3})+)|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+)"
COMMA_DIGITS = r"(?:(?:[1-9][0-9]{0,2}(?:[.\s'’][0-9]{3})+|[0-9]+)(?:,[0-9]+)?)"
_CURRENCY = r"(?:\b[a-z]{1,3})?\p{Sc}|\b(?:usd|eur|gbp|cny|rmb|chf|cad|aud|jpy|inr|brl|hkd|sgd|rs)\b\.?|元"
_EXPONENTS = {"%": "e-2", "千": "e3", "万": "e4", "萬": "e4", "百万": "e6", "千万": "e7", "亿": "e8", "億": "e8"}

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_CLOCK = (
    r"(?:(?:t|:|,?\s+)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r"\s*(?<half>[ap]m)?\s*(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?"
)
# Each shape of date, once its punctuation has become spaces.
_DATE_FORMATS = {
    r"\d{4} \d\d? \d\d?": "%Y %m %d",
    rf"\d{{4}} {_MONTH} \d\d?": "%Y %b %d",
    rf"\d\d? {_MONTH} \d{{4}}": "%d %b %Y",
    rf"\d\d? {_MONTH} \d\d": "%d %b %y",
    rf"{_MONTH} \d\d? \d{{4}}": "%b %d %Y",
    r"(?:19|20)\d{6}": "%Y%m%d",
}
_SPREADSHEET_DAY_OF_1970 = 25569
_SECONDS_A_DAY = 86400
_CELLS_TO_SEEK_REPEATS = 2000
_PLAIN_LEVEL = r"^[a-zA-Z][a-zA-Z0-9_-]*$"


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells.to_list()], pl.String)
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)


def is_missing(cells: pl.Series) -> pl.Series:
    """For a column of numbers or dates: whether each cell is empty or says that it has no value."""
    return as_text(cells).str.strip_chars().str.to_lowercase().is_in(MISSING_VALUES).fill_null(True)


def distinct_cells(cells: pl.Series, most: int) -> tuple[pl.Series, Floats]:
    """A sample that the order of the rows cannot change, and how many rows each cell in it stands for.

    This is priority sampling (Duffield, Lund and Thorup 2007), with a cell's hash as its random number.
    """
    distinct, counts = as_text(cells).drop_nulls().rename("cell").value_counts().get_columns()
    rows = counts.to_numpy().astype(np.float64)
    if len(rows) <= most:
        return distinct, rows
    priority = rows * 2.0**64 / (distinct.hash().to_numpy() + 1.0)
    cutoff = np.partition(priority, -most - 1)[-most - 1]
    return distinct.filter(priority > cutoff), np.maximum(rows[priority > cutoff], cutoff)


def spelled(cells: pl.Series) -> pl.Series:
    """Levels as they are shown: spacing tidied, 1.0 written as 1, null where missing."""
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    tidy = _unless_plain(as_text(cells), tidied)
    return tidy.clone().scatter(tidy.str.to_lowercase().is_in(MISSING_LEVELS).arg_true(), None)


def folded(labels: pl.Series, *, exact: bool) -> pl.Series:
    """The keys by which `spelled` levels are matched. Unless `exact`, without curly quotes or padding zeros."""

    def fold(text: pl.Series) -> pl.Series:
        # Greek has two small sigmas for one capital.
        keys = text.str.normalize("NFKC").str.to_lowercase().str.replace_all("ς", "σ", literal=True)
        if exact:
            return keys
        keys = keys.str.replace_many(PLAIN_PUNCTUATION).str.replace(r"^0+([0-9]+(?:\.[0-9]+)?)$", "${1}")
        return keys.str.replace(r"^(-?[0-9]+)(?:\.0+|(\.[0-9]*[1-9])0*)$", "${1}${2}")

    return _unless_plain(labels.str.to_lowercase(), fold)


def tidied(text: Any) -> Any:
    tidy = text.str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars(" \0")
    return tidy.str.replace(r"^(-?[0-9]+)\.0+$", "${1}")


def _unless_plain(text: pl.Series, function: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Most levels are one plain word, which no tidying changes."""
    others = (~text.str.contains(_PLAIN_LEVEL)).arg_true()
    return text.clone().scatter(others, _of_distinct(text.gather(others), function)) if len(others) else text


def _of_distinct(text: pl.Series, function: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`function` of each cell. Where cells repeat, it sees each only once."""
    distinct = text if len(text) < _CELLS_TO_SEEK_REPEATS else text.unique()
    if 2 * len(distinct) >= len(text):
        return function(text).alias(text.name)
    results = function(distinct)
    return text.replace_strict(distinct, results, return_dtype=results.dtype)


def numbers(cells: pl.Series, unit: str = "", *, flag: bool = False) -> pl.Series:
    """Finite floats, null where a cell is missing or unreadable. A cell may end in `unit`, or be a `flag`'s word."""
    if cells.dtype == pl.Duration:
        values = cells.dt.total_microseconds() / 1e6
    elif cells.dtype == pl.Float32:
        values = _as_written(cells)
    elif cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        values = cells.cast(pl.Float64)
    else:
        text = as_text(cells)
        values = text.cast(pl.Float64, strict=False)
        if len(unread := unreadable(text, values)):
            typed = _of_distinct(text.gather(unread), lambda rest: _typed_numbers(rest, unit, flag))
            values = values.scatter(unread, typed)
    finite = np.isfinite(values.to_numpy())
    return values if finite.all() else values.clone().scatter(np.flatnonzero(~finite), None)


def _as_written(singles: pl.Series) -> pl.Series:
    """0.7 in single precision is 0.7, and must not fall below a cut there."""
    values = singles.cast(pl.Float64)
    short = values.round_sig_figs(6)
    return short.zip_with((short.cast(pl.Float32) == singles).fill_null(False), values)


def unreadable(cells: pl.Series, values: pl.Series) -> Ints:
    """The positions of the cells that gave no value, and do not say that they have none."""
    if values.null_count() == cells.null_count():
        return np.empty(0, np.intp)
    gaps = np.flatnonzero(values.is_null().to_numpy())
    return gaps[~is_missing(cells.gather(gaps)).to_numpy()]


def _typed_numbers(text: pl.Series, unit: str, flag: bool) -> pl.Series:
    """Numbers as people type them: 1,200 and $5 and (3.5) and 12% and 1,5 and 45k."""
    cell = pl.col("cell")
    # Only a capital M means millions, so that is settled while there still are capitals.
    tidy = cell.str.normalize("NFKC").str.replace(r"([0-9])M\b", "${1}百万").str.replace(r"([0-9])[kK]\b", "${1}千")
    tidy = tidy.str.to_lowercase().str.strip_chars().str.strip_suffix(unit)
    tidy = tidy.str.replace_all(_CURRENCY, "").str.replace_all("[−–]", "-").str.strip_chars(" '\0")
    tidy = tidy.str.replace(r"^\((.*)\)$", "-${1}").str.replace(r"^([^-]+)-$", "-${1}").str.replace(r"^- +", "-")
    suffix = f"({'|'.join(_EXPONENTS)})$"
    bare = cell.str.replace(suffix, "").str.strip_chars()
    plain = (
        pl.when(bare.str.contains(rf"^[+-]?{POINT_DIGITS}(?:e[+-]?[0-9]+)?$"))
        .then(bare.str.replace_all(r"[,\s'’]", ""))
        .when(bare.str.contains(rf"^[+-]?{COMMA_DIGITS}(?:e[+-]?[0-9]+)?$"))
        .then(bare.str.replace_all(r"[.\s'’]", "").str.replace(",", ".", literal=True))
    )
    value = (plain + cell.str.extract(suffix).replace_strict(_EXPONENTS, default="")).cast(pl.Float64, strict=False)
    count = None if flag else 1  # True is 1 in any column, as it is when it comes as a boolean.
    words = dict.fromkeys(TRUE_WORDS[:count], 1.0) | dict.fromkeys(FALSE_WORDS[:count], 0.0)
    value = value.fill_null(cell.replace_strict(words, default=None))
    return text.to_frame("cell").lazy().select(tidy).select(value).collect().to_series()


def days(cells: pl.Series) -> pl.Series:
    """Days since 1970 in UTC, with fractions; null where a cell is missing or unreadable.

    31/01/2024 is unreadable here: the order of day and month is a matter for the whole column (see `spelling`).
    """
    if cells.dtype in (pl.Date, pl.Datetime):
        milliseconds = cells.dt.epoch("ms").cast(pl.Float64)
    else:
        milliseconds = (_of_distinct(as_text(cells), _typed_days) * (1000.0 * _SECONDS_A_DAY)).round()
    return milliseconds / (1000.0 * _SECONDS_A_DAY)


def hours(cells: pl.Series) -> pl.Series:
    """Times of day, as hours since midnight with fractions; null where a cell is missing or unreadable."""
    return _of_distinct(as_text(cells), _typed_hours)


def _typed_hours(text: pl.Series) -> pl.Series:
    clock = _with_plain_clock(" " + pl.col("cell")).str.extract_groups(f"^{_CLOCK}$").alias("cell")
    parts = text.to_frame("cell").lazy().select(clock).unnest("cell")
    return parts.select(pl.when(pl.col("hour").is_not_null()).then(_seconds() % 86400 / 3600)).collect().to_series()


def _with_plain_clock(cell: pl.Expr) -> pl.Expr:
    """In small letters, with 下午3时5分 as 3:05pm."""
    cell = cell.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end()
    cell = cell.str.replace(r"(\d\d?)[时時点點](?:(\d\d?)分?)?(?:(\d\d?)秒)?$", " ${1}:0${2}:0${3}")
    cell = cell.str.replace_all(r":0?(\d\d)\b", ":${1}").str.replace_all(r":(\d)\b", ":0${1}")
    cell = cell.str.replace(r"(?:上午|早上|凌晨)\s*(\d.*)$", " ${1}am")
    return cell.str.replace(r"(?:下午|晚上)\s*(\d.*)$", " ${1}pm")


def _typed_days(text: pl.Series) -> pl.Series:
    cell, date = pl.col("cell"), pl.col("date")
    punctuated = cell.str.replace(r"^(\d{8}T\d\d)(\d\d)(\d\d)", "${1}:${2}:${3}")
    parts = _with_plain_clock(punctuated).str.extract_groups(rf"^\s*(?<date>.+?){_CLOCK}$")
    words = (
        date.str.replace(r"^(\d{8})\.0$", "${1}")
        .str.replace(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", "")
        .str.replace(rf"({_MONTH})[a-z]*", " ${1} ")
    )
    words = words.str.replace(r"(\d)(?:st|nd|rd|th)", "${1}").str.replace_all(r"[-/.,\s年月日]+", " ").str.strip_chars()
    # A month alone stands for its first day.
    words = words.str.replace(r"^((?:19|20)\d\d \d\d?)$", "${1} 1").str.replace(rf"^({_MONTH} \d{{4}})$", "1 ${1}")
    words = words.str.replace(rf"^({_MONTH}) ([0-4]\d)$", "1 ${1} 20${2}")
    words = words.str.replace(rf"^({_MONTH}) ([5-9]\d)$", "1 ${1} 19${2}")
    written = pl.coalesce(
        pl.when(date.str.contains(f"^{shape}$")).then(date).str.to_date(form, strict=False)
        for shape, form in _DATE_FORMATS.items()
    )
    serial = cell.str.extract(r"^\s*([1-7][0-9]{4}(?:\.[0-9]+)?)\s*$").cast(pl.Float64) - _SPREADSHEET_DAY_OF_1970
    unix = cell.str.extract(r"^\s*([12][0-9]{9})(?:[0-9]{3})?(?:\.0)?\s*$").cast(pl.Float64) / _SECONDS_A_DAY
    frame = text.to_frame("cell").lazy().with_columns(parts.alias("parts")).unnest("parts").with_columns(words)
    moment = written.dt.epoch("d") + _seconds() / _SECONDS_A_DAY
    return frame.select(pl.coalesce(moment, serial, unix)).collect().to_series()


def _seconds() -> pl.Expr:
    """From midnight UTC, given the groups of `_CLOCK`."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    half = pl.col("half")
    hour = pl.when(half.is_null()).then(part("hour")).otherwise(part("hour") % 12 + 12 * (half == "pm"))
    zone = (60 * part("zone_hour") + part("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    return 60 * (60 * hour + part("minute") - zone) + part("second")
