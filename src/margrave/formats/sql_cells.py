"""SQL that reads one cell as `predict` does. A cell that only `predict` could read stops the query."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial

from margrave.errors import InputError
from margrave.formats.operations import FULL_WIDTH, PRINTABLE, Lookup, spellings
from margrave.tables.columns.cells import MISSING_LEVELS

# Takes the SQL for a value to the SQL for the next form of it.
Step = Callable[[str], str]


@dataclass(frozen=True)
class Dialect:
    """Templates for what differs between databases."""

    text: str  # exact for numbers
    has_digit: str
    number: str
    seconds: str  # since 1970, from ISO text, taken as UTC unless it names a zone
    month: str  # from whole days since 1970
    stop: str  # raises an error that shows the text
    narrow: str = "translate({0}, {full_width}, {printable})"
    is_in: str = "{0} IN ({1})"
    lower: str = "lower({0})"
    character: str = "chr({0})"
    least: str = "least"
    greatest: str = "greatest"
    # Keeps the planner from pasting one step's expressions into the next, where they would multiply.
    fence: str = ""
    escapes_backslashes: bool = False

    def string(self, text: str) -> str:
        quoted = _quoted(text, "'")
        # Whether a plain backslash escapes depends on a server setting. In an E string it always does.
        return "E" + quoted.replace("\\", "\\\\") if self.escapes_backslashes and "\\" in text else quoted

    def clipped(self, value: str, low: float, high: float) -> str:
        return f"{self.least}({self.greatest}({value}, {real(low)}), {real(high)})"


_standard_dialect = partial(
    Dialect,
    text="trim(CAST({0} AS TEXT))",
    number="CAST({0} AS DOUBLE PRECISION)",
    stop="CAST({0} AS DOUBLE PRECISION)",
    month="extract(month FROM DATE '1970-01-01' + CAST({0} AS INTEGER))",
    seconds=(
        "CAST(CASE WHEN ltrim(substr({0}, 11), ' T0123456789:.') = '' THEN extract(epoch FROM CAST({0} AS TIMESTAMP)) "
        "ELSE extract(epoch FROM CAST({0} AS TIMESTAMPTZ)) END AS DOUBLE PRECISION)"
    ),
)

DIALECTS = {
    "sqlite": Dialect(
        text="CASE WHEN typeof({0}) = 'real' THEN {0} ELSE trim({0}) END",
        has_digit="{0} GLOB '*[0-9]*'",
        # Left to itself, SQLite would read '1,200' as 1.
        number="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END",
        seconds="round((julianday({0}) - 2440587.5) * 86400000) / 1000",
        month="CAST(strftime('%m', {0} * 86400, 'unixepoch') AS INTEGER)",
        stop="json_extract('[]', {0})",
        narrow=(
            "CASE WHEN {0} GLOB '*[！-～]*' THEN (WITH RECURSIVE walk(done, rest) AS (SELECT '', {0} UNION ALL "
            "SELECT done || char(unicode(rest) - 65248 * (rest GLOB '[！-～]*')), substr(rest, 2) "
            "FROM walk WHERE rest <> '') SELECT done FROM walk WHERE rest = '') ELSE {0} END"
        ),
        character="char({0})",
        least="min",
        greatest="max",
        fence=" LIMIT -1 OFFSET 0",
    ),
    "duckdb": _standard_dialect(
        has_digit="regexp_matches({0}, '[0-9]')",
        # A long IN list would become a join, which shuffles the rows.
        is_in="list_position([{1}], {0}) IS NOT NULL",
    ),
    "postgres": _standard_dialect(
        has_digit="{0} ~ '[0-9]'",
        lower='lower({0} COLLATE "C")',
        fence=" OFFSET 0",
        escapes_backslashes=True,
    ),
}

_SPREADSHEET_DAY_OF_1970 = 25569
_OTHER_SPACES = "\t\n\r\xa0\u2009\u202f\u3000"
# SQLite's parser has room for about 25 nested calls.
_REPLACEMENTS_PER_STEP = 16


def identifier(name: str) -> str:
    return _quoted(name, '"')


def real(value: float) -> str:
    """With an exponent, or DuckDB would take it for a decimal of limited precision."""
    text = repr(float(value))
    return text if "e" in text else text + "e0"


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
        return f"CASE WHEN {digits(text, 8)} THEN {parts} ELSE {text} END"

    def read(text: str) -> str:
        iso = f"WHEN {text} LIKE '____-__-__%' THEN {dialect.seconds.format(text)} / 86400"
        counted = f"WHEN {digits(text, 5)} THEN {dialect.number.format(text)} - {_SPREADSHEET_DAY_OF_1970}"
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
    """To the key of a level, or NULL for a missing cell."""
    keys = [str(key) for key in lookup.keys]
    space, marker = "' '", dialect.character.format(1)
    spaces = [(dialect.character.format(ord(other)), space) for other in _OTHER_SPACES]
    single_spaces = [(space, f"' ' || {marker}"), (f"{marker} || ' '", "''"), (marker, "''")]
    cases = [(dialect.string(capital), dialect.string(small)) for capital, small in _capitals(keys)]
    missing = ", ".join(map(dialect.string, MISSING_LEVELS))
    widths = {"full_width": dialect.string(FULL_WIDTH), "printable": dialect.string(PRINTABLE)}
    return [
        lambda cell: f"trim({_replaced(spaces + single_spaces, f'CAST({cell} AS TEXT)')})",
        *(
            partial(_replaced, cases[start : start + _REPLACEMENTS_PER_STEP])
            for start in range(0, len(cases), _REPLACEMENTS_PER_STEP)
        ),
        dialect.lower.format,
        lambda key: f"CASE WHEN NOT ({dialect.is_in.format(key, missing)}) THEN {_without_zero_fraction(key)} END",
        lambda key: dialect.lower.format(dialect.narrow.format(key, **widths)),
    ]


def level_literals(dialect: Dialect, lookup: Lookup, position: int) -> list[str]:
    """What `level_steps` may give for a level."""
    key = str(lookup.keys[position])
    # SQLite stores booleans as integers.
    as_integer = [str(int(key == "true"))] if set(lookup.keys[:3]) <= {"true", "false"} else []
    return [dialect.string(spelling.replace("ς", "σ")) for spelling in spellings(key) + as_integer]


def _has_value(dialect: Dialect, text: str) -> str:
    """False for words such as NA, for infinity, and for a spreadsheet's errors."""
    return f"{dialect.has_digit.format(text)} AND {text} NOT LIKE '#%'"


