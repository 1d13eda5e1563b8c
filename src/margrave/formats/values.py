"""Python values to JSON and back.

JSON's own types stand for themselves, except objects: each of those names its "type". Arrays go beside the JSON.
"""

import inspect
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from margrave.arrays import Labels
from margrave.errors import InputError
from margrave.formats.schema import RECORDS, SPLITTERS, class_of, tag_of


class Packer:
    """Collects in `arrays` those that packed values refer to, each once."""

    def __init__(self) -> None:
        self.arrays: dict[str, Labels] = {}
        self._names: dict[tuple[object, ...], str] = {}

    def pack(self, value: Any, where: str) -> Any:
        """`where` names the value in an error."""
        if isinstance(value, np.bool_ | np.number | np.str_):
            value = value.item()
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list | range):
            return [self.pack(item, where) for item in value]
        if isinstance(value, tuple):
            return {"type": "tuple", "items": self.pack(list(value), where)}
        if isinstance(value, Mapping):
            return {"type": "dict", "items": self.pack([list(pair) for pair in value.items()], where)}
        if isinstance(value, np.ndarray):
            return self._pack_array(value, where)
        if getattr(value, "format", None) == "csr":
            parts = {name: getattr(value, name) for name in ("data", "indices", "indptr", "shape")}
            return {"type": "csr", **self.pack_each(parts)}
        return self._pack_object(value, where)

    def _pack_array(self, array: Labels, where: str) -> Any:
        if array.dtype.kind in "OT":
            return {"type": "objects", "items": self.pack(array.tolist(), where)}
        # Two views of the same memory, such as `coef_` and the scorer's coefficients, share an entry.
        memory = (array.ctypes.data, array.shape, array.strides, array.dtype)
        name = self._names.setdefault(memory, f"arrays/{len(self._names)}.npy")
        self.arrays.setdefault(name, array)
        return {"type": "array", "entry": name}

    def _pack_object(self, value: Any, where: str) -> Any:
        tag = tag_of(value)
        if tag in RECORDS:
            fields = {stored: getattr(value, attribute) for stored, attribute in RECORDS[tag].items()}
            return {"type": tag, "fields": self.pack_each(fields)}
        if tag in SPLITTERS:
            state = vars(value) | getattr(value, "cvargs", {})
            names = inspect.signature(type(value)).parameters
            return {"type": tag, "parameters": self.pack_each({name: state[name] for name in names})}
        if isinstance(value, np.random.RandomState):
            return {"type": "random-state", "state": self.pack(value.get_state(), where)}
        kind = "a function" if callable(value) else f"a {type(value).__name__}"
        raise InputError(f"its {where} is {kind}, and a model file holds only data")

    def pack_each(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.pack(value, name) for name, value in values.items()}


@dataclass(frozen=True)
class Unpacker:
    arrays: Mapping[str, Labels]
    migrations: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)  # for records of an earlier format

    def unpack(self, node: Any) -> Any:
        """A malformed node raises whatever the constructors raise for it."""
        if isinstance(node, list):
            return [self.unpack(item) for item in node]
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "float":
                return float(node["value"])
            case "tuple":
                return tuple(self.unpack(node["items"]))
            case "dict":
                return dict(self.unpack(node["items"]))
            case "array":
                return self.arrays[node["entry"]]
            case "objects":
                return np.array(self.unpack(node["items"]), dtype=object)
            case "csr":
                return _csr(**self.unpack_each({name: part for name, part in node.items() if name != "type"}))
            case "random-state":
                generator = np.random.RandomState()
                generator.set_state(self.unpack(node["state"]))
                return generator
            case tag if tag in self.migrations:
                return self.migrations[tag](SimpleNamespace(**self.unpack_each(node["fields"])))
            case tag if tag in RECORDS:
                return _record(tag, self.unpack_each(node["fields"]))
            case tag if tag in SPLITTERS:
                return class_of(tag)(**self.unpack_each(node["parameters"]))
            case tag:
                raise InputError(f"it holds a {tag!r:.40}, which this version of Margrave does not know")

    def unpack_each(self, nodes: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.unpack(node) for name, node in nodes.items()}


def _record(tag: str, fields: Mapping[str, Any]) -> Any:
    if unknown := sorted(fields.keys() - RECORDS[tag].keys()):
        raise InputError(f"it holds a {tag!r} with {unknown[0]!r:.40}, which this version of Margrave does not know")
    return class_of(tag)(**{RECORDS[tag][name]: part for name, part in fields.items()})


def _csr(data: Labels, indices: Labels, indptr: Labels, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array  # Slow to import, and linear models do without it.

    matrix = csr_array((data, indices, indptr), shape=shape)
    # Compiled loops trust these indices. SciPy's own check passes over a matrix that claims to be empty.
    matrix.check_format(full_check=True)
    if (np.diff(matrix.indptr) < 0).any():
        raise ValueError("a sparse matrix has rows of negative length")
    return matrix
