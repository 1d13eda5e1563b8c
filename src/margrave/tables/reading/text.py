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
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]
# A few characters may be valid in two encodings. An answer is refused if all of them look more like the other.
_DOUBTFUL = {
    "cp1252": rb"[\x81-\xfe]{2}(?![a-z])",
    "gb18030": rb"[\x80-\xff]{2}[a-z]",
    "utf-8": rb"(?<![A-Za-z])(?:[\xce\xcf].)?[\xc4-\xcd\xd2-\xd6\xda-\xdf][\xa1-\xbf](?![A-Za-z])",
}


def unknown_format(name: str) -> InputError:
    return InputError(
        f"{name} is not a format that Margrave reads. It reads CSV, TSV, xlsx, Parquet, Feather and Arrow, "
        "JSON Lines, Stata, SPSS, SAS, ARFF and LIBSVM text."
    )


def encoding_of(stream: IO[bytes], name: str) -> str:
    sample = peek(stream, _SAMPLE_BYTES + 1)
    if sample.isascii() and b"\0" not in sample:  # chardet takes a tenth of a second to load.
        return "utf-8"
    import chardet

    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    encoding = found["encoding"] or ""
    if not encoding and b"\0" in sample.rstrip(b"\0"):
        raise unknown_format(name)
    if encoding in _DOUBTFUL and re.fullmatch(rb"(?:[\0-\x7f]*+%s)++[\0-\x7f]*+.?" % _DOUBTFUL[encoding], sample):
        raise InputError(f"{name} could be in several encodings. Give --encoding gbk, cp1252 or utf-8.")
    return "utf-8" if encoding in ("", "ascii", "utf-8-sig") else encoding


def text_blocks(stream: IO[bytes], request: Request) -> Iterator[str]:
    """From the start of the stream: lines joined by \\n, without the last line end."""
    stream.seek(0)
    if (encoding := request.options.encoding or "utf-8") != "utf-8":
        request.notes.add(f"Read as {encoding} text.")
    try:
        text = io.TextIOWrapper(stream, encoding, newline="")
        for block, last in with_last(line_blocks(text, request.name)):
            block = block.replace("\ufeff", "")
            if "\r" in block:  # A CSV file that was written in text mode on Windows has two returns before a line feed.
                block = re.sub("\r+\n?" if "\r\r\n" in block else "\r\n?", "\n", block)
            yield (block.removesuffix("\x1a") if last else block).removesuffix("\n")
        text.detach()
    except LookupError as error:
        raise InputError(f"There is no text encoding called {encoding!r}. Try utf-8, gbk or cp1252.") from error
    except UnicodeError as error:
        raise InputError(f"{request.name} is not {encoding} text throughout. Name its --encoding.") from error
