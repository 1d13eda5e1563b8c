import gzip
import io
import json
import pickle
import sqlite3
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import scipy.io
from polars.testing import assert_frame_equal

from margrave.errors import InputError
from margrave.tables.reading import source
from margrave.tables.reading.files import read_batches, read_table

LOANS = pl.DataFrame(
    {"city": ["Oslo", "Lima", "Pune"], "opened": [date(2024, 1, 31), None, date(2023, 12, 1)], "debt": [1.5, 2, None]}
)
WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "feather": lambda frame, path: frame.to_pandas(use_pyarrow_extension_array=True).to_feather(path),
    "arrow stream": pl.DataFrame.write_ipc_stream,
    "stata": pyreadstat.write_dta,
    "old stata": lambda frame, path: pyreadstat.write_dta(frame, path, version=10),
    "spss": pyreadstat.write_sav,
    "packed spss": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "xport": pyreadstat.write_xport,
    "old xport": lambda frame, path: pyreadstat.write_xport(frame, path, file_format_version=5),
}
ARFF = """% a,b,c,d,e
@RELATION\tbank loans

@attribute 'home town'\t{Oslo, 'La Paz'} % where
@attribute grade{3,1,2}
@attribute debt INTEGER [0,9]
@attribute opened date "dd/MM/yyyy"
@attribute note string
@data
'La Paz',1,2.5,31/01/2024,'50 % off, today' % dense
% sparse
{3 01/12/2023,4 "it's"}
?,?,?,?,?
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", WRITERS)
def test_a_typed_file_keeps_its_values_for_fitting_and_scoring(path, form, pack):
    WRITERS[form](LOANS, path)
    path.write_bytes(pack(path.read_bytes()))
    table = read_table(path)
    assert_frame_equal(table.frame, LOANS)
    assert_frame_equal(pl.concat(batch.frame for batch in read_batches(path, like=table.layout)), LOANS)


@pytest.mark.parametrize("form", ["parquet", "feather", "arrow stream", "stata", "spss"])
def test_a_typed_file_that_is_cut_short_gets_one_line(path, form):
    WRITERS[form](LOANS, path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"^Cannot read .* as .*\.$"):
        read_table(path)


def test_typed_files_on_standard_input_can_be_read_twice(path):
    script = "from margrave.tables.reading.files import read_table as r; print(r('-').frame.shape, r('-').frame.shape)"
    for form in ("parquet", "feather", "spss"):
        WRITERS[form](LOANS, path)
        done = subprocess.run([sys.executable, "-c", script], input=path.read_bytes(), capture_output=True, check=True)
        assert done.stdout.strip() == b"(3, 3) (3, 3)"


def test_labels_make_a_category_but_not_of_a_quantity(path):
    labels = {"sex": {1: "man", 2: "woman", 9: "refused"}, "age": {90: "90 or over", 99: "refused"}}
    frame = pl.DataFrame({"sex": [1.0, 2, 9, 3, None], "age": [31.0, 45, 99, 90, 52]})
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"sex": [9], "age": [99]})
    table = read_table(path)
    assert table.frame.dtypes == [pl.Categorical, pl.Float64]
    assert table.frame.rows() == [("man", 31), ("woman", 45), (None, None), ("3", 90), (None, 52)]
    assert table.notes == ("Read 2 declared missing codes as missing.",)

    pyreadstat.write_sav(frame[3], path, variable_value_labels=labels)
    assert read_table(path, like=table.layout).frame.rows() == [("3", 90)]


def test_stata_labels_and_lettered_missing_values(path):
    frame = pd.DataFrame({"vote": [1, 0, "a", np.nan], "none": [np.nan] * 4})
    labels = {"vote": {0: "no", 1: "yes"}, "none": {1: "one"}}
    pyreadstat.write_dta(frame, path, variable_value_labels=labels, missing_user_values={"vote": ["a"]})
    table = read_table(path)
    assert table.frame["vote"].to_list() == ["yes", "no", None, None]
    assert table.notes == ("Read 1 declared missing code as missing.",)
    assert read_table(path, like=table.layout).frame.rows() == table.frame.rows()


def test_a_missing_extra_is_named(path, monkeypatch):
    pyreadstat.write_sav(LOANS, path)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"pip install 'margrave\[stats\]'"):
        read_table(path)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_arff(path, line_end):
    path.write_text(ARFF, newline=line_end)
    frame = read_table(path).frame
    assert frame.columns == ["home town", "grade", "debt", "opened", "note"]
    assert frame.dtypes == [pl.Categorical, pl.Categorical, pl.Float64, pl.Date, pl.String]
    assert frame.rows() == [
        ("La Paz", "1", 2.5, date(2024, 1, 31), "50 % off, today"),
        ("Oslo", "3", 0, date(2023, 12, 1), "it's"),
        (None,) * 5,
    ]


def test_arff_times_and_faults(path):
    path.write_text("@relation r\n@attribute at date\n@data\n2024-01-31T09:05:00\n")
    assert read_table(path).frame.item() == datetime(2024, 1, 31, 9, 5)
    path.write_text(ARFF + "Oslo,'5%s'\n")
    with pytest.raises(InputError, match="as ARFF: .*line 14"):
        read_table(path)


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ([1, 2.5, None], [1, 2.5, None]),
        ([True, False], [True, False]),
        ([1, "a", 2.5, True], ["1", "a", "2.5", "true"]),
        ([True, 2], ["true", "2"]),
        ([1, [1, 2]], ["1", "[1, 2]"]),
        ([10**30, 1], [str(10**30), "1"]),
        ([float("inf"), 1], [float("inf"), 1]),
        ([[1], [], None, [2.5, None]], [[1], [], None, [2.5, None]]),
        ([[1], [], ["a", {"b": 1}]], [["1"], [], ["a", '{"b": 1}']]),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_json_key_loses_no_value_in_any_order(path, monkeypatch, values, cells, step):
    monkeypatch.setattr(source, "BLOCK_BYTES", 5)
    write_lines(path, [{"k": value} for value in values[::step]])
    assert read_table(path).frame["k"].to_list() == cells[::step]


def test_json_batches_all_have_the_keys_that_come_late(path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 50)
    write_lines(path, [{"n": 1, "a": "flat"}] * 20 + [{"a": {"b": {"c": 2}}, "late": True}])
    frames = [batch.frame for batch in read_batches(path)]
    assert len(frames) > 1
    assert pl.concat(frames)[-2:].to_dicts() == [
        {"n": 1, "a": "flat", "late": None, "a.b.c": None},
        {"n": None, "a": None, "late": True, "a.b.c": 2},
    ]


@pytest.mark.parametrize(
    "content",
    [
        b'{"x": 1, "y": "a"}\r\n\r\n{"y": "b", "x": 2}',
        b'```json\n// export\n{"x": 1, "y": "a"}\n# more\n{"x": 2, "y": "b"}\n```',
        gzip.compress(b'{"x": 1, "y": "a"}\n{"x": 2, "y": "b"}\n'),
        '{"x": 1, "y": "a"}\n{"x": 2, "y": "b"}\n'.encode("utf-16"),
        json.dumps([{"x": 1, "y": "a"}, {"x": 2, "y": "b"}], indent=2).encode("utf-8-sig"),
    ],
)
def test_json_as_programs_write_it(path, content):
    path.write_bytes(content)
    assert read_table(path).frame.to_dicts() == [{"x": 1, "y": "a"}, {"x": 2, "y": "b"}]


def test_a_record_to_score_may_lack_a_key(path):
    layout = read_table(write_lines(path, [{"x": 1, "z": 2, "y": "a"}])).layout
    table = read_table(write_lines(path, [{"X": 5}]), like=layout, optional=["y"])
    assert table.frame.to_dicts() == [{"x": 5, "z": None}]
    assert table.notes == ("Read 1 key that no record has as missing.",)


def test_bad_json_names_its_line(path):
    path.write_text('{"x": 1}\n\n{"x": 2,}\n')
    with pytest.raises(InputError, match="as JSON: .* line 3"):
        read_table(path)


def saved_by(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table loans (debt)")
    return connection.serialize()


OTHER_FORMATS = {
    "sqlite": database(),
    "mat": saved_by(lambda stream: scipy.io.savemat(stream, {"x": np.eye(3)})),
    "npy": saved_by(lambda stream: np.save(stream, np.arange(50.0))),
    "rds": gzip.compress(b"X\n\0\0\0\3\0\4\2\2\0\3\5\0\0\0\0\5UTF-8\0\0\3\x13"),
    "pickle": pickle.dumps(LOANS.to_pandas()),
    "pickled text": pickle.dumps(["a long message, " * 500]),
    "hdf5": b"\x89HDF\r\n\x1a\n" + bytes(8) + b"\4\0\x10\0" + b"\xff" * 8,
    "png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "noise": np.random.default_rng(0).bytes(5000),
    "pdf": b"%PDF-1.4\n1 0 obj\n",
    "html": b"<html><table><tr><td>1,2</td></tr></table>",
}


@pytest.mark.parametrize("form", OTHER_FORMATS)
def test_another_format_gets_the_list_of_formats(path, form):
    path.write_bytes(OTHER_FORMATS[form])
    with pytest.raises(InputError, match="is not a format that Margrave reads. It reads CSV, .*Stata"):
        read_table(path)
