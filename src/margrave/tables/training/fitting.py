"""One model on one set of rows: its encoder, its parameters and its scores on rows held out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.runtime.progress import current_watcher
from margrave.scoring.scorer import Scorer
from margrave.tables.examples import Examples
from margrave.tables.result import Tuning
from margrave.tables.settings import families_of, goal_of
from margrave.tables.terms.encoder import Encoder
from margrave.tables.training import shortcuts
from margrave.tables.training.preparing import Prepared, Preparer
from margrave.tables.training.specification import Specification
from margrave.tables.training.splits import Folds

_ROUGH_GAP = 1e-2


@dataclass(frozen=True)
class Fitted:
    specification: Specification  # settled
    data: Prepared
    estimator: Any
    scorer: Scorer
    held_out: tuple[Examples, Floats] | None = None  # rows, and their decision values from fits that did not see them
    folds: int = 0
    tuning: Tuning | None = None

    def with_scores(self, out_of_fold: Floats) -> Fitted:
        """From raw scores, which are NaN for rows that were never held out."""
        scored = ~np.isnan(out_of_fold[:, 0])
        rows = replace(self.data.rows, X=None).where(scored)
        return replace(self, held_out=(rows, self.scorer.decisions(out_of_fold[scored])))


def fit_on_folds(spec: Specification, data: Prepared, folds: Folds, prepare: Preparer, *, only_tune: bool) -> Fitted:
    """Cross-validates only as far as tuning, calibration, a threshold or a comparison needs it."""
    settings = spec.settings
    wants_scores = not only_tune and (bool(goal_of(settings)) or len(families_of(settings)) > 1)
    calibrates = not spec.family.has_odds and settings.probability
    if not folds or (spec.is_settled and (only_tune or not (wants_scores or calibrates))):
        return fit_settled(spec, data, probability=calibrates)
    if spec.is_settled and spec.family.has_odds:
        return replace(fit_settled(spec, data), folds=len(folds)).with_scores(_out_of_fold(spec, data, folds, prepare))
    if not wants_scores:
        folds = shortcuts.enough_folds(spec, data, folds)
    searcher = shortcuts.searcher_for(spec, data, folds)
    if spec.is_settled:
        return _searched(spec, data, folds, searcher)
    if spec.family.has_kernel and len(data.rows) > 2 * shortcuts.ROUGH_SEARCH_ROWS:
        searcher.set_params(**shortcuts.narrow_grid(spec, data, folds[-2:]))
    elif shortcuts.is_vast(spec, data):
        # The last digits of the objective take most of the time, and only the chosen fit needs them.
        searcher.set_params(Cs=shortcuts.coarse_grid(spec, data), tol=_ROUGH_GAP)
        return refitted(_searched(spec, data, folds, searcher), data)
    return _searched(spec, data, folds, searcher)


def fit_settled(spec: Specification, data: Prepared, *, probability: bool = False, drop: bool = True) -> Fitted:
    """A scorecard's column whose sign comes out reversed is dropped, or unless `drop`, stays with no points."""
    current_watcher()("fitting", 0.0)
    features, zeroed = data.features, []
    while True:
        estimator = spec.estimator(probability=probability)
        estimator.fit(features, data.rows.codes, sample_weight=data.rows.weights)
        # A reversed sign would give a riskier bin more points. Dropping the worst often rights the others.
        coef = estimator.coef_[0] if spec.settings.scorecard else np.zeros(1)
        if coef.max() <= 0 or len(coef) == 1 or coef.argmax() in zeroed:
            return Fitted(spec, data, estimator, replace(estimator.scorer_, classes=spec.target.classes))
        if drop:
            assert isinstance(data.encoder, Encoder)
            features = np.delete(features, coef.argmax(), axis=1)
            data = replace(data, encoder=data.encoder.without(int(coef.argmax()), "reversed"), features=features)
        else:
            zeroed.append(coef.argmax())
            features = features * (np.arange(len(coef)) != zeroed[-1])


def refitted(fit: Fitted, data: Prepared) -> Fitted:
    """The same choices on these rows. The calibration stays, since only held-out scores can give one."""
    again = fit_settled(fit.specification, data, drop=False)
    scorer = replace(again.scorer, calibration=fit.scorer.calibration)
    return replace(fit, data=again.data, estimator=again.estimator, scorer=scorer)


def _searched(spec: Specification, data: Prepared, folds: Folds, estimator: Any) -> Fitted:
    estimator.fit(data.features, data.rows.codes, sample_weight=data.rows.weights)
    search = estimator.search_
    along_C = (slice(None), *search.best[:-1])
    tuning = Tuning(
        search.measure, estimator.Cs_, search.training[along_C], search.validation[along_C], search.best[-1]
    )
    settled = replace(spec, C=float(estimator.C_), gamma=getattr(estimator, "gamma_", spec.gamma))
    scorer = replace(estimator.scorer_, classes=spec.target.classes)
    fit = Fitted(settled, data, estimator, scorer, None, len(folds), tuning if spec.C is None else None)
    return fit if search.out_of_fold is None else fit.with_scores(search.out_of_fold)


def _out_of_fold(spec: Specification, data: Prepared, folds: Folds, prepare: Preparer) -> Floats:
    """A scorecard's bins depend on the labels, so they are learned afresh in each fold."""
    parts, prepare = [], prepare if spec.settings.scorecard else prepare.following(data)
    for number, (train, test) in enumerate(folds):
        fit = fit_settled(spec, prepare(data.rows.take(train)))
        parts.append(fit.scorer.machine.scores(fit.data.encoder.encode(data.rows.X[test])))
        current_watcher()("cross-validation", (number + 1) / len(folds))
    scores = np.full((len(data.rows), parts[0].shape[1]), np.nan)
    scores[np.concatenate([test for _, test in folds])] = np.concatenate(parts)
    return scores
