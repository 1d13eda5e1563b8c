"""Which rows belong together, as copies or as members of one group; and an order that the rows alone decide."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Bools, Floats, Ints
from margrave.tables.columns.column import Levels, Parsed
from margrave.tables.columns.kinds import word_counts
from margrave.tables.examples import Examples
from margrave.tables.findings import Findings

_BLOCK_SHARE, _BLOCK_ROWS = 0.05, 10
_EXPECTED_ROWS, _EXPECTED_SHARE = 5, 1 / 8  # of a pattern, were the columns independent
_DISAGREEMENT_OF_PATTERNS = 0.5  # as a share of that between any two rows
_PARTS_OF_A_LONG_CELL = 4
_STEP = np.uint64(0x9E3779B97F4A7C15)


def mixed(keys: Any) -> Ints:
    """SplitMix64's scrambling, after which any bits of a key are as good as random."""
    keys = np.asarray(keys, np.uint64) + _STEP
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(keys ^ (keys >> np.uint64(31)))


def number_keys(values: Floats) -> Ints:
    """In single precision, so that the last digits, which formats round in their own ways, do not count."""
    with np.errstate(over="ignore"):
        return np.asarray(
            np.where(np.isnan(values), np.nan, values + 0.0).astype(np.float32).view(np.uint32), np.uint64
        )


def tickets_of(keys: Ints, order: Ints) -> Ints:
    """Equal keys get different tickets, by their turn in `order`, which sorts them."""
    ordered, tickets = keys[order], np.empty_like(keys)
    turn = np.arange(len(keys), dtype=np.uint64)
    turn -= np.maximum.accumulate(np.where(np.append(True, ordered[1:] != ordered[:-1]), turn, np.uint64(0)))
    tickets[order] = mixed(ordered + turn * _STEP)
    return tickets


@dataclass(frozen=True)
class Copies:
    """Tells copies of a row, or of its long text, from rows that are equal by chance or form a large block."""

    salts: dict[str, int]  # of each column, from its values, since its name and place must not matter
    apart: Ints  # the keys that are no copies
    common: Ints  # those, and the keys that two groups could well share by chance

    @classmethod
    def of(cls, rows: Examples) -> tuple[Copies, list[Ints]]:
        """With the `keys` of these rows."""
        columns = dict(_column_keys(rows.X))
        seen, salts = Counter[int](), {}
        for name, cells in columns.items():
            seen[total := int(mixed(cells).sum())] += 1
            salts[name] = (total + seen[total]) % 2**64
        keys, apart, common = cls(salts, np.empty(0), np.empty(0)).keys(rows.X, columns), [], []
        for each in keys:
            distinct, first, sets, sizes = np.unique(each, return_index=True, return_inverse=True, return_counts=True)
            is_apart = is_common = sizes >= max(_BLOCK_SHARE * len(rows), _BLOCK_ROWS)
            if each is keys[0] and columns and sizes.max() > 1:
                expected = len(rows) * np.prod([_shares(column)[first] for column in columns.values()], axis=0)
                likely = expected >= np.maximum(_EXPECTED_ROWS, _EXPECTED_SHARE * sizes)
                is_common = is_apart | (expected * len(rows) > 1) & (sizes > 1)
                is_apart = is_apart | (likely & _differ_by_chance(sets, rows.codes, likely[sets]))
            apart.append(distinct[is_apart])
            common.append(distinct[is_common])
        return cls(salts, np.concatenate(apart), np.concatenate(common)), keys

    def keys(self, X: Any, columns: dict[str, Ints] | None = None) -> list[Ints]:
        """Of each whole row, and then of each column of text, tags or vectors, with 0 where a cell is short."""
        if not isinstance(X, Parsed):
            return [mixed((X @ np.random.default_rng(0).uniform(1, 2, X.shape[1]) + 0.0).view(np.uint64))]
        whole, texts = np.zeros(X.height, np.uint64), []
        for name, keys in (columns or dict(_column_keys(X))).items():
            whole += (salted := mixed(keys + np.uint64(self.salts[name])))
            if _is_text(values := X.values[name]):
                letters = values.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\W+", "").hash().to_numpy()
                salted = mixed(letters + np.uint64(self.salts[name]))
            if (lengths := _lengths(values)) is not None:
                texts.append(mixed(salted) * (lengths >= _PARTS_OF_A_LONG_CELL))
        return [whole, *texts]

    def links(self, keys: list[Ints], *, across_groups: bool = False) -> list[Ints]:
        """The `keys` that hold rows together, with 0 in place of the others."""
        return [each * ~np.isin(each, self.common if across_groups else self.apart) for each in keys]


