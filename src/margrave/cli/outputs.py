"""Where results may be written, and writing them all or not at all."""

import glob
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from margrave.errors import InputError
from margrave.formats.atomic import atomic_write

if TYPE_CHECKING:
    from margrave.tables.result import Result

STANDARD_STREAM = "-"
_NOT_CSV = (".xlsx", ".xls", ".parquet", ".json", ".zip", ".xz", ".bz2", ".zst")


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Fails before the work rather than after it."""
    paths = [path for path in outputs if path is not None]
    sources = [os.stat(found) for source in inputs if source is not None for found in _files_of(source)]
    for position, path in enumerate(paths):
        target = Path(path).resolve()
        if path == STANDARD_STREAM:
            raise InputError("This output needs a file name, as standard output shows the result.")
        if target.is_dir() or not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: {'it is a folder' if target.is_dir() else 'no such folder'}.")
        if target.is_file() and any(os.path.samestat(target.stat(), source) for source in sources):
            raise InputError(f"Cannot write {path}: it is an input. Choose another name.")
        if target.is_file() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only.")
        if any(target == Path(other).resolve() for other in paths[:position]):
            raise InputError(f"Cannot write two outputs to {path}.")


def write_together(writers: Mapping[str | None, Callable[[BinaryIO], Any]]) -> None:
    """No file is replaced until all are written. A writer without a path is not run."""
    with ExitStack() as drafts:
        for path, write in writers.items():
            if path is not None:
                stream = drafts.enter_context(atomic_write(path))
                write(stream)
                stream.flush()


@contextmanager
def output_stream(path: str | None) -> Iterator[BinaryIO]:
    """A file that appears only when complete, compressed if its name ends in .gz; or standard output."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with atomic_write(path) as stream:
        if path.lower().endswith(".gz"):
            import gzip

            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=stream) as packed:
                yield packed  # type: ignore[misc]
        else:
            yield stream


def report_bytes(result: "Result") -> bytes:
    from margrave.report.html import html_report

    return html_report(result).encode(errors="backslashreplace")


def csv_separator(path: str | None) -> str:
    name = (path or "").lower().removesuffix(".gz")
    if name.endswith(_NOT_CSV):
        raise InputError(f"Cannot write {path}: tables are written as .csv or .tsv, with or without .gz.")
    return "\t" if name.endswith(".tsv") else ","


def _files_of(source: str) -> list[Any]:
    if source == STANDARD_STREAM:
        return [0]  # It may be redirected from a file.
    return [
        path
        for path in ([source] if os.path.exists(source) else glob.glob(source, recursive=True))
        if os.path.exists(path)
    ]
