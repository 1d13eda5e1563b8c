"""Rows to score, a batch at a time, read as the model's training rows were."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.column import Parsed
from margrave.tables.columns.frames import as_frame, matched_names, records_in
from margrave.tables.columns.spelling import IN_WORDS, MARKS, Locale, Spellings
from margrave.tables.findings import Findings
from margrave.tables.libsvm_text import first_index_of, is_libsvm, libsvm_batches, numbered_from
from margrave.tables.model import TableModel
from margrave.tables.reading.files import partitions, read_batches
from margrave.tables.reading.layout import Notes, ReadOptions
from margrave.tables.sources import Source, is_path, is_pattern, of_libsvm, of_object, of_table
from margrave.tables.terms.encoder import Encoder, SparseEncoder
from margrave.wording import listed

_CELLS_OF_A_WRONG_COLUMN = 20


class Intake:
    """Iterate for each batch and its typed inputs. What was not taken as it is written is added to `found`."""

    def __init__(self, model: TableModel, X: Any, options: ReadOptions | None, found: Findings) -> None:
        self._model, self._X, self._options, self._found = model, X, options or ReadOptions(), found

    def __iter__(self) -> Iterator[tuple[Source, Any]]:
        read: Counter[str] = Counter()
        for file in self._files():
            spellings, notes = None, tuple[str, ...]()
            for source in file:
                spellings, notes = self._spellings(source, spellings), source.notes
                X = self._model.encoder.parse(source.inputs, spellings, self._found)
                if isinstance(X, Parsed):
                    read.update(name for name in X.values if not read[name] and not X.gaps(name).all())
                yield replace(source, spellings=spellings), X
            for note in notes:
                self._found.add("file", detail=note)
        for each in self._found:
            if each.kind == "unreadable" and each.count >= _CELLS_OF_A_WRONG_COLUMN and not read[each.column]:
                kind = self._model.encoder.used[each.column].kind  # type: ignore[union-attr]
                raise InputError(
                    f"Column {each.column!r} should hold {kind}s, but none of its cells does: {listed(each.examples)}."
                )

    def _files(self) -> Iterator[Iterator[Source]]:
        """A file's last batch has all its notes."""
        model, X, options = self._model, self._X, self._options
        optional = (*model.targets, *filter(None, [model.weight_column, model.group_column]))
        if is_pattern(X):
            for path in partitions(os.fspath(X)):
                yield map(of_table, read_batches(path, options, model.layout, optional, may_be_empty=True))
        elif not is_path(X):
            yield iter([self._of_object(X)])
        elif is_libsvm(X):
            yield self._libsvm_batches(X, options.first_index)
        else:
            yield map(of_table, read_batches(X, options, model.layout, optional))

    def _spellings(self, source: Source, decided: Spellings | None) -> Spellings:
        """Decided once for a file, by its first batch. Later ones may only fill in what that left open."""
        encoder, options, trained = self._model.encoder, self._options, self._model.layout
        if not isinstance(encoder, Encoder):
            return {}
        usual = encoder.usual_spellings("" if source.has_semicolons else ".")
        # Semicolons usually, but not always, go with decimal commas. A file that differs there may differ in its mark.
        if source.from_file and trained and source.has_semicolons != (trained.separator == ";"):
            usual = {name: "" if spelling in MARKS else spelling for name, spelling in usual.items()}
        locale = Locale(options.decimal, options.dates, usual | (decided or {}), source.has_semicolons)
        spellings = encoder.spellings_of(source.inputs, locale)
        for name, spelling in spellings.items():
            if decided and decided.get(name, spelling) != spelling:
                raise InputError(
                    f"Part of the way through the file, column {name!r} changes to {IN_WORDS[spelling]}. "
                    f"Write it one way, or give {'--decimal' if spelling in MARKS else '--dates'}."
                )
            is_asked = spelling in (options.decimal, options.dates)
            if spelling != (encoder.used[name].spelling or ".") and not is_asked:
                self._found.add("other locale" if usual[name] else "locale", detail=IN_WORDS[spelling], examples=[name])
        return spellings

    def _of_object(self, X: Any) -> Source:
        """Rows without names are taken in training order."""
        model = self._model
        if hasattr(X, "to_frame") and set(map(str, getattr(X, "index", ()))) & set(model.input_names):
            X = X.to_dict()  # one row of a pandas frame
        used = getattr(model.encoder, "used", {})
        vectors = [X.get(name) for name in used if isinstance(X, dict) and used[name].kind == "vector"]
        if any(np.iterable(cells) and isinstance(next(iter(cells), None), Real) for cells in vectors):
            X = [X]  # one record, though it looks like columns
        if records_in(X):
            # Writers leave out a key that has no value, and whether another record has it must not matter.
            present = matched_names(used, (frame := as_frame(X)).columns)
            absent = [name for name in used if present and name not in present]
            self._found.count("absent key", len(absent), examples=absent)
            return Source(frame.with_columns(pl.lit(None, pl.String).alias(name) for name in absent))
        if not isinstance(X, np.ndarray | list | tuple):
            return of_object(X)
        rows: Any = np.atleast_2d(X) if isinstance(model.encoder, SparseEncoder) else as_frame(X)
        width, expected = rows.shape[1], model.input_width
        if width != expected:
            raise InputError(f"X has {width} features, but TableClassifier is expecting {expected} features as input.")
        if isinstance(rows, np.ndarray):
            return Source(pl.DataFrame(), rows)
        rows.columns = list(model.input_names) or rows.columns
        return Source(rows)

    def _libsvm_batches(self, path: Any, asked: int | None) -> Iterator[Source]:
        """Numbered as the training file was, since a file from 0 need not have any index of 0."""
        if not isinstance(self._model.encoder, SparseEncoder):
            raise InputError(f"{path} is LIBSVM text, but the model was fitted on a table with named columns.")
        first = self._model.encoder.first_index if asked is None else asked
        first = first_index_of(path) if first is None else first
        notes = Notes()
        for matrix, labels in libsvm_batches(path):
            before_first = np.count_nonzero(matrix.indices < first)
            if before_first and asked is None:
                raise InputError(
                    f"{path} has an index of 0, and the training file had none. Give --first-index 1 if an index "
                    "means the same in both files, or --first-index 0 if only this one counts from 0."
                )
            notes.count("Ignored {} value(s) with an index of 0.", before_first)
            yield replace(of_libsvm(numbered_from(first, matrix), labels, first), notes=notes.lines())
