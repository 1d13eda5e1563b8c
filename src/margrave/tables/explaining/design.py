"""A linear table model as the design that inference works on, with each feature's own units."""

from typing import Any

import numpy as np

from margrave.arrays import Features
from margrave.evaluation.design import Design
from margrave.tables.examples import Examples
from margrave.tables.model import TableModel
from margrave.tables.settings import is_unpenalised
from margrave.tables.training.specification import Specification
from margrave.tables.training.units import numbered


def design_for(
    model: TableModel, spec: Specification, rows: Examples, features: Features, estimator: Any = None
) -> Design:
    settings = spec.settings
    terms = list(model.encoder.features)
    return Design(
        features,
        rows.codes,
        spec.row_weights(rows),
        classes=tuple(model.class_names),
        names=tuple(term.name for term in terms),
        centre=np.array([term.centre for term in terms]),
        scale=np.array([term.scale for term in terms]),
        scorer=model.scorer,
        references=_references(model),
        logistic=model.family.has_odds,
        penalised=not is_unpenalised(settings),
        firth=settings.firth,
        fit_intercept=settings.fit_intercept,
        class_weighted=spec.class_weight is not None,
        separated=tuple(getattr(estimator, "separated_features_", ())),
        clusters=None if rows.groups is None else numbered(rows.groups),
        class_factors=None if spec.class_weight is None else spec.class_weights(rows)[rows.codes],
        weight_type=settings.weight_type,
    )


def _references(model: TableModel) -> dict[int, int]:
    """For each feature of a category that has one for every level: the feature that it is compared with."""
    compared = ((term.reference, span) for term, span in model.encoder.spans() if term.reference is not None)
    return {feature: span.start + slot for slot, span in compared for feature in range(span.start, span.stop)}
