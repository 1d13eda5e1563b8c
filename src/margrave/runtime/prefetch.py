"""Asking for memory ahead of its use, where the order of rows is random."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from margrave.runtime.jit import intrinsic


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Starts to load the cache line of `array[position]`. A position past the end is harmless."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        entry = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, as_data = word(0), word(3), word(1)
        builder.call(function, [builder.bitcast(entry, cgutils.voidptr_t), for_reading, keep_close, as_data])

    return types.void(array, types.int64), build
