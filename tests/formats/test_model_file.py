import dataclasses
import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from typing import get_args

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model, model_selection

from margrave import SVC, SVCCV, DataWarning, InputError, TableClassifier, load, save
from margrave.formats import archive
from margrave.formats.model_file import FORMAT, load_table_model
from margrave.formats.schema import RECORDS, SPLITTERS, class_of
from margrave.tables.terms.operations import Operation
from tests.formats.damage import attempt, with_one_change
from tests.formats.saved_models import FOLDER, KINDS, TWO, X, scores_of

pytestmark = pytest.mark.filterwarnings("ignore::margrave.DataWarning")

CURRENT = FOLDER / f"format-{FORMAT}"
ENCODER = "model_ fields encoder fields"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.margrave"


def assert_same(left, right):
    if sparse.issparse(left):
        assert_same(left.toarray(), right.toarray())
    elif isinstance(left, np.ndarray):
        np.testing.assert_array_equal(left, right, strict=True)
    elif dataclasses.is_dataclass(left):
        assert type(left) is type(right)
        for field in dataclasses.fields(left):
            assert_same(getattr(left, field.name), getattr(right, field.name))
    elif isinstance(left, dict):
        assert_same(list(left.items()), list(right.items()))
    elif isinstance(left, list | tuple):
        assert type(left) is type(right)
        for pair in zip(left, right, strict=True):
            assert_same(*pair)
    else:
        assert left == right or repr(left) == repr(right)


def node_at(document, route):
    node = document["fitted"]
    for step in route.split():
        node = node[int(step) if isinstance(node, list) else step]
    return node


def altered(kind, path, change, folder=CURRENT):
    """Copies a saved model, after `change` has had its document and its arrays."""
    with (folder / f"{kind}.margrave").open("rb") as stream:
        document, arrays = archive.read_archive(stream)
    change(document, arrays)
    with path.open("wb") as stream:
        archive.write_archive(stream, document, arrays)
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_comes_back_whole(kind, path):
    model, inputs, y = KINDS[kind]()
    save(model.fit(inputs, y), path)
    loaded = load(path)
    assert type(loaded) is type(model)
    assert_same(model.get_params() | ({"recipe": None} if kind == "table-hashed" else {}), loaded.get_params())
    assert scores_of(loaded, inputs) == scores_of(model, inputs)
    assert loaded.certificate_ == model.certificate_
    fitted = ["model_"] if isinstance(model, TableClassifier) else [name for name in vars(model) if name.endswith("_")]
    for name in fitted:
        assert_same(getattr(model, name), getattr(loaded, name))


@pytest.mark.parametrize(
    "saved", sorted(FOLDER.glob("*/*.margrave")), ids=lambda saved: f"{saved.parent.name}/{saved.stem}"
)
def test_files_of_every_format_score_as_they_always_did(saved):
    inputs, expected = KINDS[saved.stem]()[1], json.loads(saved.with_suffix(".json").read_text())
    scores = scores_of(load(saved), inputs)
    assert scores.pop("predict") == expected.pop("predict")
    assert scores.keys() == expected.keys()
    for method, values in expected.items():
        np.testing.assert_allclose(scores[method], values, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(
        np.abs(load_table_model(saved).decisions(inputs[:8])), np.abs(expected["decision_function"]), atol=1e-9
    )


def test_every_kind_has_a_file_in_the_current_format():
    assert {saved.stem for saved in CURRENT.glob("*.margrave")} == set(KINDS)


def test_every_stored_type_exists():
    assert all(dataclasses.is_dataclass(class_of(tag)) for tag in RECORDS)
    assert all(hasattr(class_of(tag), "split") for tag in SPLITTERS)


@pytest.mark.parametrize("tag", RECORDS)
def test_the_schema_lists_every_field(tag):
    assert sorted(RECORDS[tag].values()) == sorted(field.name for field in dataclasses.fields(class_of(tag)))


def test_the_schema_lists_every_operation():
    assert set(get_args(Operation)) <= set(map(class_of, RECORDS))


def test_the_same_model_gives_the_same_bytes(path):
    save(load(CURRENT / "table.margrave"), path)
    first = path.read_bytes()
    save(load(path), path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=3),
        model_selection.ShuffleSplit(2, test_size=0.3, random_state=np.random.RandomState(0)),
        model_selection.PredefinedSplit(np.arange(90) % 2),
        [(np.arange(60), np.arange(60, 90))],
    ],
)
def test_a_splitter_comes_back(cv, path):
    save(SVCCV(Cs=[1], gammas=[0.1], cv=cv).fit(X, TWO), path)
    before, after = (list(model_selection.check_cv(each).split(X, TWO)) for each in (cv, load(path).cv))
    assert_same(before, after)


