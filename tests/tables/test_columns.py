import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from margrave.errors import InputError
from margrave.tables.columns.category import HashedColumn
from margrave.tables.columns.features import CellCounts
from margrave.tables.columns.leaks import copies_of_target
from margrave.tables.columns.learning import ColumnOptions, learn_encoder
from margrave.tables.large.survey import sample_rows
from margrave.tables.reading.files import read_table

ROWS = 120


def table(rows=ROWS):
    random = np.random.RandomState(0)
    return pl.DataFrame(
        {
            "x": pl.Series(random.randn(rows) * 3 + 50).scatter([3, 9], None),
            "home": pl.Series(random.choice(["owner", "renter", "None"], rows, p=[0.6, 0.3, 0.1])).scatter(5, None),
            "opened": [date(2020, 1, 1) + timedelta(int(day)) for day in random.randint(0, 900, rows)],
            "paid": random.rand(rows) < 0.5,
            "visits": random.poisson(2, rows),
        }
    )


def features(encoder, X):
    matrix = encoder.encode(X).matrix
    matrix = matrix.toarray() if encoder.sparse else matrix
    return {feature.name: column for feature, column in zip(encoder.features, matrix.T, strict=True)}


def repeated(*cells):
    return list(cells) * (ROWS // len(cells))


AMOUNTS = [str(7 * n * n % 1013) for n in range(ROWS)]
KINDS = {
    "bad cell": (["#DIV/0!", "1,200", "oops", *AMOUNTS[3:]], "number"),
    "mostly absent": (["1.5", "2.5", *["NA"] * (ROWS - 2)], "number"),
    "weight": ([f"{amount} kg" for amount in AMOUNTS], "number"),
    "children": (repeated("0", "1", "2", "0", "1", "3+"), "category"),
    "area": (repeated("01234", "10001", "90210"), "category"),
    "store_id": (repeated(11, 52, 73, 94), "category"),
    "day": (repeated(20240131, 20240215, 20240301), "date"),
    "review": ([f"the {amount} was very good" for amount in AMOUNTS], "text"),
    "评论": ([f"这家店的{amount}很好吃" for amount in AMOUNTS], "text"),
    "unix time": ([1_700_000_000 + 9973 * n for n in range(ROWS)], "number"),
    "acid": ([13 * n for n in range(ROWS)], "number"),
    "n": (list(range(ROWS))[::-1], "ignored"),
    "CustomerId": ([13 * n for n in range(ROWS)], "ignored"),
    "phone": ([13_800_000_000 + 9973 * n for n in range(ROWS)], "ignored"),
    "reference": ([f"AB-{n}x" for n in range(ROWS)], "ignored"),
    "constant": (repeated("a", "A "), "ignored"),
    "nothing": (repeated("", None), "ignored"),
}


@pytest.mark.parametrize("as_text", [False, True])
def test_kinds(as_text):
    frame = pl.DataFrame({name: cells for name, (cells, _) in KINDS.items()})
    found = {name: kind for name, kind, _ in learn_encoder(frame.cast(pl.String) if as_text else frame).describe()}
    assert found == {name: kind for name, (_, kind) in KINDS.items()}


def test_a_short_run_of_ages_is_no_row_number():
    assert learn_encoder({"n": range(1, 31), "age": range(30, 60)}).names == ("age",)


def test_overrides_go_by_name_or_position():
    encoder = learn_encoder(table(), ColumnOptions(kinds={"Visits": "category", "1": "ignore"}))
    assert encoder.ignored == {"x": "as asked"} and encoder.columns[-1].kind == "category"
    with pytest.raises(InputError, match="'home' has no cell"):
        learn_encoder(table(), ColumnOptions(kinds={"home": "number"}))


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.cast(pl.String),
        lambda frame: frame.to_pandas(),
        lambda frame: frame.to_pandas().convert_dtypes(),
        lambda frame: frame.to_pandas().astype(object),
        lambda frame: frame.to_pandas().astype({"home": "category", "opened": "datetime64[s]"}),
        lambda frame: frame.to_dicts(),
    ],
)
def test_the_type_of_frame_does_not_matter(convert):
    encoder = learn_encoder(table())
    expected = encoder.encode(table()).matrix
    np.testing.assert_allclose(encoder.encode(convert(table())).matrix, expected)
    np.testing.assert_allclose(learn_encoder(convert(table())).encode(table()).matrix, expected)


