"""SQL that reads one cell as `predict` does. A cell that only `predict` could read stops the query."""

import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from margrave.formats.level_spellings import SPACES, characters_for, plain_forms
from margrave.formats.operations import level_cases
from margrave.formats.sql_dialects import Dialect, real, replaced
from margrave.tables.columns.cells import FALSE_WORDS, MISSING_LEVELS, TRUE_WORDS
from margrave.tables.columns.column import Column

# Takes the SQL for a value to the SQL for the next form of it.
Step = Callable[[str], str]

_SPREADSHEET_DAY_OF_1970 = 25569
# Full-width, raised and circled digits are numbers to `predict`.
_DIGITS = "0-9０-９²³¹⁰-₉①-⓪㉑-㉟㊱-㊿𝟎-𝟿"
_BEYOND_ASCII = "^ -~"
# SQLite's parser has room for about 25 nested calls.
_REPLACEMENTS_PER_STEP = 12


def reading_steps(dialect: Dialect, column: Column, operation: Any) -> list[Step]:
    """To a number, days since 1970, hours since midnight, or the plain form of a level. NULL is missing."""
    if column.kind == "category":
        return _level_steps(dialect, column, list(level_cases(column, operation)) if operation else [])
    if column.kind == "number":
        return _number_steps(dialect, column)
    return _date_steps(dialect) if column.kind == "date" else _time_steps(dialect)


def _number_steps(dialect: Dialect, column: Column) -> list[Step]:
    def as_text(cell: str) -> str:
        text = dialect.text.format(cell)
        if column.spelling != ",":
            return text
        # With decimal commas, `predict` takes such text for thousands. A comma makes the next step refuse it.
        is_doubtful = f"{dialect.is_text.format(cell)} AND trim(CAST({cell} AS TEXT)) LIKE '%_.___'"
        return f"CASE WHEN {is_doubtful} THEN {text} || ',' ELSE {text} END"

    def read(text: str) -> str:
        # Some databases would read 1_000, or 1e400 as infinity.
        number, largest = dialect.number.format(text), real(sys.float_info.max)
        finite = f"CASE WHEN NOT {dialect.has_any(text, '_')} AND abs({number}) <= {largest} THEN {number} END"
        value = _or_stop(dialect, finite, text, "a plain number")
        padding = " || ".join(dialect.character.format(ord(each)) for each in " \t\n\r")
        word, count = dialect.lower.format(f"trim({text}, {padding})"), None if column.flag else 1
        yes, no = (dialect.is_word(word, words[:count]) for words in (TRUE_WORDS, FALSE_WORDS))
        return f"CASE WHEN {_has_value(dialect, text)} THEN {value} WHEN {yes} THEN 1 WHEN {no} THEN 0 END"

    return [as_text, read]


def _time_steps(dialect: Dialect) -> list[Step]:
    def read(text: str) -> str:
        padded = f"'1970-01-01 ' || CASE WHEN {text} LIKE '_:%' THEN '0' ELSE '' END || {text}"
        is_plain = f"{text} LIKE '%_:__%' AND {text} NOT LIKE '24%' AND ltrim({text}, '0123456789:.') = ''"
        hours = f"CASE WHEN {is_plain} THEN {dialect.seconds.format(f'({padded})')} / 3600 END"
        return f"CASE WHEN {_has_value(dialect, text)} THEN {_or_stop(dialect, hours, text, 'a 24-hour time')} END"

    return [dialect.text.format, read]


def _date_steps(dialect: Dialect) -> list[Step]:
    def digits(text: str, count: int) -> str:
        return f"length({text}) = {count} AND ltrim({text}, '0123456789') = ''"

    def with_hyphens(text: str) -> str:
        parts = f"substr({text}, 1, 4) || '-' || substr({text}, 5, 2) || '-' || substr({text}, 7, 2)"
        is_date = f"{digits(text, 8)} AND substr({text}, 1, 2) IN ('19', '20')"
        return f"CASE WHEN {is_date} THEN {parts} ELSE {text} END"

    def read(text: str) -> str:
        # Some databases would read the hour 24, or the name of a zone.
        is_plain = f"{text} NOT LIKE '____-__-___24%' AND ltrim({text}, '0123456789-+:. TZtz') IN ('', 'UTC')"
        iso = f"WHEN {text} LIKE '____-__-__%' AND {is_plain} THEN {dialect.seconds.format(text)} / 86400"
        is_count = f"{digits(text, 5)} AND substr({text}, 1, 1) NOT IN ('0', '8', '9')"
        counted = f"WHEN {is_count} THEN {dialect.number.format(text)} - {_SPREADSHEET_DAY_OF_1970}"
        days = f"CASE {iso} {counted} END"
        return f"CASE WHEN {_has_value(dialect, text)} THEN {_or_stop(dialect, days, text, 'an ISO date')} END"

    return [dialect.text.format, with_hyphens, read]


