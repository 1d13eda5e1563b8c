"""Fits on a Dask cluster of worker processes on this machine, against dask-ml and Spark on the same cores."""

import logging
import math
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import margrave
from benchmarks import data
from benchmarks.jobs.contest import OURS, TIMEOUT
from benchmarks.objectives import Weights, linear_objective
from benchmarks.peers import CORES, solution_of
from benchmarks.race import Run, Task, race
from benchmarks.results import Result

ROWS, COLUMNS, PARTITIONS = 1_000_000, 50, 2 * CORES
# A round costs Dask some 20 ms however little it does, which only a larger table outweighs.
LARGE_ROWS = 8_000_000
MOST_ROUNDS = 15
PROJECTED_ROWS, PROJECTED_WORKERS, PROJECTED_BYTES_A_SECOND = 1_000_000_000, 100, 1.25e9

# By the number of classes, a power of ten at which each peer only just passes. dask-ml has no softmax.
TOLERANCES = {2: {"dask-ml lbfgs": 1e2, "dask-ml newton": 1e-2, "Spark": 1e-3}, 5: {"Spark": 1e-4}}

_IN_MEMORY = "margrave in memory"


def dask() -> Iterator[Result]:
    for classes, tolerances in TOLERANCES.items():
        title = f"Dask, {ROWS:,} x {COLUMNS}, {classes} classes"
        contestants = {OURS: partial(_on_dask, classes), _IN_MEMORY: partial(_in_memory, classes)}
        contestants |= {who: partial(_peer, who, classes, tol) for who, tol in tolerances.items()}
        # One at a time, since even an idle cluster or JVM takes a share of the cores.
        best = {who: race({who: prepare}, TIMEOUT, rounds=2)[who][0] for who, prepare in contestants.items()}
        errors = _errors(classes, best)
        for who in (*tolerances, _IN_MEMORY):
            target, valid = 0.5 if who == _IN_MEMORY else 2, max(errors[OURS], errors[who]) <= 1e-6
            note = f"off by {errors[OURS]:.0e}; the other by {errors[who]:.0e}"
            yield Result(title, best[OURS].seconds, who, best[who].seconds, target, "s", note, valid)
        yield from _traffic(title, best[OURS])
    fits = {OURS: _on_dask, _IN_MEMORY: _in_memory}
    spread, local = (race({who: partial(fit, 2, LARGE_ROWS)}, TIMEOUT, rounds=2)[who][0] for who, fit in fits.items())
    yield Result(f"Dask, {LARGE_ROWS:,} x {COLUMNS}, 2 classes", spread.seconds, _IN_MEMORY, local.seconds, 0.5)


def _errors(classes: int, best: dict[str, Run]) -> dict[str, float]:
    """Relative to the lowest objective that anyone reached."""
    model, (X, y) = "l2" if classes == 2 else "softmax", data.generated(ROWS, COLUMNS, classes)
    objectives = {who: linear_objective(model, 1, X, y, run.outcome[0]) for who, run in best.items()}
    return {who: objective / min(objectives.values()) - 1 for who, objective in objectives.items()}


def _traffic(title: str, run: Run) -> Iterator[Result]:
    traffic = run.outcome[1]
    moved = traffic["bytes_sent"] + traffic["bytes_received"]
    note = f"{traffic['bytes_sent']:,} bytes sent and {traffic['bytes_received']:,} received"
    yield Result(f"{title}: rounds", traffic["rounds"], "the limit", MOST_ROUNDS, unit="rounds", note=note)

    computing = run.seconds * (PROJECTED_ROWS / PROJECTED_WORKERS) / (ROWS / CORES)
    sending = moved / PARTITIONS * PROJECTED_WORKERS / PROJECTED_BYTES_A_SECOND
    note = "A projection, not a measurement: the same rounds and time per row, one core a worker, a 10 Gbit/s driver"
    yield Result(f"{title}: 10^9 rows on {PROJECTED_WORKERS} workers", computing + sending, "", math.nan, 0, note=note)


def _in_memory(classes: int, rows: int = ROWS) -> Task:
    X, y = data.generated(rows, COLUMNS, classes)
    return Task(lambda: margrave.LogisticRegression().fit(X, y), lambda model: (solution_of(model), None))


def _on_dask(classes: int, rows: int = ROWS) -> Task:
    X, y = _distributed(*data.generated(rows, COLUMNS, classes))
    return Task(
        lambda: margrave.LogisticRegression().fit(X, y),
        lambda model: (solution_of(model), model.traffic_),
        _stop_cluster,
    )


def _distributed(X: np.ndarray, y: np.ndarray):
    import dask.array as da
    from distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    client = Client(n_workers=CORES, threads_per_worker=1, **options)
    workers = list(client.scheduler_info()["workers"])

    def spread(array: np.ndarray):
        parts = enumerate(np.array_split(array, PARTITIONS))
        held = [(client.scatter(part, workers=workers[number % CORES], hash=False), part) for number, part in parts]
        return da.concatenate([da.from_delayed(future, part.shape, part.dtype) for future, part in held]).persist()

    return spread(X), spread(y)


def _stop_cluster() -> None:
    from distributed import get_client

    get_client().shutdown()


def _peer(who: str, classes: int, tol: float) -> Task:
    X, y = data.generated(ROWS, COLUMNS, classes)
    return _spark(X, y, tol) if who == "Spark" else _dask_ml(who.split()[1], X, y, tol)


def _dask_ml(solver: str, X: np.ndarray, y: np.ndarray, tol: float) -> Task:
    """It penalises the intercept, and with "newton" nothing. On this many rows both still pass."""
    from dask_ml.linear_model import LogisticRegression

    X, y = _distributed(np.column_stack([X, np.ones(len(X))]), y.astype(float))
    model = LogisticRegression(solver=solver, tol=tol, fit_intercept=False, solver_kwargs={"normalize": False})
    return Task(
        lambda: model.fit(X, y), lambda fitted: (Weights(fitted.coef_[:-1], fitted.coef_[-1]), None), _stop_cluster
    )


def _spark(X: np.ndarray, y: np.ndarray, tol: float) -> Task:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql import SparkSession

    settings = {"spark.driver.memory": "6g", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    spark = SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        pl.DataFrame({"x": X, "label": y}).write_parquet(path, compression="uncompressed", row_group_size=50_000)
        rows = spark.read.parquet(str(path)).select(array_to_vector("x").alias("features"), "label").cache()
        rows.count()
    model = LogisticRegression(regParam=1 / len(y), standardization=False, tol=tol, maxIter=1000)
    return Task(
        lambda: model.fit(rows),
        lambda fitted: (Weights(fitted.coefficientMatrix.toArray(), fitted.interceptVector.toArray()), None),
    )
