"""A recipe as TOML that a person can read and edit. docs/recipes.md describes the keys. Nothing in it is run."""

import os
import re
import tomllib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from itertools import pairwise
from typing import Any

from margrave.errors import InputError
from margrave.tables.columns.column import KINDS, REASONS, Column
from margrave.tables.columns.frames import suggestion
from margrave.tables.columns.spelling import MARKS, ORDERS
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.recipe import Recipe
from margrave.tables.settings import ABOUT_COLUMNS, Settings, check_value
from margrave.tables.terms.encoder import Encoder

MAX_RECIPE_BYTES = 1 << 24
_OPENING = """\
# A Margrave recipe. `margrave fit FILE --recipe THIS` repeats the fit.
# Whatever is deleted here is learned from the data again. To leave a column out, set its kind to "ignore".
"""


def _list_of(holds: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(map(holds, value))


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


_are_numbers = _list_of(lambda value: type(value) in (int, float) and abs(value) < 1e308)
_TEXT, _FLAG = (_is_text, "text in quotes"), (lambda value: isinstance(value, bool), "true or false")
_COUNT = (lambda value: type(value) is int and 0 <= value < 1 << 24, "a whole number from 0")
_NUMBERS, _TEXTS = (_are_numbers, "a list of numbers"), (_list_of(_is_text), "a list of texts")
_COLUMN_KEYS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "kind": (lambda value: value in list(KINDS), f"one of {', '.join(KINDS)}"),
    "spelling": (lambda value: value in (*MARKS, *ORDERS), '".", ",", "dmy" or "mdy"'),
    "separator": (lambda value: _is_text(value) and value, "some text"),
    "size": (lambda value: _COUNT[0](value) and value, "a whole number from 1"),
    "cuts": (
        lambda value: _are_numbers(value) and all(a < b for a, b in pairwise(value)),
        "a list of finite, rising numbers",
    ),
    "groups": (_list_of(_TEXTS[0]), "a list of lists of levels, each in quotes"),
    "unit": _TEXT,
    "reference": _TEXT,
    "flag": _FLAG,
    "exact": _FLAG,
    "cased": _FLAG,
    "other_group": _COUNT,
    "missing": _TEXTS,
    "terms": _TEXTS,
    "special": _NUMBERS,
    "indicators": _NUMBERS,
}
_TABLE = (lambda value: isinstance(value, dict), "a table")
_TOP_KEYS = {
    "target": (lambda value: _is_text(value) or (value and _TEXTS[0](value)), "a name, or a list of names"),
    **dict.fromkeys(("weight", "group", "time", "test"), _TEXT),
    **dict.fromkeys(("settings", "reading", "columns"), _TABLE),
}
_READING_KEYS = {
    **dict.fromkeys((each.name for each in fields(ReadOptions)), _TEXT),
    "header": _FLAG,
    "quotes": _FLAG,
    "skip_rows": _COUNT,
    "first_index": _COUNT,
}
_SETTING_KEYS = {each.name: (lambda value: True, "") for each in fields(Settings) if each.name not in ABOUT_COLUMNS}


def read_recipe(path: str | os.PathLike[str]) -> Recipe:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_RECIPE_BYTES + 1)
        if len(text) > MAX_RECIPE_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_RECIPE_BYTES >> 20} MB")
        document = tomllib.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the recipe {path}: {getattr(error, 'strerror', None) or error}.") from None

    def place(*keys: str) -> str:
        line = _line_of(text.splitlines(keepends=True), keys)
        return f"Line {line:,} of {path}, {'.'.join(keys)}: " if line else ""

    def checked(table: Any, rules: Mapping[str, Any], *route: str, also: Any = lambda **_: None) -> dict[str, Any]:
        if not isinstance(table, dict):
            raise InputError(f"{place(*route)}It must be a table of keys.")
        for key, value in table.items():
            try:
                if key not in rules:
                    raise InputError(f"There is no such key. {suggestion(key, list(rules))}".strip())
                if not rules[key][0](value):
                    raise InputError(f"It must be {rules[key][1]}, not {value!r:.60}.")
                also(**{key: value})
            except InputError as error:
                raise InputError(place(*route, key) + str(error)) from None
        return table

    checked(document, _TOP_KEYS)
    columns = {
        name: {key: _frozen(value) for key, value in checked(table, _COLUMN_KEYS, "columns", name).items()}
        for name, table in document.pop("columns", {}).items()
    }
    settings = checked(document.pop("settings", {}), _SETTING_KEYS, "settings", also=check_value)
    reading = checked(document.pop("reading", {}), _READING_KEYS, "reading", also=ReadOptions)
    return Recipe(columns, document, settings, reading, place)


def recipe_text(recipe: Recipe, encoder: Any) -> str:
    """The decisions about inputs are the `encoder`'s. A comment says what they came to on these rows."""
    from tomli_w import dumps

    head = {**recipe.roles, "settings": recipe.settings, "reading": recipe.reading, "columns": recipe.columns}
    parts = [_OPENING, dumps({key: value for key, value in head.items() if value})]
    if isinstance(encoder, Encoder):
        details = encoder.details()
        for column in encoder.columns:
            comment = "".join(filter(str.isprintable, details[column.name] or REASONS[column.reason]))
            parts.append(f"# {comment}\n" + dumps({"columns": {column.name: dict(_decisions(column))}}))
    # tomli-w gives each item of a list a line. No text holds a line break, so those can all be closed up.
    return re.sub(r"(?<=\[)\n +|,\n *(?=\])|(?<=,)\n *(?= )", "", "\n".join(parts))


def _decisions(column: Column) -> Iterator[tuple[str, Any]]:
    always = {"category": ("flag", "exact", "cased", "missing"), "number": ("special",), "tags": ("separator",)}
    for each in fields(column)[1 : 2 if column.kind == "ignore" else -1]:
        value = getattr(column, each.name)
        is_idle = value == each.default or (value == () and each.name in ("special", "indicators"))
        if value is not None and (not is_idle or each.name in always.get(column.kind, ())):
            yield each.name, value


def _frozen(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return tuple(float(item) if type(item) is int else _frozen(item) for item in value)


def _line_of(lines: list[str], keys: tuple[str, ...]) -> int:
    """tomllib tells no positions, so this finds the shortest start of the file that holds the keys. 0 if none does."""

    def holds(count: int) -> bool:
        for end in range(count, len(lines) + 1):  # to the end of a value that has several lines
            with suppress(tomllib.TOMLDecodeError):
                table: Any = tomllib.loads("".join(lines[:end]))
                return all(isinstance(table, dict) and (table := table.get(key)) is not None for key in keys)
        return True

    return bisect_left(range(len(lines) + 1), True, key=holds) % (len(lines) + 1)
