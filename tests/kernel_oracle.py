"""Kernel SVM answers that owe nothing to Margrave."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist


def kernel_matrix(A, B, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    A, B = (np.asarray(M.toarray() if sp.issparse(M) else M, dtype=np.float64) for M in (A, B))
    if kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if kernel == "linear":
        return A @ B.T
    inner = gamma * (A @ B.T) + coef0
    return np.tanh(inner) if kernel == "sigmoid" else inner**degree


def model_kernel(model, A, B):
    return kernel_matrix(A, B, model.kernel, model.gamma_, model.degree, model.coef0)


def objectives(model, X, y, weights=1.0):
    """A two-class model's primal and dual objectives, from its public attributes."""
    K, coef = model_kernel(model, X, model.support_vectors_), model.dual_coef_[0]
    signs, scores = np.where(y == model.classes_[1], 1.0, -1.0), K @ coef
    half_norm = coef @ scores[model.support_] / 2
    hinge = np.sum(weights * np.maximum(0, 1 - signs * (scores + model.intercept_[0])))
    return half_norm + (model.C * hinge if hinge else 0), np.abs(coef).sum() - half_norm


def optimum(K, signs, penalties):
    """The primal optimum, by Clarabel, in the feature space of a square root of K."""
    values, vectors = np.linalg.eigh(K)
    kept = values > 1e-15 * values.max()
    features = vectors[:, kept] * np.sqrt(values[kept])
    w, b = cp.Variable(features.shape[1]), cp.Variable()
    loss = penalties @ cp.pos(1 - cp.multiply(signs, features @ w + b))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss))
    problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-10, tol_feas=1e-10)
    return problem.value


def rings(rows, features=2, noise=0.3, seed=0):
    """One class inside the other, with some overlap."""
    random = np.random.RandomState(seed)
    X = random.randn(rows, features)
    return X, ((X[:, :2] ** 2).sum(axis=1) + noise * random.randn(rows) > 1.4).astype(int)


def blobs(rows, classes=4, features=3, seed=0):
    random = np.random.RandomState(seed)
    y = random.permutation(rows) % classes
    return random.randn(rows, features) + 1.5 * random.randn(classes, features)[y], y
