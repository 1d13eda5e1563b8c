"""Table models of every kind of column that format 1 had, and what they made of awkward rows.

Only commit 9b8d253 can write them: `PYTHONPATH=ITS_CHECKOUT/src python -m tests.formats.format_1_tables`.
"""

import json
import tempfile
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import margrave
from margrave.formats.model_file import FORMAT

FOLDER = Path(__file__).with_name("saved") / "format-1" / "tables"
PRIVATE = "@private.example"


def customers(rows, seed):
    random = np.random.RandomState(seed)
    size, draw = random.randn(rows), lambda *values: [values[k] for k in random.randint(len(values), size=rows)]
    return pl.DataFrame(
        {
            "income": [-1e7, 1e9, *(30_000 + 5000 * size[2:]).round()],
            "debt": np.where(random.rand(rows) < 0.3, 0, random.rand(rows).round(3)),
            "rate": pl.Series(draw(0.1, 0.7, 0.7, 0.71, 0.9, 1.3), dtype=pl.Float32),
            "children": draw(0, 1, 2, 3, None),
            "weight": [f"{kg} kg" for kg in random.randint(50, 99, rows)],
            "seen": [datetime(2020, 1, 1) + timedelta(minutes=int(m)) for m in random.randint(0, 1_500_000, rows)],
            "owner": draw(True, False),
            "member": draw("Yes", "No", None),
            "zip": draw("01234", "00501", "501", "90210"),
            "country": draw("NA", "DE", "nan", "ΟΔΟΣ", "ｆｒ", "", "O'Hare"),
            "mail": [f"p{k}{PRIVATE}" if k % 40 == 5 else f"team {k % 3}" for k in range(rows)],
            "note": draw("paid on time", "逾期 again, call 0800 123", "it’s late again", None),
            "constant": 1,
        }
    ).with_columns(
        risk=pl.Series(size + random.logistic(size=rows) + 0.5 * random.randn(rows))
        + 2 * (pl.col("rate") > 0.705)
        + (pl.col("country") == "NA")
        + (pl.col("zip") == "00501")
        + (pl.col("mail") == "team 1")
        + pl.col("owner")
        + (pl.col("seen").dt.year() - 2022)
        - 1.5
    )


AWKWARD = {
    "income": [None, -1e12, 1e12, 0.0, float("inf")],
    "debt": [0.0, None, 55.0],
    "children": [None, 7, -1],
    "weight": ["70", "70.5kg", "NA", "heavy", "1,200 kg", "(5)"],
    "seen": [None, datetime(1969, 12, 31, 23), datetime(2024, 2, 29), datetime(2100, 3, 1)],
    "owner": [None],
    "member": [" YES ", "no", "", "maybe", "N/A"],
    "zip": ["1234", "0501", "501.0", "01234.0", "０１２３４", None],
    "country": ["na", "NaN", "N/A", "οδοσ", "FR", "Ｄｅ", "new", None],
    "mail": [f"p5{PRIVATE}", "TEAM  1", "nobody", None],
    "note": ["", "PAID paid paid", "call 0900 456", "无"],
}


def in_german(frame):
    """Decimal commas, points for thousands, and the day first."""
    return frame.with_columns(
        pl.Series("income", [x and f"{x:_.0f}".replace("_", ".") for x in frame["income"]], pl.String, strict=False),
        pl.col("debt").cast(pl.String).str.replace(".", ",", literal=True),
        pl.col("seen").dt.strftime("%d/%m/%Y"),
    )


