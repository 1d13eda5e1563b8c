"""Formats whose columns have names and types of their own: Parquet, Arrow, Stata, SPSS, SAS and ARFF."""

import re
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from typing import IO, Any

import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.frames import check_width
from margrave.tables.reading.layout import Request
from margrave.tables.reading.text import text_blocks

_CELLS_A_BATCH = 4_000_000
_QUOTED = r"""'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute[ \t]+({_QUOTED}|[^\s{{]+)[ \t]*(\{{.*|\w+)(.*)")
_ARFF_TYPES = {"date": "string", "integer": "numeric"}
_JAVA_DATE_PARTS = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "'T'": "T"}


def read_columnar(read: Any, stream: IO[bytes], request: Request) -> Iterator[pl.DataFrame]:
    # polars would bypass a decompressor, and read the packed file beneath it.
    scan = read(stream if isinstance(stream, BufferedReader) else stream.read()).lazy()
    rows_a_batch = _CELLS_A_BATCH // max(8, len(scan.collect_schema()))
    for start in range(0, scan.select(pl.len()).collect().item(), rows_a_batch):
        yield scan.slice(start, rows_a_batch).collect()


def read_statistical(reader: str, stream: IO[bytes], request: Request) -> Iterator[pl.DataFrame]:
    try:
        import pyreadstat
    except ImportError as error:
        raise InputError(f"Reading {request.name} needs pyreadstat: pip install 'margrave[stats]'") from error

    def read(**options: bool) -> Any:
        stream.seek(0)
        return getattr(pyreadstat, reader)(stream, encoding=request.options.encoding, output_format="polars", **options)

    frame, metadata = read()
    if reader != "read_xport":  # which cannot tell a code from an empty cell
        codes = sum(frame.null_count().row(0)) - sum(read(user_missing=True)[0].null_count().row(0))
        request.notes.count("Read {} declared missing code(s) as missing.", codes)
    for name, labels in metadata.variable_value_labels.items():
        cells, values = frame[name], frame[name].drop_nulls().unique().to_list()
        # A few rows to score cannot show whether a column is a quantity, so training decides.
        known = request.like if request.like and name in request.like.names else None
        if name not in known.quantities if known else 2 * len(labels.keys() & values) > len(values):
            levels = [labels.get(value) or str(value).removesuffix(".0") for value in values]
            frame = frame.with_columns(cells.replace_strict(values, levels, default=None).cast(pl.Categorical))
    yield frame


def read_arff(stream: IO[bytes], request: Request) -> Iterator[pl.DataFrame]:
    """liac-arff knows no dates, ranges or comments within a line, and truncates what is declared an integer."""
    import arff

    text = re.sub(rf"({_QUOTED})|(?<!\S)%.*", r"\1", "\n".join(text_blocks(stream, request)))
    declared = _ATTRIBUTE.findall(text)
    check_width(len(declared))
    text = _ATTRIBUTE.sub(lambda found: f"@attribute {found[1]} {_ARFF_TYPES.get(found[2].lower(), found[2])}", text)
    try:
        content = arff.load(re.sub("(?i)@relation.*", "@relation table", text, count=1).split("\n"))
    except arff.ArffException as error:  # Its own wording fails on a row that holds a % sign.
        raise ValueError(error.message.replace("%d", str(error.line))) from error
    columns = []
    for (name, kind), (_, word, rest), *values in zip(content["attributes"], declared, *content["data"], strict=True):
        dtype = pl.Categorical if isinstance(kind, list) else pl.String if kind == "STRING" else pl.Float64
        cells = pl.Series(name, values, dtype)
        if word.lower() == "date":
            spelling = pl.Series([rest.strip(" \t\"'") or "yyyy-MM-ddTHH:mm:ss"]).str.replace_many(_JAVA_DATE_PARTS)[0]
            with suppress(pl.exceptions.PolarsError):  # Any other spelling is read as in a text file.
                cells = cells.str.strptime(pl.Datetime if "%H" in spelling else pl.Date, spelling)
        columns.append(cells)
    yield pl.DataFrame(columns)