def test_scoring_a_linear_model_imports_neither_scikit_learn_nor_numba():
    script = (
        "import sys; from margrave.formats.model_file import load_table_model\n"
        "models = [load_table_model(path) for path in sys.argv[1:]]\n"
        "print({'sklearn', 'numba'} & sys.modules.keys())"
    )
    paths = [CURRENT / f"{kind}.margrave" for kind in ("table", "table-scorecard", "softmax-cv")]
    assert subprocess.check_output([sys.executable, "-c", script, *paths], text=True) == "set()\n"


def test_a_model_loads_from_a_pipe():
    reader, writer = os.pipe()
    with open(writer, "wb") as stream:
        stream.write((CURRENT / "logistic.margrave").read_bytes())
    with open(reader):
        assert load(f"/dev/fd/{reader}").classes_.tolist() == ["no", "yes"]


def test_what_is_not_data_is_refused_and_the_old_file_stays(path):
    class Mine(SVC):
        pass

    reasons = {
        "its kernel is a function": SVC(kernel=lambda left, right: left @ right.T).fit(X, TWO),
        "has not been fitted": SVC(),
        "not one of Margrave's estimators": linear_model.LogisticRegression().fit(X, TWO),
        "Mine, not one of": Mine().fit(X, TWO),
    }
    path.write_text("old")
    for reason, model in reasons.items():
        with pytest.raises(InputError, match=f"^Cannot save this model: .*{reason}"):
            save(model, path)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as file:
        for name, data in entries.items():
            file.writestr(name, data)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (b"age,income\n1,2\n", "not a Margrave, LIBSVM or LIBLINEAR model"),
        (pickle.dumps(SVC()), "not a Margrave, LIBSVM or LIBLINEAR model"),
        (zipped({"sheet.xml": ""}), "a zip file, but not a Margrave model"),
        (zipped({"model.json": '{"format": "layers-model"}'}), "a zip file, but not a Margrave model"),
        (zipped({"model.json": "[" * 100_000}), "damaged"),
        (zipped({"model.json": "{}"}, zipfile.ZIP_BZIP2), "other than deflate"),
    ],
    ids=range(7),
)
def test_a_foreign_file_is_named_as_such(path, content, reason):
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"^Cannot load .*model.margrave: .*{reason}"):
        load(path)


def test_an_absent_file_and_a_folder(path):
    with pytest.raises(InputError, match="No such file"):
        load(path)
    with pytest.raises(InputError, match="directory"):
        load(path.parent)


def test_a_file_cut_short_is_refused(path):
    content = (CURRENT / "logistic.margrave").read_bytes()
    for length in range(2, len(content), 13):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="damaged or cut short"):
            load(path)


def test_a_changed_byte_never_changes_the_scores(path):
    content = (CURRENT / "logistic.margrave").read_bytes()
    expected = scores_of(load(CURRENT / "logistic.margrave"), X)
    for position in range(0, len(content), 3):
        path.write_bytes(content[:position] + bytes([content[position] ^ 0x81]) + content[position + 1 :])
        try:
            assert scores_of(load(path), X) == expected
        except InputError as error:
            assert "\n" not in str(error)


