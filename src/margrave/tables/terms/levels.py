"""The term of a category: an indicator for each level, or for each bucket of a hash."""

from dataclasses import replace

import numpy as np

from margrave.arrays import Floats
from margrave.tables.columns.column import Column, Levels
from margrave.tables.terms.operations import Choose, Hash
from margrave.tables.terms.term import Lesson, Term
from margrave.wording import counted

_MOST_LEVELS = 100_000
_MOST_BUCKET_BITS = 18
_LEVELS_TO_HASH, _UNSEEN_SHARE_TO_HASH = 1000, 0.01


def level_terms(column: Column, levels: Levels, lesson: Lesson) -> tuple[Column, list[Term]]:
    name, style, tally = column.name, lesson.style, levels.tally(lesson.counts)
    rows, is_sample = tally["rows"].to_numpy(), style.total_rows is not None
    if column.terms is None:
        # The share of rows whose level a sample has missed is about that of the levels that it has once.
        misses_many = len(rows) > _LEVELS_TO_HASH and (rows == 1).sum() > _UNSEEN_SHARE_TO_HASH * rows.sum()
        column = replace(column, terms=("hashed" if is_sample and misses_many else "levels",))
    if column.terms == ("hashed",):
        buckets = 1 << min(_MOST_BUCKET_BITS, (8 * len(rows)).bit_length())  # with room for those that were missed
        column = replace(column, reference=None)  # No level is compared with it, so the model does not keep it.
        return column, [Term(name, Hash(name, buckets), detail=f"very many levels, hashed into {buckets:,} buckets")]

    is_reference = tally["key"].to_numpy() == column.keys_of([column.reference or ""])[0]
    reference = int(np.argmax(is_reference if is_reference.any() else rows)) if len(rows) else 0
    own = (rows >= fewest_rows(rows, 1 if style.textbook else 2 if is_sample else None)) | is_reference
    kept, rare, reference = tally.filter(own), int((~own).sum()), int(own[:reference].sum())
    has_gaps = bool(levels.keys.is_null().to_numpy()[levels.codes].any())
    names = [f"{name} = {label}" for label in kept["label"]]
    names += [f"{name} is a rare level" * bool(rare or (is_sample and not style.textbook))]
    names += [f"{name} is missing" * has_gaps]
    details = [counted(len(rows), "level"), *[f"{rare:,} rare and pooled"] * bool(rare)]
    details += ["missing values flagged"] * has_gaps
    if merged := levels.labels.filter(levels.keys.is_not_null()).n_unique() - levels.keys.drop_nulls().n_unique():
        details.append(f"{counted(merged, 'other spelling')} merged")
    if style.textbook and lesson.has_baseline and own.any():
        names[reference] = ""
        details.append(f"against {kept['label'][reference]}")
    choice = Choose.indicators(name, list(map(bool, names)), keys=tuple(kept["key"]))
    if not has_gaps:
        choice.slots[-1] = choice.slots[-2]
    compared = reference if own.any() and not style.textbook else None
    term = Term(name, choice, tuple(filter(None, names)), ", ".join(details), compared)
    return column, [term] * bool(term.width)


def fewest_rows(rows: Floats, fewest: int | None = None) -> float:
    """That a level needs for an indicator of its own. Unless given, it follows from the table's size."""
    total = rows.sum()
    fewest = fewest or (1 if total < 50 else 2 if total < 1000 else 3 if total < 10_000 else 5)
    return fewest if len(rows) <= _MOST_LEVELS else max(fewest, np.sort(rows)[-_MOST_LEVELS - 1] + 1)
