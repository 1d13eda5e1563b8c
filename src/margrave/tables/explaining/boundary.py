"""The decision regions of a model with two numeric inputs."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Floats, Ints
from margrave.tables.columns.column import Parsed
from margrave.tables.examples import Examples
from margrave.tables.model import TableModel
from margrave.tables.result import Boundary
from margrave.tables.terms.encoder import Encoder

_STEPS = 120
_MOST_POINTS = 1000
_BORDER = 0.08


def boundary_of(model: TableModel, rows: Examples, support: Ints | None) -> Boundary | None:
    plane = None if model.multilabel else _plane(model, rows.X)
    if plane is None:
        return None
    names, points = plane
    shown = np.flatnonzero(np.isfinite(points).all(axis=1))
    if not len(shown):
        return None
    shown = np.sort(np.random.default_rng(0).permutation(shown)[:_MOST_POINTS])
    x, y = map(_steps, points[shown].T)
    grid = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    inputs = (
        Parsed(dict(zip(names, grid.T, strict=True)), len(grid)) if isinstance(rows.X, Parsed) else sp.csr_array(grid)
    )
    scores = model.scorer.machine.scores(model.encoder.encode(inputs))
    return Boundary(
        names=(names[0], names[1]),
        x=x,
        y=y,
        regions=model.codes(model.scorer.decisions(scores)).reshape(_STEPS, _STEPS),
        scores=scores.reshape(_STEPS, _STEPS) if model.binary else None,
        points=points[shown],
        codes=rows.codes[shown],
        support=None if support is None else np.flatnonzero(np.isin(shown, support)),
    )


def _plane(model: TableModel, X: Any) -> tuple[list[str], Floats] | None:
    encoder = model.encoder
    if not isinstance(encoder, Encoder):
        return ([feature.name for feature in encoder.features], X.toarray()) if X.shape[1] == 2 else None
    if [column.kind for column in encoder.used.values()] != ["number", "number"]:
        return None
    return list(encoder.names), np.column_stack([X.values[name] for name in encoder.names])


def _steps(values: Floats) -> Floats:
    border = _BORDER * (np.ptp(values) or 1)
    return np.linspace(values.min() - border, values.max() + border, _STEPS)
