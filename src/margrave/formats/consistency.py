"""Whether the parts of a loaded model fit together. Compiled loops trust shapes and indices, so this comes first."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, get_args

import numpy as np
import polars as pl

from margrave.errors import InputError
from margrave.formats.state import State
from margrave.problems.kernel.function import KernelName
from margrave.scoring.kernel import KernelMachine
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Scheme, Scorer
from margrave.tables.columns.column import KINDS
from margrave.tables.families import FAMILIES
from margrave.tables.model import TableModel
from margrave.tables.terms.encoder import MAX_FEATURES, Encoder
from margrave.tables.terms.operations import Choose, Count, Multiply, Spread
from margrave.tables.terms.term import Term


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
    if isinstance(encoder, Encoder):
        _check_columns(encoder)
    else:
        _require(_finite(encoder.scale, encoder.width) and encoder.scale.all(), "column scales")
        _require(encoder.first_index in (None, 0, 1), "first index")
    outputs = len(model.scorer.machine.intercept)  # type: ignore[attr-defined]
    model.predictions(model.scorer.decisions(np.zeros((1, outputs))))


def _check_columns(encoder: Encoder) -> None:
    for column in encoder.columns:
        words = [column.spelling, column.unit, column.separator, *column.missing]
        _require(column.kind in KINDS and _all_text(words) and 0 <= column.size <= encoder.width, "columns")
    for position, term in enumerate(encoder.terms):
        _check_term(term, position)
    blank_row = pl.DataFrame({name: pl.Series([None], dtype=pl.String) for name in encoder.names})
    features = encoder.encode(blank_row)
    _require(np.isfinite(features.data if encoder.sparse else features).all(), "column scales")


def _check_term(term: Term, position: int) -> None:
    _require(_all_text([term.column, *term.names]) and term.width > 0, "terms")
    match term.operation:
        case Choose(_, slots, values, keys, edges):
            cases = len(keys) + len(edges) + 2
            in_order = np.all(np.diff(edges) > 0) and (_all_text(keys) or np.all(np.diff(keys) > 0))
            _require(in_order and len(set(keys)) == len(keys) and _finite(values, cases), "levels and bins")
            listed = slots.shape == (cases,) and slots.dtype.kind == "i" and slots.min() >= -1
            _require(listed and len(term.names) == term.width, "levels and features")
        case Count(_, tokens, idf):
            _require(_all_text(tokens) and (idf is None or _finite(idf, len(tokens))), "words and weights")
        case Multiply(factors):
            _require(factors and all(0 <= factor < position for factor in factors), "products")
        case Spread(_, centre, scale):
            _require(_finite(centre, len(centre)) and _finite(scale, len(centre)) and scale.all(), "column scales")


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


def _require(holds: Any, parts: str) -> None:
    if not holds:
        raise InputError(f"it is inconsistent in its {parts}")
