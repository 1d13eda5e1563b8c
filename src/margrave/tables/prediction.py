"""Scoring a file or frame of any size, a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from margrave.errors import InputError
from margrave.tables.columns.frames import find_columns
from margrave.tables.findings import Findings
from margrave.tables.intake import Intake
from margrave.tables.model import TableModel
from margrave.tables.reading.layout import ReadOptions


class Predictions:
    """Iterate for the scored rows, in the order they came. `rows`, `findings` and `notes` are complete after that."""

    def __init__(
        self,
        model: TableModel,
        X: Any,
        *,
        keep: Sequence[str] = (),
        reasons: int = 0,
        read_options: ReadOptions | None = None,
        command_line: bool = False,
    ) -> None:
        self.rows, self.findings, self._command_line = 0, Findings(), command_line
        self._model, self._keep = model, [keep] if isinstance(keep, str) else keep
        self._intake = Intake(model, X, read_options, self.findings)
        self._reasons = None
        if reasons:
            from margrave.tables.explaining.reasons import Reasons

            self._reasons = Reasons(model, reasons)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for source, X in self._intake:
            kept = [source.columns[name] for name in find_columns(source.columns.columns, self._keep)]
            features = self._model.encode(X, self.findings)
            decisions = self._model.decisions_of(features)
            scored = self._model.predictions(decisions)
            if self._reasons is not None:
                scored = scored.hstack(self._reasons.of(features, decisions))
            if clash := next((column.name for column in kept if column.name in scored.columns), None):
                raise InputError(f"Cannot keep the column {clash!r}, because the output has its own of that name.")
            self.rows += len(scored)
            yield pl.DataFrame([*kept, *scored])
        if not self._command_line:
            self.findings.warn()

    @property
    def notes(self) -> list[str]:
        return [finding.sentence(command_line=self._command_line) for finding in self.findings]
