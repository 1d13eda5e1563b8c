"""From raw columns to a tuned, tested model, as one scikit-learn estimator."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from margrave.arrays import Floats, Ints, Labels
from margrave.errors import InputError, SeparationWarning
from margrave.evaluation.design import Design
from margrave.evaluation.outcomes import Outcomes
from margrave.evaluation.results import Evaluation
from margrave.problems.certificate import Certificate
from margrave.runtime.progress import current_watcher
from margrave.tables.assessment import Assessment, LabelledBatches, assess
from margrave.tables.columns.frames import positional_name
from margrave.tables.examples import Roles
from margrave.tables.explaining.design import design_for
from margrave.tables.model import TableModel
from margrave.tables.prediction import Predictions
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.result import Result
from margrave.tables.settings import Settings, check_settings
from margrave.tables.sources import batches, is_pattern, training_source, whole
from margrave.tables.targets import Target
from margrave.tables.training.cautions import separation_warning
from margrave.tables.training.in_memory import TestTable, train
from margrave.tables.training.recipe import Recipe


class TableClassifier(Settings, ClassifierMixin, BaseEstimator):
    """Reads each column, tunes and tests a model, and chooses its threshold. `margrave fit` runs this.

    The parameters are the fields of `Settings`. Wherever a method takes X, it may be a pandas or polars frame,
    an array, a sparse matrix or the path of a file.

    After `fit`, `result_` holds the test figures and all that the report shows, `model_` is what `save` writes,
    and `estimator_` is the fitted estimator inside it, which sees encoded features.
    """

    model_: TableModel
    result_: Result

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
        check_settings(self)
        if groups is not None and times is not None:
            raise InputError("--group and --time are two ways to split the rows. Choose one.")
        if test is not None and self.test_size not in (0, Settings.test_size):
            raise InputError("--test takes the place of a split, so it cannot be used with --test-size.")
        options, roles = read_options or ReadOptions(), Roles(y, sample_weight, groups, times)
        test_X, test_y = test if isinstance(test, tuple) else (test, None)
        held_out = None if test is None else TestTable(test_X, test_y, options)
        current_watcher()("reading", 0.0)
        with warnings.catch_warnings():
            # The estimator can name only features. The warning below names columns.
            warnings.simplefilter("ignore", SeparationWarning)
            if is_pattern(X) or scheduler is not None:
                from margrave.tables.large.training import train_on_files

                self.result_, self.estimator_ = train_on_files(self, X, roles, held_out, options, scheduler)
            else:
                source = training_source(X, y, options)
                self.result_, self.estimator_ = train(self, source, roles.resolved(source), held_out)
        self.model_ = self.result_.model
        if self.model_.summary is not None and self.model_.summary.separated:
            warnings.warn(separation_warning(self.model_.summary), SeparationWarning, stacklevel=2)
        return self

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

    def predict_frame(self, X: Any, *, keep: Any = (), reasons: int = 0) -> pl.DataFrame:
        """What `margrave predict` writes."""
        return pl.concat(Predictions(self._model, X, keep=keep, reasons=reasons))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy, with the labels read as `fit` reads them."""
        outcomes = self.outcomes(X, y, sample_weight)
        right = (outcomes.predicted == outcomes.truth).reshape(len(outcomes.truth), -1).all(axis=1)
        return float(np.average(right, weights=outcomes.weights))

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None, confidence: float = 0.95) -> Evaluation:
        """The measures on new rows, with population stability. Without `y`, X holds the target column."""
        result = assess(self._model, X, y, sample_weight, confidence=confidence)
        assert result.evaluation is not None
        return replace(result.evaluation, notes=(*result.evaluation.notes, *result.notes, *result.warnings))

    def outcomes(self, X: Any, y: Any = None, sample_weight: Any = None) -> Outcomes:
        """What `choose_threshold` works on."""
        model = self._model
        return Assessment(model, LabelledBatches(model, batches(model, X, ReadOptions()), y, sample_weight)).outcomes

    def design(self, X: Any, y: Any = None, sample_weight: Any = None) -> Design:
        """What `summarize` works on. X and y must be the rows that the saved model was fitted on."""
        model = self._model
        [rows] = LabelledBatches(model, [whole(X, ReadOptions(), model.layout)], y, sample_weight)
        recipe = Recipe.of(self, Target(model.targets, model.classes), model.kind)
        return design_for(model, recipe, rows, model.encoder.encode(rows.X).matrix, getattr(self, "estimator_", None))

    @property
    def _model(self) -> TableModel:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TableClassifier instance is not fitted yet. Call 'fit' first.")
        return self.model_

    @property
    def _order(self) -> Ints:
        classes = self._model.classes
        return np.argsort(classes) if self._model.binary else np.arange(len(classes))

    def _decisions(self, X: Any) -> Floats:
        return np.concatenate([self._model.decisions(part.inputs) for part in batches(self._model, X, ReadOptions())])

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
        tags.classifier_tags.multi_label = self.model in ("logistic", "auto")
        return tags
