"""One thread pool for the whole package.

Kernels are serial and release the GIL. Callers split work into pieces that depend on the data alone and
combine the results in order, so the answer has the same bits on any number of cores.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import OpenBLASController, ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Task(threading.local):
    cancelled: threading.Event | None = None


_task = _Task()
_blas_lock = threading.Lock()
_blas_holders = 0
_blas_threads: list[int] = []


@cache
def thread_count() -> int:
    """The cores that this process may use, or `OMP_NUM_THREADS`, which joblib and Dask set in their workers."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(limit)) if limit.isdigit() and int(limit) > 0 else cores


def run_all(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order, on all cores. Inside another `run_all` it runs serially."""
    pending = list(items)
    helpers = min(len(pending), thread_count()) - 1
    if helpers < 1 or _task.cancelled is not None:
        return [_run_unless_cancelled(function, item) for item in pending]

    results: list[Any] = [None] * len(pending)
    queue = iter(list(enumerate(pending)))
    cancelled = threading.Event()

    def drain() -> None:
        _task.cancelled = cancelled
        try:
            for position, item in queue:
                results[position] = _run_unless_cancelled(function, item)
        except CancelledError:
            pass  # The thread that set the flag raises the real error.
        except BaseException:
            cancelled.set()
            raise
        finally:
            _task.cancelled = None

    with single_threaded_blas():
        futures = [_pool().submit(drain) for _ in range(helpers)]
        try:
            drain()
            for future in futures:
                if not future.cancel():
                    future.result()
        except BaseException:
            cancelled.set()
            raise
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
    """Holds BLAS to one thread. The limit is process-wide, so the last holder to leave lifts it."""
    global _blas_holders, _blas_threads
    with _blas_lock:
        if _blas_holders == 0:
            _blas_threads = [library.num_threads for library in _blas_libraries()]
            _set_blas_threads([1] * len(_blas_threads))
        _blas_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            if _blas_holders == 0:
                _set_blas_threads(_blas_threads)


def _set_blas_threads(counts: list[int]) -> None:
    # threadpoolctl heeds only the first thread that sets a limit. Here the count of holders keeps order instead.
    OpenBLASController.clear_controlling_thread(force=True)
    for library, count in zip(_blas_libraries(), counts, strict=True):
        library.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


def _run_unless_cancelled(function: Callable[[Item], Result], item: Item) -> Result:
    raise_if_cancelled()
    return function(item)


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded to be found.

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count() - 1, thread_name_prefix="margrave")


def _forget_parent_threads() -> None:
    global _blas_lock
    _blas_lock = threading.Lock()
    _pool.cache_clear()
    thread_count.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent_threads)
