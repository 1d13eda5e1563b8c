"""What evaluation returns: plain records that a model file can hold and a report can show."""

import math
from dataclasses import dataclass, field, fields, is_dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from margrave.arrays import Floats
from margrave.wording import listed

if TYPE_CHECKING:
    import polars as pl

Task = Literal["binary", "multiclass", "multilabel"]

MEASURE_NAMES = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "specificity": "Specificity",
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "ks": "KS",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "hamming_loss": "Hamming loss",
    "weighted_precision": "Weighted precision",
    "weighted_recall": "Weighted recall",
    "weighted_f1": "Weighted F1",
    "micro_precision": "Micro precision",
    "micro_recall": "Micro recall",
    "micro_f1": "Micro F1",
}


class Displayed:
    """Gives a record a JSON form and a view in notebooks."""

    def to_dict(self) -> dict[str, Any]:
        return _plain_fields(self)

    def _repr_html_(self) -> str:
        # The one place that reaches up to the report layer, and only when a notebook asks.
        return str(import_module("margrave.report.html").notebook_view(self))


@dataclass(frozen=True)
class Estimate:
    """A figure and its confidence interval."""

    value: float
    low: float
    high: float

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True)
class Reliability:
    """Rows in groups of about equal weight, by predicted probability."""

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Curves:
    """Exact counts at a few hundred falling thresholds, from flagging no row to flagging them all."""

    thresholds: Floats
    true_positives: Floats
    false_positives: Floats
    reliability: Reliability | None  # None without probabilities

    @property
    def recall(self) -> Floats:
        return np.asarray(self.true_positives / self.true_positives[-1])

    @property
    def false_positive_rate(self) -> Floats:
        return np.asarray(self.false_positives / self.false_positives[-1])

    @property
    def precision(self) -> Floats:
        """NaN where no row is flagged."""
        flagged = self.true_positives + self.false_positives
        return np.asarray(self.true_positives / np.where(flagged > 0, flagged, np.nan))

    @property
    def flagged_share(self) -> Floats:
        flagged = self.true_positives + self.false_positives
        return np.asarray(flagged / flagged[-1])


@dataclass(frozen=True)
class ClassResult:
    """One class or label against the rest."""

    name: str
    support: float  # the rows that belong to it, or their total weight
    measures: dict[str, Estimate]
    curves: Curves | None = field(repr=False)  # None without scores, or without rows on both sides


@dataclass(frozen=True)
class Distribution:
    """The share of training rows in each bin of one column. The last bin holds the missing values."""

    edges: Floats | None  # numbers: the upper end of each bin, inclusive; one more bin lies above them
    levels: tuple[str, ...]  # categories: the common levels; one more bin holds the others
    shares: Floats


@dataclass(frozen=True)
class Stability:
    """How far one column, or the score, has moved from the training data."""

    name: str
    index: float  # the population stability index
    verdict: Literal["stable", "moderate shift", "large shift"]
    bins: tuple[str, ...] = field(repr=False)
    expected: Floats = field(repr=False)
    actual: Floats = field(repr=False)


@dataclass(frozen=True)
class Evaluation(Displayed):
    """How well a model did. `evaluation.f1` and `evaluation["f1"]` are `evaluation.measures["f1"].value`."""

    task: Task
    classes: tuple[str, ...]  # with two classes, the positive one is last
    rows: int
    confidence: float
    threshold: float | None
    probabilities: bool
    confusion: Floats | None  # (true class, predicted class); None for multi-label
    baseline: float  # the accuracy of always giving the most common answer
    measures: dict[str, Estimate]  # those that are defined; macro averages unless there are two classes
    per_class: tuple[ClassResult, ...]  # with two classes, only the positive one
    stability: tuple[Stability, ...] = ()
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> float:
        return self.measures[name].value

    def __getattr__(self, name: str) -> float:
        if name in MEASURE_NAMES and name in self.measures:
            return self[name]
        raise AttributeError(f"This evaluation has no {name!r}.")

    @property
    def table(self) -> "pl.DataFrame":
        return _frame([{"measure": name, **vars(estimate)} for name, estimate in self.measures.items()])

    def __str__(self) -> str:
        heading = f"{self.rows:,} rows, {self.confidence * 100:g}% intervals, majority baseline {self.baseline:.4f}"
        if self.task == "binary":
            heading += f", positive class {self.classes[1]!r}"
        else:
            heading += f", {'labels' if self.task == 'multilabel' else 'classes'} {listed(self.classes)}"
        lines = [_measure_line(name, estimate) for name, estimate in self.measures.items()]
        return "\n".join([heading, *lines, *self.notes])


