"""Measures that count right and wrong answers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from margrave.arrays import Bools, Floats, Ints
from margrave.evaluation.intervals import Sample, Statistic, defined
from margrave.evaluation.outcomes import Outcomes
from margrave.evaluation.results import Estimate


@dataclass(frozen=True)
class Answers:
    """True and predicted classes. Independent rows that agree in both are merged, so that counting is cheap."""

    truth: Ints
    predicted: Ints
    sample: Sample

    @classmethod
    def of(cls, outcomes: Outcomes, rows: Sample) -> Answers:
        if outcomes.task == "multilabel" or rows.units is not None:
            return cls(outcomes.truth, outcomes.predicted, rows)
        cell = outcomes.truth.astype(np.intp) * len(outcomes.classes) + outcomes.predicted
        weights, squares = (np.asarray(np.bincount(cell, of), np.float64) for of in (rows.weights, rows.squares))
        used = np.flatnonzero(weights)
        truth, predicted = np.divmod(used, len(outcomes.classes))
        return cls(truth, predicted, replace(rows, weights=weights[used], squares=squares[used]))

    def class_statistics(self, position: int) -> dict[str, Statistic]:
        actual, flagged = members(self.truth, position), members(self.predicted, position)
        found = self._retrieval(actual & flagged, actual, flagged)
        return found | defined({"specificity": self.sample.ratio(~actual & ~flagged, ~actual)})

    def overall_measures(self) -> dict[str, Estimate]:
        right = self.truth == self.predicted
        if right.ndim == 1:
            return self.sample.shares(defined({"accuracy": self.sample.ratio(right)}))
        pooled = self._retrieval((right * self.truth).sum(axis=1), self.truth.sum(axis=1), self.predicted.sum(axis=1))
        found = {
            "accuracy": self.sample.ratio(right.all(axis=1)),
            "hamming_loss": self.sample.ratio(1 - right.mean(axis=1)),
        }
        return self.sample.shares(defined(found) | {f"micro_{name}": value for name, value in pooled.items()})

    def prevalence(self, position: int) -> Statistic | None:
        """The class's share of all true labels."""
        labels = self.truth.sum(axis=1) if self.truth.ndim == 2 else True
        return self.sample.ratio(members(self.truth, position), labels)

    def confusion(self, n_classes: int) -> Floats | None:
        if self.truth.ndim == 2:
            return None
        cell = self.truth.astype(np.intp) * n_classes + self.predicted
        return np.asarray(np.bincount(cell, self.sample.weights, n_classes**2), np.float64).reshape(n_classes, -1)

    def baseline(self) -> float:
        answer = self.truth
        if answer.ndim == 2:
            packed = np.ascontiguousarray(np.packbits(answer, axis=1))
            answer = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]
        return float(np.bincount(answer, self.sample.weights).max() / self.sample.weights.sum())

    def _retrieval(self, hits: Any, actual: Any, flagged: Any) -> dict[str, Statistic]:
        return defined(
            {
                "precision": self.sample.ratio(hits, flagged),
                "recall": self.sample.ratio(hits, actual),
                "f1": self.sample.ratio(hits, actual / 2 + flagged / 2),
            }
        )


def members(answers: Ints, position: int) -> Bools:
    """The rows that have the class or label at `position`."""
    return np.asarray(answers[:, position] == 1 if answers.ndim == 2 else answers == position)
