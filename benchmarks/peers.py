"""The other libraries, each set up at its best. A peer's task takes its stopping tolerance.

Imports are local, so that each process loads only its own contestant and that one's thread pools.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from joblib import cpu_count
from scipy import sparse

from benchmarks.objectives import Multipliers, Weights
from benchmarks.race import Task
from benchmarks.rows import Row

CORES = cpu_count()
KERNEL_CACHE_MB = 4000
NO_LIMIT = 1_000_000


@dataclass(frozen=True)
class Peer:
    task: Callable[[Row, object, np.ndarray], Task]
    models: tuple[str, ...]
    # A peer that cannot leave the intercept unpenalised runs without one.
    intercept: bool = True
    float32: bool = True


def solution_of(model) -> Weights | Multipliers:
    if getattr(model, "kernel", None) == "rbf":
        return Multipliers(np.asarray(model.support_), np.asarray(model.dual_coef_))
    return Weights(model.coef_, getattr(model, "intercept_", 0.0))


def by_column(X):
    return X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)


def peer_class(library: str, name: str) -> type:
    """scikit-learn's `SVC` or `LogisticRegression`, or the Intel extension's."""
    if library == "intelex":
        from sklearnex import linear_model, svm
    else:
        from sklearn import linear_model, svm
    return getattr(svm if name == "SVC" else linear_model, name)


def _svc(library: str, row: Row, X, y) -> Task:
    model = partial(peer_class(library, "SVC"), C=row.C, gamma=row.gamma, cache_size=KERNEL_CACHE_MB)
    return Task(lambda tol: model(tol=tol).fit(X, y), solution_of)


def _logistic(library: str, solver: str, row: Row, X, y) -> Task:
    model = partial(peer_class(library, "LogisticRegression"), C=row.C, solver=solver, max_iter=NO_LIMIT)
    return Task(lambda tol: model(l1_ratio=float(row.model == "l1"), tol=tol).fit(X, y), solution_of)


def _linear_svc(row: Row, X, y) -> Task:
    """LIBLINEAR's dual solvers on one core, without its limit of 300 passes."""
    from sklearn.svm import LinearSVC

    loss = "hinge" if row.model == "hinge" else "squared_hinge"
    model = partial(LinearSVC, C=row.C, loss=loss, dual=True, fit_intercept=False, max_iter=NO_LIMIT, random_state=0)
    return Task(lambda tol: model(tol=tol).fit(X, y), solution_of)


def _liblinear(solver: int, options: str, row: Row, X, y) -> Task:
    from liblinear.liblinearutil import parameter, problem, train

    rows = problem(2.0 * y - 1, sparse.csr_matrix(X))

    def weights(model) -> Weights:
        coef, intercept = model.get_decfun(model.get_labels().index(1))
        return Weights(np.array(coef), intercept)

    return Task(lambda tol: train(rows, parameter(f"-q -s {solver} -c {row.C} -e {tol} {options}")), weights)


def _glum(row: Row, X, y) -> Task:
    from glum import GeneralizedLinearRegressor

    model = partial(GeneralizedLinearRegressor, family="binomial", alpha=1 / (row.C * len(y)), max_iter=NO_LIMIT)
    X, y = by_column(X), y.astype(X.dtype)
    return Task(lambda tol: model(l1_ratio=float(row.model == "l1"), gradient_tol=tol).fit(X, y), solution_of)


def _skglm(row: Row, X, y) -> Task:
    from skglm import SparseLogisticRegression

    model = partial(SparseLogisticRegression, alpha=1 / (row.C * len(y)), max_iter=1000)
    X = by_column(X)
    return Task(lambda tol: model(tol=tol).fit(X, y), solution_of)


def _celer(row: Row, X, y) -> Task:
    from celer import LogisticRegression

    X = by_column(X)
    return Task(lambda tol: LogisticRegression(C=row.C, tol=tol, max_iter=1000).fit(X, y), solution_of)


