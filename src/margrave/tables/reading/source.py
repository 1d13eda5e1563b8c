"""A path or standard input as a stream of bytes, unpacked."""

import bz2
import gzip
import lzma
import os
import shutil
import stat
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import IO, Any

from polars.exceptions import PanicException

from margrave.errors import InputError

type FilePath = str | os.PathLike[str]

MAX_LINE_BYTES = 1 << 26
MAX_BYTES_IN_MEMORY = 8 << 30
BLOCK_BYTES = 1 << 23

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open, b"(\xb5/\xfd": zstd.open}
_OPENERS |= {b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DAMAGE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    NotImplementedError,
    UnicodeDecodeError,
)


def shown(source: FilePath) -> str:
    return "standard input" if os.fspath(source) == "-" else os.fspath(source)


@contextmanager
def opened(source: FilePath) -> Iterator[IO[bytes]]:
    """The content, unpacked whatever the file is called. Any failure to read it becomes an InputError."""
    try:
        with ExitStack() as stack:
            piped = (path := os.fspath(source)) == "-" or stat.S_ISFIFO(os.stat(path).st_mode)
            stream = stack.enter_context(open(_copy_of_pipe(path).fileno() if piped else path, "rb", closefd=not piped))
            start = peek(stream)
            for magic, opener in _OPENERS.items():
                if start.startswith(magic):
                    stream = stack.enter_context(opener(stream))
            if start.startswith(b"PK\x03\x04"):
                stream = _unzipped(stream, stack, shown(source))
            yield stream
    except OSError as error:
        raise InputError(f"Cannot read {shown(source)}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise InputError(f"Cannot read {shown(source)}: it is damaged or cut short ({error}).") from error


@contextmanager
def damage_named(name: str, form: str) -> Iterator[None]:
    """Each library has errors of its own for a damaged file."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except (Exception, PanicException) as error:
        reason = str(error).partition("\n")[0][:200].rstrip(".")
        raise InputError(f"Cannot read {name} as {form}: {reason}.") from error


def peek(stream: IO[bytes], size: int = 16) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


@cache
def _copy_of_pipe(path: str) -> IO[bytes]:
    """A pipe can be read only once. The copy is private, and is deleted when the process ends."""
    if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("Nothing is piped to standard input.")
    copy = tempfile.TemporaryFile(prefix="margrave-")  # noqa: SIM115
    with ExitStack() as stack:
        shutil.copyfileobj(sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb")), copy)
    copy.flush()
    return copy


def _unzipped(stream: IO[bytes], stack: ExitStack, name: str) -> Any:
    """The one file in a zip, or the stream itself for a workbook."""
    archive = stack.enter_context(zipfile.ZipFile(stream))
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        check_size(sum(member.file_size for member in archive.infolist()), name)
        stream.seek(0)
        return stream
    members = [member for member in archive.infolist() if os.path.basename(member.filename)[:1] not in ("", ".")]
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members)} files, and must hold one table. Unpack it and name the table.")
    if members[0].flag_bits & 1:
        raise InputError(f"{name} is protected by a password. Unpack it first.")
    return stack.enter_context(archive.open(members[0]))


def check_size(size: int, name: str) -> None:
    if size > MAX_BYTES_IN_MEMORY:
        raise InputError(
            f"{name} unpacks to more than {MAX_BYTES_IN_MEMORY >> 30} GB, the limit for one file in memory. "
            "Split it, and name the parts with a pattern such as 'parts/*.csv'."
        )


def line_blocks[AnyStr: (bytes, str)](stream: IO[AnyStr], name: str) -> Iterator[AnyStr]:
    """Blocks of about BLOCK_BYTES that end at the end of a line."""
    while block := stream.read(BLOCK_BYTES):
        block += (rest := stream.readline(MAX_LINE_BYTES + 1))
        if 4 * len(block) > MAX_LINE_BYTES:  # A character takes up to four bytes.
            lines = (block.encode() if isinstance(block, str) else block).splitlines()
            if max(len(rest), *map(len, lines)) > MAX_LINE_BYTES:
                raise InputError(f"{name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB.")
        yield block
