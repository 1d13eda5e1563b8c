"""The same fits on a GPU, and on more cores."""

import hashlib
import importlib.util
import os
from collections.abc import Iterator
from functools import partial

from joblib import cpu_count

from benchmarks import data
from benchmarks.entries import our_model
from benchmarks.jobs.contest import TIMEOUT
from benchmarks.race import Task, race
from benchmarks.results import Result, skip
from benchmarks.rows import ROWS, Row

_UNKNOWN = float("nan")
_ALL_FASHION = Row("rbf-fashion-60k", "rbf", "fashion", 10, _UNKNOWN)
_TALL = Row("l2-generated-1m", "l2", "generated-1m", 1, _UNKNOWN)
_LIMITS = {
    _ALL_FASHION: 1,
    Row("rbf-covtype-1m-binary", "rbf", "covtype-1m-binary", 1, _UNKNOWN): 30,
    Row("rbf-covtype-1m", "rbf", "covtype-1m", 1, _UNKNOWN): 30,
}
_LINEAR = [
    *(ROWS[f"{model}-fashion"] for model in ("l2", "l1", "squared", "hinge")),
    Row("softmax-fashion-60k", "softmax", "fashion", 0.1, _UNKNOWN),
    _TALL,
]
_THREADED = [
    *(ROWS[name] for name in ("l2-fashion", "l1-fashion", "hinge-fashion", "softmax-fashion", "softmax-covtype")),
    _TALL,
    *(ROWS[name] for name in ("l2-news", "rbf-a9a", "rbf-fashion-binary", "rbf-fashion", "rbf-covtype")),
]


def gpu_limits() -> Iterator[Result]:
    _require_cupy()
    for row, limit in _LIMITS.items():
        run = race({"gpu": partial(_fit, row, "cuda")}, TIMEOUT, rounds=3 if limit < 10 else 1)["gpu"][0]
        certificate = run.outcome[0]
        note = f"gap {certificate.gap:.0e}"
        yield Result(f"GPU, {row.name}", run.seconds, "the limit", limit, note=note, valid=certificate.converged)


def gpu_against_cpu() -> Iterator[Result]:
    """From NumPy arrays, so the GPU's time includes copying X."""
    _require_cupy()
    for row in (*_LINEAR, _ALL_FASHION):
        runs = race({device: partial(_fit, row, device) for device in ("cuda", "cpu")}, TIMEOUT)
        gpu, cpu = runs["cuda"][0], runs["cpu"][0]
        error = abs(gpu.outcome[0].objective / cpu.outcome[0].objective - 1)
        name, against, note = f"GPU, {row.name}", f"{cpu_count()} cores", f"objectives differ by {error:.0e}"
        yield Result(name, gpu.seconds, against, cpu.seconds, 0, note=note, valid=error <= row.accuracy)


def cores() -> Iterator[Result]:
    """All cores must be no slower than two, and give the bits that one gives."""
    counts = [1, 2, cpu_count()]
    if cpu_count() <= 2:
        skip("cores", RuntimeError("there are no more than two"))
        return
    for row in _THREADED:
        runs = race({str(count): partial(_fit_on_threads, row, count) for count in counts}, TIMEOUT, rounds=2)
        best = {int(count): each[0] for count, each in runs.items()}
        same = len({run.outcome for run in best.values()}) == 1
        note = f"{best[1].seconds:.3g} s on one; {'the same' if same else 'different'} bits"
        name = f"{counts[-1]} threads, {row.name}"
        yield Result(name, best[counts[-1]].seconds, "2 threads", best[2].seconds, note=note, valid=same)


def _require_cupy() -> None:
    if importlib.util.find_spec("cupy") is None:
        raise FileNotFoundError("CuPy is not installed")


def _fit(row: Row, device: str) -> Task:
    return Task(partial(our_model(row, device=device).fit, *data.load(row.data)), _certificate_and_hash)


def _fit_on_threads(row: Row, count: int) -> Task:
    os.environ["OMP_NUM_THREADS"] = str(count)
    return _fit(row, "cpu")


def _certificate_and_hash(model) -> tuple:
    coef = model.dual_coef_ if hasattr(model, "dual_coef_") else model.coef_
    return model.certificate_, hashlib.sha256(coef.tobytes()).hexdigest()
