"""A linear table model as the design that inference works on, with each feature's own units."""

from typing import Any

import numpy as np

from margrave.arrays import Features
from margrave.estimators.labels import class_weights
from margrave.evaluation.design import Design, Term
from margrave.tables.columns.encoder import Encoder
from margrave.tables.estimators import Recipe
from margrave.tables.examples import Examples
from margrave.tables.model import TableModel
from margrave.tables.settings import is_unpenalised


def design_for(model: TableModel, recipe: Recipe, rows: Examples, features: Features, estimator: Any = None) -> Design:
    settings = recipe.settings
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    if recipe.class_weight is not None:
        weights = (
            weights * class_weights(recipe.class_weight, np.arange(len(model.classes)), rows.codes, weights)[rows.codes]
        )
    references = _references(model)
    terms = tuple(
        Term(feature.name, feature.column, feature.centre, feature.scale, references.get(position))
        for position, feature in enumerate(model.encoder.features)
    )
    return Design(
        features,
        rows.codes,
        weights,
        classes=tuple(model.class_names),
        terms=terms,
        scorer=model.scorer,
        logistic=model.kind == "logistic",
        penalised=not is_unpenalised(settings),
        firth=settings.firth,
        fit_intercept=settings.fit_intercept,
        class_weighted=recipe.class_weight is not None,
        separated=tuple(getattr(estimator, "separated_features_", ())),
    )


def _references(model: TableModel) -> dict[int, int]:
    """For each feature of a category that has one for every level: the feature of its most common level."""
    if not isinstance(model.encoder, Encoder) or model.points is not None or model.feature_means is None:
        return {}
    references, start = {}, 0
    for column in model.encoder.columns:
        stop = start + len(column.features)
        if column.kind == "category" and getattr(column, "reference", "") is None and stop > start:
            references |= dict.fromkeys(range(start, stop), start + int(model.feature_means[start:stop].argmax()))
        start = stop
    return references