def in_standard_order(rows: Examples, found: Findings) -> tuple[Examples, Copies]:
    """With their tickets and units. Everything that follows sees the same rows, however they came."""
    copies, keys = Copies.of(rows)
    order = np.argsort(keys[0])
    if (np.diff(keys[0][order]) == 0).any():
        numbers = (each for each in getattr(rows.X, "values", {}).values() if isinstance(each, np.ndarray))
        digits = sum(mixed(np.nan_to_num(each).view(np.uint64)).reshape(len(rows), -1).sum(axis=1) for each in numbers)
        others = [each for each in (rows.tickets, rows.groups, rows.times, rows.weights) if each is not None]
        order = np.lexsort([digits + 0 * keys[0], *others, *rows.codes.reshape(len(rows), -1).T, keys[0]])
    tickets = tickets_of(keys[0], order) if rows.tickets is None else rows.tickets
    rows = replace(rows, tickets=tickets, units=units_of(rows, copies, keys, found))
    if rows.times is not None:
        order = order[np.argsort(rows.times[order], kind="stable")]
    return rows.take(order), copies


def units_of(rows: Examples, copies: Copies, keys: list[Ints], found: Findings) -> Ints:
    """Numbers from 0. Where links would chain rows into a large block, the weakest kind of link gives way."""
    links = copies.links(keys, across_groups=rows.groups is not None)
    links = links if rows.groups is None else [rows.groups, *links]
    units = first = numbered(links[0])
    for link in links[1:]:
        joined = _joined(units, numbered(link))
        is_chain = np.bincount(joined)[joined] > max(2 * _BLOCK_SHARE * len(rows), _BLOCK_ROWS)
        units = numbered(np.where(is_chain, units + len(rows), joined) + 1)
    found.count("copies", (len(rows) if rows.groups is None else first.max() + 1) - units.max() - 1)
    found.count("patterns", 0 if rows.groups is not None else np.isin(keys[0], copies.apart).sum())
    return units


def numbered(keys: Ints) -> Ints:
    """Equal keys get equal numbers, but each key of 0 gets one of its own."""
    numbers, linked = np.empty(len(keys), np.intp), keys != 0
    distinct, numbers[linked] = np.unique(keys[linked], return_inverse=True)
    numbers[~linked] = len(distinct) + np.arange(len(keys) - linked.sum())
    return numbers


def _joined(first: Ints, second: Ints) -> Ints:
    """The smallest units that divide neither those of `first` nor those of `second`."""
    if second.max() + 1 == len(second):
        return first
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(first)), (first, second + len(first))), shape=(2 * len(first),) * 2)
    return np.asarray(csgraph.connected_components(links, directed=False)[1][first])


def _is_text(values: Any) -> bool:
    return isinstance(values, pl.Series) and values.dtype == pl.String


def _lengths(values: Any) -> Floats | None:
    """The words, tags or elements other than 0 in each cell."""
    if isinstance(values, pl.Series):
        return word_counts(values) if _is_text(values) else values.list.len().to_numpy()
    return (np.abs(values) > 0).sum(axis=1) if isinstance(values, np.ndarray) and values.ndim == 2 else None


def _column_keys(X: Any) -> Iterator[tuple[str, Ints]]:
    for name, values in X.values.items() if isinstance(X, Parsed) else ():
        if isinstance(values, Levels):
            yield name, values.keys.hash().to_numpy()[values.codes]
        elif isinstance(values, np.ndarray):
            keys = number_keys(values)
            yield name, keys if keys.ndim == 1 else mixed(keys + mixed(np.arange(keys.shape[1]))).sum(axis=1)
        else:
            text = (
                values if _is_text(values) else values.list.eval(pl.element().str.to_lowercase().sort()).list.join(";")
            )
            words = text.fill_null("").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", "")
            yield name, words.hash().to_numpy()


def _shares(keys: Ints) -> Floats:
    """For each row, the share of rows that have its key."""
    _, sets, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(sizes[sets] / len(keys))


def _differ_by_chance(sets: Ints, codes: Ints, chosen: Bools) -> bool:
    """Copies share their label. Rows that are equal by chance differ in it, if less often than any two rows do."""
    labels = mixed(codes if codes.ndim == 1 else codes @ mixed(np.arange(codes.shape[1])).view(np.int64))
    sets, labels = sets[chosen], labels[chosen]

    def disagreement(units: Ints) -> float:
        in_unit, alike = (len(units) * _shares(keys) for keys in (units, mixed(units) + labels))
        return float(np.sum((in_unit - alike) / np.maximum(in_unit - 1, 1)))

    return bool(len(sets)) and disagreement(sets) > _DISAGREEMENT_OF_PATTERNS * disagreement(0 * sets)
