import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from margrave import SVC, DataWarning, InputError, load, save
from margrave.formats.export import export
from margrave.formats.model_file import load_table_model
from margrave.tables.prediction import Predictions
from margrave.tables.terms.encoder import SparseEncoder
from tests.formats.support import INCOME, LINEAR_MODELS, loans, program, random_model
from tests.tables.support import encoder_of

WIDTH = 6
SCALED, EVENLY_SCALED = SparseEncoder(np.linspace(0.5, 3, WIDTH)), SparseEncoder(np.full(WIDTH, 2.0))
PREFIX = {"libsvm": "svm", "liblinear": "liblinear"}


def rows(count, width=WIDTH, seed=0):
    """The first row is empty."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, width)).round(3) * (random.random((count, width)) < 0.7)
    X[0] = 0
    return X


class Tools:
    """The command lines of LIBSVM and LIBLINEAR."""

    def __init__(self, folder):
        self.folder, self.model = folder, folder / "model"
        self.first_index = 1

    def train(self, library, options, labels):
        X, random = rows(150), np.random.default_rng(1)
        codes = (X[:, : len(labels)] + random.normal(size=(150, len(labels)))).argmax(axis=1)
        codes[: len(labels)] = range(len(labels))  # The programs number classes as they meet them.
        self._run(f"{PREFIX[library]}-train", *options.split(), self._data(X, np.take(labels, codes)), self.model)
        return self.model

    def predict(self, library, X):
        return np.loadtxt(self._predict(library, X))

    def probabilities(self, library, X, classes):
        header, *lines = self._predict(library, X, "-b", "1").read_text().splitlines()
        order = [header.split().index(str(int(label))) for label in classes]
        return np.loadtxt(lines)[:, order]

    def _predict(self, library, X, *options):
        self._run(f"{PREFIX[library]}-predict", *options, self._data(X, [0] * len(X)), self.model, self.folder / "out")
        return self.folder / "out"

    def _data(self, X, y):
        entries = (
            " ".join(f"{k}:{value}" for k, value in enumerate(row, self.first_index) if value) for row in X.tolist()
        )
        path = self.folder / "data"
        path.write_text("".join(f"{label} {line}\n" for label, line in zip(y, entries, strict=True)))
        return path

    def _run(self, name, *arguments):
        subprocess.run([program(name), *arguments], check=True, capture_output=True)


@pytest.fixture
def tools(tmp_path):
    return Tools(tmp_path)


def assert_exports_alike(tools, library, model, with_probabilities):
    X = rows(400)
    tools.model.write_bytes(export(model, library))
    expected = model.predict(X)
    assert expected["prediction"].n_unique() > 1
    np.testing.assert_array_equal(tools.predict(library, X), expected["prediction"].cast(pl.Float64))
    np.testing.assert_array_equal(load(tools.model).predict(X), expected["prediction"].cast(pl.Float64))
    if with_probabilities:
        probabilities = tools.probabilities(library, X, model.classes)
        np.testing.assert_allclose(probabilities, expected.drop("prediction"), atol=1e-6)
    else:
        assert not hasattr(load(tools.model), "predict_proba")


@pytest.mark.parametrize("library", PREFIX)
@pytest.mark.parametrize(
    ("classes", "scheme", "probabilities", "threshold", "keep_probabilities"),
    [
        ([-1, 1], "binary", "logistic", None, PREFIX),
        (["7", "3"], "binary", "platt", None, PREFIX),
        ([0.0, 1.0], "binary", "platt", 0.3, ()),
        ([False, True], "binary", None, 0.4, ()),
        ([1, 2, 5], "softmax", "logistic", None, ()),
        ([1, 2, 5, 9], "ovr", "platt", None, ["liblinear"]),
    ],
)
def test_linear_exports(tools, library, classes, scheme, probabilities, threshold, keep_probabilities):
    model = random_model(SCALED, classes, scheme, probabilities, threshold=threshold)
    assert_exports_alike(tools, library, model, library in keep_probabilities)


@pytest.mark.parametrize("library", PREFIX)
def test_standardised_columns_are_folded_into_the_weights(tools, library):
    model = random_model(encoder_of(rows(100, seed=3) / 2 + 0.3), [0, 1], "binary", "logistic")
    assert_exports_alike(tools, library, model, with_probabilities=True)


@pytest.mark.parametrize("library", PREFIX)
@pytest.mark.parametrize(("classes", "threshold"), [([0, 1], None), ([0, 1], 0.0), ([1, 2, 3], None)])
def test_a_score_of_exactly_zero_keeps_its_class(tools, library, classes, threshold):
    model = random_model(SCALED, classes, "binary" if len(classes) == 2 else "ovr", threshold=threshold)
    model.scorer.machine.intercept[:] = 0
    assert_exports_alike(tools, library, model, with_probabilities=False)


@pytest.mark.parametrize("classes", [[-1, 1], [1, 2, 3]])
@pytest.mark.parametrize("kernel", [("rbf", 0.8), ("poly", 0.3, 3, 1.0), ("sigmoid", 0.3, 3, -0.2), ("linear",)])
def test_kernel_exports(tools, kernel, classes):
    encoder, scheme = EVENLY_SCALED if kernel[0] == "rbf" else SCALED, "binary" if len(classes) == 2 else "ovr"
    model = random_model(encoder, classes, scheme, "platt", kernel, rows(30, seed=2))
    assert_exports_alike(tools, "libsvm", model, with_probabilities=scheme == "binary")


@pytest.mark.parametrize("kernel", [None, ("rbf", 0.8), ("poly", 0.3, 3, 1.0)])
@pytest.mark.parametrize("probabilities", [None, "platt"])
def test_one_against_one_exports_each_pairs_score(tools, kernel, probabilities):
    model, X = random_model(EVENLY_SCALED, [1, 2, 5, 9], "ovo", probabilities, kernel, rows(30, seed=2)), rows(400)
    tools.model.write_bytes(export(model, "libsvm", libsvm_vote=True))
    if probabilities:
        chances = tools.probabilities("libsvm", X, model.classes)
        np.testing.assert_allclose(chances, model.predict(X).drop("prediction"), atol=3e-3)
        np.testing.assert_allclose(load(tools.model).predict_proba(X), model.predict(X).drop("prediction"), atol=1e-12)
    else:
        # Rounding leaves the whole votes, and the first of the classes that have most.
        winners = model.decisions(X).round().argmax(axis=1)
        np.testing.assert_array_equal(tools.predict("libsvm", X), model.classes[winners])


@pytest.mark.parametrize("kernel", [("rbf", 0.8), ("poly", 0.3, 3, 1.0)])
def test_features_past_the_models_last_count_as_in_libsvm(tools, kernel):
    model, X = random_model(EVENLY_SCALED, [-1, 1], "binary", "platt", kernel, rows(30, seed=2)), rows(99, WIDTH + 3)
    tools.model.write_bytes(export(model, "libsvm"))
    with pytest.warns(DataWarning, match="past the first 6"):
        [scored] = predictions = Predictions(model, sparse.csr_array(X))
    np.testing.assert_allclose(tools.probabilities("libsvm", X, model.classes), scored.drop("prediction"), atol=1e-6)
    assert scored.equals(model.predict(X)) and "past the first 6" in predictions.notes[0]


def test_a_fitted_estimator_exports(tools):
    X = rows(200)
    model = SVC(probability=True).fit(X, X[:, 0] * X[:, 1] > 0.1)
    tools.model.write_bytes(export(model, "libsvm"))
    np.testing.assert_array_equal(tools.predict("libsvm", X), model.predict(X))
    np.testing.assert_allclose(tools.probabilities("libsvm", X, model.classes_), model.predict_proba(X), atol=1e-6)


def test_what_the_formats_cannot_express_is_refused():
    rbf = random_model(SCALED, [0, 1], "binary", None, ["rbf"], rows(4))
    reasons = [
        ("liblinear", "no kernels", rbf),
        ("libsvm", "cannot scale columns", rbf),
        ("libsvm", "--libsvm-vote.*multi_class='ovr'", random_model(SCALED, [1, 2, 3], "ovo")),
        ("liblinear", "for each pair", random_model(SCALED, [1, 2, 3], "ovo")),
        ("libsvm", "has several", random_model(SCALED, [0, 1], "multilabel")),
        ("libsvm", "has 'ham'", random_model(SCALED, ["ham", "spam"], "binary")),
        ("liblinear", "32-bit", random_model(SCALED, [0, 2**40], "binary")),
        ("liblinear", "cannot cap", random_model(encoder_of(loans().select(INCOME).drop_nulls()), [0, 1], "binary")),
        ("liblinear", "cannot cap", random_model(encoder_of(loans().select("score")), [0, 1], "binary")),
        ("liblinear", "products", random_model(encoder_of(rows(50), degree=2), [0, 1], "binary")),
        ("liblinear", "as category", replace(LINEAR_MODELS["threshold"](), encoder=encoder_of([["a"], ["b"]] * 9))),
    ]
    for library, reason, model in reasons:
        with pytest.raises(InputError, match=f"^Cannot export this model to LIB.*{reason}"):
            export(model, library)


@pytest.mark.parametrize("labels", [[1, -1], [0, 1], [2, 1], [3, 1, 4, 2, 0]])
@pytest.mark.parametrize("options", ["-t 0", "-t 1 -d 2 -r 1", "-t 2 -g 0.7 -c 10", "-t 3 -r -0.1", "-s 1 -n 0.3"])
def test_libsvm_models_load(tools, options, labels):
    model = load(tools.train("libsvm", options, labels))
    assert model.classes_.tolist() == sorted(labels)
    for width in (WIDTH, WIDTH - 2, WIDTH + 2):
        X = rows(300, width, seed=5)
        expected = tools.predict("libsvm", X)
        np.testing.assert_array_equal(model.predict(X), expected)
        np.testing.assert_array_equal(
            load_table_model(tools.model).predict(sparse.csr_array(X))["prediction"], expected
        )


@pytest.mark.parametrize(("labels", "accuracy"), [([0, 1], 1e-6), ([2, 1], 1e-6), ([3, 1, 4, 2], 3e-3)])
def test_libsvm_probabilities_load(tools, labels, accuracy):
    """With several classes, LIBSVM stops iterating short of the exact probabilities."""
    model, X = load(tools.train("libsvm", "-b 1", labels)), rows(200, seed=5)
    np.testing.assert_allclose(model.predict_proba(X), tools.probabilities("libsvm", X, model.classes_), atol=accuracy)


@pytest.mark.parametrize("labels", [[1, -1], [0, 1], [3, 1, 4, 2]])
@pytest.mark.parametrize(
    "options", ["-s 0", "-s 1 -B 1", "-s 2", "-s 3", "-s 4 -B 1", "-s 5", "-s 6 -B 2", "-s 7 -B 0"]
)
def test_liblinear_models_load(tools, options, labels):
    model, X = load(tools.train("liblinear", options, labels)), rows(300, seed=5)
    np.testing.assert_array_equal(model.predict(X), tools.predict("liblinear", X))
    if options[3] in "067":
        expected = tools.probabilities("liblinear", X, model.classes_)
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("labels", ["1 2", "2 1", "1 2 3", "3 1 2", "3 2 1"])
def test_a_loaded_model_treats_a_score_of_zero_as_libsvm_does(tools, labels):
    count = len(labels.split())
    rho, counts, coef = "1 " * (count * (count - 1) // 2), "1 " + "0 " * (count - 1), "1 " * (count - 1)
    header = f"svm_type c_svc\nkernel_type linear\nnr_class {count}\ntotal_sv 1\nrho {rho}\nlabel {labels}\n"
    tools.model.write_text(f"{header}nr_sv {counts}\nSV\n{coef}1:1\n")
    X = np.array([[0.0], [1.0], [2.0]])
    np.testing.assert_array_equal(load(tools.model).predict(X), tools.predict("libsvm", X))


def test_a_model_trained_on_features_from_0_loads(tools):
    tools.first_index, X = 0, rows(100, seed=5) * (np.arange(WIDTH) > 0)
    model = load_table_model(tools.train("libsvm", "", [1, -1]))
    expected = tools.predict("libsvm", X)
    [scored] = Predictions(model, tools.folder / "data")
    np.testing.assert_array_equal(scored["prediction"], expected)


@pytest.mark.parametrize("library", PREFIX)
def test_a_file_from_0_does_not_shift_the_features_of_a_loaded_model(tools, library):
    model = load_table_model(tools.train(library, "", [1, -1]))
    (path := tools.folder / "new").write_text("1 0:1 1:2\n")
    with pytest.raises(InputError, match="--first-index"):
        list(Predictions(model, path))


def test_a_loaded_model_can_be_saved(tools, tmp_path):
    model, X = load(tools.train("libsvm", "-g 0.7 -c 10", [3, 1, 4, 2, 0])), rows(300, WIDTH + 1, seed=5)
    with pytest.warns(DataWarning, match="holds training rows"):
        save(model, tmp_path / "saved")
    np.testing.assert_array_equal(load(tmp_path / "saved").predict(X), tools.predict("libsvm", X))


@pytest.mark.parametrize(("start", "line_end"), [(b"\xef\xbb\xbf", b"\r\n"), (b"", b"\r")])
def test_a_model_as_an_editor_saves_it(tools, start, line_end):
    path, X = tools.train("libsvm", "", [1, -1]), rows(50)
    expected = load(path).decision_function(X)
    path.write_bytes(start + path.read_bytes().replace(b"\n", line_end))
    np.testing.assert_array_equal(load(path).decision_function(X), expected)


@pytest.mark.parametrize(("library", "options"), [("libsvm", "-s 2"), ("libsvm", "-s 3"), ("liblinear", "-s 11")])
def test_other_tasks_are_refused(tools, library, options):
    with pytest.raises(InputError, match="not a classifier"):
        load(tools.train(library, options, [1, -1]))


@pytest.mark.parametrize("library", PREFIX)
def test_a_model_cut_short_is_refused(tools, library):
    content = tools.train(library, "", [1, -1]).read_bytes()
    for length in [*range(12, len(content), 97), len(content) - 2, content.rindex(b"\n", 0, -1) + 1]:
        tools.model.write_bytes(content[:length])
        with pytest.raises(InputError, match="cut short|header promises"):
            load(tools.model)


@pytest.mark.parametrize(
    ("vector", "reason"),
    [
        ("1 2:1 2:1", "Line 1 of its support vectors: index 2 appears twice.$"),
        ("1 -1:1", "negative"),
        ("1 99999999999999999999:1", "past the limit"),
        ("nan 1:1", "not finite"),
        ("1 1", "index:value"),
    ],
)
def test_malformed_vectors_are_refused(tools, vector, reason):
    header = "svm_type c_svc\nkernel_type linear\nnr_class 2\nrho 0\nlabel 1 -1\nnr_sv 1 0\nSV\n"
    tools.model.write_text(f"{header}{vector}\n")
    with pytest.raises(InputError, match=reason):
        load(tools.model)
