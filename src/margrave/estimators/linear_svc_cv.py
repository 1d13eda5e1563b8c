"""A linear SVM that chooses its own C."""

from typing import Any, Self

from margrave.estimators.linear_search import LinearSearch
from margrave.estimators.linear_svc import LinearSVM
from margrave.estimators.search import SearchingClassifier, log_axis
from margrave.scoring.scorer import Scheme


class LinearSVCCV(SearchingClassifier, LinearSVM):
    """`LinearSVC` with C chosen by cross-validation, then fitted on all rows.

    Parameters
    ----------
    Cs : A count gives that many values from 1e-4 to 100, and more if the best lies on the edge.
    cv : A number of stratified folds, any scikit-learn splitter, or pairs of row positions.
    scoring : Any scikit-learn scorer. None is the log loss of the scores at their best scale, which is smooth.

    Attributes
    ----------
    C_, Cs_ : The value chosen, and those tried.
    scores_, train_scores_ : (folds, Cs); higher is better.
    coefs_paths_ : (folds, Cs, outputs, features), with the intercept as a last feature if there is one.
    search_ : The same curves, and each row's score from the fold that held it out.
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        with self._limited():
            task = self._task(X, y, sample_weight)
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
