"""Tables from files of any supported format: whole, or a batch at a time."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from io import BufferedReader
from typing import IO

import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.frames import check_width, positional_name
from margrave.tables.columns.spelling import DECIMAL_MARKS, UNMARKED, Spellings, find_spellings, respelled
from margrave.tables.reading.delimited import read_delimited
from margrave.tables.reading.header import Heading, own_names, unnamed
from margrave.tables.reading.layout import Layout, ReadOptions, Request, Table
from margrave.tables.reading.rows import with_last, without_note_rows, without_repeated_header, without_totals
from margrave.tables.reading.source import FilePath, check_size, opened, peek, shown
from margrave.tables.reading.workbook import read_workbook
from margrave.wording import counted, listed

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CELLS_A_BATCH = 4_000_000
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

    def batches(self, options: ReadOptions | None = None, like: Layout | None = None) -> Iterator[Table]:
        """Yields nothing if the file has no rows."""
        try:
            yield from read_batches(self.path, options, like)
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
        start, separator = peek(stream), None
        if is_parquet := start.startswith(b"PAR1") and not start[4:5].isalnum() and start[4:5] not in b",;\t|_ ":
            heading, frames = _read_parquet(stream, request)
        elif start.startswith(_WORKBOOK_MAGIC):
            heading, sheet = read_workbook(stream.read(), request)
            frames = iter([sheet])
        else:
            heading, separator, frames = read_delimited(stream, request)
        layout, found = Layout(heading.names, heading.header is not None, separator), False
        for frame, last in with_last(frame for frame in frames if frame.height):
            if not is_parquet:
                frame = without_repeated_header(frame, heading.header, request.notes)
                frame = without_totals(without_note_rows(frame, request.notes), request.notes) if last else frame
            if frame.height:
                found = True
                yield frame, layout
    if not found:
        raise _NoRows(f"{request.name} has a header but no rows. If its one row is data, give --no-header.")


def _read_parquet(stream: IO[bytes], request: Request) -> tuple[Heading, Iterator[pl.DataFrame]]:
    def damaged(error: BaseException) -> InputError:
        return InputError(f"Cannot read {request.name} as Parquet: {str(error).partition(chr(10))[0]}.")

    def frames() -> Iterator[pl.DataFrame]:
        try:
            for start in range(0, rows, rows_a_batch):
                frame = scan.slice(start, rows_a_batch).collect()
                frame.columns = list(names)
                yield frame
        except failures as error:
            raise damaged(error) from error

    failures = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
    try:
        # polars would bypass a decompressor, and read the packed file beneath it.
        scan = pl.scan_parquet(stream if isinstance(stream, BufferedReader) else stream.read())
        header, rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    except failures as error:
        raise damaged(error) from error
    check_width(len(header))
    names, rows_a_batch = own_names(header, request), _CELLS_A_BATCH // max(8, len(header))
    return Heading(names, header, 0), frames()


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
