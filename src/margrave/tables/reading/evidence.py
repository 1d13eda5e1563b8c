"""Whether a row looks like names, like units, or like the data below it."""

import re
from collections import Counter
from itertools import pairwise, zip_longest

from margrave.tables.columns.cells import MISSING_VALUES
from margrave.tables.reading.layout import Row

_VOTING_COLUMNS = 200
_ROWS_TO_KNOW_LEVELS = 8
_LONGEST_USUAL_NAME = 60
VALUE = re.compile(r"[\s(+−$€£¥￥-]*[.,]?\d[\d\s.,:/'’+−eETZ年月日-]*[%)$€元]?(?: ?[AP]M)?|(?i:[+-]?inf(?:inity)?)")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_UNIT = re.compile(r"-?|[(\[（].*[)\]）]|[^\d#?]{1,12}[23]?")
_USUAL_NAMES = frozenset(["class", "id", "label", "message", "name", "target", "text"])
_MISSING = frozenset(MISSING_VALUES)


def are_levels(cells: int, distinct: int) -> bool:
    """Whether a column's cells repeat so much that a new one is unlikely to belong among them."""
    return cells >= _ROWS_TO_KNOW_LEVELS and 4 * distinct <= cells


def _is_blank(cell: str) -> bool:
    return cell.lower() in _MISSING or (cell[0] == "#" and bool(_SPREADSHEET_ERROR.fullmatch(cell)))


class Columns:
    """What some rows of data say about each column."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = [row[:_VOTING_COLUMNS] for row in rows]
        self.cells = [
            Counter(cell.lower() for cell in column if not _is_blank(cell))
            for column in zip_longest(*self.rows, fillvalue="")
        ]
        self.hold_values = [
            2 * sum(count for cell, count in seen.items() if VALUE.fullmatch(cell.upper())) > seen.total()
            for seen in self.cells
        ]

    def vote(self, row: Row) -> int:
        """Positive if the row looks like names, negative if it looks like more data."""
        row = row[:_VOTING_COLUMNS]
        if not self.rows:
            return -sum(bool(VALUE.fullmatch(cell)) for cell in row)
        numbered = _numbers_columns(row) and 10 * sum(map(_numbers_columns, self.rows)) <= len(self.rows)
        vote = 0
        for cell, seen, holds_values in zip(row, self.cells, self.hold_values, strict=False):
            if _is_blank(cell):
                continue
            if VALUE.fullmatch(cell):
                vote += 1 if numbered else -holds_values
            elif cell.lower() in seen:
                vote -= 1
            elif cell.lower() in _USUAL_NAMES:
                vote += 2
            elif len(cell) > _LONGEST_USUAL_NAME and not holds_values and 2 * len(seen) >= seen.total():
                vote -= 2
            else:
                vote += holds_values or are_levels(seen.total(), len(seen))
        return vote

    def all_named_by(self, row: Row) -> bool:
        cells = [cell for cell, holds_values in zip(row, self.hold_values, strict=False) if holds_values]
        return bool(cells) and self.vote(row) > 0 and not any(VALUE.fullmatch(c) or _is_blank(c) for c in cells)

    def renamed_by(self, row: Row) -> bool:
        """Whether the row is a second header, such as the same names in another language."""
        all_new = all(cell and cell.lower() not in seen for cell, seen in zip(row, self.cells, strict=False))
        return all_new and len(set(row)) == len(row) > 1 and self.all_named_by(row) and self.vote(row) > 1


def _numbers_columns(row: Row) -> bool:
    """Whether the numbers in a row could be names: 0, 1, 2 from pandas, years, or the wavelengths of a spectrum."""
    numbers = [float(cell) for cell in row if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", cell)]
    steps = [second - first for first, second in pairwise(numbers)]
    if len(steps) >= 9:
        return min(steps) > 0
    return set(steps) == {1} and (numbers[0] > 1900 or (numbers[0] <= 1 and len(steps) >= 2))


def is_units_row(row: Row, columns: Columns) -> bool:
    pairs = list(zip(row, columns.hold_values, strict=False))
    units = [cell for cell, holds_values in pairs if holds_values]
    others = [cell for cell, holds_values in pairs if not holds_values]
    return (
        any(cell == "-" or not _is_blank(cell) for cell in units)
        and all(map(_UNIT.fullmatch, units))
        and all(not cell.strip("-:") or cell.startswith(("(", "[", "（")) for cell in others)
    )
