"""Every loss, penalty and storage on the general problem, against CVXPY. No gap may be below the truth."""

import warnings
from itertools import product

import dask
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from tests.linear.general import MODELS, assert_true_certificate, drawn_case, objective_and_optimum

USES = [
    ["offset", "trials"],
    ["offset", "penalty_factor"],
    ["free", "trials"],
    ["bounds"],
    ["offset", "trials", "free", "bounds"],
]
WIDE = {"n": 70, "p": 210, "density": 0.15}


def _check(name, case, storages, **parameters):
    model, optimum = clone(MODELS[name]).set_params(**case.parameters, **parameters), None
    for storage in storages:
        with dask.config.set(scheduler="sync"):
            assert (
                model.set_params(max_iter=None).fit(case.stored(storage), case.y, **case.per_row).certificate_.converged
            )
            objective, optimum = objective_and_optimum(model, case, optimum)
            assert_true_certificate(model, objective, optimum)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                rough = clone(model).set_params(tol=0.03, max_iter=6).fit(case.stored(storage), case.y, **case.per_row)
        assert rough.certificate_.objective * (1 - rough.certificate_.gap) <= optimum * (1 + 1e-12)


def _possible(name, uses, classes):
    counts = classes == 2 and not name.startswith(("squared", "hinge"))
    return [use for use in uses if (use != "trials" or counts) and (use != "bounds" or name != "hinge")]


@pytest.mark.parametrize(("seed", "setting"), list(enumerate(product(MODELS, USES))), ids=str)
def test_small_problems(seed, setting):
    (name, uses), classes = setting, 2 + seed // 2 % 2
    case = drawn_case(seed, _possible(name, uses, classes), classes=classes)
    options = {"multi_class": "ovr"} if seed % 3 == 0 else {}
    _check(name, case, ["dense", "sparse", "dask"], fit_intercept=seed % 7 > 0, **options)


@pytest.mark.parametrize(
    ("name", "uses", "classes"),
    [
        ("l2", ["offset", "trials", "penalty_factor"], 2),
        ("l2", ["offset", "penalty_factor"], 3),
        ("l2", ["free", "trials"], 2),
        ("l2", ["bounds"], 2),
        ("l2", ["bounds", "offset", "penalty_factor"], 3),
        ("l1", ["bounds", "free"], 2),
        ("elastic", ["offset", "free"], 2),
        ("squared", ["offset", "free"], 2),
        ("hinge", ["offset", "free"], 2),
    ],
)
def test_wide_problems(name, uses, classes):
    _check(name, drawn_case(1, uses, classes=classes, **WIDE), ["dense", "sparse"])


@pytest.mark.parametrize(
    ("name", "uses"), [("l2", ["offset", "trials", "free"]), ("none", ["bounds"]), ("hinge", ["offset", "free"])]
)
def test_tall_problems_whose_proofs_use_a_sample(name, uses):
    """Copies of a few rows have the optimum of those rows with larger weights."""
    case, copies = drawn_case(2, uses), 300
    per_row = {key: np.repeat(values, copies) for key, values in case.per_row.items()}
    per_row["sample_weight"] /= copies
    model = clone(MODELS[name]).set_params(**case.parameters)
    model.fit(np.repeat(case.X, copies, axis=0), np.repeat(case.y, copies), **per_row)
    assert model.certificate_.converged
    assert_true_certificate(model, *objective_and_optimum(model, case))
