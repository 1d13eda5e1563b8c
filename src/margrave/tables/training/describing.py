"""Turns a finished fit into the model that is saved and the record that is shown."""

from dataclasses import dataclass, field, replace

import numpy as np

from margrave.arrays import Bools, Ints
from margrave.evaluation.results import Evaluation, Summary, ThresholdChoice
from margrave.evaluation.summary import summarize_design
from margrave.scoring.linear import LinearMachine
from margrave.tables.assessment import with_references
from margrave.tables.columns.column import REASONS
from margrave.tables.examples import Examples, Roles
from margrave.tables.explaining.boundary import boundary_of
from margrave.tables.explaining.design import design_for
from margrave.tables.explaining.effects import linear_effects, row_shares, shuffle_effects
from margrave.tables.findings import PHRASES, Findings
from margrave.tables.large.dealing import Census
from margrave.tables.large.division import Part
from margrave.tables.model import TableModel
from margrave.tables.reading.layout import Layout
from margrave.tables.result import Candidate, ColumnUse, Result, Training
from margrave.tables.terms.encoder import Encoder
from margrave.tables.training.cautions import add_verdicts
from margrave.tables.training.choosing import model_of
from margrave.tables.training.fitting import Fitted
from margrave.wording import counted

_MOST_SUMMARY_LINES = 3000
# Plenty for the deciles that later rows are compared with. A kernel model scores rows slowly, so it gets fewer.
_REFERENCE_ROWS, _KERNEL_REFERENCE_ROWS = 50_000, 2000


@dataclass
class Account:
    """What has been done and found so far in one fit."""

    layout: Layout | None
    roles: Roles
    found: Findings
    candidates: tuple[Candidate, ...]
    required: tuple[str, ...]
    decision: ThresholdChoice | None = None
    evaluation: Evaluation | None = None
    tested_on: str = "no rows"
    fitted_on: str = ""
    all_rows: int = 0
    training_rows: int = 0
    class_rows: Ints = field(init=False)  # without the test rows
    is_sampled: bool = False

    def count(self, rows: Examples, held_out: Bools, found: Findings) -> None:
        codes = rows.codes[~held_out]
        self.class_rows = codes.sum(axis=0) if codes.ndim == 2 else np.bincount(codes)
        self._counted(len(codes), len(rows), found)

    def take_census(self, census: Census, sampled_rows: int) -> None:
        self.class_rows, self.is_sampled = census.class_rows[: Part.TEST].sum(axis=0), True
        self.found.count("sample", sampled_rows)
        self._counted(int(self.class_rows.sum()), census.rows(*Part), census.findings)

    def _counted(self, training_rows: int, all_rows: int, found: Findings) -> None:
        self.training_rows, self.all_rows = training_rows, all_rows
        self.fitted_on = f"The saved model was fitted on all {counted(all_rows, 'row')}."
        self.found.extend(found.of_rows("training"))

    def model_for_files(self, model: TableModel) -> TableModel:
        """With what it takes to read other rows as these were read."""
        weight, group = self.roles.named("weight"), self.roles.named("group")
        numbers = (column.name for column in getattr(model.encoder, "columns", ()) if column.kind == "number")
        layout = self.layout and replace(
            self.layout, quantities=tuple(dict.fromkeys([*self.layout.quantities, *numbers]))
        )
        required = tuple(name for name in self.required if name in model.encoder.names)  # type: ignore[union-attr]
        return replace(model, layout=layout, weight_column=weight, group_column=group, required=required)

    def describe_test(self, name: str) -> None:
        assert self.evaluation is not None
        self.tested_on = f"{counted(self.evaluation.rows, 'row')} of {name}"
        self.fitted_on = f"The saved model was fitted on all {counted(self.all_rows, 'training row')}."

    def describe_split(self, rows: Examples, *, refit: bool) -> None:
        manner = "the latest" if rows.times is not None else "whole groups, " * (rows.groups is not None) + "a random"
        test, others = self.all_rows - self.training_rows, counted(self.training_rows, "row")
        self.tested_on = f"{counted(test, 'held-out row')} ({manner} {test / self.all_rows:.0%})"
        self.fitted_on = f"The saved model is the one tested, fitted on the other {others}."
        if refit:
            self.fitted_on = (
                f"The figures are for a model of the other {others}. "
                f"The saved model was then fitted on all {self.all_rows:,}, with the same choices."
            )


