import lzma

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

from margrave.errors import InputError
from margrave.tables.libsvm_text import is_libsvm, libsvm_batches, read_libsvm
from margrave.tables.reading import source


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


def test_reads_what_scikit_learn_writes_across_blocks(path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 500)
    X, y = sp.random(80, 30, 0.1, "csr", random_state=0), np.arange(80) % 3 - 1
    dump_svmlight_file(X, y, str(path), zero_based=False, comment="made by a test", query_id=np.arange(80))
    path.write_bytes(lzma.compress(path.read_bytes()))

    matrix, labels = read_libsvm(path)
    assert is_libsvm(path) and len(list(libsvm_batches(path))) > 5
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
    matrix, labels = read_libsvm(path)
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
        ("1 0:1", "start at 1"),
        ("1 -2:1", "start at 1"),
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