@dataclass(frozen=True)
class ThresholdChoice(Displayed):
    """A row is positive when its score is at least `threshold`. The figures come from the rows it was chosen on."""

    threshold: float
    goal: str  # a sentence
    target: float | None  # the recall or precision that was asked for
    confidence: float | None
    recall: Estimate
    precision: Estimate | None  # None where no row is flagged
    specificity: Estimate
    flagged_share: float
    cost_per_row: float | None
    # At a probability of 0.5, or a decision value of 0. The difference is the price of the goal.
    default_recall: float
    default_precision: float | None
    positive: str = ""  # the class that the score and the figures are for

    def __float__(self) -> float:
        return self.threshold

    def __str__(self) -> str:
        # In full, since a rounded threshold flags other rows.
        rule = f"A row is {repr(self.positive) if self.positive else 'positive'} at a score of {self.threshold} or more"
        figures = {"recall": self.recall, "precision": self.precision, "specificity": self.specificity}
        lines = [_measure_line(name, estimate) for name, estimate in figures.items() if estimate is not None]
        if self.cost_per_row is not None:
            lines.append(f"{'Cost per row':<19} {self.cost_per_row:.4g}")
        return "\n".join([self.goal, f"{rule}, which flags {self.flagged_share:.1%} of rows.", *lines])


@dataclass(frozen=True)
class Coefficient:
    """One line of a regression table, in the column's own units. None marks a figure that does not exist."""

    term: str
    outcome: str  # the class or label whose odds it describes
    coef: float | None = None
    std_error: float | None = None
    z: float | None = None
    p_value: float | None = None
    coef_low: float | None = None
    coef_high: float | None = None
    odds_ratio: float | None = None  # for a rise of one unit
    odds_ratio_low: float | None = None
    odds_ratio_high: float | None = None
    per: float = 1.0  # a round step in the column's units, such as 1,000 for an income
    note: str = ""
    machine_coef: float | None = None  # before calibration, where there is one

    def odds_ratio_per_step(self) -> tuple[float | None, ...]:
        """The odds ratio and its interval for a rise of `per` units, which is the form to show to people."""
        if self.odds_ratio is None and self.per == 1:
            return None, None, None
        values = self.coef, self.coef_low, self.coef_high
        return tuple(None if value is None else odds_ratio(value * self.per) for value in values)


@dataclass(frozen=True)
class Summary(Displayed):
    """A regression table. Only unpenalised and Firth fits have errors, intervals and tests."""

    method: Literal["maximum likelihood", "firth", "penalised"]
    classes: tuple[str, ...]  # the baseline first
    rows: int
    confidence: float
    robust: bool
    coefficients: tuple[Coefficient, ...]
    deviance: float | None = None
    null_deviance: float | None = None
    aic: float | None = None
    bic: float | None = None
    lr_statistic: float | None = None
    lr_df: int | None = None
    lr_p_value: float | None = None
    separated: tuple[str, ...] = ()  # terms with no finite estimate
    redundant: tuple[str, ...] = ()  # terms left out, because earlier ones determine them
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> "pl.DataFrame":
        table = _frame([vars(line) for line in self.coefficients])
        calibrated = any(line.machine_coef is not None for line in self.coefficients)
        return table if calibrated else table.drop("machine_coef", strict=False)

    def __str__(self) -> str:
        import polars as pl

        shown = self.table.drop("z", "coef_low", "coef_high")
        with pl.Config(tbl_rows=100, tbl_cols=-1, tbl_width_chars=160, tbl_hide_column_data_types=True):
            lines = [self._heading(), str(shown)]
        if self.deviance is not None:
            null = "" if self.null_deviance is None else f", null deviance {self.null_deviance:.2f}"
            lines.append(f"Deviance {self.deviance:.2f}{null}")
        if self.aic is not None:
            lines.append(f"AIC {self.aic:.2f}, BIC {self.bic:.2f}")
        if self.lr_p_value is not None:
            lines.append(f"Likelihood ratio {self.lr_statistic:.2f} on {self.lr_df} df, p = {self.lr_p_value:.3g}")
        return "\n".join([*lines, *self.notes])

    def _heading(self) -> str:
        outcomes = list(dict.fromkeys(line.outcome for line in self.coefficients))
        if len(self.classes) == 2 and len(outcomes) == 1:
            return f"A positive coefficient favours {self.classes[1]!r} over {self.classes[0]!r}."
        return f"A positive coefficient favours the outcome on its line: {listed(outcomes)}."


def odds_ratio(log_odds: float | None) -> float | None:
    """None where floating point cannot hold it."""
    return math.exp(log_odds) if log_odds is not None and abs(log_odds) < 700 else None


def plain(value: Any) -> Any:
    """`value` in the types that JSON has. It has no NaN or infinity, so those become None."""
    if is_dataclass(value):
        return _plain_fields(value)
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _measure_line(name: str, estimate: Estimate) -> str:
    return f"{MEASURE_NAMES[name]:<19} {estimate.value:.4f}  ({estimate.low:.4f} to {estimate.high:.4f})"


def _plain_fields(record: Any) -> dict[str, Any]:
    """Fields too bulky to print, such as curves, are left out."""
    return {each.name: plain(getattr(record, each.name)) for each in fields(record) if each.repr}


def _frame(records: list[dict[str, Any]]) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame(records, infer_schema_length=None).cast({pl.Null: pl.Float64})
