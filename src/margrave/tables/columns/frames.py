"""Any table in memory as a polars frame, and the matching of column names."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from difflib import get_close_matches
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from margrave.errors import InputError
from margrave.wording import listed

MAX_COLUMNS = 50_000
_GAPS = ("nan", "<NA>", "NaT")
_NAMES_AT_EACH_END = 5


def as_frame(X: Any) -> pl.DataFrame:
    """From any data frame, a dict of columns, one record, a list of records, rows or texts, or a dense array."""
    if isinstance(X, pl.DataFrame):
        is_plain = all(name == plain_name(name) for name in X.columns) and pl.Struct not in X.dtypes
        return X if is_plain else as_frame(X.to_dict())
    if isinstance(X, pl.LazyFrame):
        return as_frame(X.collect())
    if hasattr(X, "to_frame"):
        return as_frame(X.to_frame())
    if hasattr(X, "__arrow_c_stream__") and not hasattr(X, "items"):
        try:
            return as_frame(pl.DataFrame(X))
        except pl.exceptions.PolarsError as error:
            raise InputError(f"A column has a type that cannot be read: {str(error).splitlines()[0]}") from error
    if records := records_in(X):
        X = record_columns(records)
    if hasattr(X, "items"):
        named = [(plain_name(name), cells) for name, cells in flattened(X)]
    else:
        rows = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if rows.ndim == 1 and rows.dtype.kind in "OU" and any(isinstance(each, str) for each in rows):
            rows = rows[:, None]
        if rows.ndim != 2:
            raise InputError(f"Reshape your data to rows and columns: it is {rows.ndim}-dimensional.")
        if not rows.shape[1]:
            raise InputError(f"Found 0 feature(s) (shape={rows.shape}) while a minimum of 1 is required.")
        named = [(positional_name(position), cells) for position, cells in enumerate(rows.T)]
    check_width(len(named))
    repeated = [name for name, count in Counter(name for name, _ in named).items() if count > 1]
    if repeated:
        raise InputError(f"More than one column is named {listed(repeated)}.")
    columns = {name: _as_series(cells) for name, cells in named}
    if len({len(cells) for cells in columns.values()}) > 1:
        raise InputError("The columns differ in length.")
    return pl.DataFrame(columns)


def records_in(X: Any) -> Sequence[Mapping[Any, Any]]:
    """X, if it is a list of records; a list of it, if it is one; or else nothing."""
    if isinstance(X, Mapping):
        return [X] * any(isinstance(cell, str | Mapping) or not np.iterable(cell) for cell in X.values())
    return X if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping) else ()


def record_columns(records: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    check_width(len(keys := dict.fromkeys(chain.from_iterable(records))))
    return {key: [record.get(key) for record in records] for key in keys}


def flattened(columns: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested records become columns named a.b. The column a stays only if it also holds something else."""
    for key, cells in columns.items():
        name, dtype = f"{prefix}{key}", getattr(cells, "dtype", np.dtype(object))
        if isinstance(dtype, pl.Struct):
            yield from flattened(cells.struct.unnest().to_dict(), f"{name}.")
        elif isinstance(dtype, np.dtype) and dtype.kind == "O" and dict in map(type, cells):
            others = [None if isinstance(cell, dict) or _is_nan(cell) else cell for cell in cells]
            yield from [(name, others)] * any(cell is not None for cell in others)
            yield from flattened(record_columns([cell if isinstance(cell, dict) else {} for cell in cells]), f"{name}.")
        else:
            yield name, cells


def _as_series(cells: Any) -> pl.Series:
    """By way of NumPy, because polars' own conversion from pandas needs pyarrow."""
    if isinstance(cells, pl.Series):
        return cells
    dtype = getattr(cells, "dtype", None)
    if getattr(dtype, "kind", "") == "c":
        raise InputError("Complex data not supported.")
    if getattr(dtype, "tz", None) is not None:
        return _as_series(cells.dt.tz_convert(None))
    if isinstance(dtype, np.dtype) and dtype.kind in "mM":
        return pl.Series(np.asarray(cells).astype(f"{dtype.kind}8[us]"))
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(
            np.ascontiguousarray(cells, dtype=np.float64 if dtype.kind == "f" and dtype != np.float32 else None),
            nan_to_null=True,
        )
    if hasattr(cells, "isna"):
        objects = [None if absent else cell for cell, absent in zip(cells.tolist(), cells.isna().tolist(), strict=True)]
    else:
        objects = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    series = _from_objects(objects)
    return series.cast(pl.String).cast(pl.Categorical) if getattr(dtype, "name", "") == "category" else series


def _from_objects(objects: list[Any]) -> pl.Series:
    objects = [None if isinstance(cell, float) and cell != cell else cell for cell in objects]
    types = set(map(type, objects)) - {type(None)}
    if nested := types & {list, tuple, set, np.ndarray}:
        lists: Any = [
            (cell.tolist() if type(cell) is np.ndarray else list(cell)) if type(cell) in nested else cell
            for cell in objects
        ]
        if types > nested:
            return pl.Series(
                [json.dumps(cell, default=str) if type(cell) is list else cell for cell in lists],
                dtype=pl.String,
                strict=False,
            )
        item = next(
            (kind for kind in (Integral, Real) if all(isinstance(cell[0], kind) for cell in lists if cell)), str
        )
        are_whole = item is Integral and all(isinstance(each, Integral) for cell in lists if cell for each in cell)
        return pl.Series(
            lists, dtype=pl.List(pl.String if item is str else pl.Int64 if are_whole else pl.Float64), strict=False
        )
    if types and all(issubclass(kind, timedelta) for kind in types):
        return pl.Series([cell if cell is None else cell.total_seconds() for cell in objects], dtype=pl.Float64)
    if types <= {str}:
        return pl.Series(objects, dtype=pl.String)
    if types <= {float} or types == {int, float}:
        return pl.Series(objects, dtype=pl.Float64)
    # Anything else is read as a file's cells would be.
    return pl.Series([None if cell is None or _is_nan(cell) else str(cell) for cell in objects], dtype=pl.String)


