"""Tables and models for the export tests. Coefficients are random, since an export need not know how they arose."""

import os
import shutil
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest

from margrave.formats.export import export
from margrave.problems.kernel.function import Kernel
from margrave.scoring.kernel import KernelMachine
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Scorer, identity_calibration
from margrave.tables.columns.cells import days, hours
from margrave.tables.model import TableModel
from margrave.tables.points import PointScale
from tests.tables.support import encoder_of

INCOME, CITY = '月收入 "元"', "city'); DROP TABLE data; --"
CITIES = ["New York", "O'Hare", "back\\slash", "100%", "Zürich", "北京", "Москва", "ΑΘΉΝΑΣ", "İzmir", "NA", "a.b{0}"]


def program(name, folders=()):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def loans(rows=2500, seed=0):
    random = np.random.default_rng(seed)
    income = random.lognormal(8, 0.5, rows)
    income[0] = 1e9
    frame = pl.DataFrame(
        {
            INCOME: income,
            "score": random.normal(size=rows),
            "children": random.integers(0, 4, rows).astype(float),
            CITY: [*random.choice(CITIES, rows - 2), "Rare", "Rarer"],
            "branch": random.choice(["1", "2", "-3", "10"], rows),
            "opened": [datetime(2019, 1, 1) + timedelta(minutes=int(m)) for m in random.integers(0, 2e6, rows)],
        }
    )
    return frame.select(column.scatter(random.integers(1, rows - 2, rows // 20), None) for column in frame)


def later_loans():
    """With unseen levels, other spellings of known ones, far dates and extreme values."""
    frame = loans(300, seed=1)
    cities = [
        " new  YORK ",
        "new\tyork",
        "ZÜRICH",
        "Zu\u0308rich",
        "МОСКВА",
        "αθήνας",
        "İZMIR",
        "Paris",
        "",
        "?",
        "N/A",
    ]
    changes = {
        CITY: [*cities, "aXb{0}", "\u3000北京", "Ｎew ＹＯＲＫ", "１００％", "back＼slash", "？"],
        "branch": ["1.0", "-3.00", "10.0", "1.", "1.5", "100", "1.0.0", ".0", "１０"],
        "score": [1e4, -1e4, 1e30, -1e30, float("inf"), float("nan"), 1e-300],
        "opened": [datetime(1969, 12, 31, 23), datetime(2024, 2, 29), datetime(2100, 3, 1), datetime(2000, 1, 1)],
    }
    starts = np.cumsum([1, *map(len, changes.values())])
    return frame.with_columns(
        frame[name].scatter(start + np.arange(len(values)), values)
        for start, (name, values) in zip(starts, changes.items(), strict=False)
    )


@cache
def loan_encoder(**options):
    return encoder_of(loans(), kinds={"branch": "category"}, **options)


def scorecard():
    frame = loans()
    risk = frame["score"].fill_null(1) + frame["opened"].dt.year().fill_null(2020) - 2020
    risk += frame[CITY].str.len_chars().fill_null(0) / 3 + np.random.default_rng(0).logistic(size=len(frame))
    encoder = encoder_of(frame, (risk > 3).to_numpy(), kinds={"branch": "category"}, scorecard=True)
    return random_model(encoder, ["good", "bad"], "binary", "logistic", points=PointScale(), threshold=0.4)


def random_model(encoder, classes, scheme, probabilities=None, kernel=None, vectors=None, **fields):
    """`probabilities` is "logistic", "platt" or None."""
    random, n_classes = np.random.default_rng(0), len(classes)
    outputs = {"binary": 1, "ovo": n_classes * (n_classes - 1) // 2}.get(scheme, n_classes)
    intercept = random.normal(size=outputs) / 4
    if kernel is None:
        machine = LinearMachine(random.normal(size=(outputs, encoder.width)) / 2, intercept)
    else:
        count = vectors.shape[0]
        coef = random.normal(size=(n_classes - 1 if scheme == "ovo" else outputs, count))
        counts = np.bincount(np.arange(count) % n_classes)
        machine = KernelMachine(Kernel(*kernel), vectors, coef, intercept, counts, scheme == "ovo", np.arange(count))
    calibration = {
        "logistic": identity_calibration(outputs),
        "platt": random.uniform([0.5, -1], [2, 1], (outputs, 2)),
        None: None,
    }[probabilities]
    scorer = Scorer(np.array(classes), machine, scheme, calibration)
    return TableModel(encoder, scorer, "logistic", ("target",), **fields)


LINEAR_MODELS = {
    "logistic": lambda: random_model(loan_encoder(), ["no", 'it\'s "是"'], "binary", "logistic"),
    "threshold": lambda: random_model(loan_encoder(textbook=True), [2, 1], "binary", "platt", threshold=0.2),
    "no probabilities": lambda: random_model(loan_encoder(), [False, True], "binary", threshold=-0.5),
    "products": lambda: random_model(loan_encoder(degree=3), [-1.0, 1.0], "binary", "logistic"),
    "softmax": lambda: random_model(loan_encoder(), list("abc"), "softmax", "logistic"),
    "one against the rest": lambda: random_model(loan_encoder(), list("abc"), "ovr", "platt"),
    "votes": lambda: random_model(loan_encoder(), [1, 2, 3, 4], "ovo"),
    "multi-label": lambda: random_model(loan_encoder(), list("abc"), "multilabel", "logistic", threshold=0.3),
    "scorecard": scorecard,
}


def assert_same_columns(exported, expected):
    assert list(exported) == expected.columns
    for column in expected:
        if column.name.startswith("prediction"):
            assert list(exported[column.name]) == column.to_list()
        else:
            np.testing.assert_allclose(exported[column.name], column, rtol=1e-8, atol=1e-12, err_msg=column.name)


def run_onnx(model, X):
    content = export(model, "onnx")
    onnx.checker.check_model(onnx.load_from_string(content), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Its idle threads spin.
    session = onnxruntime.InferenceSession(content, options)
    inputs = session.get_inputs()
    feed = {"X": X} if isinstance(X, np.ndarray) else {each.name: _tensor(X[each.name], each.type) for each in inputs}
    # An output that has the name of an input gains an underscore.
    names = [each.name.removesuffix("_") for each in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def _tensor(column, kind):
    if kind == "tensor(string)":
        return column.cast(pl.String).fill_null("").to_numpy()
    if column.dtype.is_temporal():
        return (hours if column.dtype == pl.Time else days)(column).to_numpy()
    return column.to_numpy() if column.dtype == pl.Array else column.cast(pl.Float64).to_numpy()


def cased_levels():
    encoder = encoder_of(pl.DataFrame({"genotype": ["ÄÄ", "Ää", "ää", None] * 3}))
    cells = ["ÄÄ", " Ää", "ää", "a\u0308a\u0308", "äÄ", "NA", "na", None]
    return random_model(encoder, [0, 1], "binary", "logistic"), pl.DataFrame({"genotype": cells})


def respelled_levels():
    """A model of one category, and cells that no training row spelled so: of its levels, and of none."""
    levels = {
        "office": ["oﬃce", "oﬀice", "ofﬁce", "ＯＦＦＩＣＥ", "𝐨ﬃ𝐜𝐞", "oﬃice", "oﬁce"],
        "ｶﾞｽ": ["ガス", "カ\u3099ス", "ガｽ", "カス"],
        "パン": ["ﾊﾟﾝ", "ﾊﾝ"],
        "m2": ["m²", "M₂", "㎡", "㎥"],
        "20°C": ["20℃", "⑳°c", "２０ ℃"],
        "type iii": ["Type Ⅲ", "type\u2003ⅱi", "TYPE\v\x85ⅰⅡ", "typeⅢ"],
        "Việt Nội": ["Viê\u0323t Nội", "VIỆT NÔ\u0323I", "Viet Noi"],
        "서울": ["\u1109\u1165\u110b\u116e\u11af", "서우\u11af", "서우"],
        "ΟΔΟΣ": ["οδος", "οδοσ"],
        "izmir": ["İzmir", "IZMIR"],
        "人": ["⼈"],
        "？": ["?", "﹖"],
        "10": ["⑩", "10.0", "１０.0"],
        "1-2": ["1-2.0"],
        "o’neil 3-5": ["O'Neil 3–5", "o‘neil 3—5", "oneil 3-5"],
        "[a^]": ["［A＾］"],
    }
    encoder = encoder_of(pl.DataFrame({"level": list(levels) * 3}), kinds={"level": "category"})
    cells = [*levels, *(cell for cells in levels.values() for cell in cells)]
    return random_model(encoder, [0, 1], "binary", "logistic"), pl.DataFrame({"level": cells})
