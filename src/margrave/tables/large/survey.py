"""The first look at a table: all of it if it is small, and otherwise a sample that its rows alone decide."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Ints
from margrave.errors import InputError
from margrave.runtime.progress import current_watcher
from margrave.runtime.threads import run_all
from margrave.tables.columns import cells as cell
from margrave.tables.columns.column import as_lists
from margrave.tables.columns.frames import label_series
from margrave.tables.columns.spelling import Locale, Spellings, converted, find_spellings, respelled
from margrave.tables.examples import Roles, target_names, with_roles
from margrave.tables.findings import Findings
from margrave.tables.libsvm_text import is_libsvm
from margrave.tables.reading.files import partitions, read_batches
from margrave.tables.reading.layout import Layout, ReadOptions
from margrave.tables.recipe import Recipe
from margrave.tables.sources import Source, is_path, is_pattern, of_table, training_source
from margrave.tables.targets import MAX_CLASSES
from margrave.tables.training.units import mixed, number_keys, tickets_of

SAMPLED_ROWS = 200_000
WHOLE_CELLS = 25_000_000
_CELLS_A_BATCH = 4_000_000
_MOST_NOTES = 10
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_WORDS_FOR_NUMBERS = {form(word): value for word, value in _FLAGS.items() for form in (str, str.title, str.upper)}
_GAPS = [form(word) for word in cell.MISSING_LEVELS + ("na", "nan") for form in (str, str.upper)] + ["NaN"]


@dataclass(frozen=True)
class Piece:
    """One partition of a table: a file, or a frame in memory."""

    batches: Callable[[], Iterable[Source]]
    options: ReadOptions
    tickets: Ints = field(default_factory=lambda: np.empty(0, np.uint64))

    def own_spellings(self, first: Source, usual: Spellings) -> Spellings:
        locale = Locale(self.options.decimal, self.options.dates, usual, first.has_semicolons)
        return find_spellings(first.columns, locale, {}, strict=False)

    def frames(self, spellings: Spellings) -> Iterator[tuple[pl.DataFrame, Ints]]:
        """Each batch in the table's spelling, which may not be the file's, with its tickets."""
        own, start = None, 0
        for source in self.batches():
            own, frame = self.own_spellings(source, spellings) if own is None else own, source.columns
            changes = [converted(frame[name], own.get(name, ""), wanted) for name, wanted in spellings.items()]
            yield frame.with_columns(changes), self.tickets[start : (start := start + frame.height)]


@dataclass
class Survey:
    sample: Source
    roles: Roles
    rows: int
    # Only for a table that is larger than its sample.
    partitions: list[Piece] = field(default_factory=list)
    sample_tickets: Ints | None = None
    labels: dict[str, Counter[Any]] = field(default_factory=lambda: defaultdict(Counter))
    extremes: dict[str, tuple[float, float]] = field(default_factory=dict)

    def spell(self, recipe: Recipe, options: ReadOptions, found: Findings) -> None:
        for note in self.sample.notes:
            found.add("file", detail=note)
        self.sample = recipe.spelled(self.sample, self.roles, options, found)

    def label_counts(self) -> dict[str, Counter[Any]]:
        counts = self.labels or self.roles.label_counts(self.sample)
        if self.roles.weight is not None and self.rows and not any(counts.values()):
            raise InputError("Every weight is zero, so there is no row to learn from.")
        return counts


def surveyed(X: Any, given: dict[str, Any], options: ReadOptions, scheduler: Any, in_memory: str | None) -> Survey:
    """`in_memory` names what, if anything, cannot be fitted from a sample and partitions."""
    y, others = given["target"], {role: values for role, values in given.items() if role != "target"}
    if not is_pattern(X) and scheduler is None:
        source, roles = with_roles(training_source(X, target_names(y), options), y, **others)
        if hasattr(X, "iloc") and X.ndim == 2 and roles.named("target"):  # Its labels keep their pandas types.
            own = (label_series(name, X.iloc[:, source.columns.get_column_index(name)]) for name in roles.target)
            source = replace(source, columns=source.columns.with_columns(own))
        survey = Survey(source, roles, source.inputs.shape[0])
        if source.matrix is not None or in_memory or _is_multilabel(survey) or not _is_large(*source.columns.shape):
            return survey
        slices = source.columns.iter_slices(_CELLS_A_BATCH // source.columns.width + 1)
        batches = [replace(source, columns=frame) for frame in slices]
        return _sampled(survey, [Piece(lambda: batches, options)], None)

    if not is_path(X) or X == "-":
        raise InputError("--scheduler needs a file, or a pattern of files, that the workers can read.")
    files = partitions(os.fspath(X))
    if files and is_libsvm(files[0]):
        raise InputError("LIBSVM text is fitted in memory, from one file. A pattern or cluster needs a table.")
    read = partial(read_batches, options=options, targets=target_names(y), may_be_empty=True)
    first = next(chain.from_iterable(map(read, files)), None)
    if first is None:
        raise InputError("None of the files has any rows.")
    source, roles = with_roles(of_table(first), y, **others)
    if roles.given:
        raise InputError("With a pattern of files, the target, weight, group and time must be columns of the files.")
    pieces = [Piece(partial(_batches, file, options, first.layout), options) for file in files]
    survey = Survey(source, roles, 0)
    return _sampled(survey, pieces, in_memory or ("A fit with several labels" if _is_multilabel(survey) else None))


def _is_large(rows: int, columns: int) -> bool:
    return rows > SAMPLED_ROWS and rows * columns > WHOLE_CELLS


def _is_multilabel(survey: Survey) -> bool:
    return len(survey.roles.target) > 1


def _batches(file: str, options: ReadOptions, like: Layout) -> Iterator[Source]:
    for table in read_batches(file, options, like, may_be_empty=True):
        if set(table.frame.columns) != set(like.names):
            raise InputError(f"The columns of {file} differ from those of the first file.")
        yield replace(of_table(table), columns=table.frame[list(like.names)])


def _sampled(survey: Survey, pieces: list[Piece], in_memory: str | None) -> Survey:
    """Rows are kept until they prove too many. From then on each gets a key, and a second pass fetches the sample."""
    spellings, notes, survey.rows = dict[str, str](), dict[str, None](), 0
    keys, waiting = [list[Ints]() for _ in pieces], list[tuple[int, Source]]()
    for number, piece in enumerate(pieces):
        own, source = None, None
        for source in piece.batches():
            own = piece.own_spellings(source, spellings) if own is None else own
            spellings, survey.rows = own | spellings, survey.rows + source.columns.height
            waiting.append((number, replace(source, spellings=own)))
            while waiting and _is_large(survey.rows, source.columns.width):
                if in_memory:
                    raise InputError(f"{in_memory} needs the rows in memory, so give so large a table as one file.")
                keys[waiting[0][0]].append(_observed(survey, waiting.pop(0)[1]))
        notes |= dict.fromkeys(source.notes if source else ())
        current_watcher()("surveying the rows", (number + 1) / len(pieces))
    if waiting:
        pieces = [
            replace(piece, batches=partial(list, [each for k, each in waiting if k == number]))
            for number, piece in enumerate(pieces)
        ]
        frames = [frame for piece in pieces for frame, _ in piece.frames(spellings)]
    else:
        every = np.concatenate(list(chain(*keys)))
        tickets = tickets_of(every, np.argsort(every))
        cutoff = np.partition(tickets, SAMPLED_ROWS)[SAMPLED_ROWS]
        shares = np.split(tickets, np.cumsum([sum(map(len, own)) for own in keys]))
        survey.partitions = [replace(piece, tickets=share) for piece, share in zip(pieces, shares, strict=False)]
        survey.sample_tickets = tickets[tickets < cutoff]
        batches = (batch for piece in survey.partitions for batch in piece.frames(spellings))
        frames = [_compacted(frame.filter(own < cutoff)) for frame, own in batches]
    frame = pl.concat(frames, how="vertical_relaxed", rechunk=True)
    survey.sample = replace(survey.sample, columns=frame, notes=tuple(notes)[:_MOST_NOTES], spellings=spellings)
    return survey


def _observed(survey: Survey, source: Source) -> Ints:
    """Counts a batch's labels, notes its extremes, and gives each row a key that no format or type changes."""
    for name, counts in survey.roles.label_counts(source).items():
        for label, rows in counts.items():  # Files may store one column in different types.
            survey.labels[name][str(label) if source.from_file else label] += rows
        if len(survey.labels[name]) > 10 * MAX_CLASSES:
            raise InputError(f"The target {name!r} has more than {MAX_CLASSES:,} classes, which is the limit.")
    columns = [respelled(cells, source.spellings.get(cells.name, "")) for cells in source.columns]
    total = np.zeros(source.columns.height, np.uint64)
    for cells, (keys, values) in zip(columns, run_all(_cell_keys, columns), strict=True):
        total += mixed(keys + pl.Series([cells.name]).hash().to_numpy())
        if values.null_count() < len(values):
            seen: Any = (values.min(), values.max(), *survey.extremes.get(cells.name, ()))
            survey.extremes[cells.name] = min(seen), max(seen)
    return total


