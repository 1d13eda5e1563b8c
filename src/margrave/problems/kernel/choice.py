"""Which kind of kernel matrix suits a kernel and its data."""

from functools import partial

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.errors import InputError
from margrave.matrices.device import is_device_array, take_rows, to_host
from margrave.problems.kernel.dense import DenseGram
from margrave.problems.kernel.device import DeviceGram
from margrave.problems.kernel.formula import FormulaGram
from margrave.problems.kernel.function import Kernel
from margrave.problems.kernel.given import FunctionGram
from margrave.problems.kernel.gram import Gram
from margrave.problems.kernel.sparse import SparseGram
from margrave.problems.kernel.stored import StoredGram
from margrave.problems.kernel.text import indexed_if_rare

_SAMPLE_ROWS = 63
_SAMPLE_ENTRIES = 1 << 16
# Beyond this, ‖x‖² + ‖y‖² - 2 x·y leaves an RBF value fewer than ten digits even in float64.
_CANCELLATION_LIMIT = 1e6
_LARGEST_RADIUS = 1e100
_SMALL_ENTRIES = 1 << 16


def gram_of(kernel: Kernel, X: Features, rows: Ints) -> Gram:
    """The float64 kernel matrix among those rows of X, which become points 0, 1, 2...

    Values of a built-in kernel are computed on the device where X is.
    """
    if kernel.name == "precomputed":
        return StoredGram(X, rows, np.dtype(np.float64))
    if kernel.function is not None:
        return FunctionGram(kernel.function, take_rows(X, rows))
    formula = Kernel("poly", degree=1) if kernel.name == "linear" else kernel
    gram = _formula_gram(formula, X, rows)
    if kernel.name == "rbf" and not gram.cancellation < _CANCELLATION_LIMIT:
        direct = FunctionGram(partial(_rbf_by_differences, kernel.gamma), take_rows(X, rows))
        direct.definite = True
        return direct
    if not max(gram.radii.max(initial=0), gram.cancellation) < _LARGEST_RADIUS:
        raise InputError(f"The {kernel.name} kernel overflows on values this large. Scale the columns or lower gamma.")
    return indexed_if_rare(gram) if isinstance(gram, SparseGram) else gram


def _formula_gram(kernel: Kernel, X: Features, rows: Ints) -> FormulaGram:
    n_features = X.shape[1]
    if sp.issparse(X) and (X.shape[0] * n_features <= _SMALL_ENTRIES or 4 * X.nnz > X.shape[0] * n_features):
        X = X.toarray()
    sampled = _SAMPLE_ROWS if sp.issparse(X) else min(_SAMPLE_ROWS, max(7, _SAMPLE_ENTRIES // n_features))
    sample = to_host(take_rows(X, rows[:: 1 + len(rows) // sampled]))
    centre = _medians(sample) if kernel.name == "rbf" and len(rows) else np.zeros(n_features)
    if is_device_array(X):
        return DeviceGram(kernel, centre, X, rows)
    if sp.issparse(X) or np.count_nonzero(sample != centre) <= len(sample) * (16 + n_features / 5):
        return SparseGram(kernel, centre, X, rows)
    return DenseGram(kernel, centre, X, rows)


def _medians(sample: Features) -> Floats:
    """Distances ignore a shift. This one removes offsets, and turns standardised indicators back into zeros."""
    if not sp.issparse(sample):
        return np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    used, counts = np.unique(sample.indices, return_counts=True)
    common = used[2 * counts > sample.shape[0]]
    centre = np.zeros(sample.shape[1])
    centre[common] = _medians(sample[:, common].toarray())
    return centre


def _rbf_by_differences(gamma: float, left: Features, right: Features) -> Floats:
    from scipy.spatial.distance import cdist

    if sp.issparse(left) or sp.issparse(right):
        left, right = sp.csr_array(left), sp.csr_array(right)
        used = np.union1d(left.indices, right.indices)
        left, right = left[:, used].toarray(), right[:, used].toarray()
    with np.errstate(over="ignore"):
        return np.exp(-gamma * cdist(left, right, "sqeuclidean"))