@dataclass(frozen=True)
class Case:
    columns: str
    options: dict = field(default_factory=dict)
    rows: int = 400
    classes: str = "two"
    written: str = "frame"  # or "german frame", "german file", "partitions"

    def labelled(self, frame):
        risk = pl.col("risk")
        targets = {
            "two": {"y": pl.when(risk > 0).then(pl.lit("bad")).otherwise(pl.lit("good"))},
            "three": {"y": (risk > -1).cast(int) + (risk > 1)},
            "labels": {"y": (risk > 0).cast(int), "z": (risk.abs() > 1).cast(int)},
        }[self.classes]
        frame = in_german(frame) if "german" in self.written else frame
        return frame.select(self.columns.split(), **targets), list(targets) if len(targets) > 1 else "y"

    def fitted(self, folder):
        frame, y = self.labelled(customers(self.rows, 0))
        if self.written == "partitions":
            frame = frame.with_columns(mail=pl.format("team {}", pl.int_range(pl.len()) % 1010))
            for k, part in enumerate(frame.iter_slices(self.rows // 2)):
                part.write_parquet(folder / f"{k}.parquet")
        kinds = {"zip": "category", "country": "category", "mail": "category", "note": "text"}
        options = {"C": 1.0, "folds": 2, "kinds": {name: kinds[name] for name in kinds if name in frame}}
        X = str(folder / "*.parquet") if self.written == "partitions" else self._source(frame, folder)
        return margrave.TableClassifier(**options | self.options).fit(X, y)

    def later_rows(self, folder):
        frame = customers(40, 1)
        odd = (frame[name].scatter(k + np.arange(len(cells)), cells) for k, (name, cells) in enumerate(AWKWARD.items()))
        frame = frame.with_columns(odd)
        if "german" in self.written:  # Only the model can tell what 01/02/2021 and 30.000 mean.
            days = pl.Series([date(2021, 1 + k % 12, 1 + k % 11) for k in range(40)])
            frame = frame.with_columns(seen=days, debt=pl.Series([1234, 0] * 20))
        return self._source(self.labelled(frame)[0], folder)

    def _source(self, frame, folder):
        if self.written != "german file":
            return frame
        frame.write_csv(folder / "rows.csv", separator=";")
        return folder / "rows.csv"


LEVELS = "owner member zip country mail"
CASES = {
    "numbers": Case("income debt rate children weight constant", rows=2500),
    "calendar": Case("seen income", {"recall": 0.8}, rows=1200),
    "levels": Case(LEVELS),
    "flags": Case("owner member debt", {"kinds": {"owner": "category"}}),
    "unpenalised": Case("debt children member zip seen", {"C": np.inf}),
    "unscaled": Case("debt children seen", {"scale": False, "fit_intercept": False, "model": "linear-svm"}),
    "polynomial": Case("member income children seen debt", {"degree": 3}),
    "scorecard": Case(f"income debt rate seen note {LEVELS}", {"scorecard": True}, rows=2000),
    "text": Case("note income", {"model": "linear-svm"}),
    "german-frame": Case("income debt seen", written="german frame"),
    "german-file": Case("income debt seen", written="german file"),
    "hashed": Case("mail debt", {"penalty": "l1", "C": 0.05}, rows=260_000, written="partitions"),
    "multi-label": Case("income zip", classes="labels"),
    "softmax": Case("income zip children", classes="three"),
    "linear-svm": Case("income zip", {"model": "linear-svm"}, classes="three"),
    "pairs": Case("income zip", {"model": "svm", "kernel": "linear"}, rows=90, classes="three"),
    "kernel": Case("income mail seen", {"model": "svm", "gamma": 0.2}, rows=60),
}


def behaviour(model, rows):
    """What `predict`, `explain` and `evaluate` give."""
    is_linear = model.model_.feature_means is not None
    evaluation = model.evaluate(rows)
    return {
        "predict": model.predict_frame(rows, reasons=2 * is_linear).to_dict(as_series=False),
        "explain": model.model_.explanation_table().to_dict(as_series=False),
        "evaluate": {name: [each.value] for name, each in evaluation.measures.items()},
        "stability": {each.name: [each.index] for each in evaluation.stability},
    }


def main():
    assert FORMAT == 1, "Only a release that writes format 1 can run this."
    FOLDER.mkdir(exist_ok=True)
    for name, case in CASES.items():
        if not (path := FOLDER / f"{name}.margrave").exists():
            with tempfile.TemporaryDirectory() as folder:
                margrave.save(case.fitted(Path(folder)), path)
                record = behaviour(margrave.load(path), case.later_rows(Path(folder)))
            path.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main()
