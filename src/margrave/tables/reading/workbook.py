"""A sheet of a workbook as a frame of text."""

import io
import re
import zipfile
from contextlib import suppress
from functools import reduce
from typing import Any

import polars as pl

from margrave.errors import InputError
from margrave.tables.reading.header import HEAD_ROWS, find_heading
from margrave.tables.reading.layout import Heading, Request
from margrave.tables.reading.source import damage_named
from margrave.wording import listed

MAX_SHEET_CELLS = 200_000_000
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})([0-9]{1,9})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,9})"[^<>/]*>')


def read_workbook(content: bytes, request: Request) -> tuple[Heading, pl.DataFrame]:
    import fastexcel

    if _has_far_cell(content):
        raise InputError(
            f"A sheet of {request.name} spans more than the limit of {MAX_SHEET_CELLS:,} cells. "
            "Delete any stray cell far from the table."
        )
    with damage_named(request.name, "a workbook"):
        grid = _chosen_sheet(fastexcel.read_excel(content), request)
    heading = find_heading([[(cell or "").strip() for cell in row] for row in grid.head(HEAD_ROWS).rows()], request)
    body = grid[heading.first_row :]
    empty = body.select(pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")).to_series()
    request.notes.count("Skipped {} empty row(s).", empty.sum())
    body = body.filter(~empty)
    body.columns = list(heading.names)
    return heading, body


def _has_far_cell(content: bytes) -> bool:
    """fastexcel makes room for every cell up to the farthest, and aborts the process if it cannot."""
    # Damage, and the older format that is no zip, are left to fastexcel.
    with suppress(zipfile.BadZipFile, ValueError, RuntimeError), zipfile.ZipFile(io.BytesIO(content)) as book:
        for part in (part for part in book.namelist() if part.startswith("xl/worksheets/")):
            with book.open(part) as sheet:
                start = sheet.read(1 << 12)
                # The extent that a sheet declares includes cells that are only formatted.
                if _is_too_far(_LAST_CELL, start) and _is_too_far(_FILLED_CELL, start + sheet.read()):
                    return True
    return False


def _is_too_far(cell: re.Pattern[bytes], xml: bytes) -> bool:
    rows = columns = 0
    for found in cell.finditer(xml):
        column = reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, found[1], 0)
        rows, columns = max(rows, int(found[2])), max(columns, column)
    return rows * columns > MAX_SHEET_CELLS


def _chosen_sheet(book: Any, request: Request) -> pl.DataFrame:
    """The sheet that was asked for, or else the longest that is visible."""
    names, wanted = book.sheet_names, request.options.sheet
    choices = {str(position): name for position, name in enumerate(names, 1)} | {name: name for name in names}
    if (name := choices.get("1" if wanted is None else wanted)) is None:
        raise InputError(f"{request.name} has no sheet {wanted or 1!r}. Its sheets are {listed(names)}.")
    if wanted is None and len(names) > 1:
        sheets = (book.load_sheet(name, header_row=None) for name in names)
        name = max(sheets, key=lambda sheet: (sheet.visible == "visible", sheet.height)).name
        request.notes.add(f"Read sheet {name!r}, the longest visible one of {len(names)}. Choose another with --sheet.")

    def load(dtype: str) -> pl.DataFrame:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        return pl.DataFrame(sheet)[request.options.skip_rows or 0 :]

    return pl.DataFrame(list(map(_with_all_digits, load("string"), load("float"), strict=True)))


def _with_all_digits(text: pl.Series, values: pl.Series) -> pl.Series:
    """fastexcel rounds a number when it writes it as text, and gives a date a time, and a time a date."""
    rounded = (text.cast(pl.Float64, strict=False) != values).fill_null(False)
    text = text.str.strip_prefix("1899-12-31 ").str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
    return values.cast(pl.String).zip_with(rounded, text)
