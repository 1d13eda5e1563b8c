"""The regression table of a linear model."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtrc

from margrave.arrays import Floats
from margrave.docstrings import documented
from margrave.errors import InputError
from margrave.evaluation import inference
from margrave.evaluation.design import Design, design_of
from margrave.evaluation.inference import Inference
from margrave.evaluation.intervals import check_confidence
from margrave.evaluation.outcomes import refuse_for_tables
from margrave.evaluation.results import Coefficient, Summary, odds_ratio
from margrave.problems.likelihood import Likelihood
from margrave.runtime.threads import single_threaded_blas
from margrave.wording import listed

INTERCEPT = "intercept"
_SEPARATES = "separates the classes, so its estimate is infinite"
_UNDETERMINED = "no finite estimate, because the classes are separated"
# A minute or two of work on profiles, in units of rows × coefficients² × (coefficients + 100).
_MOST_PROFILE_WORK = 1e11
_FEW_CLUSTERS = 30


@documented
def summarize(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    trials: Any = None,
    groups: Any = None,
    weight_type: str | None = None,
    robust: bool = False,
    firth: bool = False,
    confidence: float = 0.95,
) -> Summary:
    """Coefficients, odds ratios and tests for a linear model, given the rows and weights that it was fitted on.

    Standard errors and p-values need a logistic model without a penalty (`C=inf`), or Firth's method.

    Parameters
    ----------
    model : estimator
        A fitted linear model from Margrave.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows that it was fitted on. A Dask collection is gathered into memory.
    y : array-like of shape (n_samples,) or (n_samples, n_labels), default=None
        Their labels. None leaves a table model to find them in X.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights that it was fitted with.
    {offset_new, trials_new}
    groups : array-like of shape (n_samples,), default=None
        Each row's cluster, for cluster-robust errors.
    weight_type : {"frequency", "sampling"}, default=None
        With "frequency" a weight of k stands for k rows, and "sampling" always gets sandwich errors. None means
        "sampling" with `robust` or `groups`, and "frequency" otherwise.
    robust : bool, default=False
        Whether to give sandwich (HC0) errors.
    firth : bool, default=False
        Whether to describe a new fit by Firth's method, with profile-likelihood intervals.
    confidence : float, default=0.95
        The coverage of the intervals, between 0 and 1.

    Returns
    -------
    Summary
        A line for each term and outcome, and the model's deviance and tests.

    Examples
    --------
    {trial}
    >>> line = summary.coefficients[1]
    >>> round(line.odds_ratio, 2), round(line.p_value, 3)
    (3.0, 0.023)
    """
    if hasattr(model, "design"):
        refuse_for_tables(offset=offset, trials=trials)
        design = model.design(X, y, sample_weight, *(() if groups is None else (groups,)))
    else:
        design = design_of(model, X, y, sample_weight, groups, offset, trials)
    if weight_type is not None:
        design = replace(design, weight_type=weight_type)
    return summarize_design(design, robust, firth, confidence)


def summarize_design(design: Design, robust: bool = False, firth: bool = False, confidence: float = 0.95) -> Summary:
    check_confidence(confidence)
    if design.weight_type not in (None, "frequency", "sampling"):
        raise InputError(f"weight_type must be 'frequency' or 'sampling', got {design.weight_type!r}.")
    firth = firth or design.firth
    if firth and not design.logistic:
        raise InputError("Firth's method is for logistic regression, and this model is an SVM.")
    if firth and (robust or design.class_weighted):
        raise InputError("Firth's intervals come from the likelihood, so they take no robust errors or class weights.")
    if firth and (design.clusters is not None or design.weight_type == "sampling"):
        raise InputError(
            "Firth's intervals come from the likelihood of independent rows, so they take no groups or sampling "
            "weights. For errors that allow for those, fit without a penalty (C=inf, or --C inf) and without Firth's "
            "method."
        )
    if firth and design.bounds is not None:
        raise InputError("Firth's method takes no bounds.")
    if not design.logistic or design.at_bound or (design.penalised and not firth):
        return _without_tests(design, confidence)
    if design.scorer.scheme in ("binary", "softmax"):
        robust = robust or design.class_weighted or design.clusters is not None or design.weight_type == "sampling"
        with single_threaded_blas():
            return _with_tests(_settled(design, robust), robust, firth, confidence)

    parts = [summarize_design(part, robust, firth, confidence) for part in design.one_per_output()]
    return Summary(
        parts[0].method,
        design.classes,
        parts[0].rows,
        confidence,
        parts[0].robust,
        tuple(line for part in parts for line in part.coefficients),
        separated=tuple(dict.fromkeys(name for part in parts for name in part.separated)),
        redundant=parts[0].redundant,
        notes=(
            "Each outcome has a model of its own against the rest, so there is no overall likelihood.",
            *dict.fromkeys(note for part in parts for note in part.notes),
        ),
    )


def _settled(design: Design, robust: bool) -> Design:
    """With its weight type decided, sampling weights at a mean of 1, and its clusters numbered from 0."""
    kind = design.weight_type or ("sampling" if robust else "frequency")
    if design.class_weighted and design.class_factors is None:  # The counts cannot be told from the class weights.
        kind = "sampling"
    weights = design.weights
    if kind == "sampling":
        weights = weights / weights.max()  # Equal weights become exactly 1.
        weights /= weights.mean()
    clusters = None if design.clusters is None else np.unique(design.clusters, return_inverse=True)[1]
    if clusters is not None and not clusters.any():
        raise InputError("Cluster-robust errors need at least two groups, and every row is in the same one.")
    return replace(design, weights=weights, weight_type=kind, clusters=clusters)


def _without_tests(design: Design, confidence: float) -> Summary:
    def readable(calibrated: bool) -> list[float]:
        _, coef, intercept = design.contrasts(calibrated)
        return list((design.readable_map() @ np.column_stack([intercept, coef]).T).T.ravel().tolist())

    values = readable(calibrated=True)
    raw = readable(calibrated=False) if design.calibrated else [None] * len(values)
    lines = tuple(
        replace(line, coef=value, odds_ratio=odds_ratio(value) if design.logistic else None, machine_coef=before)
        for line, value, before in zip(_blank_lines(design, design.contrasts()[0]), values, raw, strict=True)
        if design.fit_intercept or line.term != INTERCEPT or value or before
    )
    deviance, note = None, "An SVM's coefficients move its score. They are not log-odds, and they have no p-values."
    if design.calibrated:
        note = "An SVM's coefficients move its score. They are not fitted as log-odds, and they have no p-values."
    if design.logistic:
        deviance = design.deviance()
        note = (
            "A penalty shrinks these coefficients, so classical errors and p-values would be wrong and none are "
            "given. For those, fit without a penalty: C=inf, or --C inf."
        )
    if design.logistic and not design.penalised:
        note = "A coefficient is at its bound, where classical errors and p-values are wrong, so none are given."
    notes = (note, *_calibration_note(design), *_baseline_note(design))
    return Summary("penalised", design.classes, len(design.codes), confidence, False, lines, deviance, notes=notes)


def _with_tests(design: Design, robust: bool, firth: bool, confidence: float) -> Summary:
    order = np.argsort([design.is_reference(feature) for feature in range(len(design.names))], kind="stable")
    likelihood = Likelihood(
        design.X, design.codes, len(design.classes), design.total_weights, design.fit_intercept, design.offsets, order
    )
    functions = block_diag(*[design.readable_map() @ likelihood.to_model()] * likelihood.outputs)
    if firth:
        found, notes = _firth(design, likelihood, functions, confidence)
    else:
        found, notes = _ordinary(design, likelihood, functions, confidence, robust)

    redundant = _redundant(design, likelihood)
    lines = list(_tested_lines(design, found, redundant))
    separated = tuple(dict.fromkeys(line.term for line in lines if line.note == _SEPARATES))
    if separated:
        notes.append(
            f"The classes are separated by {listed(separated)}, so no finite estimate exists there. Firth's method "
            "(firth=True, or --firth) gives one."
        )
    notes += [f"{design.names[feature]!r} is {reason}." for feature, reason in redundant.items()]
    # As in R, the deviance of counts is measured from the saturated model, and their likelihood is the binomial's.
    saturated, at_saturation = design.saturated()
    deviance = found.deviance - saturated
    summary = Summary(
        "firth" if firth else "maximum likelihood",
        design.classes,
        len(design.codes),
        confidence,
        robust,
        tuple(line for line in lines if design.fit_intercept or line.term != INTERCEPT or line.coef),
        deviance=deviance,
        null_deviance=found.null_deviance - saturated,
        separated=separated,
        redundant=tuple(design.names[feature] for feature in redundant),
        notes=(*notes, *_baseline_note(design), *_error_notes(design, robust)),
    )
    if not _has_likelihood(design):
        return summary
    parameters = len(likelihood.free)
    df, statistic = parameters - likelihood.outputs * design.fit_intercept, max(found.lr_statistic, 0)
    return replace(
        summary,
        aic=deviance + at_saturation + 2 * parameters,
        bic=deviance + at_saturation + math.log(design.weights.sum()) * parameters,
        lr_statistic=statistic,
        lr_df=df,
        lr_p_value=float(chdtrc(df, statistic)) if df else 1.0,
    )


def _ordinary(
    design: Design, likelihood: Likelihood, functions: Floats, confidence: float, robust: bool
) -> tuple[Inference, list[str]]:
    start = likelihood.ordinary(likelihood.point_of(*design.contrasts()[1:]))
    model_deviance, null = 2 * start.value, inference.null_loss(likelihood)
    if start.value > null:  # These are not its rows, and Newton's method needs a sane start.
        start = likelihood.ordinary(likelihood.start())
    spread_at = partial(_spread, design, likelihood) if robust else None
    found = inference.maximum_likelihood(likelihood, start, null, functions, confidence, spread_at)
    if model_deviance - found.deviance <= 1e-3 * found.deviance + 0.1 * design.weights.mean():
        return found, []
    return found, [
        "The model is not the best fit to these rows and weights, so this table describes a new fit to them. To "
        "describe the model itself, pass what it was fitted on."
    ]


def _spread(design: Design, likelihood: Likelihood, chances: Floats) -> Floats:
    """The middle of the sandwich, as in R's `sandwich` and `vcovCL` for a glm."""
    if design.clusters is not None:
        count = int(design.clusters.max()) + 1
        return likelihood.cluster_spread(chances, design.clusters) * (count / (count - 1))
    if design.weight_type == "sampling":
        return likelihood.gradient_spread(chances, design.total_weights**2)
    factors = 1.0 if design.class_factors is None else design.class_factors
    return likelihood.gradient_spread(
        chances, design.total_weights * (factors if design.trials is None else design.trials)
    )