def test_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from margrave.tables.columns.frames import as_frame
times = pd.to_datetime(["1970-01-02 09:00+09:00", None])
print(as_frame(pd.DataFrame({"a": ["x", None], "b": pd.array([1, None]), "c": times})).cast(str).rows())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[('x', '1', '1970-01-02 00:00:00.000000'), (None, None, None)]"


def test_bad_cells_and_new_levels_are_counted_and_no_row_is_lost():
    encoder = learn_encoder(table().select("x", "home"))
    new = pd.DataFrame({"HOME": [" Owner", "castle", None], "extra": 0, "x": ["1,200", "#DIV/0!", "NA"]})
    assert encoder.encode(new).cells == {
        "x": CellCounts(missing=1, unreadable=1, examples=("#DIV/0!",)),
        "home": CellCounts(missing=1, unseen=1, examples=("castle",)),
    }
    found, x = features(encoder, new), encoder.features[0]
    assert found["x"] * x.scale + x.centre == pytest.approx([1200, x.centre, x.centre])
    assert found["x is missing"].tolist() == [0, 1, 1]
    assert found["home = owner"].tolist() == [1, 0, 0]
    assert found["home is missing"].tolist() == [0, 0, 1]


def test_a_missing_or_wrong_column_is_refused():
    encoder = learn_encoder(table())
    with pytest.raises(InputError, match="lacks 1 column .*'home'"):
        encoder.encode(table().drop("home"))
    with pytest.raises(InputError, match="'x' should hold numbers"):
        encoder.encode(table().with_columns(x="opened"))


@pytest.mark.parametrize("outlier", [1e9, -1e300])
def test_one_outlier_does_not_flatten_its_column(outlier):
    values = np.random.RandomState(0).randn(ROWS)
    X = np.append(values, outlier)[:, None]
    encoded = learn_encoder(X).encode(X)
    assert encoded.matrix[:-1].std() > 0.9 and encoded.cells["column_1"].clipped == 1
    assert learn_encoder(X, ColumnOptions(scale=False)).encode(X[:-1]).matrix[:, 0].tolist() == values.tolist()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit):
    X = np.random.RandomState(0).randn(ROWS, 2)
    np.testing.assert_allclose(learn_encoder(X * unit).encode(X * unit).matrix, (X - X.mean(0)) / X.std(0))


def test_weights_are_repeats():
    frame, counts = table(), np.random.RandomState(1).randint(0, 4, ROWS)
    weighted = learn_encoder(frame, weights=counts)
    copied = learn_encoder(frame[np.repeat(np.arange(ROWS), counts)])
    np.testing.assert_allclose(weighted.encode(frame).matrix, copied.encode(frame).matrix, atol=1e-12)


def test_rare_levels_are_pooled_and_many_levels_stay_sparse():
    frame = pl.DataFrame({"shop": [f"s{n}" for n in range(500)] * 4 + ["once", "only"], "x": np.arange(2002) / 7})
    encoder = learn_encoder(frame)
    assert sp.issparse(encoder.encode(frame).matrix) and encoder.width == 502
    found = features(encoder, pl.DataFrame({"shop": ["once", "new", "S7"], "x": [0, 0, 0]}))
    assert found["shop is a rare level"].tolist() == [1, 1, 0] and found["shop = s7"].tolist() == [0, 0, 1]


def test_codes_and_cycles_get_indicators_unless_the_fit_is_unpenalised():
    frame = table(3000)
    found = features(learn_encoder(frame), frame)
    np.testing.assert_array_equal(found["visits = 2"], frame["visits"] == 2)
    np.testing.assert_array_equal(found["opened on Sunday"], frame["opened"].dt.weekday() == 7)
    np.testing.assert_array_equal(found["opened in March"], frame["opened"].dt.month() == 3)
    matrix = learn_encoder(frame, ColumnOptions(reference=True)).encode(frame).matrix
    assert np.linalg.matrix_rank(sm.add_constant(matrix)) == matrix.shape[1] + 1 == 9


