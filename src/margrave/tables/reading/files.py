"""Tables from files of any supported format: whole, or a batch at a time."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO

import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.frames import positional_name
from margrave.tables.columns.spelling import DECIMAL_MARKS, UNMARKED, Spellings, find_spellings, respelled
from margrave.tables.reading.delimited import read_delimited
from margrave.tables.reading.layout import Heading, Layout, ReadOptions, Request, Table
from margrave.tables.reading.names import unnamed
from margrave.tables.reading.parquet import is_parquet, read_parquet
from margrave.tables.reading.rows import only_data
from margrave.tables.reading.source import FilePath, check_size, opened, peek, shown
from margrave.tables.reading.workbook import read_workbook
from margrave.wording import counted, listed

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SPELLING_NOTES = {",": "decimal commas", "dmy": "dates with the day first", "mdy": "dates with the month first"}


def read_table(
    source: FilePath, options: ReadOptions | None = None, like: Layout | None = None, optional: Iterable[str] = ()
) -> Table:
    """The whole file. A file to score is read `like` the training file, but may lack the `optional` columns."""
    request = Request(shown(source), options or ReadOptions(), like, tuple(optional))
    frames, size = [], 0
    for frame, layout in _frames(source, request):  # noqa: B007
        frames.append(frame)
        size += int(frame.estimated_size())
        check_size(size, request.name)
    frame = pl.concat(frames)
    if like is None:
        frame = _without_unused_last_columns(frame)
    return _table(frame, replace(layout, names=tuple(frame.columns)), like, request)


def read_batches(
    source: FilePath, options: ReadOptions | None = None, like: Layout | None = None, optional: Iterable[str] = ()
) -> Iterator[Table]:
    """The rows of `read_table`, in bounded memory. Each batch's notes cover the file so far."""
    request = Request(shown(source), options or ReadOptions(), like, tuple(optional))
    earlier: Layout | None = None
    for frame, layout in _frames(source, request):
        table = _table(frame, layout, earlier or like, request)
        if earlier is not None:
            _check_same_date_order(earlier.spellings, table.layout.spellings, request.name)
        earlier = table.layout
        yield table


@dataclass(frozen=True)
class Partition:
    """One of the files that make up a table."""

    path: str

    def batches(
        self, options: ReadOptions | None = None, like: Layout | None = None, optional: Iterable[str] = ()
    ) -> Iterator[Table]:
        """Yields nothing if the file has no rows."""
        try:
            yield from read_batches(self.path, options, like, optional)
        except _NoRows:
            return


def partitions(pattern: str) -> list[Partition]:
    paths = [pattern] if os.path.isfile(pattern) else sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
    if not paths:
        raise InputError(f"No file matches {pattern}.")
    return [Partition(os.path.abspath(path)) for path in paths if os.path.getsize(path)]


class _NoRows(InputError):
    pass


def _frames(source: FilePath, request: Request) -> Iterator[tuple[pl.DataFrame, Layout]]:
    """At least one frame, and no empty one."""
    with opened(source) as stream:
        heading, separator, frames = _contents(stream, request)
        layout, found = Layout(heading.names, heading.header is not None, separator), False
        for frame in frames:
            if frame.height:
                found = True
                yield frame, layout
    if not found:
        raise _NoRows(f"{request.name} has a header but no rows. If its one row is data, give --no-header.")


def _contents(stream: IO[bytes], request: Request) -> tuple[Heading, str | None, Iterator[pl.DataFrame]]:
    """The heading, the separator if the file is text, and the rows of data."""
    start, separator = peek(stream), None
    if is_parquet(start):
        heading, frames = read_parquet(stream, request)
        return heading, None, frames
    request.notes.count("Skipped the first {} row(s), as asked.", request.options.skip_rows or 0)
    if start.startswith(_WORKBOOK_MAGIC):
        heading, sheet = read_workbook(stream.read(), request)
        frames = iter([sheet])
    else:
        heading, separator, frames = read_delimited(stream, request)
    return heading, separator, only_data(frames, heading.header, request.notes)


def _without_unused_last_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """A separator at the end of each row makes a column with no name and no cells."""
    width = frame.width
    while width > 1 and (last := frame.to_series(width - 1)).null_count() == frame.height:
        if last.name not in (positional_name(width - 1), unnamed(width - 1)):
            break
        width -= 1
    return frame[:, :width]


def _table(frame: pl.DataFrame, layout: Layout, like: Layout | None, request: Request) -> Table:
    # Semicolons usually, but not always, go with decimal commas. A file that differs there may differ in its mark.
    semicolons, options = layout.separator == ";", request.options
    known = like.spellings if like else None
    if known and like and semicolons != (like.separator == ";"):
        known = {name: UNMARKED if spelling in DECIMAL_MARKS else spelling for name, spelling in known.items()}
    spellings = find_spellings(frame, known, decimal=options.decimal, dates=options.dates, assume_points=not semicolons)
    standard = respelled(frame, spellings)
    for spelling, what in _SPELLING_NOTES.items():
        names = [name for name, found in spellings.items() if found == spelling]
        changed = sum((standard[name] != frame[name]).sum() for name in names)
        request.notes.count(f"Read {{}} cell(s) as {what}.", changed)
    typed = {
        name: UNMARKED if dtype.is_numeric() else "ymd"
        for name, dtype in frame.schema.items()
        if dtype.is_numeric() or dtype in (pl.Date, pl.Datetime)
    }
    return Table(standard, frame, replace(layout, spellings=typed | spellings), request.notes.lines())


def _check_same_date_order(before: Spellings, now: Spellings, file: str) -> None:
    changed = [name for name in before if {before[name], now.get(name)} == {"dmy", "mdy"}]
    if changed:
        raise InputError(
            f"Part of the way through {file}, {counted(len(changed), 'column')} changed the order of day and month: "
            f"{listed(changed)}. Give --dates dmy or --dates mdy."
        )
