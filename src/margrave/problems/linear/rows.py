"""The training rows of a linear model. Every quantity that a solver needs is a sum or a selection over them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Array, Features, Floats, Ints
from margrave.matrices.design import Design, merged_moments, reciprocals
from margrave.matrices.sparse import SparseMatrix
from margrave.matrices.storage import as_matrix
from margrave.problems.linear.losses import Loss
from margrave.problems.linear.sampling import draw
from margrave.problems.linear.scales import Scales

# A row whose leverage is this many times the mean lies in a rare column.
_RARE = 20


@dataclass(frozen=True)
class Fit:
    """How well some coefficients fit the rows, before any penalty."""

    coefficients: Floats
    loss: float
    gradient: Floats
    curvature: Floats | None  # each row's, where the rows are in this process
    sample: LocalRows | None = None


@dataclass(frozen=True)
class Frame:
    """The coordinates that coefficients are in: the intercept is the score at `origin`."""

    origin: Floats
    scales: Scales
    total_weight: float

    @cached_property
    def reach(self) -> Floats:
        """(columns + 1, 1): how much a unit of each coefficient can move a score."""
        return np.append(self.scales.reach, 1.0)[:, None]


@dataclass(frozen=True)
class Measure:
    """`Matrix.moments` and the total weight of some rows. Those of different rows add up."""

    moments: Floats
    weight: float

    @classmethod
    def of(cls, rows: LocalRows) -> Measure:
        return cls(rows.design.moments(rows.weights), float(rows.weights.sum()))

    def __add__(self, other: Measure) -> Measure:
        return Measure(merged_moments([self.moments, other.moments]), self.weight + other.weight)

    def frame(self, centred: bool) -> Frame:
        scales = Scales.of(self.moments, self.weight, centred)
        return Frame(scales.centre, scales, self.weight)


class Rows(ABC):
    """Rows in this process, or in partitions elsewhere. Functions given to partitions must be picklable."""

    frame: Frame | None  # set by `centred`

    @property
    @abstractmethod
    def count(self) -> int: ...

    @property
    @abstractmethod
    def n_columns(self) -> int: ...

    @property
    @abstractmethod
    def has_intercept(self) -> bool: ...

    @abstractmethod
    def each[Result](self, function: Callable[[LocalRows], Result]) -> Iterable[Result]:
        """`function` of each partition, in one round."""

    def total(self, function: Callable[[LocalRows], tuple[Any, ...]]) -> tuple[Any, ...]:
        """The sum over the partitions of each part of the result."""
        return reduce(lambda total, parts: tuple(map(add, total, parts, strict=True)), self.each(function))

    @abstractmethod
    def gather(self, select: Callable[[LocalRows], LocalRows]) -> LocalRows:
        """What `select` picks from each partition, together in this process."""

    @abstractmethod
    def changed(self, change: Callable[[LocalRows], LocalRows], frame: Frame | None) -> Self:
        """Each partition after `change`."""

    @abstractmethod
    def scaled(self, factors: Floats) -> Self:
        """With each row's weight multiplied by its factor."""

    @abstractmethod
    def fit(self, loss: Loss, coefficients: Floats, sample_size: float = 0) -> Fit:
        """A `sample_size` says that `sample` will be asked for next, so that partitions can send it in this round."""

    @abstractmethod
    def sample(self, loss: Loss, fit: Fit, size: float) -> tuple[LocalRows, Floats]:
        """About `size` rows, reweighted so that their Hessian estimates that of all; and their curvature."""

    @property
    @abstractmethod
    def pass_cost(self) -> float:
        """Rough nanoseconds for `fit`, with one output."""

    @abstractmethod
    def gram_cost(self, rows: float) -> float:
        """Rough nanoseconds for the Gram matrix of that many rows."""

    def class_totals(self, loss: Loss) -> Floats:
        return np.asarray(self.total(partial(_totals, loss))[0])

    def best_constant(self, loss: Loss) -> Floats:
        """A good intercept for a model with no columns."""
        by_class, offsets = self.total(partial(_totals, loss))
        return np.asarray(loss.best_constant(by_class) - offsets / by_class.sum())

    def scores(self, coefficients: Floats) -> Floats:
        """With the offsets."""
        return np.concatenate(list(self.each(partial(_scores, coefficients))))

    def centred(self) -> Self:
        """The same rows, measured from their centre, with a `frame`. Refuses NaN and infinity."""
        if self.frame is not None:
            return self
        rows, frame = self, self.measure().frame(self.has_intercept)
        shift = frame.scales.offsets()
        if shift.any():
            rows = self.changed(partial(_shift, shift), None)
            # Afresh, since partitions would answer from their survey of the unshifted rows.
            frame = Rows.measure(rows).frame(self.has_intercept)
            # The sum is rounded, so the centre moves to where it landed.
            origin = frame.origin + shift
            frame = replace(frame, origin=origin, scales=replace(frame.scales, centre=origin - shift))
        return rows.changed(partial(_centre, frame), frame)

    def measure(self) -> Measure:
        return reduce(add, self.each(Measure.of))