def _cell_keys(cells: pl.Series) -> tuple[Ints, pl.Series]:
    """With the numbers, or the days, among the cells. A typed cell gets the key of the text that it is saved as."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime):
        values = cell.days(cells) if cells.dtype.is_temporal() else cell.numbers(cells)
        return number_keys(values.to_numpy()), values
    if cells.dtype in (pl.List, pl.Array) and cells.dtype.inner.is_numeric():  # type: ignore[attr-defined]
        return number_keys(_first_elements(cells).to_numpy()), cells.clear()
    text = cell.as_text(cells)
    values = cell.numbers(text.cast(pl.Float64, strict=False))
    if values.null_count() > text.null_count():
        if len(special := text.is_in([*_WORDS_FOR_NUMBERS, *_GAPS]).arg_true()):
            values = values.scatter(special, text[special].replace_strict(_WORDS_FOR_NUMBERS, default=None))
            text = text.clone().scatter(special, None)
        for mark, start, read in _TYPED_TEXT:
            if text.str.contains(mark, literal=True).any() and len(typed := text.str.contains(start).arg_true()):
                values = values.scatter(typed, read(text[typed]))
    is_word = (values.is_null() & text.is_not_null()).to_numpy()
    if is_word.all():
        return text.hash().to_numpy(), values
    return np.where(is_word, text.hash().to_numpy(), number_keys(values.to_numpy())), values


def _first_elements(vectors: pl.Series) -> pl.Series:
    return as_lists(vectors).list.first()


_TYPED_TEXT = (("-", r"^\d{4}-\d", cell.days), (":", r"^\d\d?:\d\d", cell.hours), ("[", r"^\[", _first_elements))


def _compacted(frame: pl.DataFrame) -> pl.DataFrame:
    """A filtered string column still points into its source's buffers, and would keep every batch in memory."""
    return frame.with_columns(pl.col(pl.String) + "").rechunk()
