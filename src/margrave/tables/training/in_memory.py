"""A whole fit in memory: split, tune, choose the threshold, test, and fit the model that is kept."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.runtime.progress import current_watcher
from margrave.tables.assessment import Assessment, LabelledBatches
from margrave.tables.examples import Examples, Roles
from margrave.tables.model import TableModel
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.result import Result
from margrave.tables.settings import Settings
from margrave.tables.sources import Source, batches, is_path, is_pattern
from margrave.tables.targets import LabelReader, learn_target
from margrave.tables.training.cautions import announce_large_kernel_fit, check_task, leak_warnings, repeated_id_notes
from margrave.tables.training.choosing import best_fit, decision_for, model_of
from margrave.tables.training.describing import Account, result_of
from margrave.tables.training.fitting import refitted
from margrave.tables.training.holdout import plan_holdout, row_keys, split_manner
from margrave.tables.training.preparing import Prepared, Preparer
from margrave.tables.training.splits import are_patterns, numbered
from margrave.wording import counted


@dataclass(frozen=True)
class TestTable:
    """Rows to test on, in place of a split."""

    X: Any
    y: Any
    options: ReadOptions

    def __post_init__(self) -> None:
        # It is read only after the fit, which may take long.
        if is_path(self.X) and self.X != "-" and not (os.path.exists(self.X) or is_pattern(self.X)):
            raise InputError(f"Cannot read {self.X}: there is no such file.")


def train(settings: Settings, source: Source, roles: Roles, test: TestTable | None) -> tuple[Result, Any]:
    """The result, and the estimator inside its model."""
    target = learn_target(roles.label_counts(source), settings.positive, from_file=source.from_file)
    check_task(settings, target)
    reader = LabelReader(target)
    rows = roles.examples(source, reader)
    account = Account(source.layout, roles, [*source.notes, *reader.notes()])
    account.count_rows(len(rows))

    current_watcher()("learning the columns", 0.0)
    prepare, everything = Preparer.of(settings, source, roles).first_pass(rows, target)
    rows = everything.rows
    announce_large_kernel_fit(settings, everything)
    holdout = plan_holdout(rows, row_keys(everything.encoder, rows.X), settings.random_state or 0)
    held_out = holdout.splitter.test_rows(settings.test_size if test is None else 0)
    training = np.flatnonzero(~held_out)
    data = prepare(rows.take(training)) if held_out.any() else everything
    account.notes += holdout.notes
    account.notes += repeated_id_notes(data) if test is None else []
    account.warnings += leak_warnings(data)

    folds = holdout.splitter.folds(training, settings.folds)
    tuned, account.candidates = best_fit(settings, target, data, folds, prepare)
    scored = None if tuned.out_of_fold is None else tuned.held_out_decisions()
    account.decision = decision_for(settings, model_of(tuned), scored)
    tested = model_of(tuned, account.decision)

    current_watcher()("testing", 0.0)
    kept = tuned
    if test is not None:
        evaluate_on_table(tested, test, data, account)
    elif held_out.any():
        account.evaluation = Assessment(tested, [rows.take(np.flatnonzero(held_out))]).evaluation()
        account.describe_split(len(training), int(held_out.sum()), split_manner(rows), refit=settings.refit)
        kept = refitted(tuned, everything) if settings.refit else tuned
    elif settings.test_size:
        too_few = "rows" if rows.groups is None else "groups"
        account.warnings.append(f"There are too few {too_few} for a test, so nothing shows how good this model is.")
    return result_of(tuned, kept, account), kept.estimator


def evaluate_on_table(model: TableModel, test: TestTable, data: Prepared, account: Account) -> None:
    model = account.model_for_files(model, data.rows)
    labelled = LabelledBatches(model, batches(model, test.X, test.options), test.y)
    seen, repeats = row_keys(data.encoder, data.rows.X), []

    def watched() -> Iterator[Examples]:
        for batch in labelled:
            yield batch
            repeats.append(int(np.isin(row_keys(data.encoder, batch.X), seen).sum()))

    try:
        found = Assessment(model, watched())
    except InputError as error:
        raise InputError(f"Test rows: {error}") from error
    evaluation = found.evaluation()
    name = str(test.X) if is_path(test.X) else "the test table"
    account.evaluation, account.tested_on = evaluation, f"{counted(evaluation.rows, 'row')} of {name}"
    account.fitted_on = f"The saved model was fitted on all {counted(account.all_rows, 'training row')}."
    account.notes += [f"Test rows: {note}" for note in (*labelled.notes(), *found.tally.notes())]
    if sum(repeats) and not are_patterns(numbered(seen), data.rows.codes):
        remarks = account.warnings if sum(repeats) > 0.05 * evaluation.rows else account.notes
        remarks.append(
            f"{counted(sum(repeats), 'test row')} also occur among the training rows, which flatters the figures."
        )
