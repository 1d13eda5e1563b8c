"""An estimator taken apart into plain values, and put together again."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import margrave
from margrave.errors import InputError
from margrave.tables.model import TableModel

ESTIMATORS = (
    "LinearSVC",
    "LinearSVCCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "SVC",
    "SVCCV",
    "TableClassifier",
)


@dataclass(frozen=True)
class State:
    estimator: str
    parameters: dict[str, Any]
    fitted: dict[str, Any]

    @classmethod
    def of(cls, model: Any) -> State:
        if isinstance(model, TableModel):
            return cls("TableClassifier", {"model": model.kind}, {"model_": model})
        name = type(model).__name__
        if name not in ESTIMATORS or type(model) is not getattr(margrave, name):
            raise InputError(f"it is a {type(model).__module__}.{name}, not one of Margrave's estimators")
        if not model.__sklearn_is_fitted__():
            raise InputError("it has not been fitted")
        # The rest of a TableClassifier describes one fit and quotes training rows, which must not travel with a model.
        fitted = {"model_": model.model_} if name == "TableClassifier" else _only_fitted(vars(model))
        parameters = model.get_params(deep=False)
        parameters |= {key: _plain(parameters[key]) for key in ("penalty_factor", "bounds") if key in parameters}
        if parameters.get("recipe") is not None:  # The file must stand without the recipe.
            parameters = {key: getattr(model.settings_, key) for key in parameters} | {"recipe": None}
        return cls(name, parameters, fitted)

    def restored(self) -> Any:
        estimator = getattr(margrave, self.estimator)(**self.parameters)
        vars(estimator).update(_only_fitted(self.fitted))
        return estimator

    def table_model(self) -> TableModel:
        fitted = self.fitted
        if self.estimator == "TableClassifier":
            model: TableModel = fitted["model_"]
            return model
        if fitted.get("has_offset_"):
            raise InputError("it was fitted with an offset, which only the estimator's own methods can take")
        scorer = fitted["scorer_"]
        # LIBSVM does not record the number of features.
        width = fitted.get("n_features_in_") or scorer.machine.vectors.shape[1]
        names = fitted["feature_names_in_"].tolist() if "feature_names_in_" in fitted else None
        return TableModel.of_scorer(scorer, width, names, fitted.get("first_index_"))


def _plain(value: Any) -> Any:
    """With any array-like, such as a pandas Series, as an array."""
    if type(value) in (tuple, list):
        return type(value)(map(_plain, value))
    return np.asarray(value) if np.ndim(value) else value


def _only_fitted(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if name.endswith("_") and not name.startswith("_")}
