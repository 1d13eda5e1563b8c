"""Cores, threads, BLAS and memory."""

import ctypes
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from margrave import SVC, SVCCV, LogisticRegression, LogisticRegressionCV
from margrave.problems.kernel import cache, stored
from margrave.runtime import blas, threads
from margrave.runtime.lanes import TAG_LIMIT
from tests.linear.reference import drawn

CORES = joblib.cpu_count()
many_cores = pytest.mark.skipif(threads.thread_count() < 2, reason="there is one core")


def printed(script, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"} | variables
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120).stdout.split()


def test_cores_are_counted_as_joblib_does():
    assert printed("from margrave.runtime.threads import *; print(thread_count())", LOKY_MAX_CPU_COUNT="1") == ["1"]


@pytest.mark.parametrize(("variables", "expected"), [({}, CORES), ({"OMP_NUM_THREADS": "1"}, 1)])
def test_a_dask_client_limits_its_workers_only(variables, expected):
    script = """
from distributed import Client
from margrave.runtime.threads import thread_count
with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
    print(thread_count(), client.submit(thread_count).result())
"""
    assert printed(script, **variables) == [str(expected), "1"]


@pytest.mark.parametrize("before", ["", "run_all(abs, [1, 2])"])
def test_work_in_a_thread_that_outlives_the_main_one(before):
    script = f"""
import threading, joblib, scipy.linalg
from margrave.runtime.threads import run_all
{before}
def late():
    threading.main_thread().join()
    print(*run_all(abs, [-1, -2, -3]))
threading.Thread(target=late).start()
"""
    assert printed(script) == ["1", "2", "3"]


def test_a_fit_in_a_thread_that_outlives_the_main_one():
    script = """
import threading, numpy as np
from margrave import LogisticRegression
def late():
    threading.main_thread().join()
    X = np.random.default_rng(0).normal(size=(30_000, 50))
    print(LogisticRegression().fit(X, X[:, 0] > 0).certificate_.converged)
threading.Thread(target=late).start()
"""
    assert printed(script) == ["True"]


def test_each_item_runs_once_and_the_first_error_is_raised():
    seen = []
    assert threads.run_all(lambda k: seen.append(k) or k, range(5000)) == sorted(seen) == list(range(5000))
    for bad in range(4):
        with pytest.raises(ZeroDivisionError):
            threads.run_all(lambda k, bad=bad: time.sleep(0.002) or 1 / (k - bad), range(9))


@many_cores
@pytest.mark.parametrize("model", [LogisticRegression(), LogisticRegressionCV(Cs=2), SVCCV(Cs=[1], gammas=[1])])
def test_n_jobs_limits_the_threads_and_not_the_answer(model, monkeypatch):
    X, y = drawn(0, 1500 if isinstance(model, SVCCV) else 30_000, np.linspace(-1, 1, 50))
    pool, uses = threads._pool(), []
    monkeypatch.setattr(threads, "_pool", lambda: uses.append(1) or pool)
    alone = model.set_params(n_jobs=1).fit(X, y).certificate_
    assert not uses
    assert model.set_params(n_jobs=-1).fit(X, y).certificate_ == alone
    assert uses


def test_n_jobs_counts_as_in_joblib(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 8)
    assert [threads.Limits(jobs).threads() for jobs in (None, -1, -2, -20, 3, 20)] == [8, 8, 7, 1, 3, 8]


@pytest.mark.parametrize("megabytes", [0.001, 8])
def test_cache_size_limits_the_kernel_values_kept(megabytes, monkeypatch):
    X, sizes = np.random.default_rng(0).normal(size=(7500, 100)), []
    y = np.arange(7500) % 3
    X[:, 0] += 2 * y
    for kind, name in ((cache.CachedGram, "lines"), (stored.StoredGram, "matrix")):

        def measured(gram, *arguments, start=kind.__init__, name=name):
            start(gram, *arguments)
            if name == "lines" or len(gram.matrix) > TAG_LIMIT:  # A smaller one is the tile of a working set.
                sizes.append(getattr(gram, name).nbytes)

        monkeypatch.setattr(kind, "__init__", measured)
    limited = SVC(cache_size=megabytes).fit(X, y).certificate_
    assert max(sizes) <= megabytes * 2**20 / 2
    assert SVC().fit(X, y).certificate_.objective == pytest.approx(limited.objective, rel=1e-4)
    assert max(sizes) > 8 * 2**20


class PerThreadBlas(threading.local):
    num_threads = 4

    def set_num_threads(self, count):
        self.num_threads = count


@many_cores
def test_a_blas_with_a_limit_for_each_thread(monkeypatch):
    library, together = PerThreadBlas(), threading.Barrier(2, timeout=30)
    monkeypatch.setattr(threads, "_blas_libraries", lambda: ([], [library]))

    def limit(_):
        together.wait()
        return library.num_threads

    def overlapping(_):
        with threads.single_threaded_blas():
            inside = limit(_)
        return inside, library.num_threads

    with threads._pool.__wrapped__() as pool:
        monkeypatch.setattr(threads, "_pool", lambda: pool)
        assert threads.run_all(limit, range(2)) == [1, 1]
    assert library.num_threads == 4
    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(overlapping, range(2))) == [(1, 4), (1, 4)]


def test_a_blas_with_64_bit_integers(monkeypatch):
    libraries = [ctypes.CDLL(each["filepath"]) for each in threadpool_info()]
    wide = next((each for each in libraries if hasattr(each, "scipy_dsyrk_64_")), None)
    if wide is None:
        pytest.skip("NumPy has no such BLAS here")
    monkeypatch.setattr(blas, "_routine", blas._routine.__wrapped__)
    monkeypatch.setattr(
        blas,
        "get_cython_function_address",
        lambda _, name: ctypes.cast(getattr(wide, f"scipy_{name}_64_"), ctypes.c_void_p).value,
    )
    rows, total, vector = np.random.default_rng(0).normal(size=(9, 4)), np.zeros((4, 4)), np.ones(4)
    blas.add_gram(total, rows)
    assert blas.cholesky_in_place(total)
    blas.cholesky_solve_in_place(total, vector)
    np.testing.assert_allclose(rows.T @ rows @ vector, 1)
    assert not blas.cholesky_in_place(-np.eye(2))
