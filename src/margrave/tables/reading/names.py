"""What the columns of a file are called."""

from collections import Counter

from margrave.errors import InputError
from margrave.tables.columns.frames import matched_names, plain_name, positional_name
from margrave.tables.reading.layout import Request, Row
from margrave.wording import counted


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
