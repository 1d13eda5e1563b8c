"""Where a table starts among the first rows of a file."""

import re
from collections import Counter

from margrave.errors import InputError
from margrave.tables.columns.frames import check_width, matched_names, name_key
from margrave.tables.reading.evidence import VALUE, Columns, is_units_row
from margrave.tables.reading.layout import Heading, Request, Row
from margrave.tables.reading.names import names_by_position, own_names
from margrave.wording import counted

HEAD_ROWS = 200
_MOST_TITLE_ROWS = 40
_MOST_DETAILS_LIKE_DATA = 3
_PROSE = re.compile(r"\w \w|^\d{4}|[^\x00-\x7f]{4}")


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
        names = names_by_position(rows[start:], width, request)
        notes.add(f"No header row: the columns are {'taken in training order' if request.like else 'numbered'}.")
        return Heading(names, None, start)

    header, body = rows[start], rows[start + 1 :]
    names = own_names(header, request)
    if request.like and not request.like.header and not matched_names(request.needed, names):
        names = names_by_position([header], len(header), request)
    columns = Columns(body[1:])
    has_units = bool(body) and (is_units_row(body[0], columns) or columns.renamed_by(body[0]))
    if has_units:
        notes.add(f"Skipped 1 row of units or names below the header: {', '.join(filter(None, body[0]))[:60]!r}.")
    return Heading(names, header, start + 1 + has_units)


def _find_start(rows: list[Row], filled: list[int], request: Request) -> tuple[int, bool]:
    """The table's first row, and whether it is a header."""
    candidates = filled[: 1 if request.options.skip_rows is not None else _MOST_TITLE_ROWS]
    if request.like and request.options.header is not False:
        keys = {name_key(name) for name in request.needed}
        matches = [len(keys.intersection(map(name_key, rows[position]))) for position in candidates]
        if 2 * max(matches) > len(keys):
            return candidates[matches.index(max(matches))], True

    body = [rows[position] for position in filled]
    columns = Columns(body[min(len(body) // 2, _MOST_TITLE_ROWS) :] if len(body) > 1 else [])
    usual = sorted(map(_cells_filled, body[len(body) // 2 :]))[len(body) // 4]
    wide = [position for position in candidates if _is_wide(rows[position], usual)] or candidates[:1]
    start = _header_below(rows, wide, columns) or wide[0]

    data = [rows[position] for position in filled if position > start]
    # Files that were joined end to end repeat their header.
    if any(columns.hold_values) and not any(map(VALUE.fullmatch, rows[start])):
        data = [row for row in data if row != rows[start]]
    vote = Columns(data).vote(rows[start])
    has_header = vote >= 0 if request.like is None else vote > 0 or (vote == 0 and _may_be_header(rows[start], request))
    while not has_header and start > candidates[0] and _is_sparse_data(rows[start - 1], len(rows[start]), columns):
        start -= 1
    return start, has_header


def _header_below(rows: list[Row], wide: list[int], columns: Columns) -> int | None:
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


def _is_title_of(title: Row, header: Row, columns: Columns) -> bool:
    """A comma or two can make a title as wide as a narrow table. It is then prose, above a row of nothing but names."""
    is_prose = len(title) <= 3 and any(_PROSE.search(cell) for cell in title)
    are_names = columns.all_named_by(header) or columns.vote(header) >= len(header)
    return is_prose and are_names and not is_units_row(header, columns)


def _may_be_header(row: Row, request: Request) -> bool:
    """Where nothing else tells: whether training had one, unless the row has a value as well."""
    return bool(request.like and request.like.header and not any(map(VALUE.fullmatch, row)))


def _is_sparse_data(row: Row, width: int, columns: Columns) -> bool:
    return len(row) == width and columns.vote(row) < 0


def _cells_filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_wide(row: Row, usual: int) -> bool:
    is_comment = row[0].startswith(("# ", "//")) and len(row) < usual
    unnamed_index = not row[0] and all(row[1:])
    return 2 * (_cells_filled(row) + unnamed_index) > usual and not is_comment
