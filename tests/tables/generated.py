"""Random tables with every kind of column, and the ways in which the same cells reach a model."""

from datetime import date, time, timedelta

import numpy as np
import polars as pl

_WORDS = ["cheap", "offer", "meeting", "tomorrow", "很好", "難食", "win", "lunch", "invoice", "café", "0800", "now"]
_TOWNS = ["Oslo", "São Paulo", "北京", "None", "O'Fallon", "New York"]


def _column(kind, random, rows):
    """The cells, and what each adds to the log-odds."""
    z, pick = random.normal(size=rows), random.integers(6, size=rows)
    if kind == "amount":
        return np.round(np.exp(z + 8), 2), z
    if kind == "coded":
        return np.where(pick == 0, -9999, np.round(40 + 10 * z)).astype(int), np.where(pick == 0, 1, z / 2)
    if kind == "flag":
        return pick < 2, pick < 2
    if kind == "town":
        return np.array(_TOWNS)[pick], pick / 3
    if kind == "zip":
        return np.array(["01234", "02139", "10001", "90210", "00501", "60601"])[pick], pick % 2
    if kind == "day":
        return [date(2021, 1, 1) + timedelta(int(500 + 200 * each)) for each in z], z / 2
    if kind == "clock":
        return [
            time(4 * hour, minute) for hour, minute in zip(pick, random.integers(60, size=rows), strict=True)
        ], pick / 4
    if kind == "note":
        texts = [" ".join(random.choice(_WORDS, 6)) for _ in range(rows)]
        return texts, np.array(["win" in text for text in texts])
    if kind == "tags":
        tags = [random.permutation(list("abcd"))[: 1 + each % 3].tolist() for each in pick]
        return list(map(";".join, tags)), np.array(["a" in each for each in tags])
    return np.round(np.column_stack([z, random.normal(size=(rows, 2))]), 4).tolist(), z / 2


KINDS = ("amount", "coded", "flag", "town", "zip", "day", "clock", "note", "tags", "vector")


def random_table(seed, rows=400, kinds=None, *, signal=1.0, gaps=0.04, classes=2):
    """An amount and four other kinds of column, unless `kinds` are given, each named for its kind; and y."""
    random, columns, score = np.random.default_rng(seed), [], 0
    for kind in kinds or ["amount", *random.permutation(KINDS[1:])[:4].tolist()]:
        cells, effect = _column(kind, random, rows)
        kept = pl.Series(random.random(rows) >= gaps)
        columns.append(pl.select(pl.when(kept).then(pl.Series(cells)).alias(kind)).to_series())
        score = score + effect - np.mean(effect)
    score = signal * score + random.logistic(size=rows)
    return pl.DataFrame(columns).with_columns(y=np.searchsorted(np.linspace(-2, 2, classes + 1)[1:-1], score))


def as_text(frame, *, european=False, flags=("true", "false")):
    """The cells as a file would have them."""
    forms = {
        "amount": pl.col("amount").cast(pl.String).str.replace(".", "," if european else ".", literal=True),
        "flag": pl.col("flag").replace_strict([True, False], flags, default=None),
        "day": pl.col("day").dt.strftime("%d/%m/%Y" if european else "%Y-%m-%d"),
        "clock": pl.col("clock").dt.strftime("%H:%M" if european else "%I:%M %p"),
        "vector": "[" + pl.col("vector").cast(pl.List(pl.String)).list.join(", ") + "]",
    }
    return frame.select(forms.get(name, pl.col(name).cast(pl.String)).alias(name) for name in frame.columns)


def as_a_database_gives_it(frame):
    """Flags as 0 and 1, codes without their zeros, whole numbers as floats, and other capitals."""
    forms = {
        "flag": pl.col("flag").cast(pl.Int8),
        "zip": pl.col("zip").cast(pl.Int64),
        "coded": pl.col("coded").cast(pl.Float32),
        "town": pl.col("town").str.to_uppercase().cast(pl.Categorical),
        "day": pl.col("day").cast(pl.Datetime),
        "tags": pl.col("tags").str.split(";").list.reverse(),
    }
    return frame.select(forms.get(name, pl.col(name)) for name in frame.columns[::-1])


IN_MEMORY = {
    "pandas": pl.DataFrame.to_pandas,
    "pandas with nullable types": lambda frame: frame.to_pandas().convert_dtypes(),
    "pandas objects": lambda frame: frame.to_pandas().astype(object),
    "arrow": pl.DataFrame.to_arrow,
    "records": pl.DataFrame.to_dicts,
    "text": as_text,
    "yes and no": lambda frame: as_text(frame, flags=("Yes", "No")),
}
WRITERS = {
    "csv": lambda frame, path: as_text(frame).write_csv(path),
    "european.csv": lambda frame, path: as_text(frame, european=True).write_csv(path, separator=";"),
    "parquet": pl.DataFrame.write_parquet,
    "feather": pl.DataFrame.write_ipc,
    "jsonl": pl.DataFrame.write_ndjson,
}
