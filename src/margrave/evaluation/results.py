"""What evaluation returns: plain records that a model file can hold and a report can show."""

import math
from dataclasses import dataclass, field, fields, is_dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from margrave.arrays import Floats
from margrave.docstrings import documented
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

    @documented
    def to_dict(self) -> dict[str, Any]:
        """The record in the types that JSON has, without its curves.

        Returns
        -------
        dict
            Each field by its name. NaN and infinity become None.

        Examples
        --------
        {scores}
        >>> from margrave import evaluate
        >>> evaluate(labels, scores).to_dict()["confusion"]
        [[2.0, 1.0], [1.0, 2.0]]
        """
        return _plain_fields(self)

    def _repr_html_(self) -> str:
        # The one place that reaches up to the report layer, and only when a notebook asks.
        return str(import_module("margrave.report.html").notebook_view(self))


@dataclass(frozen=True)
class Estimate:
    """A figure and its confidence interval.

    Parameters
    ----------
    value : float
        The figure, which `float` also gives.
    low, high : float
        The ends of the interval.

    Examples
    --------
    >>> from margrave import evaluate
    >>> accuracy = evaluate([0, 1] * 50, [0, 1] * 45 + [1, 0] * 5).measures["accuracy"]
    >>> accuracy.value, round(accuracy.low, 2), round(accuracy.high, 2)
    (0.9, 0.83, 0.94)
    """

    value: float
    low: float
    high: float

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True)
class Reliability:
    """Rows in groups of about equal weight, by predicted probability.

    Parameters
    ----------
    predicted : ndarray of shape (n_groups,)
        Each group's mean probability.
    observed : ndarray of shape (n_groups,)
        The share of its rows that are positive.
    low, high : ndarray of shape (n_groups,)
        The interval of that share.

    Examples
    --------
    >>> from margrave import evaluate
    >>> evaluation = evaluate([1, 0, 0, 0, 1, 1, 1, 0] * 50, ([0.2] * 4 + [0.8] * 4) * 50)
    >>> reliability = evaluation.per_class[0].curves.reliability
    >>> reliability.predicted, reliability.observed
    (array([0.2, 0.8]), array([0.25, 0.75]))
    """

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
@documented
class Curves:
    """Exact counts at a few hundred falling thresholds, from flagging no row to flagging them all.

    Parameters
    ----------
    thresholds : ndarray of shape (n_thresholds,)
        A row is flagged when its score is at least the threshold.
    true_positives, false_positives : ndarray of shape (n_thresholds,)
        The positive and the negative rows flagged, or their total weight.
    reliability : Reliability or None
        How well the probabilities match what happened. None without probabilities.

    Examples
    --------
    {scores}
    >>> from margrave import evaluate
    >>> curves = evaluate(labels, scores).per_class[0].curves
    >>> float(curves.recall[curves.false_positives == 0].max().round(2))
    0.67
    """

    thresholds: Floats
    true_positives: Floats
    false_positives: Floats
    reliability: Reliability | None

    @property
    def recall(self) -> Floats:
        """(n_thresholds,) shares of the positive rows that are flagged."""
        return np.asarray(self.true_positives / self.true_positives[-1])

    @property
    def false_positive_rate(self) -> Floats:
        """(n_thresholds,) shares of the negative rows that are flagged."""
        return np.asarray(self.false_positives / self.false_positives[-1])

    @property
    def precision(self) -> Floats:
        """(n_thresholds,) shares of the flagged rows that are positive, or NaN where none is flagged."""
        flagged = self.true_positives + self.false_positives
        return np.asarray(self.true_positives / np.where(flagged > 0, flagged, np.nan))

    @property
    def flagged_share(self) -> Floats:
        """(n_thresholds,) shares of all rows that are flagged."""
        flagged = self.true_positives + self.false_positives
        return np.asarray(flagged / flagged[-1])


@dataclass(frozen=True)
class ClassResult:
    """One class or label against the rest.

    Parameters
    ----------
    name : str
        The class or label.
    support : float
        The rows that belong to it, or their total weight.
    measures : dict of str to Estimate
        The measures that are defined for it.
    curves : Curves or None
        Its counts at each threshold. None without scores, or without rows on both sides.

    Examples
    --------
    >>> from margrave import evaluate
    >>> result = evaluate(list("aabbcc"), list("abbbcc")).per_class[0]
    >>> result.name, result.support, result.measures["recall"].value
    ('a', 2.0, 0.5)
    """

    name: str
    support: float
    measures: dict[str, Estimate]
    curves: Curves | None = field(repr=False)


