"""Tables from files of any supported format: whole, or a batch at a time."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import IO, Any

import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.frames import check_width, positional_name
from margrave.tables.columns.spelling import DECIMAL_MARKS, UNMARKED, Spellings, find_spellings, respelled
from margrave.tables.reading.delimited import read_delimited
from margrave.tables.reading.header import own_names, unnamed
from margrave.tables.reading.layout import Heading, Layout, ReadOptions, Request, Table
from margrave.tables.reading.objects import read_json
from margrave.tables.reading.rows import only_data
from margrave.tables.reading.source import FilePath, check_size, damage_named, opened, peek, shown
from margrave.tables.reading.text import encoding_of, unknown_format
from margrave.tables.reading.typed import read_arff, read_columnar, read_statistical
from margrave.tables.reading.workbook import read_workbook
from margrave.wording import counted, listed

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# How each format starts: as bytes, or as decoded text. A text table may begin with a column named PAR1 too.
_TYPED: dict[Any, tuple[str, Any]] = {
    rb"PAR1[^\w,;\t| ]": ("Parquet", partial(read_columnar, pl.scan_parquet)),
    rb"ARROW1\0": ("Feather", partial(read_columnar, pl.scan_ipc)),
    rb"\xff{4}[\0-\xff]{3}\0": ("an Arrow stream", partial(read_columnar, pl.read_ipc_stream)),
    rb"<stata_dta>|[h-s][\x01\x02]\x01\0": ("Stata", partial(read_statistical, "read_dta")),
    rb"\$FL[23]@": ("SPSS", partial(read_statistical, "read_sav")),
    rb"\0{12}\xc2\xea\x81\x60": ("SAS", partial(read_statistical, "read_sas7bdat")),
    rb"HEADER RECORD\*{7}LIB": ("SAS transport", partial(read_statistical, "read_xport")),
    r'(\s|(```|//|#).*)*+(\[\s*+)?\{\s*+("[^"]*"\s*:|\})': ("JSON", read_json),
    r"(?i)(\s|%.*)*+@relation\s": ("ARFF", read_arff),
}
_OTHER_FORMATS = re.compile(
    r'(?is)\s*+(<(\?xml|!doctype|html|table)|%PDF-|\[\s*["\[]|\{\\rtf)|[^\n]{0,15}\0|.[\x02-\x05]'
)
_SPELLING_NOTES = {",": "decimal commas", "dmy": "dates with the day first", "mdy": "dates with the month first"}


def read_table(
    source: FilePath, options: ReadOptions | None = None, like: Layout | None = None, optional: Iterable[str] = ()
) -> Table:
    """The whole file. A file to score is read `like` the training file, but may lack the `optional` columns."""
    return read_whole(source, Request(shown(source), options or ReadOptions(), like, tuple(optional)))


def read_whole(source: FilePath, request: Request) -> Table:
    frames, size = [], 0
    for frame, layout in _frames(source, request):  # noqa: B007
        frames.append(frame)
        check_size(size := size + int(frame.estimated_size()), request.name)
    frame = pl.concat(frames)
    if request.like is None:
        frame = _without_unused_last_columns(frame)
    return _table(frame, replace(layout, names=tuple(frame.columns)), request.like, request)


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
    start, separator, text = peek(stream, 1 << 20), None, ""
    typed = _typed_format(start)
    if not typed and not start.startswith(_WORKBOOK_MAGIC):
        encoding = request.options.encoding or encoding_of(stream, request.name)
        request = replace(request, options=replace(request.options, encoding=encoding))
        with suppress(LookupError, UnicodeError):  # `text_blocks` words these.
            text = start.decode(encoding, "replace").replace("\ufeff", "").replace("\r", "\n")
    if typed := typed or _typed_format(text):
        frames = _typed_frames(*typed, stream, request)
        first = next(frames, pl.DataFrame())
        return Heading(tuple(first.columns), first.columns, 0), None, chain([first], frames)
    if _OTHER_FORMATS.match(text):
        raise unknown_format(request.name)
    request.notes.count("Skipped the first {} row(s), as asked.", request.options.skip_rows or 0)
    if start.startswith(_WORKBOOK_MAGIC):
        heading, sheet = read_workbook(stream.read(), request)
        frames = iter([sheet])
    else:
        heading, separator, frames = read_delimited(stream, request)
    return heading, separator, only_data(frames, heading.header, request.notes)


def _typed_format(start: Any) -> tuple[str, Any] | None:
    return next((form for mark, form in _TYPED.items() if type(mark) is type(start) and re.match(mark, start)), None)


def _typed_frames(form: str, read: Any, stream: IO[bytes], request: Request) -> Iterator[pl.DataFrame]:
    names: tuple[str, ...] = ()
    with damage_named(request.name, form):
        for frame in read(stream, request):
            check_width(frame.width)
            frame.columns = list(names := names or own_names(frame.columns, request))
            yield frame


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
