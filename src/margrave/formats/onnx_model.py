"""A table model as an ONNX graph in double precision, whose outputs are the columns of `predict`."""

import numpy as np
from scipy import sparse

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.formats.onnx_features import RowFeatures, row_features
from margrave.formats.onnx_graph import Value
from margrave.scoring.kernel import KernelMachine
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Scorer
from margrave.tables.model import TableModel

# As in `scoring.pairs`.
_LEAST_PAIR_CHANCE = 1e-7
# A protocol buffer ends at 2 GiB.
MAX_KERNEL_NUMBERS = 200_000_000
# Past this gamma ‖x‖², rounding in ‖x‖² + ‖y‖² - 2 x·y could show in the eighth digit of a kernel value.
_CANCELLATION_LIMIT = 1e7


def to_onnx(model: TableModel) -> bytes:
    scorer, machine = model.scorer, model.scorer.machine
    if type(scorer) is not Scorer:
        raise InputError("it breaks tied votes as LIBSVM does, which only LIBSVM's own format records")
    features = row_features(model.encoder)
    if isinstance(machine, LinearMachine):
        scores = features.times(machine.coef) + machine.intercept
    else:
        assert isinstance(machine, KernelMachine)
        scores = _kernel_values(features, machine) @ machine.coef_by_output().T + machine.intercept
    if scorer.calibration is not None:
        scores = scores * scorer.calibration[:, 0] + scorer.calibration[:, 1]
    _add_outputs(model, *_decisions_and_probabilities(scorer, scores))
    return features.graph.serialised()


def _kernel_values(features: RowFeatures, machine: KernelMachine) -> Value:
    kernel, (n_vectors, n_features) = machine.kernel, machine.vectors.shape
    if n_vectors * (n_features + len(machine.intercept)) > MAX_KERNEL_NUMBERS:
        raise InputError(f"{n_vectors:,} support vectors of {n_features:,} features exceed the format's 2 GiB")
    vectors = np.array(machine.vectors.toarray() if sparse.issparse(machine.vectors) else machine.vectors, np.float64)
    if kernel.name == "rbf":
        return _rbf(features, vectors, kernel.gamma)
    if kernel.name == "linear":
        return features.times(vectors)
    inner = features.times(kernel.gamma * vectors) + kernel.coef0
    return inner.op("Tanh") if kernel.name == "sigmoid" else inner.op("Pow", float(kernel.degree))


def _rbf(features: RowFeatures, vectors: Floats, gamma: float) -> Value:
    centre = np.median(vectors[:, features.slots], axis=0)
    vectors[:, features.slots] -= centre
    features, norms = features.shifted(centre), (vectors**2).sum(axis=1)
    if gamma * norms.max() > _CANCELLATION_LIMIT:
        raise InputError("its columns spread so far beside gamma that distances would lose their digits; scale them")
    return (features.times(2 * gamma * vectors) - features.squared_norm() * gamma - gamma * norms).op("Exp")


def _decisions_and_probabilities(scorer: Scorer, scores: Value) -> tuple[Value, Value | None]:
    """As `Scorer`, except that the decisions of several classes are only sure to be in the same order."""
    if scorer.calibration is None:
        return _votes(scores, len(scorer.classes)) if scorer.scheme == "ovo" else scores, None
    if scorer.scheme == "ovo":
        contested, rivals = scorer.contests()
        chances = _log_sigmoid(scores).op("Exp").at(np.flatnonzero(contested), axis=1)
        coupled = _coupled_probabilities(chances, len(rivals)) @ np.eye(len(scorer.classes))[rivals]
        return coupled, coupled
    if scorer.scheme in ("binary", "multilabel"):
        log_odds = scores * np.array([-1.0, 1.0]) if scorer.scheme == "binary" else scores
        return scores, _log_sigmoid(log_odds).op("Exp")
    return scores, (scores if scorer.scheme == "softmax" else _log_sigmoid(scores)).op("Softmax", axis=1)


def _log_sigmoid(log_odds: Value) -> Value:
    return log_odds.op("Min", 0.0) - ((-log_odds.op("Abs")).op("Exp") + 1.0).op("Log")


def _votes(scores: Value, n_classes: int) -> Value:
    """As `scoring.pairs.votes`."""
    first, second = np.triu_indices(n_classes, 1)
    side = np.eye(n_classes)[first] - np.eye(n_classes)[second]
    wins, total = (scores >= 0.0).as_double() @ side + np.arange(float(n_classes)), scores @ side
    return wins + total / ((total.op("Abs") + 1.0) * 3.0)


def _coupled_probabilities(first_wins: Value, n_classes: int) -> Value:
    """As `scoring.pairs.coupled_probabilities`. ONNX has no solver, and a definite system needs no pivoting."""
    first, second = np.triu_indices(n_classes, 1)
    pair, identity = np.zeros((n_classes, n_classes), np.int64), np.eye(n_classes)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    upper = np.triu(np.ones_like(identity), 1)
    chance = first_wins.op("Clip", _LEAST_PAIR_CHANCE, 1 - _LEAST_PAIR_CHANCE).at(pair, axis=1)
    beats = chance * upper + (1.0 - chance) * upper.T
    system = (beats * beats).sum(axis=1) * identity - beats * beats.op("Transpose", perm=[0, 2, 1]) + 1.0
    # Gauss-Jordan elimination, with the right-hand side of ones as a last column.
    system = system.op("Pad", [0, 0, 0, 0, 0, 1], 1.0)
    for k in range(n_classes):
        row = system.at([k], axis=1)
        system = system - (system.at([k], axis=2) - identity[:, [k]]) * (row / row.at([k], axis=2))
    shares = system.at(n_classes, axis=2)
    return shares / shares.sum(axis=1)


def _add_outputs(model: TableModel, decisions: Value, probabilities: Value | None) -> None:
    graph, names = decisions.graph, model.class_names
    if model.multilabel:
        flags = _flags(model, decisions, probabilities)
        for k, name in enumerate(names):
            graph.output(f"prediction_{name}", flags.at(k, axis=1), np.int64)
    else:
        labels = np.array(model.classes.tolist())
        labels = labels if labels.dtype.kind in "biuf" else np.array(names, dtype=object)
        codes = _flags(model, decisions, probabilities).at(-1, axis=1) if model.binary else decisions.first_largest()
        graph.output("prediction", graph.op("Gather", labels, codes), labels.dtype)
    if probabilities is not None:
        for k, name in enumerate(names):
            graph.output(f"p_{name}", probabilities.at(k, axis=1), float)
    elif model.binary:
        graph.output("score", decisions.at(0, axis=1), float)
    if model.points is not None:
        graph.output("points", float(model.points.offset) - decisions.at(0, axis=1) * model.points.factor, float)


def _flags(model: TableModel, decisions: Value, probabilities: Value | None) -> Value:
    if model.threshold is None:
        return (decisions > 0.0).as_integer()
    return ((probabilities or decisions) >= float(model.threshold)).as_integer()
