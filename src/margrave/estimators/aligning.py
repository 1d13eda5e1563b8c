"""Dask inputs that belong together, taken from one computation so that each row keeps its own label and weight."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.estimators.lazy import answer, row_counts, row_partitions
from margrave.runtime.partitions import is_dask

_UNSHARED_SHUFFLE = (
    "X and y, or the weights, do not come from the same Dask shuffle (a merge, sort or shuffle), so their rows may be "
    "in different orders. Pass columns of one Dask data frame, or persist() the frame before you take them from it."
)


def aligned(X: Any, *vectors: Any) -> list[Any]:
    """For each partition of the Dask collection X, a delayed tuple of it and the same rows of each vector."""
    import dask

    inputs = X, *vectors
    columns = _partitions_of(inputs)
    lengths = row_counts(X, columns[0])
    for k, vector in enumerate(vectors, 1):
        if _is_constant(vector):
            columns[k] = [vector] * len(lengths)
        elif not np.array_equal(row_counts(vector, columns[k]), lengths, equal_nan=True):
            lengths = _counted(lengths, columns[0])
            columns[k] = _cut(vector, columns[k], lengths)
    return [dask.delayed(tuple)(list(part)) for part in zip(*columns, strict=True)]


def gathered(*inputs: Any) -> tuple[Any, ...]:
    """The inputs in memory."""
    if not any(map(is_dask, inputs)):
        return inputs
    import dask

    found = dask.compute(*_partitions_of(inputs))
    return tuple(_joined(value, parts) if is_dask(value) else value for value, parts in zip(inputs, found, strict=True))


def predicted_beside(
    estimator: Any, methods: Sequence[str], X: Any, *vectors: Any, offset: Any = None
) -> tuple[Any, ...]:
    """In memory: what each method gives for X, and the vectors. A Dask collection X stays where it is."""
    if not is_dask(X):
        return *(answer(estimator, method, X, offset) for method in methods), *gathered(*vectors)
    import dask

    shared = dask.delayed(estimator, traverse=False)
    parts = dask.compute(*(dask.delayed(_predicted)(shared, methods, part) for part in aligned(X, offset, *vectors)))
    if not any(parts):
        raise InputError("Every partition is empty.")
    columns = zip(*filter(None, parts), strict=True)
    return tuple(column[0] if _is_constant(column[0]) else np.concatenate(column) for column in columns)


def _predicted(estimator: Any, methods: Sequence[str], part: tuple[Any, ...]) -> tuple[Any, ...]:
    return (*(answer(estimator, method, *part[:2]) for method in methods), *part[2:]) if part[0].shape[0] else ()


def _is_constant(vector: Any) -> bool:
    return vector is None or np.isscalar(vector) or getattr(vector, "shape", None) == ()


def _partitions_of(inputs: tuple[Any, ...]) -> list[list[Any]]:
    """An input in memory has none."""
    from dask.delayed import Delayed

    # Optimising would give each its own shuffle, and its own grouping of files into partitions.
    alone = sum(map(is_dask, inputs)) == 1
    columns = [row_partitions(value, optimise=alone) if is_dask(value) else [] for value in inputs]
    graphs = [dict(parts[0].dask) if parts else {} for parts in columns]
    shuffles = {
        frozenset(key[0] for key in graph if _is_of("diskshuffle-", key))
        for graph, value in zip(graphs, inputs, strict=True)
        if not _is_constant(value)
    }
    if len(shuffles) > 1:
        warnings.warn(_UNSHARED_SHUFFLE, stacklevel=2)
    if not any(shuffles):
        return columns
    # A shuffle on disk holds rows in the order that its writers finish. Taking turns makes that the same every time.
    graph = {key: task for own in graphs for key, task in own.items()}
    for key in graph:
        if _is_of("shuffle-partition-", key) and (before := (key[0], key[1] - 1)) in graph:
            graph[key] = (_in_turn, before, graph[key])
    return [[Delayed(part.key, graph) for part in parts] for parts in columns]


def _is_of(layer: str, key: Any) -> bool:
    return isinstance(key, tuple) and str(key[0]).startswith(layer)


def _in_turn(before: Any, result: Any) -> Any:
    return result


def _counted(lengths: tuple[Any, ...], parts: list[Any]) -> tuple[int, ...]:
    import dask

    return tuple(dask.compute(*(part.shape[0] for part in parts))) if np.isnan(lengths).any() else lengths


def _cut(vector: Any, parts: list[Any], counts: tuple[int, ...]) -> list[Any]:
    import dask
    import dask.array as da

    if parts:
        own = zip(map(dask.delayed(np.asarray), parts), _counted(row_counts(vector, parts), parts), strict=True)
        columns = () if vector.ndim == 1 else (vector.shape[1],)
        values = da.concatenate([da.from_delayed(part, (count, *columns), dtype=object) for part, count in own])
    else:
        values = da.from_array(np.asarray(vector), -1, name=False)
    if len(values) != sum(counts):
        raise InputError(f"X has {sum(counts)} rows, but y, sample_weight, offset or trials has {len(values)}.")
    return row_partitions(values.rechunk({0: counts}), optimise=False)


def _joined(collection: Any, parts: list[Any]) -> Any:
    if hasattr(collection, "chunks"):
        from dask.array.core import concatenate_lookup

        return concatenate_lookup.dispatch(type(parts[0]))(parts, axis=0)
    import pandas as pd

    return pd.concat(parts)
