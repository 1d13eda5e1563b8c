"""A sheet of a workbook as a frame of text."""

from typing import Any

import polars as pl

from margrave.errors import InputError
from margrave.tables.reading.header import HEAD_ROWS, find_heading
from margrave.tables.reading.layout import Heading, Request
from margrave.wording import listed


def read_workbook(content: bytes, request: Request) -> tuple[Heading, pl.DataFrame]:
    import fastexcel

    try:
        grid = _chosen_sheet(fastexcel.read_excel(content), request)
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot read {request.name} as a workbook: {reason}.") from error
    heading = find_heading([[(cell or "").strip() for cell in row] for row in grid.head(HEAD_ROWS).rows()], request)
    body = grid[heading.first_row :]
    empty = body.select(pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")).to_series()
    request.notes.count("Skipped {} empty row(s).", empty.sum())
    body = body.filter(~empty)
    body.columns = list(heading.names)
    return heading, body


def _chosen_sheet(book: Any, request: Request) -> pl.DataFrame:
    """The sheet that was asked for, or else the longest."""
    names, wanted = book.sheet_names, request.options.sheet
    if not names:
        raise InputError(f"{request.name} has no sheets.")
    if wanted is None:
        name = max(names, key=lambda name: book.load_sheet(name, header_row=None).height) if names[1:] else names[0]
    elif wanted in names:
        name = wanted
    elif wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        name = names[int(wanted) - 1]
    else:
        raise InputError(f"{request.name} has no sheet {wanted!r}. Its sheets are {listed(names)}.")
    if wanted is None and len(names) > 1:
        request.notes.add(f"Read sheet {name!r}, the longest of {len(names)}. Choose another with --sheet.")

    def load(dtype: str) -> pl.DataFrame:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        return pl.DataFrame(sheet)[request.options.skip_rows or 0 :]

    return pl.DataFrame(list(map(_with_all_digits, load("string"), load("float"))))


def _with_all_digits(text: pl.Series, values: pl.Series) -> pl.Series:
    """fastexcel rounds a number when it writes it as text, and gives a date the time 00:00:00."""
    rounded = (text.cast(pl.Float64, strict=False) != values).fill_null(False)
    return values.cast(pl.String).zip_with(rounded, text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}"))
