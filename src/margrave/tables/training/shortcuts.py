"""Less work for the search, where each fit is dear: fewer folds, and smaller grids."""

from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.estimators.search import Axis
from margrave.tables.settings import goal_of
from margrave.tables.terms.encoder import Encoder
from margrave.tables.training.preparing import Prepared
from margrave.tables.training.specification import Specification
from margrave.tables.training.splits import Folds

# Held-out rows that are plenty for tuning and calibration. Fits that are dear make do with fewer.
_ENOUGH_HELD_OUT, _ENOUGH_WHEN_DEAR, _ENOUGH_OF_A_CLASS = 50_000, 5000, 200
_PRODUCTS_IN_A_DEAR_PASS = 2e7
# Past twice this many rows, the wide grid is searched on a sample, and only the best point's neighbours on them all.
ROUGH_SEARCH_ROWS = 4000
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def enough_folds(spec: Specification, data: Prepared, folds: Folds) -> Folds:
    """The last folds, as many as hold out plenty of rows."""
    rows = data.rows
    sizes = rows.codes.sum(axis=0) if spec.target.multilabel else np.bincount(rows.codes)
    for_rarest = _ENOUGH_OF_A_CLASS * len(rows) / max(1, int(sizes.min()))
    enough = max(for_rarest, _ENOUGH_WHEN_DEAR if _is_dear(spec, data) else _ENOUGH_HELD_OUT)
    held_out = np.cumsum([len(test) for _, test in reversed(folds)])
    return folds[-1 - int(np.searchsorted(held_out, enough)) :]


def _is_dear(spec: Specification, data: Prepared) -> bool:
    return spec.family.has_kernel or data.features.size * len(spec.target.classes) > _PRODUCTS_IN_A_DEAR_PASS


def is_vast(spec: Specification, data: Prepared) -> bool:
    """A dear L2 fit on sparse rows with more features than rows, whose scores need not be exact for a threshold."""
    is_ridge = not spec.family.has_kernel and not spec.l1_ratio
    return is_ridge and data.is_wide and _is_dear(spec, data) and not goal_of(spec.settings)


def searcher_for(spec: Specification, data: Prepared, folds: Folds) -> Any:
    searcher = spec.searcher(folds)
    return searcher.set_params(Cs=_first_grid(spec, data)) if spec.C is None and spec.settings.scale else searcher


def _first_grid(spec: Specification, data: Prepared) -> Axis:
    """For scaled columns, on which the score rises steadily towards its peak.

    So the grid can be short, and widen. That spares the fits at a large C, which are the slowest and seldom chosen.
    """
    Cs = np.logspace(-3, 0, 7)
    if spec.family.has_kernel:
        Cs = np.logspace(-3, 1, 5) if spec.settings.kernel == "linear" else np.logspace(-1, 3, 5)
    elif isinstance(data.encoder, Encoder) and all(column.kind == "text" for column in data.encoder.used.values()):
        Cs *= spec.family.loose_C  # These rows have a length of only 1.
    elif spec.l1_ratio:
        Cs = np.logspace(-3, 1, 9)  # The score is flat until the first coefficient enters, so it must reach past that.
    return Axis(Cs / (1.0 if data.rows.weights is None else data.rows.weights.mean()), can_widen=True)


def coarse_grid(spec: Specification, data: Prepared) -> Floats:
    """It ends where the rows are all but interpolated. Past that, fits cost much more and differ little."""
    mean_pull = np.mean(spec.row_weights(data.rows) * np.ravel(data.features.power(2).sum(axis=1)))
    return np.asarray(np.logspace(-4, 0, 5) * spec.family.loose_C / mean_pull)


def narrow_grid(spec: Specification, data: Prepared, folds: Folds) -> dict[str, list[float]]:
    """The values near those that suit a sample. More rows can bear a narrower kernel, so gamma only rises."""
    rows = data.rows
    # A small class is kept whole, or the sample might have too few of it to tell the grid points apart.
    sizes = np.bincount(rows.codes)
    share = ROUGH_SEARCH_ROWS * np.maximum(1 / len(rows), 0.1 / len(sizes) / sizes)
    # Evenly spread, not drawn: a draw could repeat the one that made the folds.
    sample = np.flatnonzero(np.arange(len(rows)) * _GOLDEN_RATIO % 1 < share[rows.codes])
    sampled_folds: Folds = [(np.flatnonzero(np.isin(sample, a)), np.flatnonzero(np.isin(sample, b))) for a, b in folds]
    rough = searcher_for(spec, data, sampled_folds).set_params(probability=False)
    rough.fit(
        data.features[sample], rows.codes[sample], sample_weight=None if rows.weights is None else rows.weights[sample]
    )
    grid = {"Cs": [rough.C_ / 4, rough.C_, rough.C_ * 4]} if spec.C is None else {}
    return grid | ({"gammas": [rough.gamma_, rough.gamma_ * 3]} if spec.gamma is None else {})
