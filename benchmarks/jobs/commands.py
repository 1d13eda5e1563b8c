"""Whole processes, from start to exit."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.jobs.contest import OURS, contest, process, python
from benchmarks.jobs.fits import ESTIMATORS
from benchmarks.jobs.resources import GROWTH_LIMIT, MEGABYTE
from benchmarks.results import Result

MARGRAVE = Path(sys.executable).with_name("margrave")

_FIRST_FIT = """
import numpy as np
from {0} import {1}
X = np.random.default_rng(0).normal(size=(1000, 20))
{1}().fit(X, X[:, 0] + X[:, 1] * X[:, 2] > 0).predict(X)
"""
# A process's peak includes its parent's at the fork, so a small one stands between.
_PEAK_OF = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def first_fit() -> Iterator[Result]:
    for estimator in ESTIMATORS:
        with TemporaryDirectory() as cache:
            script, environment = _FIRST_FIT.format(OURS, estimator), os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds, done = _timed("-c", script, env=environment)
        title = f"First {estimator} fit, compilation included"
        yield Result(title, seconds, "the limit", 10, note=done.stderr.strip(), valid="compiling" in done.stderr)


def later_fit() -> Iterator[Result]:
    for estimator, module in ESTIMATORS.items():
        modules = {OURS: OURS, "sklearn": module.__name__}
        contestants = {who: process("-c", _FIRST_FIT.format(name, estimator)) for who, name in modules.items()}
        yield contest(f"Import and first {estimator} fit, later processes", contestants, 0.5)


def start_up() -> Iterator[Result]:
    with TemporaryDirectory() as folder:
        table, model = _write_table(Path(folder), 1000), Path(folder, "model")
        python(MARGRAVE, "fit", table, "--target", "y", "-o", model)
        commands = {
            "margrave --help": (0.15, ["--help"]),
            "margrave predict, 1,000 rows": (0.5, ["predict", model, table, "-o", Path(folder, "out.csv")]),
        }
        for title, (limit, arguments) in commands.items():
            yield Result(title, min(_timed(MARGRAVE, *arguments)[0] for _ in range(3)), "the limit", limit)


def large_files() -> Iterator[Result]:
    with TemporaryDirectory() as name:
        folder, model = Path(name), Path(name, "model")
        fit = [MARGRAVE, "fit", "--target", "y", "-o", model]
        python(*fit, _write_table(folder, 30_000))
        small, large = (_timed(*fit, _write_table(folder, rows))[0] for rows in (30_000, 300_000))
        yield _growth("margrave fit, 30,000 to 300,000 rows: time", small, large, "s", GROWTH_LIMIT)

        predict = ["-c", _PEAK_OF, MARGRAVE, "predict", model, "-o", folder / "out.csv"]
        million = _write_table(folder, 1_000_000)
        runs = [_timed(*predict, table) for table in (million, _ten_times(million))]
        title = "margrave predict, 1 to 10 million rows"
        yield _growth(f"{title}: time", *(seconds for seconds, _ in runs), "s", GROWTH_LIMIT)
        yield _growth(f"{title}: memory", *(int(done.stdout) / MEGABYTE for _, done in runs), "MB", 2)


def _growth(title: str, small: float, large: float, unit: str, limit: float) -> Result:
    note = f"{small:.3g} {unit}, then {large:.3g} {unit}"
    return Result(title, large / small, "the limit", limit, unit="times", note=note)


def _timed(*arguments: object, **options):
    start = time.perf_counter()
    done = python(*arguments, **options)
    return time.perf_counter() - start, done


def _write_table(folder: Path, rows: int) -> Path:
    """Eight columns of numbers and two of categories."""
    X, y = data.generated(rows, 10)
    levels = {f"group_{k}": np.array(list("abcdefgh"))[np.clip(X[:, k] + 4, 0, 7).astype(int)] for k in (8, 9)}
    path = folder / f"{rows}.csv"
    pl.DataFrame(X[:, :8]).with_columns(**levels, y=y).write_csv(path, float_precision=3)
    return path


def _ten_times(table: Path) -> Path:
    path = Path(shutil.copy(table, table.with_stem("ten-times")))
    rows = table.read_bytes().partition(b"\n")[2]
    with path.open("ab") as stream:
        stream.writelines([rows] * 9)
    return path
