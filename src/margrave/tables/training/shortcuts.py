"""Less work for the search, where each fit is dear: fewer folds, and smaller grids."""

from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.estimators.search import Axis
from margrave.tables.columns.encoder import Encoder
from margrave.tables.settings import goal_of
from margrave.tables.training.preparing import Prepared
from margrave.tables.training.recipe import Recipe
from margrave.tables.training.splits import Folds

# Held-out rows that are plenty for tuning and calibration. Fits that are dear make do with fewer.
_ENOUGH_HELD_OUT, _ENOUGH_WHEN_DEAR, _ENOUGH_OF_A_CLASS = 50_000, 5000, 200
_PRODUCTS_IN_A_DEAR_PASS = 2e7
_INTERPOLATING_PULL = {"logistic": 100, "linear-svm": 10}  # C times a row's squared length
_LARGER_C_FOR_TEXT = {"logistic": 100, "linear-svm": 10}  # whose rows have a length of only 1
# Past twice this many rows, the wide grid is searched on a sample, and only the best point's neighbours on them all.
ROUGH_SEARCH_ROWS = 4000
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def enough_folds(recipe: Recipe, data: Prepared, folds: Folds) -> Folds:
    """The last folds, as many as hold out plenty of rows."""
    rows = data.rows
    sizes = rows.codes.sum(axis=0) if recipe.target.multilabel else np.bincount(rows.codes)
    for_rarest = _ENOUGH_OF_A_CLASS * len(rows) / max(1, int(sizes.min()))
    enough = max(for_rarest, _ENOUGH_WHEN_DEAR if _is_dear(recipe, data) else _ENOUGH_HELD_OUT)
    held_out = np.cumsum([len(test) for _, test in reversed(folds)])
    return folds[-1 - int(np.searchsorted(held_out, enough)) :]


def _is_dear(recipe: Recipe, data: Prepared) -> bool:
    return recipe.kind == "svm" or data.features.size * len(recipe.target.classes) > _PRODUCTS_IN_A_DEAR_PASS


def is_vast(recipe: Recipe, data: Prepared) -> bool:
    """A dear L2 fit on sparse rows with more features than rows, whose scores need not be exact for a threshold."""
    is_ridge = recipe.kind != "svm" and not recipe.l1_ratio
    return is_ridge and data.is_wide and _is_dear(recipe, data) and not goal_of(recipe.settings)


def searcher_for(recipe: Recipe, data: Prepared, folds: Folds) -> Any:
    searcher = recipe.searcher(folds)
    return searcher.set_params(Cs=_first_grid(recipe, data)) if recipe.C is None and recipe.settings.scale else searcher


def _first_grid(recipe: Recipe, data: Prepared) -> Axis:
    """For scaled columns, on which the score rises steadily towards its peak.

    So the grid can be short, and widen. That spares the fits at a large C, which are the slowest and seldom chosen.
    """
    Cs = np.logspace(-3, 0, 7)
    if recipe.kind == "svm":
        Cs = np.logspace(-3, 1, 5) if recipe.settings.kernel == "linear" else np.logspace(-1, 3, 5)
    elif isinstance(data.encoder, Encoder) and all(column.kind == "text" for column in data.encoder.columns):
        Cs *= _LARGER_C_FOR_TEXT[recipe.kind]
    elif recipe.l1_ratio:
        Cs = np.logspace(-3, 1, 9)  # The score is flat until the first coefficient enters, so it must reach past that.
    return Axis(Cs / (1.0 if data.rows.weights is None else data.rows.weights.mean()), can_widen=True)


def coarse_grid(recipe: Recipe, data: Prepared) -> Floats:
    """It ends where the rows are all but interpolated. Past that, fits cost much more and differ little."""
    mean_pull = np.mean(recipe.row_weights(data.rows) * np.ravel(data.features.power(2).sum(axis=1)))
    return np.asarray(np.logspace(-4, 0, 5) * _INTERPOLATING_PULL[recipe.kind] / mean_pull)


def narrow_grid(recipe: Recipe, data: Prepared, folds: Folds) -> dict[str, list[float]]:
    """The values near those that suit a sample. More rows can bear a narrower kernel, so gamma only rises."""
    rows = data.rows
    # A small class is kept whole, or the sample might have too few of it to tell the grid points apart.
    sizes = np.bincount(rows.codes)
    share = ROUGH_SEARCH_ROWS * np.maximum(1 / len(rows), 0.1 / len(sizes) / sizes)
    # Evenly spread, not drawn: a draw could repeat the one that made the folds.
    sample = np.flatnonzero(np.arange(len(rows)) * _GOLDEN_RATIO % 1 < share[rows.codes])
    sampled_folds: Folds = [(np.flatnonzero(np.isin(sample, a)), np.flatnonzero(np.isin(sample, b))) for a, b in folds]
    rough = searcher_for(recipe, data, sampled_folds).set_params(probability=False)
    rough.fit(data.features[sample], rows.codes[sample], sample_weight=rows.take(sample).weights)
    grid = {"Cs": [rough.C_ / 4, rough.C_, rough.C_ * 4]} if recipe.C is None else {}
    return grid | ({"gammas": [rough.gamma_, rough.gamma_ * 3]} if recipe.gamma is None else {})