def test_a_newer_format_asks_for_an_upgrade(path):
    altered("logistic", path, lambda document, _: document.update(format=FORMAT + 1, written_by="margrave 9.0"))
    with pytest.raises(InputError, match=f"format {FORMAT + 1}, from 'margrave 9.0'.*upgrade"):
        load(path)


def test_only_listed_types_are_built(path):
    node = {"type": "pathlib.Path", "fields": {}}
    with pytest.raises(InputError, match="'pathlib.Path', which this version of Margrave does not know"):
        load(altered("logistic", path, lambda document, _: document["fitted"].update(coef_=node)))
    with pytest.raises(InputError, match="'save', which this version of Margrave does not know"):
        load(altered("logistic", path, lambda document, _: document.update(estimator="save")))


def test_a_file_cannot_replace_a_method(path):
    assert callable(load(altered("logistic", path, lambda document, _: document["fitted"].update(predict=1))).predict)


def test_a_pickled_array_is_not_unpickled(path):
    np.save(array := io.BytesIO(), np.array([{}]))
    path.write_bytes((CURRENT / "logistic.margrave").read_bytes())
    with zipfile.ZipFile(path, "a") as file:
        file.writestr("arrays/extra.npy", array.getvalue())
    with pytest.raises(InputError, match="Object arrays cannot be loaded"):
        load(path)


@pytest.mark.parametrize("limit", ["MAX_UNPACKED_BYTES", "MAX_DOCUMENT_BYTES"])
def test_the_limits_hold_for_saving_and_loading(path, monkeypatch, limit):
    model = load(CURRENT / "svc.margrave")
    monkeypatch.setattr(archive, limit, 500)
    with pytest.raises(InputError, match="the limit of"):
        load(CURRENT / "svc.margrave")
    with pytest.raises(InputError, match="the limit of"):
        save(model, path)


@pytest.mark.parametrize(
    ("kind", "route", "change"),
    [
        ("logistic", "scorer_ fields machine fields coef", lambda array: array[:, 1:]),
        ("logistic", "scorer_ fields machine fields intercept", lambda array: array * np.nan),
        ("softmax-cv", "scorer_ fields classes", lambda array: array[1:]),
        ("svc", "scorer_ fields calibration", lambda array: array[1:]),
        ("svc", "scorer_ fields machine fields counts", lambda array: array + 1),
        ("svc", "scorer_ fields machine fields vectors", lambda array: array[1:]),
        ("svc-sparse", "scorer_ fields machine fields vectors indices", lambda array: array + 1000),
        ("svc-precomputed", "scorer_ fields machine fields support", lambda array: array + 1000),
        ("table", f"{ENCODER} terms items 2 fields operation fields slots", lambda array: array + 1000),
        ("table-sparse", "model_ fields encoder fields scale", lambda array: array[1:]),
        ("table-text", f"{ENCODER} terms items 0 fields operation fields idf", lambda array: array[1:]),
    ],
)
def test_parts_that_do_not_fit_are_refused(path, kind, route, change):
    def alter(document, arrays):
        node = node_at(document, route)
        arrays[node["entry"]] = change(arrays[node["entry"]])

    with pytest.raises(InputError, match="inconsistent|damaged"):
        load(altered(kind, path, alter))