def _has_likelihood(design: Design) -> bool:
    """Whether the deviance is that of independent rows, as AIC, BIC and the likelihood-ratio test assume."""
    sampled = design.weight_type == "sampling" and (design.weights != 1).any()
    return not (sampled or design.class_weighted or design.clusters is not None)


def _firth(design: Design, likelihood: Likelihood, functions: Floats, confidence: float) -> tuple[Inference, list[str]]:
    size = len(likelihood.free)
    profiled = len(design.codes) * size**2 * (size + 100) <= _MOST_PROFILE_WORK
    found = inference.firth(likelihood, functions, confidence, profiled)
    origin = "Firth's estimate" if design.firth else "Firth's estimate, from a new fit that leaves the model as it is"
    if profiled:
        return found, [f"{origin}. Intervals and p-values come from the profile of the penalised likelihood."]
    return found, [f"{origin}. The model is too large to profile, so intervals and p-values are Wald's."]


def _blank_lines(design: Design, outcomes: tuple[str, ...]) -> Iterator[Coefficient]:
    steps = design.round_steps()
    for outcome in outcomes:
        yield Coefficient(INTERCEPT, outcome)
        for position, (name, step) in enumerate(zip(design.names, steps, strict=True)):
            yield Coefficient(name, outcome, per=step, note="reference level" * design.is_reference(position))


