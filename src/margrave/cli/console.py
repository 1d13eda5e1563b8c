"""Messages, JSON and the progress bar. Results go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from margrave.report.terminal_text import printable

if TYPE_CHECKING:
    from margrave.tables.result import Result


def tell(message: str) -> None:
    click.echo(printable(message), err=True)


def print_json(value: Any) -> None:
    # Escaping all but ASCII keeps control characters off the terminal, in any encoding.
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def show(result: Result, as_json: bool, files: dict[str, str | None]) -> None:
    written = {what: path for what, path in files.items() if path is not None}
    if as_json:
        print_json(result.to_dict() | {"files": written})
        return
    from margrave.report.terminal import show_result

    show_result(result)
    sys.stdout.flush()
    for what, path in written.items():
        tell(f"Saved the {what} to {path}")


@contextmanager
def progress_bar(*, wanted: bool = True) -> Iterator[None]:
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from margrave.runtime.progress import watching

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        # One task pulses while the share is unknown, and the other fills.
        unknown, known = bar.add_task("starting", total=None), bar.add_task("", total=1.001, visible=False)

        def show(stage: str, share: float) -> None:
            bar.update(unknown, description=stage, visible=not share)
            bar.update(known, description=stage, completed=min(share, 1), visible=bool(share))

        with watching(show):
            yield
