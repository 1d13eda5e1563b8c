"""LIBSVM text: on each line a label, then index:value pairs with indices from 1.

Every space becomes a line end, which makes the text a CSV file of two columns that polars reads on all cores.
"""

import math
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from margrave.arrays import Features, Floats
from margrave.errors import InputError
from margrave.tables.columns.learning import MAX_FEATURES
from margrave.tables.reading.source import Source, check_size, line_blocks, opened, shown

_BYTES_TO_RECOGNISE = 1 << 16
_BOM = b"\xef\xbb\xbf"
_NUMBER = rb"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_COMMENT, _QUERY = re.compile(rb"#[^\n]*"), re.compile(rb"(?<=[ \t])qid:[0-9]+(?!\S)")
_INDENT = re.compile(rb"(?m)^[ \t]+")
_SPACES_TO_LINE_ENDS = bytes.maketrans(b" \t", b"\n\n")


def is_libsvm(source: Source) -> bool:
    """By content: the first line with more than one field is a number, then index:value pairs."""
    with opened(source) as stream:
        start = _COMMENT.sub(b"", stream.read(_BYTES_TO_RECOGNISE).removeprefix(_BOM))
    for fields in map(bytes.split, start.splitlines()):
        if fields and not re.fullmatch(rb"%s(,[0-9]+)*" % _NUMBER, fields[0]):
            return False
        if len(fields) > 1:
            return all(re.fullmatch(rb"([0-9]+|qid):[^:,;]*", field) for field in fields[1:3])
    return False


def read_libsvm(source: Source) -> tuple[Features, Floats]:
    """A CSR matrix as wide as the highest index, and the labels."""
    import scipy.sparse as sp

    batches, size = [], 0
    for matrix, labels in libsvm_batches(source):
        batches.append((matrix, labels))
        size += matrix.data.nbytes + matrix.indices.nbytes + labels.nbytes
        check_size(size, shown(source))
    width = max(matrix.shape[1] for matrix, _ in batches)
    for matrix, _ in batches:
        matrix.resize(matrix.shape[0], width)
    matrices, all_labels = zip(*batches, strict=True)
    return matrices[0] if len(batches) == 1 else sp.vstack(matrices, format="csr"), np.concatenate(all_labels)


def libsvm_batches(source: Source) -> Iterator[tuple[Features, Floats]]:
    """The rows of `read_libsvm` in bounded memory. Each batch is as wide as its own highest index."""
    name, first_line, rows = shown(source), 1, 0
    with opened(source) as stream:
        for block in line_blocks(stream, name):
            text = _bare(block.removeprefix(_BOM) if first_line == 1 else block)
            batch = _parsed(text) or _parsed(_INDENT.sub(b"", text))
            if batch is None:
                raise _first_fault(text, first_line, name)
            matrix, labels, line_ends = batch
            first_line, rows = first_line + line_ends, rows + len(labels)
            if len(labels):
                yield matrix, labels
    if not rows:
        raise InputError(f"{name} has no rows.")


def _bare(text: bytes) -> bytes:
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"#" in text:
        text = _COMMENT.sub(b"", text)
    return _QUERY.sub(b"", text) if b"q" in text else text


def _parsed(text: bytes) -> tuple[Features, Floats, int] | None:
    """The matrix, the labels and the number of line ends, or None if anything is wrong."""
    import scipy.sparse as sp

    # Each label becomes a pair too, with an index of 0. So does an empty line, with no value.
    marked = text.replace(b"\n", b" 0:")
    line_ends = (len(marked) - len(text)) // 2
    tokens = (b"0:" + marked).translate(_SPACES_TO_LINE_ENDS)
    try:
        schema = {"index": pl.Int32, "value": pl.Float64}
        pairs = pl.read_csv(tokens, has_header=False, separator=":", quote_char=None, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    index, value = pl.col("index"), pl.col("value")
    faulty = (index.is_null() & value.is_not_null()) | ((index != 0) & value.is_null()) | ~value.is_finite()
    known = index.is_not_null()
    unlabelled = value.filter(known).is_null().shift(1) & (index.filter(known) != 0)
    checks, kept = pl.collect_all(
        [
            pairs.lazy().select(lines=(index == 0).sum(), faulty=faulty.any() | unlabelled.any()),
            pairs.lazy().drop_nulls("value"),
        ]
    )
    if checks.row(0) != (line_ends + 1, False):
        return None
    indices, values = kept["index"].to_numpy(), kept["value"].to_numpy()
    width = int(indices.max(initial=1))
    if indices.min(initial=0) < 0 or width > MAX_FEATURES:
        return None
    is_entry = indices != 0
    labels = np.flatnonzero(~is_entry)
    entries = len(indices) - len(labels)
    row_starts = np.append(labels - np.arange(len(labels)), entries)
    matrix = sp.csr_matrix((values[is_entry], indices[is_entry] - 1, row_starts), shape=(len(labels), width))
    matrix.sum_duplicates()
    return (matrix, values[labels], line_ends) if matrix.nnz == entries == text.count(b":") else None


def _first_fault(text: bytes, first_line: int, name: str) -> InputError:
    for number, line in enumerate(text.split(b"\n"), first_line):
        if fault := _fault(line.replace(b"\t", b" ").split(b" ")):
            return InputError(f"Line {number:,} of {name}: {fault}.")
    return InputError(f"{name} is not LIBSVM text, from line {first_line:,} on.")


def _fault(fields: list[bytes]) -> str | None:
    label, *pairs = [field for field in fields if field] or [b"0"]
    if not _is_number(label):
        several = ", and several labels a row need a table" if b"," in label else ""
        return f"the line must start with one number as its label, not {_quoted(label)}{several}"
    seen = set()
    for pair in pairs:
        index, colon, value = pair.partition(b":")
        if not colon or not re.fullmatch(rb"[+-]?[0-9]+", index) or not _is_number(value):
            return f"{_quoted(pair)} is not index:value, with a whole index and a finite value"
        if float(index) < 1:
            return f"indices start at 1, but there is {_quoted(pair)} (in scikit-learn, write with zero_based=False)"
        if float(index) > MAX_FEATURES:
            return f"the index in {_quoted(pair)} is past the limit of {MAX_FEATURES:,} features"
        if float(index) in seen:
            return f"index {float(index):.0f} appears twice"
        seen.add(float(index))
    return None


def _is_number(field: bytes) -> bool:
    return bool(re.fullmatch(_NUMBER, field)) and math.isfinite(float(field))


def _quoted(field: bytes) -> str:
    return repr(field[:40].decode(errors="replace"))
