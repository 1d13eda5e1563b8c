"""The first pass over the files: every label is counted, and a sample of the rows is kept."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from margrave.errors import InputError
from margrave.runtime.progress import current_watcher
from margrave.tables.examples import Roles
from margrave.tables.reading.files import Partition
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.sources import Source, of_table
from margrave.tables.targets import MAX_CLASSES, label_counts

SAMPLED_ROWS = 200_000
_MOST_NOTES = 10


class Survey:
    def __init__(self, files: list[Partition], roles: Roles, options: ReadOptions) -> None:
        first = next((of_table(table) for file in files for table in file.batches(options)), None)
        if first is None:
            raise InputError("None of the files has any rows.")
        self.roles = roles.resolved(first)
        self.label_counts: dict[str, Counter[Any]] = defaultdict(Counter)
        self._notes: dict[str, None] = {}
        frame, self.rows = sample_rows(self._frames(files, first, options), SAMPLED_ROWS)
        self.sample = replace(first, columns=frame, written=frame, notes=tuple(self._notes)[:_MOST_NOTES])

    def _frames(self, files: list[Partition], first: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
        for number, file in enumerate(files):
            notes: tuple[str, ...] = ()
            for table in file.batches(options, first.layout):
                if set(table.frame.columns) != set(first.columns.columns):
                    raise InputError(f"The columns of {file.path} differ from those of {files[0].path}.")
                for name in self.roles.target:
                    self._count(name, table.frame[name])
                notes = table.notes
                yield table.frame
            self._notes |= dict.fromkeys(notes)
            current_watcher()("surveying the files", (number + 1) / len(files))

    def _count(self, name: str, labels: pl.Series) -> None:
        # Files may store one column in different types, so labels are counted as text.
        self.label_counts[name] += label_counts(labels.cast(pl.String))
        if len(self.label_counts[name]) > 10 * MAX_CLASSES:
            raise InputError(f"The target {name!r} has more than {MAX_CLASSES:,} classes, which is the limit.")


def sample_rows(frames: Iterable[pl.DataFrame], size: int) -> tuple[pl.DataFrame, int]:
    """A uniform sample of the rows of all the frames, in their order, and the number of rows. One pass."""
    random = np.random.RandomState(0)
    sample, tickets, cutoff, total = pl.DataFrame(), np.empty(0), 1.0, 0
    for frame in frames:
        total += frame.height
        drawn = random.random_sample(frame.height)
        entering = frame.filter(drawn <= cutoff)
        sample = pl.concat([sample, entering], how="diagonal_relaxed") if sample.width else entering
        tickets = np.append(tickets, drawn[drawn <= cutoff])
        if len(tickets) > size:
            cutoff = np.partition(tickets, size - 1)[size - 1]
            sample, tickets = _compacted(sample.filter(tickets <= cutoff)), tickets[tickets <= cutoff]
    return sample, total


def _compacted(frame: pl.DataFrame) -> pl.DataFrame:
    """A filtered string column still points into its source's buffers, and would keep every batch in memory."""
    return frame.with_columns(pl.col(pl.String) + "").rechunk()
