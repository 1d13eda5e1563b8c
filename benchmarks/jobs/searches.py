"""Many fits at once: cross-validation and paths."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from joblib import parallel_config
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import margrave
from benchmarks import data
from benchmarks.jobs.contest import OURS, contest
from benchmarks.objectives import Weights, linear_objective
from benchmarks.peers import CORES, KERNEL_CACHE_MB, NO_LIMIT, adelie_path, by_column, peer_class
from benchmarks.race import Task, with_argument
from benchmarks.results import Result

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
CS = np.logspace(-4, 2, 10)
SVC_GRID = {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-3, -1, 5)}

# For each data set, the loosest power of ten at which each peer passes. On text skglm is several times
# slower than adelie, and is left out to save a minute.
CV_TOLERANCES = {"a9a": {"newton-cholesky": 1e-6}, "news-binary": {"newton-cg": 1e-7}}
PATH_TOLERANCES = {"arcene": {"adelie": 1e-11, "skglm": 1e-6}, "news-binary": {"adelie": 1e-7}}


def logistic_cv() -> Iterator[Result]:
    for name, tolerances in CV_TOLERANCES.items():
        peers = {f"sklearn {solver}": partial(_logistic_cv, name, solver, tol) for solver, tol in tolerances.items()}
        contestants = {OURS: partial(_logistic_cv, name), **peers}
        yield contest(f"LogisticRegressionCV, {name}", contestants, 5, _worst_excess, rounds=1)


def _logistic_cv(name: str, solver: str | None = None, tol: float | None = None) -> Task:
    X, y = data.load(name)
    model = margrave.LogisticRegressionCV(Cs=CS, cv=FOLDS)
    if solver:
        options = {"scoring": "neg_log_loss", "l1_ratios": (0,), "use_legacy_attributes": False, "n_jobs": CORES}
        model = linear_model.LogisticRegressionCV(Cs=CS, cv=FOLDS, solver=solver, tol=tol, max_iter=NO_LIMIT, **options)

    def objectives(fitted) -> list[np.ndarray]:
        paths = fitted.coefs_paths_[:, 0, :, 0]
        return [
            _path_objectives("l2", CS, X[rows], y[rows], Weights(path[:, :-1], path[:, -1]))
            for (rows, _), path in zip(FOLDS.split(X, y), paths, strict=True)
        ]

    return Task(lambda: model.fit(X, y), objectives)


def l1_path() -> Iterator[Result]:
    for name, tolerances in PATH_TOLERANCES.items():
        contestants = {who: partial(_path, who, name, tol) for who, tol in {OURS: None, **tolerances}.items()}
        yield contest(f"L1 path of 100 values, {name}", contestants, 2, _worst_excess, rounds=1)


def _path(who: str, name: str, tol: float | None) -> Task:
    """From the largest C at which every coefficient is 0, to 100 times that."""
    X, y = data.load(name)
    Cs = np.geomspace(1, 100, 100) / np.abs(X.T @ (y - y.mean())).max()
    if who == OURS:
        task = Task(lambda: margrave.LogisticRegression(l1_ratio=1).path(X, y, Cs), lambda path: Weights(*path[:2]))
    else:
        task = with_argument(partial(adelie_path if who == "adelie" else _skglm_path, X, y, Cs), tol)
    return Task(task.timed, lambda result: _path_objectives("l1", Cs, X, y, task.outcome(result)))


def _skglm_path(X, y: np.ndarray, Cs: np.ndarray) -> Task:
    from skglm import SparseLogisticRegression

    X = by_column(X)

    def fit(tol: float) -> Weights:
        model, steps = SparseLogisticRegression(tol=tol, max_iter=1000, warm_start=True), []
        for C in Cs:
            model.set_params(alpha=1 / (C * len(y))).fit(X, y)
            steps.append((model.coef_.copy(), np.copy(model.intercept_)))
        return Weights(*map(np.array, zip(*steps, strict=True)))

    return Task(fit, lambda weights: weights)


def _path_objectives(model: str, Cs: np.ndarray, X, y: np.ndarray, path: Weights) -> np.ndarray:
    steps = zip(Cs, path.coef, path.intercept, strict=True)
    return np.array([linear_objective(model, C, X, y, Weights(coef, intercept)) for C, coef, intercept in steps])


def _worst_excess(objectives: np.ndarray, everyone: list[np.ndarray]) -> float:
    """Over all the fits, relative to the lowest objective that anyone reached."""
    return float((objectives / np.min(everyone, axis=0) - 1).max())


def svc_cv() -> Iterator[Result]:
    contestants = {who: partial(_svc_cv, who) for who in (OURS, "sklearn", "intelex")}
    yield contest("SVCCV, 5 x 5 grid, 3,000 rows of a9a", contestants, 5, _shortfall, accuracy=0.01, rounds=1)


def _svc_cv(who: str) -> Task:
    X, y = data.load("a9a-dense")
    X, y, new_X, new_y = X[:3000], y[:3000], X[-10_000:], y[-10_000:]
    if who == OURS:
        search = margrave.SVCCV(Cs=SVC_GRID["C"], gammas=SVC_GRID["gamma"], cv=FOLDS)
    else:
        # LIBSVM uses one core, so its folds run side by side. The Intel extension uses all, and prefers float32.
        X, jobs = (X, CORES) if who == "sklearn" else (X.astype(np.float32), 1)
        search = GridSearchCV(peer_class(who, "SVC")(cache_size=KERNEL_CACHE_MB), SVC_GRID, cv=FOLDS, n_jobs=jobs)

    def fit():
        with parallel_config("threading"):
            return search.fit(X, y)

    return Task(fit, lambda fitted: fitted.score(new_X.astype(X.dtype), new_y))


def _shortfall(accuracy: float, everyone: list[float]) -> float:
    return max(everyone) - accuracy
