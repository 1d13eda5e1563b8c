"""A linear SVM that chooses its own C."""

from typing import Any, Self

from margrave.docstrings import documented
from margrave.estimators.linear_search import LinearSearch
from margrave.estimators.linear_svc import LinearSVM
from margrave.estimators.search import SearchingClassifier, log_axis
from margrave.scoring.scorer import Scheme


@documented
class LinearSVCCV(SearchingClassifier, LinearSVM):
    """`LinearSVC` with C chosen by cross-validation, then fitted on all rows.

    Parameters
    ----------
    Cs : int or array-like of shape (n_Cs,), default=7
        The values of C to try. A count gives that many from 1e-4 to 100, and more if the best lies on the edge.
    {cv, scoring, penalty_svm, loss, tol_linear, multi_class_linear, fit_intercept, class_weight, verbose}
    {max_iter_linear, probability, device, penalty_factor, bounds}

    Attributes
    ----------
    C_ : float
        The value chosen.
    Cs_ : ndarray of shape (n_Cs,)
        The values tried.
    scores_, train_scores_ : ndarray of shape (n_folds, n_Cs)
        The score on each fold's held-out rows and on its training rows. Higher is better.
    coefs_paths_ : ndarray of shape (n_folds, n_Cs, n_outputs, n_features + 1)
        Each fit's coefficients, and then its intercept if there is one.
    {search_, coefficients, margin_, linear_support, fitted}

    Examples
    --------
    {iris}
    >>> from margrave import LinearSVCCV
    >>> model = LinearSVCCV(Cs=[0.001, 1], scoring="accuracy").fit(X, y)
    >>> model.C_, model.scores_.shape, model.coefs_paths_.shape
    (1.0, (5, 2), (5, 2, 3, 5))
    """

    def __init__(
        self,
        *,
        Cs: Any = 7,
        cv: Any = None,
        scoring: Any = None,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        tol: float | None = None,
        multi_class: Scheme = "ovr",
        fit_intercept: bool = True,
        class_weight: Any = None,
        verbose: int = 0,
        max_iter: int | None = None,
        probability: bool = False,
        device: str | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.Cs = Cs
        self.cv = cv
        self.scoring = scoring
        self.penalty = penalty
        self.loss = loss
        self.tol = tol
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.probability = probability
        self.device = device
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    @documented
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, *, offset: Any = None) -> Self:
        """Searches the values of C, then fits all rows at the best.

        Parameters
        ----------
        {X, y, sample_weight, groups, offset}

        Returns
        -------
        {self}

        Examples
        --------
        {iris}
        >>> from margrave import LinearSVCCV
        >>> LinearSVCCV(Cs=[0.001, 1], cv=3).fit(X, y, groups=[row % 10 for row in range(150)]).C_
        1.0
        """
        with self._limited():
            task = self._task(X, y, sample_weight, offset)
            search = LinearSearch(self, task, groups, self._path, self._penalty)
            grid, self.search_ = search.run([log_axis("Cs", self.Cs, 1e-4, 1e2)])
            (self.Cs_,), (self.C_,) = grid, search.best
            solutions = self._solve(search.task, self._penalty(self.C_), search.start_near(search.best))
            held_out = self.search_.out_of_fold[task.local.rows if task.local else slice(None)]
            self._finish_svm(search.task, solutions, held_out if self.probability else None)
        self.scores_, self.train_scores_ = self.search_.validation, self.search_.training
        self.coefs_paths_ = search.coefficient_paths(grid)
        self._keep_weightless(task.caller_classes)
        return self
