"""Work on data that is cut into partitions: on a Dask cluster, or loaded one at a time on this machine.

Tasks keep no state between rounds, so one that is lost with its worker is simply run again.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from margrave.runtime.threads import Limits, limited, limits, row_ranges, run_all

Task = Callable[[Any], Any]

# A task of more bytes than this goes to the cluster once, not with every partition.
LARGE_TASK = 1 << 16


def is_dask(value: Any) -> bool:
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(value)


def dask_client() -> Any:
    """The active `distributed` client, or None."""
    try:
        return sys.modules["distributed"].get_client() if "distributed" in sys.modules else None
    except ValueError:
        return None


def sent_once(client: Any, value: Any) -> Any:
    """A future of `value`, for many tasks to share. Unlike scattered data, it outlives the loss of any worker."""
    import dask

    # Dask's warning is about repetition, which this avoids.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
        return client.submit(getattr, _Opaque(value), "value", pure=False)


class Partitions(ABC):
    @abstractmethod
    def run(self, task: Task) -> Iterable[Any]:
        """`task` of each partition, in order."""

    @abstractmethod
    def then(self, changes: Sequence[Task]) -> Partitions:
        """Each partition after its own one of `changes`."""

    @abstractmethod
    def __len__(self) -> int: ...


@dataclass(frozen=True)
class LoadedPartitions(Partitions):
    """Partitions that are loaded afresh in each round, so that only one for each core is in memory."""

    loaders: Sequence[Callable[[], Any]]

    def run(self, task: Task) -> Iterable[Any]:
        # In waves, so that a caller who adds up the results never holds many.
        for wave in row_ranges(len(self.loaders), 4 * limits().threads()):
            yield from run_all(lambda load: task(load()), self.loaders[wave])

    def then(self, changes: Sequence[Task]) -> LoadedPartitions:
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
        if self._client is not None:
            return list(self._client.gather(parts))
        return list(dask.compute(*parts, **({"num_workers": limits().threads()} if limits().n_jobs else {})))

    def then(self, changes: Sequence[Task]) -> DaskPartitions:
        return DaskPartitions(self._mapped(changes))

    def __len__(self) -> int:
        return len(self._parts)

    def _mapped(self, tasks: Sequence[Task]) -> list[Any]:
        import cloudpickle
        import dask

        # The scheduler's own threads use up `n_jobs`.
        work = partial(_in_worker, limits().n_jobs and 1, limits().cache_size)
        if self._client is None:
            delayed = dask.delayed(work, pure=False)
            return [delayed(_Opaque(task), part) for task, part in zip(tasks, self._parts, strict=True)]
        if len(set(map(id, tasks))) != 1 or len(cloudpickle.dumps(tasks[0])) <= LARGE_TASK:
            return list(self._client.map(work, list(map(_Opaque, tasks)), self._parts, pure=False))
        from distributed import wait

        shared = sent_once(self._client, _Opaque(tasks[0]))
        # Dask cannot tell how large a partition is, and would as soon move that to the task.
        wait(self._parts)
        holders = self._client.who_has(self._parts)
        places = [holders.get(part.key) or None for part in self._parts]
        return [
            self._client.submit(work, shared, part, pure=False, workers=place, allow_other_workers=bool(place))
            for part, place in zip(self._parts, places, strict=True)
        ]


class _Opaque:
    """Keeps Dask from searching a task's arguments for keys and collections."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _in_worker(n_jobs: int | None, cache_size: float | None, task: _Opaque, partition: Any) -> Any:
    with limited(Limits(n_jobs, cache_size)):
        return task.value(partition)


def _changed(change: Task, load: Callable[[], Any]) -> Any:
    return change(load())
