"""Rows that are not data: repeated headers, totals and notes below the table."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import polars as pl

from margrave.tables.columns.cells import is_missing, numbers
from margrave.tables.reading.layout import Notes, Row

_MOST_END_NOTES = 10
_SKIPPED_NOTES = "Skipped {} line(s) of notes below the table."
_NOTE = re.compile(r"[^\W\d]{2}.*[ :：]|[^\x00-\x7f]{4}")
_TOTAL = re.compile(r"(?i)((grand )?totals?|totale|sum|summe|gesamt|somme|[合总總][计計])\s*[:：]?")


def with_last[Item](items: Iterable[Item]) -> Iterator[tuple[Item, bool]]:
    """Each item, and whether it is the last."""
    end: Any = object()
    return ((item, following is end) for item, following in pairwise(chain(items, [end])))


def only_data(frames: Iterable[pl.DataFrame], header: Row | None, notes: Notes) -> Iterator[pl.DataFrame]:
    for frame, last in with_last(frame for frame in frames if frame.height):
        frame = _without_repeated_header(frame, header, notes)
        yield _without_totals(_without_note_rows(frame, notes), notes) if last else frame


def without_end_notes(records: pl.DataFrame, width: int, notes: Notes) -> pl.DataFrame:
    """Drops last lines such as "Source: ..." that have no separator at all."""
    count = 0
    for text, fields in reversed(records.tail(_MOST_END_NOTES).select("text", "fields").rows()):
        is_note = text.startswith("```") or (width > 2 and _is_note(text))
        if fields > 1 or width == 1 or not is_note or count + 1 == records.height:
            break
        count += 1
    notes.count(_SKIPPED_NOTES, count)
    return records.head(records.height - count)


def _without_note_rows(frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """The same in a spreadsheet, where a note fills the first cell of a row, in a column that holds no such prose."""
    count = 0
    for first, *others in reversed(frame[1:].tail(_MOST_END_NOTES).rows() if frame.width > 2 else []):
        if any(others) or not _is_note(first or ""):
            break
        count += 1
    above = frame.to_series().head(frame.height - count).tail(_MOST_END_NOTES).drop_nulls()
    if not count or 2 * sum(map(_is_note, above)) > len(above):
        return frame
    notes.count(_SKIPPED_NOTES, count)
    return frame.head(-count)


def _is_note(text: str) -> bool:
    """By its start alone, since the search takes quadratic time on a long line without spaces."""
    return bool(_NOTE.search(text[:200]))


def _without_repeated_header(frame: pl.DataFrame, header: Row | None, notes: Notes) -> pl.DataFrame:
    """Files that were joined end to end have one for each part."""
    named = [(cells, name) for cells, name in zip(frame, header or [], strict=False) if name]
    if len(named) < 2 or not (named[1][0].str.strip_chars() == named[1][1]).any():
        return frame
    same = pl.DataFrame([cells.str.strip_chars(" \t\ufeff").eq_missing(name) for cells, name in named])
    repeats = same.select(pl.all_horizontal(pl.all())).to_series()
    notes.count("Skipped {} repeat(s) of the header.", repeats.sum())
    return frame.filter(~repeats)


def _without_totals(frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """Drops a last row that says "Total", as no other does, and otherwise holds only numbers."""
    if frame.height < 2 or not any(_TOTAL.search(cell or "") for cell in frame.row(-1)):
        return frame
    cells = pl.Series(frame.row(-1), dtype=pl.String).str.strip_chars()
    words = (numbers(cells).is_null() & ~is_missing(cells)).arg_true()
    label = cells[words[0]] if len(words) == 1 else ""
    if not _TOTAL.fullmatch(label) or (frame.to_series(words[0]).str.strip_chars() == label).sum() > 1:
        return frame
    notes.add(f"Skipped 1 row of totals, labelled {label!r}.")
    return frame.head(-1)
