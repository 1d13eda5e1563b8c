"""What a user should hear before, or instead of, trusting a fit."""

import warnings

import numpy as np

from margrave.errors import InputError
from margrave.evaluation.results import Evaluation
from margrave.tables.columns.column import REASONS
from margrave.tables.columns.kinds import names_an_id
from margrave.tables.columns.leaks import has_leaking_feature, leaking_columns
from margrave.tables.findings import Finding, Findings
from margrave.tables.model import TableModel
from margrave.tables.result import Training
from margrave.tables.settings import Settings, families_of, goal_of, is_unpenalised
from margrave.tables.targets import Target
from margrave.tables.terms.encoder import Encoder
from margrave.tables.terms.numbers import Spectrum
from margrave.tables.terms.operations import Count
from margrave.tables.training.fitting import Fitted
from margrave.tables.training.preparing import Prepared

_PRACTICAL_ROWS_TUNED, _PRACTICAL_ROWS = 40_000, 100_000
PRACTICAL_WIDE_ROWS = 8000
_FEW_TEST_ROWS = 10


def check_task(settings: Settings, target: Target) -> None:
    """Refuses the options that do not suit these classes."""
    if target.multilabel and not families_of(settings)[0].has_odds:
        raise InputError("Several targets need --model logistic.")
    if target.multilabel and settings.class_weight is not None:
        raise InputError("--class-weight needs a single target. Use a weight column.")
    if not target.multilabel and len(target.classes) == 2:
        return
    needs_two = [name for name in ("scorecard", "firth") if getattr(settings, name)]
    needs_two += [name for name in goal_of(settings) if not (name == "threshold" and target.multilabel)]
    if needs_two:
        found = "there are several" if target.multilabel else f"{target.names[0]!r} has {len(target.classes)}"
        raise InputError(f"The option {needs_two[0]} needs one target with two classes, but {found}.")


def add_cautions(settings: Settings, data: Prepared, is_split: bool, found: Findings) -> None:
    """What the training rows show before any fit."""
    _announce_large_kernel_fit(settings, data)
    if not isinstance(data.encoder, Encoder):
        return
    rows = data.rows
    words = ((term.column, span) for term, span in data.encoder.spans() if isinstance(term.operation, Count))
    by_a_word = [name for name, span in words if has_leaking_feature(data.features[:, span], rows.codes)]
    for name in leaking_columns(rows.X, rows.codes) + by_a_word:
        if name in data.encoder.used:
            found.add("leak", name)
    for column in data.encoder.used.values():
        # Whether a random split flatters the model depends on whom it will score, which only the user knows.
        if column.kind == "category" and names_an_id(column.name) and is_split and rows.groups is rows.times is None:
            found.add("repeated id", column.name)
        if column.kind == "number" and is_unpenalised(settings) and not column.special and not settings.scorecard:
            codes = Spectrum(rows.X.values[column.name], np.ones(len(rows))).codes()
            found.count("code", len(codes), column.name, (f"{code:.12g}" for code in codes))


def add_verdicts(
    tuned: Fitted, model: TableModel, training: Training, test: Evaluation | None, found: Findings
) -> None:
    for column in getattr(model.encoder, "columns", ()):
        if not column.terms and column.reason == "copy":
            found.add("copy", column.name)
        elif not column.terms and column.reason != "asked":
            found.extend([Finding("left out", column.name, detail=REASONS[column.reason], rows="training")])
    settings = tuned.specification.settings
    if not tuned.specification.is_settled:
        found.add("not tuned")
    elif training.candidates and len(training.candidates) < len(families_of(settings)):
        found.add("no kernel")
    if settings.scorecard and settings.class_weight is not None:
        found.add("weighted card")
    if model.summary is not None and model.summary.separated:
        found.add("separation", examples=model.summary.separated)
    elif not training.certificate.converged:
        found.add("not proved", detail=training.certificate.message)
    if test is None:
        return
    for name in {"recall", "precision"} & goal_of(settings).keys() & test.measures.keys():
        if (test.measures[name].high or 0) < goal_of(settings)[name]:
            found.add("missed goal", detail=name)
    if rare := [name for name, rows in training.class_counts.items() if rows < _FEW_TEST_ROWS]:
        found.extend([Finding("rare class", count=_FEW_TEST_ROWS, examples=tuple(rare))])
    elif test.task == "binary" and test.confusion is not None:
        sizes = test.confusion.sum(axis=1)
        if (fewest := int(np.round(sizes.min() * test.rows / sizes.sum()))) < _FEW_TEST_ROWS:
            name = test.classes[int(sizes.argmin())]
            found.extend([Finding("thin test" if fewest else "untested class", count=fewest, examples=(name,))])


def _announce_large_kernel_fit(settings: Settings, data: Prepared) -> None:
    if not families_of(settings)[0].has_kernel or settings.kernel == "linear" or settings.device == "cuda":
        return
    tuned = settings.C is None or (settings.gamma is None and settings.sigma is None)
    if data.is_wide and len(data.rows) > PRACTICAL_WIDE_ROWS:
        remark = "which is usually as accurate where there are more features than rows"
    elif len(data.rows) > (_PRACTICAL_ROWS_TUNED if tuned else _PRACTICAL_ROWS):
        remark = "with a degree of 2 for a curved boundary"
    else:
        return
    remark += ". Giving C and gamma skips the search" * tuned
    warnings.warn(
        f"A kernel SVM on {len(data.rows):,} rows may be too slow to be practical, as its time grows with the square "
        f"of the rows. The alternative is the model linear-svm, {remark}.",
        stacklevel=6,
    )
