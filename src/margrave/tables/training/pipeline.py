"""A whole fit: survey, split, tune, choose the threshold, test, and fit the model that is kept.

The columns are learned and the model is tuned on a sample. Unless the table is large, that is all of it.
"""

import os
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Bools, Floats
from margrave.evaluation.evaluate import evaluate_outcomes
from margrave.runtime.progress import current_watcher
from margrave.tables.assessment import model_outcomes
from margrave.tables.examples import Examples
from margrave.tables.findings import Findings
from margrave.tables.large.dealing import Dealer
from margrave.tables.large.division import Division, Part
from margrave.tables.large.solving import StoredRows, in_memory_reason
from margrave.tables.large.stores import storage
from margrave.tables.large.survey import surveyed
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.recipe import Recipe
from margrave.tables.recipe_file import read_recipe
from margrave.tables.result import Result
from margrave.tables.settings import ABOUT_COLUMNS, Settings, check_settings, given_settings, goal_of
from margrave.tables.sources import is_path, is_pattern
from margrave.tables.targets import learn_target
from margrave.tables.training import cautions
from margrave.tables.training.choosing import best_fit, decision_for, model_of
from margrave.tables.training.describing import Account, result_of
from margrave.tables.training.fitting import Fitted, refitted
from margrave.tables.training.preparing import Preparer
from margrave.tables.training.splits import splitter_for
from margrave.tables.training.testing import TestTable, count_repeats
from margrave.tables.training.units import in_standard_order


class Trained(NamedTuple):
    result: Result
    estimator: Any
    settings: Settings  # with the recipe's
    recipe: tuple[Recipe, Any]  # what repeats the fit, and the encoder that holds its decisions about inputs


@dataclass(frozen=True)
class RowsInMemory:
    """The sample is the whole table, so the fit that was tuned is the one to test."""

    rows: Examples
    held_out: Bools
    prepare: Preparer

    def solved(self, tuned: Fitted) -> Fitted:
        return tuned

    def tested(self, fit: Fitted) -> tuple[Examples, Floats] | None:
        rows = self.rows.where(self.held_out)
        return (rows, model_of(fit).decisions(rows.X)) if len(rows) else None

    def refitted(self, fit: Fitted) -> Fitted:
        return refitted(fit, self.prepare.following(fit.data)(self.rows)) if self.held_out.any() else fit


def train(settings: Settings, X: Any, given: dict[str, Any], options: ReadOptions, scheduler: str | None) -> Trained:
    """`given` holds the target, weight, group, time and test, each None unless the caller gave it."""
    recipe = Recipe() if settings.recipe is None else read_recipe(settings.recipe)
    found, watcher = Findings(), current_watcher()
    recipe, settings = recipe.under(settings, found)
    options = replace(options, **{key: value for key, value in recipe.reading.items() if vars(options)[key] is None})
    given = {role: recipe.roles.get(role) if value is None else value for role, value in given.items()}

    with recipe.blamed(), ExitStack() as stack:
        check_settings(settings, given)
        test = TestTable.of(given.pop("test"), options)
        fill = stack.enter_context(storage(scheduler, on_disk=is_pattern(X)))
        watcher("reading", 0.0)
        survey = surveyed(X, given, options, scheduler, in_memory_reason(settings))
        roles = survey.roles
        recipe = recipe.with_options(settings, survey.sample, roles)
        survey.spell(recipe, options, found)
        kind, from_file = recipe.kind_of(roles.target[0]), survey.sample.from_file
        target = learn_target(survey.label_counts(), kind, settings.positive, found, from_file=from_file)
        cautions.check_task(settings, target)

        watcher("learning the columns", 0.0)
        counted = Findings()  # A larger table is counted when all of it is read.
        prepare, rows = Preparer.of(settings, recipe, survey, target, counted)
        rows, copies = in_standard_order(rows, Findings() if survey.partitions or roles.time else found)
        found.count("no group", 0 if rows.groups is None else (rows.groups == 0).sum())
        splitter, share = splitter_for(rows, settings.random_state or 0), 0 if test else settings.test_size
        division = Division.of(settings, rows, copies, share) if survey.partitions else None
        held_out = splitter.test_rows(share) if division is None else division.parts(rows)[0] == Part.TEST
        if roles.time:  # Copies cannot be kept on one side of a moment.
            count_repeats(np.isin(rows.units[held_out], rows.units[~held_out]).sum(), held_out.sum(), found)  # type: ignore[index]
        data = prepare(rows.where(~held_out))
        cautions.add_cautions(settings, data, test is None, found)

        folds = splitter.folds(np.flatnonzero(~held_out), settings.folds)
        tuned, candidates = best_fit(settings, target, data, folds, prepare, only_tune=division is not None)
        table: RowsInMemory | StoredRows = RowsInMemory(rows, held_out, prepare)
        account = Account(survey.sample.layout, roles, found, candidates, prepare.required)
        if division is None:
            account.count(rows, held_out, counted)
            if scheduler is not None:
                found.add("no cluster")
        else:
            dealer = Dealer(prepare, survey.sample.spellings, data.encoder, division)
            table = StoredRows(fill(dealer, survey.partitions))
            account.take_census(table.store.census, len(data.rows))

        fit = table.solved(tuned)
        account.decision = decision_for(settings, model_of(fit), fit.held_out)
        model = account.model_for_files(model_of(fit, account.decision))
        watcher("testing", 0.0)
        if test is not None:
            account.evaluation = test.evaluation(model, rows, found)
            account.describe_test(test.name)
        elif tested := table.tested(fit):
            account.evaluation = evaluate_outcomes(model_outcomes(model, *tested))
            account.describe_split(rows, refit=settings.refit)
        elif share:
            found.add("no test", detail="rows" if rows.groups is None else "groups")
        kept = table.refitted(fit) if settings.refit or account.evaluation is None or test else fit
    result = result_of(fit, kept, account)
    repeat = _repeating(settings, result, roles, recipe, options, test)
    return Trained(result, kept.estimator, settings, (repeat, fit.data.encoder))


def _repeating(
    settings: Settings, result: Result, roles: Any, recipe: Recipe, options: ReadOptions, test: TestTable | None
) -> Recipe:
    """All but the decisions about inputs that it takes to repeat a fit."""
    model, chosen = result.model, given_settings(settings)
    chosen = {name: value for name, value in chosen.items() if name not in ABOUT_COLUMNS and not callable(value)}
    named = {role: roles.named(role) for role in ("target", "weight", "group", "time")}
    if settings.scorecard and goal_of(settings):
        # The goal was met on folds with bins of their own, which fixed bins cannot give again.
        chosen = {name: chosen[name] for name in chosen if name not in goal_of(settings)}
        chosen["threshold"] = model.threshold
    if model.binary:
        chosen["positive"] = model.positive
    if isinstance(settings.class_weight, dict):
        chosen["class_weight"] = {str(label): float(weight) for label, weight in settings.class_weight.items()}
    if test is not None and is_path(test.X) and test.X != "-":
        named["test"] = os.fspath(test.X)
    elif test is not None:
        chosen["test_size"] = 0
    if len(named["target"] or ()) == 1:
        named["target"] = named["target"][0]
    chosen = {name: value.item() if isinstance(value, np.generic) else value for name, value in chosen.items()}
    reading = {each.name: value for each in fields(options) if (value := getattr(options, each.name)) is not None}
    kinds = {name: recipe.columns[name] for name in roles.target if name in recipe.columns}
    return Recipe(kinds, named, {"model": settings.model} | chosen, reading)
