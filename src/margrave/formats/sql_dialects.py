"""What differs between databases, and how names, text and numbers are written in all of them."""

from dataclasses import dataclass
from functools import partial

from margrave.errors import InputError


@dataclass(frozen=True)
class Dialect:
    """Templates for what differs between databases."""

    text: str  # exact for numbers
    is_text: str
    has_any: str  # of the characters in a class, such as 0-9
    number: str
    seconds: str  # since 1970, from ISO text, taken as UTC unless it names a zone
    month: str  # from whole days since 1970
    stop: str  # raises an error that shows the text
    each_letter: str  # the text, with each character replaced by an expression of `letter`
    position: str = "instr({0}, {1})"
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
        is_text="typeof({0}) = 'text'",
        has_any="{0} GLOB '*[{1}]*'",
        # Left to itself, SQLite would read '1,200' as 1.
        number="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END",
        # It would also read 30 February as a day in March.
        seconds=(
            "CASE WHEN date(substr({0}, 1, 10), '+0 days') = substr({0}, 1, 10) "
            "THEN round((julianday({0}) - 2440587.5) * 86400000) / 1000 END"
        ),
        month="CAST(strftime('%m', {0} * 86400, 'unixepoch') AS INTEGER)",
        stop="json_extract('[]', {0})",
        each_letter=(
            "(WITH RECURSIVE walk(done, letter, rest) AS (SELECT '', substr({0}, 1, 1), substr({0}, 2) UNION ALL "
            "SELECT done || {1}, substr(rest, 1, 1), substr(rest, 2) FROM walk WHERE letter <> '') "
            "SELECT done FROM walk WHERE letter = '')"
        ),
        character="char({0})",
        least="min",
        greatest="max",
        fence=" LIMIT -1 OFFSET 0",
    ),
    "duckdb": _standard_dialect(
        is_text="typeof({0}) = 'VARCHAR'",
        has_any="regexp_matches({0}, '[{1}]')",
        each_letter="array_to_string([{1} FOR letter IN string_split({0}, '')], '')",
        # A long IN list would become a join, which shuffles the rows.
        is_in="list_position([{1}], {0}) IS NOT NULL",
    ),
    "postgres": _standard_dialect(
        is_text="CAST(pg_typeof({0}) AS TEXT) IN ('text', 'character varying', 'character')",
        has_any="{0} ~ '[{1}]'",
        each_letter=(
            "(SELECT string_agg({1}, '' ORDER BY place) "
            "FROM unnest(string_to_array({0}, NULL)) WITH ORDINALITY AS letters(letter, place))"
        ),
        position="strpos({0}, {1})",
        lower='lower({0} COLLATE "C")',
        fence=" OFFSET 0",
        escapes_backslashes=True,
    ),
}


def identifier(name: str) -> str:
    return _quoted(name, '"')


def real(value: float) -> str:
    """With an exponent, or DuckDB would take it for a decimal of limited precision."""
    text = repr(float(value))
    return text if "e" in text else text + "e0"


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, mark * 2) + mark
