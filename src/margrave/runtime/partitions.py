"""Work on data that is cut into partitions: on a Dask cluster, or loaded one at a time on this machine.

Tasks keep no state between rounds, so one that is lost with its worker is simply run again.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from margrave.runtime.threads import row_ranges, run_all, single_threaded_blas, thread_count

Task = Callable[[Any], Any]


def is_dask(value: Any) -> bool:
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(value)


def dask_client() -> Any:
    """The active `distributed` client, or None."""
    try:
        return sys.modules["distributed"].get_client() if "distributed" in sys.modules else None
    except ValueError:
        return None


class Partitions(ABC):
    @abstractmethod
    def run(self, task: Task) -> Iterable[Any]:
        """`task` of each partition, in order."""

    @abstractmethod
    def then(self, changes: Sequence[Task]) -> "Partitions":
        """Each partition after its own one of `changes`. Waits for nothing."""

    @abstractmethod
    def __len__(self) -> int: ...


@dataclass(frozen=True)
class LoadedPartitions(Partitions):
    """Partitions that are loaded afresh in each round, so that only one for each core is in memory."""

    loaders: Sequence[Callable[[], Any]]

    def run(self, task: Task) -> Iterable[Any]:
        # In waves, so that a caller who adds up the results never holds many.
        for wave in row_ranges(len(self.loaders), 4 * thread_count()):
            yield from run_all(lambda load: task(load()), self.loaders[wave])

    def then(self, changes: Sequence[Task]) -> "LoadedPartitions":
        return LoadedPartitions([partial(_changed, *pair) for pair in zip(changes, self.loaders, strict=True)])

    def __len__(self) -> int:
        return len(self.loaders)


class DaskPartitions(Partitions):
    """Dask delayed objects or futures. A cluster keeps them in memory; other schedulers compute them in each round."""

    def __init__(self, parts: Sequence[Any]) -> None:
        import dask

        self._client = dask_client()
        self._parts = list(parts)
        if self._client is not None and any(map(dask.is_dask_collection, self._parts)):
            self._parts = self._client.compute(self._parts)

    def run(self, task: Task) -> list[Any]:
        import dask

        parts = self._mapped([task] * len(self))
        return list(dask.compute(*parts) if self._client is None else self._client.gather(parts))

    def then(self, changes: Sequence[Task]) -> "DaskPartitions":
        return DaskPartitions(self._mapped(changes))

    def __len__(self) -> int:
        return len(self._parts)

    def _mapped(self, tasks: Sequence[Task]) -> list[Any]:
        import dask

        if self._client is not None:
            return list(self._client.map(_in_worker, list(map(_Opaque, tasks)), self._parts, pure=False))
        delayed = dask.delayed(_in_worker, pure=False)
        return [delayed(_Opaque(task), part) for task, part in zip(tasks, self._parts, strict=True)]


class _Opaque:
    """Keeps Dask from searching a task's arguments for keys and collections."""

    def __init__(self, task: Task) -> None:
        self.task = task


def _in_worker(opaque: _Opaque, partition: Any) -> Any:
    with single_threaded_blas():
        return opaque.task(partition)


def _changed(change: Task, load: Callable[[], Any]) -> Any:
    return change(load())
