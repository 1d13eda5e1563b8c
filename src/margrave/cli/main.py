"""The `margrave` command. Its modules import only click at the top, so that `--help` is quick."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from margrave import __version__
from margrave.cli.console import tell
from margrave.cli.fit import demo, fit
from margrave.cli.use import evaluate, explain, export, predict
from margrave.errors import InputError

_INTERRUPTED, _TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM
# Imports make many objects and little garbage, and they are most of a short run.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=[demo, fit, predict, evaluate, explain, export],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="margrave")
def margrave() -> None:
    """Logistic regression and support vector machines, from a file to a tested model.

    \b
      margrave fit loans.csv --target default -o loans.margrave --report loans.html
      margrave predict loans.margrave new.csv --keep id -o scored.csv
    """


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Ending by an exception, as on Ctrl-C, removes half-written files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    code = run(sys.argv[1:])
    gc.freeze()  # or Python would search every imported object for garbage on its way out
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """The exit code. Whatever the user can put right is told in one line."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            margrave.main(list(arguments) or ["--help"], prog_name="margrave", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        return _failed(" ".join(error.format_message().split()), error.exit_code)
    except click.Abort, KeyboardInterrupt:
        return _failed("Interrupted.", _INTERRUPTED)
    except InputError as error:
        return _failed(str(error))
    except MemoryError:
        return _failed("Out of memory. A quoted pattern of files, such as 'logs/*.csv', is fitted out of core.")
    except OSError as error:
        # Python would try the failed output again on exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(error, BrokenPipeError):
            return 1
        return _failed(": ".join(map(str, filter(None, [error.filename, error.strerror or error]))))
    return 0


def _failed(message: str, code: int = 1) -> int:
    tell(f"margrave: {message}")
    return code


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    # The result itself tells of this.
    if category.__name__ != "ConvergenceWarning":
        tell(f"margrave: {message}")
