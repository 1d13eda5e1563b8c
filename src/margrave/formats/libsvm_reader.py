"""Reads the classification models that LIBSVM and LIBLINEAR write. Classes come out sorted."""

import io
import math
import os
import re
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse

from margrave.arrays import Features, Floats, Ints
from margrave.errors import InputError
from margrave.formats.archive import MAX_UNPACKED_BYTES
from margrave.formats.libsvm_scoring import LibsvmMachine, LibsvmVotes
from margrave.formats.state import State
from margrave.problems.kernel.function import Kernel, KernelName
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Scorer, identity_calibration
from margrave.tables.libsvm_text import numbered_from, parse_lines

KERNEL_NAMES: dict[str, KernelName] = {"linear": "linear", "polynomial": "poly", "rbf": "rbf", "sigmoid": "sigmoid"}

# For each of LIBLINEAR's classifiers, the estimator that solves the same problem.
_SOLVERS: dict[str, tuple[str, dict[str, Any]]] = {
    "L2R_LR": ("LogisticRegression", {"multi_class": "ovr"}),
    "L2R_LR_DUAL": ("LogisticRegression", {"multi_class": "ovr"}),
    "L1R_LR": ("LogisticRegression", {"multi_class": "ovr", "l1_ratio": 1.0}),
    "L2R_L2LOSS_SVC": ("LinearSVC", {}),
    "L2R_L2LOSS_SVC_DUAL": ("LinearSVC", {}),
    "L2R_L1LOSS_SVC_DUAL": ("LinearSVC", {"loss": "hinge"}),
    "L1R_L2LOSS_SVC": ("LinearSVC", {"penalty": "l1"}),
    "MCSVM_CS": ("LinearSVC", {"loss": "hinge"}),
}


class _Header:
    """Lines of a keyword and its values."""

    def __init__(self, text: str) -> None:
        self.words = {words[0]: words[1:] for words in map(str.split, text.splitlines()) if words}

    def word(self, keyword: str) -> str:
        return self._values(keyword, 1)[0]

    def numbers(self, keyword: str, count: int) -> Floats:
        return _finite(self._values(keyword, count))

    def integers(self, keyword: str, count: int) -> Ints:
        return np.array(self._values(keyword, count), dtype=np.int32).astype(np.int64)

    def labels(self) -> Ints:
        labels = self.integers("label", int(self.word("nr_class")))
        if len(labels) < 2 or len(set(labels)) < len(labels):
            raise InputError("it needs two or more different labels")
        return labels

    def _values(self, keyword: str, count: int) -> list[str]:
        if len(self.words.get(keyword, ())) != count:
            raise InputError(f"its {keyword} line is missing, or does not hold {count} value{'s' * (count != 1)}")
        return self.words[keyword]


def read_text_model(stream: BinaryIO) -> State:
    """Raises ValueError or OverflowError for a word that should have been a number."""
    if stream.seek(0, os.SEEK_END) > MAX_UNPACKED_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
    stream.seek(0)
    with io.TextIOWrapper(stream, "utf-8-sig") as lines:
        text = lines.read()
    end_of_header = re.search(r"^(SV|w)[ \t]*\n", text, re.MULTILINE)
    if end_of_header is None:
        raise InputError("it is cut short")
    # Both programs end every line, so this tells a last number that was cut short.
    if not text.endswith("\n"):
        raise InputError("its last line has no line end, so it may be cut short")
    read = _read_libsvm if end_of_header[1] == "SV" else _read_liblinear
    return read(_Header(text[: end_of_header.start()]), text[end_of_header.end() :])


def _read_liblinear(header: _Header, body: str) -> State:
    solver = header.word("solver_type")
    if solver not in _SOLVERS:
        raise InputError(f"its solver_type is {solver!r:.40}, which is not a classifier")
    labels, n_features, bias = header.labels(), int(header.word("nr_feature")), header.numbers("bias", 1)[0]
    # With two classes LIBLINEAR decides by the first column alone, although Crammer and Singer's model has two.
    columns = len(labels) if len(labels) > 2 or solver == "MCSVM_CS" else 1
    weights, expected = _finite(body.split()), (n_features + int(bias >= 0)) * columns
    if n_features < 1 or len(weights) != expected:
        raise InputError(f"it has {len(weights)} weights where its header promises {expected}")
    weights = weights.reshape(-1, columns).T
    coef, intercept = weights[:, :n_features], bias * weights[:, n_features:].sum(axis=1)

    # LIBLINEAR gives a tie to the second of two labels, or the first of more. The least nudge settles it alike, as for
    # a row with no known features in a model without a bias.
    if len(labels) > 2:
        order = np.argsort(labels)
        machine = LinearMachine(coef[order], intercept[order] - np.finfo(float).tiny * order)
    elif labels[0] > labels[1]:
        machine = LinearMachine(coef[:1], intercept[:1])
    else:
        machine = LinearMachine(-coef[:1], np.nextafter(-intercept[:1], np.inf))
    estimator, parameters = _SOLVERS[solver]
    calibration = identity_calibration(len(machine.coef)) if estimator == "LogisticRegression" else None
    scorer = Scorer(np.sort(labels), machine, "binary" if len(labels) == 2 else "ovr", calibration)
    fitted = {"scorer_": scorer, "classes_": scorer.classes, "n_features_in_": n_features, "first_index_": 1}
    return State(estimator, parameters | {"fit_intercept": bool(bias >= 0)}, fitted)


