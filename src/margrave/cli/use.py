"""The verbs that use a saved model. None of them imports scikit-learn."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from margrave.cli.console import print_json, progress_bar, show, tell
from margrave.cli.options import JSON, REPORT, Verb, option, reading_options, section, take_read_options
from margrave.cli.outputs import (
    STANDARD_STREAM,
    check_outputs,
    csv_separator,
    output_stream,
    report_bytes,
    write_together,
)
from margrave.errors import InputError

if TYPE_CHECKING:
    from margrave.tables.prediction import Predictions


@click.command(cls=Verb, short_help="Score new rows.")
@click.argument("model")
@click.argument("data")
@section(
    "Options",
    option("-o --output", "FILE", "Write CSV here. [standard output]"),
    option("--keep", "COLUMNS", "Copy these columns to the output.", multiple=True),
    option("--reasons", int, "Name the N columns that counted most against each row."),
    JSON,
)
@reading_options
def predict(
    model: str, data: str, output: str | None, keep: Any, reasons: int | None, as_json: bool, **given: Any
) -> None:
    """Score each row of DATA, of any size, with MODEL. Columns are matched by name."""
    output = None if output == STANDARD_STREAM else output
    check_outputs([model, data], table=output)
    from margrave.formats.model_file import load_table_model
    from margrave.report.spreadsheet import write_csv
    from margrave.tables.prediction import Predictions
    from margrave.wording import counted

    options = take_read_options(given)
    fitted = load_table_model(model)
    scored = Predictions(fitted, data, keep=keep or (), reasons=reasons or 0, read_options=options, command_line=True)
    if as_json and output is None:
        _print_rows_as_json(scored)
        return
    with progress_bar(wanted=output is not None), output_stream(output) as stream:
        write_csv(scored, stream, csv_separator(output))
    if as_json:
        print_json({"rows": scored.rows, "notes": scored.notes, "files": {"predictions": output}})
        return
    for note in scored.notes:
        tell(note)
    if output is not None:
        tell(f"Saved {counted(scored.rows, 'prediction')} to {output}")


@click.command(cls=Verb, short_help="Measure a model on labelled rows.")
@click.argument("model")
@click.argument("data")
@section(
    "Options",
    option("-t --target", "COLUMN", "The column of labels. [as in the fit]", multiple=True),
    option("--weight", "COLUMN", "How much each row counts. [as in the fit, if present]"),
    option("--group groups", "COLUMN", "Rows of one group are not independent. [as in the fit, if present]"),
    option("--confidence", float, "The level of the intervals. [0.95]", default=0.95),
    REPORT,
    JSON,
)
@reading_options
def evaluate(
    model: str, data: str, target: Any, weight: str | None, report: str | None, as_json: bool, **given: Any
) -> None:
    """Measure MODEL on the labelled rows of DATA, and show how far they have moved from the training rows."""
    check_outputs([model, data], report=report)
    with progress_bar():
        from margrave.formats.model_file import load_table_model
        from margrave.tables.assessment import assess

        options, targets = take_read_options(given), list(target or ()) or None
        result = assess(load_table_model(model), data, targets, weight, read_options=options, **given)
        result = replace(result, command_line=True)
        write_together({report: lambda stream: stream.write(report_bytes(result))})
    show(result, as_json, {"report": report})


@click.command(cls=Verb, short_help="Show a model's effects, odds ratios or points.")
@click.argument("model")
@section("Options", option("-o --output", "FILE", "Also write the table of effects, or of points, as CSV."), JSON)
def explain(model: str, output: str | None, as_json: bool) -> None:
    """Show the effect of each column in MODEL, in the column's own units.

    Standard errors, p-values and intervals need a model fitted with --C inf or --firth.
    """
    check_outputs([model], table=output)
    from margrave.evaluation.results import plain
    from margrave.formats.model_file import load_table_model
    from margrave.report.spreadsheet import write_csv
    from margrave.report.terminal_model import show_explanation

    fitted = load_table_model(model)
    if fitted.score_reference is None:
        raise InputError(f"{model} holds a bare estimator, with no record of its columns. Use summarize in Python.")
    if output is not None:
        with output_stream(output) as stream:
            write_csv([fitted.explanation_table()], stream, csv_separator(output))
    if as_json:
        points = None if fitted.points is None else fitted.points_table().to_dicts()
        print_json(
            fitted.description() | plain({"summary": fitted.summary, "effects": fitted.effects, "points": points})
        )
    else:
        show_explanation(fitted)


@click.command(cls=Verb, short_help="Translate a model to SQL, ONNX, LIBSVM or LIBLINEAR.")
@click.argument("model")
@section(
    "Options",
    option("--to", ["sql", "onnx", "libsvm", "liblinear"], "The format.", required=True),
    option("--dialect", ["sqlite", "duckdb", "postgres"], "The database that will run the query. [sqlite]"),
    option("--table", "NAME", "The table that the query reads. [data]"),
    option("--keep", "COLUMNS", "Columns that the query copies to its result.", multiple=True),
    option("--libsvm-vote", bool, "Accept LIBSVM's own vote among the classes of a one-vs-one model.", default=False),
    option("-o --output", "FILE", "Write here. [standard output; ONNX needs a file]"),
    JSON,
)
def export(model: str, to: str, libsvm_vote: bool, output: str | None, as_json: bool, **given: Any) -> None:
    """Translate MODEL, with its preprocessing and threshold. A format that would score differently is refused."""
    output = None if output == STANDARD_STREAM else output
    check_outputs([model], export=output)
    given["keep"] = [name for names in given["keep"] or () for name in names.split(",")]
    sql_options = {name: value for name, value in given.items() if value}
    if sql_options and to != "sql":
        raise InputError(f"--{next(iter(sql_options))} needs --to sql.")
    if libsvm_vote and to != "libsvm":
        raise InputError("--libsvm-vote needs --to libsvm.")
    if to == "onnx" and output is None:
        raise InputError("ONNX is not text, so it needs a file. Add -o FILE.")
    from margrave.formats.export import export as translated
    from margrave.formats.model_file import load_table_model
    from margrave.report.terminal_text import printable

    content = translated(load_table_model(model), to, libsvm_vote=libsvm_vote, **sql_options)
    if as_json and output is None:
        print_json({"format": to, "content": content.decode()})
        return
    with output_stream(output) as stream:
        stream.write("\n".join(map(printable, content.decode().split("\n"))).encode() if stream.isatty() else content)
    if as_json:
        print_json({"format": to, "files": {"export": output}})
    elif output is not None:
        tell(f"Saved the export to {output}")


def _print_rows_as_json(scored: Predictions) -> None:
    """One document, written a batch at a time."""
    from margrave.evaluation.results import plain

    opening, before = '{"predictions": [', "\n"
    for frame in scored:
        if rows := ",\n".join(json.dumps(plain(row), default=str) for row in frame.iter_rows(named=True)):
            click.echo(opening + before + rows, nl=False)
            opening, before = "", ",\n"
    click.echo(f'{opening}\n], "rows": {scored.rows}, "notes": {json.dumps(scored.notes)}}}')
