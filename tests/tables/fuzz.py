"""Fuzzes the readers of data with atheris. Every input must give rows, or an InputError of one line.

python -m tests.tables.fuzz TARGET CORPUS_FOLDER -max_total_time=60 -max_len=400 -rss_limit_mb=2048 -timeout=10

POLARS_MAX_THREADS=1 makes it faster. The targets:
  heading  the splitting of fields and the search for a header, without polars, and so by far the fastest
  rows     a text file under any options, whole and in small blocks, for training or to score
  table    the same, and then the spelling of its numbers and dates, which is slow
  cells    a well-formed CSV file, whose cells must come back as they were written
  packed   Parquet, workbooks and compressed files; give it -max_len=8000
  sheet    the XML of a sheet, inside a sound workbook; give it -max_len=3000
  libsvm   LIBSVM text, which must agree with a plain reading of each line
"""

import csv
import io
import re
import sys
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["margrave.tables.reading", "margrave.tables.libsvm_text"]):
    from margrave import InputError
    from margrave.tables.libsvm_text import is_libsvm, read_libsvm
    from margrave.tables.reading import source
    from margrave.tables.reading.files import _frames, read_table
    from margrave.tables.reading.header import find_heading
    from margrave.tables.reading.layout import Layout, ReadOptions, Request
    from margrave.tables.reading.records import Dialect

from tests.tables.support import spelled_source
from tests.tables.test_formats import ARFF
from tests.tables.test_reading import HEADER, SAVED_AS

OPTIONS = [{}, {}, {"header": True}, {"header": False}, {"skip_rows": 1}, {"quotes": False}, {"separator": " "}]
OPTIONS += [{"separator": "x"}, {"encoding": "cp1252"}, {"decimal": ",", "dates": "dmy"}]
LAYOUTS = [None, None, Layout(tuple(HEADER.split(",")), True, ","), Layout(("column_1", "late"), False, "\t")]
BLOCKS = [source.BLOCK_BYTES, 40]
PACKED = [content for content in SAVED_AS.values() if isinstance(content, bytes)]
WORKBOOK, SHEET = zipfile.ZipFile(io.BytesIO(SAVED_AS["xlsx"])), "xl/worksheets/sheet2.xml"
TEXTS = [content.encode() for content in SAVED_AS.values() if isinstance(content, str)]
TEXTS += [b'y,t\na,"one\ntwo, ""three"""\nb,5" disk\n', b"1,2,a\n3,4,b\n", b'"x" "y"\n"1" 2 3\n"2" 4 5\n']
TEXTS += [ARFF.encode(), b'{"a": [1, "x"], "b": {"c": 2.5}}\n{"a": true, "late": null}\n']


@contextmanager
def one_line_errors():
    try:
        yield
    except InputError as error:
        assert "\n" not in str(error), str(error)


def settings(data):
    """Options, a training layout and a block size from the first byte; and the other bytes."""
    choice = data[0] if data else 0
    options, like = OPTIONS[choice % len(OPTIONS)], LAYOUTS[choice // len(OPTIONS) % len(LAYOUTS)]
    return ReadOptions(**options), like, BLOCKS[choice // 128], data[1:]


def heading(data, path):
    options, like, _, content = settings(data)
    head = [[cell.strip() for cell in Dialect(",").fields(line)] for line in content.decode("latin-1").split("\n")]
    with one_line_errors():
        found = find_heading(head, Request("file", options, like, ("late",)))
        assert len(set(found.names)) == len(found.names) > 0 and 0 <= found.first_row <= len(head)


def rows(data, path):
    options, like, source.BLOCK_BYTES, content = settings(data)
    path.write_bytes(content)
    with one_line_errors():
        for frame, layout in _frames(path, Request("file", options, like, ("late",))):
            assert frame.height and tuple(frame.columns) == layout.names


def table(data, path):
    options, like, source.BLOCK_BYTES, content = settings(data)
    path.write_bytes(content)
    with one_line_errors():
        found = read_table(path, options, like, ["late"])
        spelled_source(found.frame, options, layout=found.layout)
        assert found.frame.height and tuple(found.frame.columns) == found.layout.names


def cells(data, path):
    """Numbers on both sides keep a row from looking like a note. The text has none, or its lines could be rows."""
    texts = re.sub(r"[\0\r0-9\ufeff']", "", data[1:].decode(errors="replace")).split("|")
    body = [[str(number), text, "1.5"] for number, text in enumerate(["plain", *texts])]
    csv.writer(content := io.StringIO()).writerows([["n", "text", "x"], *body, ["-1", "end", "2"]])
    path.write_text(content.getvalue(), "utf-8", newline="")
    source.BLOCK_BYTES = settings(data)[2]
    found = read_table(path, ReadOptions(",", header=True, skip_rows=0, encoding="utf-8")).frame
    assert found["text"].fill_null("").to_list() == ["plain", *texts, "end"]


def packed(data, path):
    table(b"\0" + data, path)


def sheet(data, path):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as book:
        for name in WORKBOOK.namelist():
            book.writestr(name, data if name == SHEET else WORKBOOK.read(name))
    packed(content.getvalue(), path)


def libsvm(data, path):
    _, _, source.BLOCK_BYTES, content = settings(data)
    path.write_bytes(content)
    is_libsvm(path)
    with one_line_errors():
        matrix, labels, _ = read_libsvm(path, first_index=0)
        lines = (line.partition(b"#")[0].split() for line in content.replace(b"\xef\xbb\xbf", b"").splitlines())
        lines = [[field for field in fields if not field.startswith(b"qid:")] for fields in lines if fields]
        assert labels.tolist() == [float(fields[0]) for fields in lines]
        for row, fields in zip(matrix, lines, strict=True):
            pairs = sorted((int(index), float(value)) for index, value in (field.split(b":") for field in fields[1:]))
            assert list(zip(row.indices, row.data, strict=True)) == pairs


SEEDS = {
    heading: [b"\0" + text for text in TEXTS],
    rows: [b"\0" + text for text in TEXTS],
    table: [b"\0" + text for text in TEXTS],
    cells: [b'\0a,"b"\n1,c|"|| d'],
    packed: PACKED,
    sheet: [WORKBOOK.read(SHEET)],
    libsvm: [b"\0+1 qid:2 1:.5 3:2e1 # note\r\n-1\n\n 2\t0:-1\n"],
}


def main():
    target, corpus = {each.__name__: each for each in SEEDS}[sys.argv.pop(1)], Path(sys.argv[1])
    for number, seed in enumerate(SEEDS[target]):
        (corpus / f"seed-{number}").write_bytes(seed)
    with tempfile.NamedTemporaryFile() as file:
        atheris.Setup(sys.argv, lambda data: target(data, Path(file.name)))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
