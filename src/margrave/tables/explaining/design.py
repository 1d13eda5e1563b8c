"""A linear table model as the design that inference works on, with each feature's own units."""

from typing import Any

import numpy as np

from margrave.arrays import Features
from margrave.evaluation.design import Design
from margrave.tables.columns.category import CategoryColumn
from margrave.tables.examples import Examples
from margrave.tables.explaining.effects import spans
from margrave.tables.model import TableModel
from margrave.tables.settings import is_unpenalised
from margrave.tables.training.recipe import Recipe


def design_for(model: TableModel, recipe: Recipe, rows: Examples, features: Features, estimator: Any = None) -> Design:
    settings = recipe.settings
    terms = list(model.encoder.features)
    return Design(
        features,
        rows.codes,
        recipe.row_weights(rows),
        classes=tuple(model.class_names),
        names=tuple(term.name for term in terms),
        centre=np.array([term.centre for term in terms]),
        scale=np.array([term.scale for term in terms]),
        scorer=model.scorer,
        references=_references(model),
        logistic=model.kind == "logistic",
        penalised=not is_unpenalised(settings),
        firth=settings.firth,
        fit_intercept=settings.fit_intercept,
        class_weighted=recipe.class_weight is not None,
        separated=tuple(getattr(estimator, "separated_features_", ())),
    )


def _references(model: TableModel) -> dict[int, int]:
    """For each feature of a category that has one for every level: the feature of its most common level."""
    references: dict[int, int] = {}
    for column, span in spans(model):
        if isinstance(column, CategoryColumn) and column.reference is None and model.feature_means is not None:
            is_level = ~np.isin(np.arange(column.width), (column.missing_slot, column.other_slot))
            commonest = span.start + int((model.feature_means[span] * is_level).argmax())
            references |= dict.fromkeys(range(span.start, span.stop), commonest)
    return references
