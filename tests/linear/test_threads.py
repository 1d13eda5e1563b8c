"""The same bits from any thread or process, and a prompt stop."""

import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_info

from margrave import LinearSVC, LogisticRegression
from margrave.runtime import threads
from tests.linear.reference import drawn
from tests.linear.test_large import words


def fit_everything(cores=None):
    if cores:
        os.environ["OMP_NUM_THREADS"] = str(cores)
        threads.thread_count.cache_clear()
    X, y = words(6000, 9000, 2)
    inputs = drawn(0, 12_000, np.linspace(-1, 1, 50)), (normalize(X), y)
    models = LogisticRegression(), LogisticRegression(l1_ratio=1), LinearSVC(loss="hinge")
    return b"".join(model.fit(X, y).coef_.tobytes() for X, y in inputs for model in models)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_identical_bits():
    blas_threads = [library["num_threads"] for library in threadpool_info()]
    expected = fit_everything()
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(fit_everything, [None] * 3)) == {expected}
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert set(pool.map(fit_everything, [1, 2])) == {expected}
    assert [library["num_threads"] for library in threadpool_info()][: len(blas_threads)] == blas_threads


def test_an_interrupt_ends_work_on_every_thread():
    script = """
        import numpy as np
        from margrave import LogisticRegressionCV
        r = np.random.RandomState(0)
        X, y = r.randn(30_000, 200), r.randint(8, size=30_000)
        LogisticRegressionCV(Cs=2000, verbose=1).fit(X, y)
    """
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(script)], stderr=subprocess.PIPE, text=True) as fit:
        try:
            next(line for line in fit.stderr if "step" in line)
            fit.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in fit.communicate(timeout=60)[1]
        finally:
            fit.kill()
