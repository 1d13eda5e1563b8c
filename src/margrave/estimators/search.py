"""Choosing parameters on a grid. Estimators do the fitting; this file scores it and widens the grid."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.metadata_routing import get_routing_for_object

from margrave.arrays import Floats, Ints
from margrave.docstrings import documented
from margrave.errors import InputError
from margrave.estimators.aligning import gathered, predicted_beside
from margrave.estimators.base import CertifiedClassifier
from margrave.estimators.calibration import platt_calibration, rescaled_log_loss
from margrave.estimators.counts import expanded
from margrave.estimators.folds import Fold
from margrave.estimators.inputs import TrainingSet
from margrave.estimators.weightless import Widening
from margrave.matrices.device import take_rows, to_host
from margrave.runtime.partitions import is_dask
from margrave.runtime.progress import current_watcher
from margrave.scoring.linear import LinearMachine
from margrave.scoring.scorer import Machine, Scheme, Scorer, identity_calibration, log_sigmoid
from margrave.scoring.search import Search

GridPoint = tuple[float, ...]

_MAX_WIDENINGS = 8
# An edge point must beat its neighbour by this share of the score, or the curve has only gone flat.
_REAL_GAIN = 1e-3


@dataclass(frozen=True)
class Axis:
    values: Floats
    can_widen: bool = False


def log_axis(name: str, given: Any, low: float, high: float) -> Axis:
    """A count gives that many values from `low` to `high`, which may widen. Given values are kept as they are."""
    if isinstance(given, Axis):
        return given
    if isinstance(given, Integral) and int(given) >= 1:
        if given == 1:
            return Axis(np.array([np.sqrt(low * high)]))
        return Axis(np.logspace(np.log10(low), np.log10(high), int(given)), can_widen=True)
    values = np.asarray(given)
    if values.dtype.kind not in "iuf" or values.ndim != 1 or not len(values) or not (values > 0).all():
        raise InputError(f"{name} must be a count, or a list of numbers above 0, got {given!r}.")
    return Axis(values.astype(np.float64))


class SearchingClassifier(CertifiedClassifier):
    """What the cross-validated estimators share."""

    cv: Any
    scoring: Any
    search_: Search
    coefs_paths_: Floats
    fit_intercept: bool

    @documented
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, trials: Any = None) -> float:
        """The fitted model's score by `scoring`, or the share of rows predicted right if that is None.

        Parameters
        ----------
        {X_new, y_or_labels, sample_weight, offset_new, trials_new}

        Returns
        -------
        float
            The score. Higher is better.

        Examples
        --------
        {iris}
        >>> from margrave import LogisticRegressionCV
        >>> round(LogisticRegressionCV(Cs=[1], scoring="neg_log_loss").fit(X, y).score(X, y), 2)
        -0.12
        """
        if self.scoring is None:
            return super().score(X, y, sample_weight, offset=offset, trials=trials)
        from sklearn.metrics import get_scorer

        model: Any
        if isinstance(self.scoring, str) and (is_dask(X) or trials is not None):
            # As in the search, the scores stand in for X, which may be too large to gather.
            found = predicted_beside(self, ["_scores"], X, y, sample_weight, trials, offset=offset)
            X, y, sample_weight = self._labelled(*found)
            model = _FoldModel(replace(self.scorer_, machine=_Identity()))
        elif trials is not None:
            raise InputError("score takes trials only where scoring is a name or None.")
        elif offset is not None:
            X, y, sample_weight, offset = gathered(X, y, sample_weight, offset)
            X = self._features(X)
            model = _FoldModel(self.scorer_, self._offsets(offset, X.shape[0]))
        else:
            X, y, sample_weight = gathered(X, y, sample_weight)
            # A scorer may itself call `score`, which must then be the accuracy, as it was for the folds.
            model = copy.copy(self)
            model.scoring = None
        weighted = {} if sample_weight is None else {"sample_weight": to_host(sample_weight)}
        return float(get_scorer(self.scoring)(model, X, to_host(y), **weighted))

    def get_metadata_routing(self) -> Any:
        """What this estimator asks of scikit-learn's metadata routing.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            Unless `set_fit_request` says otherwise, `groups` are wanted if the splitter wants them.

        Examples
        --------
        >>> from sklearn.model_selection import GroupKFold
        >>> from margrave import LogisticRegressionCV
        >>> LogisticRegressionCV(cv=GroupKFold()).get_metadata_routing().fit.requests["groups"]
        True
        """
        request = super().get_metadata_routing()
        if request.fit.requests.get("groups") is None:
            splitter = get_routing_for_object(self.cv)
            request.fit.add_request(param="groups", alias=splitter.split.requests.get("groups", False))
        return request

    def _widen(self, widening: Widening) -> None:
        super()._widen(widening)
        self.search_ = replace(self.search_, out_of_fold=widening.scores(self.search_.out_of_fold))
        if hasattr(self, "coefs_paths_"):
            self.coefs_paths_ = widening.coef(self.coefs_paths_)
            if self.fit_intercept:
                self.coefs_paths_[..., -1] += widening.constant


class Ledger:
    """The scores of each fold at each grid point. `record` may be called from any thread."""

    def __init__(
        self, estimator: Any, data: TrainingSet, folds: Sequence[Fold], scheme: Scheme, offsets: Floats | None = None
    ) -> None:
        self.data, self.folds, self.scheme, self._offsets = data, folds, scheme, offsets
        self._scoring = estimator.scoring
        # None for logistic regression, whose scores are log-odds already.
        self._probability: bool | None = getattr(estimator, "probability", None)
        # The validation score, the training score, and the held-out rows' raw scores.
        self._entries: dict[tuple[int, GridPoint], tuple[Any, ...]] = {}
        self._expected = 0
        self._watcher = current_watcher()

    def record(self, fold: int, point: GridPoint, scores: Floats, machine: Callable[[], Machine]) -> None:
        """`scores` are those of every row under this fold's model. Only a callable scorer asks for the `machine`."""
        train, test = self.folds[fold].train, self.folds[fold].test
        validation, training = (self._score(scores[rows], rows, machine) for rows in (test, train))
        self._entries[fold, point] = validation, training, scores[test]
        self._watcher("cross-validation", len(self._entries) / self._expected)

    def search(self, axes: Sequence[Axis], fit_grid: Callable[[list[Floats]], None]) -> tuple[list[Floats], Search]:
        """The final grid and its results. `fit_grid` records every fold at every combination of the values given."""
        axes = list(axes)
        pending = [axis.values for axis in axes]
        for widenings in range(_MAX_WIDENINGS + 1):
            self._expected += len(self.folds) * int(np.prod([len(values) for values in pending]))
            fit_grid(pending)
            validation, training = (self._table(axes, part) for part in (0, 1))
            means = _fold_means(validation)
            best = tuple(int(index) for index in np.unravel_index(means.argmax(), means.shape))
            edge = _open_edge(axes, means, best)
            if edge is None or widenings == _MAX_WIDENINGS:
                break
            which, value = edge
            pending = [np.array([value]) if k == which else axis.values for k, axis in enumerate(axes)]
            axes[which] = replace(axes[which], values=np.sort(np.append(axes[which].values, value)))
        point = tuple(float(axis.values[index]) for axis, index in zip(axes, best, strict=True))
        found = Search(self._measure_name(), validation, training, best, self._out_of_fold(point))
        return [axis.values for axis in axes], found

    def _table(self, axes: Sequence[Axis], part: int) -> Floats:
        points = list(product(*(axis.values.tolist() for axis in axes)))
        table = [[self._entries[fold, point][part] for point in points] for fold in range(len(self.folds))]
        return np.reshape(table, (len(self.folds), *(len(axis.values) for axis in axes)))

    def _out_of_fold(self, point: GridPoint) -> Floats:
        scores = np.full((self.data.caller_rows, self._entries[0, point][2].shape[1]), np.nan)
        for index, fold in enumerate(self.folds):
            scores[self.data.rows[fold.test]] = self._entries[index, point][2]
        return scores

    def _measure_name(self) -> str:
        if self._scoring is None:
            return "neg_log_loss" if self._probability is None else "neg_rescaled_log_loss"
        return self._scoring if isinstance(self._scoring, str) else "custom score"

    def _score(self, scores: Floats, rows: Ints, machine: Callable[[], Machine]) -> float:
        data, codes = self.data, self.data.codes[rows]
        weights, own_weights = data.weights[rows], data.sample_weights[rows]
        if codes.dtype.kind == "f":  # Shares of successes.
            codes, positions, weights = expanded(codes, weights)
            scores, rows, own_weights = scores[positions], rows[positions], weights / data.class_weights[codes]
        labelled = codes, weights, len(data.classes), self.scheme
        if self._scoring is None and self._probability is not None:
            return -rescaled_log_loss(scores, *labelled)
        calibration = platt_calibration(scores, *labelled) if self._probability else None
        if self._probability is None:
            calibration = identity_calibration(scores.shape[1])
        scorer = Scorer(data.classes, _Identity(), self.scheme, calibration)
        if self._scoring in (None, "neg_log_loss") and calibration is not None:
            return -_log_loss(scorer, scores, codes, weights if self._scoring is None else own_weights)

        from sklearn.metrics import get_scorer

        # A named metric looks only at predictions, so the scores can stand in for X.
        X = scores if isinstance(self._scoring, str) else take_rows(data.X, rows)
        offsets = None if self._offsets is None else self._offsets[rows]
        model = _FoldModel(scorer) if X is scores else _FoldModel(replace(scorer, machine=machine()), offsets)
        y = codes if data.multilabel else data.classes[codes]
        weighted = {} if (data.sample_weights == 1).all() else {"sample_weight": own_weights}
        return float(get_scorer(self._scoring)(model, X, y, **weighted))


