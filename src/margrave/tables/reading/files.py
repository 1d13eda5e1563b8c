"""Tables from files of any supported format: whole, or a batch at a time."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import IO, Any

import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.frames import as_frame, check_width, positional_name
from margrave.tables.reading.delimited import read_delimited
from margrave.tables.reading.header import own_names, unnamed
from margrave.tables.reading.layout import Heading, Layout, ReadOptions, Request, Table
from margrave.tables.reading.objects import read_json
from margrave.tables.reading.rows import only_data
from margrave.tables.reading.source import FilePath, check_size, damage_named, opened, peek, shown
from margrave.tables.reading.text import encoding_of, unknown_format
from margrave.tables.reading.typed import read_arff, read_columnar, read_statistical
from margrave.tables.reading.workbook import read_workbook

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


def read_table(
    source: FilePath,
    options: ReadOptions | None = None,
    like: Layout | None = None,
    optional: Iterable[str] = (),
    targets: tuple[str, ...] = (),
) -> Table:
    """The whole file. A file to score is read `like` the training file, but may lack the `optional` columns."""
    request = Request(shown(source), options or ReadOptions(), like, tuple(optional), targets)
    frames, size = [], 0
    for frame, layout in _frames(source, request):  # noqa: B007
        frames.append(frame)
        check_size(size := size + int(frame.estimated_size()), request.name)
    frame = pl.concat(frames)
    frame = _without_unused_last_columns(frame) if like is None else frame
    return Table(frame, replace(layout, names=tuple(frame.columns)), request.notes.lines())


def read_batches(
    source: FilePath,
    options: ReadOptions | None = None,
    like: Layout | None = None,
    optional: Iterable[str] = (),
    targets: tuple[str, ...] = (),
    *,
    may_be_empty: bool = False,
) -> Iterator[Table]:
    """The rows of `read_table`, in bounded memory. Each batch's notes cover the file so far."""
    request = Request(shown(source), options or ReadOptions(), like, tuple(optional), targets)
    with suppress(*[_NoRows] * may_be_empty):
        for frame, layout in _frames(source, request):
            yield Table(frame, layout, request.notes.lines())


def partitions(pattern: str) -> list[str]:
    """The files that make up a table."""
    paths = [pattern] if os.path.isfile(pattern) else sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
    if not paths:
        raise InputError(f"No file matches {pattern}.")
    return [os.path.abspath(path) for path in paths if os.path.getsize(path)]


class _NoRows(InputError):
    pass


def _frames(source: FilePath, request: Request) -> Iterator[tuple[pl.DataFrame, Layout]]:
    """At least one frame, and no empty one."""
    with opened(source) as stream:
        heading, separator, frames = _contents(stream, request)
        layout, found = Layout(heading.names, heading.header is not None, separator), False
        for frame in frames:
            if frame.height:
                found, quantities = True, (cells.name for cells in frame if cells.dtype.is_numeric())
                yield frame, replace(layout, quantities=tuple(quantities))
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
            check_width((frame := as_frame(frame)).width)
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
