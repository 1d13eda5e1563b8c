"""Seeded problems with offsets, counts, penalty factors and bounds, and their optima by CVXPY."""

from dataclasses import dataclass

import cvxpy as cp
import dask.array as da
import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from margrave import LinearSVC, LogisticRegression

MODELS = {
    "l2": LogisticRegression(C=0.7),
    "l1": LogisticRegression(C=0.3, l1_ratio=1),
    "elastic": LogisticRegression(C=2, l1_ratio=0.4),
    "none": LogisticRegression(C=np.inf),
    "squared": LinearSVC(C=0.5),
    "squared-l1": LinearSVC(C=0.2, penalty="l1"),
    "hinge": LinearSVC(C=0.5, loss="hinge"),
}


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    per_row: dict  # for `fit`
    parameters: dict  # for the estimator

    def stored(self, storage):
        if storage == "dask":
            return da.from_array(self.X, chunks=(len(self.X) // 3 + 1, -1))
        return sp.csr_array(self.X) if storage == "sparse" else self.X


def drawn_case(seed, uses, n=90, p=6, classes=2, density=0.7):
    """`uses` names what the case has, of offset, trials, penalty_factor and bounds."""
    r = np.random.default_rng(seed)
    X = (r.normal(size=(n, p)) + r.normal(size=p)) * (r.random((n, p)) < density)
    scores = X @ r.normal(size=(p, classes)) / np.sqrt(2 * p * density)
    scores -= scores.mean(axis=0)
    X *= np.exp(r.normal(size=p))
    per_row, parameters = {"sample_weight": r.uniform(0.3, 2, n) * (r.random(n) < 0.95)}, {}
    if "offset" in uses:
        offset = r.normal(size=(n, classes)) * 0.7
        scores += offset
        offset += 2 * r.normal(size=classes)
        per_row["offset"] = offset if classes > 2 else offset[:, 1] - offset[:, 0]
    y = (scores + r.gumbel(size=scores.shape)).argmax(axis=1)
    if "trials" in uses:
        per_row["trials"] = r.integers(0, 9, n)
        y = r.binomial(per_row["trials"], softmax(scores, axis=1)[:, 1])
    if "penalty_factor" in uses or "free" in uses:
        parameters["penalty_factor"] = np.exp(r.normal(size=p))
        parameters["penalty_factor"][r.choice(p, 2 * ("free" in uses), replace=False)] = 0
    if "bounds" in uses:
        kinds = [(0, np.inf), (-np.inf, 0), (-np.inf, np.inf), (-0.1, 0.07), (0.03, 0.9), (-np.inf, -0.01), (0.1, 0.1)]
        parameters["bounds"] = tuple(r.choice(kinds, p, p=[0.35, 0.2, 0.15, 0.15, 0.05, 0.05, 0.05]).T)
    return Case(X, y, per_row, parameters)


def objective_and_optimum(model, case, optimum=None):
    """The objective at the model's coefficients, and at Clarabel's, which is no lower than the `optimum`."""
    X, y, outputs, n = case.X, case.y, len(model.coef_), len(case.y)
    coef, intercept = cp.Variable((X.shape[1], outputs)), cp.Variable((1, outputs))
    scores = X @ coef + np.full((n, 1), float(model.fit_intercept)) @ intercept
    scores += np.reshape(case.per_row.get("offset", np.zeros((n, outputs))), (n, outputs))
    weights, loss = case.per_row["sample_weight"][:, None], getattr(model, "loss", "logistic")
    hits = y[:, None] if outputs == 1 else np.eye(outputs)[y]
    misses = np.reshape(case.per_row.get("trials", 1), (-1, 1)) - hits
    if outputs > 1 and model.multi_class == "auto":
        total = weights[:, 0] @ cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(weights * hits, scores))
    else:
        of = {"logistic": cp.logistic, "hinge": lambda z: cp.pos(1 + z), "squared_hinge": lambda z: cp.pos(1 + z) ** 2}
        total = cp.sum(cp.multiply(weights * hits, of[loss](-scores)) + cp.multiply(weights * misses, of[loss](scores)))
    if np.isfinite(model.C):
        ratio = 1.0 if model.penalty == "l1" else getattr(model, "l1_ratio", 0.0)
        factors = case.parameters.get("penalty_factor", np.ones(X.shape[1]))
        total = model.C * total + cp.sum(factors @ ((1 - ratio) / 2 * coef**2 + ratio * cp.abs(coef)))
    low, high = (np.full(coef.shape[::-1], side).T for side in case.parameters.get("bounds", (-np.inf, np.inf)))
    limits = [
        sign * coef[np.isfinite(side)] <= sign * side[np.isfinite(side)]
        for sign, side in ((-1, low), (1, high))
        if np.isfinite(side).any()
    ]
    if optimum is None:
        cp.Problem(cp.Minimize(total), limits).solve(cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND)
        coef.value = np.clip(coef.value, low, high)
        optimum = total.value
    assert np.array_equal(np.clip(model.coef_.T, low, high), model.coef_.T)
    coef.value, intercept.value = model.coef_.T, model.intercept_[None]
    return total.value, optimum


def assert_true_certificate(model, objective, optimum):
    certificate = model.certificate_
    assert abs(certificate.objective - objective) <= 1e-9 * objective
    assert objective * (1 - certificate.gap) <= optimum * (1 + 1e-12)
