import duckdb
import numpy as np
import polars as pl
import pytest

from margrave import InputError
from margrave.formats.export import export
from margrave.tables.terms.encoder import SparseEncoder
from tests.formats.databases import DATABASE_ERRORS, Database
from tests.formats.support import (
    LINEAR_MODELS,
    assert_same_columns,
    cased_levels,
    later_loans,
    loan_encoder,
    random_model,
    respelled_levels,
)
from tests.tables.support import encoder_of


def model_of(frame, **options):
    return random_model(encoder_of(frame, **options), [0, 1], "binary", "logistic")


@pytest.mark.parametrize("kind", LINEAR_MODELS)
def test_the_query_returns_what_predict_does(database, kind):
    model, frame = LINEAR_MODELS[kind](), later_loans()
    assert_same_columns(database.score(model, frame), model.predict(frame))


def test_a_table_imported_as_text_scores_the_same(database):
    model, frame = LINEAR_MODELS["logistic"](), later_loans().cast(pl.String)
    dates = ["2020-03-01", "2020-03-01T08:30:00", "2020-02-29T23:30:00-05:00", "2020-03-01T01:00:00Z", "", "NA"]
    dates += ["20200302", "43900"]
    frame = frame.with_columns(
        frame["children"].scatter(range(8), ["", " 2 ", "NA", "?", "#DIV/0!", "1e0", "+3", "many"]),
        frame["opened"].scatter(range(len(dates)), dates),
    )
    assert_same_columns(database.score(model, frame), model.predict(frame))


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *(("score", cell) for cell in ["1,200", "12 kg", "１２", "③", "1_000", "1e400"]),
        *(("opened", cell) for cell in ["31 Jan 2024", "2024-02-30", "99999", "99991231"]),
        *(("opened", cell) for cell in ["2023-05-06 24:00:00", "2023-05-06 15:04:00 EST"]),
    ],
)
def test_a_cell_that_would_be_read_differently_stops_the_query(database, column, cell):
    frame = later_loans().with_columns(pl.lit(cell).alias(column))
    with pytest.raises(DATABASE_ERRORS, match=cell):
        database.score(LINEAR_MODELS["logistic"](), frame)


def test_an_absent_column_stops_the_query(database):
    with pytest.raises(DATABASE_ERRORS, match="score"):
        database.score(LINEAR_MODELS["logistic"](), later_loans().drop("score"))


@pytest.mark.parametrize("kind", ["number", "category"])
def test_typed_booleans_and_integers(database, kind):
    frame = pl.DataFrame({"owner": [True, False, None, True] * 5, "code": [10, 200, 10, None] * 5})
    model = model_of(frame, kinds=dict.fromkeys(frame.columns, kind))
    assert_same_columns(database.score(model, frame), model.predict(frame))


def test_the_largest_floats_give_certain_scores(database):
    model, frame = model_of(pl.DataFrame({"x": [0.01, 0.02, 0.04]})), pl.DataFrame({"x": [1.7e308, -1.7e308]})
    assert_same_columns(database.score(model, frame), model.predict(frame))


def test_every_spelling_of_a_level(database):
    model, frame = respelled_levels()
    assert_same_columns(database.score(model, frame), model.predict(frame))


def test_levels_that_differ_only_in_case(database):
    model, frame = cased_levels()
    assert_same_columns(database.score(model, frame), model.predict(frame))


def test_a_whole_alphabet_of_capitals(database):
    letters = "абвгдеёжзийклмнопрстуфхцчшщъыьэюяαβγδεζηθικλμνξοπρστυφχψω"
    model = model_of(pl.DataFrame({"letter": list(letters) * 3}), kinds={"letter": "category"})
    frame = pl.DataFrame({"letter": list(letters.upper())})
    assert_same_columns(database.score(model, frame), model.predict(frame))


def test_many_unnamed_columns_and_many_classes(database):
    for width, n_classes in [(1005, 2), (3, 130)]:
        X = np.random.default_rng(0).normal(size=(5, width))
        scheme = "binary" if n_classes == 2 else "softmax"
        model = random_model(SparseEncoder(np.full(width, 7.0)), range(n_classes), scheme, "logistic")
        frame = pl.DataFrame(X, schema=[f"column_{number + 1}" for number in range(width)])
        assert_same_columns(database.score(model, frame), model.predict(X))


