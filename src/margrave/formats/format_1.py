"""The migration of format 1, whose table models hold a record for each column in place of terms.

The features stay the same and in the same order, so the coefficients and support vectors carry over as they are.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from math import nextafter
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from margrave.errors import InputError
from margrave.evaluation.results import Distribution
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
    # The old upper bound was the last ordinary value. A tail now begins at its bound.
    low, high = -np.inf if old.low is None else old.low, np.inf if old.high is None else nextafter(old.high, np.inf)
    terms = [Term(name, Scale(name, old.fill, old.centre, old.scale, low, high), (name,))]
    if flagged or marks:
        slots = np.array([*range(flagged, flagged + len(marks)), -1, flagged - 1])
        names = [f"{name} is missing"] * flagged + [f"{name} = {mark:.12g}" for mark in marks]
        terms.append(Term(name, Choose(name, slots, np.ones(len(slots)), marks), tuple(names)))
    return Column(name, "number", unit=old.unit, exact=True, terms=("line",), indicators=marks), terms, bool(flagged)


def _date(old: Any) -> Migrated:
    name, (_, terms, flagged) = old.name, old.trend
    terms[0] = replace(terms[0], names=(f"{name} (days)",))
    parts = {"month": old.months, "weekday": old.weekdays, "hour": old.hours}
    for part, keys in parts.items():
        choice = Choose.indicators(name, [True] * len(keys) + [False] * 2, keys=keys, part=part)
        terms += [Term(name, choice, tuple(period_name(name, part, key) for key in keys))] * bool(keys)
    return Column(name, "date", terms=("line", *filter(parts.get, parts))), terms, flagged


def _keys(levels: Sequence[str]) -> pl.Series:
    return folded(pl.Series(levels, dtype=pl.String), exact=True)


def _levels(old: Any, missing_slot: int, term: str) -> tuple[Column, Choose]:
    keys = _keys(old.levels)
    first = keys.arg_unique().to_numpy()
    if len(old.slots) != len(keys):
        raise InputError("it is inconsistent in its levels and features")
    slots = np.append(old.slots[first], [old.other_slot, missing_slot])
    # Booleans were kept as the words true and false. SQLite has 1 and 0 for them, which a query took for those levels.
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
    kind, choice = "date" if old.is_date else "number", Choose(old.name, slots, np.ones(len(slots)), (), cuts)
    column = Column(old.name, kind, unit=old.unit, exact=not old.is_date, terms=("steps",), cuts=cuts)
    return column, [step_term(choice, old.bins)], bool(old.bins.rows[-1])


def _hashed(old: Any) -> Migrated:
    column = Column(old.name, "category", exact=True, terms=("hashed",))
    return column, [Term(old.name, Hash(old.name, old.buckets, by_label=True))], True


def _text(old: Any) -> Migrated:
    term = Term(old.name, Count(old.name, old.tokens, old.idf))
    return Column(old.name, "text", terms=("words",)), [term] * bool(old.tokens), True


def _without_rare_levels(term: Term, spread: Distribution | None) -> Term:
    """Format 1 listed every level that it had seen, though a rare one scores as an unseen one does."""
    choice = term.operation
    if not (isinstance(choice, Choose) and choice.keys and isinstance(choice.keys[0], str)) or choice.slots[-2] < 0:
        return term
    # On a scorecard, common levels share the bin of the rare ones.
    common = _keys(spread.levels if spread and term.bins else ()).to_list()
    differs = (choice.slots != choice.slots[-2]) | (choice.values != choice.values[-2])
    cases = np.flatnonzero(differs | np.array([*(key in common for key in choice.keys), True, True]))
    keys = tuple(choice.keys[case] for case in cases[:-2])
    if term.bins and len(keys) < len(choice.keys):
        shared = [key for key, case in zip(keys, cases, strict=False) if not differs[case]]
        term = replace(term, bins=replace(term.bins, labels=tuple(_relabelled(term.bins.labels, shared))))
    return replace(term, operation=Choose(choice.column, choice.slots[cases], choice.values[cases], keys))


def _relabelled(labels: Sequence[str], keys: list[str]) -> Iterator[str]:
    """The bin of the rare levels names only those with these keys, in the spelling that it had for them."""
    for label in labels:
        if label.endswith(", any other"):
            parts = re.split(", | and [0-9,]+ more", label)
            spelling = dict(zip(_keys(parts), parts, strict=True))
            label = ", ".join([*(spelling.get(key, key) for key in keys), "any other"])
        yield label


def _spread(old: Distribution, known: Collection[Any]) -> Distribution:
    """Of the `known` levels alone. The shares of the rest go to any other level."""
    if old.edges is not None:
        return old
    keys = _keys(old.levels)
    levels = list(dict.fromkeys(key for key in keys if key in known))
    bins = [levels.index(key) if key in levels else len(levels) for key in keys] + [len(levels), len(levels) + 1]
    return Distribution(None, tuple(levels), np.bincount(bins, old.shares).astype(np.float64))


def _encoder(old: Any, layout: Any, names: tuple[str, ...], means: Any) -> Encoder:
    spellings = old.spellings | (layout.spellings if layout else {})
    reasons = {text: key for key, text in REASONS.items()} | {"free text has no bins": "no bins"}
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
        raise InputError("it is inconsistent in its column names")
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
        terms = tuple(_without_rare_levels(term, old.references.get(term.column)) for term in old.encoder.terms)
        old.encoder = replace(old.encoder, terms=terms)
        known = {term.column: getattr(term.operation, "keys", ()) for term in terms}
        old.references = {name: _spread(each, known[name]) for name, each in old.references.items() if name in known}
    if layout := old.layout:
        numbers = (column.name for column in getattr(old.encoder, "columns", ()) if column.kind == "number")
        old.layout = Layout(layout.names, layout.header, layout.separator, tuple(numbers))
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
