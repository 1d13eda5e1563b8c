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

from margrave import InputError, TableClassifier
from margrave.tables.columns.column import Column, parse
from margrave.tables.columns.leaks import leaking_columns
from margrave.tables.findings import Findings
from margrave.tables.reading.files import read_table
from margrave.tables.terms.learning import learn_scales
from margrave.tables.terms.operations import Hash
from margrave.tables.terms.term import Style
from tests.tables.support import encoder_of, features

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


def findings(encoder, X):
    encoder.encode(X, found := Findings())
    return {(each.column, each.kind): (each.count, *each.examples) for each in found}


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
    "n": (list(range(ROWS))[::-1], "ignore"),
    "CustomerId": ([13 * n for n in range(ROWS)], "ignore"),
    "price": ([10_000_000 + 99_731 * n for n in range(ROWS)], "number"),
    "area code": ([f"{800 + n % 40}xx" for n in range(ROWS)], "category"),
    "issued": (repeated("Dec-15", "Jan-16", "Mar-14"), "date"),
    "called": ([f"{n % 24}:{n % 60:02}" for n in range(ROWS)], "time"),
    "genres": (repeated("a;b", "b;a", "a", "b;c", "c;a;b", "c"), "tags"),
    "embedding": ([f"[{n / 7}, -0.5, 1e-3]" for n in range(ROWS)], "vector"),
    "genotype": (repeated("AA", "Aa", "aa"), "category"),
    "billingZip": (repeated(10001, 60601, 90210), "category"),
    "user": ([2**62 + n % 30 for n in range(ROWS)], "category"),
    "fee": ([f"A${n * n}.50" for n in range(ROWS)], "number"),
    "phone": ([13_800_000_000 + 9973 * n for n in range(ROWS)], "ignore"),
    "reference": ([f"AB-{n}x" for n in range(ROWS)], "ignore"),
    "constant": (repeated("a", "a "), "ignore"),
    "nothing": (repeated("", None), "ignore"),
}


@pytest.mark.parametrize("as_text", [False, True])
def test_kinds(as_text):
    frame = pl.DataFrame({name: cells for name, (cells, _) in KINDS.items()})
    found = {each.name: each.kind for each in encoder_of(frame.cast(pl.String) if as_text else frame).columns}
    assert found == {name: kind for name, (_, kind) in KINDS.items()}


def test_a_short_run_of_ages_is_no_row_number():
    assert encoder_of({"n": range(1, 31), "age": range(30, 60)}).names == ("age",)


def test_overrides_go_by_name_or_position():
    encoder = encoder_of(table(), kinds={"Visits": "category", "1": "ignore"})
    assert [encoder.columns[k].kind for k in (0, -1)] == ["ignore", "category"]
    with pytest.raises(InputError, match="'home' has no cell"):
        encoder_of(table(), kinds={"home": "number"})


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
    encoder = encoder_of(table())
    expected = encoder.encode(table())
    np.testing.assert_allclose(encoder.encode(convert(table())), expected)
    np.testing.assert_allclose(encoder_of(convert(table())).encode(table()), expected)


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
    encoder = encoder_of(table().select("x", "home"))
    new = pd.DataFrame({"HOME": [" Owner", "castle", None], "extra": 0, "x": ["1,200", "#DIV/0!", "NA"]})
    assert findings(encoder, new) == {
        ("x", "missing"): (2,),
        ("x", "unreadable"): (1, "#DIV/0!"),
        ("home", "missing"): (1,),
        ("home", "unseen"): (1, "castle"),
    }
    found, x = features(encoder, new), encoder.features[0]
    assert found["x"] * x.scale + x.centre == pytest.approx([1200, x.centre, x.centre])
    assert found["x is missing"].tolist() == [0, 1, 1]
    assert found["home = owner"].tolist() == [1, 0, 0]
    assert found["home is missing"].tolist() == [0, 0, 1]


def test_a_missing_or_wrong_column_is_refused():
    encoder = encoder_of(table())
    with pytest.raises(InputError, match="lacks 1 column .*'home'"):
        encoder.encode(table().drop("home"))
    with pytest.raises(InputError, match="'x' should hold numbers"):
        TableClassifier(C=1).fit(table(), "paid").predict(table().with_columns(x="opened"))


