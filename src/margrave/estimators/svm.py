"""The geometry that linear and kernel SVMs share."""

from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.estimators.aligning import gathered
from margrave.estimators.base import CertifiedClassifier
from margrave.estimators.lazy import lazy_on_dask
from margrave.estimators.multiclass import binary_problems
from margrave.estimators.weightless import Widening
from margrave.scoring.scorer import Scheme


class SupportVectorMachine(CertifiedClassifier):
    """Per-row results are (rows,) for two classes, else a column for each two-class problem."""

    margin_: float | Floats
    multi_class: Scheme

    @lazy_on_dask
    def signed_distance(self, X: Any) -> Floats:
        """Each row's distance from the boundary, in the kernel's feature space."""
        return self._per_row(self._scores(X) * self.margin_ / 2)

    def slack(self, X: Any, y: Any) -> Floats:
        """max(0, 1 - t z): 0 on or beyond the margin, above 1 on the wrong side, 0 outside a row's own pairs."""
        X, y = gathered(X, y)
        scores, y = self._scores(X), np.asarray(y)
        if y.shape != scores.shape[:1] or not np.isin(y, self.classes_).all():
            raise InputError(f"y needs one label for each row of X, from {self.classes_.tolist()}.")
        codes = (y[:, None] == self.classes_).argmax(axis=1)
        slack = np.zeros_like(scores)
        for column, problem in enumerate(binary_problems(codes, len(self.classes_), self.scorer_.scheme)):
            slack[problem.rows, column] = np.maximum(0, 1 - problem.signs * scores[problem.rows, column])
        return self._per_row(slack)

    @property
    def _scheme_for_many(self) -> Scheme:
        return self.multi_class

    def _widen(self, widening: Widening) -> None:
        super()._widen(widening)
        self.margin_ = np.where(widening.factor != 0, np.atleast_1d(self.margin_)[widening.source], np.inf)

    def _set_margin(self, squared_norms: Floats) -> None:
        """From ‖w‖² of each two-class problem."""
        with np.errstate(divide="ignore"):
            margins = 2 / np.sqrt(np.maximum(squared_norms, 0))
        self.margin_ = float(margins[0]) if len(margins) == 1 else margins

    def _per_row(self, values: Floats) -> Floats:
        return values[:, 0] if self.scorer_.scheme == "binary" else values
