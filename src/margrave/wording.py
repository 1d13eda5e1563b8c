"""Small pieces of the sentences in notes and errors."""

from collections.abc import Iterable

_MOST_LISTED = 8
_LONGEST_NAME = 40


def listed(names: Iterable[object]) -> str:
    """The first few names, quoted."""
    texts = [str(name) for name in names]
    shown = [repr(text if len(text) <= _LONGEST_NAME else f"{text[:_LONGEST_NAME]}…") for text in texts[:_MOST_LISTED]]
    return ", ".join(shown) + (f" and {len(texts) - len(shown):,} more" if len(texts) > len(shown) else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
