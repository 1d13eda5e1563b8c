"""The kernel support vector classifier."""

from typing import Any, Self

from margrave.docstrings import documented
from margrave.estimators.aligning import gathered
from margrave.estimators.inputs import training_set
from margrave.estimators.parameters import check_parameters
from margrave.estimators.svc_base import RULES, TOLERANCE, KernelClassifier
from margrave.estimators.svc_cluster import cluster_threads
from margrave.estimators.svc_folds import FoldFitter
from margrave.estimators.svc_linear import LinearKernelSVC, suits_tiles
from margrave.estimators.svc_task import KernelTask
from margrave.problems.kernel.function import Kernel
from margrave.scoring.scorer import Scheme
from margrave.solvers.kernel.inner_products import solve_on_tiles


@documented
class SVC(KernelClassifier):
    """A support vector classifier with a kernel.

    Minimises ½‖w‖² + C Σ weight · max(0, 1 - t (w·φ(x) + b)) in the kernel's feature space φ, with t = ±1 for the
    class.

    Parameters
    ----------
    {C_svm, kernel, degree}
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel's coefficient. "scale" is 1 / (n_features × the weighted variance of X), and "auto" 1 / n_features.
    {coef0}
    shrinking : bool, default=True
        Accepted for scikit-learn's sake, and ignored: the solver decides.
    {probability, tol_kernel}
    cache_size : float, default=None
        The most megabytes of kernel values to keep for a problem, up to 1024, which None means.
    {class_weight, verbose, max_iter_kernel, decision_function_shape}
    break_ties : bool, default=False
        Accepted for scikit-learn's sake, and ignored: `predict` always follows the decision values.
    {random_state, multi_class_kernel, device}

    Attributes
    ----------
    {kernel_support, margin_, fitted}

    Examples
    --------
    >>> from margrave import SVC
    >>> model = SVC(C=10).fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "other", "other"])
    >>> model.predict([[0.9, 0.9], [0.1, 0.9]]).tolist()
    ['same', 'other']
    >>> model.gamma_, model.dual_coef_.shape
    (2.0, (1, 4))
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float | None = None,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multi_class: Scheme = "ovo",
        device: str | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.multi_class = multi_class
        self.device = device

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Finds the optimum, and warns if it could not be proved. A Dask X is gathered into memory.

        Parameters
        ----------
        {X_fit_kernel, y, sample_weight}

        Returns
        -------
        {self}

        Examples
        --------
        {iris}
        >>> from margrave import SVC
        >>> SVC(kernel="precomputed").fit(X @ X.T, y).predict(X[::50] @ X.T)
        array([0, 1, 2])
        """
        check_parameters(self, RULES)
        spread = cluster_threads(X)
        X, y, sample_weight = gathered(X, y, sample_weight)
        with self._limited():
            data = training_set(self, X, y, sample_weight, check_finite=False)
            if self.kernel != "linear":
                self._fit_kernel(self._task(data), spread)
            elif not (suits_tiles(data, self.multi_class) and self._fit_linear_on_tiles(self._task(data))):
                self._adopt(LinearKernelSVC.like(self).fit(X, y, sample_weight), self.C)
        self._keep_weightless(data.caller_classes)
        return self

    def _fit_kernel(self, task: KernelTask, spread: int) -> None:
        kernel = self._kernel(task.gamma(self.gamma) if self._uses_gamma else 1.0)
        fitter = FoldFitter(task, task.gram(kernel)) if self.probability else None
        self._fit_all_rows(task, kernel, self.C, spread, fitter)
        if fitter:
            self._calibrate_on_folds(fitter)

    def _fit_linear_on_tiles(self, task: KernelTask) -> bool:
        """Whether that gave a proof."""
        kernel, duals = Kernel("linear"), task.duals(task.weights[None], self.C)
        found = solve_on_tiles(task.X, task.distinct.first, duals, self._stopping(TOLERANCE))
        if found is not None:
            self._finish(task, kernel, self.C, found[0], [found[1]])
            if self.probability:
                self._calibrate_on_folds(FoldFitter(task, task.gram(kernel)))
        return found is not None

    def _calibrate_on_folds(self, fitter: FoldFitter) -> None:
        self._calibrate(fitter.task, fitter.held_out_scores(self.C, self._stopping(TOLERANCE)))