@dataclass(frozen=True)
class Distribution:
    """The share of training rows in each bin of one column. The last bin holds the missing values."""

    edges: Floats | None  # numbers: the upper end of each bin, inclusive; one more bin lies above them
    levels: tuple[str, ...]  # categories: the common levels; one more bin holds the others
    shares: Floats


@dataclass(frozen=True)
class Stability:
    """How far one column, or the score, has moved from the training data.

    Parameters
    ----------
    name : str
        The column, or the score.
    index : float
        The population stability index.
    verdict : {"stable", "moderate shift", "large shift"}
        The index in words.
    bins : tuple of str
        What each bin holds.
    expected, actual : ndarray of shape (n_bins,)
        The share of the training rows, and of the new rows, in each bin.

    Examples
    --------
    >>> import polars as pl
    >>> from margrave import TableClassifier, evaluate
    >>> table = pl.DataFrame({"age": [20, 30, 40, 50] * 100, "bought": [0, 0, 1, 1, 1, 0, 0, 1, 0, 1] * 40})
    >>> model = TableClassifier().fit(table, "bought")
    >>> shifts = evaluate(model, table.filter(pl.col("age") > 30)).stability
    >>> [shift.verdict for shift in shifts if shift.name == "age"]
    ['large shift']
    """

    name: str
    index: float
    verdict: Literal["stable", "moderate shift", "large shift"]
    bins: tuple[str, ...] = field(repr=False)
    expected: Floats = field(repr=False)
    actual: Floats = field(repr=False)


@dataclass(frozen=True)
@documented
class Evaluation(Displayed):
    """How well a model did: the result of `evaluate`.

    `evaluation.f1` and `evaluation["f1"]` are `evaluation.measures["f1"].value`.

    Parameters
    ----------
    task : {"binary", "multiclass", "multilabel"}
        The kind of target.
    classes : tuple of str
        The classes or labels. Of two classes, the positive one is last.
    rows : int
        The number of rows measured.
    confidence : float
        The coverage of the intervals.
    threshold : float or None
        The score from which a row is positive, where there is one.
    probabilities : bool
        Whether the scores were probabilities.
    confusion : ndarray of shape (n_classes, n_classes) or None
        The rows, or their weight, by true class and then predicted class. None for multi-label.
    baseline : float
        The accuracy of always giving the most common answer.
    measures : dict of str to Estimate
        The measures that are defined. They are macro averages unless there are two classes.
    per_class : tuple of ClassResult
        Each class against the rest. Of two classes, only the positive one.
    stability : tuple of Stability, default=()
        For a table model, how far the rows have moved from those that it was fitted on.
    notes : tuple of str, default=()
        Cautions about the figures.

    Examples
    --------
    {scores}
    >>> from margrave import evaluate
    >>> evaluation = evaluate(labels, scores)
    >>> evaluation.task, round(evaluation.roc_auc, 2), evaluation.table.columns
    ('binary', 0.89, ['measure', 'value', 'low', 'high'])
    """

    task: Task
    classes: tuple[str, ...]
    rows: int
    confidence: float
    threshold: float | None
    probabilities: bool
    confusion: Floats | None
    baseline: float
    measures: dict[str, Estimate]
    per_class: tuple[ClassResult, ...]
    stability: tuple[Stability, ...] = ()
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> float:
        return self.measures[name].value

    def __getattr__(self, name: str) -> float:
        if name in MEASURE_NAMES and name in self.measures:
            return self[name]
        raise AttributeError(f"This evaluation has no {name!r}.")

    @property
    def table(self) -> pl.DataFrame:
        """A polars frame with a row for each measure: its name, value and interval."""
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
@documented
class ThresholdChoice(Displayed):
    """The result of `choose_threshold`. Its figures come from the rows that it was chosen on.

    Parameters
    ----------
    threshold : float
        A row is positive when its score is at least this, which `float` also gives.
    goal : str
        The goal, as a sentence.
    target : float or None
        The recall or precision that was asked for.
    confidence : float or None
        The probability with which that holds on new data, if one was asked for.
    recall : Estimate
        The share of positive rows that are flagged.
    precision : Estimate or None
        The share of flagged rows that are positive. None where no row is flagged.
    specificity : Estimate
        The share of negative rows that are not flagged.
    flagged_share : float
        The share of all rows that are flagged.
    cost_per_row : float or None
        The mean cost of the errors, where costs were given.
    default_recall : float
        The recall at a probability of 0.5, or a decision value of 0.
    default_precision : float or None
        The precision there. The differences from these two are the price of the goal.
    positive : str, default=""
        The class that the score and the figures are for.

    Examples
    --------
    {scores}
    >>> from margrave import choose_threshold
    >>> choice = choose_threshold(labels, scores, cost_fp=1, cost_fn=5)
    >>> choice.positive, choice.recall.value, round(choice.cost_per_row, 2)
    ('1', 1.0, 0.17)
    """

    threshold: float
    goal: str
    target: float | None
    confidence: float | None
    recall: Estimate
    precision: Estimate | None
    specificity: Estimate
    flagged_share: float
    cost_per_row: float | None
    default_recall: float
    default_precision: float | None
    positive: str = ""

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
@documented
class Coefficient:
    """One line of a regression table, in the column's own units. None marks a figure that does not exist.

    Parameters
    ----------
    term : str
        The feature, or "intercept".
    outcome : str
        The class or label whose odds it describes.
    coef : float or None
        The coefficient.
    std_error, z, p_value : float or None
        Its standard error, its ratio to that, and the two-sided p-value.
    coef_low, coef_high : float or None
        Its interval.
    odds_ratio, odds_ratio_low, odds_ratio_high : float or None
        The odds ratio for a rise of one unit, and its interval.
    per : float, default=1.0
        A round step in the column's units, such as 1,000 for an income.
    note : str, default=""
        Why figures are absent, such as "reference level".
    machine_coef : float or None
        The coefficient before calibration, where there is one.

    Examples
    --------
    {trial}
    >>> [(line.term, round(line.coef, 2), round(line.std_error, 2)) for line in summary.coefficients]
    [('intercept', -1.1, 0.37), ('x0', 1.1, 0.48)]
    """

    term: str
    outcome: str
    coef: float | None = None
    std_error: float | None = None
    z: float | None = None
    p_value: float | None = None
    coef_low: float | None = None
    coef_high: float | None = None
    odds_ratio: float | None = None
    odds_ratio_low: float | None = None
    odds_ratio_high: float | None = None
    per: float = 1.0
    note: str = ""
    machine_coef: float | None = None

    @documented
    def odds_ratio_per_step(self) -> tuple[float | None, ...]:
        """The odds ratio for a rise of `per` units, which is the form to show to people.

        Returns
        -------
        tuple of (float or None)
            The odds ratio, and the low and high ends of its interval.

        Examples
        --------
        {trial}
        >>> [round(ratio, 1) for ratio in summary.coefficients[1].odds_ratio_per_step()]
        [3.0, 1.2, 7.7]
        """
        if self.odds_ratio is None and self.per == 1:
            return None, None, None
        values = self.coef, self.coef_low, self.coef_high
        return tuple(None if value is None else odds_ratio(value * self.per) for value in values)


