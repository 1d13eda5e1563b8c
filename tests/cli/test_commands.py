import gzip
import io
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import polars as pl
import pytest

from margrave.cli.main import run

COMMAND = [sys.executable, "-m", "margrave"]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert run(["demo", "--save-table", str(folder / "cancer.csv")]) == 0
    assert run(["fit", str(folder / "cancer.csv"), "--target", "diagnosis", "-o", str(folder / "m")]) == 0
    return folder


@pytest.fixture
def margrave(originals, tmp_path, monkeypatch, capfd):
    """Runs a command in a folder that holds cancer.csv and m, a model of it."""
    monkeypatch.chdir(tmp_path)
    for path in originals.iterdir():
        Path(path.name).write_bytes(path.read_bytes())

    def command(line, *more):
        capfd.readouterr()
        code = run([*line.split(), *map(str, more)])
        return Outcome(code, *capfd.readouterr())

    return command


def test_the_demo_shows_a_held_out_result(margrave):
    shown = margrave("demo").out
    assert "positive class is 'malignant'" in shown and "majority baseline" in shown and "held-out rows" in shown


def test_every_verb_prints_json(margrave):
    def printed(line):
        return json.loads(margrave(f"{line} --json").out)

    fit = printed("fit cancer.csv --target 31 --recall 0.95 -o m --report r.html")
    assert fit["evaluation"]["measures"]["roc_auc"]["value"] > 0.97 and "malignant" in Path("r.html").read_text()
    assert printed("evaluate m cancer.csv --report e.html")["threshold"] == fit["threshold"]
    assert (
        printed("predict m cancer.csv -o p.csv")["rows"] == len(printed("predict m cancer.csv")["predictions"]) == 569
    )
    assert printed("explain m")["summary"]["method"] == "penalised"
    assert "SELECT" in printed("export m --to sql")["content"]
    assert printed("demo")["positive"] == "malignant"


def test_a_scorecard_scores_the_same_in_sql(margrave):
    assert margrave("fit cancer.csv --target diagnosis --scorecard --points points.csv -o m").code == 0
    assert pl.read_csv("points.csv")["bin"][0] in margrave("explain m").out
    table, database = pl.read_csv("cancer.csv"), sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE cells ({', '.join(map(json.dumps, table.columns))})")
    database.executemany(f"INSERT INTO cells VALUES ({', '.join('?' * table.width)})", table.rows())
    queried = database.execute(margrave("export m --to sql --table cells").out).fetchall()
    scored = pl.read_csv(io.StringIO(margrave("predict m cancer.csv").out))
    np.testing.assert_allclose([row[1:] for row in queried], scored.drop("prediction").to_numpy(), atol=1e-9)


def test_a_table_is_written_as_its_name_says(margrave):
    assert margrave("fit cancer.csv -t 31 --drop 3-30 --scorecard --points points.tsv.gz").code == 0
    points = pl.read_csv(gzip.decompress(Path("points.tsv.gz").read_bytes()), separator="\t")
    assert set(points["column"]) == {"mean radius", "mean texture"}


def test_a_narrow_terminal_cuts_no_figure_in_two(margrave, monkeypatch):
    margrave("fit cancer.csv -t 31 --drop 3-30 --C inf -o m")
    [row] = (line.split() for line in margrave("explain m").out.splitlines() if "mean texture" in line)
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert row in (line.split() for line in click.unstyle(margrave("explain m").out).splitlines())


def test_libsvm_text(margrave, data):
    heart = data / "heart_scale.svm.xz"
    assert margrave("fit --model svm --C 1 --gamma 0.05 -o m", heart).code == 0
    scored = pl.read_csv(io.StringIO(margrave("predict m --keep label", heart).out))
    assert scored.columns == ["label", "prediction", "p_-1", "p_1"]
    assert (scored["label"] == scored["prediction"]).mean() > 0.83


