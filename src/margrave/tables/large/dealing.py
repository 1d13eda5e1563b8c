"""The second pass: each file's rows are encoded, and dealt to the training, validation and test parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.tables.columns.encoder import Encoder
from margrave.tables.examples import Roles
from margrave.tables.large.division import Division, Part
from margrave.tables.prediction import Tally
from margrave.tables.reading.files import Partition
from margrave.tables.reading.layout import Layout, ReadOptions
from margrave.tables.sources import of_table
from margrave.tables.targets import LabelReader, Target


class Block(NamedTuple):
    X: Features
    codes: Ints
    weights: Floats | None


class Census:
    """What was counted while dealing."""

    def __init__(self, target: Target) -> None:
        self.labels, self.cells = LabelReader(target), Tally()
        self.class_rows = np.zeros((len(Part), len(target.classes)), dtype=np.int64)

    def add(self, other: "Census") -> None:
        self.labels.add(other.labels)
        self.cells.add(other.cells.rows, other.cells.counts)
        self.class_rows += other.class_rows

    def rows(self, *parts: Part) -> int:
        return int(self.class_rows[list(parts)].sum())


@dataclass(frozen=True)
class Dealer:
    target: Target
    roles: Roles
    encoder: Encoder
    division: Division
    options: ReadOptions
    layout: Layout | None

    def blocks(self, number: int, file: Partition, census: Census) -> Iterator[tuple[Part, Block]]:
        # Single precision halves what is stored and read in every pass, and holds an indicator exactly.
        only_indicators = all(column.kind == "category" for column in self.encoder.columns)
        for batch, table in enumerate(file.batches(self.options, self.layout)):
            rows = self.roles.examples(of_table(table), census.labels)
            encoded = self.encoder.encode(rows.X, np.float32 if only_indicators else np.float64)
            census.cells.add(len(rows), encoded.cells)
            parts = self.division.parts(rows, (number, batch))
            np.add.at(census.class_rows, (parts, rows.codes), 1)
            for part in Part:
                if len(chosen := np.flatnonzero(parts == part)):
                    weights = None if rows.weights is None else rows.weights[chosen]
                    yield part, Block(encoded.matrix[chosen], rows.codes[chosen].astype(np.int16), weights)


def stacked(blocks: Sequence[Block]) -> Block:
    matrices, codes, weights = zip(*blocks, strict=True)
    X = sp.vstack(matrices, format="csr") if sp.issparse(matrices[0]) else np.concatenate(matrices)
    return Block(X, np.concatenate(codes), None if weights[0] is None else np.concatenate(weights))
