import json
import zipfile

import numpy as np
import polars as pl
import pytest

from margrave import load, save
from margrave.formats.model_file import load_table_model
from margrave.tables.columns.cells import numbers
from margrave.tables.findings import Findings
from margrave.tables.terms.operations import Hash
from tests.formats.format_1_tables import CASES, FOLDER, PRIVATE, behaviour, customers
from tests.formats.support import assert_same_columns, run_onnx

pytestmark = pytest.mark.filterwarnings("ignore::margrave.DataWarning")


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def assert_same_values(found, expected):
    for name, values in expected.items():
        if any(isinstance(value, float) for value in values):
            pair = (np.array(each, float) for each in (found[name], values))
            np.testing.assert_allclose(*pair, rtol=1e-9, atol=1e-12, err_msg=name)
        else:
            assert list(found[name]) == values, name


@pytest.mark.parametrize("name", CASES)
def test_a_migrated_model_predicts_explains_and_evaluates_as_it_did(name, tmp_path):
    model, expected = load(FOLDER / f"{name}.margrave"), recorded(name)
    found = behaviour(model, rows := CASES[name].later_rows(tmp_path))
    assert list(found["predict"]) == list(expected["predict"])
    assert found["stability"].keys() == expected["stability"].keys()
    # Stability now matches levels as scoring always did, in full width too, and lists none that is rare or hashed.
    for column in ["zip", "country", *["mail"] * (name in ("hashed", "kernel"))]:
        expected["stability"].pop(column, None)
    if name == "pairs":  # Reasons now follow the calibrated scores, which weigh the pairs differently.
        del expected["predict"]["reason_1"], expected["predict"]["reason_2"]
    if name == "scorecard":  # The card no longer names levels that were seen once.
        expected["explain"]["bin"] = [
            "team 0, team 2, any other" if PRIVATE in label else label for label in expected["explain"]["bin"]
        ]
    explained = found["explain"]
    if "coef" in explained and not model.model_.family.has_odds:  # An SVM now shows both, before and after calibration.
        explained = explained | {"coef": explained["machine_coef"]}
    for part, values in (found | {"explain": explained}).items():
        assert_same_values(values, expected[part])
    save(model, tmp_path / "again")
    assert load(tmp_path / "again").predict_frame(rows).equals(model.predict_frame(rows))


@pytest.mark.parametrize("name", ["unscaled", "text", "linear-svm", "pairs"])
def test_a_migrated_svm_is_explained_by_the_rule_that_predicts(name):
    model = load_table_model(FOLDER / f"{name}.margrave")
    lines, machine, (slope, offset) = model.summary.table, model.scorer.machine, model.scorer.calibration.T
    is_intercept = pl.col("term") == "intercept"
    before, after = (lines.filter(~is_intercept)[each].to_numpy() for each in ("machine_coef", "coef"))
    np.testing.assert_allclose(after, before * np.repeat(slope, len(before) // len(slope)))
    # The intercept is the score of a row whose every feature is 0 in its own units.
    origin = np.array([-each.centre / each.scale for each in model.encoder.features])
    for term, span in model.encoder.spans():
        if term.reference is not None:
            origin[span.start + term.reference] = 1
    np.testing.assert_allclose(
        lines.filter(is_intercept)["coef"], (machine.coef @ origin + machine.intercept) * slope + offset
    )


EXPORTED = [name for name, case in CASES.items() if name not in ("text", "hashed") and "german" not in case.written]


def plain_rows(name, folder):
    """And the old predictions of them. A database reads no units, and an export takes double precision."""
    rows, predictions = CASES[name].later_rows(folder), pl.DataFrame(recorded(name)["predict"])
    rows = rows.with_columns(pl.col(pl.Float32).cast(pl.Float64))
    if "weight" in rows:
        rows = rows.with_columns(weight=numbers(rows["weight"], "kg"))
    return rows, predictions.select(pl.exclude("^reason_.*$"))


@pytest.mark.parametrize("name", EXPORTED)
def test_the_graph_of_a_migrated_model_gives_the_old_scores(name, tmp_path):
    rows, expected = plain_rows(name, tmp_path)
    assert_same_columns(run_onnx(load_table_model(FOLDER / f"{name}.margrave"), rows), expected)


@pytest.mark.parametrize("name", [name for name in EXPORTED if name not in ("kernel", "pairs")])
def test_the_query_of_a_migrated_model_gives_the_old_scores(database, name, tmp_path):
    rows, expected = plain_rows(name, tmp_path)
    assert_same_columns(database.score(load_table_model(FOLDER / f"{name}.margrave"), rows), expected)


@pytest.mark.parametrize("name", ["levels", "kernel", "scorecard"])
def test_saving_again_forgets_the_rare_levels(name, tmp_path):
    save(load(old := FOLDER / f"{name}.margrave"), new := tmp_path / "again")
    assert [PRIVATE.encode() in zipfile.ZipFile(path).read("model.json") for path in (old, new)] == [True, False]


@pytest.mark.parametrize("name", ["levels", "kernel", "scorecard"])
def test_the_training_rows_of_a_migrated_model_have_not_drifted(name):
    rows = CASES[name].labelled(customers(CASES[name].rows, 0))[0]
    score, *columns = load(FOLDER / f"{name}.margrave").evaluate(rows).stability
    assert max(each.index for each in columns) < 1e-12
    # The kernel model's record counts five equal rows in two bins, because their scores differed in the last bit.
    assert score.index == pytest.approx(0.00594458 if name == "kernel" else 0, rel=1e-6, abs=1e-12)


def test_the_last_ordinary_value_is_not_counted_as_capped():
    load_table_model(FOLDER / "numbers.margrave").encode(customers(2500, 0), found := Findings())
    assert [(each.column, each.count) for each in found if each.kind == "clipped"] == [("income", 2)]


def test_the_files_hold_what_they_are_meant_to():
    encoders = {name: load_table_model(FOLDER / f"{name}.margrave").encoder for name in CASES}
    assert isinstance(encoders["hashed"].terms[0].operation, Hash)
    assert encoders["calendar"].used["seen"].terms == ("line", "month", "weekday", "hour")
    assert encoders["numbers"].used["debt"].indicators == (0,)
    assert [column.spelling for column in encoders["german-file"].columns] == [",", ",", "dmy"]


def test_an_unpenalised_model_would_still_be_fitted_on_rows_with_gaps():
    assert [load(FOLDER / f"{name}.margrave").missing for name in ("unpenalised", "levels")] == ["flag", None]
