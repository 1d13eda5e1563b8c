"""Classes with no weight are left out of a fit, and then put back as classes that never win."""

from dataclasses import dataclass, replace

import numpy as np

from margrave.arrays import Floats, Ints, Labels
from margrave.scoring.kernel import KernelMachine, pair_outputs
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import CERTAIN, Scheme, Scorer


@dataclass(frozen=True)
class Widening:
    """Each output for all the classes is a fitted one times a factor, plus a constant."""

    classes: Labels
    scheme: Scheme
    kept: Ints  # the fitted classes' positions
    source: Ints
    factor: Floats  # 0 for the outputs that are new
    constant: Floats

    @classmethod
    def of(cls, fitted: Labels, classes: Labels, scheme: Scheme) -> Widening:
        kept, two = np.searchsorted(classes, fitted), len(fitted) == 2
        has_weight = np.isin(np.arange(len(classes)), kept)
        if scheme == "ovo":
            first, second = np.triu_indices(len(classes), 1)
            old = has_weight[first] & has_weight[second]
            factor = np.where(old, -1.0 if two else 1.0, 0.0)
            # A larger score would swamp those that break ties in the vote.
            constant = np.where(has_weight[first], 1.0, -1.0)
        else:
            old, factor, constant = has_weight, has_weight.astype(np.float64), np.full(len(classes), -CERTAIN)
            if two:
                factor[kept] = (-0.5, 0.5) if scheme == "softmax" else (-1.0, 1.0)
        source = np.zeros(len(old), np.intp) if two else np.maximum(np.cumsum(old) - 1, 0)
        return cls(classes, scheme, kept, source, factor, np.where(old, 0.0, constant))

    def coef(self, coef: Floats) -> Floats:
        """From (..., outputs, features)."""
        return coef[..., self.source, :] * self.factor[:, None]

    def scores(self, scores: Floats) -> Floats:
        """From (..., outputs)."""
        return scores[..., self.source] * self.factor + self.constant

    def by_class(self, values: Floats) -> Floats:
        spread = np.zeros(len(self.classes), values.dtype)
        spread[self.kept] = values
        return spread

    def dual_coef(self, coef: Floats, counts: Ints) -> Floats:
        """From `KernelMachine.coef`, with `counts` vectors in each fitted class."""
        if self.scheme != "ovo":
            return self.coef(coef)
        own = np.repeat(self.kept, counts)
        # A vector's lines are its class's pairs in order, so the fitted ones fill the places that are not new.
        factors = self.factor[pair_outputs(len(self.classes))[own]]
        factors[factors != 0] *= coef.T.ravel()
        return np.ascontiguousarray(factors.T)

    def scorer(self, scorer: Scorer) -> Scorer:
        machine, calibration = scorer.machine, scorer.calibration
        if isinstance(machine, KernelMachine):
            coef, counts = self.dual_coef(machine.coef, machine.counts), self.by_class(machine.counts)
            intercept, pairwise = self.scores(machine.intercept), self.scheme == "ovo"
            machine = replace(machine, coef=coef, intercept=intercept, counts=counts, pairwise=pairwise)
        else:
            assert isinstance(machine, LinearMachine)
            machine = LinearMachine(self.coef(machine.coef), self.scores(machine.intercept))
        if calibration is not None:
            offsets = calibration[self.source, 1] * self.factor
            if self.scheme == "ovo":
                offsets += CERTAIN * self.constant
            calibration = np.c_[np.where(self.factor != 0, calibration[self.source, 0], 1.0), offsets]
        return Scorer(self.classes, machine, self.scheme, calibration)
