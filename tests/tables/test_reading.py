import bz2
import gzip
import io
import lzma
import re
import subprocess
import sys
import zipfile
from compression import zstd
from datetime import date

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import margrave
from margrave import InputError, TableClassifier
from margrave.tables.columns.cells import numbers
from margrave.tables.columns.spelling import respelled
from margrave.tables.examples import target_names
from margrave.tables.reading import source
from margrave.tables.reading.files import partitions, read_batches, read_table
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.sources import training_source
from tests.tables.support import spelled_source

pytestmark = pytest.mark.filterwarnings("ignore::margrave.errors.DataWarning")

CLEAN = """city,opened,income,rate,late
Oslo,2024-01-31,1234.5,0.25,no
Lima,2024-02-03,-20.25,1.125,yes
Oslo,2023-12-01,52000,0.5,no
Pune,2024-03-04,7,0.125,yes
Lima,2024-05-06,310.75,2.5,no
"""
HEADER, _, BODY = CLEAN.partition("\n")
EUROPEAN = """city;opened;income;rate;late
Oslo;31.01.2024;1.234,5;0,25;no
Lima;03.02.2024;-20,25;1,125;yes
Oslo;01.12.2023;52.000;0,5;no
Pune;04.03.2024;7;0,125;yes
Lima;06.05.2024;310,75;2,5;no
"""
AMERICAN = """city,opened,income,rate,late
Oslo,1/31/24,"$1,234.50",25%,no
Lima,2/3/24,($20.25),112.5%,yes
Oslo,12/1/23,"$52,000.00",50%,no
Pune,3/4/24,$7.00,12.5%,yes
Lima,5/6/24,$310.75,250%,no
"""


def zipped(content, name="folder/table.csv"):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        archive.writestr("__MACOSX/._table.csv", "")
    return stream.getvalue()


def parquet(frame):
    stream = io.BytesIO()
    frame.write_parquet(stream)
    return stream.getvalue()


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return stream.getvalue()


