"""The result of a fit or an evaluation, for the terminal."""

from margrave.evaluation.results import MEASURE_NAMES, Estimate, Evaluation, ThresholdChoice
from margrave.report import sentences
from margrave.report.numbers import MISSING, amount, figure, measure, percent
from margrave.report.terminal_model import show_effects, show_points, show_title
from margrave.report.terminal_page import Page
from margrave.tables.result import Result, Training
from margrave.wording import counted

_MOST_COLUMNS = 40
_MOST_COLUMNS_IN_TABLE = 22
_MOST_ALIKE = 6
_MOST_CLASSES = 30
_MOST_CLASSES_IN_MATRIX = 10
_EFFECTS_SHOWN = 8


def show_result(result: Result) -> None:
    """What matters most comes last, where it is still on the screen."""
    page, training = Page(), result.training
    show_title(page, result.model)
    if training is not None or result.notes:
        page.heading("Data")
    if training is not None:
        _show_columns(page, training)
    for note in result.notes:
        page.line(note)
    if training is not None:
        _show_model(page, training)
        if result.model.points is not None:
            show_points(page, result.model, every_bin=False)
        else:
            show_effects(page, result.model, _EFFECTS_SHOWN)
        if training.decision is not None:
            _show_decision(page, training.decision)
    if result.evaluation is not None:
        _show_stability(page, result.evaluation)
        _show_evaluation(page, result.evaluation, result.tested_on)
    page.gap()
    page.title(sentences.headline(result))
    if training is not None:
        if result.model.threshold is None and sentences.misses_most(result.evaluation):
            page.sentence("To find more of them, at the price of more false alarms, give --recall.")
        page.sentence(training.fitted_on)
    for warning in result.warnings:
        page.sentence(f"Warning: {warning}", "bold yellow")


def _show_columns(page: Page, training: Training) -> None:
    classes = _some([f"{name} ({rows:,})" for name, rows in training.class_counts.items()], _MOST_CLASSES_IN_MATRIX)
    part = "" if training.rows == training.all_rows else f", of which {training.rows:,} for training"
    page.line(f"{counted(training.all_rows, 'row')}{part}: {classes}. {counted(training.features, 'feature')}.")
    if len(training.columns) <= _MOST_COLUMNS_IN_TABLE:
        page.table(("Column", "Read as", ""), [(use.name, use.kind, use.detail) for use in training.columns], "lll")
        return
    alike: dict[tuple[str, str], list[str]] = {}
    for use in sorted(training.columns, key=lambda use: use.kind != "left out"):
        alike.setdefault((use.kind, use.detail), []).append(use.name)
    rows = [
        (kind, f"{_some(names, _MOST_COLUMNS if kind == 'left out' else _MOST_ALIKE)}: {detail}")
        for (kind, detail), names in alike.items()
    ]
    page.table(("Read as", "Columns"), rows[:_MOST_COLUMNS], "ll")
    if len(rows) > _MOST_COLUMNS:
        page.line("--report and --json list the other columns.")