def result_of(tuned: Fitted, kept: Fitted, account: Account) -> Result:
    """`tuned` made the choices and was tested. `kept` is saved, and may be the same."""
    estimator, found = kept.estimator, account.found
    model = account.model_for_files(model_of(kept, account.decision))
    model = _with_explanations(replace(model, certificate=estimator.certificate_), kept)
    model = replace(model, summary=_summary(model, kept, account))
    if not account.is_sampled:
        found.extend(each for each in kept.data.findings.of_rows("training") if each.kind != "unseen")
    support, margin = getattr(estimator, "support_", None), getattr(estimator, "margin_", None)
    training = Training(
        rows=account.training_rows,
        all_rows=account.all_rows,
        fitted_on=account.fitted_on,
        class_counts=dict(zip(model.class_names, account.class_rows.tolist(), strict=True)),
        columns=_column_uses(model, account),
        features=kept.data.features.shape[1],
        parameters=kept.specification.parameters(estimator),
        certificate=estimator.certificate_,
        loss_curve=np.asarray(estimator.loss_curve_),
        folds=tuned.folds,
        tuning=tuned.tuning,
        candidates=account.candidates,
        decision=account.decision,
        support_vectors=None if support is None else len(support),
        margin=margin if isinstance(margin, float) else None,
        margin_units=_margin_units(model, kept) * isinstance(margin, float),
        boundary=boundary_of(model, kept.data.rows, None if account.is_sampled else support),
    )
    add_verdicts(tuned, model, training, account.evaluation, found)
    return Result(model, account.evaluation, account.tested_on, tuple(found), training)


def _margin_units(model: TableModel, fit: Fitted) -> str:
    if not isinstance(model.scorer.machine, LinearMachine):
        return "the units of the kernel's feature space"
    if not fit.specification.settings.scale:
        return "the columns' own units"
    return "standard deviations of the columns" if isinstance(model.encoder, Encoder) else "the scaled features' units"


def _with_explanations(model: TableModel, fit: Fitted) -> TableModel:
    rows, features = fit.data.rows, fit.data.features
    is_linear = isinstance(model.scorer.machine, LinearMachine)
    seen = _at_most(_REFERENCE_ROWS, len(rows))
    scored = seen if is_linear else _at_most(_KERNEL_REFERENCE_ROWS, len(rows))
    weights = None if rows.weights is None else rows.weights[scored]
    model = with_references(model, rows.where(seen), model.decisions_of(features[scored]), weights)
    if not is_linear:
        return replace(model, effects=shuffle_effects(model, rows.X))
    shares = row_shares(len(rows), rows.weights)
    return replace(model, feature_means=shares @ features, effects=linear_effects(model, features, shares))


def _at_most(count: int, rows: int) -> Bools:
    return np.random.default_rng(0).permutation(rows) < count


def _summary(model: TableModel, fit: Fitted, account: Account) -> Summary | None:
    machine = model.scorer.machine
    if not isinstance(machine, LinearMachine) or machine.coef.size + len(machine.coef) > _MOST_SUMMARY_LINES:
        return None
    design = design_for(model, fit.specification, fit.data.rows, fit.data.features, fit.estimator)
    if not account.is_sampled:
        return summarize_design(design, robust=fit.specification.settings.robust)
    # A sample gives neither the deviance nor standard errors.
    return replace(summarize_design(design), rows=account.all_rows, deviance=None) if design.penalised else None


def _column_uses(model: TableModel, account: Account) -> tuple[ColumnUse, ...]:
    encoder, cells = model.encoder, dict[str, list[str]]()
    for each in account.found:
        if each.kind in PHRASES and each.rows == "training":
            cells.setdefault(each.column, []).append(each.phrase())
    if isinstance(encoder, Encoder):
        details = encoder.details()
        uses = [
            ColumnUse(column.name, column.kind, "; ".join([details[column.name], *cells.get(column.name, ())]))
            if column.terms
            else ColumnUse(column.name, "left out", REASONS[column.reason])
            for column in sorted(encoder.columns, key=lambda column: not column.terms)
        ]
    else:
        detail = "as they are" if (encoder.scale == 1).all() else "each divided by its largest magnitude"
        detail += ", numbered from 0" * (encoder.first_index == 0)
        uses = [ColumnUse(counted(encoder.width, "sparse feature"), "number", detail)]
    roles = account.roles
    others = (name for name in roles.purposes if name not in (*roles.target, *roles.given))
    return (*uses, *(ColumnUse(name, "left out", roles.purposes[name]) for name in others))
