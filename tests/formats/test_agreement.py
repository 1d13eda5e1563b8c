"""Python, SQL and ONNX give a row the same score, whatever types and spellings its cells come in."""

from datetime import date, datetime, time, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

from margrave import InputError, TableClassifier
from margrave.formats.export import export
from margrave.formats.model_file import load_table_model
from tests.formats.saved_models import FOLDER, KINDS, MORE_COLUMNS
from tests.formats.support import assert_same_columns, random_model, run_onnx
from tests.tables.support import encoder_of

pytestmark = pytest.mark.filterwarnings("ignore::margrave.DataWarning")

ODD_TEXT = [
    *("x'); DROP TABLE data; --", '" OR ""="', "back\\", "\\'", "$$", "%s", "{0}", "/* a", "a_%", "two\nlines", ":a"),
    *("Zürich", "北京", "ΟΔΟΣ", "None", "-", "1.5", "1e3", "-0", "t", "🙂"),
]
FLAG_WORDS = [(True, False), (1, 0), (1.0, 0.0), ("yes", "no"), ("Y", "N"), ("TRUE", "False\r"), ("是", "否")]
SETTINGS = [
    {},
    {"scorecard": True},
    {"degree": 2},
    {"model": "linear-svm", "recall": 0.7},
    {"C": np.inf, "missing": "flag"},
    {"scale": False, "classes": 3},
    {"model": "linear-svm", "classes": 4},
    {"scorecard": True},
]
TRAINING_ROWS, LATER_ROWS = 600, 120


def generated(seed):
    """Columns with their natural types, in which the last rows also have new values."""
    random, rows = np.random.default_rng(seed), TRAINING_ROWS + LATER_ROWS

    def draw(usual, later=()):
        first = [usual[k] for k in random.integers(len(usual), size=TRAINING_ROWS)]
        return first + [[*usual, *later][k] for k in random.integers(len(usual) + len(later), size=LATER_ROWS)]

    def sometimes(values, share, odd):
        return [odd[random.integers(len(odd))] if random.random() < share else value for value in values]

    first_day = datetime(int(random.choice([1968, 2019])), 1, 1)
    levels = random.permutation(ODD_TEXT).tolist()
    columns = {
        "amount": sometimes(random.lognormal(3, 0.4, rows).round(2).tolist(), 0.06, [1e6, 2e6, 3e7, -5e5, -6e5, None]),
        "balance": sometimes(random.integers(0, 60, rows).tolist(), 0.2, [-9999, None]),
        "owner": draw([True, False], [None]),
        "member": draw([True, False, None]),
        "zip": draw(["01234", "00501", "90210", "00000"], ["1234", "501.0", "0", "7", None]),
        "code": draw(["01", "1", "001", "2"], ["0001", "1.0", "02", "NA"]),
        "grade": draw([0.5, 1.0, 1.25, -2.0, None], [3.0, 10.0]),
        "day": [first_day.date() + timedelta(days=int(k)) for k in random.integers(0, 900, rows)],
        "moment": sometimes(
            [first_day + timedelta(seconds=int(k)) for k in random.integers(0, 30 * 96, rows) * 900], 0.05, [None]
        ),
        "clock": draw([time(hour, minute) for hour in (0, 9, 13, 23) for minute in (0, 20, 59)], [time(5, 6, 7), None]),
        'a "level"; --': draw([*levels[:12], "NA"], [*levels[12:], *(f" {each.upper()} " for each in levels), "nan"]),
    }
    frame = pl.DataFrame(columns)
    signals = [(column.rank("dense").fill_null(0) > column.n_unique() / 2).to_numpy() for column in frame]
    return frame, np.sum(signals, axis=0) + random.logistic(size=rows) / 2


def with_flags(frame, random):
    words = {name: FLAG_WORDS[random.integers(len(FLAG_WORDS))] for name in ("owner", "member")}
    return frame.with_columns(pl.col(name).replace_strict([True, False], pair) for name, pair in words.items())


