"""What goes into reading a file, and what comes out."""

from collections import Counter
from dataclasses import dataclass, field
from typing import SupportsInt

import polars as pl

from margrave.errors import InputError

type Row = list[str]  # stripped cells; "" where empty


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the file unless it is given."""

    separator: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    sheet: str | None = None  # a name, or a position from 1
    quotes: bool | None = None
    decimal: str | None = None
    dates: str | None = None
    first_index: int | None = None  # of LIBSVM text

    def __post_init__(self) -> None:
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator or "", self.separator)
        object.__setattr__(self, "separator", separator)
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
            raise InputError(f"--separator takes one ASCII character, 'tab' or 'space', not {separator!r}.")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError("--skip-rows cannot be negative.")
        for option, allowed in {"decimal": (".", ","), "dates": ("dmy", "mdy"), "first_index": (0, 1)}.items():
            if (given := getattr(self, option)) not in (None, *allowed):
                raise InputError(f"--{option.replace('_', '-')} takes {allowed[0]!r} or {allowed[1]!r}, not {given!r}.")


@dataclass(frozen=True)
class Heading:
    names: tuple[str, ...]
    header: Row | None  # as written
    first_row: int  # of the data


@dataclass(frozen=True)
class Layout:
    """How a file was read. A model keeps its training file's, to settle what a file to score leaves open."""

    names: tuple[str, ...]
    header: bool = True
    separator: str | None = None  # None unless the file is text
    quantities: tuple[str, ...] = ()  # the columns of numbers, which stay so where some values have labels


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame  # the cells as the file has them
    layout: Layout
    notes: tuple[str, ...]


@dataclass
class Notes:
    """Everything that was assumed, skipped or changed so far. In a counted note, {} stands for the count."""

    plain: dict[str, None] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, note: str) -> None:
        self.plain[note] = None

    def count(self, note: str, count: SupportsInt) -> None:
        if int(count):
            self.counts[note] += int(count)

    def lines(self) -> tuple[str, ...]:
        counted = (
            note.replace("{}", f"{count:,}", 1).replace("(s)", "" if count == 1 else "s", 1)
            for note, count in self.counts.items()
        )
        return (*self.plain, *counted)


@dataclass(frozen=True)
class Request:
    """One reading of one file."""

    name: str  # of the file, for messages
    options: ReadOptions
    like: Layout | None
    optional: tuple[str, ...]  # the columns of `like` that the file may lack
    targets: tuple[str, ...] = ()  # names that the header of a training file is known to hold
    notes: Notes = field(default_factory=Notes)

    @property
    def needed(self) -> tuple[str, ...]:
        return tuple(name for name in self.like.names if name not in self.optional) if self.like else ()
