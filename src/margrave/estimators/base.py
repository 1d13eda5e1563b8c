"""What all the estimators share: prediction through a `Scorer`, stopping rules and the certificate."""

import sys
import time
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.metaestimators import available_if

from margrave.arrays import Features, Floats, Labels
from margrave.docstrings import documented
from margrave.errors import InputError
from margrave.estimators.aligning import predicted_beside
from margrave.estimators.counts import checked_counts, expanded
from margrave.estimators.inputs import checked_weights, features
from margrave.estimators.lazy import lazy_on_dask
from margrave.estimators.parameters import numbers
from margrave.estimators.weightless import Widening
from margrave.matrices.device import to_host
from margrave.problems.certificate import combined
from margrave.runtime.threads import Limits, limited
from margrave.scoring.scorer import Scheme, Scorer
from margrave.solvers.driver import Listener, Solution, Step, Stopping

_SECONDS_BETWEEN_LINES = 0.5


class CertifiedClassifier(ClassifierMixin, BaseEstimator):
    """Subclasses set `scorer_` and `classes_` in `fit`, and call `_record`."""

    scorer_: Scorer
    tol: float | None
    max_iter: int | None
    verbose: int
    _fits_one_class = False

    @property
    def classes_(self) -> Labels:
        """(n_classes,) labels. Setting them renames the classes."""
        if "classes_" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'classes_'")
        classes: Labels = vars(self)["classes_"]
        return classes

    @classes_.setter
    def classes_(self, classes: Labels) -> None:
        self.__dict__["classes_"] = classes = np.asarray(classes)
        if hasattr(self, "scorer_") and self.scorer_.classes is not classes:
            self.scorer_ = replace(self.scorer_, classes=classes)

    @lazy_on_dask
    @documented
    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """How strongly the model favours each class.

        Parameters
        ----------
        {X_new, offset_new}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            One value for two classes, where positive favours `classes_[1]`; otherwise a column for each class or
            label. For a Dask X, a lazy Dask array.

        Examples
        --------
        {iris}
        >>> from margrave import LogisticRegression
        >>> LogisticRegression().fit(X, y).decision_function(X[:1]).round(1)
        array([[  7.3,   3.4, -10.7]])
        """
        scores = self._scores(X, offset)
        return self.scorer_.decisions(scores)

    @lazy_on_dask
    @documented
    def predict(self, X: Any, *, offset: Any = None) -> Labels:
        """The class with the largest decision value.

        Parameters
        ----------
        {X_new, offset_new}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
            Labels from `classes_`, or 0 and 1 from a multi-label model. For a Dask X, a lazy Dask array.

        Examples
        --------
        >>> from margrave import LogisticRegression
        >>> LogisticRegression().fit([[0], [1], [3], [4]], ["low", "low", "high", "high"]).predict([[5]]).tolist()
        ['high']
        """
        scores = self._scores(X, offset)
        return self.scorer_.labels(self.scorer_.decisions(scores))

    @documented
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, trials: Any = None) -> float:
        """The share of rows predicted right.

        Parameters
        ----------
        {X_new, y_or_labels, sample_weight, offset_new, trials_new}

        Returns
        -------
        float
            The accuracy. A multi-label row is right when all its labels are.

        Examples
        --------
        {iris}
        >>> from margrave import LogisticRegression
        >>> round(LogisticRegression().fit(X, y).score(X, y), 2)
        0.97
        """
        found = predicted_beside(self, ["predict"], X, y, sample_weight, trials, offset=offset)
        predicted, y, sample_weight = self._labelled(*found)
        y = np.asarray(to_host(y))
        if y.size != predicted.size:
            raise InputError(f"The predictions have shape {predicted.shape}, but y has shape {y.shape}.")
        if isinstance(y.flat[0], str) != isinstance(predicted.flat[0], str):
            raise InputError(f"y holds labels like {y.flat[0]!r}, but the classes are {self.classes_.tolist()}.")
        right = (predicted == y.reshape(predicted.shape)).reshape(len(y), -1).all(axis=1)
        return float(np.average(right, weights=to_host(sample_weight)))

    def _labelled(self, answers: Any, y: Any, sample_weight: Any, trials: Any) -> tuple[Any, Any, Any]:
        """With a row for each row's failures and one for its successes, if there are `trials`."""
        if trials is None:
            if getattr(self, "has_trials_", False) and np.max(numbers("y", to_host(y)), initial=0) > 1:
                raise InputError("y holds counts, so score needs their trials=.")
            return answers, y, sample_weight
        shares, trials = checked_counts(y, trials, len(answers), len(self.classes_))
        codes, positions, weights = expanded(shares, trials * checked_weights(to_host(sample_weight), len(answers)))
        return answers[positions], self.classes_[codes], weights

    def _has_probabilities(self) -> bool:
        if not getattr(self, "probability", True):
            raise AttributeError("predict_proba needs probability=True.")
        return True

    @available_if(_has_probabilities)
    @lazy_on_dask
    @documented
    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """The probability of each class. An SVM needs `probability=True`.

        Parameters
        ----------
        {X_new, offset_new}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`. Rows sum to 1, unless the model is multi-label. For a Dask X, a lazy Dask
            array.

        Examples
        --------
        {iris}
        >>> from margrave import LogisticRegression
        >>> LogisticRegression().fit(X, y).predict_proba(X[:1]).round(2)
        array([[0.98, 0.02, 0.  ]])
        """
        return np.exp(self.predict_log_proba(X, offset=offset))

    @available_if(_has_probabilities)
    @lazy_on_dask
    @documented
    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """The logarithm of `predict_proba`, finite even where that rounds to 0.

        Parameters
        ----------
        {X_new, offset_new}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`. For a Dask X, a lazy Dask array.

        Examples
        --------
        {iris}
        >>> from margrave import LogisticRegression
        >>> LogisticRegression().fit(X, y).predict_log_proba(X[:1]).round()
        array([[ -0.,  -4., -18.]])
        """
        scores = self._scores(X, offset)
        if self.scorer_.calibration is None:
            raise NotFittedError("This model was fitted with probability=False. Fit it again.")
        return self.scorer_.log_probabilities(self.scorer_.decisions(scores))

    def _scores(self, X: Any, offset: Any = None) -> Floats:
        X = self._features(X)
        scores, offsets = self.scorer_.machine.scores(X), self._offsets(offset, X.shape[0])
        return scores if offsets is None else scores + offsets

    def _offsets(self, offset: Any, n_rows: int) -> Floats | None:
        if offset is not None:
            raise InputError(f"{type(self).__name__} takes no offset.")
        return None

    def _features(self, X: Any) -> Features:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        return features(self, X, reset=False)

    def _limited(self) -> AbstractContextManager[None]:
        return limited(Limits(getattr(self, "n_jobs", None), getattr(self, "cache_size", None)))

    def _keep_weightless(self, classes: Labels) -> None:
        """The last act of a fit. `classes` are all those in y."""
        if len(classes) > len(self.classes_):
            self._widen(Widening.of(self.classes_, classes, self._scheme_for_many))

    @property
    def _scheme_for_many(self) -> Scheme:
        raise NotImplementedError

    def _widen(self, widening: Widening) -> None:
        self.scorer_, self.classes_ = widening.scorer(self.scorer_), widening.classes

    def _stopping(self, default_tolerance: float, *listeners: Listener) -> Stopping:
        unlimited = self.max_iter is None or self.max_iter < 0
        return Stopping(
            tolerance=default_tolerance if self.tol is None else self.tol,
            max_steps=None if unlimited else max(1, self.max_iter or 0),
            listeners=(*listeners, _progress_printer(type(self).__name__)) if self.verbose else listeners,
        )

    def _record(self, solutions: Sequence[Solution[Any]]) -> None:
        """Sets `certificate_` and `loss_curve_` for the sum of the problems solved, and warns if one fell short."""
        self.certificate_ = combined([solution.certificate for solution in solutions])
        curves = [solution.loss_curve for solution in solutions]
        self.loss_curve_ = [
            sum(curve[min(step, len(curve) - 1)] for curve in curves) for step in range(max(map(len, curves)))
        ]
        if not self.certificate_.converged:
            self._warn_unconverged()

    def _warn_unconverged(self) -> None:
        message = f"{self.certificate_.message} The relative gap is at most {self.certificate_.gap:.2g}."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scorer_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _progress_printer(name: str) -> Listener:
    last_line = -np.inf

    def print_step(number: int, step: Step[Any]) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            print(f"{name}: step {number}, objective {step.objective:.8g}, gap at most {step.gap:.1e}", file=sys.stderr)

    return print_step