def _cyanure(solver: str, intercept: bool, row: Row, X, y) -> Task:
    from cyanure.estimators import Classifier

    squared = row.model == "squared"  # Its squared hinge is half of ours.
    model = partial(
        Classifier,
        loss="sqhinge" if squared else "logistic",
        penalty="l1" if row.model == "l1" else "l2",
        lambda_1=1 / (row.C * len(y) * (1 + squared)),
        solver=solver,
        fit_intercept=intercept,
        max_iter=5000,
        n_threads=CORES,
        verbose=False,
        safe=False,
    )
    return Task(
        lambda tol: model(tol=tol).fit(X, y), lambda fitted: Weights(fitted.coef_.T, getattr(fitted, "intercept_", 0.0))
    )


def _rehline(row: Row, X, y) -> Task:
    from rehline import plqERM_Ridge

    model = partial(plqERM_Ridge, loss={"name": "svm"}, C=row.C, max_iter=NO_LIMIT)
    signs = 2.0 * y - 1
    return Task(lambda tol: model(tol=tol).fit(X, signs), lambda fitted: Weights(fitted.coef_))


def adelie_path(X, y: np.ndarray, Cs: np.ndarray) -> Task:
    import adelie

    matrix = (adelie.matrix.sparse if sparse.issparse(X) else adelie.matrix.dense)(by_column(X), n_threads=CORES)
    fit = partial(adelie.grpnet, lmda_path=1 / (Cs * len(y)), early_exit=False, progress_bar=False, n_threads=CORES)
    return Task(
        lambda tol: fit(matrix, adelie.glm.binomial(y.astype(X.dtype)), tol=tol, irls_tol=tol),
        lambda state: Weights(state.betas.toarray(), state.intercepts),
    )


_SMOOTH = ("l2", "softmax")
_THREADS = f"-m {CORES}"
_FREE_INTERCEPT = f"{_THREADS} -B 1 -R"

# Surveyed only when they are named: adelie has no build past Python 3.12, and intelex 2026.2 needs scikit-learn 1.9.
UNAVAILABLE = ("adelie", "intelex lbfgs", "intelex newton-cg")

PEERS = {
    **{
        f"sklearn {solver}": Peer(partial(_logistic, "sklearn", solver), _SMOOTH)
        for solver in ("lbfgs", "newton-cg", "newton-cholesky")
    },
    "sklearn saga": Peer(partial(_logistic, "sklearn", "saga"), (*_SMOOTH, "l1")),
    "sklearn LinearSVC": Peer(_linear_svc, ("hinge", "squared"), intercept=False, float32=False),
    "intelex lbfgs": Peer(partial(_logistic, "intelex", "lbfgs"), _SMOOTH),
    "intelex newton-cg": Peer(partial(_logistic, "intelex", "newton-cg"), _SMOOTH),
    "sklearn": Peer(partial(_svc, "sklearn"), ("rbf",), float32=False),
    "intelex": Peer(partial(_svc, "intelex"), ("rbf",)),
    "liblinear -s 0": Peer(partial(_liblinear, 0, _FREE_INTERCEPT), ("l2",), float32=False),
    "liblinear -s 1": Peer(partial(_liblinear, 1, _THREADS), ("squared",), intercept=False, float32=False),
    "liblinear -s 2": Peer(partial(_liblinear, 2, _FREE_INTERCEPT), ("squared",), float32=False),
    "liblinear -s 3": Peer(partial(_liblinear, 3, _THREADS), ("hinge",), intercept=False, float32=False),
    "liblinear -s 6": Peer(partial(_liblinear, 6, _FREE_INTERCEPT), ("l1",), float32=False),
    "liblinear -s 7": Peer(partial(_liblinear, 7, ""), ("l2",), intercept=False, float32=False),
    "glum": Peer(_glum, ("l2", "l1")),
    "skglm": Peer(_skglm, ("l1",)),
    "celer": Peer(_celer, ("l1",), intercept=False, float32=False),
    **{
        f"cyanure {solver}{suffix}": Peer(partial(_cyanure, solver, intercept), (*_SMOOTH, "l1", "squared"), intercept)
        for solver in ("qning-miso", "catalyst-miso", "miso")
        # Its intercept is free, but slows it and on some rows stalls it, so it may also run without.
        for intercept, suffix in ((True, ""), (False, ", no intercept"))
    },
    "rehline": Peer(_rehline, ("hinge",), intercept=False, float32=False),
    "adelie": Peer(lambda row, X, y: adelie_path(X, y, np.array([row.C])), ("l1",), float32=False),
}
