"""Turns a finished fit into the model that is saved and the record that is shown."""

from dataclasses import dataclass, field, replace

import numpy as np

from margrave.arrays import Ints
from margrave.evaluation.results import Evaluation, Summary, ThresholdChoice
from margrave.evaluation.summary import summarize_design
from margrave.scoring.linear import LinearMachine
from margrave.tables.assessment import with_references
from margrave.tables.columns.features import CellCounts
from margrave.tables.examples import Examples, Roles
from margrave.tables.explaining.boundary import boundary_of
from margrave.tables.explaining.design import design_for
from margrave.tables.explaining.effects import linear_effects, row_shares, shuffle_effects
from margrave.tables.model import TableModel
from margrave.tables.reading.layout import Layout
from margrave.tables.result import Candidate, ColumnUse, Result, Training
from margrave.tables.training.cautions import separation_warning, thin_evidence
from margrave.tables.training.choosing import model_of
from margrave.tables.training.fitting import Fit
from margrave.wording import counted

_MOST_SUMMARY_LINES = 3000
# Plenty for the deciles that later rows are compared with. A kernel model scores rows slowly, so it gets fewer.
_REFERENCE_ROWS, _KERNEL_REFERENCE_ROWS = 50_000, 2000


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
    all_rows: int = 0

    def model_for_files(self, model: TableModel, rows: Examples) -> TableModel:
        """With what it takes to read other rows as `rows` were read."""
        weight_column = self.roles.weight if isinstance(self.roles.weight, str) else None
        names = tuple(getattr(rows.X, "columns", ()))
        return replace(model, layout=self.layout, weight_column=weight_column, input_names=names)

    def count_rows(self, rows: int) -> None:
        self.all_rows = rows
        self.fitted_on = f"The saved model was fitted on all {counted(rows, 'row')}."

    def describe_split(self, training: int, test: int, manner: str, *, refit: bool) -> None:
        self.tested_on = f"{counted(test, 'held-out row')} ({manner} {test / self.all_rows:.0%})"
        if refit:
            self.fitted_on = (
                f"The figures are for a model of the other {counted(training, 'row')}. "
                f"The saved model was then fitted on all {self.all_rows:,}, with the same choices."
            )
        else:
            self.fitted_on = f"The saved model is the one tested, fitted on the other {counted(training, 'row')}."


@dataclass(frozen=True)
class Population:
    """Counts over all the rows, for a fit that holds only a sample of them in memory."""

    class_rows: Ints  # without the test rows
    cells: dict[str, CellCounts]


def result_of(tuned: Fit, kept: Fit, account: Account, population: Population | None = None) -> Result:
    """`tuned` made the choices and was tested. `kept` is saved, and may be the same."""
    model = account.model_for_files(model_of(kept, account.decision), kept.data.rows)
    model = _with_explanations(replace(model, certificate=kept.estimator.certificate_), kept)
    if population is None:
        model = replace(model, summary=_summary(model, kept))
    estimator, rows = kept.estimator, kept.data.rows
    class_rows = _class_rows(model, tuned.data.rows) if population is None else population.class_rows
    support = getattr(estimator, "support_", None)
    margin = getattr(estimator, "margin_", None)
    training = Training(
        rows=len(tuned.data.rows) if population is None else int(class_rows.sum()),
        all_rows=account.all_rows,
        fitted_on=account.fitted_on,
        class_counts=dict(zip(model.class_names, class_rows.tolist(), strict=True)),
        columns=_column_uses(model, (population or kept.data).cells, account.roles),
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
    notes = (*account.notes, *_fit_notes(tuned, account.candidates))
    warnings = (
        *account.warnings,
        *_fit_warnings(model, training),
        *thin_evidence(account.evaluation, training.class_counts),
    )
    return Result(model, account.evaluation, account.tested_on, notes, warnings, training)


def _class_rows(model: TableModel, rows: Examples) -> Ints:
    return rows.codes.sum(axis=0) if model.multilabel else np.bincount(rows.codes, minlength=len(model.classes))


def _with_explanations(model: TableModel, fit: Fit) -> TableModel:
    rows, features = fit.data.rows, fit.data.features
    is_linear = isinstance(model.scorer.machine, LinearMachine)
    seen = _at_most(_REFERENCE_ROWS, len(rows))
    scored = seen if is_linear else _at_most(_KERNEL_REFERENCE_ROWS, len(rows))
    model = with_references(model, rows.take(seen), model.decisions_of(features[scored]), rows.take(scored).weights)
    if not is_linear:
        return replace(model, effects=shuffle_effects(model, rows.X))
    shares = row_shares(len(rows), rows.weights)
    return replace(model, feature_means=shares @ features, effects=linear_effects(model, features, shares))


def _at_most(count: int, rows: int) -> Ints:
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def _summary(model: TableModel, fit: Fit) -> Summary | None:
    machine, settings = model.scorer.machine, fit.recipe.settings
    if not isinstance(machine, LinearMachine) or machine.coef.size + len(machine.coef) > _MOST_SUMMARY_LINES:
        return None
    design = design_for(model, fit.recipe, fit.data.rows, fit.data.features, fit.estimator)
    return summarize_design(design, robust=settings.robust)


def _column_uses(model: TableModel, counted_cells: dict[str, CellCounts], roles: Roles) -> tuple[ColumnUse, ...]:
    cells = {name: counts.describe() for name, counts in counted_cells.items()}
    uses = [
        ColumnUse(name, "left out" if kind == "ignored" else kind, "; ".join(filter(None, [detail, cells.get(name)])))
        for name, kind, detail in model.encoder.describe()
    ]
    return (*uses, *(ColumnUse(name, "left out", role) for name, role in roles.columns.items() if role != "the target"))


def _fit_notes(tuned: Fit, candidates: tuple[Candidate, ...]) -> list[str]:
    if not tuned.recipe.is_settled:
        return ["There are too few rows of each class for cross-validation, so nothing was tuned."]
    if candidates and all(candidate.kind != "svm" for candidate in candidates):
        return ["A kernel SVM is slow on this many rows, so auto did not try it."]
    return []


def _fit_warnings(model: TableModel, training: Training) -> list[str]:
    if model.summary is not None and model.summary.separated:
        return [separation_warning(model.summary)]
    return [] if training.certificate.converged else [f"The fit is not proved optimal. {training.certificate.message}"]
