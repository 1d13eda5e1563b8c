"""Where a table starts among the first rows of a file, and what its columns are called."""

import re
from collections import Counter

from margrave.errors import InputError
from margrave.tables.columns.frames import check_width, matched_names, name_key, plain_name, positional_name
from margrave.tables.reading.evidence import VALUE, Columns, is_units_row
from margrave.tables.reading.layout import Heading, Request, Row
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
    candidates = filled[: 1 if options.skip_rows is not None else _MOST_TITLE_ROWS]
    likeliest, has_header = _find_start(rows, filled, candidates, request)
    named = _named_row(rows, candidates, likeliest, request) if options.header is not False else None
    second_header = has_header and named == likeliest - 1
    start, has_header = (likeliest, has_header) if named is None else (named, True)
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
    has_units = bool(body) and (second_header or is_units_row(body[0], columns) or columns.renamed_by(body[0]))
    if has_units:
        notes.add(f"Skipped 1 row of units or names below the header: {', '.join(filter(None, body[0]))[:60]!r}.")
    return Heading(names, header, start + 1 + has_units)


def _named_row(rows: list[Row], candidates: list[int], likeliest: int, request: Request) -> int | None:
    """The row that holds the target's name, or in a file to score, most of the names from training."""
    keys = set(map(name_key, request.targets or request.needed))
    stems = {"unnamed", *keys}  # of the names that were made up for empty or repeated ones
    keys = {key for key in keys if not (key[-1:].isdigit() and key.rpartition("_")[0] in stems)}
    matches = {position: keys.intersection(map(name_key, rows[position])) for position in candidates if keys}
    best = max(matches, key=lambda row: (len(matches[row]), bool(request.targets) and row == likeliest), default=None)
    if best is None or 2 * len(matches[best]) <= len(keys):
        return None
    # A row of data may hold the name too, if a class was given for a column. It then recurs.
    recurs = request.targets and any(matches[row] and rows[row] != rows[best] for row in matches if row > best + 1)
    return None if recurs else best


def _find_start(rows: list[Row], filled: list[int], candidates: list[int], request: Request) -> tuple[int, bool]:
    """The table's first row, and whether it is a header, by looks alone."""
    body = [rows[position] for position in filled]
    columns = Columns(body[min(len(body) // 2, _MOST_TITLE_ROWS) :] if len(body) > 1 else [])
    usual = sorted(sum(map(bool, row)) for row in body[len(body) // 2 :])[len(body) // 4]
    wide = [position for position in candidates if _is_wide(rows[position], usual)] or candidates[:1]
    start = _header_below(rows, wide, columns) or wide[0]

    data = [rows[position] for position in filled if position > start]
    # Files that were joined end to end repeat their header.
    if any(columns.hold_values) and not any(map(VALUE.fullmatch, rows[start])):
        data = [row for row in data if row != rows[start]]
    vote = Columns(data).vote(rows[start])
    # Where nothing else tells, a file to score is like the training file, unless the row holds a value.
    by_default = request.like is None or (request.like.header and not any(map(VALUE.fullmatch, rows[start])))
    has_header = vote > 0 or (vote == 0 and by_default)
    while not has_header and start > candidates[0]:  # Rows of data with few cells are no titles.
        if len(rows[start - 1]) != len(rows[start]) or columns.vote(rows[start - 1]) >= 0:
            break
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


def _is_wide(row: Row, usual: int) -> bool:
    is_comment = row[0].startswith(("# ", "//")) and len(row) < usual
    unnamed_index = not row[0] and all(row[1:])
    return 2 * (sum(map(bool, row)) + unnamed_index) > usual and not is_comment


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


def names_by_position(rows: list[Row], width: int, request: Request) -> tuple[str, ...]:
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
