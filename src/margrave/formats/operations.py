"""What the exports of a table model's terms have in common."""

from margrave.errors import InputError
from margrave.tables.columns.cells import FALSE_WORDS, TRUE_WORDS
from margrave.tables.columns.column import Column
from margrave.tables.terms.encoder import Encoder
from margrave.tables.terms.operations import Choose

_CANNOT = {
    "text": "column {!r} is free text, which the format cannot split into words",
    "tags": "column {!r} holds tags, which the format cannot split",
    "vector": "column {!r} holds vectors, which the format cannot read; ONNX can",
    "category": "the levels of column {!r} are hashed, which the format cannot do",
}


def require_operations(encoder: Encoder, *known: type) -> None:
    unknown = {term.column for term in encoder.terms if not isinstance(term.operation, known)}
    for name, column in encoder.used.items():
        if name in unknown or column.kind == "text":  # Text has no term if none of its words was kept.
            raise InputError(_CANNOT[column.kind].format(name))


def level_cases(column: Column, choice: Choose) -> dict[str, int]:
    """The case of each key that a cell of a category may fold to, before flags and missing levels are merged."""
    cases = {str(key): case for case, key in enumerate(choice.keys)}
    for words in (TRUE_WORDS, FALSE_WORDS) if column.flag else ():
        cases |= dict.fromkeys(words, cases.get(words[0], len(choice.keys)))
    return cases | dict.fromkeys(column.missing, len(choice.slots) - 1)