TYPED = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
SAVED_AS = {
    "european": EUROPEAN,
    "american": AMERICAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned by spaces": CLEAN.replace(",", "   "),
    "space after commas": CLEAN.replace(",", ", "),
    "quoted after spaces": "".join(f'"{line}"\n'.replace(",", '", "') for line in CLEAN.splitlines()),
    "windows": CLEAN.replace("\n", "\r\n"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Loans, 2024,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported,2024-06-01,by,admin\nRows,5,of,5\n\n" + CLEAN,
    "export details without a gap": "Source:,bank,ledger,,\nFrom,2024-01-01,to,now,\n" + CLEAN,
    "dashes for units": f"{HEADER}\n,,-,-,\n{BODY}",
    "comments": "# made by a script\n# version 2\n" + CLEAN,
    "group names": "Customer,,Money,,\n" + CLEAN,
    "units": f"{HEADER}\n,,(EUR),%,\n{BODY}",
    "empty rows": CLEAN.replace("yes\n", "yes\n\n  \n,,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "some trailing separators": CLEAN.replace("yes\n", "yes,\n").replace("2.5,no", "2.5,no, ,"),
    "single quotes": re.sub("([A-Za-z]+)", r"'\1'", CLEAN),
    "single and double quotes": CLEAN.replace("no", "'no'").replace("Oslo", '"Oslo"'),
    "whole lines quoted": re.sub("(.+)", r'"\1"', CLEAN.replace("Oslo", '""Oslo""')),
    "lines with quotes quoted": re.sub("Pune(.+)", r'"""Pune""\1"', CLEAN),
    "bom on every line": re.sub("(.+)", "\ufeff\\1", CLEAN),
    "utf-16 without a bom": CLEAN.encode("utf-16-le"),
    "totals and source": CLEAN + "Total,,53532,,\n\nSource: the ledger\n",
    "joined files": CLEAN.replace("Pune", f"{HEADER}\nPune"),
    "fenced": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstandard": zstd.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "parquet": parquet(TYPED),
    "packed parquet": gzip.compress(parquet(TYPED)),
    "xlsx": workbook(about=[["Notes"]], loans=[["Loans"], [], TYPED.columns, *TYPED.rows(), [], ["合计", None, 53532]]),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table [1]"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 200)


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_model_and_the_scores_of_the_clean_file(saved, form):
    clean, other = saved(CLEAN, "clean"), saved(SAVED_AS[form])
    model = TableClassifier(C=1).fit(clean, "late")
    expected = model.predict_proba(clean)
    np.testing.assert_allclose(model.predict_proba(other), expected)
    np.testing.assert_allclose(TableClassifier(C=1).fit(other, "late").predict_proba(clean), expected)


def test_all_that_is_skipped_or_changed_is_counted(saved):
    table = read_table(saved("Loans\n" + EUROPEAN + ";;;;\nOslo;01.01.2024\nTotal;;1;;\n"))
    assert set(table.notes) == {
        "Fields are separated by semicolons.",
        "Skipped 1 row above the table, starting with 'Loans'.",
        "Skipped 1 row of totals, labelled 'Total'.",
        "Skipped 1 empty row.",
        "Filled 1 short row with missing values.",
    }
    assert table.frame["income"][0] == "1.234,5"
    assert read_table(saved(CLEAN)).notes == ()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("sex,age\n男,31\n女,45\n", "gbk"),
        ("月收入(元),y\n100,1\n200,0\n", "gbk"),
        ("Größe,Stadt\n1,München\n2,Köln\n", "cp1252"),
        ("name,y\nMaë Tämö-Naçnörö,1\n", "utf-8"),
    ],
)
def test_encodings(saved, text, encoding):
    frame = read_table(saved(text.encode(encoding))).frame
    assert frame.write_csv() == text


def test_the_encoding_may_show_only_late_in_a_file(saved, small_blocks, monkeypatch):
    path = saved(("sex,y\n" + "m,1\n" * 99 + "男,0\n").encode("gbk"))
    assert read_table(path).frame["sex"][-1] == "男"
    monkeypatch.setattr("margrave.tables.reading.text._SAMPLE_BYTES", 100)
    with pytest.raises(InputError, match="--encoding"):
        read_table(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
def test_the_sample_for_the_encoding_may_end_within_a_character(saved, monkeypatch, encoding):
    content = "sex,y\n" + "男性,1\n女性,0\n其他,0\n" * 30
    for size in range(100, 108):
        monkeypatch.setattr("margrave.tables.reading.text._SAMPLE_BYTES", size)
        assert read_table(saved(content.encode(encoding))).frame.write_csv() == content


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ('y\tt\na\t"one\nb\ttwo\na\tthree"\nb\tfour\n', ['"one', "two", 'three"', "four"]),
        ('y,t\n1,"one\n0,two\n1,three"\n0,four\n', ['"one', "two", 'three"', "four"]),
        ('y,t\na,5" disk\nb,"x, y"\na,"he said" so\n', ['5" disk', "x, y", '"he said" so']),
        ('y,t\na,"one\ntwo, three"\nb,"say ""hi"""\na,plain\n', ["one\ntwo, three", 'say "hi"', "plain"]),
        ('y,t\na,"one\n\ntwo"\nb,5" disk\n', ["one\n\ntwo", '5" disk']),
    ],
)
def test_stray_quotes_swallow_no_rows_and_real_ones_still_quote(saved, text, cells):
    assert read_table(saved(text), ReadOptions(header=True)).frame["t"].to_list() == cells


