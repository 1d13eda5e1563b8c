"""Lines of text as well-formed CSV records, whatever stray quotes they have.

A field is quoted only if it opens with a quote and its closing quote ends it. Any other quote is just a character,
so one unpaired quote cannot swallow the rows after it.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

_LONGEST_OPEN_FIELD = 1 << 20
_LINES_TO_COMPARE = 200
_OPEN_FIELD = re.compile(r' *"(?:[^"]|"")*+\Z')
_NUMBER = re.compile(r"\s*[-+]?[0-9]+([.,][0-9]+)?\s*")


@dataclass(frozen=True)
class Records:
    frame: pl.DataFrame  # text, and the line on which it starts, from 0
    stray_quotes: int  # rows that have any
    lines: int  # consumed
    rest: str  # a record that the next block will finish


@dataclass(frozen=True)
class Dialect:
    separator: str
    quotes: bool = True

    @cached_property
    def _escaped(self) -> str:
        return f"\\x{ord(self.separator):02x}"

    @cached_property
    def _field(self) -> re.Pattern[str]:
        padding = "" if self.separator == " " else " *+"
        return re.compile(rf'{padding}"((?:[^"]|"")*+)"{padding}(?![^{self._escaped}\n])|[^{self._escaped}\n]*')

    def fields(self, record: str) -> list[str]:
        if not self.quotes or '"' not in record:
            return record.split(self.separator)
        return [_content(field) for field in self._matches(record, 0)]

    def field_counts(self, records: pl.Series) -> pl.Series:
        bare = records.str.replace_all(r'"[^"]*"', "") if self.quotes else records
        return bare.str.count_matches(self.separator, literal=True) + 1

    def records(self, text: str, *, final: bool) -> Records:
        """`text` is whole lines, without the last line end."""
        lines = pl.Series("text", [text]).str.split("\n").explode()
        frame = lines.to_frame().with_row_index("line")
        if not self.quotes or '"' not in text:
            return Records(frame, 0, len(lines), "")
        field = rf'(?:"(?:[^"]|"")*"|[^"{self._escaped}]*)'
        odd = (~lines.str.contains(f"^{field}(?:{self._escaped}{field})*$")).arg_true().to_list()
        starts = np.append(0, np.cumsum(lines.str.len_chars().to_numpy() + 1, dtype=np.int64)).tolist() if odd else []
        examples = _Examples(lines.head(_LINES_TO_COMPARE), self.separator)
        kept, rewritten, strays, consumed = np.ones(len(lines), bool), {}, 0, len(lines)
        for line in odd:
            if not kept[line]:
                continue
            fields = self._matches(text, starts[line])
            if not final and any(_is_open(field) for field in fields):
                kept[line:], consumed = False, line
                break
            spanned = text[starts[line] : fields[-1].end()].split("\n")
            if len(spanned) > 1 and examples.are_rows(spanned):
                fields, spanned = self._matches(spanned[0], 0), spanned[:1]
            kept[line + 1 : line + len(spanned)] = False
            strays += any(field[1] is None and '"' in field[0] for field in fields)
            rewritten[line] = self.separator.join('"' + _content(field).replace('"', '""') + '"' for field in fields)
        if rewritten:
            frame = frame.with_columns(lines.clone().scatter(list(rewritten), list(rewritten.values())))
        rest = text[starts[consumed] :] + "\n" if consumed < len(lines) else ""
        return Records(frame.filter(kept), strays, consumed, rest)

    def _matches(self, text: str, position: int) -> list[re.Match[str]]:
        fields = []
        while field := self._field.match(text, position):
            fields.append(field)
            if not text.startswith(self.separator, field.end()):
                break
            position = field.end() + 1
        return fields


def _content(field: re.Match[str]) -> str:
    return field[0] if field[1] is None else field[1].replace('""', '"')


def _is_open(field: re.Match[str]) -> bool:
    text = field.string
    return len(text) - field.start() < _LONGEST_OPEN_FIELD and bool(_OPEN_FIELD.match(text, field.start()))


class _Examples:
    """Tells two stray quotes on different rows from one quoted field with line breaks, by the rows around them."""

    def __init__(self, lines: pl.Series, separator: str) -> None:
        self._lines, self._separator = lines, separator

    @cached_property
    def _rows(self) -> list[list[str]]:
        return [line.split(self._separator) for line in self._lines if '"' not in line]

    @cached_property
    def _cells(self) -> set[tuple[int, int, str]]:
        return {(len(row), position, _shape(cell)) for row in self._rows for position, cell in enumerate(row) if cell}

    def are_rows(self, lines: list[str]) -> bool:
        """Whether each line alone is as wide as the first, and a later one has a cell that its column has elsewhere."""
        rows = [line.split(self._separator) for line in lines]
        return all(len(row) == len(rows[0]) > 1 for row in rows) and any(map(self._is_familiar, rows[1:]))

    def _is_familiar(self, row: list[str]) -> bool:
        return any((len(row), position, _shape(cell)) in self._cells for position, cell in enumerate(row))


def _shape(cell: str) -> str:
    return "0" if _NUMBER.fullmatch(cell) else cell