@dataclass(frozen=True)
class LocalRows(Rows):
    design: Design
    targets: Array
    weights: Floats
    frame: Frame | None = None
    # In a sample, the factor by which each row's weight was raised.
    boost: Floats | None = None
    known_leverage: Floats | None = None
    # (rows, outputs): the part of each score that is given, not fitted.
    offsets: Floats | None = None

    @classmethod
    def of(cls, X: Features, targets: Array, weights: Floats, has_intercept: bool) -> LocalRows:
        return cls(Design(as_matrix(X), np.zeros(X.shape[1]), float(has_intercept)), targets, weights)

    @property
    def count(self) -> int:
        return self.design.matrix.shape[0]

    @property
    def n_columns(self) -> int:
        return self.design.matrix.shape[1]

    @property
    def has_intercept(self) -> bool:
        return bool(self.design.constant)

    def __sizeof__(self) -> int:
        """Dask would otherwise take a partition to be tiny, and move it between workers freely."""
        return 8 * self.design.matrix.entries + 16 * self.count

    def each[Result](self, function: Callable[[LocalRows], Result]) -> list[Result]:
        return [function(self)]

    def gather(self, select: Callable[[LocalRows], LocalRows]) -> LocalRows:
        return select(self)

    def changed(self, change: Callable[[LocalRows], Any], frame: Frame | None) -> Any:
        return change(self)

    def scaled(self, factors: Floats) -> Self:
        return replace(self, weights=self.weights * factors)

    def fit(self, loss: Loss, coefficients: Floats, sample_size: float = 0) -> Fit:
        targets, weights, curvature = self.targets, self.weights, np.empty((self.count, loss.outputs))

        def respond(span: slice, scores: Floats) -> tuple[float, Floats]:
            return loss.evaluate(self.with_offsets(scores, span), targets[span], weights[span], curvature[span])

        return Fit(coefficients, *self.design.sweep(coefficients, respond), curvature)

    def scores(self, coefficients: Floats) -> Floats:
        return self.with_offsets(self.design.times(coefficients))

    def with_offsets(self, scores: Floats, span: slice = slice(None)) -> Floats:
        return scores if self.offsets is None else scores + self.offsets[span]

    def dual_value(self, loss: Loss, duals: Floats, weights: Floats) -> float:
        """`Loss.dual_value`, for scores before their offsets."""
        value = loss.dual_value(duals, self.targets, weights)
        return value if self.offsets is None else value + float(np.vdot(duals, self.offsets))

    def curvature(self, loss: Loss, fit: Fit) -> Floats:
        if fit.curvature is not None:
            return fit.curvature
        return self.slopes_and_curvature(loss, fit.coefficients)[1]

    def slopes_and_curvature(self, loss: Loss, coefficients: Floats) -> tuple[Floats, Floats]:
        curvature = np.empty((self.count, loss.outputs))
        return loss.evaluate(self.scores(coefficients), self.targets, self.weights, curvature)[1], curvature

    def sample(self, loss: Loss, fit: Fit, size: float) -> tuple[LocalRows, Floats]:
        curvature = self.curvature(loss, fit)
        if self.count <= 1.5 * size:
            return self, curvature
        if loss.outputs > 1 and self.leverage.max() > _RARE * self.leverage.mean():
            # A class that is unlikely in such a column may rest on a few rows there.
            shares = self.design.diagonal_shares(loss.own_curvature(curvature, self.weights))
            importance = shares * reciprocals(self.weights * self.leverage)
        else:
            importance = loss.total_curvature(curvature)
        sample, index = self.drawn(importance, size, loss.curvature_floor)
        return sample, curvature[index]

    def drawn(self, importance: Floats, size: float, floor: float = 0.0) -> tuple[LocalRows, Ints]:
        """A reweighted sample, and the positions of its rows. See `draw`."""
        index, boost = draw(importance, self.weights, self.leverage, size, floor)
        sample = self.take(index)
        return replace(sample, weights=sample.weights * boost, boost=boost), index

    @property
    def leverage(self) -> Floats:
        """Each row's squared distance from the centre, in standard deviations. Rows in rare columns stand out."""
        if self.known_leverage is None:
            assert self.frame is not None
            distances = self.design.distances(reciprocals(self.frame.scales.variance))
            vars(self)["known_leverage"] = np.add(distances, 1, dtype=np.float32)
        assert self.known_leverage is not None
        return self.known_leverage

    def row_gram(self, factors: Floats) -> tuple[Floats, Floats]:
        """Column scales that even out these penalty factors, and the products of the rows under them.

        Columns that would drown the others, as free ones would, are shrunk. The last answer is kept.
        """
        assert self.frame is not None
        known: tuple[Floats, Floats, Floats] | None = vars(self).get("_row_gram")
        if known is None or (np.abs(known[0] - factors) > 1e-12 * factors).any():
            spread = np.sqrt(self.frame.scales.variance)
            roots = np.where(spread > 0, np.sqrt(factors), 1.0)
            usual = spread * roots > 0
            ceiling = 1e3 * np.median(spread[usual] / roots[usual]) if usual.any() else 1.0
            scale = ceiling / np.maximum(spread, ceiling * roots)
            known = vars(self)["_row_gram"] = factors, scale, self.design.matrix.row_gram(scale)
        return known[1:]

    @property
    def pass_cost(self) -> float:
        return self.design.matrix.pass_cost

    def gram_cost(self, rows: float) -> float:
        return self.design.matrix.gram_cost(rows)

    def take(self, index: Ints | slice) -> LocalRows:
        leverage, offsets = (
            None if values is None else values[index] for values in (self.known_leverage, self.offsets)
        )
        design = self.design.rows(index)
        return LocalRows(design, self.targets[index], self.weights[index], self.frame, None, leverage, offsets)

    def with_columns(self, index: Ints) -> LocalRows:
        frame = self.frame and replace(
            self.frame, origin=self.frame.origin[index], scales=self.frame.scales.columns(index)
        )
        return replace(self, design=self.design.columns(index), frame=frame)

    def as_sparse(self) -> LocalRows:
        if isinstance(matrix := self.design.matrix, SparseMatrix):
            return self
        return replace(self, design=replace(self.design, matrix=SparseMatrix.of(sp.csr_array(matrix.to_array()))))

    def packed(self) -> LocalRows:
        """For rows that many products will use. It may copy them."""
        return replace(self, design=replace(self.design, matrix=self.design.matrix.packed()))


def _totals(loss: Loss, rows: LocalRows) -> tuple[Floats, Floats | float]:
    return loss.class_totals(rows.targets, rows.weights), 0.0 if rows.offsets is None else rows.weights @ rows.offsets


def _scores(coefficients: Floats, rows: LocalRows) -> Floats:
    return rows.scores(coefficients)


def _shift(shift: Floats, rows: LocalRows) -> LocalRows:
    return replace(rows, design=replace(rows.design, matrix=rows.design.matrix.shifted(shift)))


def _centre(frame: Frame, rows: LocalRows) -> LocalRows:
    design = Design(rows.design.matrix, frame.scales.centre, rows.design.constant)
    return LocalRows(design, rows.targets, rows.weights, frame, offsets=rows.offsets)
