"""A whole fit on many files. The columns and C come from a sample, and the model from all the rows."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.estimators.calibration import platt_calibration
from margrave.evaluation.evaluate import evaluate_outcomes
from margrave.runtime.progress import current_watcher
from margrave.scoring.scorer import Machine
from margrave.tables.assessment import model_outcomes
from margrave.tables.columns.encoder import Encoder
from margrave.tables.examples import Examples, Roles
from margrave.tables.large.dealing import Block, Dealer, stacked
from margrave.tables.large.division import Division, Part
from margrave.tables.large.stores import Store, storage
from margrave.tables.large.survey import Survey
from margrave.tables.libsvm_text import is_libsvm
from margrave.tables.reading.files import partitions
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.result import Result
from margrave.tables.settings import Settings, goal_of
from margrave.tables.sources import is_path
from margrave.tables.targets import LabelReader, Target, learn_target
from margrave.tables.training.cautions import check_task, leak_warnings
from margrave.tables.training.choosing import decision_for, model_of
from margrave.tables.training.describing import Account, Population, result_of
from margrave.tables.training.fitting import Fit, fit_on_folds
from margrave.tables.training.holdout import plan_holdout, row_keys, split_manner
from margrave.tables.training.in_memory import TestTable, evaluate_on_table, train
from margrave.tables.training.preparing import Preparer
from margrave.tables.training.recipe import Recipe
from margrave.tables.training.shortcuts import enough_folds
from margrave.wording import counted


def train_on_files(
    settings: Settings, pattern: Any, roles: Roles, test: TestTable | None, options: ReadOptions, scheduler: str | None
) -> tuple[Result, Any]:
    """The result, and the estimator inside its model."""
    if not is_path(pattern) or pattern == "-":
        raise InputError("--scheduler needs a file, or a pattern of files, that the workers can read.")
    files = partitions(os.fspath(pattern))
    if files and is_libsvm(files[0].path):
        raise InputError("LIBSVM text is fitted in memory, from one file. A pattern or cluster needs CSV or Parquet.")
    with storage(scheduler) as fill:
        survey = Survey(files, roles, options)
        if scheduler is None and survey.rows == len(survey.sample.columns):
            return train(settings, survey.sample, survey.roles, test)
        target = learn_target(survey.label_counts, settings.positive, from_file=True)
        _check_supported(settings, target)
        account = Account(survey.sample.layout, survey.roles, list(survey.sample.notes))
        tuned, division = _tuned_on_sample(settings, target, survey, account, 0 if test else settings.test_size)
        assert isinstance(tuned.data.encoder, Encoder)
        store = fill(Dealer(target, survey.roles, tuned.data.encoder, division, options, account.layout), files)
        account.notes += store.census.labels.notes()
        kept = _solved_and_tested(tuned, store, account, test)
    counts = store.census.class_rows[: Part.TEST].sum(axis=0)
    return result_of(tuned, kept, account, Population(counts, store.census.cells.counts)), kept.estimator


def _check_supported(settings: Settings, target: Target) -> None:
    check_task(settings, target)
    in_memory_only = {
        f"--model {settings.model}": settings.model in ("svm", "auto"),
        "--scorecard": settings.scorecard,
        "--firth": settings.firth,
        "--robust": settings.robust,
        "--device cuda": settings.device == "cuda",
        "A fit with several targets": target.multilabel,
    }
    for subject, asked in in_memory_only.items():
        if asked:
            raise InputError(f"{subject} needs the rows in memory, so give one file in place of a pattern or cluster.")


def _tuned_on_sample(
    settings: Settings, target: Target, survey: Survey, account: Account, test_share: float
) -> tuple[Fit, Division]:
    current_watcher()("learning the columns", 0.0)
    seed, sample = settings.random_state or 0, survey.roles.examples(survey.sample, LabelReader(target))
    prepare = replace(Preparer.of(settings, survey.sample, survey.roles), total_rows=survey.rows)
    validates = bool(goal_of(settings)) or (settings.model != "logistic" and settings.probability)
    prepare, parsed = prepare.first_pass(sample, target)
    assert isinstance(parsed.encoder, Encoder)
    division = Division.of(sample, parsed.encoder.names, seed, validates / settings.folds, test_share)
    rows = parsed.rows.take(np.flatnonzero(division.parts(sample) != Part.TEST))
    data = prepare(rows)
    holdout = plan_holdout(rows, row_keys(data.encoder, rows.X), seed)
    folds = holdout.splitter.folds(np.arange(len(rows)), settings.folds)
    account.warnings += leak_warnings(data)
    account.notes.append(f"The columns were learned, and any tuning done, on a sample of {counted(len(rows), 'row')}.")
    recipe = Recipe.of(settings, target, "logistic" if settings.model == "logistic" else "linear-svm")
    # The folds serve only for tuning: the validation part does the rest of their work.
    return fit_on_folds(recipe, data, [] if recipe.is_settled else enough_folds(recipe, data, folds), prepare), division


def _solved_and_tested(tuned: Fit, store: Store, account: Account, test: TestTable | None) -> Fit:
    """The fit that is kept."""
    settings, census = tuned.recipe.settings, store.census
    if not census.class_rows[Part.TRAINING].all():
        raise InputError("A class is so rare that no training row has it. Merge it with another, or remove its rows.")
    fit = _solved(replace(tuned, estimator=tuned.recipe.estimator()), store, Part.TRAINING)
    held_out = None
    if census.rows(Part.VALIDATION):
        rows, scores = _scored(fit, store, Part.VALIDATION)
        if settings.model != "logistic" and settings.probability:
            fit = _calibrated(fit, rows, scores)
        held_out = rows, fit.scorer.decisions(scores)
    account.decision = decision_for(settings, model_of(fit), held_out)
    tested = model_of(fit, account.decision)

    account.count_rows(census.rows(*Part))
    if test is not None:
        evaluate_on_table(tested, test, fit.data, account)
    elif census.rows(Part.TEST):
        rows, scores = _scored(fit, store, Part.TEST)
        outcomes = model_outcomes(tested, rows.codes, fit.scorer.decisions(scores), rows.weights)
        account.evaluation = evaluate_outcomes(outcomes)
        manner = split_manner(fit.data.rows)
        account.describe_split(census.rows(Part.TRAINING), len(rows), manner, refit=settings.refit)
        if not settings.refit:
            return fit
    return _solved(fit, store, *Part) if census.rows(Part.VALIDATION, Part.TEST) else fit


def _solved(earlier: Fit, store: Store, *parts: Part) -> Fit:
    """Goes on from `earlier`, whose calibration stays."""
    current_watcher()(f"fitting {counted(store.census.rows(*parts), 'row')}", 0.0)
    estimator, scorer = earlier.estimator, earlier.scorer
    if "warm_start" in estimator.get_params():
        estimator.set_params(warm_start=True)
    estimator.fit(store.partitions(*parts))
    calibration = scorer.calibration if estimator.scorer_.calibration is None else estimator.scorer_.calibration
    return replace(earlier, scorer=replace(estimator.scorer_, classes=scorer.classes, calibration=calibration))


def _calibrated(fit: Fit, rows: Examples, scores: Floats) -> Fit:
    calibration = platt_calibration(
        scores, rows.codes, fit.recipe.row_weights(rows), len(fit.scorer.classes), fit.scorer.scheme
    )
    return replace(fit, scorer=replace(fit.scorer, calibration=calibration))


def _scored(fit: Fit, store: Store, part: Part) -> tuple[Examples, Floats]:
    """The part's rows, without their inputs, and their raw scores."""
    current_watcher()("testing", 0.0)
    scores, codes, weights = stacked(list(store.partitions(part).run(partial(_with_scores, fit.scorer.machine))))
    return Examples(None, codes.astype(np.intp), weights), scores


def _with_scores(machine: Machine, block: Block) -> Block:
    return Block(machine.scores(block[0]), *block[1:])
