"""Logistic regression that chooses its own penalty."""

from typing import Any, Self

import numpy as np

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.estimators.linear_search import LinearSearch
from margrave.estimators.logistic import LogisticModel
from margrave.estimators.search import Axis, SearchingClassifier, log_axis


class LogisticRegressionCV(SearchingClassifier, LogisticModel):
    """`LogisticRegression` with C, and `l1_ratio`, chosen by cross-validated log loss, then fitted on all rows.

    The parameters and fitted attributes are those of scikit-learn's `LogisticRegressionCV` with
    `use_legacy_attributes=False`, and the changes listed for `LogisticRegression`.

    Parameters
    ----------
    Cs : A count gives that many values from 1e-4 to 1e4, and more if the best lies on the edge.
    alphas : 1 / Cs, as scikit-learn has them from 1.10; or a count. Give one or the other.
    refit : Accepted, and changes nothing: an average of the folds' models would be the optimum of no problem.

    Attributes
    ----------
    scores_, train_scores_ : (folds, l1_ratios, Cs); higher is better.
    coefs_paths_ : (folds, l1_ratios, Cs, outputs, features), with the intercept as a last feature if there is one.
    search_ : The same curves, and each row's score from the fold that held it out.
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        if self.use_legacy_attributes is True:
            raise InputError("use_legacy_attributes=True is not supported: the attributes have their new shapes only.")
        with self._limited():
            task = self._task(X, y, sample_weight)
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
        return float(1 / self.C_)

    @property
    def alphas_(self) -> Floats:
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