def calendar_part(dialect: Dialect, part: str, days: str) -> str:
    hours = f"floor(round({days} * 86400) / 3600)"
    day = f"floor({hours} / 24)"
    return {
        "month": dialect.month.format(day),
        "weekday": f"({day} + 4 - 7 * floor(({day} + 3) / 7))",
        "hour": f"({hours} - 24 * {day})",
    }[part]


def _level_steps(dialect: Dialect, column: Column, keys: list[str]) -> list[Step]:
    """To the plain form of a level, or NULL for a missing cell."""
    marker = dialect.character.format(1)
    single_spaces = [("' '", f"' ' || {marker}"), (f"{marker} || ' '", "''"), (marker, "''")]
    others = SPACES.replace(" ", "")
    groups = [others[start : start + _REPLACEMENTS_PER_STEP] for start in range(0, len(others), _REPLACEMENTS_PER_STEP)]

    has_numbers = not (column.exact or column.cased) and any(re.fullmatch(r"-?[0-9.]+", key) for key in keys)

    def unless_missing(text: str) -> str:
        is_missing = dialect.is_word(dialect.lower.format(text), MISSING_LEVELS)
        return f"CASE WHEN NOT ({is_missing}) THEN {_without_zero_fraction(text)} END"

    def merged(key: str) -> str:
        """As `Column.keys`."""
        flags = (TRUE_WORDS, FALSE_WORDS) if column.flag else ()
        branches = [f"WHEN {dialect.is_word(key, words)} THEN '{words[0]}'" for words in flags]
        if missing := [dialect.string(form) for each in column.missing for form in plain_forms(each, column.cased)]:
            branches.append(f"WHEN {dialect.is_in.format(key, ', '.join(missing))} THEN NULL")
        return f"CASE {' '.join(branches)} ELSE {key} END" if branches else key

    return [
        "CAST({} AS TEXT)".format,
        *(partial(_as_spaces, dialect, group) for group in groups),
        lambda text: f"trim({replaced(text, single_spaces)})",
        unless_missing,
        *[partial(_plain_form, dialect, column.exact, [*keys, "0", "."] if has_numbers else keys)] * (not column.cased),
        *[_without_first_zeros, _without_last_zeros] * has_numbers,
        merged,
    ]


def _as_spaces(dialect: Dialect, characters: str, text: str) -> str:
    spaced = dialect.with_spaces(text, characters)
    return f"CASE WHEN {dialect.has_any(text, _BEYOND_ASCII)} THEN {spaced} ELSE {text} END"


def _plain_form(dialect: Dialect, exact: bool, keys: list[str], text: str) -> str:
    """`lower` can be relied on only for ASCII. Other text is rewritten, as far as these levels need."""
    characters = characters_for((form for key in keys for form in plain_forms(key)), exact)
    branches = "".join(
        f" WHEN {dialect.letter_is_in(others)} THEN {dialect.string(piece)}" for piece, others in characters.items()
    )
    rewritten = dialect.each_letter.format(text, f"CASE{branches} ELSE letter END") if branches else text
    is_unusual = dialect.has_any(text, _BEYOND_ASCII)
    return f"CASE WHEN {is_unusual} THEN {rewritten} ELSE {dialect.lower.format(text)} END"


def _has_value(dialect: Dialect, text: str) -> str:
    """False for words such as NA, for infinity, and for a spreadsheet's errors."""
    return f"{dialect.has_any(text, _DIGITS)} AND {text} NOT LIKE '#%'"


def _or_stop(dialect: Dialect, value: str, text: str, expected: str) -> str:
    complaint = f"'not {expected}: ' || {text}"
    return f"coalesce({value}, {dialect.stop.format(complaint)})"


def _without_zero_fraction(key: str) -> str:
    unsigned = _unsigned(key)
    rest = f"ltrim({unsigned}, '0123456789')"
    is_whole = f"{rest} <> {unsigned} AND {rest} <> '.' AND rtrim({rest}, '0') = '.'"
    return f"CASE WHEN {is_whole} THEN rtrim(rtrim({key}, '0'), '.') ELSE {key} END"


def _is_decimal(unsigned: str) -> str:
    rest = f"ltrim({unsigned}, '0123456789')"
    return f"{rest} <> {unsigned} AND ({rest} = '' OR ({rest} LIKE '._%' AND rtrim({rest}, '0123456789') = '.'))"


def _without_first_zeros(key: str) -> str:
    rest = f"ltrim({key}, '0')"
    whole = f"CASE WHEN {rest} = '' OR {rest} LIKE '.%' THEN '0' ELSE '' END"
    return f"CASE WHEN {key} LIKE '0%' AND {_is_decimal(key)} THEN {whole} || {rest} ELSE {key} END"


def _without_last_zeros(key: str) -> str:
    is_fraction = f"{key} LIKE '%.%' AND {_is_decimal(_unsigned(key))}"
    return f"CASE WHEN {is_fraction} THEN rtrim(rtrim({key}, '0'), '.') ELSE {key} END"


def _unsigned(key: str) -> str:
    return f"substr({key}, CASE WHEN {key} LIKE '-%' THEN 2 ELSE 1 END)"
