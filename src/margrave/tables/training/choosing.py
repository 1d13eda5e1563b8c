"""The choices made on held-out scores: which kind of model, and where to cut."""

from dataclasses import replace

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.evaluation.evaluate import evaluate_outcomes
from margrave.evaluation.results import ThresholdChoice
from margrave.evaluation.thresholds import threshold_for
from margrave.runtime.progress import current_watcher, watching
from margrave.tables.assessment import model_outcomes
from margrave.tables.examples import Examples
from margrave.tables.model import Kind, TableModel
from margrave.tables.points import PointScale
from margrave.tables.result import Candidate
from margrave.tables.settings import Settings, goal_of
from margrave.tables.targets import Target
from margrave.tables.training.cautions import PRACTICAL_WIDE_ROWS
from margrave.tables.training.fitting import Fit, fit_on_folds
from margrave.tables.training.preparing import Prepared, Preparer
from margrave.tables.training.recipe import Recipe
from margrave.tables.training.splits import Folds

_MOST_ROWS_FOR_AUTO_KERNEL = 20_000
# A later, more complex kind must lower the log loss by this share to be chosen.
_REAL_GAIN = 0.002


def _kinds_to_try(settings: Settings, target: Target, data: Prepared) -> list[Kind]:
    if settings.model != "auto":
        return [settings.model]  # type: ignore[list-item]
    if target.multilabel:
        return ["logistic"]
    most_rows = PRACTICAL_WIDE_ROWS if data.is_wide else _MOST_ROWS_FOR_AUTO_KERNEL
    return ["logistic", "linear-svm", "svm"] if len(data.rows) <= most_rows else ["logistic", "linear-svm"]


def best_fit(
    settings: Settings, target: Target, data: Prepared, folds: Folds, prepare: Preparer
) -> tuple[Fit, tuple[Candidate, ...]]:
    """The model asked for. For `auto`, the kind with the lowest held-out log loss, and how each did."""
    recipes = [Recipe.of(settings, target, kind) for kind in _kinds_to_try(settings, target, data)]
    if len(recipes) == 1 or not folds:
        return fit_on_folds(recipes[0], data, folds, prepare), ()
    fits, candidates, best, watcher = [], [], 0, current_watcher()
    for recipe in recipes:
        with watching(lambda stage, share, kind=recipe.kind: watcher(f"{kind}: {stage}", share)):  # type: ignore[misc]
            fits.append(fit_on_folds(recipe, data, folds, prepare))
        rows, decisions = fits[-1].held_out_decisions()
        found = evaluate_outcomes(model_outcomes(model_of(fits[-1]), rows.codes, decisions, rows.weights))
        candidates.append(Candidate(recipe.kind, found.log_loss, found.accuracy, chosen=False))
        if found.log_loss < candidates[best].log_loss * (1 - _REAL_GAIN):
            best = len(fits) - 1
    candidates[best] = replace(candidates[best], chosen=True)
    return fits[best], tuple(candidates)


def decision_for(
    settings: Settings, model: TableModel, held_out: tuple[Examples, Floats] | None
) -> ThresholdChoice | None:
    """None without a goal, and for a given threshold whose effect cannot be measured."""
    goal = goal_of(settings)
    if not goal or (settings.threshold is not None and (held_out is None or not model.binary)):
        return None
    if held_out is None:
        raise InputError("There are too few rows of each class to choose a threshold. Give one with --threshold.")
    rows, decisions = held_out
    return threshold_for(model_outcomes(model, rows.codes, decisions, rows.weights), **goal)


def model_of(fit: Fit, decision: ThresholdChoice | None = None) -> TableModel:
    """The least that scores rows."""
    settings = fit.recipe.settings
    threshold = settings.threshold if decision is None else decision.threshold
    points = PointScale(settings.base_score, settings.base_odds, settings.double_odds) if settings.scorecard else None
    return TableModel(fit.data.encoder, fit.scorer, fit.recipe.kind, fit.recipe.target.names, threshold, points=points)
