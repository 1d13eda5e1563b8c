"""The verbs that make a model."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from margrave.cli import fit_options
from margrave.cli.console import progress_bar, show, tell
from margrave.cli.options import JSON, REPORT, Verb, option, reading_options, section, take_read_options
from margrave.cli.outputs import check_outputs, report_bytes, write_table, write_together
from margrave.errors import InputError

if TYPE_CHECKING:
    from margrave.tables.classifier import TableClassifier
    from margrave.tables.result import Result

_MODEL_FILE = option("-o --output", "FILE", "Save the model.")


@click.command(
    cls=Verb, short_help="Fit, tune and test a model on a file.", context_settings={"allow_extra_args": True}
)
@click.argument("data")
@section(
    "Options",
    option("-t --target", "COLUMN", "What to predict, by name or position. Several are multi-label.", multiple=True),
    option("--weight", "COLUMN", "How much each row counts."),
    _MODEL_FILE,
    REPORT,
    JSON,
    option("--save-recipe", "FILE", "Write every decision about the columns and the target, as TOML."),
    option("--recipe", "FILE", "Repeat the fit that this recipe describes. Other options come before it."),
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

    DATA is CSV, TSV, xlsx, Parquet, Feather, JSON Lines, Stata, SPSS, SAS, ARFF or LIBSVM text, plain or
    compressed, or - for standard input. A quoted pattern such as 'logs/*.parquet' is fitted out of core.
    """
    if extra := click.get_current_context().args:
        raise click.UsageError(f"fit takes one file, not also {extra[0]!r}. Use --target, or quote a pattern of files.")
    recipe, scheduler = given.pop("save_recipe"), given.pop("scheduler")
    check_outputs([data, given["test"], given["recipe"]], model=output, report=report, table=points, recipe=recipe)
    if points is not None and not (given["scorecard"] or given["recipe"]):
        raise InputError("--points needs --scorecard.")
    with progress_bar():
        from margrave.tables.classifier import TableClassifier

        roles = {role: given.pop(role) for role in ("weight", "group", "time", "test")}
        roles["target"], read_options = list(given.pop("target") or ()) or None, take_read_options(given)
        classifier = TableClassifier(**fit_options.parameters_of(given))
        result = replace(classifier.fit_quietly(data, roles, read_options, scheduler), command_line=True)
        others = {
            points: lambda stream: write_table(classifier.model_.points_table(), stream, points),
            recipe: lambda stream: stream.write(classifier.recipe_.encode()),
        }
        write_together(_writers(classifier, result, output, report) | others)
    show(result, as_json, {"model": output, "report": report, "points": points, "recipe": recipe})
    if output is None and not as_json:
        tell("The model was not saved. To keep it, add -o FILE.")


@click.command(cls=Verb, short_help="Fit a model on a table that comes with the package.")
@section(
    "Options", _MODEL_FILE, REPORT, JSON, option("--save-table", "FILE", "Write the table as CSV, to practise on.")
)
def demo(output: str | None, report: str | None, as_json: bool, save_table: str | None) -> None:
    """Fit and test a model on the Wisconsin breast-cancer table. Its target column is diagnosis."""
    check_outputs([], model=output, report=report, table=save_table)
    with progress_bar():
        import polars as pl
        from sklearn.datasets import load_breast_cancer

        from margrave.tables.classifier import TableClassifier

        cancer = load_breast_cancer()
        table = pl.DataFrame(cancer.data, schema=cancer.feature_names.tolist(), orient="row")
        table = table.with_columns(diagnosis=pl.Series(cancer.target_names[cancer.target]))
        classifier = TableClassifier()
        result = replace(classifier.fit(table, "diagnosis").result_, command_line=True)
        saved = {save_table: lambda stream: write_table(table, stream, save_table)}
        write_together(_writers(classifier, result, output, report) | saved)
    show(result, as_json, {"model": output, "report": report, "table": save_table})


def _writers(
    classifier: TableClassifier, result: Result, output: str | None, report: str | None
) -> dict[str | None, Any]:
    from margrave.formats.model_file import write_model

    return {
        output: lambda stream: write_model(classifier, stream),
        report: lambda stream: stream.write(report_bytes(result)),
    }
