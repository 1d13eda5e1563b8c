"""The one way in which loops are compiled."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import extending
from numba.core import caching, event

# Numba checks a compiled function's types itself, by rules of its own.
Compiled = Callable[..., Any]

# Enough freedom to vectorise sums, while infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
_COMPILED_LAYERS = ("runtime", "matrices", "problems", "solvers", "estimators")


def kernel(function: Compiled) -> Compiled:
    """A serial loop that releases the GIL, cached on disk where there is a folder to write to."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError, OSError):
        compiled._cache = _DiskCache(function)
    return compiled


def inline(function: Compiled) -> Compiled:
    """A small function for use inside kernels."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def intrinsic(definition: Compiled) -> Compiled:
    """An operation given as LLVM instructions. Callers leave out the definition's first argument."""
    return extending.intrinsic(definition)


@cache
def compiled_sources() -> dict[Path, bytes]:
    """This file and those that import it. Kernels take their callees and constants from no others."""
    package = Path(__file__).parents[1]
    sources = {path: path.read_bytes() for layer in _COMPILED_LAYERS for path in (package / layer).rglob("*.py")}
    return {path: text for path, text in sources.items() if b"margrave.runtime.jit" in text}


@cache
def _fingerprint() -> bytes:
    return hashlib.sha256(b"".join(sorted(compiled_sources().values()))).digest()


class _DiskCache(caching.FunctionCache):
    """Numba's own watches only a kernel's file, though the machine code holds callees from others."""

    def __init__(self, function: Compiled) -> None:
        super().__init__(function)
        stamp = _fingerprint(), self._impl.locator.get_source_stamp()
        self._cache_file = _StampedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # A full disk or a damaged index costs only time.
            super().save_overload(sig, data)


class _StampedFiles(caching.IndexDataCacheFile):
    """The index is written first, so after a failed write it can point to old code. Each file says what it holds."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (self._source_stamp, key, data))

    def load(self, key: Any) -> Any:
        try:
            found = super().load(key)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None
        return found[2] if found and found[:2] == (self._source_stamp, key) else None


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
