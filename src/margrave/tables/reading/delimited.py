"""CSV, TSV and their kin as frames of text."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO

import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.frames import name_key
from margrave.tables.reading.header import HEAD_ROWS, find_heading, own_names, unnamed
from margrave.tables.reading.layout import Heading, Request, Row
from margrave.tables.reading.records import WRAPPED, Dialect
from margrave.tables.reading.rows import with_last, without_end_notes
from margrave.tables.reading.text import text_blocks
from margrave.wording import counted

# Where two fit, the first wins: a comma is the likeliest to be part of a cell.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_ONE_COLUMN = "\x1f"
_HEAD_CHARACTERS = 1 << 20
_LINES_TO_TRUST = 10


def read_delimited(stream: IO[bytes], request: Request) -> tuple[Heading, str, Iterator[pl.DataFrame]]:
    """The heading, the separator, and the rows a block at a time."""
    blocks = text_blocks(stream, request)
    first = next(blocks, "")
    skipped = request.options.skip_rows or 0
    first = first.split("\n", skipped)[-1] if skipped <= first.count("\n") else ""
    separator = request.options.separator
    if declared := re.match(r'"?sep=([\t -!#-~])"?[,;\t]*\n', first):
        first, skipped, separator = first[declared.end() :], skipped + 1, separator or declared[1]
    quotes = request.options.quotes is not False
    dialect = Dialect(separator or _find_separator(first, quotes, request), quotes)
    if dialect.separator in _SEPARATORS and dialect.separator not in ",\t":
        request.notes.add(f"Fields are separated by {_SEPARATORS[dialect.separator]}.")

    batches = _records(chain([first], blocks), dialect, skipped + 1, request)
    head = next(batches)
    rows = [[cell.strip() for cell in dialect.fields(record)] for record in head["text"].head(HEAD_ROWS)]
    heading = find_heading(rows, request)
    # Between commas, a field too many is more often a decimal comma. R would have quoted a row name.
    if dialect.separator != "," or head["text"].str.starts_with('"').all():
        heading = _with_row_names(heading, rows[heading.first_row :], request)
    body = with_last(chain([head[heading.first_row :]], batches))
    return heading, dialect.separator, (_split(records, dialect, heading, request, last) for records, last in body)


def _with_row_names(heading: Heading, data: list[Row], request: Request) -> Heading:
    """R's write.table starts each row with a name of its own, and gives that column no place in the header."""
    if heading.header is None or {len(row) for row in data if any(row)} != {len(heading.header) + 1}:
        return heading
    row_names = [row[0] for row in data if any(row)]
    if len(set(row_names)) < len(row_names) or not any(row[-1] for row in data):
        return heading
    request.notes.add(f"The header has no name for the first column, so it is called {unnamed(0)}.")
    return Heading(own_names(["", *heading.names], request), ["", *heading.header], heading.first_row)


def _find_separator(text: str, quotes: bool, request: Request) -> str:
    """The one that splits the most records into the same number of fields."""
    size = max(_HEAD_CHARACTERS, text.find("\n", _HEAD_CHARACTERS))
    lines = [line for line in text[:size].split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]
    if not lines:
        return ","
    # A lone column of text may be full of commas and spaces.
    lone = len(request.needed) == 1
    if lone:
        name, first = name_key(request.needed[0]), name_key(lines[0].strip('" '))
        if first == name or (re.match(WRAPPED, lines[0][:9999]) and name not in re.split(r'["\t;|,] ?', first)):
            return _ONE_COLUMN
    head = "\n".join(lines)
    shares = {separator: _agreement(head, Dialect(separator, quotes)) for separator in _SEPARATORS if separator in head}
    spaces = shares.pop(" ", 0)
    best = max(shares, key=shares.__getitem__, default=_ONE_COLUMN)
    if lone and request.like and not request.like.header and request.like.separator != " ":
        no_accident = best == request.like.separator or len(lines) >= _LINES_TO_TRUST
        return best if shares.get(best, 0) > 0.9 and no_accident else _ONE_COLUMN
    return " " if spaces > 0.9 and shares.get(best, 0) < 0.5 else best


def _agreement(head: str, dialect: Dialect) -> float:
    records = dialect.records(head, final=True).frame["text"]
    widths = dialect.field_counts(records)
    least = widths - dialect.spare_fields(records)
    return max((((least <= n) & (widths >= n)).sum() for n in set(widths) - {1}), default=0) / len(records)


def _records(blocks: Iterator[str], dialect: Dialect, line: int, request: Request) -> Iterator[pl.DataFrame]:
    rest = ""
    for block, last in with_last(blocks):
        records = dialect.records(rest + block, final=last)
        request.notes.count("Kept the stray quotes in {} row(s) as text.", records.stray_quotes)
        if records.lines:
            yield records.frame.with_columns(pl.col("line") + line)
        rest, line = records.rest, line + records.lines


def _split(records: pl.DataFrame, dialect: Dialect, heading: Heading, request: Request, last: bool) -> pl.DataFrame:
    width, separator = len(heading.names), dialect.separator
    blank = records["text"].str.strip_chars(f' \t\0{separator}"' if dialect.quotes else f" \t\0{separator}") == ""
    request.notes.count("Skipped {} empty row(s).", blank.sum())
    records = records.filter(~blank)
    records = records.with_columns(fields=dialect.field_counts(records["text"]))
    if last:
        records = without_end_notes(records, width, request.notes)
    spare = records.filter(pl.col("fields") > width)
    request.notes.count("Ignored a spare separator at the end of {} row(s).", spare.height)
    if spare.height and (long := spare.filter(spare["fields"] - dialect.spare_fields(spare["text"]) > width)).height:
        raise InputError(
            f"Line {long['line'][0]:,} of {request.name} has {long['fields'][0]:,} fields, but the table has "
            f"{counted(width, 'column')}. Put quotes around a cell that holds {separator!r}, "
            "or give --separator or --skip-rows."
        )
    request.notes.count("Filled {} short row(s) with missing values.", (records["fields"] < width).sum())
    if records.is_empty():
        return pl.DataFrame()
    # An empty first row fixes the width, which polars would take from the first record.
    content = f"{separator * (width - 1)}\n{records['text'].str.join(chr(10)).item()}\n".encode()
    read = partial(pl.read_csv, has_header=False, infer_schema=False, truncate_ragged_lines=True)
    frame = read(content, separator=separator, quote_char='"' if dialect.quotes else None)
    frame.columns = list(heading.names)
    return frame[1:]