def _is_nan(cell: Any) -> bool:
    return not isinstance(cell, str) and str(cell) in _GAPS


def label_frame(y: Any, names: Sequence[str] | None = None) -> pl.DataFrame:
    """Labels, or any other values with one for each row, in the types that they came in."""
    if hasattr(y, "to_frame"):
        y = y.to_frame(name="target" if y.name in (None, "") else str(y.name))
    if isinstance(y, pl.DataFrame):
        frame = y
    elif hasattr(y, "items") and hasattr(y, "columns"):
        frame = pl.DataFrame([label_series(str(name), column) for name, column in y.items()])
    else:
        values = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
        if values.ndim not in (1, 2):
            raise InputError(f"Expected a label or a number for each row, got shape {values.shape}.")
        columns = values.T if values.ndim == 2 else [values]
        usual = ["target"] if len(columns) == 1 else [f"label_{k + 1}" for k in range(len(columns))]
        frame = pl.DataFrame([label_series(name, column) for name, column in zip(usual, columns, strict=True)])
    if names is None:
        return frame
    if len(names) != frame.width:
        raise InputError(f"The model has {len(names)} target column(s), but y has {frame.width}.")
    if set(names) == set(frame.columns):
        return frame.select(frame[name] for name in names)
    return frame.rename(dict(zip(frame.columns, names, strict=True)))


def label_series(name: str, values: Any) -> pl.Series:
    """`as_frame` would turn integers and booleans into text, where pandas holds them as objects or with gaps."""
    if values.dtype.kind in "mM" or (isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"):
        return _as_series(values).rename(name)
    gaps = values.isna() if hasattr(values, "isna") else [cell is None or str(cell) in _GAPS for cell in values]
    return pl.Series(
        name, [None if gap else cell for cell, gap in zip(values.tolist(), gaps, strict=True)], strict=False
    )


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Use LIBSVM text or a sparse matrix."
        )


def positional_name(position: int) -> str:
    return f"column_{position + 1}"


def plain_name(name: str) -> str:
    """polars takes * and ^...$ for patterns. A space after them stops that, and they still match by `name_key`."""
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def name_key(name: str) -> str:
    """Names that differ only in case, spacing or the width of their characters are the same name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def matched_names(wanted: Iterable[str], present: Sequence[str]) -> dict[str, str]:
    """Each wanted name that has one counterpart in `present`, with that counterpart."""
    exact = set(present)
    matches = {name: name for name in wanted}
    by_key: dict[str, list[str]] = {}
    for name in exact - matches.keys():
        by_key.setdefault(name_key(name), []).append(name)
    for name in [name for name in matches if name not in exact]:
        alike = by_key.pop(name_key(name), [])
        if len(alike) == 1:
            matches[name] = alike[0]
        else:
            del matches[name]
    return matches


def find_column(names: Sequence[str], wanted: str | int) -> str:
    """The column with this name or, failing that, at this position from 1."""
    wanted = str(wanted)
    if match := matched_names([wanted], names):
        return match[wanted]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"There is no column {wanted!r}. {suggestion(wanted, names) or columns_listed(names)}")


def find_columns(names: Sequence[str], wanted: Iterable[Any]) -> list[str]:
    """Each of `wanted` is a name, a position, a range such as 3-7, or several of those with commas between."""
    found: list[str] = []
    for part in (part for text in wanted for part in ([text] if text in names else str(text).split(","))):
        ends = None if part in names else re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", part)
        is_range = ends and 1 <= int(ends[1]) <= int(ends[2]) <= len(names)
        found += names[int(ends[1]) - 1 : int(ends[2])] if ends and is_range else [find_column(names, part)]
    return list(dict.fromkeys(found))


def suggestion(wanted: str, names: Sequence[str]) -> str:
    """A question that offers the names most like `wanted`, or nothing."""
    key, name_of = name_key(wanted), {name_key(name): name for name in names}
    alike = [] if key.isdecimal() else get_close_matches(key, name_of, n=1, cutoff=0.75)
    if len(key) >= 3 and not alike:
        alike = [other for other in name_of if key in other][:3]
    return f"Did you mean {' or '.join(listed([name_of[other]]) for other in alike)}?" if alike else ""


def columns_listed(names: Sequence[str]) -> str:
    """A sentence with the first and last names, since the target is usually at one end."""
    if len(names) > 2 * _NAMES_AT_EACH_END:
        shown = f"{listed(names[:_NAMES_AT_EACH_END])}, ..., {listed(names[-_NAMES_AT_EACH_END:])}"
    else:
        shown = ", ".join(listed([name]) for name in names)
    return f"The only column is {shown}." if len(names) == 1 else f"The {len(names):,} columns are {shown}."
