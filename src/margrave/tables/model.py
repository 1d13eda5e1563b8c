"""A fitted table model as plain data: what is saved, and all that scoring needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from margrave.arrays import Features, Floats, Ints, Labels
from margrave.errors import InputError
from margrave.scoring.kernel import KernelMachine
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Scorer
from margrave.tables.families import FAMILIES, KERNEL_SVM, LINEAR_SVM, LOGISTIC, Family
from margrave.tables.findings import Findings
from margrave.tables.targets import Target
from margrave.tables.terms.encoder import Encoder, SparseEncoder, plain_encoder

if TYPE_CHECKING:
    from margrave.evaluation.results import Distribution, Summary
    from margrave.problems.certificate import Certificate
    from margrave.tables.points import PointScale
    from margrave.tables.reading.layout import Layout
    from margrave.tables.result import Effect


@dataclass(frozen=True)
class TableModel:
    encoder: Encoder | SparseEncoder
    scorer: Scorer  # with two classes, the second is the positive one
    kind: str  # the name of its family
    targets: tuple[str, ...]
    # Rows at or above it are positive. It is a probability, or a decision value where there are none.
    threshold: float | None = None
    layout: Layout | None = None  # how the training file was written
    weight_column: str | None = None
    points: PointScale | None = None  # only a scorecard has one
    certificate: Certificate | None = None
    summary: Summary | None = None
    effects: tuple[Effect, ...] = ()
    # What the training rows looked like, for reasons and for population stability.
    feature_means: Floats | None = None
    references: dict[str, Distribution] = field(default_factory=dict)
    score_reference: Distribution | None = None
    group_column: str | None = None
    tag_separator: str | None = None  # where the target is one column of tags
    required: tuple[
        str, ...
    ] = ()  # A row that lacks one of these is scored, but takes no part in a fit or its measures.

    @classmethod
    def of_scorer(
        cls, scorer: Scorer, n_features: int, feature_names: Sequence[str] | None = None, first_index: int | None = None
    ) -> TableModel:
        """A model that hands numeric columns to an estimator's scorer as they are."""
        encoder: Encoder | SparseEncoder = SparseEncoder(np.ones(n_features), first_index)
        if feature_names is not None:
            encoder = plain_encoder(feature_names, [1.0] * n_features)
        if not isinstance(scorer.machine, LinearMachine):
            family = KERNEL_SVM
        else:
            has_log_odds = scorer.calibration is not None and (scorer.calibration == (1, 0)).all()
            family = LOGISTIC if has_log_odds else LINEAR_SVM
        targets = tuple(map(str, scorer.classes.tolist())) if scorer.scheme == "multilabel" else ("target",)
        return cls(encoder, scorer, family.name, targets)

    @property
    def family(self) -> Family:
        return FAMILIES[self.kind]

    @property
    def target(self) -> Target:
        return Target(self.targets, self.classes, self.tag_separator)

    @property
    def input_names(self) -> tuple[str, ...]:
        """Of a table's columns in order, with those left out."""
        return tuple(column.name for column in getattr(self.encoder, "columns", ()))

    @property
    def classes(self) -> Labels:
        return self.scorer.classes

    @property
    def class_names(self) -> list[str]:
        return [str(label) for label in self.classes.tolist()]

    @property
    def binary(self) -> bool:
        return self.scorer.scheme == "binary"

    @property
    def multilabel(self) -> bool:
        return self.scorer.scheme == "multilabel"

    @property
    def has_probabilities(self) -> bool:
        return self.scorer.calibration is not None

    @property
    def positive(self) -> Any:
        return self.classes.tolist()[1] if self.binary else None

    @property
    def input_width(self) -> int:
        """The number of input columns in training, with those left out."""
        return len(self.input_names) or self.encoder.width

    def description(self) -> dict[str, Any]:
        """What the model predicts, in the types that JSON has."""
        return {
            "model": self.kind,
            "targets": list(self.targets),
            "classes": self.classes.tolist(),
            "positive": self.positive,
            "threshold": self.threshold,
        }

    def linear_machine(self, purpose: str) -> LinearMachine:
        if not isinstance(self.scorer.machine, LinearMachine):
            raise InputError(f"{purpose} needs a linear model, and this one is a kernel SVM.")
        return self.scorer.machine

    def encode(self, X: Any, found: Findings | None = None) -> Features:
        """Sparse features that training never had still add to a row's distance from each support vector."""
        machine = self.scorer.machine
        if isinstance(self.encoder, SparseEncoder) and isinstance(machine, KernelMachine):
            return self.encoder.encode(X, found, keep_later=machine.kernel.name == "rbf")
        return self.encoder.encode(X, found)

    def decisions(self, X: Any) -> Floats:
        """(rows,) for two classes, where a high value favours the positive one; else a column per class."""
        return self.decisions_of(self.encode(X))

    def decisions_of(self, features: Features) -> Floats:
        if features.shape[0] == 0:
            return np.empty((0,) if self.binary else (0, len(self.classes)))
        machine, width = self.scorer.machine, self.encoder.width
        if features.shape[1] > width and isinstance(machine, KernelMachine):
            # The added distance shrinks all of a row's RBF values by one factor.
            factor = np.exp(-machine.kernel.gamma * np.asarray(features[:, width:].power(2).sum(axis=1)))
            sums = machine.scores(features[:, :width]) - machine.intercept
            return self.scorer.decisions(factor.reshape(-1, 1) * sums + machine.intercept)
        return self.scorer.decision_function(features)

    def scores(self, decisions: Floats) -> Floats:
        """What the threshold applies to: probabilities where there are any, of the positive class if two."""
        if not self.has_probabilities:
            return decisions
        probabilities = self.scorer.probabilities(decisions)
        return probabilities[:, 1] if self.binary else probabilities

    def codes(self, decisions: Floats) -> Ints:
        """The predicted classes as positions in `classes`, or 0 and 1 for each label."""
        if not (self.binary or self.multilabel):
            return np.asarray(decisions.argmax(axis=1))
        flagged = decisions > 0 if self.threshold is None else self.scores(decisions) >= self.threshold
        return flagged.astype(np.int64)

    def predict(self, X: Any) -> pl.DataFrame:
        """The columns that `margrave predict` writes."""
        return self.predictions(self.decisions(X))

    def predictions(self, decisions: Floats) -> pl.DataFrame:
        codes, names = self.codes(decisions), self.class_names
        columns: dict[str, Any]
        if self.multilabel:
            columns = {f"prediction_{name}": codes[:, k] for k, name in enumerate(names)}
        else:
            columns = {"prediction": pl.Series(self.classes.tolist()).gather(codes)}
        if self.has_probabilities:
            probabilities = self.scorer.probabilities(decisions)
            columns |= {f"p_{name}": probabilities[:, k] for k, name in enumerate(names)}
        elif self.binary:
            columns["score"] = decisions
        if self.points is not None:
            columns["points"] = self.points.score(decisions)
        return pl.DataFrame(columns)

    def points_table(self) -> pl.DataFrame:
        """A scorecard's bins. The points of a row's bins add up to its score."""
        from margrave.tables.points import points_table

        if self.points is None or not isinstance(self.encoder, Encoder):
            raise InputError("Only a scorecard has a points table. Fit one with --scorecard.")
        machine = self.linear_machine("A points table")
        return points_table(self.encoder, machine.coef[0], float(machine.intercept[0]), self.points)

    def explanation_table(self) -> pl.DataFrame:
        """The points of a scorecard, the coefficients of another linear model, or else the strongest effects."""
        if self.points is not None:
            return self.points_table()
        if self.summary is not None:
            return self.summary.table
        schema = {"name": pl.String, "size": pl.Float64, "label": pl.String}
        return pl.DataFrame([vars(effect) for effect in self.effects], schema)
