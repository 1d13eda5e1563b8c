"""Fuzzes `load` with atheris. Every input must give a model that scores, or an InputError of one line.

python -m tests.formats.fuzz bytes|document|text CORPUS_FOLDER -max_total_time=60 -rss_limit_mb=2048 -timeout=10
"""

import io
import json
import random
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["margrave.formats"]):
    import margrave.formats.libsvm_reader  # noqa: F401
    from margrave import InputError
    from margrave.formats.archive import read_archive, write_archive
    from margrave.formats.model_file import load, load_table_model

from tests.formats.saved_models import FOLDER, KINDS, X

SAVED = sorted(FOLDER.glob("*/*.margrave"))
ODD_VALUES = [None, True, -1, 0, 3, 10**12, 0.5, "", "ovo", "x\ny", [], [1], {}, {"type": "float", "value": "nan"}]
ARRAY_CHANGES = [np.ravel, np.transpose, np.zeros_like, lambda a: a[1:], lambda a: a[None], lambda a: a.astype("U3")]
TEXT_MODELS = [
    "svm_type c_svc\nkernel_type polynomial\ndegree 2\ngamma 1\ncoef0 1\nnr_class 3\ntotal_sv 3\nrho 1 0 -1\n"
    "label 2 1 3\nprobA -1 -1 -1\nprobB 0 0 0\nnr_sv 1 1 1\nSV\n1 1 1:1\n-1 1 2:1\n-1 -1 1:.5 3:1\n",
    "svm_type nu_svc\nkernel_type rbf\ngamma 1\nnr_class 2\nrho 1\nlabel 1 -1\nnr_sv 1 1\nSV\n1 1:1\n-1 2:1\n",
    "solver_type L2R_LR\nnr_class 2\nlabel 1 -1\nnr_feature 3\nbias 1\nw\n1\n2\n3\n4\n",
]


def with_one_change(data):
    """A saved model with one value or array replaced, and sound checksums. Also the rows that it scores."""
    choose = random.Random(data).choice
    saved = choose(SAVED)
    document, arrays = read_archive(io.BytesIO(saved.read_bytes()))
    places = list(_places(document))
    parent, key = choose(places)
    if key == "entry":
        arrays[parent[key]] = choose(ARRAY_CHANGES)(arrays[parent[key]])
    else:
        other, other_key = choose(places)
        parent[key] = json.loads(json.dumps(choose([*ODD_VALUES, other[other_key]])))
    write_archive(content := io.BytesIO(), document, arrays)
    return content.getvalue(), KINDS[saved.stem]()[1]


def _places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node[:4]):
        yield node, key
        if isinstance(child, dict | list):
            yield from _places(child)


def attempt(path, content, rows):
    path.write_bytes(content)
    try:
        load(path)
        model = load_table_model(path)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        with suppress(InputError):
            model.predict(rows)


def main():
    warnings.simplefilter("ignore")
    mode, corpus = sys.argv.pop(1), Path(sys.argv[1])
    seeds = map(str.encode, TEXT_MODELS) if mode == "text" else map(Path.read_bytes, SAVED)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    with tempfile.NamedTemporaryFile() as file:
        case = with_one_change if mode == "document" else lambda data: (data, X)
        atheris.Setup(sys.argv, lambda data: attempt(Path(file.name), *case(data)))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