@pytest.mark.parametrize("outlier", [1e9, -1e300])
def test_one_outlier_does_not_flatten_its_column(outlier):
    values = np.random.RandomState(0).randn(ROWS)
    X = np.append(values, outlier)[:, None]
    line, flag = (encoder := encoder_of(X)).encode(X).T
    assert line[:-1].std() > 0.9 and flag.nonzero()[0].tolist() == [ROWS]
    assert findings(encoder, X) == {("column_1", "clipped"): (1,)}
    assert encoder_of(X, scale=False).encode(X[:-1])[:, 0].tolist() == values.tolist()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit):
    X = np.random.RandomState(0).randn(ROWS, 2)
    np.testing.assert_allclose(encoder_of(X * unit).encode(X * unit), (X - X.mean(0)) / X.std(0))


def test_frequency_weights_are_repeats():
    frame, counts = table(), np.random.RandomState(1).randint(1, 4, ROWS)
    weighted = encoder_of(frame, weights=counts, weights_are_rows=True)
    copied = encoder_of(frame[np.repeat(np.arange(ROWS), counts)])
    np.testing.assert_allclose(weighted.encode(frame), copied.encode(frame), atol=1e-12)


def test_rare_levels_are_pooled_and_many_levels_stay_sparse():
    frame = pl.DataFrame({"shop": [f"s{n}" for n in range(500)] * 4 + ["once", "only"], "x": np.arange(2002) / 7})
    encoder = encoder_of(frame)
    assert sp.issparse(encoder.encode(frame)) and encoder.width == 502
    found = features(encoder, pl.DataFrame({"shop": ["once", "new", "S7"], "x": [0, 0, 0]}))
    assert found["shop is a rare level"].tolist() == [1, 1, 0] and found["shop = s7"].tolist() == [0, 0, 1]


def test_codes_and_cycles_get_indicators_unless_the_fit_is_unpenalised():
    frame = table(3000)
    found = features(encoder_of(frame), frame)
    np.testing.assert_array_equal(found["visits = 2"], frame["visits"] == 2)
    np.testing.assert_array_equal(found["opened on Sunday"], frame["opened"].dt.weekday() == 7)
    np.testing.assert_array_equal(found["opened in March"], frame["opened"].dt.month() == 3)
    matrix = encoder_of(frame, textbook=True).encode(frame)
    assert np.linalg.matrix_rank(sm.add_constant(matrix)) == matrix.shape[1] + 1 == 9


def test_polynomial_features_span_the_polynomials():
    X = np.random.RandomState(0).randn(ROWS, 2) + 5
    plain = features(encoder_of(X, degree=2, scale=False), X)
    np.testing.assert_allclose(plain["column_1 × column_2"], X[:, 0] * X[:, 1])
    encoder = encoder_of(X, degree=2)
    square = encoder.features[2]
    in_own_units = features(encoder, X)[square.name] * square.scale + square.centre
    np.testing.assert_allclose(in_own_units, (X[:, 0] - X[:, 0].mean()) ** 2, atol=1e-12)
    with pytest.raises(InputError, match="limits are"):
        encoder_of(np.random.RandomState(0).randn(5, 60), degree=5)


def test_text_splits_into_words_characters_and_pairs():
    frame = pl.DataFrame({"t": ["Call 0800 NOW!", "很好吃, ok", None]})
    encoder = encoder_of(frame, kinds={"t": "text"})
    assert {"call", "####", "now !", "很", "好吃", "ok"} <= set(encoder.terms[0].operation.tokens)
    assert np.linalg.norm(encoder.encode(frame).toarray(), axis=1) == pytest.approx([1, 1, 0])


