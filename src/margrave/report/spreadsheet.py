"""CSV whose text a spreadsheet will not run as a formula."""

from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from margrave.report.terminal_text import printable

_FORMULA = r"^(?:\s*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER = r"^\s*[+-]?(?:\d[\d.,]*|\.\d+)(?:[eE][+-]?\d+)?%?\s*$"


def write_csv(frames: Iterable[pl.DataFrame], stream: BinaryIO, separator: str = ",") -> None:
    """The frames under one header. Text that starts like a formula gets an apostrophe in front."""
    to_terminal = stream.isatty()
    for number, frame in enumerate(frames):
        header = pl.DataFrame([pl.Series(str(k), [name]) for k, name in enumerate(frame.columns)])
        for part in [header, frame] if number == 0 else [frame]:
            cells = pl.DataFrame([_as_text_only(column, to_terminal) for column in part])
            # Writing the bytes here, not in polars, lets a full disk or a closed pipe raise its usual error.
            stream.write(cells.write_csv(include_header=False, separator=separator).encode())


def _as_text_only(column: pl.Series, to_terminal: bool) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time):
        return column
    if column.dtype != pl.String:
        column = pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    if to_terminal:
        column = column.map_elements(printable, pl.String)
    risky = column.str.contains(_FORMULA)
    if not risky.any():
        return column
    return ("'" + column).zip_with(risky & ~column.str.contains(_NUMBER), column).rename(column.name)
