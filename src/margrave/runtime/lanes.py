"""Vectors of `WIDTH` floats that kernels keep in registers.

Numba vectorises neither exp, nor an arg-max, nor a sum carried across an outer loop. These are portable LLVM
vectors, which it splits into whatever registers the processor has. They add, subtract, multiply and divide with
each other and with scalars. Nothing is bounds-checked: pad arrays to a multiple of `WIDTH`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from margrave.runtime.jit import intrinsic

WIDTH = 64
# For `load_few`. What it gives can be stored, and takes arithmetic, but no other operation here.
FEW = 8
# `tagged` spends the last bits of each float on a position below this.
TAG_LIMIT = 4096
# Whether six float32 vectors fit in the registers at once.
MANY_REGISTERS = bool(binding.get_host_cpu_features().get("avx512f"))


def padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.width))


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """From a contiguous array, whose entries are counted as if it were flat."""
    return Lanes(array.dtype)(array, types.intp), _build_load


@intrinsic
def load_few(typing: Any, array: Any, start: Any) -> Any:
    return Lanes(array.dtype, FEW)(array, types.intp), _build_load


def _build_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature.args[0], signature.return_type, *args), align=1)


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, lanes, *args[:2]), align=1)

    return types.void(array, types.intp, Lanes(array.dtype, lanes.width)), build


@intrinsic
def larger(typing: Any, lanes: Any, other: Any) -> Any:
    """The maximum in each lane; `other` where `lanes` is NaN."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _larger(builder, *_operands(context, builder, signature, args))

    return lanes(lanes, other), build


@intrinsic
def exp2(typing: Any, lanes: Any) -> Any:
    """2 to the power of each lane, to within rounding. Powers are clipped, so that no result is subnormal."""
    degree, limit, fraction_bits = (6, 60.0, 23) if lanes.dtype == types.float32 else (12, 500.0, 52)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, words = args[0].type, _words(lanes)
        power = _larger(builder, args[0], vector(-limit))
        power = builder.select(builder.fcmp_ordered("<", power, vector(limit)), power, vector(limit))
        name = f"llvm.rint.v{WIDTH}f{lanes.dtype.bitwidth}"
        rint = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector]), name)
        whole = builder.call(rint, [power])
        rest = builder.fsub(power, whole, flags=["contract"])
        series, *terms = (vector(math.log(2) ** k / math.factorial(k)) for k in range(degree, -1, -1))
        for term in terms:
            series = builder.fadd(builder.fmul(series, rest, flags=["contract"]), term, flags=["contract"])
        exponent = builder.sext(builder.fptosi(whole, ir.VectorType(ir.IntType(32), WIDTH)), words)
        bits = builder.add(builder.bitcast(series, words), builder.shl(exponent, words(fraction_bits)))
        return builder.bitcast(bits, vector)

    return lanes(lanes), build


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], builder.fadd)

    return lanes.dtype(lanes), build


@intrinsic
def tagged(typing: Any, lanes: Any, start: Any) -> Any:
    """Each finite lane with its position, counted from a `start` that `WIDTH` divides, in its last bits."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = _words(lanes)
        first = _broadcast(builder, builder.trunc(args[1], words.element), words)
        value = builder.and_(builder.bitcast(args[0], words), words(-TAG_LIMIT))
        return builder.bitcast(builder.or_(value, builder.or_(first, words(list(range(WIDTH))))), args[0].type)

    return lanes(lanes, types.int64), build


@intrinsic
def tag_of_largest(typing: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        largest = _fold(builder, args[0], lambda first, second: _larger(builder, first, second))
        word = _words(lanes).element
        return builder.zext(builder.and_(builder.bitcast(largest, word), word(TAG_LIMIT - 1)), ir.IntType(64))

    return types.int64(lanes), build


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    @type_callable(symbol)
    def infer(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Lanes) else right if isinstance(right, Lanes) else None

    @lower_builtin(symbol, Lanes, Lanes)
    @lower_builtin(symbol, Lanes, types.Number)
    @lower_builtin(symbol, types.Number, Lanes)
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*_operands(context, builder, signature, args), flags=["contract"])


def _operands(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    lanes = signature.return_type
    vector = context.get_value_type(lanes)
    return [
        value if kind == lanes else _broadcast(builder, context.cast(builder, value, kind, lanes.dtype), vector)
        for value, kind in zip(args, signature.args, strict=True)
    ]


def _address(context: Any, builder: Any, array_type: Any, lanes: Lanes, array: Any, start: Any) -> Any:
    entry = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    return builder.bitcast(entry, context.get_value_type(lanes).as_pointer())


def _words(lanes: Lanes) -> Any:
    return ir.VectorType(ir.IntType(lanes.dtype.bitwidth), WIDTH)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _broadcast(builder: Any, scalar: Any, vector: Any) -> Any:
    return _pick(builder, builder.insert_element(vector(ir.Undefined), scalar, ir.IntType(32)(0)), [0] * vector.count)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (count := vector.type.count) > 1:
        halves = list(range(count // 2)), list(range(count // 2, count))
        vector = combine(*(_pick(builder, vector, half) for half in halves))
    return builder.extract_element(vector, ir.IntType(32)(0))


def _pick(builder: Any, vector: Any, positions: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(positions))(positions))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