@cache
def case(seed):
    """A model, its scores of some rows, and those rows in other types."""
    (frame, risk), settings, random = generated(seed), dict(SETTINGS[seed]), np.random.default_rng(seed)
    y = np.digitize(risk, np.quantile(risk, np.linspace(0, 1, settings.pop("classes", 2) + 1)[1:-1]))
    kinds = dict.fromkeys(["member", "zip", "code", "grade", frame.columns[-1]], "category") | {"owner": "number"}
    training = with_flags(frame[:TRAINING_ROWS], random)
    classifier = TableClassifier(**{"C": 1, "folds": 2, "test_size": 0, "kinds": kinds} | settings)
    model = classifier.fit(training, y[:TRAINING_ROWS]).model_
    rows = on_the_edges(model, frame[TRAINING_ROWS:])
    retyped = with_flags(rows, random).with_columns(
        pl.col("balance").cast(pl.Float64),
        pl.col("amount", "grade").cast(pl.Decimal(18, 4)) if seed % 2 else pl.col("amount", "grade"),
        pl.col("zip").cast(pl.Float64).cast(pl.Int64),
        pl.col("day").cast(pl.Datetime),
    )
    as_text = with_flags(rows, random).with_columns(pl.col("clock").dt.strftime("%-H:%M:%S")).cast(pl.String)
    return model, model.predict(rows), {"native": rows, "retyped": retyped, "text": as_text.fill_null("")}


def on_the_edges(model, rows):
    """The first rows lie exactly where a bin or a tail begins."""
    typed = {"amount": lambda edge: round(edge, 4), "day": lambda edge: date(1970, 1, 1) + timedelta(edge)}
    for term in model.encoder.terms:
        if term.column in typed and (edges := getattr(term.operation, "edges", ())):
            rows = rows.with_columns(rows[term.column].scatter(range(len(edges)), list(map(typed[term.column], edges))))
    return rows


@pytest.mark.parametrize("seed", range(len(SETTINGS)))
def test_python_and_the_graph_agree(seed):
    model, expected, frames = case(seed)
    assert expected["prediction"].n_unique() > 1 and len(model.encoder.names) >= 9
    for frame in frames.values():
        assert_same_columns(model.predict(frame).to_dict(), expected)
    assert_same_columns(run_onnx(model, frames["native"]), expected)
    spelled = frames["native"].with_columns(frames["retyped"].select("member", "zip", "grade"))
    assert_same_columns(run_onnx(model, spelled), expected)


@pytest.mark.parametrize("seed", range(len(SETTINGS)))
def test_python_and_the_query_agree(database, seed):
    model, expected, frames = case(seed)
    for frame in frames.values():
        assert_same_columns(database.score(model, frame), expected)


@pytest.mark.parametrize("kernel", [None, ("rbf", 0.3)])
def test_a_graph_takes_vectors(kernel):
    frame = MORE_COLUMNS.select("balance", "position")
    encoder = encoder_of(frame)
    model = random_model(encoder, [0, 1], "binary", "platt", kernel, encoder.encode(frame[:9]))
    frame = frame.with_columns(position=np.vstack([[[np.nan, 1], [np.inf, 0]], frame["position"].to_numpy()[2:]]))
    assert_same_columns(run_onnx(model, frame), model.predict(frame))


@pytest.mark.parametrize("to", ["sql", "onnx", "libsvm", "liblinear"])
def test_what_an_export_cannot_read_is_refused_by_name(to):
    encoders = {
        "'note'.* text": encoder_of(KINDS["table-text"]()[1], kinds={"note": "text"}),
        "'topics'.* tags": encoder_of(MORE_COLUMNS.select("topics"), kinds={"topics": "tags"}),
        "'region'.* (hashed|category)": load_table_model(FOLDER / "format-2" / "table-hashed.margrave").encoder,
    }
    if to != "onnx":
        encoders["'position'.* vector"] = encoder_of(MORE_COLUMNS.select("position"))
    for reason, encoder in encoders.items():
        with pytest.raises(InputError, match=f"^Cannot export this model to .*{reason}"):
            export(random_model(encoder, [0, 1], "binary"), to)
