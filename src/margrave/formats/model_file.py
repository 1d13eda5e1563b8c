"""Saving and loading models. docs/model-file.md describes the format."""

import codecs
import io
import os
import warnings
from typing import Any, BinaryIO

import margrave
from margrave.atomic import atomic_write
from margrave.errors import DataWarning, InputError
from margrave.formats import format_1
from margrave.formats.archive import SIGNATURE, read_archive, write_archive
from margrave.formats.consistency import check_consistency
from margrave.formats.state import ESTIMATORS, State
from margrave.formats.values import Packer, Unpacker
from margrave.scoring.kernel import KernelMachine
from margrave.tables.model import TableModel

FORMAT = 2

_TEXT_MODEL_OPENINGS = (b"svm_type", b"solver_type")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Writes a fitted estimator or `TableClassifier`. If that fails, an earlier file at `path` stays as it was."""
    with atomic_write(path) as stream:
        write_model(model, stream)


def write_model(model: Any, stream: BinaryIO) -> None:
    try:
        state, packer = State.of(model), Packer()
        document = {
            "format": FORMAT,
            "written_by": f"margrave {margrave.__version__}",
            "estimator": state.estimator,
            "parameters": packer.pack_each(state.parameters),
            "fitted": packer.pack_each(state.fitted),
        }
        write_archive(stream, document, packer.arrays)
    except InputError as error:
        raise InputError(f"Cannot save this model: {error}.") from None
    machine = (state.fitted.get("scorer_") or state.table_model().scorer).machine
    if isinstance(machine, KernelMachine) and machine.kernel.name != "precomputed":
        warnings.warn(
            f"A kernel model holds training rows, as its {machine.vectors.shape[0]:,} support vectors. "
            "Share its file as you would the data.",
            DataWarning,
            stacklevel=3,
        )


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that was saved, or the one that matches a LIBSVM or LIBLINEAR model. Runs no code from the file."""
    return _load(path, scoring_only=False)


def load_table_model(path: str | os.PathLike[str]) -> TableModel:
    """Just what scoring needs, from any file that `load` reads, without importing scikit-learn."""
    model: TableModel = _load(path, scoring_only=True)
    return model


def _load(path: str | os.PathLike[str], scoring_only: bool) -> Any:
    try:
        with open(path, "rb") as file:
            return _parse(file if file.seekable() else io.BytesIO(file.read()), scoring_only)
    except OSError as error:
        raise InputError(f"Cannot load {path}: {error.strerror or error}.") from error
    except InputError as error:
        raise InputError(f"Cannot load {path}: {str(error).removesuffix('.')}.") from error


def _parse(stream: BinaryIO, scoring_only: bool) -> Any:
    try:
        state = _read_state(stream, scoring_only)
        check_consistency(state)
        return state.table_model() if scoring_only else state.restored()
    except InputError, ImportError:
        raise
    except Exception as error:
        # zipfile, zlib, json, NumPy and each constructor have their own ways to reject a malformed file.
        raise InputError(f"it is damaged or cut short ({error!r:.100})") from error


def _read_state(stream: BinaryIO, scoring_only: bool) -> State:
    opening = stream.read(16)
    stream.seek(0)
    if opening.removeprefix(codecs.BOM_UTF8).startswith(_TEXT_MODEL_OPENINGS):
        from margrave.formats.libsvm_reader import read_text_model

        return read_text_model(stream)
    if not opening.startswith(SIGNATURE):
        raise InputError("it is not a Margrave, LIBSVM or LIBLINEAR model" if opening else "it is empty")
    document, arrays = read_archive(stream)
    _check_header(document)
    # A parameter may be a scikit-learn splitter.
    parameters = {} if scoring_only else Unpacker(arrays).unpack_each(document["parameters"])
    if document["format"] == FORMAT:
        return State(document["estimator"], parameters, Unpacker(arrays).unpack_each(document["fitted"]))
    fitted = Unpacker(arrays, format_1.RECORDS).unpack_each(document["fitted"])
    return State(document["estimator"], format_1.migrated_parameters(document["estimator"], parameters), fitted)


def _check_header(document: Any) -> None:
    if not isinstance(document, dict) or not str(document.get("written_by")).startswith("margrave "):
        raise InputError("it is a zip file, but not a Margrave model")
    if document["format"] > FORMAT:
        raise InputError(
            f"it has format {document['format']}, from {document['written_by']!r:.40}, and this version of Margrave "
            f"reads up to format {FORMAT}; upgrade Margrave"
        )
    if document["estimator"] not in ESTIMATORS:
        raise InputError(f"it holds a {document['estimator']!r:.40}, which this version of Margrave does not know")
