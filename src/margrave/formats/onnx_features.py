"""A table model's preprocessing in ONNX."""

import operator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.formats.onnx_graph import Graph, Value
from margrave.formats.onnx_levels import level_case
from margrave.formats.operations import require_operations
from margrave.tables.columns.column import Column
from margrave.tables.terms.encoder import Encoder, SparseEncoder
from margrave.tables.terms.operations import LARGEST_FEATURE, Choose, Multiply, Scale, Spread

_DAYS_IN_400_YEARS = 146097.0
# From 1 March of the year 0 to 1970. A year that starts in March has its leap day last.
_DAYS_TO_1970 = 719468.0


@dataclass(frozen=True)
class RowFeatures:
    """The features of each row, with the indicators never spelled out."""

    graph: Graph
    slots: list[int]
    values: Value | None  # (rows, slots): the continuous features
    choices: list[tuple[Choose, slice, Value]]  # each with its features, and the case of each row

    def times(self, weights: Floats) -> Value:
        """Features @ weights.T"""
        continuous = [] if self.values is None else [self.values @ weights[:, self.slots].T]
        return self._total(continuous, [choice.scores(weights[:, span]) for choice, span, _ in self.choices])

    def squared_norm(self) -> Value:
        """(rows, 1)"""
        continuous = [] if self.values is None else [(self.values * self.values).sum(axis=1)]
        return self._total(continuous, [(each.values**2 * (each.slots >= 0))[:, None] for each, _, _ in self.choices])

    def shifted(self, centre: Floats) -> RowFeatures:
        """With `centre` taken from the continuous features."""
        return self if self.values is None else replace(self, values=self.values - centre)

    def _total(self, continuous: list[Value], tables: list[Floats]) -> Value:
        chosen = [self.graph.op("Gather", table, case) for table, (*_, case) in zip(tables, self.choices, strict=True)]
        return reduce(operator.add, continuous + chosen)


def row_features(encoder: Encoder | SparseEncoder) -> RowFeatures:
    """Starts a graph, with an input for each named column or else one matrix."""
    if isinstance(encoder, SparseEncoder):
        graph = Graph(["X"])
        return RowFeatures(
            graph, list(range(encoder.width)), graph.input("X", float, encoder.width) / encoder.scale, []
        )
    if not all(encoder.names):
        raise InputError("an input needs a name, and one column has none")
    require_operations(encoder, Scale, Choose, Multiply, Spread)
    graph, slots, choices = Graph(encoder.names), list[int](), []
    cells = {
        name: graph.input(name, object if column.kind == "category" else float, *filter(None, [column.size]))
        for name, column in encoder.used.items()
    }
    continuous: dict[int, Value] = {}
    for position, (term, span) in enumerate(encoder.spans()):
        match term.operation:
            case Choose() as choice:
                choices.append((choice, span, _case(encoder.used[choice.column], choice, cells[choice.column])))
                continue
            case Scale() as scale:
                continuous[position] = _scaled(scale, cells[scale.column]).with_axis(1)
            case Multiply(factors, centre, unit):
                continuous[position] = (reduce(operator.mul, map(continuous.__getitem__, factors)) - centre) / unit
            case Spread() as spread:
                continuous[position] = _spread(spread, cells[spread.column])
        slots += range(span.start, span.stop)
    return RowFeatures(graph, slots, graph.side_by_side(list(continuous.values())) if slots else None, choices)


def _is_missing(numbers: Value) -> Value:
    return numbers.op("IsNaN").op("Or", numbers.op("IsInf"))


def _scaled(scale: Scale, numbers: Value) -> Value:
    absent = reduce(lambda so_far, code: so_far.op("Or", numbers.op("Equal", code)), scale.codes, _is_missing(numbers))
    return (absent.op("Where", scale.fill, numbers).op("Clip", *scale.bounds()) - scale.centre) / scale.scale


def _spread(spread: Spread, vectors: Value) -> Value:
    absent = _is_missing(vectors).as_double().sum(axis=1) > 0.0
    values = absent.op("Where", 0.0, (vectors - spread.centre) / spread.scale)
    return vectors.graph.side_by_side([values.op("Clip", -LARGEST_FEATURE, LARGEST_FEATURE), absent.as_double()])


def _case(column: Column, choice: Choose, cells: Value) -> Value:
    if column.kind == "category":
        return level_case(column, choice, cells)
    tested = (_calendar_part(choice.part, cells) if choice.part else cells).with_axis(1)
    # A key that matches outweighs the intervals, of which the highest that is reached wins. NaN equals nothing.
    edges = np.append(-np.inf, choice.edges)
    weights = [(tested >= edges).as_double() * np.arange(1.0, len(edges) + 1)]
    if choice.keys:
        weights.insert(0, tested.op("Equal", np.array(choice.keys, float)).as_double() * (len(edges) + 1.0))
    return _is_missing(cells).op("Where", len(choice.slots) - 1, cells.graph.side_by_side(weights).first_largest())


def _calendar_part(part: str, days: Value) -> Value:
    hours = _quotient((days * 86400.0).op("Round"), 3600)
    day = _quotient(hours, 24)
    if part == "hour":
        return _remainder(hours, 24)
    return _remainder(day + 3.0, 7) + 1.0 if part == "weekday" else _month(day)


def _month(day: Value) -> Value:
    """By the arithmetic of the Gregorian calendar, which repeats every 400 years."""
    day = _remainder(day + _DAYS_TO_1970, _DAYS_IN_400_YEARS)
    year = _quotient(day - _quotient(day, 1460) + _quotient(day, 36524) - _quotient(day, 146096), 365)
    day_of_year = day - (year * 365.0 + _quotient(year, 4) - _quotient(year, 100))
    months_from_march = _quotient(day_of_year * 5.0 + 2.0, 153)
    return _remainder(months_from_march + 2.0, 12) + 1.0


def _quotient(value: Value, divisor: float) -> Value:
    return (value / float(divisor)).op("Floor")


def _remainder(value: Value, divisor: float) -> Value:
    return value - _quotient(value, divisor) * float(divisor)
