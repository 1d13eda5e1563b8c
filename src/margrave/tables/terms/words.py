"""The term of free text, in English, Chinese or both; or of tags."""

from dataclasses import replace

import numpy as np
import polars as pl

from margrave.tables.columns.column import Column
from margrave.tables.terms.operations import Count, tokens_of
from margrave.tables.terms.term import Lesson, Term
from margrave.wording import counted

_MOST_TOKENS = 200_000
_ROWS_TO_DROP_SINGLES = 100


def word_terms(column: Column, cells: pl.Series, lesson: Lesson) -> tuple[Column, list[Term]]:
    name, counts = column.name, lesson.counts
    uses = tokens_of(cells).unique().collect()
    tally = (
        uses.with_columns(rows=counts[uses["row"].to_numpy()])
        .group_by("token")
        .agg(pl.col("rows").sum())
        .filter(pl.col("rows") >= (2 if counts.sum() >= _ROWS_TO_DROP_SINGLES else 1))
        .sort("rows", "token", descending=True)
        .head(_MOST_TOKENS)
        .sort("token")
    )
    tokens = tuple(tally["token"])
    if column.kind == "tags":
        term = Term(name, Count(name, tokens), (f"{name} has a rare tag",), counted(len(tokens), "tag"))
        return replace(column, terms=("tags",)), [term]
    idf = 1 + np.log((1 + counts.sum()) / (1 + tally["rows"].to_numpy()))
    detail = f"{len(tokens):,} words, characters and pairs, weighted by tf-idf"
    return replace(column, terms=("words",)), [Term(name, Count(name, tokens, idf), detail=detail)] * bool(tokens)
