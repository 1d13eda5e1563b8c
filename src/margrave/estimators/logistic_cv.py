"""Logistic regression that chooses its own penalty."""

from typing import Any, Self

import numpy as np

from margrave.arrays import Floats
from margrave.docstrings import documented
from margrave.errors import InputError
from margrave.estimators.linear_search import LinearSearch
from margrave.estimators.logistic import LogisticModel
from margrave.estimators.search import Axis, SearchingClassifier, log_axis


@documented
class LogisticRegressionCV(SearchingClassifier, LogisticModel):
    """`LogisticRegression` with C and the L1 ratio chosen by cross-validation, then fitted on all rows.

    Parameters
    ----------
    Cs : int or array-like of shape (n_Cs,), default=10
        The values of C to try. A count gives that many from 1e-4 to 1e4, and more if the best lies on the edge.
    alphas : int or array-like of shape (n_Cs,), default=None
        The inverses of `Cs`, as scikit-learn has them from 1.10, or a count. Give one or the other.
    l1_ratios : array-like of shape (n_l1_ratios,), default=(0.0,)
        The L1 shares of the penalty to try, each from 0 to 1.
    {fit_intercept, cv, dual, penalty_logistic, scoring}
    solver : str, default="auto"
        Any of scikit-learn's names, which all mean "auto".
    {tol_linear, max_iter_linear, class_weight, n_jobs, verbose}
    refit : bool, default=True
        Accepted, and ignored: an average of the folds' models would be the optimum of no problem.
    {intercept_scaling, random_state}
    use_legacy_attributes : bool, default=False
        True is refused: the attributes have only the shapes below.
    {multi_class_logistic, device, penalty_factor, bounds}

    Attributes
    ----------
    C_, l1_ratio_ : float
        The values chosen.
    Cs_, l1_ratios_ : ndarray of shape (n_Cs,) and (n_l1_ratios,)
        The values tried.
    scores_, train_scores_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
        The score on each fold's held-out rows and on its training rows. Higher is better.
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs, n_outputs, n_features + 1)
        Each fit's coefficients, and then its intercept if there is one.
    n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
        The steps that each fit took.
    {search_, coefficients, fitted, separated_features_}

    Examples
    --------
    {iris}
    >>> from margrave import LogisticRegressionCV
    >>> model = LogisticRegressionCV(Cs=[0.01, 1, 100], l1_ratios=[0, 1]).fit(X, y)
    >>> model.C_, model.scores_.shape, model.coefs_paths_.shape
    (100.0, (5, 2, 3), (5, 2, 3, 3, 5))
    """

    def __init__(
        self,
        *,
        Cs: Any = 10,
        alphas: Any = None,
        l1_ratios: Any = (0.0,),
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str | None = "auto",
        scoring: Any = None,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = False,
        multi_class: str = "auto",
        device: str | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.multi_class = multi_class
        self.device = device
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    @documented
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        offset: Any = None,
        trials: Any = None,
    ) -> Self:
        """Searches the grid, then fits all rows at its best point.

        Parameters
        ----------
        {X, y_or_labels, sample_weight, groups, offset, trials}

        Returns
        -------
        {self}

        Examples
        --------
        {iris}
        >>> from margrave import LogisticRegressionCV
        >>> LogisticRegressionCV(Cs=[0.01, 1], cv=3).fit(X, y, groups=[row % 10 for row in range(150)]).C_
        1.0
        """
        if self.use_legacy_attributes is True:
            raise InputError("use_legacy_attributes=True is not supported: the attributes have their new shapes only.")
        with self._limited():
            task = self._task(X, y, sample_weight=sample_weight, offset=offset, trials=trials)
            axes = [Axis(self._l1_ratios()), self._C_axis()]
            search = LinearSearch(self, task, groups, self._path, self._penalty)
            grid, self.search_ = search.run(axes)
            self.l1_ratios_, self.Cs_ = grid
            self.l1_ratio_, self.C_ = best = search.best
            self._finish_logistic(task, self._solve(search.task, self._penalty(*best), search.start_near(best)))
        self.scores_, self.train_scores_ = self.search_.validation, self.search_.training
        self.coefs_paths_ = search.coefficient_paths(grid)
        self.n_iter_ = search.table(grid, lambda solutions: max(len(solution.loss_curve) for solution in solutions))
        self._keep_weightless(task.caller_classes)
        return self

    @property
    def alpha_(self) -> float:
        """The inverse of `C_`."""
        return float(1 / self.C_)

    @property
    def alphas_(self) -> Floats:
        """(n_Cs,) inverses of `Cs_`."""
        return 1 / self.Cs_

    def _C_axis(self) -> Axis:
        if self.alphas is None:
            return log_axis("Cs", self.Cs, 1e-4, 1e4)
        if not np.array_equal(self.Cs, 10):
            raise InputError("Give Cs or alphas, which are 1 / Cs, but not both.")
        if np.ndim(self.alphas) == 0:
            return log_axis("alphas", self.alphas, 1e-4, 1e4)
        alphas = np.asarray(self.alphas)
        if alphas.dtype.kind not in "iuf" or not (np.isfinite(alphas) & (alphas >= 0)).all():
            raise InputError(f"alphas must be a count, or a list of finite numbers from 0, got {self.alphas!r}.")
        with np.errstate(divide="ignore"):
            return log_axis("alphas", 1 / alphas, 1e-4, 1e4)

    def _l1_ratios(self) -> Floats:
        if self.penalty in ("l1", "l2") or self.l1_ratios is None:
            return np.array([float(self.penalty == "l1")])
        ratios = np.asarray(self.l1_ratios)
        if (
            ratios.dtype.kind not in "iuf"
            or ratios.ndim != 1
            or not len(ratios)
            or not ((ratios >= 0) & (ratios <= 1)).all()
        ):
            raise InputError(f"l1_ratios must be a list of numbers from 0 to 1, got {self.l1_ratios!r}.")
        return ratios.astype(np.float64)
