"""What differs between databases, and how names, text and numbers are written in all of them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from margrave.errors import InputError


@dataclass(frozen=True)
class Dialect:
    """Templates for what differs between databases."""

    text: str  # exact for numbers
    is_text: str
    matches: str  # whether it has any of the characters in a class, such as 0-9
    number: str
    seconds: str  # since 1970, from ISO text, taken as UTC unless it names a zone
    month: str  # from whole days since 1970
    stop: str  # raises an error that shows the text
    each_letter: str  # the text, with each character replaced by an expression of `letter`
    is_in: str = "{0} IN ({1})"
    lower: str = "lower({0})"
    character: str = "chr({0})"
    least: str = "least"
    greatest: str = "greatest"
    # Keeps the planner from pasting one step's expressions into the next, where they would multiply.
    fence: str = ""

    def string(self, text: str) -> str:
        return _quoted(text, "'")

    def has_any(self, text: str, characters: str) -> str:
        """`characters` are as between the brackets of a regular expression."""
        return self.matches.format(text, characters)

    def is_word(self, text: str, words: Sequence[str]) -> str:
        return self.is_in.format(text, ", ".join(map(self.string, words)))

    def letter_is_in(self, characters: str) -> str:
        """For use in `each_letter`."""
        return f"instr({self.string(characters)}, letter) > 0"

    def with_spaces(self, text: str, characters: str) -> str:
        """In place of these characters."""
        return replaced(text, ((self.character.format(ord(each)), "' '") for each in characters))

    def clipped(self, value: str, low: float, high: float) -> str:
        return f"{self.least}({self.greatest}({value}, {real(low)}), {real(high)})"


# A SQL_ASCII database holds whatever bytes it was sent, and would refuse to convert those that are not UTF-8.
_UTF8 = "CAST(CASE WHEN getdatabaseencoding() = 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END AS NAME)"


class _Postgres(Dialect):
    """A database refuses a query with any character that its encoding lacks.

    So the characters that only serve to read a cell are written as their bytes in UTF-8, and compared with the cell's.
    """

    def string(self, text: str) -> str:
        # Whether a plain backslash escapes depends on a server setting. In an E string it always does.
        quoted = super().string(text)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def has_any(self, text: str, characters: str) -> str:
        if characters.isascii():
            return super().has_any(text, characters)
        by_bytes = f"{_encoded(text, 'hex')} ~ '^(?:..)*(?:{_hex_pattern(characters)})'"
        plain = "".join(filter(str.isascii, re.findall(".(?:-.)?", characters)))  # Quicker, and usually enough.
        return f"({super().has_any(text, plain)} OR {by_bytes})" if plain else by_bytes

    def is_word(self, text: str, words: Sequence[str]) -> str:
        plain = super().is_word(text, [word for word in words if word.isascii()])
        others = [word.encode().hex() for word in words if not word.isascii()]
        return f"({plain} OR {super().is_word(_encoded(text, 'hex'), others)})" if others else plain

    def letter_is_in(self, characters: str) -> str:
        return f"strpos(' {' '.join(each.encode().hex() for each in characters)} ', code) > 0"

    def with_spaces(self, text: str, characters: str) -> str:
        escapes = (
            self.character.format(ord(each)) if each.isascii() else self.string(_octal(each)) for each in characters
        )
        spaced = replaced(_encoded(text, "escape"), ((each, "' '") for each in escapes))
        return f"convert_from(decode({spaced}, 'escape'), {_UTF8})"


def _encoded(text: str, form: str) -> str:
    return f"encode(convert_to({text}, {_UTF8}), '{form}')"


def _octal(character: str) -> str:
    return "".join(f"\\{byte:o}" for byte in character.encode())


@cache
def _hex_pattern(characters: str) -> str:
    endings = defaultdict[str, str](str)
    for first, last in re.findall("(.)(?:-(.))?", characters):
        for point in range(ord(first), ord(last or first) + 1):
            code = chr(point).encode().hex()
            endings[code[:-1]] += code[-1]
    return "|".join(start + ("." if len(ends) == 16 else f"[{ends}]") for start, ends in endings.items())


_STANDARD: dict[str, Any] = {
    "text": "trim(CAST({0} AS TEXT))",
    "number": "CAST({0} AS DOUBLE PRECISION)",
    "stop": "CAST({0} AS DOUBLE PRECISION)",
    "month": "extract(month FROM DATE '1970-01-01' + CAST({0} AS INTEGER))",
    "seconds": (
        "CAST(CASE WHEN ltrim(substr({0}, 11), ' T0123456789:.') = '' THEN extract(epoch FROM CAST({0} AS TIMESTAMP)) "
        "ELSE extract(epoch FROM CAST({0} AS TIMESTAMPTZ)) END AS DOUBLE PRECISION)"
    ),
}

DIALECTS = {
    "sqlite": Dialect(
        text="CASE WHEN typeof({0}) = 'real' THEN {0} ELSE trim({0}) END",
        is_text="typeof({0}) = 'text'",
        matches="{0} GLOB '*[{1}]*'",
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
    "duckdb": Dialect(
        **_STANDARD,
        is_text="typeof({0}) = 'VARCHAR'",
        matches="regexp_matches({0}, '[{1}]')",
        each_letter="array_to_string([{1} FOR letter IN string_split({0}, '')], '')",
        # A long IN list would become a join, which shuffles the rows.
        is_in="list_position([{1}], {0}) IS NOT NULL",
    ),
    "postgres": _Postgres(
        **_STANDARD,
        is_text="CAST(pg_typeof({0}) AS TEXT) IN ('text', 'character varying', 'character')",
        matches="{0} ~ '[{1}]'",
        each_letter=(
            "(SELECT string_agg({1}, '' ORDER BY place) FROM (SELECT place, ' ' || bytes[1] || ' ' AS code, "
            f"convert_from(decode(bytes[1], 'hex'), {_UTF8}) AS letter "
            f"FROM regexp_matches({_encoded('{0}', 'hex')}, '..(?:[89ab].)*', 'g') "
            "WITH ORDINALITY AS found(bytes, place)) AS letters)"
        ),
        lower='lower({0} COLLATE "C")',
        fence=" OFFSET 0",
    ),
}


def identifier(name: str) -> str:
    return _quoted(name, '"')


def real(value: float) -> str:
    """With an exponent, or DuckDB would take it for a decimal of limited precision."""
    text = repr(float(value))
    return text if "e" in text else text + "e0"


def replaced(text: str, replacements: Iterable[tuple[str, str]]) -> str:
    for old, new in replacements:
        text = f"replace({text}, {old}, {new})"
    return text


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, mark * 2) + mark
