"""Finds the fastest peer on a row, and the loosest tolerance at which it passes."""

import math
from collections.abc import Iterator
from functools import partial

from scipy import sparse

from benchmarks import data
from benchmarks.entries import Entry, error_of, fastest_peer, has_record, record_fastest_peer
from benchmarks.peers import PEERS
from benchmarks.race import Contestant, ContestantError, RaisedError, StartError
from benchmarks.rows import Row

TOLERANCES = [float(f"{digit}e{power}") for power in range(2, -13, -1) for digit in (5, 2, 1)]
USUAL_KERNEL_TOLERANCE = 1e-3
_DENSIFIABLE_COLUMNS = 1000
_COMPILE_SECONDS = 30


def survey(row: Row, peers: list[str], timeout: float) -> None:
    """Prints how each entry does, and records the fastest. An entry is dropped once it is slower than the leader."""
    recorded = fastest_peer(row)[0] if has_record(row) else None
    leader, leader_seconds = None, math.inf
    for entry in sorted(_entries(row, peers), key=lambda entry: entry != recorded):
        try:
            seconds, tolerance = _loosest_pass(row, entry, min(timeout, 1.5 * leader_seconds + 0.5))
        except StartError:
            raise  # Or a broken installation would flatter Margrave.
        except ContestantError as error:
            print(f"{row.name}: {entry}: {error}", flush=True)
            continue
        print(f"{row.name}: {entry}: {seconds:.3g} s at tolerance {tolerance:g}", flush=True)
        if seconds < leader_seconds:
            leader, leader_seconds = (entry, tolerance), seconds
    if leader:
        record_fastest_peer(row, *leader)


def _entries(row: Row, peers: list[str]) -> Iterator[Entry]:
    X, _ = data.load(row.data)
    densifiable = sparse.issparse(X) and X.shape[1] <= _DENSIFIABLE_COLUMNS
    for name in peers:
        if row.model in PEERS[name].models:
            for float32 in {False, PEERS[name].float32}:
                yield from (Entry(name, float32, densified) for densified in {False, densifiable})


def _loosest_pass(row: Row, entry: Entry, timeout: float) -> tuple[float, float]:
    tolerances = [tol for tol in TOLERANCES if row.model != "rbf" or tol <= USUAL_KERNEL_TOLERANCE]
    optimum = entry.optimum(row)
    with Contestant(partial(entry.task, row)) as contestant:
        try:
            contestant.run(timeout + _COMPILE_SECONDS, tolerances[0])
        except RaisedError as error:
            raise StartError(f"{entry}: {error}") from None
        for tolerance in tolerances:
            first = contestant.run(timeout, tolerance)
            if error_of(first, row, optimum) <= row.accuracy:
                # Some peers are random, so one pass may be luck.
                second = contestant.run(timeout, tolerance)
                if error_of(second, row, optimum) <= row.accuracy:
                    return min(first.seconds, second.seconds), tolerance
    raise ContestantError("never accurate enough")
