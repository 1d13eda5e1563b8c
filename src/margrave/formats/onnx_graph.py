"""Builds an ONNX graph from ordinary arithmetic."""

from collections.abc import Iterable
from functools import partialmethod
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import margrave

# The first set of operators with regular expressions, and the file version that came with it.
_OPSET, _IR_VERSION = 20, 9


class Value:
    """A tensor in a graph. Its operators add nodes."""

    __array_ufunc__ = None  # So that an array on the left defers to these methods.

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, operator: str, *others: Any, **attributes: Any) -> Value:
        return self.graph.op(operator, self, *others, **attributes)

    def _from_right(self, operator: str, left: Any) -> Value:
        return self.graph.op(operator, left, self)

    __add__ = partialmethod(op, "Add")
    __sub__ = partialmethod(op, "Sub")
    __mul__ = partialmethod(op, "Mul")
    __truediv__ = partialmethod(op, "Div")
    __matmul__ = partialmethod(op, "MatMul")
    __neg__ = partialmethod(op, "Neg")
    __gt__ = partialmethod(op, "Greater")
    __ge__ = partialmethod(op, "GreaterOrEqual")
    __rsub__ = partialmethod(_from_right, "Sub")
    __rtruediv__ = partialmethod(_from_right, "Div")

    def at(self, index: Any, axis: int) -> Value:
        return self.op("Gather", np.asarray(index, np.int64), axis=axis)

    def with_axis(self, axis: int) -> Value:
        return self.op("Unsqueeze", [axis])

    def sum(self, axis: int) -> Value:
        """Keeps the axis."""
        return self.op("ReduceSum", [axis])

    def as_double(self) -> Value:
        return self.op("Cast", to=TensorProto.DOUBLE)

    def as_integer(self) -> Value:
        return self.op("Cast", to=TensorProto.INT64)

    def first_largest(self) -> Value:
        """The position along the second axis."""
        return self.op("ArgMax", axis=1, keepdims=0)


class Graph:
    def __init__(self, input_names: Iterable[str]) -> None:
        self._names = set(input_names)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def input(self, name: str, dtype: Any, *row_shape: int) -> Value:
        self._inputs.append(_declared(name, dtype, *row_shape))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: Any) -> None:
        name = self._unused(name)
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(_declared(name, dtype))

    def op(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        return self.op_with_results(1, operator, *operands, **attributes)[0]

    def op_with_results(self, count: int, operator: str, *operands: Any, **attributes: Any) -> list[Value]:
        """An operand that is not a `Value` becomes a constant."""
        names = [each.name if isinstance(each, Value) else self._constant(each) for each in operands]
        results = [self._unused(f"{operator}:{len(self._names)}") for _ in range(count)]
        self._nodes.append(helper.make_node(operator, names, results, **attributes))
        return [Value(self, name) for name in results]

    def side_by_side(self, blocks: list[Value]) -> Value:
        return self.op("Concat", *blocks, axis=1)

    def serialised(self) -> bytes:
        model = helper.make_model(
            helper.make_graph(self._nodes, "margrave", self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="margrave",
            producer_version=margrave.__version__,
        )
        return bytes(model.SerializeToString())

    def _constant(self, value: Any) -> str:
        name = self._unused(f"constant:{len(self._names)}")
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _unused(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name


def _declared(name: str, dtype: Any, *row_shape: int) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", *row_shape])
