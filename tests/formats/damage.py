"""Model files that were edited at random, for the tests and the fuzzer."""

import io
import json
import random
from contextlib import suppress

import numpy as np

from margrave import InputError
from margrave.formats.archive import read_archive, write_archive
from margrave.formats.export import export
from margrave.formats.model_file import load, load_table_model
from margrave.tables.assessment import assess
from margrave.tables.prediction import Predictions
from tests.formats.saved_models import KINDS

ODD_VALUES = [None, True, -1, 0, 3, 10**12, 0.5, "", "ovo", "x\ny", [], [1], {}, {"type": "float", "value": "nan"}]
ARRAY_CHANGES = [np.ravel, np.transpose, np.zeros_like, lambda a: a[1:], lambda a: a[None], lambda a: a.astype("U3")]


def with_one_change(seed, files):
    """A saved model with one value or array replaced, and sound checksums. Also the rows that it scores."""
    choose = random.Random(seed).choice
    saved = choose(files)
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
    for key, child in node.items() if isinstance(node, dict) else enumerate(node[:12]):
        yield node, key
        if isinstance(child, dict | list):
            yield from _places(child)


def attempt(path, content, rows):
    """Whether the file was refused. Any error but an InputError of one line is raised."""
    path.write_bytes(content)
    try:
        load(path)
        model = load_table_model(path)
    except InputError as error:
        assert "\n" not in str(error)
        return True
    uses = [
        lambda: model.predict(rows),
        lambda: list(Predictions(model, rows, reasons=1)),
        lambda: model.score_reference is None or assess(model, rows, np.resize(model.classes, rows.shape[0])),
        model.explanation_table,
        lambda: export(model, "sql"),
        lambda: export(model, "liblinear"),
    ]
    for use in uses:
        with suppress(InputError):
            use()
    return False
