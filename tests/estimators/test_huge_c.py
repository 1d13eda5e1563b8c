"""Claims about a linear SVM hold in exact arithmetic, even where C multiplies every rounding error."""

from fractions import Fraction

import numpy as np
import pytest

from margrave import SVC, LinearSVC

C = 1e11
exact = np.vectorize(Fraction, otypes=[object])


def table(rows, noise):
    r = np.random.default_rng(rows)
    X = r.normal(size=(rows, 3))
    return X, X[:, 0] + noise * r.normal(size=rows) > 0


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("rows", [40, 700, 2500])
def test_the_dual_coefficients_are_feasible_and_give_the_model(rows, noise):
    X, y = table(rows, noise)
    model = SVC(kernel="linear", C=C).fit(X, y)
    dual = model.dual_coef_[0]
    assert abs(exact(dual).sum()) <= 1e-14 * np.abs(dual).sum()
    assert np.abs(dual).max() <= C
    allowed = 1e-14 * np.abs(dual).sum() + 1e-9
    assert np.abs(exact(dual) @ exact(model.support_vectors_) - exact(model.coef_[0])).max() <= allowed


@pytest.mark.parametrize("model", [SVC(kernel="linear", C=C), LinearSVC(loss="hinge", C=C)])
@pytest.mark.parametrize("offset", [1e4, 1e7])
@pytest.mark.parametrize(("rows", "noise"), [(200, 0), (600, 0), (600, 1), (2000, 0)])
def test_the_gap_covers_the_rounding_of_the_intercept(model, offset, rows, noise):
    X, y = table(rows, noise)
    certificate = model.fit(X + offset, y).certificate_
    w, b = exact(model.coef_[0]), Fraction(model.intercept_[0])
    slack = np.maximum(0, 1 - np.where(y, 1, -1) * (exact(X + offset) @ w + b))
    objective = float(w @ w / 2 + int(C) * slack.sum())
    assert certificate.converged
    assert objective == pytest.approx(certificate.objective, rel=1e-13)


@pytest.mark.parametrize("rows", [200, 600, 2000])
def test_a_hard_margin_is_clear_of_offset_rows(rows):
    X, y = table(rows, 0)
    model = LinearSVC(loss="hinge", C=np.inf).fit(X + 1e7, y)
    scores = exact(X + 1e7) @ exact(model.coef_[0]) + Fraction(model.intercept_[0])
    assert (np.where(y, 1, -1) * scores).min() >= 1
