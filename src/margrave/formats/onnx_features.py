"""A table model's preprocessing in ONNX."""

import operator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.formats.onnx_graph import Graph, Value
from margrave.formats.onnx_levels import level_case
from margrave.formats.operations import Choice, Lookup, Scaled, Steps, operations
from margrave.tables.columns.encoder import Encoder, SparseEncoder

_DAYS_IN_400_YEARS = 146097.0
# From 1 March of the year 0 to 1970. A year that starts in March has its leap day last.
_DAYS_TO_1970 = 719468.0


@dataclass(frozen=True)
class RowFeatures:
    """The features of each row, with the indicators never spelled out."""

    graph: Graph
    slots: list[int]
    values: Value | None  # (rows, slots): the continuous features
    choices: list[tuple[Choice, Value]]  # each with the case of each row

    def times(self, weights: Floats) -> Value:
        """Features @ weights.T"""
        continuous = [] if self.values is None else [self.values @ weights[:, self.slots].T]
        return self._total(continuous, [choice.scores(weights) for choice, _ in self.choices])

    def squared_norm(self) -> Value:
        """(rows, 1)"""
        continuous = [] if self.values is None else [(self.values * self.values).sum(axis=1)]
        return self._total(continuous, [(each.values**2 * (each.slots >= 0))[:, None] for each, _ in self.choices])

    def shifted(self, centre: Floats) -> "RowFeatures":
        """With `centre` taken from the continuous features."""
        return self if self.values is None else replace(self, values=self.values - centre)

    def _total(self, continuous: list[Value], tables: list[Floats]) -> Value:
        chosen = [self.graph.op("Gather", table, case) for table, (_, case) in zip(tables, self.choices, strict=True)]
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
    graph, steps = Graph(encoder.names), operations(encoder)
    sources = dict.fromkeys(each.source for each in steps)
    cells = {source: graph.input(source.name, object if source.kind == "category" else float) for source in sources}
    continuous = {each.slot: _scaled(each, cells[each.source]) for each in steps if isinstance(each, Scaled)}
    if products := encoder.products:
        for number, factors in enumerate(products.factors):
            product = reduce(operator.mul, (continuous[factor] for factor in factors))
            slot = encoder.width - len(products.factors) + number
            continuous[slot] = (product - products.centre[number]) / products.scale[number]
    values = graph.side_by_side([value.with_axis(1) for value in continuous.values()]) if continuous else None
    choices = [(each, _case(each, cells[each.source])) for each in steps if not isinstance(each, Scaled)]
    return RowFeatures(graph, list(continuous), values, list(choices))


def _where_missing(numbers: Value, instead: float | int, otherwise: Value) -> Value:
    return numbers.op("IsNaN").op("Or", numbers.op("IsInf")).op("Where", instead, otherwise)


def _scaled(scaled: Scaled, numbers: Value) -> Value:
    bounded = _where_missing(numbers, scaled.fill, numbers).op("Clip", scaled.low, scaled.high)
    return (bounded - scaled.centre) / scaled.scale


def _case(choice: Lookup | Steps, cells: Value) -> Value:
    if isinstance(choice, Steps):
        edges = np.append(-np.inf, choice.edges)
        case = (cells.with_axis(1) >= edges).as_integer().op("ReduceSum", [1], keepdims=0) - 1
    elif choice.source.kind == "category":
        return level_case(choice, cells)
    else:
        tested = _calendar_part(choice.part, cells) if choice.part else cells
        # The half that stands for any other value wins where no key matches. NaN equals nothing.
        matches = tested.with_axis(1).op("Equal", np.append(choice.keys, np.nan)).as_double()
        case = (matches + np.append(np.zeros(len(choice.keys)), 0.5)).first_largest()
    return _where_missing(cells, len(choice.slots) - 1, case)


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
