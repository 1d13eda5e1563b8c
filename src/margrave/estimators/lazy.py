"""Predictions on Dask collections, which stay lazy."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numpy as np

from margrave.runtime.partitions import is_dask


def lazy_on_dask[Method: Callable[..., Any]](method: Method) -> Method:
    """Makes a method of X return a Dask array when X is a Dask array or data frame."""

    @wraps(method)
    def dispatch(estimator: Any, X: Any, **offset: Any) -> Any:
        return _by_partition(estimator, method.__name__, X, **offset) if is_dask(X) else method(estimator, X, **offset)

    return cast(Method, dispatch)


def answer(estimator: Any, method: str, X: Any, offset: Any) -> Any:
    """The estimator may be one that knows of no offset."""
    return getattr(estimator, method)(X, **({} if offset is None else {"offset": offset}))


def row_partitions(X: Any, *, optimise: bool) -> list[Any]:
    """A delayed object for each partition of a Dask collection."""
    if not hasattr(X, "chunks"):
        return list(X.to_delayed(optimize_graph=optimise))
    whole_rows = X.rechunk(dict.fromkeys(range(1, X.ndim), -1)) if max(X.numblocks[1:], default=1) > 1 else X
    return list(whole_rows.to_delayed(optimize_graph=optimise).ravel())


def row_counts(X: Any, parts: list[Any]) -> tuple[Any, ...]:
    """The rows in each of the `parts` of X, or NaN where that is unknown."""
    return tuple(X.chunks[0]) if parts and hasattr(X, "chunks") else (np.nan,) * len(parts)


def one_row_like(X: Any) -> Any:
    """A row of zeros with the columns of the Dask collection X."""
    row = np.zeros((1, *(X.shape[1:] if hasattr(X, "chunks") else [len(X.columns)])))
    if hasattr(X, "chunks"):
        return row
    import pandas as pd

    return pd.DataFrame(row, columns=X.columns)


def _by_partition(estimator: Any, name: str, X: Any, offset: Any = None) -> Any:
    import dask
    import dask.array as da

    from margrave.estimators.aligning import aligned  # It imports this module.

    # Checks the columns now, and shows the type and width of the result.
    example = answer(estimator, name, one_row_like(X), None if offset is None else 0)[:0]
    shared, parts = dask.delayed(estimator, traverse=False), aligned(X, offset)
    blocks = [
        da.from_delayed(dask.delayed(_predict)(shared, name, part, example), (rows, *example.shape[1:]), meta=example)
        for part, rows in zip(parts, row_counts(X, parts), strict=True)
    ]
    return da.concatenate(blocks)


def _predict(estimator: Any, name: str, part: tuple[Any, Any], empty: Any) -> Any:
    return answer(estimator, name, *part) if part[0].shape[0] else empty
