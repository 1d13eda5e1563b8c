"""What a fit or an evaluation found. The terminal, `--json` and the HTML report all render this one record."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from margrave.evaluation.results import Displayed, plain
from margrave.tables.findings import PHRASES, Finding

if TYPE_CHECKING:
    from margrave.arrays import Floats, Ints
    from margrave.evaluation.results import Evaluation, ThresholdChoice
    from margrave.problems.certificate import Certificate
    from margrave.tables.model import TableModel


@dataclass(frozen=True)
class ColumnUse:
    name: str
    kind: str  # one of KINDS, or "left out"
    detail: str  # in plain words, such as "standardised; 12 missing"


@dataclass(frozen=True)
class Tuning:
    """Cross-validated scores along C, at the best value of any other parameter. Higher is better."""

    measure: str
    Cs: Floats
    training: Floats  # (folds, Cs)
    validation: Floats  # (folds, Cs)
    best: int  # a position in `Cs`


@dataclass(frozen=True)
class Candidate:
    """One kind of model that `auto` tried, at its own best parameters and on the same folds as the others."""

    kind: str
    log_loss: float
    accuracy: float
    chosen: bool


@dataclass(frozen=True)
class Effect:
    """How far one feature or column moves the score."""

    name: str
    # Linear models: the standard deviation of what the feature's column adds to the score; positive favours `label`.
    # Kernel models: how far the score moves, on average, when the column is shuffled.
    size: float
    label: str | None  # None for kernel models, whose effects have no one direction


@dataclass(frozen=True)
class Boundary:
    """A model of two numeric columns, drawn in their own units."""

    names: tuple[str, str]
    x: Floats  # the grid's steps along the first column
    y: Floats
    regions: Ints  # (y, x): the predicted class, as a position in `model.classes`
    scores: Floats | None  # (y, x), two classes only: the uncalibrated machine's, whose margins lie at -1 and 1
    points: Floats  # (rows, 2): the training rows, or a sample of them
    codes: Ints  # each point's class
    support: Ints | None  # the positions in `points` of the support vectors; None for logistic regression


@dataclass(frozen=True)
class Training:
    """How the model came about."""

    rows: int  # the labelled rows that took part in tuning and in choosing the threshold
    all_rows: int  # those, and the test split
    fitted_on: str  # a sentence: which rows the saved model was fitted on
    class_counts: dict[str, int]  # among those rows; for multi-label, the rows that have each label
    columns: tuple[ColumnUse, ...]
    features: int
    parameters: dict[str, float | int | str]  # C, and gamma and the like where they apply
    certificate: Certificate
    loss_curve: Floats
    folds: int  # 0 where nothing was cross-validated
    tuning: Tuning | None = None
    candidates: tuple[Candidate, ...] = ()
    decision: ThresholdChoice | None = None
    support_vectors: int | None = None
    margin: float | None = None  # of the uncalibrated machine
    margin_units: str = ""
    boundary: Boundary | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Result(Displayed):
    model: TableModel = field(repr=False)
    evaluation: Evaluation | None  # None where too few rows could be held out
    tested_on: str  # a phrase, such as "6,000 held-out rows (a random 20%)"
    findings: tuple[Finding, ...]
    training: Training | None = None  # from `fit`
    command_line: bool = False  # whether sentences name its options, or Python's parameters

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the data, with counts. What a fit found in one column stands in `training.columns`."""
        notes = (each for each in self.findings if not (each.kind in PHRASES and each.rows == "training"))
        return tuple(each.sentence(command_line=self.command_line) for each in notes if not each.is_warning)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Why the figures may mislead, such as a leak."""
        return tuple(each.sentence(command_line=self.command_line) for each in self.findings if each.is_warning)

    @property
    def effects(self) -> tuple[Effect, ...]:
        """The strongest first."""
        return self.model.effects

    def __str__(self) -> str:
        tested = "Not tested." if self.evaluation is None else f"Tested on {self.tested_on}.\n{self.evaluation}"
        return "\n".join([tested, *self.notes, *(f"Warning: {warning}" for warning in self.warnings)])

    def to_dict(self) -> dict[str, Any]:
        parts = ("evaluation", "tested_on", "training", "effects", "notes", "warnings", "findings")
        return self.model.description() | {name: plain(getattr(self, name)) for name in parts}
