import lzma

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

from margrave import TableClassifier, load, save
from margrave.errors import InputError
from margrave.formats.export import export
from margrave.tables.libsvm_text import is_libsvm, libsvm_batches, read_libsvm
from margrave.tables.prediction import Predictions
from margrave.tables.reading import source
from margrave.tables.reading.layout import ReadOptions


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


@pytest.mark.parametrize("zero_based", [False, True])
def test_reads_what_scikit_learn_writes_across_blocks(path, monkeypatch, zero_based):
    monkeypatch.setattr(source, "BLOCK_BYTES", 500)
    X, y = sp.random(80, 30, 0.1, "csr", random_state=0), np.arange(80) % 3 - 1
    dump_svmlight_file(X, y, str(path), zero_based=zero_based, comment="made by a test", query_id=np.arange(80))
    path.write_bytes(lzma.compress(path.read_bytes()))

    matrix, labels, first_index = read_libsvm(path)
    assert is_libsvm(path) and first_index == (not zero_based) and len(list(libsvm_batches(path))) > 5
    np.testing.assert_allclose(matrix.toarray(), X.toarray(), rtol=1e-15)
    np.testing.assert_array_equal(labels, y)


@pytest.mark.parametrize(
    "text",
    [
        b"+1 1:.5 3:2e1 \n-1\n2 2:-1\n",
        b"\xef\xbb\xbf1\t3:20\t1:0.5\r\n\r\n-1.0 # nothing\r\n2   2:-1",
        b"  1 1:0.5 3:20\r\t-1 \r \r2 2:-1\r",
    ],
)
def test_spacing_order_and_line_ends_do_not_matter(path, text):
    path.write_bytes(text)
    matrix, labels, _ = read_libsvm(path)
    assert is_libsvm(path) and matrix.has_canonical_format
    assert matrix.toarray().tolist() == [[0.5, 0, 20], [0, 0, 0], [0, -1, 0]]
    assert labels.tolist() == [1, -1, 2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("3:1", "label"),
        (" 3:1", "label"),
        ("nan 3:1", "label"),
        ("1,2 3:1", "several labels"),
        ("1 3:", "'3:' is not"),
        ("1 3", "'3' is not"),
        ("1 :3", "':3' is not"),
        ("1 :", "':' is not"),
        ("1 1.5:1", "'1.5:1' is not"),
        ("1 1:2:3", "'1:2:3' is not"),
        ("1 1:1e999", "finite"),
        ("1 -1:1", "negative"),
        ("1 -2:1", "negative"),
        ("1 2:1 2:3", "twice"),
        ("1 99999999999:1", "limit"),
    ],
)
def test_an_error_names_its_line(path, monkeypatch, line, message):
    monkeypatch.setattr(source, "BLOCK_BYTES", 20)
    path.write_text("1 1:1\n\n" * 5 + line + "\n1 1:1\n")
    with pytest.raises(InputError, match=f"Line 11 .*{message}"):
        read_libsvm(path)


@pytest.mark.parametrize("text", ["a,b\n1,2\n", "1 2 3\n", "1\n2\n", "1,2024-01-01 10:30\n", "1\t10:30\tyes\n", ""])
def test_tables_are_not_mistaken_for_it(path, text):
    path.write_text(text)
    assert not is_libsvm(path)


def written(path, X, **options):
    dump_svmlight_file(X, X[:, 1] > X[:, 2], str(path), **options)
    return path


@pytest.fixture
def X():
    return np.random.default_rng(0).random((60, 4))


def test_a_file_to_score_is_numbered_as_the_training_file_was(tmp_path, X):
    save(TableClassifier(C=10).fit(written(tmp_path / "train", X)), tmp_path / "model")
    model, rows = load(tmp_path / "model"), X * [0, 1, 1, 1]
    assert model.model_.effects[0].name in ("feature 1", "feature 2")
    np.testing.assert_allclose(model.predict_proba(written(tmp_path / "new", rows)), model.predict_proba(rows))
    with pytest.raises(InputError, match="from 0"):
        export(model, "liblinear")


def test_an_index_of_0_that_training_lacked_needs_an_option(tmp_path, X):
    model = TableClassifier(C=10).fit(written(tmp_path / "train", X, zero_based=False))
    new = written(tmp_path / "new", X)
    with pytest.raises(InputError, match="first_index=1"):
        model.predict(new)
    for first_index, rows in ((0, X), (1, np.roll(X * [0, 1, 1, 1], -1, axis=1))):
        scored = Predictions(model.model_, new, read_options=ReadOptions(first_index=first_index))
        np.testing.assert_allclose(pl.concat(scored)["p_1"], model.predict_proba(rows)[:, 1])
    assert scored.notes == ["Ignored 60 values with an index of 0."]


def test_a_model_of_a_matrix_takes_each_files_own_numbering(path, X):
    model, rows = TableClassifier(C=10).fit(sp.csr_array(X), X[:, 1] > X[:, 2]), X * [0, 1, 1, 1]
    for part, options in ((X, {}), (X, {"zero_based": False}), (rows, {"comment": "none at 0"})):
        np.testing.assert_allclose(model.predict_proba(written(path, part, **options)), model.predict_proba(part))