def test_sparse_input_is_scaled_by_magnitude_and_may_change_width():
    X = sp.csr_matrix([[1.0, -4, 0], [0, 2, 0]])
    encoder = learn_scales(X, Style(), None)
    assert encoder.encode(X[:, :2]).toarray().tolist() == [[1, -1, 0], [0, 0.5, 0]]
    wider = sp.hstack([X, X])
    assert encoder.encode(wider).shape == (2, 3)
    assert findings(encoder, wider) == {("features past the first 3", "later features"): (3,)}
    assert X[0, 1] == -4


def test_a_category_is_hashed_only_where_a_sample_misses_many_of_its_levels():
    frame = pl.DataFrame({"user": [f"u{n % 4000}" for n in range(6000)], "shop": [f"s{n % 1500}" for n in range(6000)]})
    assert [column.terms for column in encoder_of(frame, total_rows=40_000).columns] == [("hashed",), ("levels",)]
    X = parse([Column("user", "category")], pl.DataFrame({"user": [" 123456789", None]}), {}, Findings())
    # The published check value of CRC-32.
    assert Hash("user", 1 << 18).apply(X, []).slots.tolist() == [0xCBF43926 % (1 << 18), 0]


@pytest.mark.parametrize("code", [-9999, -1e9, 99999, 999])
def test_a_code_is_no_quantity(code):
    age = np.random.RandomState(0).randint(20, 70, 500).astype(float)
    frame = pl.DataFrame({"age": np.where(np.arange(500) % 10, age, code)})
    line, flag = encoder_of(frame).encode(frame).T
    assert (flag == (frame["age"].to_numpy() == code)).all() and not line[flag > 0].any()
    assert np.corrcoef(line[flag == 0], age[flag == 0])[0, 1] == pytest.approx(1)


def test_named_codes_need_not_stand_out():
    frame = pl.DataFrame({"income": [999.0, -9999, *range(500, 1500, 7)]})
    found = features(encoder_of(frame, special={"income": [-9999, 999]}), frame[:3])
    assert found["income = 999"].tolist() == [1, 0, 0] and found["income = -9999"].tolist() == [0, 1, 0]
    assert found["income"][:2].tolist() == [0, 0]


def test_tags_and_vectors_are_the_same_as_lists_and_as_text():
    lists = pl.DataFrame({"t": repeated(["a", "b"], ["b", "a"], ["c"], [], ["a"], ["b", "c"])})
    lists = lists.with_columns(v=pl.Series(np.random.RandomState(0).randn(ROWS, 3).tolist()))
    text = pl.DataFrame({"t": lists["t"].list.join("; "), "v": list(map(str, lists["v"].to_list()))})
    found = features(encoder_of(lists), lists)
    assert found["t: a"][:6].tolist() == [1, 1, 0, 0, 1, 0]
    assert np.corrcoef(found["v[2]"], lists["v"].list.get(1))[0, 1] == pytest.approx(1)
    np.testing.assert_allclose(encoder_of(text).encode(text), encoder_of(lists).encode(lists))
    short = pl.DataFrame({"t": ["z"], "v": ["[1, 2]"]})
    assert findings(encoder_of(lists), short)["v", "unreadable"] == (1, "[1, 2]")


def test_copies_of_the_target_are_found_even_when_rows_are_sorted_by_class():
    y = np.arange(ROWS) >= 80
    frame = table().with_columns(word=np.where(y, "bad", "good"), loss=y * np.linspace(1, 9, ROWS), same=0)
    assert leaking_columns(encoder_of(frame).parse(frame), y) == ["word", "loss"]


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
    encoder = encoder_of(frame, kinds=kinds, textbook=True)
    coef = sm.Logit(y, sm.add_constant(encoder.encode(frame))).fit(disp=0).params[1:]
    found = {feature.name: weight / feature.scale for feature, weight in zip(encoder.features, coef, strict=True)}
    assert {term: found[term] for term in expected} == pytest.approx(expected, rel=5e-4)


def test_chinese_reviews_are_learnable(data):
    train, test = (read_table(data / f"openrice.{part}.tsv.gz").frame for part in ("valid", "test"))
    encoder = encoder_of(train.drop("label"))
    model = LogisticRegression(C=30).fit(encoder.encode(train), train["label"])
    assert f1_score(test["label"], model.predict(encoder.encode(test)), average="macro") > 0.7
