"""Writes LIBSVM and LIBLINEAR models, with scaling, calibration and threshold folded into the coefficients.

Probabilities are written only where those programs would compute the same ones.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logit

from margrave.arrays import Features, Floats, Ints
from margrave.errors import InputError
from margrave.formats.libsvm_reader import KERNEL_NAMES
from margrave.problems.kernel.function import Kernel
from margrave.scoring.kernel import KernelMachine, pair_outputs
from margrave.scoring.linear import LinearMachine
from margrave.tables.model import TableModel
from margrave.tables.terms.encoder import SparseEncoder
from margrave.tables.terms.operations import Multiply, Scale

# Beyond these log-odds a probability rounds to 0 or 1.
_CERTAIN_LOG_ODDS = (-746, 37)


def to_liblinear(model: TableModel) -> bytes:
    if not isinstance(model.scorer.machine, LinearMachine):
        raise InputError("LIBLINEAR has no kernels")
    if model.scorer.scheme == "ovo":
        raise InputError("the format has a score for each class, and this model for each pair; use multi_class='ovr'")
    labels = _labels(model)
    weights = np.column_stack(_decision_terms(model, *_unscaled_weights(model, model.scorer.machine)))
    if model.scorer.scheme == "softmax":
        solver = "MCSVM_CS"  # As a logistic model it would be given one-vs-rest probabilities.
    else:
        solver = "L2R_LR" if model.has_probabilities and model.threshold is None else "L2R_L2LOSS_SVC"
    return _text(
        f"solver_type {solver}",
        f"nr_class {len(labels)}",
        _line("label", labels[::-1] if model.binary else labels),
        f"nr_feature {weights.shape[1] - 1}",
        "bias 1",
        "w",
        *(_line(row) for row in weights.T.tolist()),
    )


def to_libsvm(model: TableModel, libsvm_vote: bool) -> bytes:
    labels, by_pair = _labels(model), model.scorer.scheme == "ovo"
    if by_pair and not libsvm_vote:
        raise InputError(
            "LIBSVM would give each pair of classes the same score, but may pick another class where their vote is "
            "close. To accept that, give --libsvm-vote; a model fitted with multi_class='ovr' exports exactly"
        )
    kernel, vectors, coef, intercept = _unscaled_expansion(model)
    coef, intercept = _decision_terms(model, coef, intercept)
    pairs = (_one_against_one if by_pair else _differences)(model, coef, intercept)
    calibrated = (model.binary or by_pair) and model.has_probabilities and model.threshold is None
    return _text(
        "svm_type c_svc",
        *_kernel_lines(kernel),
        f"nr_class {len(labels)}",
        f"total_sv {sum(map(len, pairs.vectors))}",
        _line("rho", (-pairs.intercept).tolist()),
        _line("label", labels if by_pair else labels[::-1]),
        *([_line("probA", [-1] * len(pairs.intercept)), _line("probB", [0] * len(pairs.intercept))] * calibrated),
        _line("nr_sv", list(map(len, pairs.vectors))),
        "SV",
        *_vector_lines(sparse.csr_array(vectors), pairs),
    )


class _Pairs(NamedTuple):
    """LIBSVM's layout, in which a pair's score comes from the vectors of its two classes, and favours the first."""

    vectors: list[Ints]  # of each class
    coef: list[Floats]  # for each class, (its vectors, the other classes)
    intercept: Floats


def _one_against_one(model: TableModel, coef: Floats, intercept: Floats) -> _Pairs:
    machine, n_classes = model.scorer.machine, len(model.classes)
    if isinstance(machine, KernelMachine):
        owners = np.repeat(np.arange(n_classes), machine.counts)
    else:
        owners = np.triu_indices(n_classes, 1)[0]
    vectors = [np.flatnonzero(owners == own) for own in range(n_classes)]
    blocks = [coef[np.ix_(outputs, rows)].T for outputs, rows in zip(pair_outputs(n_classes), vectors, strict=True)]
    return _Pairs(vectors, blocks, _just_above(intercept))


def _differences(model: TableModel, coef: Floats, intercept: Floats) -> _Pairs:
    """Each class gets the vectors of its own score, and a pair's score is the difference of two of those.

    The classes go in reverse order, since LIBSVM gives a score of 0 to the later class and Margrave to the earlier.
    """
    if model.binary:
        coef, intercept = np.maximum(np.vstack([-coef, coef]), 0), np.append(0, intercept)
    coef, intercept, others = coef[::-1], intercept[::-1], np.arange(len(coef) - 1)
    vectors = list(map(np.flatnonzero, coef))
    blocks = [np.outer(coef[own, rows], np.where(others < own, -1, 1)) for own, rows in enumerate(vectors)]
    first, second = np.triu_indices(len(coef), 1)
    return _Pairs(vectors, blocks, intercept[first] - intercept[second])


def _labels(model: TableModel) -> list[int]:
    if model.multilabel:
        raise InputError("the format holds one label for each row, and this model has several")
    return [_integer_label(label) for label in model.classes.tolist()]


def _integer_label(label: object) -> int:
    try:
        number = float(label)  # type: ignore[arg-type]
    except TypeError, ValueError:
        number = np.nan
    if not (number.is_integer() and abs(number) < 2**31):
        raise InputError(f"the format's class labels are 32-bit integers, and this model has {label!r}")
    return int(number)


def _scaling(model: TableModel) -> tuple[Floats, Floats]:
    """The centre and scale that turn each input column into a feature."""
    encoder = model.encoder
    if isinstance(encoder, SparseEncoder):
        if encoder.first_index == 0:
            raise InputError("the format numbers features from 1, and the training file numbered them from 0")
        return np.zeros(len(encoder.scale)), encoder.scale
    for name, column in encoder.used.items():
        if column.kind != "number":
            raise InputError(f"the format takes only numbers, and column {name!r} is read as {column.kind}")
    for term in encoder.terms:
        if isinstance(each := term.operation, Multiply):
            raise InputError("the format cannot form products of columns")
        if not isinstance(each, Scale) or np.isfinite([each.low, each.high]).any():
            raise InputError(f"the format cannot cap extreme values or flag special ones, as in column {term.column!r}")
    return np.array([each.centre for each in encoder.features]), np.array([each.scale for each in encoder.features])


def _unscaled_weights(model: TableModel, machine: LinearMachine) -> tuple[Floats, Floats]:
    centre, scale = _scaling(model)
    coef = machine.coef / scale
    return coef, machine.intercept - coef @ centre


def _unscaled_expansion(model: TableModel) -> tuple[Kernel, Features, Floats, Floats]:
    """A kernel, vectors, (outputs, vectors) coefficients and intercepts that give the scores from unscaled rows."""
    machine = model.scorer.machine
    if isinstance(machine, LinearMachine):
        weights, intercept = _unscaled_weights(model, machine)
        return Kernel("linear"), weights, np.eye(len(weights)), intercept
    assert isinstance(machine, KernelMachine)
    kernel, (centre, scale) = machine.kernel, _scaling(model)
    if centre.any() or (kernel.name == "rbf" and np.ptp(scale) > 0):
        raise InputError("the format cannot scale columns before this kernel; a model fitted with --no-scale can go")
    vectors = sparse.csr_array(machine.vectors, dtype=np.float64)
    if kernel.name == "rbf":
        kernel, vectors = replace(kernel, gamma=kernel.gamma / scale[0] ** 2), vectors * scale[0]
    else:
        vectors = vectors @ sparse.diags_array(1 / scale)
    return kernel, vectors, machine.coef_by_output(), machine.intercept


def _decision_terms(model: TableModel, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
    """Terms whose largest score wins, or, with two classes, whose score is above 0 for the positive one."""
    if model.scorer.calibration is not None:
        slope, offset = model.scorer.calibration.T
        coef, intercept = coef * slope[:, None], intercept * slope + offset
    if model.threshold is None:
        return coef, intercept
    cut = np.clip(logit(model.threshold), *_CERTAIN_LOG_ODDS) if model.has_probabilities else model.threshold
    return coef, _just_above(intercept - cut)


def _just_above(intercept: Floats) -> Floats:
    """Makes a score of exactly 0 positive. It avoids subnormal numbers, which C libraries may refuse to read."""
    return np.asarray(np.nextafter(intercept + np.finfo(float).tiny, np.inf))


def _kernel_lines(kernel: Kernel) -> list[str]:
    name = next(theirs for theirs, ours in KERNEL_NAMES.items() if ours == kernel.name)
    return [f"kernel_type {name}", f"degree {kernel.degree}", f"gamma {kernel.gamma}", f"coef0 {kernel.coef0}"]


def _vector_lines(vectors: sparse.csr_array, pairs: _Pairs) -> list[str]:
    vectors = vectors.sorted_indices()
    entries = [
        f"{index + 1}:{value}" for index, value in zip(vectors.indices.tolist(), vectors.data.tolist(), strict=True)
    ]
    return [
        _line(coef, entries[vectors.indptr[row] : vectors.indptr[row + 1]])
        for row, coef in zip(np.concatenate(pairs.vectors), np.vstack(pairs.coef).tolist(), strict=True)
    ]


def _line(*parts: str | list) -> str:
    return " ".join(str(word) for part in parts for word in ([part] if isinstance(part, str) else part))


def _text(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
