"""A kernel SVM needs all its rows in one place. Given Dask input, it spreads whole fits over the cluster instead."""

from collections.abc import Callable, Sequence
from typing import Any

from margrave.estimators.svc_task import KernelTask
from margrave.runtime.partitions import DaskPartitions, dask_client, is_dask


def cluster_threads(X: Any) -> int:
    """How many fits the cluster can run at once, or 0 if they should stay here."""
    client = dask_client() if is_dask(X) else None
    return 0 if client is None else sum(client.nthreads().values())


def on_cluster[Result](task: KernelTask, jobs: Sequence[Callable[[KernelTask], Result]]) -> list[Result]:
    """Each job's result. The task travels to each worker once."""
    import dask

    return DaskPartitions([dask.delayed(task, traverse=False)] * len(jobs)).then(jobs).run(lambda result: result)
