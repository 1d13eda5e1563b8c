"""Fuzzes `load` with atheris. Every input must give a model that scores, or an InputError of one line.

python -m tests.formats.fuzz bytes|document|text CORPUS_FOLDER -max_total_time=60 -rss_limit_mb=2048 -timeout=10
"""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["margrave.formats"]):
    import margrave.formats.libsvm_reader
    import margrave.formats.model_file  # noqa: F401

from tests.formats.damage import attempt, with_one_change
from tests.formats.saved_models import FOLDER, X

SAVED = sorted(FOLDER.glob("*/*.margrave"))
TEXT_MODELS = [
    "svm_type c_svc\nkernel_type polynomial\ndegree 2\ngamma 1\ncoef0 1\nnr_class 3\ntotal_sv 3\nrho 1 0 -1\n"
    "label 2 1 3\nprobA -1 -1 -1\nprobB 0 0 0\nnr_sv 1 1 1\nSV\n1 1 1:1\n-1 1 2:1\n-1 -1 1:.5 3:1\n",
    "svm_type nu_svc\nkernel_type rbf\ngamma 1\nnr_class 2\nrho 1\nlabel 1 -1\nnr_sv 1 1\nSV\n1 1:1\n-1 2:1\n",
    "solver_type L2R_LR\nnr_class 2\nlabel 1 -1\nnr_feature 3\nbias 1\nw\n1\n2\n3\n4\n",
]


def main():
    warnings.simplefilter("ignore")
    mode, corpus = sys.argv.pop(1), Path(sys.argv[1])
    seeds = map(str.encode, TEXT_MODELS) if mode == "text" else map(Path.read_bytes, SAVED)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    with tempfile.NamedTemporaryFile() as file:
        case = partial(with_one_change, files=SAVED) if mode == "document" else lambda data: (data, X)
        atheris.Setup(sys.argv, lambda data: attempt(Path(file.name), *case(data)))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
