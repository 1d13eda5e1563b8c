"""Cells that Python objects, frames and files each hold in a way of their own."""

import json
from datetime import time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from margrave import DataWarning, TableClassifier
from tests.tables.generated import IN_MEMORY, random_table

pytestmark = pytest.mark.filterwarnings("error::margrave.errors.DataWarning")


def fitted(cells, **settings):
    """A model in which each of these cells has its own chance."""
    random = np.random.default_rng(0)
    picks = random.integers(len(cells), size=400)
    frame = pl.DataFrame({"c": pl.Series(cells).gather(picks), "x": random.normal(size=400)})
    model = TableClassifier(C=1, **settings).fit(frame, random.random(400) < (picks + 1) / (len(cells) + 1))
    rows = pl.DataFrame({"c": cells, "x": 0.0})
    expected = model.predict_proba(rows)
    assert len(np.unique(expected[:, 1])) == len(cells)
    return model, rows, expected


@pytest.mark.parametrize("form", ["pandas", "pandas objects", "arrow", "records"])
@pytest.mark.parametrize(
    "cells",
    [
        [[100], [200, 300], [100, 200, 300]],
        [timedelta(hours=1), timedelta(days=2), timedelta(days=5, seconds=0.5)],
        [{"year": 1990, "by": {"name": "a"}}, {"year": 2020, "by": {"name": "b"}}],
        ["AA", "Aa", "aa"],
    ],
    ids=["whole tags", "durations", "nested", "cased"],
)
def test_any_container(cells, form):
    model, rows, expected = fitted(cells)
    np.testing.assert_allclose(model.predict_proba(IN_MEMORY[form](rows)), expected)


@pytest.mark.parametrize("write", [json.dumps, str, lambda tags: str(np.array(tags)), ";".join, " | ".join])
def test_tags_as_programs_write_them(write):
    cells = [["Children's"], ["Café", "Film Noir"], ["War, modern", "Café", "1"]]
    model, _, expected = fitted(cells)
    records = [{"c": write(tags), "x": 0} for tags in cells]
    np.testing.assert_allclose(model.predict_proba(records), expected)
    np.testing.assert_allclose(model.predict_proba([{"c": cells[0], "x": 0}, *records[1:]]), expected)
    with pytest.warns(DataWarning, match="c: 1 with a level .*'western'"):
        model.predict({"c": "Café;Western", "x": 0})


def test_a_record_is_scored_the_same_alone():
    model, rows, expected = fitted([[0.5, 1.0, 2.0, 3.0], [4.0, 3.0, 2.0, 1.5]], drop=["x"])
    np.testing.assert_allclose(model.predict_proba({"c": rows["c"][1].to_list()}), expected[1:])
    model = fitted([10**17 + 1, 10**17 + 2], kinds={"c": "category"})[0]
    records = [{"c": 10**17 + 1, "x": 0}, {"c": np.nan, "x": 0}, {"x": 0}]
    with pytest.warns(DataWarning, match="missing"):
        np.testing.assert_allclose([model.predict_proba(each)[0] for each in records], model.predict_proba(records))


def test_times_of_day_in_a_workbook(tmp_path):
    model, rows, expected = fitted([time(0, 0), time(9, 30), time(20, 46)])
    rows.write_excel(tmp_path / "t.xlsx")
    np.testing.assert_allclose(model.predict_proba(tmp_path / "t.xlsx"), expected)


def test_decimal_labels_equal_their_predictions():
    frame = random_table(0, kinds=["amount"], gaps=0).with_columns(pl.col("y").cast(pl.Decimal(1, 0)))
    assert set(TableClassifier(C=1).fit(frame, "y").predict(frame)) == {Decimal(0), Decimal(1)}