@dataclass(frozen=True)
@documented
class Summary(Displayed):
    """A regression table: the result of `summarize`. Only unpenalised and Firth fits have errors and tests.

    Parameters
    ----------
    method : {"maximum likelihood", "firth", "penalised"}
        How the coefficients were estimated.
    classes : tuple of str
        The classes, with the baseline first.
    rows : int
        The number of rows described.
    confidence : float
        The coverage of the intervals.
    robust : bool
        Whether the errors are sandwich ones.
    coefficients : tuple of Coefficient
        A line for each outcome and term.
    deviance, null_deviance : float or None
        Minus twice the log-likelihood, of the model and of one without features.
    aic, bic : float or None
        The information criteria. They and the test below need plain, independent rows.
    lr_statistic : float or None
        The likelihood-ratio statistic against the model without features.
    lr_df : int or None
        Its degrees of freedom.
    lr_p_value : float or None
        Its p-value.
    separated : tuple of str, default=()
        The terms with no finite estimate.
    redundant : tuple of str, default=()
        The terms left out, because earlier ones determine them.
    notes : tuple of str, default=()
        What a reader of the table should know.

    Examples
    --------
    {trial}
    >>> summary.method, round(summary.aic, 1), summary.table["term"].to_list()
    ('maximum likelihood', 104.4, ['intercept', 'x0'])
    """

    method: Literal["maximum likelihood", "firth", "penalised"]
    classes: tuple[str, ...]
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
    separated: tuple[str, ...] = ()
    redundant: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> pl.DataFrame:
        """A polars frame with a row for each of `coefficients`."""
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


def _frame(records: list[dict[str, Any]]) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame(records, infer_schema_length=None).cast({pl.Null: pl.Float64})
