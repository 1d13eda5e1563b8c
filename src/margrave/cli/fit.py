"""The verbs that make a model."""

import sys
from typing import TYPE_CHECKING, Any

import click

from margrave.cli import fit_options
from margrave.cli.console import print_json, progress_bar, tell
from margrave.cli.options import JSON, REPORT, Verb, option, reading_options, section, take_read_options
from margrave.cli.outputs import check_outputs, csv_separator, write_together
from margrave.errors import InputError

if TYPE_CHECKING:
    from margrave.tables.result import Result

_MODEL_FILE = option("-o --output", "FILE", "Save the model.")


@click.command(cls=Verb, short_help="Fit, tune and test a model on a file.")
@click.argument("data")
@section(
    "Options",
    option(
        "--target", "COLUMN", "What to predict: a name, or a position from 1. Repeat for multi-label.", multiple=True
    ),
    option("--weight", "COLUMN", "How much each row counts."),
    _MODEL_FILE,
    REPORT,
    JSON,
    option("--scheduler", "ADDRESS", "Fit on this Dask cluster."),
)
@fit_options.column_options
@fit_options.model_options
@fit_options.decision_options
@fit_options.testing_options
@fit_options.scorecard_options
@reading_options
def fit(data: str, output: str | None, report: str | None, points: str | None, as_json: bool, **given: Any) -> None:
    """Fit, tune and test a model on DATA.

    DATA is CSV, TSV, xlsx, Parquet or LIBSVM text, plain or compressed, or - for standard input. A quoted
    pattern such as 'logs/*.parquet' is fitted out of core.
    """
    check_outputs([output, report, points], [data, given["test"]])
    separator = csv_separator(points)
    if points is not None and not given["scorecard"]:
        raise InputError("--points needs --scorecard.")
    with progress_bar():
        from margrave.report.spreadsheet import write_csv
        from margrave.tables.classifier import TableClassifier

        arguments = {
            "sample_weight": "weight",
            "groups": "group",
            "times": "time",
            "test": "test",
            "scheduler": "scheduler",
        }
        roles = {argument: given.pop(name) for argument, name in arguments.items()}
        targets, read_options = list(given.pop("target") or ()) or None, take_read_options(given)
        classifier = TableClassifier(**fit_options.parameters_of(given))
        classifier.fit(data, targets, read_options=read_options, **roles)
        table = {points: lambda stream: write_csv([classifier.model_.points_table()], stream, separator)}
        write_together(_writers(classifier, output, report) | table)
    show(classifier.result_, as_json, {"model": output, "report": report, "points": points})
    if output is None and not as_json:
        tell("The model was not saved. To keep it, add -o FILE.")


@click.command(cls=Verb, short_help="Fit a model on a table that comes with the package.")
@section(
    "Options", _MODEL_FILE, REPORT, JSON, option("--save-table", "FILE", "Write the table as CSV, to practise on.")
)
def demo(output: str | None, report: str | None, as_json: bool, save_table: str | None) -> None:
    """Fit and test a model on the Wisconsin breast-cancer table. Its target column is diagnosis."""
    check_outputs([output, report, save_table], [])
    separator = csv_separator(save_table)
    with progress_bar():
        import polars as pl
        from sklearn.datasets import load_breast_cancer

        from margrave.report.spreadsheet import write_csv
        from margrave.tables.classifier import TableClassifier

        cancer = load_breast_cancer()
        table = pl.DataFrame(cancer.data, schema=cancer.feature_names.tolist(), orient="row")
        table = table.with_columns(diagnosis=pl.Series(cancer.target_names[cancer.target]))
        classifier = TableClassifier().fit(table, "diagnosis")
        saved = {save_table: lambda stream: write_csv([table], stream, separator)}
        write_together(_writers(classifier, output, report) | saved)
    show(classifier.result_, as_json, {"model": output, "report": report, "table": save_table})


def show(result: "Result", as_json: bool, files: dict[str, str | None]) -> None:
    written = {what: path for what, path in files.items() if path is not None}
    if as_json:
        print_json(result.to_dict() | {"files": written})
        return
    from margrave.report.terminal import show_result

    show_result(result)
    sys.stdout.flush()
    for what, path in written.items():
        tell(f"Saved the {what} to {path}")


def report_bytes(result: "Result") -> bytes:
    from margrave.report.html import html_report

    return html_report(result).encode(errors="backslashreplace")


def _writers(classifier: Any, output: str | None, report: str | None) -> dict[str | None, Any]:
    from margrave.formats.model_file import write_model

    return {
        output: lambda stream: write_model(classifier, stream),
        report: lambda stream: stream.write(report_bytes(classifier.result_)),
    }