def test_kept_columns_and_table_names(database):
    model, frame = LINEAR_MODELS["softmax"](), later_loans().with_columns(pl.int_range(300).alias('row "id"'))
    schema = "public" if database.dialect == "postgres" else "main"
    scored = database.score(model, frame, table=f'{schema}.new "loans"; --', keep=['row "id"', "branch"])
    assert scored.pop('row "id"') == tuple(range(300))
    assert scored.pop("branch") == tuple(frame["branch"])
    assert_same_columns(scored, model.predict(frame))


def test_duckdb_keeps_the_order_of_a_table_that_it_scans_in_parallel():
    frame = pl.DataFrame({"id": range(300_000)}).with_columns(level=(pl.col("id") % 7).cast(pl.String) + "th floor")
    with duckdb.connect(config={"threads": 4}) as connection:
        model = model_of(frame.select("level").head(70), kinds={"level": "category"})
        assert Database("duckdb", connection).score(model, frame, keep="id")["id"] == tuple(frame["id"])


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("SQL_ASCII", ["ＮＥＷ\u3000york", "北京", "ｙｅｓ", "是", "否", "\xa0b\\302\\240"]),
        ("LATIN1", ["New\xa0York", "Zürich", "\xa0YES", "ª", "¹"]),
        ("EUC_CN", ["ＮＥＷ\u3000york", "北京", "是", "否"]),
    ],
)
def test_an_ascii_model_runs_on_postgres_in_any_encoding(postgres, encoding, cells):
    levels = ["New York", "a", "b\\302\\240", "1", "yes"]
    training = {"city": levels * 2, "member": ["yes", "no"] * 5, "owner": [1, 0] * 5, "day": ["2020-01-02", None] * 5}
    model = model_of(pl.DataFrame(training), kinds={"city": "category", "day": "date"})
    assert export(model, "sql", dialect="postgres").isascii()
    cells, flags = [*levels, *cells, None], ["Y", "0", *(cell for cell in cells if cell in "是否"), "unknown"]
    frame = pl.DataFrame({"city": cells, "member": cells, "day": "2021-03-04"}).join(
        pl.DataFrame({"owner": flags}), how="cross"
    )
    with postgres() as connection:
        connection.execute(f"CREATE DATABASE \"{encoding}\" ENCODING '{encoding}' TEMPLATE template0")
    with postgres(dbname=encoding, client_encoding="UTF8") as connection:
        database = Database("postgres", connection)
        assert_same_columns(database.score(model, frame), model.predict(frame))
        if encoding == "SQL_ASCII":  # It takes any text, so the model need not be ASCII.
            other, spellings = respelled_levels()
            assert_same_columns(database.score(other, spellings), other.predict(spellings))
        with pytest.raises(DATABASE_ERRORS, match=(digit := "²" if encoding == "LATIN1" else "２")):
            database.score(model, frame.with_columns(owner=pl.lit(digit)))


def test_what_a_query_cannot_express_is_refused():
    linear, encoder = LINEAR_MODELS["logistic"](), loan_encoder()
    reasons = {
        "kernel SVM": random_model(encoder, [0, 1], "binary", kernel=["rbf"], vectors=np.eye(encoder.width)),
        "system of equations": random_model(encoder, [0, 1, 2], "ovo", "platt"),
        "5,000 input columns": random_model(SparseEncoder(np.ones(5000)), [0, 1], "binary"),
        "differ only in case": model_of(pl.DataFrame({"age": [1.5, 2], "Age": [3.5, 1]})),
        "NUL": random_model(encoder, ["a\0b", "c"], "binary"),
    }
    for reason, model in reasons.items():
        with pytest.raises(InputError, match=f"^Cannot export this model to SQL: .*{reason}"):
            export(model, "sql")
    with pytest.raises(InputError, match="sqlite, duckdb, postgres"):
        export(linear, "sql", dialect="oracle")
