"""The last pass over a large table: its rows are encoded, and dealt to the training, validation and test parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.tables.columns.spelling import Spellings
from margrave.tables.examples import Examples
from margrave.tables.findings import Findings
from margrave.tables.large.division import Division, Part
from margrave.tables.large.survey import Piece
from margrave.tables.sources import Source
from margrave.tables.terms.operations import Choose, Hash
from margrave.tables.training.preparing import Preparer


class Block(NamedTuple):
    X: Features
    codes: Ints
    weights: Floats | None


class Census:
    """What was counted while dealing."""

    def __init__(self, classes: int) -> None:
        self.findings, self.class_rows = Findings(), np.zeros((len(Part), classes), dtype=np.int64)
        self.held_out: dict[Part, list[Examples]] = {Part.VALIDATION: [], Part.TEST: []}  # without their inputs

    def add(self, other: Census) -> None:
        self.findings.extend(other.findings)
        self.class_rows += other.class_rows
        for part, rows in other.held_out.items():
            self.held_out[part] += rows

    def rows(self, *parts: Part) -> int:
        return int(self.class_rows[list(parts)].sum())


@dataclass(frozen=True)
class Dealer:
    prepare: Preparer
    spellings: Spellings
    encoder: Any
    division: Division

    def census(self) -> Census:
        return Census(len(self.prepare.target.classes))

    def blocks(self, piece: Piece, census: Census) -> Iterator[tuple[Part, Block]]:
        # Single precision halves what is stored and read in every pass, and holds an indicator exactly.
        only_indicators = all(isinstance(term.operation, Choose | Hash) for term in self.encoder.terms)
        for frame, tickets in piece.frames(self.spellings):
            rows = self.prepare.examples(Source(frame, spellings=self.spellings), tickets, census.findings)
            features = self.encoder.encode(rows.X, census.findings, np.float32 if only_indicators else np.float64)
            parts, units = self.division.parts(rows)
            np.add.at(census.class_rows, (parts, rows.codes), 1)
            labels = Examples(None, rows.codes.astype(np.int16), rows.weights, units=units)
            for part in Part:
                if len(chosen := np.flatnonzero(parts == part)):
                    census.held_out.get(part, []).append(own := labels.take(chosen))
                    yield part, Block(features[chosen], own.codes, own.weights)


def stacked(blocks: Sequence[Block]) -> Block:
    matrices, codes, weights = zip(*blocks, strict=True)
    X = sp.vstack(matrices, format="csr") if sp.issparse(matrices[0]) else np.concatenate(matrices)
    return Block(X, np.concatenate(codes), None if weights[0] is None else np.concatenate(weights))
