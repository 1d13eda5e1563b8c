"""A recipe: the decisions that are made before a fit. Whatever it leaves open is learned from the rows."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.column import KINDS, Column, Levels, Parsed, parse
from margrave.tables.columns.frames import find_column, find_columns, suggestion
from margrave.tables.columns.kinds import decide_column
from margrave.tables.columns.spelling import IN_WORDS, Locale, find_spellings
from margrave.tables.examples import Roles
from margrave.tables.findings import Findings
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.settings import Settings, given_settings, goal_of, is_unpenalised, option_of
from margrave.tables.sources import Source
from margrave.wording import listed

# The decisions that only some kinds of column have.
_KINDS_WITH = {
    **dict.fromkeys(("unit", "special", "indicators"), ("number",)),
    **dict.fromkeys(("exact", "cased", "missing", "reference", "groups", "other_group"), ("category",)),
    "flag": ("number", "category"),
    "cuts": ("number", "date", "time"),
    "separator": ("tags",),
    "size": ("vector",),
}
_OF_STEPS = ("cuts", "groups", "other_group")


def _nowhere(*keys: str) -> str:
    return ""


@dataclass(frozen=True)
class Recipe:
    columns: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # fields of each `Column`
    roles: Mapping[str, Any] = field(default_factory=dict)  # target, weight, group, time and test
    settings: Mapping[str, Any] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)
    # Where in its file some keys stand, as the opening of a message; or nothing if they are not there.
    place: Callable[..., str] = _nowhere

    def error(self, name: str, key: str, message: str) -> InputError:
        return InputError(self.place("columns", name, key) + message)

    def under(self, options: Settings, found: Findings) -> tuple[Recipe, Settings]:
        """Less what the options replace; and the settings of both."""
        asked, own, columns = given_settings(options), Settings(**self.settings), self.columns
        replaced = {*asked, *(goal_of(own) if goal_of(options).keys() - {"confidence"} else ())}
        kept = {name: value for name, value in self.settings.items() if name not in replaced}
        settings = Settings(**kept, **asked)
        if (is_unpenalised(own), own.scorecard) != (is_unpenalised(settings), settings.scorecard):
            columns = {
                name: {key: value for key, value in table.items() if key not in ("terms", "indicators") or not value}
                for name, table in columns.items()
            }
            if columns != self.columns:
                found.add("relearned")
        return replace(self, settings=kept, columns=columns), settings

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """An error that names one of its settings, or the column of one of its roles, gets that line and key."""
        try:
            yield
        except InputError as error:
            message, options = str(error), {option_of(name): name for name in self.settings}
            words = re.findall(r"--[\w-]+", message)
            routes: list[Any] = [("settings", options[word]) for word in words if word in options]
            routes += [(role,) for role, name in self.roles.items() if f"no column {name!r}" in message]
            if routes and not message.startswith("Line "):
                error.args = (self.place(*routes[0]) + message,)
            raise

    def with_options(self, settings: Settings, source: Source, roles: Roles) -> Recipe:
        """Under the table's own names, and with what the settings say about columns, which comes first."""
        names, columns = source.columns.columns, dict[str, dict[str, Any]]()
        drop = [settings.drop] if isinstance(settings.drop, str) else settings.drop or ()
        kinds = [*(settings.kinds or {}).items(), *((name, "ignore") for name in drop)]
        if source.matrix is not None and (kinds or settings.special or settings.scorecard or self.columns):
            raise InputError("Sparse input has no named columns to drop, bin or read in another way.")
        for name, asked in self.columns.items():
            try:
                columns[find_column(names, name)] = dict(asked)
            except InputError as error:
                if asked.get("kind") != "ignore":
                    raise InputError(self.place("columns", name) + str(error)) from None
        for wanted, kind in kinds:
            if kind not in KINDS:
                raise InputError(f"Column {wanted!r} cannot be of kind {kind!r}. The kinds are {', '.join(KINDS)}.")
            for name in find_columns(names, [wanted]):
                columns[name] = columns[name] if columns.get(name, {}).get("kind") == kind else {"kind": kind}
        for wanted, codes in (settings.special or {}).items():
            for name in find_columns(names, [wanted]):
                columns.setdefault(name, {})["special"] = tuple(np.unique(np.array(codes, float)).tolist())
        for name, purpose in roles.purposes.items():
            allowed = ("ignore", "tags", "category") if (name,) == roles.target else ("ignore",)
            if name in columns and columns[name].get("kind") not in allowed:
                if name not in self.columns:
                    raise InputError(f"The column {name!r} is no input ({purpose}), so it takes no such kind.")
                del columns[name]  # An option has given it a role since.
        return replace(self, columns=columns)

    def kind_of(self, name: str) -> str | None:
        kind = self.columns.get(name, {}).get("kind")
        return None if kind is None else str(kind)

    def spelled(self, source: Source, roles: Roles, options: ReadOptions, found: Findings) -> Source:
        """With the spelling of its numbers and dates decided."""
        kinds = {name: kind for name in self.columns if (kind := self.kind_of(name))}
        kinds |= dict.fromkeys((*roles.target, roles.group or ""), "ignore") | {roles.weight or "": "number"}
        usual = source.spellings | {name: each["spelling"] for name, each in self.columns.items() if "spelling" in each}
        locale = Locale(options.decimal, options.dates, usual, source.has_semicolons)
        spellings = find_spellings(source.columns, locale, kinds)
        for name, spelling in spellings.items():
            if spelling != ".":
                found.add("locale", detail=IN_WORDS[spelling], examples=[name])
        return replace(source, spellings=spellings)

    def decided(
        self, source: Source, roles: Roles, scorecard: bool, total_rows: int, found: Findings
    ) -> tuple[list[Column], Parsed]:
        """How each input is read, and its cells read so. Their terms are still open."""
        columns, taken = [], roles.purposes
        for cells in source.columns:
            if cells.name not in taken:
                asked = self.columns.get(cells.name, {})
                columns.append(decide_column(cells, asked, source.spellings.get(cells.name, ""), total_rows))
                self._check(columns[-1], asked, scorecard)
        X = parse((column for column in columns if column.kind != "ignore"), source.columns, source.spellings, found)
        for name in X.values.keys() & self.columns.keys():
            if X.height and X.gaps(name).all():
                kind = next(column.kind for column in columns if column.name == name)
                raise self.error(name, "kind", f"Column {name!r} has no cell that can be read as a {kind}.")
        for column in columns:
            _add_doubts(column, source.columns[column.name], X.values.get(column.name), found)
        return columns, X

    def with_reference(self, column: Column, X: Parsed, counts: Any) -> Column:
        """The commonest level, unless one is named."""
        if not isinstance(levels := X.values.get(column.name), Levels) or not len(tally := levels.tally(counts)):
            return column
        if column.reference is None:
            return replace(column, reference=tally["label"][int(tally["rows"].to_numpy().argmax())])
        if column.keys_of([column.reference])[0] not in tally["key"]:
            message = f"Column {column.name!r} has no level {column.reference!r}, but {listed(tally['label'])}."
            raise self.error(column.name, "reference", message)
        return column

    def _check(self, column: Column, asked: Mapping[str, Any], scorecard: bool) -> None:
        name, kind, terms = column.name, column.kind, column.terms or ()
        if kind == "ignore":
            return
        for key in asked:
            if kind not in _KINDS_WITH.get(key, KINDS):
                raise self.error(name, key, f"Column {name!r} is read as a {kind}, which has no {key}.")
            if key in _OF_STEPS and not scorecard:
                raise self.error(name, key, f"Only a scorecard has {key}.")
            if key in _OF_STEPS and column.terms == ():
                raise self.error(name, key, f"Column {name!r} has no terms. Delete that key to give it {key}.")
            if key == "indicators" and scorecard and column.indicators:
                raise self.error(
                    name, key, "A scorecard has no indicators. For a bin of their own, list them in special."
                )
        allowed = [term for term in KINDS[kind] if (term == "steps") == scorecard]
        if not set(terms) <= set(allowed) or (kind == "category" and len(terms) > 1):
            choice = f"can have {listed(allowed)}" if allowed else "has none"
            message = f"In this model a {kind} {choice}, not {listed(terms)}. Delete the key to have it learned."
            raise self.error(name, "terms", message)
        if column.groups is not None:
            keys = column.keys_of(level for group in column.groups for level in group)
            if None in keys or len(set(keys)) < len(keys):
                raise self.error(name, "groups", "A level may be in one group only, and must not be blank.")
            if column.other_group > len(column.groups):
                raise self.error(name, "other_group", f"There are only {len(column.groups)} groups.")


def _add_doubts(column: Column, cells: pl.Series, values: Any, found: Findings) -> None:
    if isinstance(values, Levels):
        grouped, present = [level for group in column.groups or () for level in group], values.labels.drop_nulls()
        known = set(values.keys) if grouped else ()
        if absent := [level for level, key in zip(grouped, column.keys_of(grouped), strict=True) if key not in known]:
            found.add("absent level", column.name, suggestion(absent[0], present.to_list()), absent)
        if (values.keys.filter(values.labels == "NA")).is_not_null().any():
            found.add("blank level", column.name)
    elif column.kind == "number" and cells.dtype == pl.String:
        signs = cells.filter(cells.cast(pl.Float64, strict=False).is_null()).str.extract(r"(\p{Sc})").drop_nulls()
        if len(signs := signs.str.normalize("NFKC").unique().sort()) > 1:
            found.add("currencies", column.name, examples=signs)
