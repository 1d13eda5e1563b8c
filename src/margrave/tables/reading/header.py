"""Where a table starts among the first rows of a file, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from margrave.errors import InputError
from margrave.tables.columns.cells import MISSING_VALUES
from margrave.tables.columns.frames import check_width, matched_names, name_key, plain_name, positional_name
from margrave.tables.reading.layout import Request
from margrave.wording import counted

Row: TypeAlias = list[str]  # stripped cells; "" where empty

HEAD_ROWS = 200
_MOST_TITLE_ROWS = 40
_VOTING_COLUMNS = 200
_MOST_DETAILS_LIKE_DATA = 3
_ROWS_TO_KNOW_LEVELS = 8
_LONGEST_USUAL_NAME = 60
_VALUE = re.compile(r"[\s(+−$€£¥￥-]*[.,]?\d[\d\s.,:/'’+−eETZ年月日-]*[%)$€元]?(?: ?[AP]M)?|(?i:[+-]?inf(?:inity)?)")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_UNIT = re.compile(r"-?|[(\[（].*[)\]）]|[^\d#?]{1,12}[23]?")
_PROSE = re.compile(r"\w \w|^\d{4}|[^\x00-\x7f]{4}")
_USUAL_NAMES = frozenset(["class", "id", "label", "message", "name", "target", "text"])
_MISSING = frozenset(MISSING_VALUES)


@dataclass(frozen=True)
class Heading:
    names: tuple[str, ...]
    header: Row | None  # as written
    first_row: int  # of the data


def find_heading(rows: list[Row], request: Request) -> Heading:
    options, notes = request.options, request.notes
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{request.name} is empty.")
    check_width(max(map(len, rows)))
    start, has_header = _find_start(rows, filled, request)
    has_header = has_header if options.header is None else options.header
    if titles := [rows[position] for position in filled if position < start]:
        first = next(cell for cell in titles[0] if cell)
        notes.add(f"Skipped {counted(len(titles), 'row')} above the table, starting with {first[:40]!r}.")
    if not has_header:
        width = Counter(len(rows[position]) for position in filled if position >= start).most_common(1)[0][0]
        names = _names_by_position(rows[start:], width, request)
        notes.add(f"No header row: the columns are {'taken in training order' if request.like else 'numbered'}.")
        return Heading(names, None, start)

    header, body = rows[start], rows[start + 1 :]
    names = own_names(header, request)
    if request.like and not request.like.header and not matched_names(request.needed, names):
        names = _names_by_position([header], len(header), request)
    has_units = bool(body) and (_is_units_row(body[0], body[1:]) or _Columns(body[1:]).renamed_by(body[0]))
    if has_units:
        notes.add(f"Skipped 1 row of units or names below the header: {', '.join(filter(None, body[0]))[:60]!r}.")
    return Heading(names, header, start + 1 + has_units)


def own_names(header: Row, request: Request) -> tuple[str, ...]:
    """Every column gets a name of its own, spelled as in training if it was there."""
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, cell in enumerate(header):
        name = first_choice = plain_name(" ".join(cell.split())) or unnamed(position)
        while name in names:
            copies[first_choice] += 1
            name = f"{first_choice}_{copies[first_choice] + 1}"
        if name != first_choice:
            request.notes.count("Added a number to {} repeated column name(s).", 1)
        names[name] = None
    known = matched_names(request.like.names, list(names)) if request.like else {}
    in_training = {here: there for there, here in known.items()}
    return tuple(in_training.get(name, name) for name in names)


def unnamed(position: int) -> str:
    return f"unnamed_{position + 1}"


def _names_by_position(rows: list[Row], width: int, request: Request) -> tuple[str, ...]:
    if request.like is None:
        return tuple(map(positional_name, range(width)))
    used = max(position + 1 for row in rows for position, cell in enumerate(row) if cell)
    for names in (request.like.names, request.needed):
        if used <= len(names) <= width or len(names) == width:
            return (*names, *map(unnamed, range(len(names), width)))
    without = f", or {len(request.needed):,} without the target" if request.needed != request.like.names else ""
    raise InputError(
        f"{request.name} has {counted(width, 'column')} and no header that matches the model's. "
        f"The training file had {len(request.like.names):,}{without}."
    )


def _find_start(rows: list[Row], filled: list[int], request: Request) -> tuple[int, bool]:
    """The table's first row, and whether it is a header."""
    candidates = filled[: 1 if request.options.skip_rows is not None else _MOST_TITLE_ROWS]
    if request.like and request.options.header is not False:
        keys = {name_key(name) for name in request.needed}
        matches = [len(keys.intersection(map(name_key, rows[position]))) for position in candidates]
        if 2 * max(matches) > len(keys):
            return candidates[matches.index(max(matches))], True

    body = [rows[position] for position in filled]
    columns = _Columns(body[min(len(body) // 2, _MOST_TITLE_ROWS) :] if len(body) > 1 else [])
    usual = sorted(map(_cells_filled, body[len(body) // 2 :]))[len(body) // 4]
    wide = [position for position in candidates if _is_wide(rows[position], usual)] or candidates[:1]
    start = _header_below(rows, wide, columns) or wide[0]

    data = [rows[position] for position in filled if position > start]
    # Files that were joined end to end repeat their header.
    if any(columns.hold_values) and not any(map(_VALUE.fullmatch, rows[start])):
        data = [row for row in data if row != rows[start]]
    vote = _Columns(data).vote(rows[start])
    has_header = vote >= 0 if request.like is None else vote > 0 or (vote == 0 and _may_be_header(rows[start], request))
    while not has_header and start > candidates[0] and _is_sparse_data(rows[start - 1], len(rows[start]), columns):
        start -= 1
    return start, has_header


def _header_below(rows: list[Row], wide: list[int], columns: "_Columns") -> int | None:
    """Details of an export, or names of groups of columns, may be nearly as wide as the table.

    The header below them then has more names than they have, or follows an empty row.
    """
    most_names, rows_like_data = 0, 0
    for position in wide:
        row = rows[position]
        names = len(set(filter(None, row)))
        set_apart = not any(rows[position - 1]) and columns.vote(row) > 1 and row != rows[wide[0]]
        if names == most_names and position == wide[1] and _is_title_of(rows[wide[0]], row, columns):
            return position
        if most_names and (set_apart or (names > most_names and columns.all_named_by(row))):
            return position
        most_names, rows_like_data = max(most_names, names), rows_like_data + (columns.vote(row) < 0)
        if rows_like_data > _MOST_DETAILS_LIKE_DATA:
            break
    return None


def _is_title_of(title: Row, header: Row, columns: "_Columns") -> bool:
    """A comma or two can make a title as wide as a narrow table. It is then prose, above a row of nothing but names."""
    is_prose = len(title) <= 3 and any(_PROSE.search(cell) for cell in title)
    are_names = columns.all_named_by(header) or columns.vote(header) >= len(header)
    return is_prose and are_names and not _is_units_row(header, columns.rows)


def _may_be_header(row: Row, request: Request) -> bool:
    """Where nothing else tells: whether training had one, unless the row has a value as well."""
    return bool(request.like and request.like.header and not any(map(_VALUE.fullmatch, row)))


def _is_sparse_data(row: Row, width: int, columns: "_Columns") -> bool:
    return len(row) == width and columns.vote(row) < 0


def _cells_filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_wide(row: Row, usual: int) -> bool:
    is_comment = row[0].startswith(("# ", "//")) and len(row) < usual
    unnamed_index = not row[0] and all(row[1:])
    return 2 * (_cells_filled(row) + unnamed_index) > usual and not is_comment


def _is_blank(cell: str) -> bool:
    return cell.lower() in _MISSING or bool(_SPREADSHEET_ERROR.fullmatch(cell))


class _Columns:
    """What some rows of data say about each column."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = [row[:_VOTING_COLUMNS] for row in rows]
        self.cells: list[Counter[str]] = [Counter() for _ in range(max(map(len, self.rows), default=0))]
        for row in self.rows:
            for seen, cell in zip(self.cells, row, strict=False):
                if not _is_blank(cell):
                    seen[cell.lower()] += 1
        self.hold_values = [
            2 * sum(count for cell, count in seen.items() if _VALUE.fullmatch(cell.upper())) > seen.total()
            for seen in self.cells
        ]

    def vote(self, row: Row) -> int:
        """Positive if the row looks like names, negative if it looks like more data."""
        row = row[:_VOTING_COLUMNS]
        if not self.rows:
            return -sum(bool(_VALUE.fullmatch(cell)) for cell in row)
        numbered = _numbers_columns(row) and 10 * sum(map(_numbers_columns, self.rows)) <= len(self.rows)
        vote = 0
        for cell, seen, holds_values in zip(row, self.cells, self.hold_values, strict=False):
            if _is_blank(cell):
                continue
            if _VALUE.fullmatch(cell):
                vote += 1 if numbered else -holds_values
            elif cell.lower() in seen:
                vote -= 1
            elif cell.lower() in _USUAL_NAMES:
                vote += 2
            elif len(cell) > _LONGEST_USUAL_NAME and not holds_values and 2 * len(seen) >= seen.total():
                vote -= 2
            else:
                vote += holds_values or (seen.total() >= _ROWS_TO_KNOW_LEVELS and 4 * len(seen) <= seen.total())
        return vote

    def all_named_by(self, row: Row) -> bool:
        cells = [cell for cell, holds_values in zip(row, self.hold_values, strict=False) if holds_values]
        return bool(cells) and self.vote(row) > 0 and not any(_VALUE.fullmatch(c) or _is_blank(c) for c in cells)

    def renamed_by(self, row: Row) -> bool:
        """Whether the row is a second header, such as the same names in another language."""
        all_new = all(cell and cell.lower() not in seen for cell, seen in zip(row, self.cells, strict=False))
        return all_new and len(set(row)) == len(row) > 2 and self.all_named_by(row) and self.vote(row) > 1


def _numbers_columns(row: Row) -> bool:
    """Whether the numbers in a row could be names: 0, 1, 2 from pandas, years, or the wavelengths of a spectrum."""
    numbers = [float(cell) for cell in row if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", cell)]
    steps = [second - first for first, second in pairwise(numbers)]
    if len(steps) >= 9:
        return min(steps) > 0
    return set(steps) == {1} and (numbers[0] > 1900 or (numbers[0] <= 1 and len(steps) >= 2))


def _is_units_row(row: Row, data: list[Row]) -> bool:
    columns = _Columns(data)
    pairs = list(zip(row, columns.hold_values, strict=False))
    units = [cell for cell, holds_values in pairs if holds_values]
    others = [cell for cell, holds_values in pairs if not holds_values]
    return (
        any(cell == "-" or not _is_blank(cell) for cell in units)
        and all(map(_UNIT.fullmatch, units))
        and all(not cell.strip("-:") or cell.startswith(("(", "[", "（")) for cell in others)
    )
