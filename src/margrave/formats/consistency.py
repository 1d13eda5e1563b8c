"""Whether the parts of a loaded model fit together. Compiled loops trust shapes and indices, so this comes first."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import product
from numbers import Real
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np
import polars as pl

from margrave.errors import InputError
from margrave.formats.schema import tag_of
from margrave.formats.state import State
from margrave.problems.kernel.function import KernelName
from margrave.scoring.kernel import KernelMachine
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Scheme, Scorer
from margrave.tables.columns.column import KINDS, Column
from margrave.tables.columns.spelling import MARKS, ORDERS
from margrave.tables.families import FAMILIES
from margrave.tables.model import TableModel
from margrave.tables.terms.encoder import MAX_FEATURES, Encoder
from margrave.tables.terms.operations import Choose, Count, Hash, Multiply, Operation, Scale, Spread
from margrave.tables.terms.term import Term

_QUANTITIES = ("number", "date", "time")


def check_consistency(state: State) -> None:
    if state.estimator == "TableClassifier":
        _check_table_model(state.table_model())
        return
    scorer, width = state.fitted["scorer_"], state.fitted.get("n_features_in_")
    _check_scorer(scorer, width)
    _require(np.array_equal(state.fitted["classes_"], scorer.classes), "classes")
    _require(state.fitted.get("first_index_") in (None, 0, 1), "first index")
    if "feature_names_in_" in state.fitted:
        names = state.fitted["feature_names_in_"]
        _require(names.shape == (width,) and _all_text(names), "feature names")


def _check_table_model(model: TableModel) -> None:
    encoder = model.encoder
    _check_scorer(model.scorer, encoder.width)
    _require(model.threshold is None or isinstance(model.threshold, Real), "threshold and scores")
    _require(model.feature_means is None or _finite(model.feature_means, encoder.width), "feature means")
    _require(model.layout is None or _all_text(model.layout.names), "layout")
    _require(
        model.kind in FAMILIES and _all_text([*model.targets, model.weight_column or "", model.group_column or ""]),
        "names",
    )
    names = model.input_names
    _require(_all_text(names) and len(set(names)) == len(names), "column names")
    _require(set(model.required) <= set(getattr(encoder, "names", ())), "columns and terms")
    if isinstance(encoder, Encoder):
        _check_columns(encoder)
    else:
        _require(_finite(encoder.scale, encoder.width) and encoder.scale.all(), "column scales")
        _require(encoder.first_index in (None, 0, 1), "first index")
    if model.points is not None:
        _check_card(model)
    _check_descriptions(model)
    outputs = len(model.scorer.machine.intercept)  # type: ignore[attr-defined]
    model.predictions(model.scorer.decisions(np.zeros((1, outputs))))


def _check_columns(encoder: Encoder) -> None:
    _require(_all_text(encoder.complete), "columns")
    for column in encoder.columns:
        words = [column.spelling, column.unit, column.separator, *column.missing]
        _require(column.kind in KINDS and _all_text(words) and isinstance(column.size, int), "columns")
        _require(column.spelling in ("", *{"number": MARKS, "date": ORDERS}.get(column.kind, ())), "columns")
        _require(column.kind != "ignore" or not column.terms, "columns and terms")
    for position, term in enumerate(encoder.terms):
        _check_term(term, encoder.terms[:position] if isinstance(term.operation, Multiply) else ())
        if not isinstance(operation := term.operation, Multiply):
            is_own = operation.column == term.column and term.column in encoder.used
            _require(is_own and _can_read(operation, encoder.used[term.column]), "columns and terms")
    blank_row = pl.DataFrame({name: pl.Series([None], dtype=pl.String) for name in encoder.names})
    features = encoder.encode(blank_row)
    _require(np.isfinite(features.data if encoder.sparse else features).all(), "column scales")


def _can_read(operation: Operation, column: Column) -> bool:
    match operation:
        case Choose(_, _, _, keys, edges, part) if column.kind == "category":
            return _all_text(keys) and not edges and part is None
        case Choose(_, _, _, keys):
            return column.kind in _QUANTITIES and _all_finite(keys)
        case Count():
            return column.kind == ("tags" if operation.idf is None else "text")
        case Spread():
            return column.kind == "vector" and column.size == len(operation.centre)
    return column.kind in (("category",) if isinstance(operation, Hash) else _QUANTITIES)


def _check_term(term: Term, earlier: Sequence[Term]) -> None:
    _require(_all_text([term.column, *term.names]) and isinstance(term.width, int) and term.width > 0, "terms")
    _require(term.reference is None or term.reference in range(term.width), "terms")
    _require(_all_finite([term.unit]), "terms")
    names = 1
    match term.operation:
        case Scale(_, fill, centre, scale, low, high, codes):
            _require(_all_finite([fill, centre, scale, *codes]) and scale > 0 and low <= high, "column scales")
        case Choose(_, slots, values, keys, edges, part):
            cases, names = len(keys) + len(edges) + 2, term.width
            in_order = np.all(np.diff(edges) > 0) and (_all_text(keys) or np.all(np.diff(keys) > 0))
            _require(in_order and len(set(keys)) == len(keys) and _finite(values, cases), "levels and bins")
            _require(_all_finite(edges) and part in (None, "month", "weekday", "hour"), "levels and bins")
            _require(slots.shape == (cases,) and slots.dtype.kind == "i" and slots.min() >= -1, "levels and features")
        case Count(_, tokens, idf):
            names = idf is None
            _require(_all_text(tokens) and (idf is None or _finite(idf, len(tokens))), "words and weights")
        case Multiply(factors, centre, scale):
            _require(factors and all(0 <= factor < len(earlier) for factor in factors), "products")
            _require(all(isinstance(earlier[factor].operation, Scale) for factor in factors), "products")
            _require(_all_finite([centre, scale]) and scale > 0, "products")
        case Spread(_, centre, scale):
            _require(_finite(centre, len(centre)) and _finite(scale, len(centre)) and scale.all(), "column scales")
        case operation:
            names = 0
            _require(isinstance(operation, Hash), "terms")
    _require(len(term.names) == names, "terms")


def _check_descriptions(model: TableModel) -> None:
    """What only `explain` and `evaluate` read."""
    present = [("summary", model.summary), ("certificate", model.certificate)]
    for tag, record in [*(each for each in present if each[1] is not None), *product(["effect"], model.effects)]:
        _require(tag_of(record) == tag and _is_typed(record), tag)
    used = getattr(model.encoder, "used", {})
    for name, spread in model.references.items():
        _require(name in used, "distributions")
        _check_distribution(spread, used[name].kind == "category")
    if model.score_reference is not None:
        _check_distribution(model.score_reference, not model.binary)


def _check_distribution(spread: Any, of_levels: bool) -> None:
    bins = spread.levels if of_levels else spread.edges
    _require(_all_text(bins) and spread.edges is None if of_levels else bins.ndim == 1, "distributions")
    _require((of_levels or bins.dtype.kind == "f") and _finite(spread.shares, len(bins) + 2), "distributions")


def _is_typed(record: Any) -> bool:
    """Whether a record of plain values, and of tuples of such records, holds what its annotations say."""
    return all(test(getattr(record, name)) for name, test in _field_tests(type(record)))  # type: ignore[arg-type]


@cache
def _field_tests(kind: type) -> list[tuple[str, Callable[[Any], bool]]]:
    hints = get_type_hints(kind)
    return [(each.name, _test_of(hints[each.name])) for each in fields(kind)]


def _test_of(hint: Any) -> Callable[[Any], bool]:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return arguments.__contains__
    if origin is tuple:
        test = _test_of(arguments[0])
        return lambda value: isinstance(value, tuple) and all(map(test, value))
    if is_dataclass(hint):
        return lambda value: type(value) is hint and _is_typed(value)
    allowed = hint | int if float in (hint, *arguments) else hint
    return lambda value: isinstance(value, allowed)


def _check_card(model: TableModel) -> None:
    _require(isinstance(model.encoder, Encoder) and all(term.bins for term in model.encoder.terms), "bins")
    _require(all(_all_text(term.bins.labels) for term in model.encoder.terms), "bins")  # type: ignore[union-attr]
    model.points_table()


def _check_scorer(scorer: Scorer, width: int | None) -> None:
    """`width` is None for a model from LIBSVM, which takes any."""
    n_classes, machine = len(scorer.classes), scorer.machine
    _require(scorer.classes.ndim == 1 and n_classes >= 2 and scorer.scheme in get_args(Scheme), "classes")
    _require(scorer.scheme != "binary" or n_classes == 2, "classes")
    outputs = {"binary": 1, "ovo": n_classes * (n_classes - 1) // 2}.get(scorer.scheme, n_classes)
    _require(scorer.calibration is None or _finite(scorer.calibration, outputs, 2), "calibration and classes")
    if isinstance(machine, LinearMachine):
        _require(_finite(machine.coef, outputs, width), "coefficients, classes and features")
    else:
        assert isinstance(machine, KernelMachine)
        _check_kernel_machine(machine, n_classes, outputs, width)
    _require(_finite(machine.intercept, outputs), "intercepts and classes")


def _check_kernel_machine(machine: KernelMachine, n_classes: int, outputs: int, width: int | None) -> None:
    kernel, vectors, counts, support = machine.kernel, machine.vectors, machine.counts, machine.support
    n_vectors, n_features = vectors.shape
    _require(kernel.name in get_args(KernelName) and kernel.name != "callable" and kernel.function is None, "kernel")
    _require(np.isfinite([kernel.gamma, kernel.coef0]).all() and kernel.gamma >= 0, "kernel")
    _require(isinstance(kernel.degree, int) and 0 <= kernel.degree < 2**31, "kernel")
    _require(not machine.pairwise or outputs == n_classes * (n_classes - 1) // 2, "coefficients and classes")
    _require(_finite(machine.coef, n_classes - 1 if machine.pairwise else outputs, n_vectors), "coefficients")
    _require(counts.shape == (n_classes,) and counts.min() >= 0 and counts.sum() == n_vectors, "vectors and classes")
    _require(support.shape == (n_vectors,) and support.dtype.kind == counts.dtype.kind == "i", "vectors")
    if kernel.name == "precomputed":
        _require(width is not None and ((support >= 0) & (support < width)).all(), "vectors and features")
    else:
        values = vectors if isinstance(vectors, np.ndarray) else vectors.data
        fits = n_features <= MAX_FEATURES + 1 if width is None else n_features == width
        _require(_finite(values, *values.shape) and fits, "vectors and features")


def _finite(array: Any, *shape: int | None) -> bool:
    return array.shape == shape and array.dtype in (np.float32, np.float64) and bool(np.isfinite(array).all())


def _all_text(values: Iterable[Any]) -> bool:
    return all(isinstance(value, str) for value in values)


def _all_finite(values: Iterable[Any]) -> bool:
    return all(isinstance(value, Real) and math.isfinite(value) for value in values)


def _require(holds: Any, parts: str) -> None:
    if not holds:
        raise InputError(f"it is inconsistent in its {parts}")