class _Identity:
    def scores(self, X: Floats) -> Floats:
        return X


class _FoldModel(CertifiedClassifier):
    """One fold's model, as a scikit-learn scorer expects to see it. It knows the `offsets` of the rows to score."""

    def __init__(self, scorer: Scorer, offsets: Floats | None = None) -> None:
        self._known_offsets = offsets
        self.scorer = self.scorer_ = scorer
        self.classes_ = scorer.classes
        self.probability = scorer.calibration is not None
        if isinstance(scorer.machine, LinearMachine):
            self.coef_, self.intercept_ = scorer.machine.coef, scorer.machine.intercept

    def _features(self, X: Any) -> Any:
        return X

    def _offsets(self, offset: Any, n_rows: int) -> Floats | None:
        return self._known_offsets


def _log_loss(scorer: Scorer, scores: Floats, codes: Ints, weights: Floats) -> float:
    if scorer.scheme in ("binary", "multilabel"):
        margins = scorer.decisions(scores).reshape(scores.shape) * (2.0 * codes.reshape(scores.shape) - 1)
        losses = -log_sigmoid(margins).mean(axis=1)
    else:
        losses = -scorer.log_probabilities(scorer.decisions(scores))[np.arange(len(codes)), codes]
    return float(weights @ losses / weights.sum())


def _fold_means(table: Floats) -> Floats:
    """Folds on which a measure is undefined, such as AUC without a positive row, do not count."""
    defined = ~np.isnan(table)
    if not defined.any():
        raise InputError("The score is undefined on every fold. Use fewer folds, or another scoring.")
    counts = defined.sum(axis=0)
    return np.where(counts > 0, np.where(defined, table, 0).sum(axis=0) / np.maximum(counts, 1), -np.inf)


def _open_edge(axes: Sequence[Axis], means: Floats, best: tuple[int, ...]) -> tuple[int, float] | None:
    """An axis on whose edge the score is still rising, and the next value beyond that edge."""
    for which, (axis, index) in enumerate(zip(axes, best, strict=True)):
        if axis.can_widen and index in (0, len(axis.values) - 1):
            inner = 1 if index == 0 else index - 1
            neighbour = means[(*best[:which], inner, *best[which + 1 :])]
            if means[best] - neighbour > _REAL_GAIN * abs(means[best]):
                return which, float(axis.values[index] ** 2 / axis.values[inner])
    return None
