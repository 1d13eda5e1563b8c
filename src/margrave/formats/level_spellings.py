"""How a level may be written, for systems that can neither normalise Unicode nor be trusted to change its case.

Two cells are the same level if they have the same plain form: small letters, with ligatures, accents and the like
taken apart. A character has a plain form of its own, so a table of characters is all that an export needs.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import groupby, islice, permutations, product
from unicodedata import combining, normalize

from margrave.tables.columns.cells import PLAIN_PUNCTUATION

# Unicode's white space.
SPACES = "\t\n\v\f\r \x85\xa0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u2028\u2029\u202f\u205f\u3000"

_CHARACTERS_WITH_OTHER_FORMS = 0x30000
_MOST_ORDERS = 64
LONGEST_FORM = 18  # of one character, in plain characters


def plain_forms(key: str, cased: bool = False) -> list[str]:
    """More than one where a letter has several accents, which keyboards type in either order."""
    if cased:
        return list(dict.fromkeys([key, normalize("NFD", key)]))
    runs = ["".join(run) for _, run in groupby(_plain(key), lambda character: combining(character) > 0)]
    return ["".join(parts) for parts in islice(product(*map(_orders, runs)), _MOST_ORDERS)]


def characters_for(forms: Iterable[str], exact: bool) -> dict[str, str]:
    """For each piece of these plain forms that can be written as one other character: all such characters."""
    text = "\0".join(forms)
    letters = set(text)
    table = _characters(exact)
    return {piece: others for piece, others in table.items() if letters.issuperset(piece) and piece in text}


def _plain(text: str) -> str:
    # Greek has two small sigmas for one capital.
    return normalize("NFKD", normalize("NFKD", text).lower()).replace("ς", "σ")


def _orders(run: str) -> list[str]:
    if not combining(run[0]):
        return [run]
    orders = dict.fromkeys(map("".join, islice(permutations(run), _MOST_ORDERS)))
    return [order for order in orders if normalize("NFD", order) == run]


@cache
def _characters(exact: bool) -> dict[str, str]:
    found: dict[str, str] = defaultdict(str)
    for character in map(chr, range(_CHARACTERS_WITH_OTHER_FORMS)):
        if (plain := _plain(character)) != character and character not in SPACES:
            found[plain] += character
    for curly, straight in () if exact else PLAIN_PUNCTUATION.items():
        found[straight] += curly + found.pop(curly, "")
    return found
