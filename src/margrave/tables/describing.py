"""Turns a finished fit into the model that is saved and the record that is shown."""

from dataclasses import dataclass, field, replace

import numpy as np

from margrave.evaluation.results import Evaluation, ThresholdChoice
from margrave.evaluation.summary import summarize_design
from margrave.scoring.linear import LinearMachine
from margrave.tables.assessment import with_references
from margrave.tables.boundary import boundary_of
from margrave.tables.cautions import separation_warning, thin_evidence
from margrave.tables.choosing import MOST_ROWS_FOR_AUTO_KERNEL, model_of
from margrave.tables.columns.frames import counted
from margrave.tables.effects import feature_moments, linear_effects, shuffle_effects
from margrave.tables.examples import Examples, Roles
from margrave.tables.fitting import Fit
from margrave.tables.inference import design_for
from margrave.tables.model import TableModel
from margrave.tables.reading.layout import Layout
from margrave.tables.result import Candidate, ColumnUse, Result, Training

_MOST_SUMMARY_LINES = 5000
_KERNEL_REFERENCE_ROWS = 2000


@dataclass
class Account:
    """What has been done and found so far in one fit."""

    layout: Layout | None
    roles: Roles
    notes: list[str]
    warnings: list[str] = field(default_factory=list)
    candidates: tuple[Candidate, ...] = ()
    decision: ThresholdChoice | None = None
    evaluation: Evaluation | None = None
    tested_on: str = "no rows"
    fitted_on: str = ""

    @property
    def weight_column(self) -> str | None:
        return self.roles.weight if isinstance(self.roles.weight, str) else None

    def describe_split(self, training: int, test: int, manner: str, *, refit: bool) -> None:
        self.tested_on = f"{counted(test, 'held-out row')} ({manner} {test / (training + test):.0%})"
        if refit:
            self.fitted_on = (
                f"The figures are for a model of the other {counted(training, 'row')}. "
                f"The saved model was then fitted on all {training + test:,}, with the same choices."
            )
        else:
            self.fitted_on = f"The saved model is the one tested, fitted on the other {counted(training, 'row')}."


def result_of(tuned: Fit, kept: Fit, account: Account) -> Result:
    """`tuned` made the choices and was tested. `kept` is saved, and may be the same."""
    model = replace(model_of(kept, account.decision), layout=account.layout, weight_column=account.weight_column)
    model = _with_explanations(replace(model, certificate=kept.estimator.certificate_), kept)
    estimator, rows = kept.estimator, kept.data.rows
    support = getattr(estimator, "support_", None)
    margin = getattr(estimator, "margin_", None)
    training = Training(
        rows=len(tuned.data.rows),
        fitted_on=account.fitted_on,
        class_counts=class_counts(model, tuned.data.rows),
        columns=_column_uses(kept, account.roles),
        features=kept.data.features.shape[1],
        parameters=kept.recipe.parameters(estimator),
        certificate=estimator.certificate_,
        loss_curve=np.asarray(estimator.loss_curve_),
        folds=tuned.folds,
        tuning=tuned.tuning,
        candidates=account.candidates,
        decision=account.decision,
        support_vectors=None if support is None else len(support),
        margin=margin if isinstance(margin, float) else None,
        boundary=boundary_of(model, rows, support),
    )
    notes = (*account.notes, *_fit_notes(tuned))
    warnings = (
        *account.warnings,
        *_fit_warnings(model, training),
        *thin_evidence(account.evaluation, training.class_counts),
    )
    return Result(model, account.evaluation, account.tested_on, notes, warnings, training)


def class_counts(model: TableModel, rows: Examples) -> dict[str, int]:
    counts = rows.codes.sum(axis=0) if model.multilabel else np.bincount(rows.codes, minlength=len(model.classes))
    return dict(zip(model.class_names, counts.tolist(), strict=True))


def _with_explanations(model: TableModel, fit: Fit) -> TableModel:
    rows, features = fit.data.rows, fit.data.features
    if not isinstance(model.scorer.machine, LinearMachine):
        some = np.sort(np.random.default_rng(0).permutation(len(rows))[:_KERNEL_REFERENCE_ROWS])
        model = with_references(model, rows, model.decisions_of(features[some]), rows.take(some).weights)
        return replace(model, effects=shuffle_effects(model, rows.X))
    model = with_references(model, rows, model.decisions_of(features), rows.weights)
    means, spreads = feature_moments(features, rows.weights)
    model = replace(model, feature_means=means, effects=linear_effects(model, spreads))
    if len(means) * len(fit.estimator.intercept_) > _MOST_SUMMARY_LINES:
        return model
    design = design_for(model, fit.recipe, rows, features, fit.estimator)
    return replace(model, summary=summarize_design(design, robust=fit.recipe.settings.robust))


def _column_uses(fit: Fit, roles: Roles) -> tuple[ColumnUse, ...]:
    cells = {name: counts.describe() for name, counts in fit.data.cells.items()}
    uses = [
        ColumnUse(name, "left out" if kind == "ignored" else kind, "; ".join(filter(None, [detail, cells.get(name)])))
        for name, kind, detail in fit.data.encoder.describe()
    ]
    return (*uses, *(ColumnUse(name, "left out", role) for name, role in roles.columns.items() if role != "the target"))


def _fit_notes(tuned: Fit) -> list[str]:
    settings, notes = tuned.recipe.settings, []
    if not tuned.recipe.is_settled:
        notes.append("There are too few rows of each class for cross-validation, so nothing was tuned.")
    elif settings.model == "auto" and len(tuned.data.rows) > MOST_ROWS_FOR_AUTO_KERNEL:
        notes.append(f"The kernel SVM is slow past {MOST_ROWS_FOR_AUTO_KERNEL:,} rows, so auto did not try it.")
    return notes


def _fit_warnings(model: TableModel, training: Training) -> list[str]:
    if model.summary is not None and model.summary.separated:
        return [separation_warning(model.summary)]
    return [] if training.certificate.converged else [f"The fit is not proved optimal. {training.certificate.message}"]