def _tested_lines(design: Design, found: Inference, redundant: dict[int, str]) -> Iterator[Coefficient]:
    size = len(design.names) + 1
    lost = set((np.flatnonzero(~found.determined) % size - 1).tolist()) - {-1}
    culprits = lost & set(design.separated) or lost
    for position, line in enumerate(_blank_lines(design, design.classes[1:])):
        feature, coef, error = position % size - 1, float(found.estimates[position]), float(found.errors[position])
        if feature in redundant:
            yield replace(line, note=redundant[feature])
        elif not found.determined[position]:
            yield replace(line, note=_SEPARATES if feature in culprits else _UNDETERMINED)
        elif not error:
            yield replace(line, coef=coef, odds_ratio=odds_ratio(coef))
        else:
            low, high = float(found.lows[position]), float(found.highs[position])
            yield replace(
                line,
                coef=coef,
                std_error=error,
                z=coef / error,
                p_value=float(found.p_values[position]),
                coef_low=low,
                coef_high=high,
                odds_ratio=odds_ratio(coef),
                odds_ratio_low=odds_ratio(low),
                odds_ratio_high=odds_ratio(high),
            )


def _redundant(design: Design, likelihood: Likelihood) -> dict[int, str]:
    """Why each feature was left out. A category's reference level always is, and needs no reason."""
    reasons = {}
    for position, vector in zip(likelihood.columns.dependent, likelihood.columns.null_space().T, strict=True):
        feature = int(position) - 1
        if not design.is_reference(feature):
            others = [design.names[other] for other in np.flatnonzero(vector[1:]) if other != feature]
            reasons[feature] = (
                f"left out as redundant: {f'it follows from {listed(others)}' if others else 'it is constant'}"
            )
    return reasons


