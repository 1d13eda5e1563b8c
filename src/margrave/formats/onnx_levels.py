"""Matches the levels of a category by regular expressions, since ONNX has no operator that rewrites text."""

import re

import numpy as np

from margrave.errors import InputError
from margrave.formats.level_spellings import LONGEST_FORM, SPACES, characters_for, plain_forms
from margrave.formats.onnx_graph import Value
from margrave.formats.operations import level_cases
from margrave.tables.columns.cells import MISSING_LEVELS
from margrave.tables.columns.column import Column
from margrave.tables.terms.operations import Choose

MAX_LEVELS = 5000


def level_case(column: Column, choice: Choose, cells: Value) -> Value:
    count, graph, case_of = len(choice.keys), cells.graph, level_cases(column, choice)
    if count > MAX_LEVELS:
        raise InputError(f"column {column.name!r} has {count:,} levels; the limit is {MAX_LEVELS:,}")
    forms = [plain_forms(key, column.cased) for key in case_of]
    characters = characters_for(["0", ".", *(form for each in forms for form in each)], column.exact)
    characters, exact = ({}, True) if column.cased else (characters, column.exact)
    missing = "(?i)" + _padded(list(map(re.escape, MISSING_LEVELS)))
    patterns = [missing, *(_level_pattern(each, characters, exact) for each in forms), "(?s).*"]
    cases = np.array([count + 1, *case_of.values(), count])

    distinct, _, position = graph.op_with_results(3, "Unique", cells)
    matches = graph.side_by_side([distinct.op("RegexFullMatch", pattern=each).with_axis(1) for each in patterns])
    return graph.op("Gather", cases, matches.as_double().first_largest()).op("Gather", position)


def _level_pattern(forms: list[str], characters: dict[str, str], exact: bool) -> str:
    patterns = [_pattern(form, characters) for form in forms]
    if number := re.fullmatch(r"(-?)[0-9]+(\.[0-9]+)?", forms[0]):
        zero, point = _pattern("0", characters), _pattern(".", characters)
        if not exact:
            ending = f"{zero}*" if number[2] else f"(?:{point}{zero}+)?"
            return _padded([f"{zero}*" * (not number[1]) + patterns[0] + ending])
        patterns += [rf"{forms[0]}\.0+"] * (not number[2])
    return _padded(patterns)


def _padded(patterns: list[str]) -> str:
    padding = _one_of(SPACES + "\0") + "*"
    return f"{padding}(?:{'|'.join(patterns)}){padding}"


def _pattern(form: str, characters: dict[str, str]) -> str:
    """Every way to write `form`: as two halves, or with one character, such as a ligature, across the cut."""
    if len(form) <= 1:
        return _one_of(SPACES) + "+" if form == " " else form and _one_of(form + characters.get(form, ""))
    # Cuts near the middle that few characters cross keep the pattern short.
    cuts = range((len(form) + 2) // 3, 2 * len(form) // 3 + 1)
    cut, spans = min(((cut, _spans(form, cut, characters)) for cut in cuts), key=lambda pair: len(pair[1]))
    halves = _pattern(form[:cut], characters) + _pattern(form[cut:], characters)
    across = [
        _pattern(form[:start], characters) + _one_of(characters[form[start:end]]) + _pattern(form[end:], characters)
        for start, end in spans
    ]
    return f"(?:{'|'.join([halves, *across])})" if across else halves


def _spans(form: str, cut: int, characters: dict[str, str]) -> list[tuple[int, int]]:
    starts, ends = range(cut)[-LONGEST_FORM:], range(cut + 1, len(form) + 1)[:LONGEST_FORM]
    return [(start, end) for start in starts for end in ends if form[start:end] in characters]


def _one_of(characters: str) -> str:
    return "[" + "".join(each if each.isalnum() else rf"\x{{{ord(each):x}}}" for each in characters) + "]"
