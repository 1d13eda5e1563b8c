"""One model on one set of rows: its encoder, its parameters and its scores on rows held out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.runtime.progress import current_watcher
from margrave.scoring.scorer import Scorer
from margrave.tables.columns.encoder import Encoder
from margrave.tables.examples import Examples
from margrave.tables.model import REVERSED_SIGN
from margrave.tables.points import reversed_signs
from margrave.tables.result import Tuning
from margrave.tables.settings import goal_of
from margrave.tables.training import shortcuts
from margrave.tables.training.preparing import Prepared, Preparer
from margrave.tables.training.recipe import Recipe
from margrave.tables.training.splits import Folds

_ROUGH_GAP = 1e-2


@dataclass(frozen=True)
class Fit:
    recipe: Recipe  # settled
    data: Prepared
    estimator: Any
    scorer: Scorer
    out_of_fold: Floats | None = None  # raw scores, NaN for rows that were never held out
    folds: int = 0
    tuning: Tuning | None = None

    def held_out_decisions(self) -> tuple[Examples, Floats]:
        assert self.out_of_fold is not None
        scored = np.flatnonzero(~np.isnan(self.out_of_fold[:, 0]))
        return self.data.rows.take(scored), self.scorer.decisions(self.out_of_fold[scored])


def fit_on_folds(recipe: Recipe, data: Prepared, folds: Folds, prepare: Preparer) -> Fit:
    """Cross-validates only as far as tuning, calibration, a threshold or a comparison needs it."""
    settings = recipe.settings
    wants_scores = bool(goal_of(settings)) or settings.model == "auto"
    calibrates = recipe.kind != "logistic" and settings.probability
    if not folds or (recipe.is_settled and not wants_scores and not calibrates):
        return fit_settled(recipe, data, probability=calibrates)
    if recipe.is_settled and recipe.kind == "logistic":
        scores = _out_of_fold(recipe, data.rows, folds, prepare)
        return replace(fit_settled(recipe, data), out_of_fold=scores, folds=len(folds))
    if not wants_scores:
        folds = shortcuts.enough_folds(recipe, data, folds)
    searcher = shortcuts.searcher_for(recipe, data, folds)
    if recipe.is_settled:
        return _searched(recipe, data, folds, searcher)
    if recipe.kind == "svm" and len(data.rows) > 2 * shortcuts.ROUGH_SEARCH_ROWS:
        searcher.set_params(**shortcuts.narrow_grid(recipe, data, folds[-2:]))
    elif shortcuts.is_vast(recipe, data):
        # The last digits of the objective take most of the time, and only the chosen fit needs them.
        searcher.set_params(Cs=shortcuts.coarse_grid(recipe, data), tol=_ROUGH_GAP)
        return refitted(_searched(recipe, data, folds, searcher), data)
    return _searched(recipe, data, folds, searcher)


def fit_settled(recipe: Recipe, data: Prepared, *, probability: bool = False) -> Fit:
    current_watcher()("fitting", 0.0)
    estimator = recipe.estimator(probability=probability)
    estimator.fit(data.features, data.rows.codes, sample_weight=data.rows.weights)
    fit = Fit(recipe, data, estimator, replace(estimator.scorer_, classes=recipe.target.classes))
    return _without_reversed_signs(fit) if recipe.settings.scorecard else fit


def refitted(fit: Fit, data: Prepared) -> Fit:
    """The same choices on these rows. The calibration stays, since only held-out scores can give one."""
    again = fit_settled(fit.recipe, data)
    scorer = replace(again.scorer, calibration=fit.scorer.calibration)
    return replace(fit, data=again.data, estimator=again.estimator, scorer=scorer)


def _searched(recipe: Recipe, data: Prepared, folds: Folds, estimator: Any) -> Fit:
    estimator.fit(data.features, data.rows.codes, sample_weight=data.rows.weights)
    search = estimator.search_
    along_C = (slice(None), *search.best[:-1])
    tuning = Tuning(
        search.measure, estimator.Cs_, search.training[along_C], search.validation[along_C], search.best[-1]
    )
    settled = replace(recipe, C=float(estimator.C_), gamma=getattr(estimator, "gamma_", recipe.gamma))
    scorer = replace(estimator.scorer_, classes=recipe.target.classes)
    return Fit(settled, data, estimator, scorer, search.out_of_fold, len(folds), tuning if recipe.C is None else None)


def _out_of_fold(recipe: Recipe, rows: Examples, folds: Folds, prepare: Preparer) -> Floats:
    """Learns the encoder afresh in each fold, because a scorecard's bins depend on the labels."""
    parts = []
    for number, (train, test) in enumerate(folds):
        fit = fit_settled(recipe, prepare(rows.take(train)))
        parts.append(fit.scorer.machine.scores(fit.data.encoder.encode(rows.X[test]).matrix))
        current_watcher()("cross-validation", (number + 1) / len(folds))
    scores = np.full((len(rows), parts[0].shape[1]), np.nan)
    scores[np.concatenate([test for _, test in folds])] = np.concatenate(parts)
    return scores


def _without_reversed_signs(fit: Fit) -> Fit:
    """A reversed sign would give a riskier bin more points. Dropping the worst often rights the others."""
    encoder, coef = fit.data.encoder, fit.estimator.coef_[0]
    assert isinstance(encoder, Encoder)
    names = reversed_signs(encoder, coef)
    if not names or len(encoder.columns) == 1:
        return fit
    worst = max((k for k, column in enumerate(encoder.columns) if column.name in names), key=lambda k: abs(coef[k]))
    columns = encoder.columns[:worst] + encoder.columns[worst + 1 :]
    encoder = replace(encoder, columns=columns, ignored=encoder.ignored | {encoder.columns[worst].name: REVERSED_SIGN})
    features = np.delete(fit.data.features, worst, axis=1)
    return fit_settled(fit.recipe, replace(fit.data, encoder=encoder, features=features))