def _baseline_note(design: Design) -> list[str]:
    if design.scorer.scheme == "softmax":
        return [f"Each class is compared with {design.classes[0]!r}."]
    return []


def _calibration_note(design: Design) -> list[str]:
    if not design.calibrated:
        return []
    return [
        "The coefficients include the calibration, so they give the score that predicts, with even odds at 0. "
        "machine_coef holds those of the uncalibrated machine."
    ]


def _error_notes(design: Design, robust: bool) -> Iterator[str]:
    if design.clusters is not None:
        count = int(design.clusters.max()) + 1
        yield f"The errors are cluster-robust, over {count:,} groups."
        if count < _FEW_CLUSTERS:
            yield f"With fewer than {_FEW_CLUSTERS} groups, such errors and their p-values tend to be too small."
    elif design.class_weighted:
        yield "Class weights distort the likelihood, so the errors are robust ones (HC0)."
    elif robust:
        yield "The errors are robust ones (HC0)."

    # Beside class weights, other weights show only as differences within a class.
    weights, factors = design.weights, design.class_factors
    if design.weight_type == "frequency":
        counts = weights if factors is None else weights[factors > 0] / factors[factors > 0]
        if (counts != 1).any():
            yield (
                f"The weights are frequencies: a weight of k counts as k rows, {counts.sum():,.6g} in all. For survey "
                "weights, use weight_type='sampling', or --weight-type sampling."
            )
    elif any(np.ptp(part) for part in _weights_by_class(design)):
        yield (
            "The weights are sampling weights, so their unit does not matter. If they count repeated rows, use "
            "weight_type='frequency', or --weight-type frequency."
        )

    if not _has_likelihood(design):
        yield "AIC, BIC and the likelihood-ratio test assume plain, independent rows, so they are not given."
    elif robust:
        yield "AIC, BIC and the likelihood-ratio test are not robust: they assume that the model is right."


def _weights_by_class(design: Design) -> list[Floats]:
    if not design.class_weighted:
        return [design.weights]
    return [design.weights[design.codes == code] for code in np.unique(design.codes)]
