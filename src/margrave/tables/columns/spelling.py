"""What only a whole table can settle: whether 1.234 is a fraction, and whether 01/02/2024 is in January.

A column's spelling is its decimal mark, "." or ",", or its order of dates, "dmy" or "mdy"; or "" where nothing showed
one. It decides only the cells that can be read in two ways.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.cells import COMMA_DIGITS, MISSING_VALUES, POINT_DIGITS, distinct_cells

type Spellings = dict[str, str]
type _Evidence = dict[str, Any]

MARKS, ORDERS = (".", ","), ("dmy", "mdy")
IN_WORDS = {
    ".": "numbers with decimal points",
    ",": "numbers with decimal commas",
    "dmy": "dates with the day first",
    "mdy": "dates with the month first",
}
_SAMPLED_CELLS_A_COLUMN, _SAMPLED_CELLS = 2000, 200_000
# The fewest cells that prove a spelling, and their share of those that it would decide. A typo must not be enough.
_TO_SETTLE, _TO_OVERTURN = (1, 0.05), (3, 0.25)

# Signs, currencies, exponents and units may surround the digits.
_BEFORE = r"^(?:[\s(+−–\-\p{Sc}]|R\$|EUR|USD|CHF)*"
_AFTER = r"(?:[eE][+-]?[0-9]+)?(?:[^0-9.,][^0-9]{0,11})?$"
_WITH = {".": f"{_BEFORE}{POINT_DIGITS}{_AFTER}", ",": f"{_BEFORE}{COMMA_DIGITS}{_AFTER}"}
_YEAR_LAST = r"^\s*([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})((?:[T\s,].*)?)$"
# 1.2.10 is a version, and 24-01-31 may start with its year.
_NOT_YEAR_LAST = r"^\s*(?:\d\.\d+\.|\d+\.\d\.|\d+-\d+-)\d\d(?:\D|$)"
_ONLY = {"dmy": r"^\s*(?:1[3-9]|[23]\d)[-/.]", "mdy": r"^\s*\d\d?[-/.](?:1[3-9]|[23]\d)[-/.]"}
_MAY_NEED_SPELLING = r"\d,\d|^\s*\d\d?[-/.]\d\d?[-/.]\d"


@dataclass(frozen=True)
class Locale:
    """What is known of a table's spelling before its cells are looked at."""

    decimal: str | None = None  # These two are options, and always win.
    dates: str | None = None
    usual: Mapping[str, str] = field(default_factory=dict)  # It holds unless the cells as a whole say otherwise.
    semicolons: bool = False  # Then a decimal point is not assumed.


def find_spellings(frame: pl.DataFrame, locale: Locale, kinds: Mapping[str, str], *, strict: bool = True) -> Spellings:
    """Of the text columns whose `kinds` are number or date, or are not given and look so.

    A column's own cells come first, and then those of the others. If `strict`, a cell left in doubt is an error.
    """
    names = [cells.name for cells in frame if cells.dtype == pl.String]
    names = [name for name in names if kinds.get(name, "date") in ("number", "date")]
    spellings = {name: usual for name in names if (usual := locale.usual.get(name))}
    expects_commas = locale.semicolons or "," in (locale.decimal, *spellings.values())
    cells = pl.concat([pl.Series(dtype=pl.String), *(frame[name] for name in names if kinds.get(name) == "number")])
    others = pl.concat([cells.clear(), *(frame[name] for name in names if kinds.get(name) != "number")])
    may_differ = cells.str.contains(",", literal=True).any() or others.str.contains(_MAY_NEED_SPELLING).any()
    if not names or not (expects_commas or may_differ):
        return spellings
    evidence = _evidence(frame, names)
    for kind, pair, option in (("number", MARKS, locale.decimal), ("date", ORDERS, locale.dates)):
        columns = [each for each in evidence if (kinds.get(each["name"]) or _likely_kind(each)) == kind]
        for usual in {locale.usual.get(column["name"], "") for column in columns}:
            alike = [column for column in columns if locale.usual.get(column["name"], "") == usual]
            proof = _TO_OVERTURN if usual else _TO_SETTLE
            shared = _verdict(alike if usual else columns, pair, *proof) or usual
            for column in alike:
                spellings[column["name"]] = found = option or _verdict([column], pair, *proof) or shared
                if not option and strict:
                    spellings[column["name"]] = _checked(column, kind, found, locale)
    return {name: spelling for name, spelling in spellings.items() if spelling}


def respelled(cells: pl.Series, spelling: str) -> pl.Series:
    """Text with decimal points, or with years first."""
    if cells.dtype != pl.String or spelling not in (",", *ORDERS):
        return cells
    if spelling == ",":
        swapped = cells.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
        return swapped.zip_with(cells.str.contains(_WITH[","]).fill_null(False), cells)
    day_first = cells.str.contains(_ONLY["dmy"]) if spelling == "mdy" else ~cells.str.contains(_ONLY["mdy"])
    dmy, mdy = (cells.str.replace(_YEAR_LAST, order) for order in ("${3}-${2}-${1}${4}", "${3}-${1}-${2}${4}"))
    # Two-digit years run from 1950 to 2049.
    dates = dmy.zip_with(day_first.fill_null(False), mdy)
    dates = dates.str.replace(r"^([0-4][0-9]-)", "20${1}").str.replace(r"^([5-9][0-9]-)", "19${1}")
    return dates.zip_with(cells.str.contains(_YEAR_LAST).fill_null(False), cells)


