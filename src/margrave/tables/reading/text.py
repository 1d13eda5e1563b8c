"""A stream of bytes as blocks of lines."""

import io
import re
from collections.abc import Iterator
from typing import IO

from margrave.errors import InputError
from margrave.tables.reading.layout import Request
from margrave.tables.reading.rows import with_last
from margrave.tables.reading.source import line_blocks, peek

_SAMPLE_BYTES = 1 << 23
_SPREADSHEET_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_BYTES_WITHIN_CHARACTERS = bytes(range(0x30, 0x100))


def text_blocks(stream: IO[bytes], request: Request) -> Iterator[str]:
    """Lines joined by \\n, without the last line end."""
    encoding = request.options.encoding or _encoding_of(stream, request.name)
    if encoding != "utf-8":
        request.notes.add(f"Read as {encoding} text.")
    try:
        with io.TextIOWrapper(stream, encoding, newline="") as text:
            for block, last in with_last(line_blocks(text, request.name)):
                lines = _with_plain_line_ends(block.removeprefix("\ufeff"))
                yield (lines.removesuffix("\x1a") if last else lines).removesuffix("\n")
    except LookupError as error:
        raise InputError(f"There is no text encoding called {encoding!r}. Try utf-8, gbk or cp1252.") from error
    except UnicodeError as error:
        raise InputError(
            f"{request.name} is not {encoding} text throughout. Name its encoding with --encoding."
        ) from error


def _with_plain_line_ends(text: str) -> str:
    """A CSV file that was written in text mode on Windows has two returns before each line feed."""
    return re.sub("\r+\n?" if "\r\r\n" in text else "\r\n?", "\n", text) if "\r" in text else text


def _encoding_of(stream: IO[bytes], name: str) -> str:
    from charset_normalizer import from_bytes

    sample = peek(stream, _SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:  # Half a character at its end would rule out the true encoding.
        sample = sample.rstrip(_BYTES_WITHIN_CHARACTERS)
        sample += bytes(len(sample) % 2)
    # A table is no prose: its few words are judged in one long stretch, and no candidate is dropped as untidy.
    matches = from_bytes(
        sample,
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
