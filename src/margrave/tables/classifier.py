"""From raw columns to a tuned, tested model, as one scikit-learn estimator."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, Self, cast

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from margrave.arrays import Floats, Ints, Labels
from margrave.atomic import atomic_write
from margrave.errors import InputError, SeparationWarning
from margrave.estimators.aligning import gathered
from margrave.evaluation.design import Design
from margrave.evaluation.outcomes import Outcomes
from margrave.evaluation.results import Evaluation
from margrave.problems.certificate import Certificate
from margrave.runtime.partitions import is_dask
from margrave.tables.assessment import Assessment, assess, labelled_batches
from margrave.tables.columns.frames import positional_name
from margrave.tables.examples import joined_labels
from margrave.tables.explaining.design import design_for
from margrave.tables.findings import Findings
from margrave.tables.intake import Intake
from margrave.tables.model import TableModel
from margrave.tables.prediction import Predictions
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.recipe_file import recipe_text
from margrave.tables.result import Result
from margrave.tables.settings import Settings, families_of
from margrave.tables.sources import refuse_lone_text
from margrave.tables.training.pipeline import train
from margrave.tables.training.specification import Specification
from margrave.wording import in_python


def _for_python[Method: Callable[..., Any]](method: Method) -> Method:
    """Makes a method of X take Dask collections, and name parameters in errors where the command names options."""

    @wraps(method)
    def worded(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        refuse_lone_text(X)
        given: dict[Any, Any] = dict(enumerate((X, *arguments))) | options
        # Dask collections come from one computation, or a shuffle would pair rows with other rows' labels.
        if lazy := [key for key, value in given.items() if is_dask(value)]:
            given |= zip(lazy, gathered(*map(given.get, lazy)), strict=True)
        try:
            return method(self, *[given.pop(k) for k in range(1 + len(arguments))], **given)
        except InputError as error:
            error.args = (in_python(str(error)),)
            raise

    return cast(Method, worded)


class TableClassifier(Settings, ClassifierMixin, BaseEstimator):
    """Reads each column, tunes and tests a model, and chooses its threshold. `margrave fit` runs this.

    The parameters are the fields of `Settings`. Wherever a method takes X, it may be any data frame, a list of
    records, an array, a sparse matrix or the path of a file.

    After `fit`, `result_` holds the test figures and all that the report shows, `model_` is what `save` writes,
    and `estimator_` is the fitted estimator inside it, which sees encoded features.
    """

    model_: TableModel
    result_: Result

    @_for_python
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        times: Any = None,
        test: Any = None,
        read_options: ReadOptions | None = None,
        scheduler: str | None = None,
    ) -> Self:
        """Each of `y`, `sample_weight`, `groups` and `times` holds a value for each row, or names a column of X.

        `y` may name several columns, for multi-label. `test` replaces the test split: a table with the target
        column, or a pair (X, y). A pattern such as "logs/*.parquet" is fitted out of core, or on the Dask
        cluster at `scheduler`.
        """
        roles = {"target": y, "weight": sample_weight, "group": groups, "time": times, "test": test}
        Findings(self.fit_quietly(X, roles, read_options, scheduler).findings).warn()
        return self

    def fit_quietly(self, X: Any, roles: dict[str, Any], options: ReadOptions | None, scheduler: str | None) -> Result:
        """For the command line, which shows the result in place of warnings."""
        with warnings.catch_warnings():
            # The estimator can name only features. The result names columns.
            warnings.simplefilter("ignore", SeparationWarning)
            trained = train(self, X, roles, options or ReadOptions(), scheduler)
        self.result_, self.estimator_, self._settings, self._recipe = trained
        self.model_ = self.result_.model
        return self.result_

    @property
    def settings_(self) -> Settings:
        """The parameters of the fit, with those that its recipe set."""
        return cast(Settings, getattr(self, "_settings", self))

    @property
    def recipe_(self) -> str:
        """The TOML that repeats this fit."""
        if not hasattr(self, "_recipe"):
            raise AttributeError("Only a TableClassifier that was fitted here, and not loaded, has a recipe.")
        return recipe_text(*self._recipe)

    def save_recipe(self, path: str | os.PathLike[str]) -> None:
        with atomic_write(path) as stream:
            stream.write(self.recipe_.encode())

    @property
    def classes_(self) -> Labels:
        """Sorted, as scikit-learn expects, whichever is positive. For multi-label, the targets' positions."""
        return self._order if self._model.multilabel else self._model.classes[self._order]

    @property
    def n_features_in_(self) -> int:
        return self._model.input_width

    @property
    def feature_names_in_(self) -> np.ndarray:
        """As in scikit-learn, absent where X had no names. A column with a role, such as the target, is no input."""
        names = self._model.input_names
        if all(name == positional_name(position) for position, name in enumerate(names)):
            raise AttributeError("This TableClassifier was fitted on columns without names.")
        return np.array(names, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        """SHAP blanks them to pass arrays, which this takes anyway."""

    @property
    def n_iter_(self) -> int:
        return len(self.result_.training.loss_curve)  # type: ignore[union-attr]

    @property
    def positive_(self) -> Any:
        return self._model.positive

    @property
    def threshold_(self) -> float | None:
        return self._model.threshold

    @property
    def certificate_(self) -> Certificate | None:
        return self._model.certificate

    def predict(self, X: Any) -> Labels:
        """The class of each row, at the saved threshold. For multi-label, 0 and 1 for each target."""
        codes = self._model.codes(self._decisions(X))
        return codes if self._model.multilabel else self._model.classes[codes]

    @available_if(lambda self: self.model_.has_probabilities if hasattr(self, "model_") else self.probability)
    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        return self._model.scorer.probabilities(self._decisions(X))[:, self._order]

    def decision_function(self, X: Any) -> Floats:
        """With two classes, positive favours `classes_[1]`. The threshold plays no part."""
        decisions = self._decisions(X)
        return -decisions if self._model.binary and self._order[0] == 1 else decisions

    @_for_python
    def predict_frame(
        self, X: Any, *, keep: Any = (), reasons: int = 0, read_options: ReadOptions | None = None
    ) -> pl.DataFrame:
        """What `margrave predict` writes."""
        return pl.concat(Predictions(self._model, X, keep=keep, reasons=reasons, read_options=read_options))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy, with the labels read as `fit` reads them."""
        outcomes = self.outcomes(X, y, sample_weight)
        right = (outcomes.predicted == outcomes.truth).reshape(len(outcomes.truth), -1).all(axis=1)
        return float(np.average(right, weights=outcomes.weights))

    @_for_python
    def evaluate(
        self, X: Any, y: Any = None, sample_weight: Any = None, confidence: float = 0.95, groups: Any = None
    ) -> Evaluation:
        """The measures on new rows, with population stability. Without `y`, X holds the target column."""
        result = assess(self._model, X, y, sample_weight, groups=groups, confidence=confidence)
        assert result.evaluation is not None
        Findings(result.findings).warn()
        return replace(result.evaluation, notes=(*result.evaluation.notes, *result.notes, *result.warnings))

    @_for_python
    def outcomes(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Outcomes:
        """What `choose_threshold` works on."""
        batches = labelled_batches(self._model, X, y, sample_weight, groups, None, found := Findings())
        outcomes = Assessment(self._model, batches, found).outcomes
        found.warn()
        return outcomes

    @_for_python
    def design(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Design:
        """What `summarize` works on. X and y must be the rows that the saved model was fitted on."""
        model, settings, found = self._model, self.settings_, Findings()
        parts = list(labelled_batches(model, X, y, sample_weight, groups, None, found))
        blocks = [model.encoder.encode(part.X) for part in parts]
        features = sp.vstack(blocks, format="csr") if sp.issparse(blocks[0]) else np.concatenate(blocks)
        rows = joined_labels([replace(part, X=None) for part in parts])
        found.warn()
        specification = Specification.of(settings, model.target, model.family)
        return design_for(model, specification, rows, features, getattr(self, "estimator_", None))

    @property
    def _model(self) -> TableModel:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TableClassifier instance is not fitted yet. Call 'fit' first.")
        return self.model_

    @property
    def _order(self) -> Ints:
        classes = self._model.classes
        return np.argsort(classes) if self._model.binary else np.arange(len(classes))

    @_for_python
    def _decisions(self, X: Any) -> Floats:
        model, found = self._model, Findings()
        parts = [model.decisions_of(model.encode(inputs, found)) for _, inputs in Intake(model, X, None, found)]
        found.warn()
        return np.concatenate(parts)

    @property
    def _repr_html_(self) -> Any:
        return self.result_._repr_html_ if hasattr(self, "result_") else super()._repr_html_

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if not hasattr(self, "result_"):
            return dict(super()._repr_mimebundle_(**kwargs))
        return {"text/plain": repr(self), "text/html": self.result_._repr_html_()}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.classifier_tags.multi_label = families_of(self)[0].has_odds
        return tags
