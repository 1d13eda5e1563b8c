"""A path or standard input as a stream of bytes, unpacked, or as blocks of text."""

import bz2
import codecs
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
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import IO, Any, TypeAlias

from margrave.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]

MAX_LINE_BYTES = 1 << 26
MAX_BYTES_IN_MEMORY = 8 << 30
BLOCK_BYTES = 1 << 23

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open}
_OPENERS |= {b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_SPREADSHEET_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


def shown(source: FilePath) -> str:
    return "standard input" if os.fspath(source) == "-" else os.fspath(source)


@contextmanager
def opened(source: FilePath) -> Iterator[IO[bytes]]:
    """The content, unpacked whatever the file is called. Any failure to read it becomes an InputError."""
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(open(_seekable_path(os.fspath(source)), "rb"))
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


def peek(stream: IO[bytes], size: int = 16) -> bytes:
    start = stream.read(size)
    stream.seek(0)
    return start


def _seekable_path(path: str) -> str:
    return _copy_of_pipe(path).name if path == "-" or stat.S_ISFIFO(os.stat(path).st_mode) else path


@cache
def _copy_of_pipe(path: str) -> IO[bytes]:
    """A pipe can be read only once. The copy is private, and is deleted when the process ends."""
    if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("Nothing is piped to standard input.")
    copy = tempfile.NamedTemporaryFile(prefix="margrave-")  # noqa: SIM115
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
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    members = [member for member in members if not os.path.basename(member.filename).startswith(".")]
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


def line_blocks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """Blocks of about BLOCK_BYTES that end at the end of a line."""
    rest = b""
    while chunk := stream.read(BLOCK_BYTES):
        block = rest + chunk
        # In UTF-16 a line end is two bytes, and the decoder is left to join the halves.
        whole = len(chunk) < BLOCK_BYTES or block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        end = len(block) if whole else block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        rest = block[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"{name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB.")
        if end:
            yield block[:end]
    if rest:
        yield rest


def text_blocks(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[tuple[str, str | None]]:
    """Blocks of text, each with the encoding so far. That is left open for as long as the bytes are ASCII."""
    decoder = None
    try:
        for block in line_blocks(stream, name):
            if encoding is None and block.isascii():
                yield block.decode("ascii"), None
                continue
            encoding = encoding or _encoding_of(block, name)
            decoder = decoder or _decoder(encoding)
            yield decoder.decode(block), encoding
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding} text throughout. Name its encoding with --encoding.") from error


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        b"0000".decode(encoding, "ignore")  # Refuses the codecs that are not for text.
        return codecs.getincrementaldecoder(encoding)()
    except LookupError as error:
        raise InputError(f"There is no text encoding called {encoding!r}. Try utf-8, gbk or cp1252.") from error


def _encoding_of(block: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # A table is no prose: its few words are judged in one long stretch, and no candidate is dropped as untidy.
    matches = from_bytes(
        block,
        steps=1,
        chunk_size=1 << 15,
        threshold=100,
        cp_isolation=_SPREADSHEET_ENCODINGS,
        preemptive_behaviour=False,
    )
    # Valid UTF-8 is hardly ever an accident.
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if best is None:
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16, GBK or Windows-1252. Name its encoding with --encoding."
        )
    return best.encoding.replace("_", "-")
