"""The migration of format 1, whose table models hold a record for each column in place of terms.

The features stay the same and in the same order, so the coefficients and support vectors carry over as they are.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from margrave.tables.columns.cells import folded
from margrave.tables.columns.column import REASONS, Column
from margrave.tables.columns.spelling import MARKS, ORDERS
from margrave.tables.model import TableModel
from margrave.tables.reading.layout import Layout
from margrave.tables.terms.encoder import Encoder
from margrave.tables.terms.numbers import period_name
from margrave.tables.terms.operations import Choose, Count, Hash, Multiply, Scale
from margrave.tables.terms.products import product_term
from margrave.tables.terms.steps import step_term
from margrave.tables.terms.term import Term

# What an old column becomes: how it is read, its terms, and whether a training row lacked it.
Migrated = tuple[Column, list[Term], bool]


def migrated_parameters(estimator: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """A fit without a penalty flagged missing values, as any other did."""
    is_unpenalised = parameters.get("C") == np.inf or parameters.get("firth") or parameters.get("penalty") == "none"
    return parameters | {"missing": "flag"} if estimator == "TableClassifier" and is_unpenalised else parameters


def _number(old: Any) -> Migrated:
    name, flagged, marks = old.name, int(old.flag_missing), old.marks
    low, high = -np.inf if old.low is None else old.low, np.inf if old.high is None else old.high
    terms = [Term(name, Scale(name, old.fill, old.centre, old.scale, low, high), (name,))]
    if flagged or marks:
        slots = np.array([*range(flagged, flagged + len(marks)), -1, flagged - 1])
        names = [f"{name} is missing"] * flagged + [f"{name} = {mark:.12g}" for mark in marks]
        terms.append(Term(name, Choose(name, slots, np.ones(len(slots)), marks), tuple(names)))
    return Column(name, "number", unit=old.unit, terms=("line",), indicators=marks), terms, bool(flagged)


def _date(old: Any) -> Migrated:
    name, (_, terms, flagged) = old.name, old.trend
    terms[0] = replace(terms[0], names=(f"{name} (days)",))
    parts = {"month": old.months, "weekday": old.weekdays, "hour": old.hours}
    for part, keys in parts.items():
        choice = Choose.indicators(name, [True] * len(keys) + [False] * 2, keys=keys, part=part)
        terms += [Term(name, choice, tuple(period_name(name, part, key) for key in keys))] * bool(keys)
    return Column(name, "date", terms=("line", *filter(parts.get, parts))), terms, flagged


def _levels(old: Any, missing_slot: int, term: str) -> tuple[Column, Choose]:
    keys = folded(pl.Series(old.levels, dtype=pl.String), exact=True)
    first = keys.arg_unique().to_numpy()
    if len(old.slots) != len(keys):
        raise ValueError("its levels and their features differ in number")
    slots = np.append(old.slots[first], [old.other_slot, missing_slot])
    column = Column(old.name, "category", flag=set(keys) == {"true", "false"}, exact=True, terms=(term,))
    return column, Choose(old.name, slots, np.ones(len(slots)), tuple(keys[first]))


def _category(old: Any) -> Migrated:
    column, choice = _levels(old, old.missing_slot, "levels")
    names = {slot: f"{old.name} = {label}" for slot, label in zip(old.slots.tolist(), old.labels, strict=True)}
    names |= {old.missing_slot: f"{old.name} is missing", old.other_slot: f"{old.name} is a rare level"}
    term = Term(old.name, choice, tuple(names[slot] for slot in range(old.width)))
    return replace(column, reference=old.reference), [term] * bool(old.width), old.missing_slot != old.other_slot


def _binned_category(old: Any) -> Migrated:
    column, choice = _levels(old, len(old.bins.labels) - 1, "steps")
    return column, [step_term(choice, old.bins)], bool(old.bins.rows[-1])


def _binned_number(old: Any) -> Migrated:
    cuts, slots = tuple(old.edges.tolist()), np.arange(len(old.edges) + 2)
    column = Column(old.name, "date" if old.is_date else "number", unit=old.unit, terms=("steps",), cuts=cuts)
    return (
        column,
        [step_term(Choose(old.name, slots, np.ones(len(slots)), (), cuts), old.bins)],
        bool(old.bins.rows[-1]),
    )


def _hashed(old: Any) -> Migrated:
    column = Column(old.name, "category", exact=True, terms=("hashed",))
    return column, [Term(old.name, Hash(old.name, old.buckets, by_label=True))], True


def _text(old: Any) -> Migrated:
    return Column(old.name, "text", terms=("words",)), [Term(old.name, Count(old.name, old.tokens, old.idf))], True


def _encoder(old: Any, layout: Any, names: tuple[str, ...], means: Any) -> Encoder:
    spellings = old.spellings | (layout.spellings if layout else {})
    reasons = {text: key for key, text in REASONS.items()}
    columns = {name: Column(name, "ignore", reason=reasons.get(text, "asked")) for name, text in old.ignored.items()}
    terms, term_at, start = list[Term](), {}, 0
    for column, own, _ in old.columns:
        spelling = spellings.get(column.name, "")
        is_spelled = spelling in {"number": MARKS, "date": ORDERS}.get(column.kind, ())
        columns[column.name] = replace(column, spelling=spelling * is_spelled)
        for term in own:
            if column.terms == ("levels",) and column.reference is None and means is not None:
                is_level = ~np.isin(np.arange(term.width), term.operation.slots[-2:])
                term = replace(term, reference=int((means[start : start + term.width] * is_level).argmax()))
            term_at[start], start = len(terms), start + term.width
            terms.append(term)
    if products := old.products:
        for factors, centre, scale in zip(
            products.factors, products.centre.tolist(), products.scale.tolist(), strict=True
        ):
            terms.append(product_term(terms, Multiply(tuple(term_at[factor] for factor in factors), centre, scale)))
    if names and sorted(names) != sorted(columns):
        raise ValueError("its column names differ from its columns")
    complete = tuple(column.name for column, _, has_gaps in old.columns if not has_gaps)
    return Encoder(tuple(columns[name] for name in names or columns), tuple(terms), old.sparse, complete)


def _calibrated(model: TableModel) -> Iterator[Any]:
    """Format 1 kept the coefficients of an SVM as they were before calibration."""
    assert model.summary is not None and model.scorer.calibration is not None
    outcomes = list(dict.fromkeys(line.outcome for line in model.summary.coefficients))
    for position, line in enumerate(lines := model.summary.coefficients):
        slope, offset = model.scorer.calibration[outcomes.index(line.outcome)].tolist()
        is_intercept = line.term == "intercept" and not position % (len(lines) // len(outcomes))
        yield replace(line, coef=slope * line.coef + offset * is_intercept, machine_coef=line.coef)


def _table_model(old: Any) -> TableModel:
    fields, names = vars(old), vars(old).pop("input_names", ())
    if isinstance(old.encoder, SimpleNamespace):
        old.encoder = _encoder(old.encoder, old.layout, names, old.feature_means)
    old.layout = old.layout and Layout(
        old.layout.names, old.layout.header, old.layout.separator, tuple(old.layout.spellings)
    )
    for name, spread in old.references.items():
        levels = folded(pl.Series(spread.levels, dtype=pl.String), exact=True)
        old.references[name] = replace(spread, levels=tuple(levels))
    model = TableModel(**fields)
    if model.summary is None or model.family.has_odds or not model.has_probabilities:
        return model
    return replace(model, summary=replace(model.summary, coefficients=tuple(_calibrated(model))))


# Each takes the fields of a record that has changed since.
RECORDS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("encoder", "layout", "products"), lambda old: old),
    "binned-category": _binned_category,
    "binned-number": _binned_number,
    "category-column": _category,
    "date-column": _date,
    "hashed-column": _hashed,
    "number-column": _number,
    "table-model": _table_model,
    "text-column": _text,
}
