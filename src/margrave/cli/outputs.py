"""Where results may be written, and writing them all or not at all."""

import glob
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from margrave.atomic import atomic_write
from margrave.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from margrave.tables.result import Result

STANDARD_STREAM = "-"

# A name that promises another format is a slip, and the file that it would replace may be the only copy.
_ENDINGS = {
    "model": (".margrave",),
    "report": (".html", ".htm"),
    "table": (".csv", ".tsv"),
    "export": (".sql", ".onnx"),
    "recipe": (".toml",),
    "nothing": (
        ".xlsx",
        ".xls",
        ".parquet",
        ".pdf",
        ".docx",
        ".jsonl",
        ".feather",
        ".arrow",
        ".arff",
        ".dta",
        ".sav",
        ".sas7bdat",
        ".xpt",
    ),
}
_NOT_CSV = (".json", ".zip", ".xz", ".bz2", ".zst")
_HOW_TO_NAME = {
    "model": "name the model .margrave, and use predict or export for other formats",
    "report": "the report is written as .html",
    "table": "tables are written as .csv or .tsv, with or without .gz",
    "recipe": "the recipe is written as .toml",
    "export": "that name belongs to another kind of file",
}


def check_outputs(inputs: Iterable[str | None], **outputs: str | None) -> None:
    """Fails before the work rather than after it. Each output is given by its kind."""
    sources = [os.stat(found) for source in inputs if source is not None for found in _files_of(source)]
    taken: set[Path] = set()
    for kind, path in outputs.items():
        if path is None:
            continue
        target = Path(path).resolve()
        if path == STANDARD_STREAM:
            raise InputError("This output needs a file name, as standard output shows the result.")
        if target.is_dir() or not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: {'it is a folder' if target.is_dir() else 'no such folder'}.")
        if target.is_file() and any(os.path.samestat(target.stat(), source) for source in sources):
            raise InputError(f"Cannot write {path}: it is an input. Choose another name.")
        if target.is_file() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only.")
        if target in taken:
            raise InputError(f"Cannot write two outputs to {path}.")
        taken.add(target)
        _check_ending(path, kind)


def _check_ending(path: str, kind: str) -> None:
    foreign = tuple(ending for other, endings in _ENDINGS.items() if other != kind for ending in endings)
    if path.lower().removesuffix(".gz").endswith(foreign + (_NOT_CSV if kind == "table" else ())):
        raise InputError(f"Cannot write {path}: {_HOW_TO_NAME[kind]}.")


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
    with atomic_write(path) as stream, _compressed(stream, path) as packed:
        yield packed


def write_table(table: pl.DataFrame, stream: BinaryIO, path: str | None) -> None:
    """In the format that `path` names, for `write_together`."""
    from margrave.report.spreadsheet import write_csv

    with _compressed(stream, path or "") as packed:
        write_csv([table], packed, csv_separator(path))


def _compressed(stream: BinaryIO, path: str) -> Any:
    if not path.lower().endswith(".gz"):
        return nullcontext(stream)
    import gzip

    return gzip.GzipFile("", "wb", compresslevel=3, fileobj=stream)


def report_bytes(result: Result) -> bytes:
    from margrave.report.html import html_report

    return html_report(result).encode(errors="backslashreplace")


def csv_separator(path: str | None) -> str:
    return "\t" if (path or "").lower().removesuffix(".gz").endswith(".tsv") else ","


def _files_of(source: str) -> list[Any]:
    if source == STANDARD_STREAM:
        return [0]  # It may be redirected from a file.
    return [
        path
        for path in ([source] if os.path.exists(source) else glob.glob(source, recursive=True))
        if os.path.exists(path)
    ]
