"""SQL that reads one cell as `predict` does. A cell that only `predict` could read stops the query."""

from collections.abc import Callable, Iterable
from functools import partial

from margrave.formats.level_spellings import SPACES, characters_for, plain_forms
from margrave.formats.operations import Lookup
from margrave.formats.sql_dialects import Dialect
from margrave.tables.columns.cells import MISSING_LEVELS

# Takes the SQL for a value to the SQL for the next form of it.
Step = Callable[[str], str]

_SPREADSHEET_DAY_OF_1970 = 25569
# Full-width, raised and circled digits are numbers to `predict`.
_DIGITS = "0-9０-９²³¹⁰-₉①-⓪㉑-㉟㊱-㊿𝟎-𝟿"
_BEYOND_ASCII = "^ -~"
# SQLite's parser has room for about 25 nested calls.
_REPLACEMENTS_PER_STEP = 12


def number_steps(dialect: Dialect) -> list[Step]:
    def read(text: str) -> str:
        value = _or_stop(dialect, dialect.number.format(text), text, "a plain number")
        booleans = f"WHEN {text} = 'true' THEN 1 WHEN {text} = 'false' THEN 0"
        return f"CASE WHEN {_has_value(dialect, text)} THEN {value} {booleans} END"

    return [dialect.text.format, read]


def date_steps(dialect: Dialect) -> list[Step]:
    def digits(text: str, count: int) -> str:
        return f"length({text}) = {count} AND ltrim({text}, '0123456789') = ''"

    def with_hyphens(text: str) -> str:
        parts = f"substr({text}, 1, 4) || '-' || substr({text}, 5, 2) || '-' || substr({text}, 7, 2)"
        is_date = f"{digits(text, 8)} AND substr({text}, 1, 2) IN ('19', '20')"
        return f"CASE WHEN {is_date} THEN {parts} ELSE {text} END"

    def read(text: str) -> str:
        iso = f"WHEN {text} LIKE '____-__-__%' THEN {dialect.seconds.format(text)} / 86400"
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


def level_steps(dialect: Dialect, lookup: Lookup) -> list[Step]:
    """To the plain form of a level, or NULL for a missing cell."""
    marker, missing = dialect.character.format(1), ", ".join(map(dialect.string, MISSING_LEVELS))
    single_spaces = [("' '", f"' ' || {marker}"), (f"{marker} || ' '", "''"), (marker, "''")]
    others = SPACES.replace(" ", "")
    groups = [others[start : start + _REPLACEMENTS_PER_STEP] for start in range(0, len(others), _REPLACEMENTS_PER_STEP)]

    def unless_missing(text: str) -> str:
        is_missing = dialect.is_in.format(dialect.lower.format(text), missing)
        return f"CASE WHEN NOT ({is_missing}) THEN {_without_zero_fraction(text)} END"

    return [
        "CAST({} AS TEXT)".format,
        *(partial(_as_spaces, dialect, group) for group in groups),
        lambda text: f"trim({_replaced(single_spaces, text)})",
        unless_missing,
        partial(_plain_form, dialect, lookup),
    ]


def level_literals(dialect: Dialect, lookup: Lookup, position: int) -> list[str]:
    """What `level_steps` may give for a level."""
    key = str(lookup.keys[position])
    # SQLite stores booleans as integers.
    as_integer = [str(int(key == "true"))] if set(lookup.keys[:3]) <= {"true", "false"} else []
    return [dialect.string(form) for form in plain_forms(key) + as_integer]


def _as_spaces(dialect: Dialect, characters: str, text: str) -> str:
    spaced = _replaced([(dialect.character.format(ord(each)), "' '") for each in characters], text)
    return f"CASE WHEN {dialect.has_any.format(text, _BEYOND_ASCII)} THEN {spaced} ELSE {text} END"


def _plain_form(dialect: Dialect, lookup: Lookup, text: str) -> str:
    """`lower` can be relied on only for ASCII. Other text is rewritten, as far as these levels need."""
    characters = characters_for(form for key in lookup.keys for form in plain_forms(str(key)))
    branches = "".join(
        f" WHEN {dialect.position.format(dialect.string(others), 'letter')} > 0 THEN {dialect.string(piece)}"
        for piece, others in characters.items()
    )
    rewritten = dialect.each_letter.format(text, f"CASE{branches} ELSE letter END") if branches else text
    is_unusual = dialect.has_any.format(text, _BEYOND_ASCII)
    return f"CASE WHEN {is_unusual} THEN {rewritten} ELSE {dialect.lower.format(text)} END"


def _has_value(dialect: Dialect, text: str) -> str:
    """False for words such as NA, for infinity, and for a spreadsheet's errors."""
    return f"{dialect.has_any.format(text, _DIGITS)} AND {text} NOT LIKE '#%'"


def _or_stop(dialect: Dialect, value: str, text: str, expected: str) -> str:
    complaint = f"'not {expected}: ' || {text}"
    return f"coalesce({value}, {dialect.stop.format(complaint)})"


def _without_zero_fraction(key: str) -> str:
    unsigned = f"substr({key}, CASE WHEN {key} LIKE '-%' THEN 2 ELSE 1 END)"
    rest = f"ltrim({unsigned}, '0123456789')"
    is_whole = f"{rest} <> {unsigned} AND {rest} <> '.' AND rtrim({rest}, '0') = '.'"
    return f"CASE WHEN {is_whole} THEN rtrim(rtrim({key}, '0'), '.') ELSE {key} END"


def _replaced(replacements: Iterable[tuple[str, str]], text: str) -> str:
    for old, new in replacements:
        text = f"replace({text}, {old}, {new})"
    return text
