"""The kernel support vector classifier, with C and gamma chosen by cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from margrave.arrays import Floats
from margrave.docstrings import documented
from margrave.errors import InputError
from margrave.estimators.aligning import gathered
from margrave.estimators.folds import Fold, splitter_folds
from margrave.estimators.inputs import TrainingSet, training_set
from margrave.estimators.parameters import check_parameters
from margrave.estimators.search import Axis, Ledger, SearchingClassifier, log_axis
from margrave.estimators.svc_base import GAMMA, RULES, TOLERANCE, KernelClassifier
from margrave.estimators.svc_cluster import cluster_threads, on_cluster
from margrave.estimators.svc_folds import FoldFitter
from margrave.estimators.svc_linear import LinearKernelSVCCV
from margrave.estimators.svc_task import KernelTask
from margrave.problems.kernel.function import Kernel
from margrave.runtime.threads import run_all
from margrave.scoring.kernel import KernelMachine
from margrave.scoring.scorer import Scheme
from margrave.solvers.driver import Stopping

_C_RANGE = (0.1, 1000.0)
_GAMMA_RANGE = (1 / 16, 16.0)  # times the value of gamma="scale"

# One fold's tables, intercepts and scores, for all the Cs.
FoldResult = tuple[Floats, Floats, Floats]


@documented
class SVCCV(SearchingClassifier, KernelClassifier):
    """`SVC` with C and gamma chosen by cross-validation, then fitted on all rows.

    Parameters
    ----------
    Cs : int or array-like of shape (n_Cs,), default=5
        The values of C to try. A count gives that many from 0.1 to 1000 (for the linear kernel, as in `LinearSVCCV`),
        and more if the best lies on the edge.
    gammas : int or array-like of shape (n_gammas,), default=5
        The values of gamma to try, which may include "scale" and "auto". A count gives that many from a sixteenth of
        "scale" to sixteen times it, and more if the best lies on the edge.
    {cv, scoring, kernel, degree, coef0, probability, tol_kernel, class_weight, verbose, max_iter_kernel}
    {decision_function_shape, n_jobs, random_state, multi_class_kernel, device}

    Attributes
    ----------
    C_ : float
        The value of C chosen. That of gamma is `gamma_`.
    Cs_, gammas_ : ndarray of shape (n_Cs,) and (n_gammas,)
        The values tried.
    scores_, train_scores_ : ndarray of shape (n_folds, n_gammas, n_Cs)
        The score on each fold's held-out rows and on its training rows. Higher is better.
    {search_, kernel_support, margin_, fitted}

    Examples
    --------
    {iris}
    >>> from margrave import SVCCV
    >>> model = SVCCV(Cs=[0.01, 1], gammas=[0.001, 0.3, 100]).fit(X, y)
    >>> model.C_, model.gamma_, model.scores_.shape
    (1.0, 0.3, (5, 3, 2))
    """

    def __init__(
        self,
        *,
        Cs: Any = 5,
        gammas: Any = 5,
        cv: Any = None,
        scoring: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float | None = None,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        n_jobs: int | None = None,
        random_state: Any = None,
        multi_class: Scheme = "ovo",
        device: str | None = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.probability = probability
        self.tol = tol
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.multi_class = multi_class
        self.device = device

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Searches the grid, then fits all rows at its best point. A Dask X is gathered into memory.

        Parameters
        ----------
        {X_fit_kernel, y, sample_weight, groups}

        Returns
        -------
        {self}

        Examples
        --------
        {iris}
        >>> from margrave import SVCCV
        >>> SVCCV(Cs=[0.01, 1], gammas=["scale"], cv=3).fit(X, y, groups=[row % 10 for row in range(150)]).C_
        1.0
        """
        check_parameters(self, RULES)
        spread = cluster_threads(X)
        X, y, sample_weight, groups = gathered(X, y, sample_weight, groups)
        with self._limited():
            if self.kernel == "linear":
                data = self._fit_linear(X, y, sample_weight, groups)
            else:
                data = self._fit_kernel(X, y, sample_weight, groups, spread)
        self.scores_, self.train_scores_ = self.search_.validation, self.search_.training
        self._keep_weightless(data.caller_classes)
        return self

    def _fit_kernel(self, X: Any, y: Any, sample_weight: Any, groups: Any, spread: int) -> TrainingSet:
        task = self._task(training_set(self, X, y, sample_weight, check_finite=False))
        axes = [self._gamma_axis(task), log_axis("Cs", self.Cs, *_C_RANGE)]
        ledger = Ledger(self, task.data, splitter_folds(self.cv, task.data, X, groups), task.scheme)
        (self.gammas_, self.Cs_), self.search_ = ledger.search(axes, partial(self._fit_grid, task, ledger, spread))
        kernel = self._kernel(float(self.gammas_[self.search_.best[0]]))
        self.C_ = float(self.Cs_[self.search_.best[1]])
        self._fit_all_rows(task, kernel, self.C_, spread)
        if self.probability:
            self._calibrate(task, self.search_.out_of_fold[task.data.rows])
        return task.data

    def _fit_linear(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> TrainingSet:
        linear: LinearKernelSVCCV = LinearKernelSVCCV.like(self).fit(X, y, sample_weight, groups)
        self._adopt(linear, linear.C_)
        self.C_, self.Cs_, self.gammas_, found = linear.C_, linear.Cs_, np.ones(1), linear.search_
        self.search_ = replace(
            found, validation=found.validation[:, None], training=found.training[:, None], best=(0, *found.best)
        )
        return linear.data

    def _gamma_axis(self, task: KernelTask) -> Axis:
        if not self._uses_gamma:
            return Axis(np.ones(1))
        if isinstance(self.gammas, int | np.integer):
            return log_axis("gammas", self.gammas, *task.gamma("scale") * np.array(_GAMMA_RANGE))
        if np.ndim(self.gammas) != 1 or not all(map(GAMMA.holds, self.gammas)):
            raise InputError(f"gammas must be a count, or a list in which each is {GAMMA.description}.")
        return log_axis("gammas", [task.gamma(setting) for setting in self.gammas], *_GAMMA_RANGE)

    def _fit_grid(self, task: KernelTask, ledger: Ledger, spread: int, grid: Sequence[Floats]) -> None:
        Cs, gammas, stopping = np.unique(grid[1]), np.unique(grid[0]).tolist(), self._stopping(TOLERANCE)
        jobs = [partial(_fold_results, self._kernel(gamma), ledger.folds, Cs, stopping) for gamma in gammas]
        found = on_cluster(task, [partial(_listed, job) for job in jobs]) if spread else [job(task) for job in jobs]
        for gamma, results in zip(gammas, found, strict=True):
            for fold, result in enumerate(results):
                run_all(partial(self._record_fold, task, ledger, fold, gamma, Cs, result), range(len(Cs)))

    def _record_fold(
        self, task: KernelTask, ledger: Ledger, fold: int, gamma: float, Cs: Floats, result: FoldResult, k: int
    ) -> None:
        """At the kth value of C."""
        (tables, intercepts, scores), C = result, float(Cs[k])

        def machine() -> KernelMachine:
            weights = task.data.weights * np.bincount(ledger.folds[fold].train, minlength=len(task.data.rows))
            return task.machine(self._kernel(gamma), tables[k], intercepts[k], C, weights)

        ledger.record(fold, (gamma, C), scores[task.distinct.point_of, k], machine)


def _fold_results(
    kernel: Kernel, folds: Sequence[Fold], Cs: Floats, stopping: Stopping, task: KernelTask
) -> Iterator[FoldResult]:
    """One fold's scores are held at a time."""
    fitter = FoldFitter(task, task.gram(kernel))
    for tables, intercepts in zip(*fitter.fit(folds, Cs, stopping), strict=True):
        yield tables, intercepts, fitter.scores(tables, intercepts, np.arange(len(task.codes)))


def _listed(job: Callable[[KernelTask], Iterator[Any]], task: KernelTask) -> list[Any]:
    return list(job(task))
