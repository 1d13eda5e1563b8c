"""JSON Lines, or a JSON array of records. polars' own reader refuses NaN, and keys that mix lists, flags or numbers."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import polars as pl

from margrave.tables.columns.frames import check_width, flattened, matched_names, record_columns
from margrave.tables.reading.layout import Request
from margrave.tables.reading.text import text_blocks

_COMMENT = re.compile(r"\n[ \t]*(?:```|//|#).*")
_DTYPES = {"bool": pl.Boolean, "int": pl.Int64, "float": pl.Float64, "float int": pl.Float64}


def read_json(stream: IO[bytes], request: Request) -> Iterator[pl.DataFrame]:
    """The first of two passes finds every key and its types, so that all batches have the same columns."""
    types: dict[str, set[type]] = defaultdict(set)
    item_types: dict[str, set[type]] = defaultdict(set)
    for records in _batches(stream, request):
        for name, cells in _columns(records).items():
            types[name].update(map(type, cells))
            if list in types[name]:
                item_types[name].update(map(type, chain.from_iterable(c for c in cells if isinstance(c, list))))
        check_width(len(types))
    # Writers leave out a key that has no value, so a few records to score may all lack it.
    if present := matched_names(request.needed, list(types)):
        absent = [name for name in request.needed if name not in present]
        request.notes.count("Read {} key(s) that no record has as missing.", len(absent))
        types |= {name: set() for name in absent}
    parents = {name[:dot] for name in types for dot, mark in enumerate(name) if mark == "."}
    nested = {name for name in parents & types.keys() if types[name] <= {type(None)}}
    for records in _batches(stream, request):
        columns, gaps = _columns(records), [None] * len(records)
        names = (name for name in types if name not in nested)
        yield pl.DataFrame({name: _series(columns.get(name, gaps), types[name], item_types[name]) for name in names})


def _batches(stream: IO[bytes], request: Request) -> Iterator[list[dict[str, Any]]]:
    line, blocks = 0, (_COMMENT.sub("\n", "\n" + block)[1:] for block in text_blocks(stream, request))
    for block in blocks:
        is_array = block.lstrip().startswith("[")
        text = "\n".join([block, *blocks]) if is_array else "[" + re.sub(r"\}(?=[ \t]*\n\s*\{)", "},", block) + "]"
        try:  # An integer too long for 64 bits keeps its digits as text.
            records = json.loads(text, parse_int=lambda digits: int(digits) if len(digits) < 19 else digits)
        except json.JSONDecodeError as error:
            raise ValueError(f"{error.msg.removesuffix(' at')} in line {line + error.lineno:,}") from error
        if not all(isinstance(record, dict) for record in records):
            raise ValueError("each record must be an object, with a key for each column")
        line += block.count("\n") + 1
        yield records


def _columns(records: list[dict[str, Any]]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for name, cells in flattened(record_columns(records)):
        if columns.setdefault(name, cells) is not cells:
            raise ValueError(f"{name!r} is both a key and the path to a nested one")
    return columns


def _series(cells: list[Any], types: set[type], item_types: set[type]) -> pl.Series:
    """Values that share no type become text, as JSON spells them."""
    is_list = types - {type(None)} == {list}
    kinds = (item_types if is_list else types) - {type(None)}
    dtype = _DTYPES.get(" ".join(sorted(kind.__name__ for kind in kinds)), pl.String)
    if dtype is pl.String and kinds - {str}:
        cells = [cell and list(map(_text, cell)) for cell in cells] if is_list else list(map(_text, cells))
    return pl.Series(cells, dtype=pl.List(dtype) if is_list else dtype, strict=False)


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