def _or_stop(dialect: Dialect, value: str, text: str, expected: str) -> str:
    complaint = f"'not {expected}: ' || {text}"
    return f"coalesce({value}, {dialect.stop.format(complaint)})"


def _without_zero_fraction(key: str) -> str:
    rest = f"ltrim({key}, '-0123456789')"
    is_whole = f"{rest} <> {key} AND {rest} <> '.' AND rtrim({rest}, '0') = '.'"
    return f"CASE WHEN {is_whole} THEN rtrim(rtrim({key}, '0'), '.') ELSE {key} END"


def _replaced(replacements: Iterable[tuple[str, str]], text: str) -> str:
    for old, new in replacements:
        text = f"replace({text}, {old}, {new})"
    return text


def _capitals(keys: list[str]) -> list[tuple[str, str]]:
    """The replacements that these keys need, since `lower` can be relied on only for ASCII."""
    alphabet = set("".join(spelling for key in keys for spelling in spellings(key)).replace("ς", "σ"))
    if all(letter.isascii() for letter in alphabet):
        return []
    return [(capital, small) for capital, small in _small_letters().items() if set(small) <= alphabet]


@cache
def _small_letters() -> dict[str, str]:
    letters = map(chr, range(128, sys.maxunicode + 1))
    # Greek has two small sigmas for one capital.
    return {letter: letter.lower() for letter in letters if letter.lower() != letter} | {"ς": "σ"}


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, mark * 2) + mark
