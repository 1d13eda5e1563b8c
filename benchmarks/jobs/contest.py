"""One job, done by Margrave and by its peers."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.race import ContestantError, Task, race
from benchmarks.results import Result

TIMEOUT = 120
OURS = "margrave"

Contestants = dict[str, Callable[[], Task]]


def contest(
    name: str,
    contestants: Contestants,
    target: float,
    error: Callable[[Any, list[Any]], float] | None = None,
    accuracy: float = 1e-6,
    rounds: int = 3,
) -> Result:
    """Against the fastest peer that is accurate enough. `error` takes one outcome, and everyone's with ours first."""
    best = {who: runs[0] for who, runs in race(contestants, TIMEOUT, rounds).items()}
    outcomes = [run.outcome for run in best.values()]
    errors = {who: error(run.outcome, outcomes) if error else 0.0 for who, run in best.items()}
    peer = min(best.keys() - {OURS}, key=lambda who: (errors[who] > accuracy, best[who].seconds))
    note = "off by " + ", ".join(f"{value:.0e} ({who})" for who, value in errors.items()) if error else ""
    valid = errors[OURS] <= accuracy and errors[peer] <= accuracy
    return Result(name, best[OURS].seconds, peer, best[peer].seconds, target, "s", note, valid)


def python(*arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    if done.returncode:
        raise ContestantError(done.stderr.strip().rpartition("\n")[2])
    return done


def process(*arguments: object) -> Callable[[], Task]:
    """A contestant that is a whole run of Python. Its outcome is what it printed."""
    return partial(Task, partial(python, *arguments), _printed)


def _printed(done: subprocess.CompletedProcess[str]) -> str:
    return done.stdout
