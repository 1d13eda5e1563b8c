"""LIBSVM text: on each line a label, then index:value pairs with indices from 1, or from 0 as scikit-learn writes.

With a space taken for a line end and a colon for a separator, it is a CSV file that polars reads on all cores.
"""

import math
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from margrave.arrays import Features, Floats
from margrave.errors import InputError
from margrave.tables.reading.source import FilePath, check_size, line_blocks, opened, shown
from margrave.tables.terms.encoder import MAX_FEATURES

_BYTES_TO_RECOGNISE = 1 << 16
_BOM = b"\xef\xbb\xbf"
_NUMBER = rb"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_COMMENT, _QUERY = re.compile(rb"#[^\n]*"), re.compile(rb"(?<= )qid:[0-9]+(?!\S)")
_ZERO_BASED = b"# Column indices are zero-based"
_INDENT = re.compile(rb"(?m)^ +")
_PAIR = {"index": pl.Int32, "value": pl.Float64}


def is_libsvm(source: FilePath) -> bool:
    """By content: the first line with more than one field is a number, then index:value pairs."""
    with opened(source) as stream:
        start = _COMMENT.sub(b"", stream.read(_BYTES_TO_RECOGNISE).removeprefix(_BOM))
    for fields in map(bytes.split, start.splitlines()):
        if fields and not re.fullmatch(rb"%s(,[0-9]+)*" % _NUMBER, fields[0]):
            return False
        if len(fields) > 1:
            return all(re.fullmatch(rb"([0-9]+|qid):[^:,;]*", field) for field in fields[1:3])
    return False


def first_index_of(source: FilePath) -> int:
    """0 if the file has an index of 0, or has scikit-learn's comment that says so. Else 1."""
    with opened(source) as stream:
        blocks = line_blocks(stream, shown(source))
        return 0 if any(_ZERO_BASED in block or b" 0:" in _bare(block) for block in blocks) else 1


def read_libsvm(source: FilePath, first_index: int | None = None) -> tuple[Features, Floats, int]:
    """A CSR matrix, the labels, and the index of the first column, which is that of `first_index_of` unless given."""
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
    matrix = matrices[0] if len(batches) == 1 else sp.vstack(matrices, format="csr")
    if first_index is None:
        with opened(source) as stream:
            first_index = int(matrix.indices.all() and _ZERO_BASED not in stream.read(_BYTES_TO_RECOGNISE))
    elif first_index == 1 and not matrix.indices.all():
        raise InputError(f"{shown(source)} has an index of 0, so it cannot be fitted with --first-index 1.")
    return numbered_from(first_index, matrix), np.concatenate(all_labels), first_index


def numbered_from(first_index: int, matrix: Features) -> Features:
    """Takes over a matrix of `libsvm_batches`, and drops the column before the first index."""
    if first_index == 0:
        return matrix
    if not matrix.indices.all():
        return matrix[:, 1:]
    matrix.indices -= 1
    return type(matrix)((matrix.data, matrix.indices, matrix.indptr), shape=(matrix.shape[0], matrix.shape[1] - 1))


def libsvm_batches(source: FilePath) -> Iterator[tuple[Features, Floats]]:
    """The rows in bounded memory, with index k in column k. Each batch is as wide as its own highest index needs."""
    name, first_line, rows = shown(source), 1, 0
    with opened(source) as stream:
        for block in line_blocks(stream, name):
            matrix, labels, line_ends = parse_lines(block.removeprefix(_BOM), first_line, name)
            first_line, rows = first_line + line_ends, rows + len(labels)
            if len(labels):
                yield matrix, labels
    if not rows:
        raise InputError(f"{name} has no rows.")


def parse_lines(lines: bytes, first_line: int, name: str) -> tuple[Features, Floats, int]:
    """The matrix, the labels and the number of line ends. The other arguments place a fault in its message."""
    text = _bare(lines)
    batch = _parsed(text) or _parsed(_INDENT.sub(b"", text))
    if batch is None:
        raise _first_fault(text, first_line, name)
    return batch


def _bare(text: bytes) -> bytes:
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\t" in text:
        text = text.replace(b"\t", b" ")
    if b"#" in text:
        text = _COMMENT.sub(b"", text)
    return _QUERY.sub(b"", text) if b"q" in text else text


def _parsed(text: bytes) -> tuple[Features, Floats, int] | None:
    """None if anything is wrong."""
    import scipy.sparse as sp

    # Each label becomes a pair too, with an index of -1. So does an empty line, with no value.
    marked = text.replace(b"\n", b" -1:")
    line_ends = (len(marked) - len(text)) // 3
    try:
        pairs = pl.read_csv(
            b"-1:" + marked, has_header=False, separator=":", eol_char=" ", quote_char=None, schema=_PAIR
        )
    except pl.exceptions.PolarsError:
        return None
    index, value = pairs.get_columns()
    # Runs of spaces leave rows with neither index nor value.
    indices, values = index.fill_null(-2).to_numpy(), value.to_numpy()
    is_entry, starts = indices >= 0, np.flatnonzero(indices == -1)
    labelled = np.isfinite(values[starts])
    lengths = np.add.reduceat(is_entry, starts, dtype=np.int32)
    data, highest = values[is_entry], max(1, int(indices.max()))
    well_formed = (
        len(starts) == line_ends + 1
        and len(data) == np.count_nonzero(np.frombuffer(text, np.uint8) == ord(":"))
        and len(data) + labelled.sum() == value.count()
        and len(data) + len(starts) == index.count()
        and not lengths[~labelled].any()
        and np.isfinite(data).all()
        and highest <= MAX_FEATURES
    )
    if not well_formed:
        return None
    row_starts = np.append(0, np.cumsum(lengths[labelled]))
    matrix = sp.csr_matrix((data, indices[is_entry], row_starts), shape=(len(row_starts) - 1, highest + 1))
    matrix.sum_duplicates()
    return (matrix, values[starts[labelled]], line_ends) if matrix.nnz == len(data) else None


def _first_fault(text: bytes, first_line: int, name: str) -> InputError:
    for number, line in enumerate(text.split(b"\n"), first_line):
        if fault := _fault(line.split(b" ")):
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
        if float(index) < 0:
            return f"the index in {_quoted(pair)} is negative"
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
