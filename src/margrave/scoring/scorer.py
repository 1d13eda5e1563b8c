"""From a machine's raw scores to decision values, probabilities and labels.

Labels and probabilities both follow from the decision values, so the three can never disagree.
"""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from margrave.arrays import Bools, Features, Floats, Ints, Labels
from margrave.scoring.linear import LinearMachine
from margrave.scoring.pairs import coupled_log_odds, votes

# What the columns of raw scores mean.
#   binary      one column; positive favours classes[1]
#   softmax     a column per class, fitted together
#   ovr         a column per class, each against the rest
#   ovo         a column per pair i < j, in the order of `numpy.triu_indices`; positive favours i
#   multilabel  a column per label; positive means present
Scheme = Literal["binary", "softmax", "ovr", "ovo", "multilabel"]

# Log-odds this far out rule a class out, and are still finite in float32.
CERTAIN = 1e30


class Machine(Protocol):
    def scores(self, X: Features) -> Floats:
        """(rows, outputs)"""


@dataclass(frozen=True)
class Scorer:
    classes: Labels
    machine: Machine
    scheme: Scheme
    # (outputs, 2): the slope and offset that turn each score into log-odds. None where there are no probabilities.
    calibration: Floats | None = None

    def decision_function(self, X: Features) -> Floats:
        return self.decisions(self.machine.scores(X))

    def predict_proba(self, X: Features) -> Floats:
        return self.probabilities(self.decision_function(X))

    def predict(self, X: Features) -> Labels:
        return self.labels(self.decision_function(X))

    def decisions(self, scores: Floats) -> Floats:
        """(rows,) for two classes, else a column per class or label."""
        if self.calibration is not None:
            scores = scores * self.calibration[:, 0] + self.calibration[:, 1]
        if self.scheme == "binary":
            return scores[:, 0]
        if self.scheme != "ovo":
            return scores
        if self.calibration is None:
            return votes(scores, len(self.classes))
        contested, rivals = self.contests()
        if contested.all():
            return coupled_log_odds(sigmoid(scores), len(self.classes))
        log_odds = np.full((len(scores), len(self.classes)), -CERTAIN)
        log_odds[:, rivals] = coupled_log_odds(sigmoid(scores[:, contested]), len(rivals))
        return log_odds

    def contests(self) -> tuple[Bools, Ints]:
        """The pairs, and the classes, that are coupled. A class that was fitted with no weight loses for certain."""
        assert self.calibration is not None
        contested = np.abs(self.calibration[:, 1]) < CERTAIN
        return contested, np.union1d(*np.array(np.triu_indices(len(self.classes), 1))[:, contested])

    def log_probabilities(self, decisions: Floats) -> Floats:
        """A column per class or label. Meaningful only with a calibration."""
        if self.scheme == "binary":
            return log_sigmoid(np.stack([-decisions, decisions], axis=1))
        logs = decisions if self.scheme == "softmax" else log_sigmoid(decisions)
        if self.scheme == "multilabel":
            return logs
        logs = logs - logs.max(axis=1, keepdims=True)
        return np.asarray(logs - np.log(np.exp(logs).sum(axis=1, keepdims=True)))

    def probabilities(self, decisions: Floats) -> Floats:
        return np.exp(self.log_probabilities(decisions))

    def labels(self, decisions: Floats) -> Labels:
        if self.scheme == "multilabel":
            return (decisions > 0).astype(np.int64)
        winners = (decisions > 0).astype(np.intp) if self.scheme == "binary" else decisions.argmax(axis=1)
        return self.classes[winners]


def without_weightless(scorer: Scorer) -> Scorer:
    """A linear softmax or one-against-the-rest model as it was fitted, before classes of weight 0 were put back."""
    machine = scorer.machine
    if not isinstance(machine, LinearMachine) or (kept := machine.intercept > -CERTAIN).all():
        return scorer
    # Two classes were fitted as one score, which a softmax shows as two halves.
    two = np.count_nonzero(kept) == 2
    outputs, factor = np.flatnonzero(kept)[int(two) :], 2 if two and scorer.scheme == "softmax" else 1
    fitted = LinearMachine(factor * machine.coef[outputs], factor * machine.intercept[outputs])
    calibration = None if scorer.calibration is None else scorer.calibration[outputs]
    return Scorer(scorer.classes[kept], fitted, "binary" if two else scorer.scheme, calibration)


def identity_calibration(outputs: int) -> Floats:
    """For logistic models, whose scores are log-odds already."""
    return np.tile([1.0, 0.0], (outputs, 1))


def sigmoid(log_odds: Floats) -> Floats:
    return np.exp(log_sigmoid(log_odds))


def log_sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(np.minimum(log_odds, 0) - np.log1p(np.exp(-np.abs(log_odds))))
