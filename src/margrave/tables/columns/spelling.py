"""What only a whole column can settle: whether 1.234 is a fraction, and whether 01/02/2024 is in January.

A column's spelling is its decimal mark (".", ",", or UNMARKED if no cell showed one) or its order of dates ("dmy",
"mdy" or "ymd"). Columns of neither numbers nor dates have none.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.cells import COMMA_DIGITS, MISSING_VALUES, POINT_DIGITS

Spellings: TypeAlias = dict[str, str]
_Evidence: TypeAlias = dict[str, Any]

UNMARKED = "unmarked"
DECIMAL_MARKS = (".", ",", UNMARKED)
_SAMPLED_ROWS = 2000
_SAMPLED_CELLS = 200_000

# Signs, currencies, exponents and units may surround the digits.
_BEFORE = r"^(?:[\s(+−–\-\p{Sc}]|R\$|EUR|USD|CHF)*"
_AFTER = r"(?:[eE][+-]?[0-9]+)?(?:[^0-9.,][^0-9]{0,11})?$"
_WITH_POINT = f"{_BEFORE}{POINT_DIGITS}{_AFTER}"
_WITH_COMMA = f"{_BEFORE}{COMMA_DIGITS}{_AFTER}"
_YEAR_LAST = r"^\s*([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})((?:[T\s,].*)?)$"
# 1.2.10 is a version, and 24-01-31 may start with its year.
_NOT_YEAR_LAST = r"^\s*(?:\d\.\d+\.|\d+\.\d\.|\d+-\d+-)\d\d(?:\D|$)"


def find_spellings(
    frame: pl.DataFrame,
    known: Mapping[str, str] | None = None,
    *,
    decimal: str | None = None,
    dates: str | None = None,
    assume_points: bool = True,
) -> Spellings:
    """The spelling of each text column of numbers or dates, or with `known`, of the columns that it names.

    `decimal` and `dates` come first; then the column's own cells; the other columns'; and `known`.
    Raises where none of them settles a cell that could be read in two ways, unless decimal points may be assumed.
    """
    names = [name for name, dtype in frame.schema.items() if dtype == pl.String and (known is None or name in known)]
    evidence = _evidence(frame, names)
    number_columns: list[_Evidence] = []
    date_columns: list[_Evidence] = []
    for name, column in evidence.items():
        if known is not None:
            (number_columns if known[name] in DECIMAL_MARKS else date_columns).append(column)
        elif 2 * column["dates"] > column["filled"]:
            date_columns.append(column)
        elif 2 * column["numbers"] > column["filled"]:
            number_columns.append(column)

    spellings = {}
    shared_mark, shared_order = _winner(number_columns, ".", ","), _winner(date_columns, "dmy", "mdy")
    for column in number_columns:
        fallback = (known or {}).get(column["name"], UNMARKED)
        mark = decimal or _winner([column], ".", ",") or shared_mark or fallback
        if mark == UNMARKED and not assume_points and column["either_mark"] is not None:
            raise InputError(
                f"In column {column['name']!r}, {column['either_mark']!r} could hold a decimal mark or a thousands "
                "separator. Name the decimal mark with --decimal . or --decimal ,"
            )
        spellings[column["name"]] = mark
    for column in date_columns:
        spellings[column["name"]] = dates or _date_order(column, shared_order or (known or {}).get(column["name"]))
    return spellings


def respelled(frame: pl.DataFrame, spellings: Mapping[str, str]) -> pl.DataFrame:
    """The frame with decimal points, and years first."""
    changes = []
    for name, spelling in spellings.items():
        if spelling == ",":
            changes.append(_with_points(frame[name]))
        elif spelling in ("dmy", "mdy"):
            changes.append(_year_first(frame[name], spelling))
    return frame.with_columns(changes)


def _with_points(cells: pl.Series) -> pl.Series:
    swapped = cells.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    return swapped.zip_with(cells.str.contains(_WITH_COMMA).fill_null(False), cells)


def _year_first(cells: pl.Series, order: str) -> pl.Series:
    dates = cells.str.replace(_YEAR_LAST, "${3}-${2}-${1}${4}" if order == "dmy" else "${3}-${1}-${2}${4}")
    # Two-digit years run from 1950 to 2049.
    dates = dates.str.replace(r"^([0-4][0-9]-)", "20${1}").str.replace(r"^([5-9][0-9]-)", "19${1}")
    return dates.zip_with(cells.str.contains(_YEAR_LAST).fill_null(False), cells)


def _date_order(column: _Evidence, fallback: str | None) -> str:
    if 20 * min(column["dmy"], column["mdy"]) > column["dates"]:
        raise InputError(
            f"Column {column['name']!r} has dates with the day first and dates with the month first. "
            "Write them all one way, or choose with --dates dmy or --dates mdy."
        )
    order = _winner([column], "dmy", "mdy") or fallback or "ymd"
    if order == "ymd" and column["either_order"] is not None:
        raise InputError(
            f"In column {column['name']!r}, {column['either_order']!r} could start with the day or the month. "
            "Give --dates dmy or --dates mdy, or write dates as 2024-01-31."
        )
    return order


def _winner(columns: list[_Evidence], first: str, second: str) -> str | None:
    lead = sum(column[first] - column[second] for column in columns)
    return None if lead == 0 else first if lead > 0 else second


def _evidence(frame: pl.DataFrame, names: list[str]) -> dict[str, _Evidence]:
    """For each column, how many sampled cells prove each spelling, and a cell that proves neither."""
    if not names:
        return {}
    step = max(1, frame.height // max(50, min(_SAMPLED_ROWS, _SAMPLED_CELLS // len(names))))
    sample = frame[names][::step]  # `gather_every` takes time in the square of the columns
    cells = pl.DataFrame(
        {
            "column": pl.int_range(len(names) * sample.height, eager=True) // max(1, sample.height),
            "cell": pl.concat(sample.get_columns(), rechunk=True),
        }
    )
    cell, point, comma, date = pl.col("cell"), pl.col("point"), pl.col("comma"), pl.col("date")
    first, second = (pl.when(date).then(cell).str.extract(_YEAR_LAST, group).cast(pl.Int32) for group in (1, 2))
    dotted = cell.str.contains(r"^\s*\d+\.")
    counts = (
        cells.lazy()
        .with_columns(
            point=cell.str.contains(_WITH_POINT),
            comma=cell.str.contains(_WITH_COMMA),
            date=cell.str.contains(_YEAR_LAST) & ~cell.str.contains(_NOT_YEAR_LAST),
        )
        .with_columns(
            filled=~cell.str.strip_chars().str.to_lowercase().is_in(MISSING_VALUES),
            numbers=point | comma,
            dates=date | cell.str.contains(r"^\s*\d{4}[-/.]\d\d?[-/.]\d|(?i)^\s*\d\d?[- ][a-z]{3,9}[- ]\d\d"),
            dmy=date & ((first > 12) | (dotted & (second <= 12))),
            mdy=date & (second > 12),
            either_mark=pl.when(point & comma & cell.str.contains(r"[0-9][.,][0-9]")).then(cell),
            either_order=pl.when(date).then(cell),
            **{".": point & ~comma, ",": comma & ~point},
        )
        .group_by("column")
        .agg(
            pl.col("filled", "numbers", "dates", "dmy", "mdy", ".", ",").sum(),
            pl.col("either_mark", "either_order").drop_nulls().first(),
        )
        .sort("column")
        .collect()
    )
    return {names[row["column"]]: {**row, "name": names[row["column"]]} for row in counts.iter_rows(named=True)}
