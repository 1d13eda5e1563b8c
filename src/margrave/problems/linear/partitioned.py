"""Training rows in partitions, each of which is a `LocalRows` somewhere else."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from margrave.arrays import Floats
from margrave.matrices.design import Design
from margrave.matrices.storage import stacked
from margrave.problems.linear.losses import Loss
from margrave.problems.linear.rows import Fit, Frame, LocalRows, Measure, Rows
from margrave.runtime.partitions import LARGE_TASK, Partitions

# Nanoseconds for a round, however little it does, and for each entry that travels.
_ROUND_COST = 2e7
_TRAVEL_COST = 15
_MOST_SAMPLED_ENTRIES = 1 << 24

# Rows as they travel: X, targets, weights, boosts and offsets.
Parcel = tuple[Any, Any, Floats, Floats, Floats | None]


@dataclass
class Traffic:
    """What a fit moved between this process and the partitions."""

    rounds: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0


@dataclass(frozen=True)
class Extent:
    """The size of one partition."""

    count: int
    entries: int
    pass_cost: float
    gram_cost: float

    @classmethod
    def of(cls, rows: LocalRows) -> Extent:
        return cls(rows.count, rows.design.matrix.entries, rows.pass_cost, rows.gram_cost(rows.count))


@dataclass(frozen=True)
class PartitionedRows(Rows):
    partitions: Partitions
    extents: list[Extent]
    # Taken in the first round, before any class weights. It only preconditions, so that does no harm.
    surveyed: Measure
    constant: float  # as in `Design`
    frame: Frame | None = None
    traffic: Traffic = field(default_factory=Traffic)

    @property
    def count(self) -> int:
        return sum(extent.count for extent in self.extents)

    @property
    def n_columns(self) -> int:
        return int(self.surveyed.moments.shape[1])

    @property
    def has_intercept(self) -> bool:
        return bool(self.constant)

    def measure(self) -> Measure:
        return self.surveyed

    def each[Result](self, function: Callable[[LocalRows], Result]) -> Iterator[Result]:
        self.traffic.rounds += 1
        size = _pickled_size(function)
        self.traffic.bytes_sent += size if size > LARGE_TASK else size * len(self.partitions)
        for result in self.partitions.run(function):
            self.traffic.bytes_received += _pickled_size(result)
            yield result

    def gather(self, select: Callable[[LocalRows], LocalRows]) -> LocalRows:
        return self._joined(self.each(partial(_selected, select)))

    def _joined(self, parcels: Iterable[Parcel]) -> LocalRows:
        assert self.frame is not None
        arrays, *columns, offsets = zip(*parcels, strict=True)
        targets, weights, boost = map(np.concatenate, columns)
        design = Design(stacked(arrays), self.frame.scales.centre, self.constant)
        joined = None if offsets[0] is None else np.concatenate(offsets)
        return LocalRows(design, targets, weights, self.frame, boost, offsets=joined)

    def changed(self, change: Callable[[LocalRows], LocalRows], frame: Frame | None) -> Self:
        return replace(self, partitions=self.partitions.then([change] * len(self.partitions)), frame=frame)

    def scaled(self, factors: Floats) -> Self:
        pieces = np.split(factors, np.cumsum([extent.count for extent in self.extents])[:-1])
        return replace(self, partitions=self.partitions.then([partial(_scaled, piece) for piece in pieces]))

    def fit(self, loss: Loss, coefficients: Floats, sample_size: float = 0) -> Fit:
        share = min(sample_size / self.count, _MOST_SAMPLED_ENTRIES / max(1, self._entries))
        value, gradient, parcels = self.total(partial(_fit, loss, coefficients, share))
        return Fit(coefficients, value, gradient, None, self._joined(parcels) if share else None)

    def sample(self, loss: Loss, fit: Fit, size: float) -> tuple[LocalRows, Floats]:
        sample = fit.sample or self.fit(loss, fit.coefficients, size).sample
        assert sample is not None
        return sample, sample.curvature(loss, fit)

    @property
    def pass_cost(self) -> float:
        return _ROUND_COST + sum(extent.pass_cost for extent in self.extents)

    def gram_cost(self, rows: float) -> float:
        return rows / self.count * (sum(extent.gram_cost for extent in self.extents) + _TRAVEL_COST * self._entries)

    @property
    def _entries(self) -> int:
        return sum(extent.entries for extent in self.extents)


def _pickled_size(value: Any) -> int:
    buffers: list[pickle.PickleBuffer] = []
    size = len(pickle.dumps(value, protocol=5, buffer_callback=buffers.append))
    return size + sum(buffer.raw().nbytes for buffer in buffers)


def _fit(loss: Loss, coefficients: Floats, share: float, rows: LocalRows) -> tuple[float, Floats, list[Parcel]]:
    fit = rows.fit(loss, coefficients)
    parcels = [_parcel(rows.sample(loss, fit, share * rows.count + 1)[0])] if share else []
    return fit.loss, fit.gradient, parcels


def _selected(select: Callable[[LocalRows], LocalRows], rows: LocalRows) -> Parcel:
    return _parcel(select(rows))


def _parcel(rows: LocalRows) -> Parcel:
    boost = np.ones(rows.count) if rows.boost is None else rows.boost
    return rows.design.matrix.to_array(), rows.targets, rows.weights, boost, rows.offsets


def _scaled(factors: Floats, rows: LocalRows) -> LocalRows:
    return rows.scaled(factors)