def _read_libsvm(header: _Header, body: str) -> State:
    if header.word("svm_type") not in ("c_svc", "nu_svc"):
        raise InputError(f"its svm_type is {header.word('svm_type')!r:.40}, which is not a classifier")
    kernel, labels = _kernel(header), header.labels()
    n_classes, order = len(labels), np.argsort(labels)
    counts = header.integers("nr_sv", n_classes)
    rho = header.numbers("rho", math.comb(n_classes, 2))
    coef, vectors = _support_vectors(body, n_classes, counts)
    # Although its manual counts features from 1, svm-train takes a file that counts from 0.
    first_index = int(vectors.indices.all())
    vectors = sparse.csr_array(numbered_from(first_index, vectors))

    # A pair's score favours its first class, but with just two classes Margrave's favours the second.
    sign = -1 if n_classes == 2 else 1
    moved, coef = _sorted_coefficients(coef, counts, order)
    # LIBSVM gives a score of 0 to a pair's second class, and Margrave to its first.
    first, second = np.triu_indices(n_classes, 1)
    rho = _sorted_pairs(rho, order, swapped=-1)
    intercept = -sign * np.where(order[first] < order[second], np.nextafter(rho, np.inf), rho)
    support = np.arange(len(moved))
    machine = LibsvmMachine(kernel, vectors[moved], sign * coef, intercept, counts[order], n_classes > 2, support)
    calibration = _calibration(header, order, sign) if "probA" in header.words else None

    if n_classes > 2 and calibration is None:
        scorer: Scorer = LibsvmVotes(labels[order], machine, "ovo", file_positions=order)
    else:
        scorer = Scorer(labels[order], machine, "binary" if n_classes == 2 else "ovo", calibration)
    parameters = {"kernel": kernel.name, "gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    fitted = {"scorer_": scorer, "classes_": scorer.classes, "intercept_": intercept, "n_support_": machine.counts}
    fitted |= {"support_vectors_": machine.vectors, "dual_coef_": machine.coef, "first_index_": first_index}
    return State("SVC", parameters | {"probability": calibration is not None}, fitted)


def _calibration(header: _Header, order: Ints, sign: int) -> Floats:
    pairs = math.comb(len(order), 2)
    slope = -_sorted_pairs(header.numbers("probA", pairs), order, swapped=1)
    offset = -sign * _sorted_pairs(header.numbers("probB", pairs), order, swapped=-1)
    return np.stack([slope, offset], axis=1)


def _kernel(header: _Header) -> Kernel:
    name = header.word("kernel_type")
    if name not in KERNEL_NAMES:
        raise InputError(f"its kernel_type is {name!r:.40}; the kernels that can be read are {', '.join(KERNEL_NAMES)}")
    gamma = header.numbers("gamma", 1)[0] if name != "linear" else 1.0
    degree = header.integers("degree", 1)[0] if name == "polynomial" else 3
    coef0 = header.numbers("coef0", 1)[0] if name in ("polynomial", "sigmoid") else 0.0
    if gamma < 0 or degree < 0:
        raise InputError("its gamma or degree is negative")
    return Kernel(KERNEL_NAMES[name], float(gamma), int(degree), float(coef0))


def _support_vectors(body: str, n_classes: int, counts: Ints) -> tuple[Floats, Features]:
    """Each line holds a coefficient against each other class, and then index:value pairs. Index k is in column k."""
    lines = [line.split(maxsplit=n_classes - 1) for line in body.splitlines() if line.strip()]
    if not lines or counts.min() < 0 or len(lines) != counts.sum():
        raise InputError(f"it has {len(lines)} support vectors where its header promises {counts.sum()}")
    if any(len(parts) < n_classes - 1 for parts in lines):
        raise InputError(f"a support vector is not {n_classes - 1} coefficients and then index:value pairs")
    coef = _finite([word for parts in lines for word in parts[: n_classes - 1]]).reshape(len(lines), -1).T
    as_data = "\n".join(" ".join(["0", *parts[n_classes - 1 :]]) for parts in lines)
    return coef, parse_lines(as_data.encode(), 1, "its support vectors")[0]


def _sorted_coefficients(coef: Floats, counts: Ints, order: Ints) -> tuple[Ints, Floats]:
    """Where each vector comes from, and its coefficients, once the classes are put in `order`."""
    blocks = np.split(np.arange(coef.shape[1]), np.cumsum(counts)[:-1])
    columns = []
    for new, old in enumerate(order):
        opponents = np.delete(order, new)
        # A pair whose classes change places changes sign.
        signs = np.where((opponents > old) == (np.arange(len(opponents)) >= new), 1, -1)
        columns.append(signs[:, None] * coef[:, blocks[old]][opponents - (opponents > old)])
    return np.concatenate([blocks[old] for old in order]), np.hstack(columns)


def _sorted_pairs(values: Floats, order: Ints, swapped: int) -> Floats:
    """A value for each pair, once the classes are put in `order`; times `swapped` where a pair changes places."""
    pairs = np.triu_indices(len(order), 1)
    table = np.zeros((len(order), len(order)))
    table[pairs] = values
    return np.asarray((table + swapped * table.T)[np.ix_(order, order)][pairs])


def _finite(words: list[str]) -> Floats:
    numbers = np.array(words, dtype=np.float64)
    if not np.isfinite(numbers).all():
        raise InputError("it holds a number that is not finite")
    return numbers