@pytest.mark.parametrize("columns", [["text", "y"], ["y", "text"], ["id", "text", "y"]])
@pytest.mark.parametrize(
    "text", ["Hi, you\nbye", "Hi\nThanks, Bo", "Hi, you\nThanks, Bo", "Hi\nwell, so\nThanks, Bo", "only 1,200\nbye"]
)
def test_a_quoted_cell_whose_lines_are_as_wide_as_rows_stays_whole(saved, columns, text):
    frame = pl.DataFrame({"id": range(13), "text": [*"abcdef", text, *"ghijkl"], "y": [0, 1] * 6 + [0]})
    frame = frame[columns].cast(pl.String)
    assert read_table(saved(frame.write_csv())).frame.equals(frame)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_batches_hold_the_same_rows_wherever_blocks_end(saved, small_blocks, encoding, line_end):
    frame = pl.DataFrame({"n": [str(n) for n in range(40)], "t": ['男\n"x", y\n' * (n % 9) + "z" for n in range(40)]})
    text = "A title\n" + frame.write_csv() + "Total,780\n" + "\n" * 500
    batches = list(read_batches(saved(text.replace("\n", line_end).encode(encoding))))
    assert len(batches) > 1
    assert pl.concat(batch.frame for batch in batches).equals(frame)
    assert "Skipped 500 empty rows." in batches[-1].notes


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1,2,a\n3,4,b\n5,6,a\n", ["column_1", "column_2", "column_3"]),
        ("?,2,a\n3,4,b\n5,6,a\n", ["column_1", "column_2", "column_3"]),
        ("#DIV/0!,a\n3,b\n5,a\n", ["column_1", "column_2"]),
        (",,7\n3,4,1\n5,6,0\n", ["column_1", "column_2", "column_3"]),
        ("red,yes\nblue,no\nred,no\nblue,yes\n", ["column_1", "column_2"]),
        ("colour,y\nblue,no\nred,no\nblue,yes\n", ["colour", "y"]),
        ("0,1,2\n0.5,7,1\n1.5,3,0\n", ["0", "1", "2"]),
        ("2021,2022,y\n5,7,no\n1,3,yes\n", ["2021", "2022", "y"]),
        (",x,x\n0,5,7\n1,1,3\n", ["unnamed_1", "x", "x_2"]),
        (",x\n0,5\n1,1\n", ["unnamed_1", "x"]),
        ("spam,text\nspam,win now\nham,see you\nspam,a prize\n", ["spam", "text"]),
        ("^x$;*\n1,5;a\n2;b\n", ["^x$ ", "* "]),
    ],
)
def test_header_or_none(saved, text, names):
    table = read_table(saved(text))
    assert table.frame.columns == names
    assert table.frame.height == text.count("\n") - table.layout.header


@pytest.mark.parametrize(
    ("training", "text"),
    [
        (CLEAN, "RATE,Income ,extra,opened,city\n1.125,7,x,2024-02-03,Lima\n"),
        (CLEAN, "Lima,2024-02-03,7,1.125\n"),
        (CLEAN, "Lima,2024-02-03,7,1.125,no\n"),
        (EUROPEAN, "city;opened;income;rate\nLima;03/02/2024;7;1,125\n"),
        (EUROPEAN, "city,opened,income,rate\nLima,03/02/2024,7,1.125\n"),
        (AMERICAN, "city,opened,income,rate\nLima,02/03/2024,7,1.125\n"),
    ],
)
def test_one_row_to_score_is_read_as_the_training_file_was(saved, training, text):
    model = TableClassifier(C=1).fit(saved(training), "late")
    meant = {"city": "Lima", "opened": date(2024, 2, 3), "income": 7, "rate": 1.125}
    np.testing.assert_allclose(model.predict_proba(saved(text)), model.predict_proba(meant))


@pytest.mark.parametrize("text", ["Hi, are you free; or not?\n", "ham\tHi, are you free; or not?\n"])
def test_a_lone_message_to_score_keeps_its_commas(saved, text):
    layout = read_table(saved("ham\tsee you\nspam\twin now\nham\tok\n")).layout
    frame = read_table(saved(text), like=layout, optional=["column_1"]).frame
    assert frame["column_2"].to_list() == ["Hi, are you free; or not?"]


def test_a_level_that_looks_like_a_number_is_not_respelled_when_scored(saved):
    layout = read_table(saved("picks;y\n1,2;a\n1,2,3;b\n2,3,4;a\n")).layout
    assert read_table(saved("picks\n1,2\n"), like=layout, optional=["y"]).frame["picks"].item() == "1,2"


