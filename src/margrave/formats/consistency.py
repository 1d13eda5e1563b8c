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
from margrave.tables.columns.binned import BinnedNumber
from margrave.tables.columns.encoder import Encoder
from margrave.tables.columns.learning import MAX_FEATURES
from margrave.tables.columns.text import TextColumn
from margrave.tables.model import TableModel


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
    _require(model.layout is None or _all_text([*model.layout.names, *model.layout.spellings.values()]), "layout")
    _require(_all_text([model.kind, *model.targets, model.weight_column or ""]), "names")
    names = model.input_names
    _require(_all_text(names) and len(set(names)) == len(names) in (0, model.input_width), "column names")
    if isinstance(encoder, Encoder):
        _check_columns(encoder)
    else:
        _require(_finite(encoder.scale, encoder.width) and encoder.scale.all(), "column scales")
        _require(encoder.first_index in (None, 0, 1), "first index")
    outputs = len(model.scorer.machine.intercept)  # type: ignore[attr-defined]
    model.predictions(model.scorer.decisions(np.zeros((1, outputs))))


def _check_columns(encoder: Encoder) -> None:
    _require(isinstance(encoder.spellings, dict) and _all_text(encoder.spellings.values()), "spellings")
    for column in encoder.columns:
        words = [
            column.name,
            getattr(column, "unit", ""),
            *getattr(column, "levels", ()),
            *getattr(column, "tokens", ()),
        ]
        _require(_all_text(words) and column.width >= 0, "columns")
        if isinstance(column, TextColumn):
            _require(_finite(column.idf, column.width), "words and weights")
        if isinstance(column, BinnedNumber):
            _require(_finite(column.edges, len(column.bins.woe) - 2), "bins")
        if hasattr(column, "slots"):
            _check_slots(column)
    blank_row = pl.DataFrame({name: pl.Series([None], dtype=pl.Float64) for name in encoder.names})
    features = encoder.encode(blank_row).matrix
    _require(np.isfinite(features.data if encoder.sparse else features).all(), "column scales")


def _check_slots(column: Any) -> None:
    room = len(column.bins.woe) if hasattr(column, "bins") else column.width
    slots = np.append(column.slots, [column.other_slot, getattr(column, "missing_slot", -1)])
    listed = column.slots.shape == (len(column.levels),) and len(set(column.levels)) == len(column.levels)
    _require(listed and slots.dtype.kind == "i" and -1 <= slots.min() <= slots.max() < room, "levels and features")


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
