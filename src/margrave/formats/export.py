"""A model in another system's format, preprocessing and threshold included. docs/export.md describes each."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from margrave.errors import InputError
from margrave.formats.libsvm_writer import to_liblinear, to_libsvm
from margrave.formats.sql import to_sql
from margrave.formats.state import State
from margrave.scoring.kernel import KernelMachine
from margrave.tables.model import TableModel

FORMATS = {"sql": "SQL", "onnx": "ONNX", "libsvm": "LIBSVM", "liblinear": "LIBLINEAR"}


def export(
    model: Any,
    to: str,
    *,
    dialect: str = "sqlite",
    table: str = "data",
    keep: Sequence[str] = (),
    libsvm_vote: bool = False,
) -> bytes:
    """The content of a file that scores as `model` does. Where the format cannot, raises InputError with the reason.

    For SQL, `dialect` is the database, `table` the table to score, and `keep` the columns to copy to the output.
    `libsvm_vote` accepts that LIBSVM picks among the classes of a one-vs-one model in its own way.
    """
    if to not in FORMATS:
        raise InputError(f"Cannot export to {to!r}. The formats are {', '.join(FORMATS)}.")
    try:
        scoring = State.of(model).table_model()
        machine = scoring.scorer.machine
        if isinstance(machine, KernelMachine) and machine.kernel.name in ("precomputed", "callable"):
            raise InputError(f"its kernel is {machine.kernel.name}, so the model does not hold the formula")
        if to == "sql":
            return to_sql(scoring, dialect, table, [keep] if isinstance(keep, str) else keep)
        if to == "libsvm":
            return to_libsvm(scoring, libsvm_vote)
        return _to_onnx(scoring) if to == "onnx" else to_liblinear(scoring)
    except InputError as error:
        raise InputError(f"Cannot export this model to {FORMATS[to]}: {error}.") from None


def _to_onnx(model: TableModel) -> bytes:
    if find_spec("onnx") is None:
        raise InputError("the onnx package is missing; install margrave[onnx]")
    from margrave.formats.onnx_model import to_onnx

    return to_onnx(model)
