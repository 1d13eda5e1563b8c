"""The one way in which loops are compiled.

Numba's disk cache does not notice an edit to a callee in another file: delete `__pycache__` after one.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba import extending
from numba.core import event

# Numba checks a compiled function's types itself, by rules of its own.
Compiled = Callable[..., Any]

# Enough freedom to vectorise sums, while infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Compiled) -> Compiled:
    """A serial loop that releases the GIL, cached on disk where there is a folder to write to."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)


def inline(function: Compiled) -> Compiled:
    """A small function for use inside kernels."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def intrinsic(definition: Compiled) -> Compiled:
    """An operation given as LLVM instructions. Callers leave out the definition's first argument."""
    return extending.intrinsic(definition)


class _CompileNotice(event.Listener):
    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("margrave."):
            _announce_compilation()

    def on_end(self, event: Any) -> None:
        pass


@cache
def _announce_compilation() -> None:
    print("margrave: compiling for this processor; later runs reuse the result.", file=sys.stderr)


event.register("numba:compile", _CompileNotice())