def converted(cells: pl.Series, own: str, wanted: str) -> pl.Series:
    """Cells in their `own` spelling, as they would be in the one `wanted`."""
    if own == wanted:
        return cells
    cells = respelled(cells, own)
    return cells.cast(pl.String).str.replace_many({".": ",", ",": "."}) if wanted == "," else cells


def strays(cells: pl.Series, kind: str, spelling: str) -> pl.Series:
    """The cells that can be read only against the column's spelling."""
    if cells.dtype != pl.String or kind not in ("number", "date") or (kind == "date" and not spelling):
        return cells.clear()
    if kind == "date":
        return cells.filter(cells.str.contains(_ONLY[ORDERS[spelling == "dmy"]]) & cells.str.contains(_YEAR_LAST))
    own, other = MARKS[::-1] if spelling == "," else MARKS
    cells = cells.filter(cells.str.contains(other, literal=True))
    return cells.filter(cells.str.contains(_WITH[other]) & ~cells.str.contains(_WITH[own])) if len(cells) else cells


def _likely_kind(column: _Evidence) -> str | None:
    return next((kind for kind in ("date", "number") if 2 * column[kind] > column["filled"]), None)


def _verdict(columns: list[_Evidence], pair: tuple[str, str], fewest: int, share: float) -> str:
    (against, _), (proofs, spelling) = sorted((sum(column[each] for column in columns), each) for each in pair)
    in_doubt = sum(column["either order" if pair == ORDERS else "either mark"] for column in columns)
    return spelling if proofs > against and proofs >= max(fewest, share * in_doubt) else ""


def _checked(column: _Evidence, kind: str, spelling: str, locale: Locale) -> str:
    name, example = column["name"], column["example"]
    if kind == "number":
        if not spelling and locale.semicolons and column["either mark"]:
            raise InputError(
                f"In column {name!r}, {example!r} could hold a decimal mark or a thousands separator. "
                "Name the decimal mark with --decimal . or --decimal ,"
            )
        return spelling
    if not locale.usual.get(name) and 20 * min(column["dmy"], column["mdy"]) > column["date"]:
        raise InputError(
            f"Column {name!r} has dates with the day first and dates with the month first. "
            "Write them all one way, or choose with --dates dmy or --dates mdy."
        )
    if not spelling and column["either order"] > column["dotted"]:
        raise InputError(
            f"In column {name!r}, {example!r} could start with the day or the month. "
            "Give --dates dmy or --dates mdy, or write dates as 2024-01-31."
        )
    return spelling or "dmy" * bool(column["dotted"])  # No country writes 12.31.2024.


def _evidence(frame: pl.DataFrame, names: list[str]) -> list[_Evidence]:
    """For each column, how many cells prove each spelling, how many prove neither, and one of those."""
    most = max(50, min(_SAMPLED_CELLS_A_COLUMN, _SAMPLED_CELLS // len(names)))
    samples = (distinct_cells(frame[name], most) for name in names)
    cells = pl.concat(
        pl.DataFrame({"column": pl.repeat(k, len(rows), eager=True), "cell": distinct, "rows": rows})
        for k, (distinct, rows) in enumerate(samples)
    )
    cell, point, comma, late = pl.col("cell"), pl.col("point"), pl.col("comma"), pl.col("year last")
    dmy, mdy = (late & cell.str.contains(_ONLY[order]) for order in ORDERS)
    tests = {
        "filled": ~cell.str.strip_chars().str.to_lowercase().is_in(MISSING_VALUES),
        "number": point | comma,
        "date": late | cell.str.contains(r"^\s*\d{4}[-/.]\d\d?[-/.]\d|(?i)^\s*\d\d?[- ][a-z]{3,9}[- ]\d\d"),
        ".": point & ~comma,
        ",": comma & ~point,
        "dmy": dmy,
        "mdy": mdy,
        "either mark": point & comma & cell.str.contains(r"[0-9][.,][0-9]"),
        "either order": late & ~dmy & ~mdy,
        "dotted": late & ~mdy & cell.str.contains(r"^\s*\d+\."),
    }
    counts = (
        cells.lazy()
        .with_columns(
            (cell.str.contains(_YEAR_LAST) & ~cell.str.contains(_NOT_YEAR_LAST)).alias("year last"),
            point=cell.str.contains(_WITH["."]),
            comma=cell.str.contains(_WITH[","]),
        )
        .with_columns(
            *((test * pl.col("rows")).alias(name) for name, test in tests.items()),
            example=pl.when(tests["either mark"] | tests["either order"]).then(cell),
        )
        .group_by("column")
        .agg(pl.col(list(tests)).sum(), pl.col("example").min())
        .sort("column")
        .collect()
    )
    return [row | {"name": names[row["column"]]} for row in counts.iter_rows(named=True)]