def test_polynomial_features_span_the_polynomials():
    X = np.random.RandomState(0).randn(ROWS, 2) + 5
    plain = features(learn_encoder(X, ColumnOptions(degree=2, scale=False)), X)
    np.testing.assert_allclose(plain["column_1 × column_2"], X[:, 0] * X[:, 1])
    encoder = learn_encoder(X, ColumnOptions(degree=2))
    square = encoder.features[2]
    in_own_units = features(encoder, X)[square.name] * square.scale + square.centre
    np.testing.assert_allclose(in_own_units, (X[:, 0] - X[:, 0].mean()) ** 2, atol=1e-12)
    with pytest.raises(InputError, match="limits are"):
        learn_encoder(np.random.RandomState(0).randn(5, 60), ColumnOptions(degree=5))


def test_text_splits_into_words_characters_and_pairs():
    frame = pl.DataFrame({"t": ["Call 0800 NOW!", "很好吃, ok", None]})
    encoder = learn_encoder(frame, ColumnOptions(kinds={"t": "text"}))
    assert {"call", "####", "now !", "很", "好吃", "ok"} <= set(encoder.columns[0].tokens)
    assert np.linalg.norm(encoder.encode(frame).matrix.toarray(), axis=1) == pytest.approx([1, 1, 0])


def test_sparse_input_is_scaled_by_magnitude_and_may_change_width():
    X = sp.csr_matrix([[1.0, -4, 0], [0, 2, 0]])
    encoder = learn_encoder(X)
    assert encoder.encode(X[:, :2]).matrix.toarray().tolist() == [[1, -1, 0], [0, 0.5, 0]]
    wider = encoder.encode(sp.hstack([X, X]))
    assert wider.matrix.shape == (2, 3) and wider.cells["features past the first 3"].unseen == 3
    assert X[0, 1] == -4


def test_a_sample_of_partitions_is_uniform_and_its_large_categories_are_hashed():
    parts = [pl.DataFrame({"part": k % 2 == 0, "user": [f"u{n % 2000}" for n in range(5000)]}) for k in range(8)]
    sample, total = sample_rows(parts, 6000)
    assert (sample.height, total) == (6000, 40_000) and sample["part"].mean() == pytest.approx(0.5, abs=0.03)
    assert isinstance(learn_encoder(sample, total_rows=total).columns[1], HashedColumn)
    # The published check value of CRC-32.
    lanes, _ = HashedColumn("user", 1 << 18).encode(pl.Series([" 123456789", None]))
    assert lanes[0].slots.tolist() == [0xCBF43926 % (1 << 18), 0]


def test_copies_of_the_target_are_found_even_when_rows_are_sorted_by_class():
    y = np.arange(ROWS) >= 80
    frame = table().with_columns(word=np.where(y, "bad", "good"), loss=y * np.linspace(1, 9, ROWS), same=0)
    assert copies_of_target(frame, y) == ["word", "loss"]


@pytest.mark.parametrize(
    ("name", "target", "kinds", "expected"),
    [
        (
            "birthwt",
            "low",
            {"bwt": "ignore", "race": "category"},
            {"lwt": -0.01542, "race = 2": 1.27226, "ptl": 0.54334},
        ),
        ("islr_default", "default", {}, {"student = Yes": -0.6468, "balance": 5.737e-3, "income": 3.033e-6}),
        ("islr_smarket", "Direction", {"Year": "ignore", "Today": "ignore"}, {"Lag5": 0.010313, "Volume": 0.135441}),
    ],
)
def test_textbook_coefficients_come_back_in_their_own_units(data, name, target, kinds, expected):
    frame = read_table(data / f"{name}.csv.gz").frame
    y = frame.drop_in_place(target).is_in(["1", "Yes", "Up"]).to_numpy()
    encoder = learn_encoder(frame, ColumnOptions(kinds=kinds, reference=True))
    coef = sm.Logit(y, sm.add_constant(encoder.encode(frame).matrix)).fit(disp=0).params[1:]
    found = {feature.name: weight / feature.scale for feature, weight in zip(encoder.features, coef, strict=True)}
    assert {term: found[term] for term in expected} == pytest.approx(expected, rel=5e-4)


def test_chinese_reviews_are_learnable(data):
    train, test = (read_table(data / f"openrice.{part}.tsv.gz").frame for part in ("valid", "test"))
    encoder = learn_encoder(train.drop("label"))
    model = LogisticRegression(C=30).fit(encoder.encode(train).matrix, train["label"])
    assert f1_score(test["label"], model.predict(encoder.encode(test).matrix), average="macro") > 0.7