def test_a_test_file_whose_labels_end_in_a_full_stop(margrave, data):
    shown = margrave("fit --target 15 --C 1 --json", data / "adult.train.csv.gz", "--test", data / "adult.test.csv.gz")
    result = json.loads(shown.out)
    assert result["evaluation"]["rows"] == 16281 and result["evaluation"]["measures"]["accuracy"]["value"] > 0.84
    assert "'>50K.'" in " ".join(result["notes"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit absent.csv --target y -o m", "absent.csv"),
        ("fit cancer.csv -o m", "--target"),
        ("fit cancer.csv --target outcome -o m", "no column 'outcome'"),
        ("fit cancer.csv --target 1 -o m", "continuous"),
        ("fit cancer.csv --target 31 --C many -o m", "--C"),
        ("fit cancer.csv --target 31 --modle svm -o m", "--modle"),
        ("fit cancer.csv --target 31 -o ./cancer.csv", "is an input"),
        ("fit cancer.csv --target 31 -o m --report m", "two outputs"),
        ("fit cancer.csv --target 31 -o m --report absent/r.html", "no such folder"),
        ("fit cancer.csv --target 31 --C 1 -o m --report /dev/full", "No space left"),
        ("fit c*.csv --target 31 -o cancer.csv", "is an input"),
        ("fit cancer.csv --target 31 -o other.csv", "name the model .margrave"),
        ("fit cancer.csv --target 31 --report r.pdf", ".html"),
        ("fit cancer.csv diagnosis", "--target"),
        ("fit cancer.csv --target diagnoses", "Did you mean 'diagnosis'?"),
        ("fit cancer.csv --target 31 --test absent.csv -o m", "absent.csv"),
        ("fit cancer.csv --target 31 --test cancer.csv --test-size 0.3", "--test-size"),
        ("fit cancer.csv --target 31 --model svm --coef0 1", "--kernel poly or sigmoid"),
        ("predict m cancer.csv -o other.margrave", ".csv"),
        ("predict m cancer.csv -o m", "is an input"),
        ("predict cancer.csv m", "cancer.csv"),
        ("predict m cancer.csv --keep id -o out.csv", "no column 'id'"),
        ("evaluate m cancer.csv --target outcome", "no column 'outcome'"),
        ("export m --to onnx", "-o FILE"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(margrave, line, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, out, err = margrave(line)
    assert code != 0 and out == "" and err.count("\n") == 1 and cause in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_users_text_stays_text(margrave):
    x = np.linspace(-1, 1, 60)
    notes = ["=1+1", "-5", "@SUM(A1)", "007"] * 15
    labels = np.where(np.sin(99 * x) < x, "=cmd|x", "[/bold]\x1b[2J")
    pl.DataFrame({"[red]x\x07": x, "+note": notes, "y": labels}).write_csv("odd.csv")
    shown = margrave("fit odd.csv --target y -o m").out + margrave("explain m").out + margrave("evaluate m odd.csv").out
    assert "[red]x\\x07" in shown and "[/bold]" in shown and "\x1b" not in shown and "\x07" not in shown
    margrave("predict m odd.csv --keep +note -o out.csv")
    scored = pl.read_csv("out.csv", infer_schema=False)
    assert scored["'+note"][:4].to_list() == ["'=1+1", "-5", "'@SUM(A1)", "007"] and "'=cmd|x" in scored["prediction"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [("fit --help", ["numpy", "polars", "rich"]), ("predict m cancer.csv -o out.csv", ["sklearn", "numba", "scipy"])],
)
def test_quick_verbs_import_nothing_slow(margrave, arguments, unwanted):
    script = f"import sys; from margrave.cli.main import run; assert run({arguments.split()}) == 0; "
    subprocess.run([sys.executable, "-c", f"{script}assert not sys.modules.keys() & {unwanted}"], check=True)


def test_standard_input_to_a_closed_pipe(margrave):
    reader, writer = os.pipe()
    os.close(reader)
    with open("cancer.csv") as rows:
        ended = subprocess.run([*COMMAND, "predict", "m", "-"], stdin=rows, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert ended.returncode != 0 and ended.stderr == b""


def test_an_interrupt_leaves_the_old_output(margrave):
    Path("out.csv").write_text("old")
    arguments = [*COMMAND, "predict", "m", "-", "-o", "out.csv"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as waiting:
        while waiting.poll() is None and not list(Path().glob(".*.part")):
            time.sleep(0.02)
        waiting.send_signal(signal.SIGINT)
        assert waiting.wait() == 130 and waiting.stderr.read().strip() == "margrave: Interrupted."
    assert Path("out.csv").read_text() == "old" and not list(Path().glob(".*.part"))
