"""The command line at its defaults, against a pipeline tuned by hand, on the same training and test files."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks import data
from benchmarks.jobs.commands import MARGRAVE
from benchmarks.jobs.contest import OURS, TIMEOUT, process
from benchmarks.race import Run, race
from benchmarks.results import Result

# How pandas reads each file, and the position of the target.
_TABLES = {
    "adult": ("adult.train.csv.gz", {"header": None, "skipinitialspace": True, "na_values": "?"}, -1),
    "German credit": ("german_credit.csv.gz", {"header": None}, -1),
    "Taiwan default": ("taiwan_default.csv.gz", {"index_col": 0}, -1),
    "SMS spam": ("sms_spam.tsv.gz", {"header": None, "sep": "\t", "quoting": 3}, 0),
}
_SLOW_SECONDS = 5
_SCORECARD_ALLOWANCE = 0.005


def quality() -> Iterator[Result]:
    for name in _TABLES:
        ours, theirs = _fit_both(name, "sklearn")
        yield Result(f"Test AUC, {name}", _auc(ours), "sklearn pipeline", float(theirs.outcome), unit="AUC")
        slow = theirs.seconds > _SLOW_SECONDS
        note = "" if slow else f"no target where the peer takes under {_SLOW_SECONDS} s"
        yield Result(f"margrave fit, {name}", ours.seconds, "sklearn pipeline", theirs.seconds, 2 * slow, note=note)


def scorecard() -> Iterator[Result]:
    for name in ("German credit", "Taiwan default"):
        ours, theirs = _fit_both(name, "optbinning", "--scorecard")
        peer, note = float(theirs.outcome), f"may be {_SCORECARD_ALLOWANCE} lower"
        target = 1 - _SCORECARD_ALLOWANCE / peer
        yield Result(f"Scorecard test AUC, {name}", _auc(ours), "optbinning", peer, target, "AUC", note)


def _fit_both(name: str, peer: str, *options: str) -> tuple[Run, Run]:
    with TemporaryDirectory() as folder:
        train, test = _write_split(name, Path(folder))
        contestants = {
            OURS: process(MARGRAVE, "fit", train, "--test", test, "--target", "target", "--json", *options),
            peer: process(Path(__file__).with_name("pipelines.py"), peer, train, test),
        }
        runs = race(contestants, TIMEOUT, rounds=1)
    return runs[OURS][0], runs[peer][0]


def _write_split(name: str, folder: Path) -> tuple[Path, Path]:
    file, options, target = _TABLES[name]
    table = pd.read_csv(data.public_file(file), **options)
    table = table.rename(columns=lambda column: "target" if column == table.columns[target] else f"x{column}")
    paths = folder / "train.csv", folder / "test.csv"
    parts = train_test_split(table, test_size=0.25, stratify=table["target"], random_state=0)
    for part, path in zip(parts, paths, strict=True):
        part.to_csv(path, index=False)
    return paths


def _auc(run: Run) -> float:
    return json.loads(run.outcome)["evaluation"]["measures"]["roc_auc"]["value"]
