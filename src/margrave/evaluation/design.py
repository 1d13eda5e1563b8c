"""A linear model with the rows that it was fitted on, and what its features mean."""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import entr, gammaln

from margrave.arrays import Features, Floats, Ints
from margrave.errors import InputError
from margrave.estimators.aligning import gathered
from margrave.estimators.labels import class_weights, encode_labels
from margrave.evaluation.outcomes import codes_of, label_array, row_weights
from margrave.evaluation.units import group_codes
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Scorer, without_weightless

_ROWS_FOR_RANGES = 5000


@dataclass(frozen=True)
class Design:
    X: Features
    codes: Ints  # (rows,) positions in `classes`, or (rows, labels) of 0 and 1
    weights: Floats  # sample weight times class weight, above 0
    classes: tuple[str, ...]
    names: tuple[str, ...]  # of the features
    # A feature holds (the value in its column's own units - centre) / scale.
    centre: Floats
    scale: Floats
    scorer: Scorer
    # For each level of a category: the feature of the level that it is compared with. That one points at itself.
    references: dict[int, int] = field(default_factory=dict)
    logistic: bool = True
    penalised: bool = True
    bounds: Floats | None = None  # (2, features, 1)
    firth: bool = False
    fit_intercept: bool = True
    class_weighted: bool = False
    separated: tuple[int, ...] = ()  # the features that the fit found to separate the classes
    clusters: Ints | None = None  # equal for the rows of one group
    weight_type: str | None = None  # "frequency" or "sampling"; None leaves it to the kind of errors
    class_factors: Floats | None = None  # the part of each row's weight that is its class's, where known
    offsets: Floats | None = None  # (rows, outputs)
    trials: Floats | None = None  # With these, the codes are shares of successes.

    @property
    def machine(self) -> LinearMachine:
        if not isinstance(self.scorer.machine, LinearMachine):
            raise InputError("A kernel SVM has no coefficients to summarise. Fit a linear model.")
        return self.scorer.machine

    @property
    def calibrated(self) -> bool:
        return self.scorer.calibration is not None and bool((self.scorer.calibration != (1, 0)).any())

    @property
    def at_bound(self) -> bool:
        return self.bounds is not None and bool((self.bounds == self.machine.coef.T).any())

    @property
    def total_weights(self) -> Floats:
        """Of all of each row's trials."""
        return self.weights if self.trials is None else self.weights * self.trials

    def saturated(self) -> tuple[float, float]:
        """Of a model that fits each row's share: twice its loss, and that less twice the log binomial coefficients."""
        if self.trials is None:
            return 0.0, 0.0
        shares, trials = np.stack([1 - self.codes, self.codes]), self.trials
        loss = float(self.total_weights @ entr(shares).sum(axis=0))
        orderings = float(self.weights @ (gammaln(trials + 1) - gammaln(shares * trials + 1).sum(axis=0)))
        return 2 * loss, 2 * (loss - orderings)

    def is_reference(self, feature: int) -> bool:
        return self.references.get(feature) == feature

    def contrasts(self, calibrated: bool = False) -> tuple[tuple[str, ...], Floats, Floats]:
        """The outcomes that the model scores, with their coefficients and intercepts. Softmax is against its first."""
        coef, intercept = self.machine.coef.astype(np.float64), self.machine.intercept.astype(np.float64)
        if calibrated and self.scorer.calibration is not None:
            slope, offset = self.scorer.calibration.T
            coef, intercept = coef * slope[:, None], intercept * slope + offset
        if self.scorer.scheme == "softmax":
            return self.classes[1:], coef[1:] - coef[0], intercept[1:] - intercept[0]
        if self.scorer.scheme == "ovo":
            pairs = tuple(f"{first} against {second}" for first, second in combinations(self.classes, 2))
            return pairs, coef, intercept
        return self.classes[-len(coef) :], coef, intercept

    def one_per_output(self) -> Iterator[Design]:
        """The two-class models that make up a one-against-the-rest or multi-label model."""
        for position, name in enumerate(self.classes):
            machine = LinearMachine(self.machine.coef[[position]], self.machine.intercept[[position]])
            codes = self.codes[:, position] if self.codes.ndim == 2 else (self.codes == position).astype(np.intp)
            scorer = Scorer(np.arange(2), machine, "binary")
            offsets = None if self.offsets is None else self.offsets[:, [position]]
            yield replace(self, codes=codes, classes=("", name), scorer=scorer, offsets=offsets)

    def deviance(self) -> float:
        decisions = self.scorer.decisions(self.machine.scores(self.X) + (0 if self.offsets is None else self.offsets))
        if self.codes.ndim == 2:
            logs = self.scorer.log_probabilities(np.where(self.codes, decisions, -decisions)).sum(axis=1)
        elif self.trials is not None:
            logs = (self.scorer.log_probabilities(decisions) * np.c_[1 - self.codes, self.codes]).sum(axis=1)
        else:
            logs = self.scorer.log_probabilities(decisions)[np.arange(len(decisions)), self.codes]
        return float(-2 * self.total_weights @ logs) - self.saturated()[0]

    def readable_map(self) -> sp.csr_array:
        """Turns (intercept, coefficients) into the columns' own units, with each level against its reference."""
        size = len(self.names) + 1
        features = np.arange(1, size)
        levels = [level + 1 for level in self.references]
        references = [reference + 1 for reference in self.references.values()]
        # The intercept describes a row with every number at 0 and every category at its reference.
        origin: Floats = np.isin(features, references) - self.centre
        rows = np.concatenate([np.arange(size), np.zeros(size - 1), levels]).astype(np.intp)
        columns = np.concatenate([np.arange(size), features, references]).astype(np.intp)
        entries = np.concatenate([np.ones(size), origin, -np.ones(len(levels))])
        return sp.csr_array((entries / np.append(1, self.scale)[columns], (rows, columns)), shape=(size, size))

    def round_steps(self) -> list[float]:
        """For each feature, a power of ten that is a modest change in its own units."""
        rows = self.X[:: max(1, self.X.shape[0] // _ROWS_FOR_RANGES)]
        rows = rows if sp.issparse(rows) else np.asfortranarray(rows)  # NumPy is slow to reduce short rows.
        ranges = rows.max(axis=0) - rows.min(axis=0)
        ranges = np.ravel(ranges.toarray() if sp.issparse(ranges) else ranges).tolist()
        ranges = [
            min(span * scale, sys.float_info.max) for span, scale in zip(ranges, self.scale.tolist(), strict=True)
        ]
        return [1.0 if not span or 0.5 <= span < 100 else 10.0 ** (math.floor(math.log10(span)) - 1) for span in ranges]


def design_of(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    offset: Any = None,
    trials: Any = None,
) -> Design:
    from margrave.estimators.counts import checked_counts  # These bring in scikit-learn, as did the estimator.
    from margrave.estimators.inputs import features
    from margrave.estimators.parameters import checked_bounds

    scorer = getattr(estimator, "scorer_", None)
    if not isinstance(scorer, Scorer):
        raise InputError(f"summarize needs a fitted Margrave model, and this {type(estimator).__name__} is not one.")
    X, y, sample_weight, groups, offset, trials = gathered(X, y, sample_weight, groups, offset, trials)
    X, y = features(estimator, X, reset=False), label_array(y)
    if len(y) != X.shape[0] or (y.ndim == 2) != (scorer.scheme == "multilabel"):
        raise InputError(f"y has shape {y.shape}, which does not fit this model and {X.shape[0]} rows of X.")
    offsets = estimator._offsets(offset, len(y))
    weights, clusters = row_weights(sample_weight, len(y)), group_codes(groups, len(y))
    weights, class_factors = np.ones(len(y)) if weights is None else weights, None
    if trials is not None:
        if estimator.class_weight is not None:
            raise InputError("summarize takes no trials with class_weight. Give successes and failures a row each.")
        y, trials = checked_counts(y, trials, len(y), len(scorer.classes))
        weights = weights * (trials > 0)
    if estimator.class_weight is not None:
        labels, codes = encode_labels(y)
        class_factors = class_weights(estimator.class_weight, labels, codes, weights)[codes]
        weights = weights * class_factors
    if not (kept := weights > 0).all():
        X, y, weights = X[kept], y[kept], weights[kept]
        optional = clusters, class_factors, offsets, trials
        clusters, class_factors, offsets, trials = (None if values is None else values[kept] for values in optional)
    scorer = without_weightless(scorer)
    if offsets is not None and len(scorer.classes) < len(estimator.classes_):
        raise InputError("offset does not apply to a model with a class of weight 0.")
    codes = y if trials is not None else y.astype(np.intp) if y.ndim == 2 else codes_of(y, scorer.classes)

    names = getattr(estimator, "feature_names_in_", [f"x{position}" for position in range(X.shape[1])])
    firth = getattr(estimator, "firth", False)
    given = vars(estimator)
    unpenalised = given.get("C") == math.inf or given.get("alpha") == 0 or given.get("penalty", "l2") in (None, "none")
    unpenalised |= given.get("penalty_factor") is not None and not np.any(given["penalty_factor"])
    return Design(
        X,
        codes,
        weights,
        classes=tuple(map(str, scorer.classes)),
        names=tuple(names),
        centre=np.zeros(len(names)),
        scale=np.ones(len(names)),
        scorer=scorer,
        logistic=not hasattr(estimator, "probability"),
        penalised=not (unpenalised or firth),
        bounds=checked_bounds(estimator),
        firth=firth,
        fit_intercept=getattr(estimator, "fit_intercept", True),
        class_weighted=estimator.class_weight is not None,
        separated=tuple(getattr(estimator, "separated_features_", ())),
        clusters=clusters,
        class_factors=class_factors,
        offsets=offsets,
        trials=trials,
    )
