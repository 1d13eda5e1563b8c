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
from margrave.tables.model import TableModel
from margrave.tables.points import PointScale
from margrave.tables.result import Candidate
from margrave.tables.settings import Settings, families_of, goal_of
from margrave.tables.targets import Target
from margrave.tables.training.cautions import PRACTICAL_WIDE_ROWS
from margrave.tables.training.fitting import Fitted, fit_on_folds
from margrave.tables.training.preparing import Prepared, Preparer
from margrave.tables.training.specification import Specification
from margrave.tables.training.splits import Folds

_MOST_ROWS_FOR_AUTO_KERNEL = 20_000
# A later, more complex kind must lower the log loss by this share to be chosen.
_REAL_GAIN = 0.002


def best_fit(
    settings: Settings, target: Target, data: Prepared, folds: Folds, prepare: Preparer, *, only_tune: bool
) -> tuple[Fitted, tuple[Candidate, ...]]:
    """The model asked for. For `auto`, the kind with the lowest held-out log loss, and how each did."""
    first, *others = families_of(settings)
    is_small = len(data.rows) <= (PRACTICAL_WIDE_ROWS if data.is_wide else _MOST_ROWS_FOR_AUTO_KERNEL)
    others = [each for each in others if (is_small or not each.has_kernel) and folds and not target.multilabel]
    specifications = [Specification.of(settings, target, family) for family in (first, *others)]
    if settings.scorecard and settings.C is None and settings.weight_type != "frequency":
        unit = 1.0 if data.rows.weights is None else float(data.rows.weights.mean())
        specifications[0] = replace(specifications[0], C=(specifications[0].C or 1) / unit)
    if not others:
        return fit_on_folds(specifications[0], data, folds, prepare, only_tune=only_tune), ()
    fits, candidates, best, watcher = [], [], 0, current_watcher()
    for spec in specifications:
        with watching(lambda stage, share, name=spec.family.name: watcher(f"{name}: {stage}", share)):  # type: ignore[misc]
            fits.append(fit := fit_on_folds(spec, data, folds, prepare, only_tune=False))
        assert fit.held_out is not None
        found = evaluate_outcomes(model_outcomes(model_of(fit), *fit.held_out))
        candidates.append(Candidate(spec.family.name, found.log_loss, found.accuracy, chosen=False))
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
    return threshold_for(model_outcomes(model, *held_out), **goal)


def model_of(fit: Fitted, decision: ThresholdChoice | None = None) -> TableModel:
    """The least that scores rows."""
    spec, points = fit.specification, None
    settings, target = spec.settings, spec.target
    threshold = settings.threshold if decision is None else decision.threshold
    if settings.scorecard:
        points = PointScale(settings.base_score, settings.base_odds, settings.double_odds)
        if threshold is None and settings.class_weight is not None:
            negative, positive = spec.class_weights(fit.data.rows)
            threshold = float(negative / (negative + positive))
    model = TableModel(fit.data.encoder, fit.scorer, spec.family.name, target.names, threshold)
    return replace(model, points=points, tag_separator=target.separator)
