"""What a user should hear before, or instead of, trusting a fit."""

import warnings

import numpy as np

from margrave.errors import InputError, LeakWarning
from margrave.evaluation.results import Evaluation, Summary
from margrave.tables.columns.encoder import Encoder
from margrave.tables.columns.kinds import names_an_id
from margrave.tables.columns.leaks import copies_of_target
from margrave.tables.settings import Settings, goal_of
from margrave.tables.targets import Target
from margrave.tables.training.preparing import COPY_OF_TARGET, Prepared
from margrave.wording import counted, listed

_PRACTICAL_ROWS_TUNED, _PRACTICAL_ROWS = 40_000, 100_000
PRACTICAL_WIDE_ROWS = 8000
_FEW_TEST_ROWS = 10


def check_task(settings: Settings, target: Target) -> None:
    """Refuses the options that do not suit these classes."""
    if target.multilabel and settings.model not in ("logistic", "auto"):
        raise InputError("Several targets need --model logistic.")
    if target.multilabel and settings.class_weight is not None:
        raise InputError("--class-weight needs a single target. Use a weight column.")
    if not target.multilabel and len(target.classes) == 2:
        return
    needs_two = [name for name in ("scorecard", "firth") if getattr(settings, name)]
    needs_two += [name for name in goal_of(settings) if not (name == "threshold" and target.multilabel)]
    if needs_two:
        found = "there are several" if target.multilabel else f"{target.names[0]!r} has {len(target.classes)}"
        raise InputError(f"--{needs_two[0].replace('_', '-')} needs one target with two classes, but {found}.")


def announce_large_kernel_fit(settings: Settings, data: Prepared) -> None:
    if settings.model != "svm" or settings.kernel == "linear" or settings.device == "cuda":
        return
    tuned = settings.C is None or (settings.gamma is None and settings.sigma is None)
    if data.is_wide and len(data.rows) > PRACTICAL_WIDE_ROWS:
        remark = "which is usually as accurate where there are more features than rows"
    elif len(data.rows) > (_PRACTICAL_ROWS_TUNED if tuned else _PRACTICAL_ROWS):
        remark = "with --degree 2 for a curved boundary"
    else:
        return
    untuned = " Giving --C and --gamma skips the search." if tuned else ""
    warnings.warn(
        f"A kernel SVM on {len(data.rows):,} rows may be too slow to be practical, as its time grows with the square "
        f"of the rows. The alternative is --model linear-svm, {remark}.{untuned}",
        stacklevel=4,
    )


def repeated_id_notes(data: Prepared) -> list[str]:
    """Whether a random split flatters the model depends on whom it will score, which only the user knows."""
    if not isinstance(data.encoder, Encoder) or data.rows.groups is not None or data.rows.times is not None:
        return []
    return [
        f"Rows that share their {column.name!r} may lie on both sides of the test. "
        "If the model is meant for new ones, name that column in --group."
        for column in data.encoder.columns
        if column.kind == "category" and names_an_id(column.name)
    ]


def leak_warnings(data: Prepared) -> list[str]:
    if not isinstance(data.encoder, Encoder):
        return []
    leaks = [
        f"Possible leak: {name!r} alone gives the target away, like a copy of it. "
        "Unless it is known before the outcome, the figures mean nothing: leave it out with --drop."
        for name in copies_of_target(data.encoder.inputs(data.rows.X), data.rows.codes)
    ]
    leaks += [
        f"Leak: {name!r} is a copy of the target, so it was left out. To use it all the same, name it in --category."
        for name, reason in data.encoder.ignored.items()
        if reason == COPY_OF_TARGET
    ]
    for leak in leaks:
        warnings.warn(leak, LeakWarning, stacklevel=4)
    return leaks


def separation_warning(summary: Summary) -> str:
    terms = listed(summary.separated)
    return f"The classes are separated by {terms}, so there is no finite estimate. Use --firth, or a penalty."


def thin_evidence(evaluation: Evaluation | None, class_rows: dict[str, int]) -> list[str]:
    """Names the classes with too few rows for their figures to be trusted."""
    if evaluation is None:
        return []
    rare = [name for name, rows in class_rows.items() if rows < _FEW_TEST_ROWS]
    if rare:
        return [f"Fewer than {_FEW_TEST_ROWS} training rows have {listed(rare)}, so little can be learned of that."]
    if evaluation.task == "binary" and evaluation.confusion is not None:
        sizes = evaluation.confusion.sum(axis=1)
        fewest = int(np.round(sizes.min() * evaluation.rows / sizes.sum()))
        if fewest < _FEW_TEST_ROWS:
            name = evaluation.classes[int(sizes.argmin())]
            if not fewest:
                return [f"The test has no row of {name!r}, so it cannot show how well the classes are told apart."]
            return [f"The test has only {counted(fewest, 'row')} of {name!r}, so mind the width of the intervals."]
    return []