@pytest.mark.parametrize(
    ("kind", "route", "value", "parts"),
    [
        ("table", "columns items 0 fields name", "rate", "column names"),
        ("table", "columns items 0 fields name", 1, "column names"),
        ("table", "columns items 0 fields kind", "sound", "columns"),
        ("table", "columns items 0 fields kind", "category", "columns and terms"),
        ("table", "columns items 0 fields spelling", "dmy", "columns"),
        ("table", "columns items 0 fields terms", None, "columns and terms"),
        ("table", "terms items 0 fields operation fields column", "rate", "columns and terms"),
        ("table", "terms items 0 fields operation fields scale", 0, "column scales"),
        ("table", "terms items 0 fields operation fields low", {"type": "float", "value": "nan"}, "column scales"),
        ("table", "terms items 0 fields names", {"type": "tuple", "items": []}, "terms"),
        ("table", "terms items -1 fields operation fields factors", {"type": "tuple", "items": [99]}, "products"),
        ("table-more-kinds", "terms items 1 fields operation fields part", "year", "levels and bins"),
        ("table-more-kinds", "terms items 1 fields reference", 9, "terms"),
        ("table-more-kinds", "columns items 4 fields size", 1, "columns and terms"),
        ("table-scorecard", "terms items 0 fields bins", None, "bins"),
    ],
)
def test_columns_and_terms_that_do_not_fit_are_refused(path, kind, route, value, parts):
    def alter(document, _):
        *steps, last = route.split()
        node_at(document, f"{ENCODER} {' '.join(steps)}")[last] = value

    with pytest.raises(InputError, match=f"^Cannot load .*: it is inconsistent in its {parts}.$"):
        load(altered(kind, path, alter))


@pytest.mark.parametrize("field", ["columns", "terms", "complete"])
def test_a_field_of_the_wrong_type_is_refused(path, field):
    with pytest.raises(InputError, match="inconsistent|damaged"):
        load(altered("table", path, lambda document, _: node_at(document, ENCODER).update({field: 0.5})))


@pytest.mark.parametrize("names", [["amount"], ["a", "a", "b", "c"], [1, 2, 3, 4]])
def test_column_names_that_do_not_fit_are_refused_in_format_1(path, names):
    def alter(document, _):
        node_at(document, "model_ fields").update(input_names=names)

    with pytest.raises(InputError, match="inconsistent in its column names"):
        load(altered("table", path, alter, FOLDER / "format-1"))


def test_a_field_from_a_later_release_is_named(path):
    with pytest.raises(InputError, match="'encoder' with 'knots', which this version of Margrave does not know"):
        load(altered("table", path, lambda document, _: node_at(document, ENCODER).update(knots=3)))


def test_any_one_change_gives_a_model_that_works_or_one_line(path):
    saved = sorted(CURRENT.glob("table*.margrave"))
    refused = [attempt(path, *with_one_change(seed, saved)) for seed in range(100)]
    assert 0 < sum(refused) < len(refused)


@pytest.mark.parametrize("options", [{}, {"scorecard": True}, {"model": "svm"}, {"kinds": {"mail": "text"}}, "hashed"])
def test_a_file_names_no_value_that_the_model_does_not_use(path, options):
    rows = 300
    secrets = ["secret" + "".join(chr(ord("a") + int(digit)) for digit in str(k)) for k in range(rows)]
    frame = pl.DataFrame(
        {
            "mail": [secrets[k] if k % 10 == 0 else f"team {k % 3}" for k in range(rows)],
            "tags": [f"{secrets[k]};a" if k % 10 == 0 else "a;b" for k in range(rows)],
            "id": secrets,
            "dropped": ["secret", "secrets"] * (rows // 2),
            "household": [secrets[k // 2] for k in range(rows)],
        }
    )
    if options == "hashed":
        frame = frame.with_columns(region=pl.format("secret {}", "mail"))
        options = {"recipe": FOLDER / "hashed.toml"}
    y = (np.arange(rows) % 3 == 0) ^ (np.arange(rows) % 7 == 0)
    save(TableClassifier(C=1, folds=2, drop="dropped", **options).fit(frame, y, groups="household"), path)
    assert b"secret" not in path.read_bytes() + zipfile.ZipFile(path).read("model.json")


def test_saving_a_kernel_model_says_that_it_holds_rows(path):
    with pytest.warns(DataWarning, match="holds training rows"):
        save(load(CURRENT / "table-svm.margrave"), path)