def _some(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def _show_model(page: Page, training: Training) -> None:
    page.heading("Model")
    if training.candidates:
        rows = [
            (sentences.MODEL_NAMES[each.kind], f"{each.log_loss:.4f}", percent(each.accuracy), "chosen" * each.chosen)
            for each in training.candidates
        ]
        page.table(("On the same folds", "Log loss", "Accuracy", ""), rows, "lrrl")
        page.gap()
    shown = {name: figure(value) if isinstance(value, float) else value for name, value in training.parameters.items()}
    parameters = ", ".join(f"{name} = {value}" for name, value in shown.items())
    if training.tuning is None:
        page.line(f"{parameters}.")
    else:
        page.line(f"{parameters}; tuned by cross-validation on {counted(training.folds, 'fold')}.")
        page.line(". ".join(sentences.overfitting(training.tuning)))
    if training.support_vectors is not None:
        margin = (
            ""
            if training.margin is None
            else f". The uncalibrated machine's margin is {figure(training.margin)} wide, in {training.margin_units}"
        )
        page.line(f"{counted(training.support_vectors, 'support vector')}{margin}.")
    proof = training.certificate
    page.line(f"{proof.message} Objective {proof.objective:.7g}, relative gap at most {proof.gap:.1e}.")


def _show_decision(page: Page, decision: ThresholdChoice) -> None:
    page.heading("Threshold", "(on held-out folds of the training rows)")
    page.line(sentences.goal(decision))
    precision = None if decision.precision is None else decision.precision.value
    rows = [
        (f"At {decision.threshold:.4g}", percent(decision.recall.value), percent(precision)),
        ("At the usual threshold", percent(decision.default_recall), percent(decision.default_precision)),
    ]
    page.table(("", "Recall", "Precision"), rows, "lrr")
    cost = "" if decision.cost_per_row is None else f", at a cost of {figure(decision.cost_per_row)} for each row"
    page.line(f"It flags {percent(decision.flagged_share)} of rows{cost}.")
    if decision.confidence is None and decision.target is not None:
        page.line("New data will miss the target about half the time. To leave room for that, add --confidence 0.9.")


def _show_evaluation(page: Page, evaluation: Evaluation, tested_on: str) -> None:
    page.heading(f"Tested on {tested_on}")
    asides = {"accuracy": f"majority baseline {percent(evaluation.baseline)}"}
    if evaluation.task != "binary":
        asides |= dict.fromkeys(
            ("precision", "recall", "f1", "specificity", "roc_auc", "average_precision", "ks"), "macro average"
        )
    rows = [
        (MEASURE_NAMES[name], measure(estimate.value, name), _interval(estimate, name), asides.get(name, ""))
        for name, estimate in evaluation.measures.items()
    ]
    page.table(("", "", f"{evaluation.confidence * 100:g}% interval", ""), rows, "lrll")
    if evaluation.task != "binary":
        _show_classes(page, evaluation)
    if evaluation.confusion is not None and len(evaluation.classes) <= _MOST_CLASSES_IN_MATRIX:
        page.gap()
        matrix = [(name, *map(amount, row)) for name, row in zip(evaluation.classes, evaluation.confusion, strict=True)]
        page.table(("Actual \\ predicted", *evaluation.classes), matrix, "l" + "r" * len(matrix))
    for note in evaluation.notes:
        page.line(note)


def _show_classes(page: Page, evaluation: Evaluation) -> None:
    names = ("precision", "recall", "f1", "roc_auc")
    rows = [
        (each.name, amount(each.support), *(_value(each.measures.get(name), name) for name in names))
        for each in evaluation.per_class[:_MOST_CLASSES]
    ]
    page.gap()
    page.table(("", "Rows", *(MEASURE_NAMES[name] for name in names)), rows, "lrrrrr")
    if len(evaluation.per_class) > len(rows):
        page.line(f"--report and --json show the other {len(evaluation.per_class) - len(rows):,}.")


def _show_stability(page: Page, evaluation: Evaluation) -> None:
    if not evaluation.stability:
        return
    score, *columns = evaluation.stability
    columns.sort(key=lambda each: -each.index)
    page.heading("Population stability", "(against the training rows)")
    rows = [(each.name, f"{each.index:.3f}", each.verdict) for each in (score, *columns[:_MOST_COLUMNS])]
    page.table(("", "PSI", ""), rows, "lrl")
    if len(columns) > _MOST_COLUMNS:
        page.line(f"The other {len(columns) - _MOST_COLUMNS:,} moved less.")


def _value(estimate: Estimate | None, name: str) -> str:
    return MISSING if estimate is None else measure(estimate.value, name)


def _interval(estimate: Estimate, name: str) -> str:
    return f"{measure(estimate.low, name)} to {measure(estimate.high, name)}"