@pytest.mark.parametrize(
    ("text", "option", "settled"),
    [
        ("x;y\n1.234;a\n999;b\n", {"decimal": ","}, "1234"),
        ("x,y\n01/02/2024,a\n03/04/2024,b\n", {"dates": "dmy"}, "2024-02-01"),
        ("x,y\n13/02/2024,a\n02/13/2024,b\n", {"dates": "dmy"}, "2024-02-13"),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(saved, text, option, settled):
    table = read_table(saved(text))
    with pytest.raises(InputError, match=f"'x'.*--{next(iter(option))}"):
        spelled_source(table.frame, layout=table.layout)
    spelling = spelled_source(table.frame, ReadOptions(**option), layout=table.layout).spellings["x"]
    assert respelled(table.frame["x"], spelling)[0] == settled


def test_workbook_cells_keep_every_digit_and_leading_zero(saved):
    rows = [["x", "zip"], [1.234567890123e-12, "01234"], [1 / 3, "00501"], [1.234, "10001"], ["1,5", "10002"]]
    frame = read_table(saved(workbook(other=[["a"]] * 9, data=rows)), ReadOptions(sheet="2")).frame
    assert numbers(frame["x"]).to_list() == [1.234567890123e-12, 1 / 3, 1.234, 1.5]
    assert frame["zip"].to_list() == ["01234", "00501", "10001", "10002"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,b\n", {}, "no rows"),
        ("a,b\n1,2\n\n1,200,3\n4,5\n", {}, "Line 4 .* 3 fields"),
        ("[[1, 2], [3, 4]]", {}, "not a format"),
        ("a,b\n1,2,\n1,,3\n4,5\n", {}, "Line 3 .* 3 fields"),
        (CLEAN, {"encoding": "rot13"}, "no text encoding"),
        ("a,b\n男,1\n".encode("gbk"), {"encoding": "utf-8"}, "not utf-8"),
        (SAVED_AS["gzip"][:-9], {}, "cut short"),
        (SAVED_AS["xz"][:-9], {}, "cut short"),
        (SAVED_AS["xlsx"][:-99], {}, "damaged"),
        (SAVED_AS["xlsx"][:900] + SAVED_AS["xlsx"][4000:], {}, "as a workbook"),
        (zipped(CLEAN, "é").replace("é".encode(), b"\xff\xff"), {}, "damaged"),
        (SAVED_AS["parquet"][:-9], {}, "as Parquet"),
        (SAVED_AS["xlsx"], {"sheet": "nope"}, "'about', 'loans'"),
        ("x," * 50_000 + "y\n", {}, "the limit is 50,000"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_bad_file_gets_one_line(saved, content, options, message):
    with pytest.raises(InputError, match=message) as caught:
        read_table(saved(content), ReadOptions(**options))
    assert "\n" not in str(caught.value)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match=f"Cannot read .*{path.name}"):
            read_table(path)


def test_partitions_may_be_empty_or_of_mixed_formats(saved, tmp_path):
    for name, content in {"a": CLEAN, "b": HEADER + "\n", "c": "", "d": SAVED_AS["parquet"]}.items():
        saved(content, f"part-{name}")
    parts = partitions(str(tmp_path / "part-*"))
    assert sum(table.frame.height for part in parts for table in read_batches(part, may_be_empty=True)) == 10


def test_standard_input_is_scored_without_the_heavy_libraries(saved, tmp_path):
    margrave.save(TableClassifier(C=1).fit(saved(CLEAN), "late"), tmp_path / "m")
    script = """
import sys
from margrave.cli.main import main
try:
    main()
finally:
    print({"numba", "sklearn", "scipy", "pandas"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, "predict", tmp_path / "m", "-"]
    lines = subprocess.run(command, input=SAVED_AS["gzip"], capture_output=True, check=True).stdout.splitlines()
    assert len(lines) == 7 and lines[-1] == b"set()"


def test_published_files(data):
    assert read_table(data / "sms_spam.tsv.gz").frame.shape == (5574, 2)
    assert read_table(data / "openrice.test.tsv.gz").frame.shape == (999, 2)
    adult = read_table(data / "adult.test.csv.gz").frame
    assert adult.shape == (16281, 15)
    assert (adult["column_2"].str.strip_chars() == "?").sum() == 963


@pytest.mark.parametrize("title", ["Loans by branch, March", "Loans, 2024", "贷款明细表,单位：元"])
def test_a_title_with_a_comma_above_two_columns(tmp_path, title):
    (tmp_path / "t").write_text(f"{title}\nincome,late\n" + "10,no\n20,yes\n" * 6, encoding="utf-8")
    frame = read_table(tmp_path / "t").frame
    assert frame.columns == ["income", "late"] and frame.height == 12


@pytest.mark.parametrize(("separator", "quote"), [(" ", '"'), ("\t", ""), (",", '"')])
def test_row_names_as_r_writes_them(tmp_path, separator, quote):
    rows = [["'x'", "'late'"], *([f"'{n}'", f"{n % 5}.5", "'no'" if n % 2 else "'yes'"] for n in range(1, 13))]
    (tmp_path / "t").write_text("\n".join(map(separator.join, rows)).replace("'", quote))
    frame = read_table(tmp_path / "t").frame
    assert frame.columns == ["unnamed_1", "x", "late"] and frame.row(0) == ("1", "1.5", "no")


def test_notes_and_totals_that_a_spreadsheet_saved_below_the_table(tmp_path):
    (tmp_path / "t").write_text(CLEAN + "Total,,53532,,\n,,,,\nSource: the ledger,,,,\n")
    assert read_table(tmp_path / "t").frame.height == 5
    (tmp_path / "t").write_text("message,a,b\n" + "call me back,1,2\n" * 5 + "see you soon,,\n")
    assert read_table(tmp_path / "t").frame.height == 6


def test_a_second_row_of_names_is_no_data(tmp_path):
    (tmp_path / "t").write_text(f"{HEADER}\n城市,开户日期,收入,利率,逾期\n{BODY}", encoding="utf-8")
    frame = read_table(tmp_path / "t").frame
    assert frame.columns == HEADER.split(",") and frame.height == 5


def test_a_very_long_last_line_without_spaces_is_data(saved):
    assert read_table(saved("gene,x,y\nAC,1,0\n" + "ACGT" * 250_000 + ",2,1\n")).frame.height == 2


@pytest.mark.parametrize("last_cell", ["stray", None])
def test_a_sheet_that_reaches_its_far_corner_is_refused_unless_that_is_only_formatted(tmp_path, last_cell):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1, 2])
        sheet.write("XFD1048576", last_cell, book.add_format({"bold": True}))
    if last_cell:
        with pytest.raises(InputError, match="limit of 200,000,000 cells"):
            read_table(tmp_path / "t.xlsx")
    else:
        assert read_table(tmp_path / "t.xlsx").frame.shape == (2, 1)


@pytest.mark.parametrize(
    "form", ["some trailing separators", *(form for form in SAVED_AS if "quotes" in form or "bom" in form)]
)
@pytest.mark.parametrize("blocks", [source.BLOCK_BYTES, 100])
def test_stray_marks_leave_the_cells_of_the_clean_file(saved, monkeypatch, form, blocks):
    clean = read_table(saved(CLEAN))
    monkeypatch.setattr(source, "BLOCK_BYTES", blocks)
    for like in (None, clean.layout):
        assert read_table(saved(SAVED_AS[form]), like=like).frame.equals(clean.frame)


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("y,t\n1,'a, b'\n0, 'O''Brien'\n1,'it\\'s \"x\"'\n", ["a, b", "O'Brien", 'it\'s "x"']),
        ("y,t\n'a',I'd say it's Bo's and Al's\n", ["I'd say it's Bo's and Al's"]),
        ("y,t\n1,'01234\n0,'05678\n", ["'01234", "'05678"]),
        ("y,t\n1,\"['a', 'b', 'c']\"\n0,\"'d'\"\n", ["['a', 'b', 'c']", "'d'"]),
        ("y,t\n1,'tis so\n0,the dogs'\n", ["'tis so", "the dogs'"]),
        ('"y,t"\n"1,""a, b"""\n"0,5"" disk"\n', ["a, b", '5" disk']),
        ('"y;t"\n"1;a"\n"0;b"\n', ["a", "b"]),
        ('"t"\n"a, b"\n"c"\n"d, e, f"\n', ["a, b", "c", "d, e, f"]),
    ],
)
def test_quotes_are_taken_off_only_where_they_enclose(saved, text, cells):
    assert read_table(saved(text), ReadOptions(header=True)).frame["t"].to_list() == cells


@pytest.mark.parametrize("text", ['"Hi, you"\n', 'text\n"Hi, you"\n', '"id,text"\n"1,""Hi, you"""\n'])
def test_a_quoted_message_to_score_is_one_cell(saved, text):
    layout = read_table(saved("text,y\nsee you,0\nwin now,1\n")).layout
    options = ReadOptions(header="text" in text)
    assert read_table(saved(text), options, layout, ["y"]).frame["text"].to_list() == ["Hi, you"]


@pytest.mark.parametrize(
    ("head", "target", "names"),
    [
        ("money,money,late\nincome,rate,status\n", "late", ["money", "money_2", "late"]),
        ("money,,late\nincome,rate,status\n", "late", ["money", "unnamed_2", "late"]),
        ("net income,loan rate,late\nq1,q2,q3\n", "Late", ["net income", "loan rate", "late"]),
        ("net income,loan rate,late\nq1,q2,q3\n", "q3", ["q1", "q2", "q3"]),
        ("income,rate,late\n收入,利率,逾期\n", "逾期", ["收入", "利率", "逾期"]),
        ("Late\nincome,rate,late\n", "late", ["income", "rate", "late"]),
        ("7,3,late\n", "late", ["7", "3", "late"]),
        ("income,rate,late\n", "yes", ["income", "rate", "late"]),
    ],
)
def test_the_row_with_the_name_of_the_target_is_the_header(saved, head, target, names):
    path = saved(head + "".join(f"{n}.5,{n % 3},{['no', 'yes'][n % 2]}\n" for n in range(12)))
    trained = training_source(path, target_names(target), ReadOptions())
    assert trained.columns.columns == names and trained.columns.height == 12
    assert read_table(path, like=trained.layout, optional=names[-1:]).frame.equals(trained.columns)


@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize(
    ("words", "encoding"),
    [(words, "gbk") for words in ("男 女", "女", "元", "硕士", "违约", "是 否", "合格", "良性 恶性", "北京 上海 深圳")]
    + [(words, "cp1252") for words in ("Größe", "Conceição")],
)
def test_a_few_characters_are_read_right_or_refused(saved, words, encoding, rows):
    text = "kind,y\n" + "".join(f"{word},1\n" for word in words.split()) * rows
    path = saved(text.encode(encoding))
    assert read_table(path, ReadOptions(encoding=encoding)).frame.write_csv() == text
    try:
        assert read_table(path).frame.write_csv() == text
    except InputError as error:
        assert "--encoding" in str(error)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("word", ["café", "München", "12€", "£5", "°C", "it’s", "São Paulo"])
def test_one_western_word_in_a_long_file(saved, word, encoding):
    text = "kind,y\n" + "plain,0\n" * 3000 + f"{word},1\n"
    assert read_table(saved(text.encode(encoding))).frame["kind"][-1] == word


def test_a_hidden_sheet_is_read_only_when_asked_for(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        for name, rows in {"about": 1, "loans": 3, "lookup": 9}.items():
            (sheet := book.add_worksheet(name)).write_column("A1", [name, *range(rows)])
        sheet.hide()
    assert read_table(tmp_path / "t.xlsx").frame.columns == ["loans"]
    assert read_table(tmp_path / "t.xlsx", ReadOptions(sheet="lookup")).frame.columns == ["lookup"]


@pytest.mark.parametrize("cell", ["a" * 1100, "男人" * 200])
def test_the_limit_on_a_line_counts_all_its_bytes(saved, small_blocks, monkeypatch, cell):
    monkeypatch.setattr(source, "MAX_LINE_BYTES", 1000)
    with pytest.raises(InputError, match="line longer than the limit"):
        read_table(saved(f"t,y\n{cell},1\n"))
    assert read_table(saved(f"t,y\n{cell[:300]},1\n")).frame.height == 1


@pytest.mark.parametrize("header", [HEADER + "\n", ""])
def test_the_cells_do_not_depend_on_the_order_of_the_rows(saved, header):
    odd = [
        "Oslo,,,,no",
        ",2024-01-05,?,n/a,yes",
        "'Pune, IN',2024-03-04,7,1,no",
        "Lima,2024-05-06,3,2,no,",
        'O"s,,1,2,no',
    ]
    rows = BODY.splitlines() * 3 + odd
    expected = read_table(saved(header + "\n".join(rows))).frame
    assert expected.shape == (len(rows), 5)
    for turn in range(1, len(rows)):
        frame = read_table(saved(header + "\n".join(rows[turn:] + rows[:turn]))).frame
        assert frame.equals(pl.concat([expected[turn:], expected[:turn]]))
