"""Timing: a process for each contestant, one warm-up, then rounds in which they take turns."""

import multiprocessing
import os
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Self

_SETUP_SECONDS = 120
_EXIT_SECONDS = 5
# Idle BLAS and OpenMP threads spin for a while, on cores that the next contestant needs.
_SETTLE_SECONDS = 0.15


class Task(NamedTuple):
    timed: Callable[..., Any]
    # Picks what to send back from the result of `timed`, off the clock.
    outcome: Callable[[Any], Any] = lambda result: None
    close: Callable[[], Any] = lambda: None


@dataclass(frozen=True)
class Run:
    seconds: float
    outcome: Any


class ContestantError(Exception):
    """A contestant raised, crashed or ran out of time."""


class RaisedError(ContestantError):
    """A contestant raised."""


class TimedOutError(ContestantError):
    """A contestant ran out of time."""


class StartError(ContestantError):
    """A contestant could not be set up, or raised on its first run."""


class Contestant:
    """A process that has called `prepare`, and times the task that it returned on request."""

    def __init__(self, prepare: Callable[[], Task]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, prepare))
        self._process.start()
        theirs.close()

    def __enter__(self) -> Self:
        try:
            self._reply(_SETUP_SECONDS)
        except BaseException as error:
            self.__exit__()
            if isinstance(error, ContestantError):
                raise StartError(str(error)) from None
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        # An idle contestant leaves by itself, and takes its own workers along.
        self._pipe.close()
        self._process.join(_EXIT_SECONDS)
        self._process.kill()
        self._process.join()

    def run(self, timeout: float, *arguments: Any) -> Run:
        time.sleep(_SETTLE_SECONDS)
        self._pipe.send(arguments)
        return self._reply(timeout)

    def _reply(self, timeout: float) -> Any:
        if not self._pipe.poll(timeout):
            raise TimedOutError(f"no answer in {timeout:.3g} s")
        try:
            reply = self._pipe.recv()
        except EOFError:
            raise ContestantError("crashed") from None
        if isinstance(reply, ContestantError):
            raise reply
        return reply


def race(contestants: dict[str, Callable[[], Task]], timeout: float, rounds: int = 3) -> dict[str, list[Run]]:
    """The runs of each contestant, fastest first, without the warm-up."""
    runs: dict[str, list[Run]] = {name: [] for name in contestants}
    with ExitStack() as stack:
        ready = {name: _named(name, stack.enter_context, Contestant(prepare)) for name, prepare in contestants.items()}
        for _ in range(1 + rounds):
            for name, contestant in ready.items():
                runs[name].append(_named(name, contestant.run, timeout))
    return {name: sorted(each[1:], key=lambda run: run.seconds) for name, each in runs.items()}


def with_argument(prepare: Callable[[], Task], argument: Any) -> Task:
    task = prepare()
    return task._replace(timed=partial(task.timed, argument))


def _named(name: str, step: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return step(argument)
    except ContestantError as error:
        raise ContestantError(f"{name}: {error}") from None


def _serve(pipe: Connection, prepare: Callable[[], Task]) -> None:
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Some peers print from C.
    try:
        task = prepare()
        pipe.send(None)
        while True:
            arguments = pipe.recv()
            start = time.perf_counter()
            result = task.timed(*arguments)
            seconds = time.perf_counter() - start
            pipe.send(Run(seconds, task.outcome(result)))
    except EOFError, BrokenPipeError:
        task.close()
    except Exception as error:
        pipe.send(RaisedError(f"{type(error).__name__}: {error}"))
