"""The container of a model file: a zip that holds one JSON document and the arrays that it refers to."""

import json
import zipfile
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from margrave.arrays import Labels
from margrave.errors import InputError

MAX_UNPACKED_BYTES = 2 << 30
MAX_DOCUMENT_BYTES = 128 << 20
SIGNATURE = b"PK"

_DOCUMENT = "model.json"
_ARRAY_KINDS = "biufSUMm"


def write_archive(stream: BinaryIO, document: dict[str, Any], arrays: Mapping[str, Labels]) -> None:
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    npy_headers = 256 * len(arrays)
    _require_within_limits(len(text), len(text) + npy_headers + sum(array.nbytes for array in arrays.values()))
    with zipfile.ZipFile(stream, "w") as archive:
        # A bare ZipInfo carries no time of day, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def read_archive(stream: BinaryIO) -> tuple[Any, dict[str, Labels]]:
    """The document and the arrays. Damage raises whatever zipfile, json and NumPy raise for it."""
    with zipfile.ZipFile(stream) as archive:
        if _DOCUMENT not in archive.namelist():
            raise InputError("it is a zip file, but not a Margrave model")
        entries, document = archive.infolist(), archive.getinfo(_DOCUMENT)
        _require_within_limits(document.file_size, sum(entry.file_size for entry in entries))
        # zipfile puts no bound on what the other methods unpack at once.
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            raise InputError("it is compressed by a method other than deflate")
        with archive.open(document) as text:
            content = json.loads(text.read(document.file_size))
        names = {entry.filename for entry in entries if entry.filename.endswith(".npy")}
        return content, {name: _read_array(archive, name) for name in names}


def _read_array(archive: zipfile.ZipFile, name: str) -> Labels:
    with archive.open(name) as entry:
        array = np.lib.format.read_array(entry, allow_pickle=False)
        # Reading to the very end is also what makes zipfile compare checksums.
        if entry.read(1) or array.dtype.kind not in _ARRAY_KINDS or not array.itemsize:
            raise ValueError(f"{name} is not a plain array")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _require_within_limits(document_bytes: int, total_bytes: int) -> None:
    if document_bytes > MAX_DOCUMENT_BYTES:
        raise InputError(f"its {_DOCUMENT} is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB")
    if total_bytes > MAX_UNPACKED_BYTES:
        raise InputError(f"its unpacked size is above the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
