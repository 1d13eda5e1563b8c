"""A Parquet file as frames whose columns keep their types."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import IO

import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.frames import check_width
from margrave.tables.reading.layout import Heading, Request
from margrave.tables.reading.names import own_names

_CELLS_A_BATCH = 4_000_000


def is_parquet(start: bytes) -> bool:
    """A text table may begin with a column named PAR1 too."""
    return start.startswith(b"PAR1") and not start[4:5].isalnum() and start[4:5] not in b",;\t|_ "


def read_parquet(stream: IO[bytes], request: Request) -> tuple[Heading, Iterator[pl.DataFrame]]:
    with _damage_named(request.name):
        # polars would bypass a decompressor, and read the packed file beneath it.
        scan = pl.scan_parquet(stream if isinstance(stream, BufferedReader) else stream.read())
        header = scan.collect_schema().names()
    check_width(len(header))
    names = own_names(header, request)
    return Heading(names, header, 0), _batches(scan, names, request.name)


def _batches(scan: pl.LazyFrame, names: tuple[str, ...], file: str) -> Iterator[pl.DataFrame]:
    rows_a_batch = _CELLS_A_BATCH // max(8, len(names))
    with _damage_named(file):
        for start in range(0, scan.select(pl.len()).collect().item(), rows_a_batch):
            frame = scan.slice(start, rows_a_batch).collect()
            frame.columns = list(names)
            yield frame


@contextmanager
def _damage_named(file: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot read {file} as Parquet: {reason}.") from error
