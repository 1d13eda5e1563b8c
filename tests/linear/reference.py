"""Objectives and optima worked out without Margrave."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logsumexp

V = np.array([1, -1, 1.5])


def drawn(seed, n, coef):
    """Standard normal columns, and labels drawn from the logistic model with those coefficients."""
    r = np.random.RandomState(seed)
    Z = r.randn(n, len(coef))
    return Z, r.rand(n) < expit(Z @ coef)


def objective(model, X, y, weights=None):
    loss, C = getattr(model, "loss", "logistic"), model.C
    ratio = 1.0 if model.penalty == "l1" else getattr(model, "l1_ratio", 0.0)
    scores = X @ model.coef_.T + model.intercept_
    codes = np.searchsorted(model.classes_, y)
    if loss == "logistic" and scores.shape[1] > 1:
        losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), codes]
    else:
        margins = (2 * codes - 1) * scores[:, 0]
        losses = (
            np.logaddexp(0, -margins) if loss == "logistic" else np.maximum(0, 1 - margins) ** (1 + (loss != "hinge"))
        )
    total = losses.sum() if weights is None else weights @ losses
    if np.isinf(C):
        return total
    return C * total + (1 - ratio) / 2 * (model.coef_**2).sum() + ratio * np.abs(model.coef_).sum()


def solved_by_cvxpy(model, X, y, weights):
    """A copy of the fitted model that holds Clarabel's coefficients, found on standardised columns."""
    import copy

    X = X.toarray() if sp.issparse(X) else X
    centre = X.mean(axis=0) * model.fit_intercept
    scale = np.maximum(np.abs(X - centre).max(axis=0), 0.1)
    codes, outputs = np.searchsorted(model.classes_, y), len(model.coef_)
    scaled, intercept = cp.Variable((X.shape[1], outputs)), cp.Variable((1, outputs))
    scores = ((X - centre) / scale) @ scaled + np.full((len(y), 1), float(model.fit_intercept)) @ intercept
    loss = getattr(model, "loss", "logistic")
    if outputs > 1:
        losses = cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(np.eye(outputs)[codes], scores), axis=1)
    else:
        margins = cp.multiply(2 * codes - 1, scores[:, 0])
        losses = cp.logistic(-margins) if loss == "logistic" else cp.pos(1 - margins) ** (1 + (loss != "hinge"))
    coef = cp.multiply(1 / scale[:, None], scaled)
    ratio = 1.0 if model.penalty == "l1" else getattr(model, "l1_ratio", 0.0)
    penalty = (1 - ratio) / 2 * cp.sum_squares(coef) + ratio * cp.sum(cp.abs(coef))
    total = weights @ losses if np.isinf(model.C) else model.C * (weights @ losses) + penalty
    problem = cp.Problem(cp.Minimize(total))
    try:
        problem.solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    except cp.SolverError:
        cp.Problem(cp.Minimize(total)).solve(cp.CLARABEL)
    rival = copy.deepcopy(model)
    rival.coef_ = coef.value.T
    rival.intercept_ = (intercept.value[0] - centre @ coef.value) * model.fit_intercept
    return rival
