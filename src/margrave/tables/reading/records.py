"""Lines of text as well-formed CSV records, whatever stray quotes they have.

A field is quoted only if it opens with a quote and its closing quote ends it. Any other quote is just a character,
so one unpaired quote cannot swallow the rows after it.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from margrave.tables.reading.evidence import are_levels

WRAPPED = r'^"(?:[^"]|"")*"$'
_LONGEST_OPEN_FIELD = 1 << 20
_LINES_EACH_SIDE = 50
_MOST_CELLS_COMPARED = 200
_OPEN_FIELD = re.compile(r' *"(?:[^"]|"")*+\Z')
_NUMBER = re.compile(r"\s*[-+]?[0-9]+([.,][0-9]+)?\s*")


@dataclass(frozen=True)
class Records:
    frame: pl.DataFrame  # text, and the line on which it starts, from 0
    stray_quotes: int  # rows that have any
    lines: int  # consumed
    rest: str  # a record that the next block will finish


class Dialect:
    def __init__(self, separator: str, quotes: bool = True) -> None:
        self.separator, self.quotes, self._escaped = separator, quotes, f"\\x{ord(separator):02x}"
        pad = "" if separator == " " else " *+"
        self._field = re.compile(rf'{pad}"((?:[^"]|"")*+)"{pad}(?![^{self._escaped}\n])|[^{self._escaped}\n]*')

    def fields(self, record: str) -> list[str]:
        if not self.quotes or '"' not in record:
            return record.split(self.separator)
        return [_content(field) for field in self._matches(record, 0)]

    def field_counts(self, records: pl.Series) -> pl.Series:
        bare = records.str.replace_all(r'"[^"]*"', "") if self.quotes else records
        return bare.str.count_matches(self.separator, literal=True) + 1

    def spare_fields(self, records: pl.Series) -> pl.Series:
        """How many empty fields end each record."""
        ends = records.str.extract(rf'((?:{self._escaped}(?:"")?[ ]*)*)$')
        return ends.str.count_matches(self.separator, literal=True)

    def records(self, text: str, *, final: bool) -> Records:
        """`text` is whole lines, without the last line end."""
        if self.separator == " ":  # A run of spaces counts as one.
            text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
        found = self._records(self._double_quoted(text) if self.quotes and "'" in text else text, final)
        if self.quotes and '"' in text and (unwrapped := self._unwrapped(found.frame["text"])):
            again = self._records(unwrapped, True)
            return replace(found, frame=again.frame, stray_quotes=again.stray_quotes)
        return found

    def _double_quoted(self, text: str) -> str:
        """Single quotes enclose cells where many of them start one, as apostrophes do not."""
        separator, cells = self._escaped, pl.Series(["\n" + text])
        for _ in ("as written", "outside double quotes"):
            starts = cells.str.count_matches(rf"[\n{separator}] *'")[0]
            if not starts or 4 * starts <= min(cells.str.count_matches(mark, literal=True)[0] for mark in "'\n"):
                return text
            cells = cells.str.replace_all('"[^"]*"', "")
        end = rf" *(?![^{separator}\n])"
        cell = rf"""(?<![^{separator}\n]) *(?:"(?:[^"]|"")*+"|'((?>''|\\'|.)*?)'){end}"""
        return re.sub(cell, lambda m: m[0] if m[1] is None else _quoted(re.sub(r"['\\]'", "'", m[1])), text)

    def _unwrapped(self, records: pl.Series) -> str | None:
        """A spreadsheet that took each line for one cell quotes them whole: all, or those that hold quotes."""
        wrapped = records.str.contains(WRAPPED)
        if not wrapped.any():
            return None
        inner = records.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
        widths = self.field_counts(inner.zip_with(wrapped, records))
        usual = widths == widths.mode().max()
        if 2 * (wrapped & usual).sum() <= len(records):
            wrapped &= usual & inner.str.contains('"')
        wrapped &= widths > 1
        return inner.zip_with(wrapped, records).str.join("\n").item() if wrapped.any() else None

    def _records(self, text: str, final: bool) -> Records:
        lines = pl.Series("text", [text]).str.split("\n").explode()
        frame = lines.to_frame().with_row_index("line")
        if not self.quotes or '"' not in text:
            return Records(frame, 0, len(lines), "")
        field = rf'(?:"(?:[^"]|"")*"|[^"{self._escaped}]*)'
        quoted = frame.filter(lines.str.contains('"', literal=True))
        odd = quoted.filter(~pl.col("text").str.contains(f"^{field}(?:{self._escaped}{field})*$"))["line"].to_list()
        starts = np.append(0, np.cumsum(lines.str.len_chars().to_numpy() + 1, dtype=np.int64)).tolist() if odd else []
        kept, rewritten, strays, consumed = np.ones(len(lines), bool), {}, 0, len(lines)
        for line in filter(kept.__getitem__, odd):
            fields = self._matches(text, starts[line])
            if not final and any(_is_open(field) for field in fields):
                kept[line:], consumed = False, line
                break
            spanned = text[starts[line] : fields[-1].end()].split("\n")
            if len(spanned) > 1 and self._swallows_rows(fields, spanned, lines, line):
                fields, spanned = self._matches(spanned[0], 0), spanned[:1]
            kept[line + 1 : line + len(spanned)] = False
            strays += any(field[1] is None and '"' in field[0] for field in fields)
            rewritten[line] = self.separator.join(_quoted(_content(field)) for field in fields)
        if rewritten:
            frame = frame.with_columns(lines.clone().scatter(list(rewritten), list(rewritten.values())))
        rest = text[starts[consumed] :] + "\n" if consumed < len(lines) else ""
        return Records(frame.filter(kept), strays, consumed, rest)

    def _swallows_rows(self, fields: list[re.Match[str]], spanned: list[str], lines: pl.Series, first: int) -> bool:
        """Whether a field with line breaks is really two stray quotes on different rows.

        Then each line is as wide as the rows around, and the cells between the quotes look like their columns'.
        """
        width = spanned[0].count(self.separator) + 1
        if width == 1 or any(line.count(self.separator) + 1 != width for line in spanned):
            return False
        around = [*lines[:first].tail(_LINES_EACH_SIDE), *lines[first + len(spanned) :].head(_LINES_EACH_SIDE)]
        rows = (line.split(self.separator) for line in around if '"' not in line)
        columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
        start, field = next((position, field[0]) for position, field in enumerate(fields) if "\n" in field[0])
        between = field.replace("\n", self.separator).split(self.separator)[1:-1][:_MOST_CELLS_COMPARED]
        return bool(columns) and sum(_fit(cell, columns[k % width]) for k, cell in enumerate(between, start + 1)) > 0

    def _matches(self, text: str, position: int) -> list[re.Match[str]]:
        fields = []
        while field := self._field.match(text, position):
            fields.append(field)
            if not text.startswith(self.separator, field.end()):
                break
            position = field.end() + 1
        return fields


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _content(field: re.Match[str]) -> str:
    return field[0] if field[1] is None else field[1].replace('""', '"')


def _is_open(field: re.Match[str]) -> bool:
    text = field.string
    return len(text) - field.start() < _LONGEST_OPEN_FIELD and bool(_OPEN_FIELD.match(text, field.start()))


def _fit(cell: str, column: tuple[str, ...]) -> int:
    """1 if the cell is like those of the column, -1 if it is unlike them, and 0 if nothing tells."""
    if cell in column:
        return bool(cell)
    if are_levels(len(column), len(set(column))):
        return -1
    if 2 * sum(bool(_NUMBER.fullmatch(other)) for other in column) >= len(column):
        return 1 if _NUMBER.fullmatch(cell) else -1
    return 0
