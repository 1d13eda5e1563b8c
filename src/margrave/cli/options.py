"""Options that several verbs share, and help that shows options in sections."""

import signal
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from margrave.tables.reading.layout import ReadOptions

Decorator = Callable[[Any], Any]


class Option(click.Option):
    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = section


class Verb(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        import polars  # noqa: F401  It installs a handler under which Ctrl-C would not end a wait on a pipe.

        if hasattr(signal, "siginterrupt"):
            signal.siginterrupt(signal.SIGINT, True)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=28)


def section(title: str, *options: dict[str, Any]) -> Decorator:
    def decorate(command: Any) -> Any:
        for attributes in reversed(options):
            rest = {key: value for key, value in attributes.items() if key != "names"}
            command = click.option(*attributes["names"], cls=Option, section=title, **rest)(command)
        return command

    return decorate


def option(names: str, kind: Any, help: str, **attributes: Any) -> dict[str, Any]:
    """`kind` is a type, a list of choices, a word that stands for some text, or `bool` for a flag."""
    if kind is bool:
        attributes |= {"is_flag": True, "default": attributes.get("default")}
    elif isinstance(kind, str):
        attributes |= {"metavar": kind}
    elif isinstance(kind, list):
        attributes |= {"type": click.Choice(kind, case_sensitive=False)}
    else:
        attributes |= {"type": kind, "metavar": "N" if kind is int else "X"}
    return {"names": names.split(), "help": help, **attributes}


JSON = option("--json as_json", bool, "Print the result as JSON.", default=False)
REPORT = option("--report", "FILE", "Write an HTML report.")

_READING = (
    option("--header/--no-header", bool, "Whether the first row names the columns."),
    option("--separator", "CHARACTER", "What lies between cells."),
    option("--quotes/--no-quotes", bool, "Whether quotation marks enclose cells."),
    option("--decimal", [".", ","], "The decimal mark."),
    option("--dates", ["dmy", "mdy"], "The order in dates such as 03/04/2025."),
    option("--encoding", "NAME", "Such as utf-8, gbk or cp1252."),
    option("--skip-rows", int, "Rows above the table."),
    option("--sheet", "NAME", "The sheet of a workbook."),
    option("--first-index", int, "Whether LIBSVM text numbers its features from 0 or from 1."),
)
reading_options = section("Reading (each is detected unless given)", *_READING)


def take_read_options(given: dict[str, Any]) -> ReadOptions:
    """Removes the reading options from `given`."""
    from dataclasses import fields

    from margrave.tables.reading.layout import ReadOptions

    return ReadOptions(**{field.name: given.pop(field.name) for field in fields(ReadOptions)})
