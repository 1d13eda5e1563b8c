"""The geometry that linear and kernel SVMs share."""

from typing import Any

import numpy as np

from margrave.arrays import Floats
from margrave.docstrings import documented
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
    @documented
    def signed_distance(self, X: Any, *, offset: Any = None) -> Floats:
        """Each row's distance from the uncalibrated boundary, in the kernel's feature space.

        Parameters
        ----------
        {X_new, offset_new}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            One value for two classes, positive on the side of `classes_[1]`; otherwise a column for each two-class
            problem. For a Dask X, a lazy Dask array.

        Examples
        --------
        >>> from margrave import SVC
        >>> model = SVC(kernel="linear", C=10).fit([[0], [4]], [0, 1])
        >>> model.signed_distance([[1], [5]]).round(2)
        array([-1.,  3.])
        """
        return self._per_row(self._scores(X, offset) * self.margin_ / 2)

    @documented
    def slack(self, X: Any, y: Any, *, offset: Any = None) -> Floats:
        """How far each row falls short of the margin: max(0, 1 - t z), for its side t = ±1 and its raw score z.

        Parameters
        ----------
        {X_new, y, offset_new}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            Zero on or beyond the margin, and above 1 on the wrong side. More than two classes have a column for each
            two-class problem, with 0 outside a row's own pairs.

        Examples
        --------
        >>> from margrave import SVC
        >>> model = SVC(kernel="linear", C=10).fit([[0], [4]], [0, 1])
        >>> model.slack([[5], [3], [1]], [1, 1, 1]).round(2)
        array([0. , 0.5, 1.5])
        """
        X, y, offset = gathered(X, y, offset)
        scores, y = self._scores(X, offset), np.asarray(y)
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
