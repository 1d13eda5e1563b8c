"""Scoring a file or frame of any size, a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from margrave.arrays import Features
from margrave.errors import InputError
from margrave.tables.columns.features import CellCounts
from margrave.tables.examples import find_columns
from margrave.tables.model import TableModel
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.sources import Source, batches


class Tally:
    """Counts, over many batches, the rows and the cells that could not be taken as written."""

    def __init__(self) -> None:
        self.rows = 0
        self.counts: dict[str, CellCounts] = {}

    def encode(self, model: TableModel, X: Any) -> Features:
        encoded = model.encode(X)
        self.add(encoded.matrix.shape[0], encoded.cells)
        return encoded.matrix

    def add(self, rows: int, cells: dict[str, CellCounts]) -> None:
        self.rows += rows
        for name, counts in cells.items():
            self.counts[name] = self.counts[name] + counts if name in self.counts else counts

    def notes(self) -> list[str]:
        return [f"{name}: {counts.describe()}." for name, counts in self.counts.items()]


class Predictions:
    """Iterate for the scored rows, in the order they came. `rows` and `notes` are complete after that."""

    def __init__(
        self,
        model: TableModel,
        X: Any,
        *,
        keep: Sequence[str] = (),
        reasons: int = 0,
        read_options: ReadOptions | None = None,
    ) -> None:
        self._model, self._keep = model, [keep] if isinstance(keep, str) else keep
        self._sources = batches(model, X, read_options or ReadOptions())
        self._tally = Tally()
        self._file_notes: tuple[str, ...] = ()
        self._reasons = None
        if reasons:
            from margrave.tables.explaining.reasons import Reasons

            self._reasons = Reasons(model, reasons)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for source in self._sources:
            self._file_notes = source.notes
            yield self._scored(source)

    @property
    def rows(self) -> int:
        return self._tally.rows

    @property
    def notes(self) -> list[str]:
        return [*self._file_notes, *self._tally.notes()]

    def _scored(self, source: Source) -> pl.DataFrame:
        kept = [source.written[name] for name in find_columns(source.written.columns, self._keep)]
        features = self._tally.encode(self._model, source.inputs)
        decisions = self._model.decisions_of(features)
        scored = self._model.predictions(decisions)
        if self._reasons is not None:
            scored = scored.hstack(self._reasons.of(features, decisions))
        if clash := next((column.name for column in kept if column.name in scored.columns), None):
            raise InputError(f"Cannot keep the column {clash!r}, because the output has its own column of that name.")
        return pl.DataFrame([*kept, *scored])
