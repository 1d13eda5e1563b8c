"""One thread pool for the whole package.

Kernels are serial and release the GIL. Callers split work into pieces that depend on the data alone and
combine the results in order, so the answer has the same bits on any number of cores.
"""

import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

from threadpoolctl import OpenBLASController, ThreadpoolController


class Limits(NamedTuple):
    """What the caller lets a fit use, as scikit-learn's parameters say it. They follow its work to other threads."""

    n_jobs: int | None = None
    cache_size: float | None = None

    def threads(self) -> int:
        cores, jobs = thread_count(), self.n_jobs or -1
        return min(cores, jobs) if jobs > 0 else max(1, cores + 1 + jobs)

    def cache_bytes(self, most: int) -> int:
        """The room for one store of kernel values. A problem holds at most twice that."""
        return int(min(most, (self.cache_size or math.inf) * 2**19))


class _Task(threading.local):
    cancelled: threading.Event | None = None
    limits = Limits()


_task = _Task()
_blas_lock = threading.Lock()
_blas_holders = 0
_blas_threads: list[int] = []


@cache
def thread_count() -> int:
    """The cores that this process may use, or `OMP_NUM_THREADS`, which joblib and Dask set in their workers."""
    from joblib import cpu_count

    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit == "1" and "distributed" in sys.modules and "MALLOC_TRIM_THRESHOLD_" in os.environ:
        import psutil  # It comes with distributed.

        # Dask sets both here, for its workers to inherit. The setting meant for a process is the one it began with.
        with suppress(psutil.Error):
            limit = psutil.Process().environ().get("OMP_NUM_THREADS", "")
    return int(min(cpu_count(), int(limit)) if limit.isdigit() and int(limit) > 0 else cpu_count())


def limits() -> Limits:
    return _task.limits


@contextmanager
def limited(wanted: Limits) -> Iterator[None]:
    """Work in this thread keeps to the limits, and BLAS to one thread. Those left as None stay as they are."""
    before = _task.limits
    _task.limits = Limits(wanted.n_jobs or before.n_jobs, wanted.cache_size or before.cache_size)
    try:
        with single_threaded_blas():
            yield
    finally:
        _task.limits = before


def run_all[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order, on all cores allowed. Inside another `run_all` it runs serially."""
    pending, own_limits = list(items), _task.limits
    if len(pending) < 2 or _task.cancelled is not None or own_limits.threads() < 2:
        return [_run_unless_cancelled(function, item) for item in pending]

    results: list[Any] = [None] * len(pending)
    # Threads can share a deque, even without the GIL. A None tells one of them to stop.
    helpers = [threading.Lock() for _ in range(min(len(pending), own_limits.threads()) - 1)]
    queue = deque([*range(len(pending)), *[None] * (len(helpers) + 1)])
    cancelled = threading.Event()
    errors: list[BaseException] = []

    def drain() -> None:
        _task.cancelled, _task.limits = cancelled, own_limits
        try:
            while (position := queue.popleft()) is not None:
                results[position] = _run_unless_cancelled(function, pending[position])
        finally:
            _task.cancelled = None

    def assist(busy: Any) -> None:
        with busy:
            try:
                drain()
            except BaseException as error:
                errors.append(error)
                cancelled.set()

    with single_threaded_blas():
        try:
            # There is no pool once the main thread has ended, or if no thread can start. The caller then does it all.
            with suppress(RuntimeError):
                for busy in helpers:
                    _pool().submit(assist, busy)
            try:
                drain()
            except CancelledError as error:  # A helper that set the flag has left the real error before this one.
                errors.append(error)
            for busy in helpers:
                with busy:  # A helper that starts after this finds nothing to do.
                    pass
        except BaseException:
            cancelled.set()
            raise
    if errors:
        raise errors[0]
    return results


def raise_if_cancelled() -> None:
    """Ends a pool task after Ctrl-C or a sibling's error. Long tasks call this every 100 ms or so."""
    if _task.cancelled is not None and _task.cancelled.is_set():
        raise CancelledError


def row_ranges(n_rows: int, rows_each: int) -> list[slice]:
    """Consecutive ranges of nearly equal length, none longer than `rows_each`."""
    count = max(1, -(-n_rows // max(1, rows_each)))
    return [slice(n_rows * k // count, n_rows * (k + 1) // count) for k in range(count)]


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Holds BLAS to one thread. Where the limit is process-wide, the last holder to leave lifts it."""
    global _blas_holders, _blas_threads
    shared, per_thread = _blas_libraries()
    with _blas_lock:
        if _blas_holders == 0:
            _blas_threads = _limit_blas(shared)
        _blas_holders += 1
    own_threads = _limit_blas(per_thread)
    try:
        yield
    finally:
        _set_blas_threads(per_thread, own_threads)
        with _blas_lock:
            _blas_holders -= 1
            if _blas_holders == 0:
                _set_blas_threads(shared, _blas_threads)


def _limit_blas(libraries: list[Any]) -> list[int]:
    """Returns the limits that they had."""
    before = [library.num_threads for library in libraries]
    _set_blas_threads(libraries, [1] * len(libraries))
    return before


def _set_blas_threads(libraries: list[Any], counts: list[int]) -> None:
    for library, count in zip(libraries, counts, strict=True):
        # threadpoolctl heeds only the first thread that sets a limit. Here the count of holders keeps order instead.
        OpenBLASController.clear_controlling_thread(force=True)
        library.set_num_threads(count)
        OpenBLASController.clear_controlling_thread()


def _run_unless_cancelled[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    raise_if_cancelled()
    return function(item)


@cache
def _blas_libraries() -> tuple[list[Any], list[Any]]:
    """Those with one limit for the process, and those with one for each thread."""
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded to be found.

    found: tuple[list[Any], list[Any]] = [], []
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        # Microsoft's OpenMP has one limit for the process.
        on_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp" and os.name != "nt"
        found[library.internal_api == "mkl" or on_openmp].append(library)
    return found


@cache
def _pool() -> Executor:
    from concurrent.futures import ThreadPoolExecutor  # Even this raises once the main thread has ended.

    return ThreadPoolExecutor(thread_count() - 1, "margrave", _limit_blas, (_blas_libraries()[1],))


def _forget_parent_threads() -> None:
    global _blas_lock
    _blas_lock = threading.Lock()
    _pool.cache_clear()
    thread_count.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent_threads)
