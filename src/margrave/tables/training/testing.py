"""A test on rows that the caller gives, in place of a split."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.estimators.aligning import gathered
from margrave.evaluation.results import Evaluation
from margrave.tables.assessment import Assessment, labelled_batches
from margrave.tables.columns.column import Parsed
from margrave.tables.examples import Examples
from margrave.tables.findings import Finding, Findings
from margrave.tables.model import TableModel
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.sources import is_path, is_pattern
from margrave.tables.training.units import Copies
from margrave.wording import counted

_SHARE_THAT_FLATTERS = 0.05


@dataclass(frozen=True)
class TestTable:
    X: Any
    y: Any
    options: ReadOptions

    @classmethod
    def of(cls, test: Any, options: ReadOptions) -> TestTable | None:
        X, y = gathered(*test) if isinstance(test, tuple) else (*gathered(test), None)
        # It is read only after the fit, which may take long.
        if isinstance(X, str | os.PathLike) and X != "-" and not (os.path.exists(X) or is_pattern(X)):
            raise InputError(f"Cannot read {X}: there is no such file.")
        return None if X is None else cls(X, y, options)

    @property
    def name(self) -> str:
        return str(self.X) if is_path(self.X) else "the test table"

    def evaluation(self, model: TableModel, training: Examples, found: Findings) -> Evaluation:
        own, repeats = Findings(), 0
        if isinstance(training.X, Parsed):  # The test need not have the columns that the model does not use.
            used = {name: training.X.values[name] for name in model.encoder.names}  # type: ignore[union-attr]
            training = replace(training, X=replace(training.X, values=used))
        copies, keys = Copies.of(training)
        seen = np.setdiff1d(np.concatenate(copies.links(keys)), np.zeros(1, np.uint64))

        def watched() -> Iterator[Examples]:
            nonlocal repeats
            for batch in labelled_batches(model, self.X, self.y, None, None, self.options, own):
                _check_groups(training, batch, own)
                repeats += int(np.isin(copies.keys(batch.X), seen).any(axis=0).sum())
                yield batch

        try:
            evaluation = Assessment(model, watched(), own).evaluation()
        except InputError as error:
            raise InputError(f"Test rows: {error}") from error
        found.extend(own.of_rows("test"))
        count_repeats(repeats, evaluation.rows, found)
        return evaluation


def count_repeats(repeats: Any, test_rows: Any, found: Findings) -> None:
    kind = "repeats" if repeats > _SHARE_THAT_FLATTERS * test_rows else "few repeats"
    found.extend([Finding(kind, count=int(repeats), rows="test")] * bool(repeats))


def _check_groups(training: Examples, test: Examples, found: Findings) -> None:
    if training.groups is None:
        return
    if test.groups is None:
        found.add("unchecked groups")
    elif shared := int(np.count_nonzero(np.intersect1d(training.groups, test.groups))):
        raise InputError(
            f"They share {counted(shared, 'group')} with the training rows, which would flatter the model. "
            "Take those groups out of one table, or give no --group if the model is meant for known groups."
        )
