from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from margrave import SVC, InputError
from margrave.formats.export import export
from margrave.tables.terms.encoder import SparseEncoder
from tests.formats.support import (
    LINEAR_MODELS,
    assert_same_columns,
    cased_levels,
    later_loans,
    loan_encoder,
    loans,
    random_model,
    respelled_levels,
    run_onnx,
)
from tests.tables.support import encoder_of


@pytest.mark.parametrize("kind", LINEAR_MODELS)
def test_linear_models(kind):
    model, frame = LINEAR_MODELS[kind](), later_loans()
    assert_same_columns(run_onnx(model, frame), model.predict(frame))


@pytest.mark.parametrize(
    ("kernel", "classes", "scheme", "probabilities"),
    [
        (("rbf", 0.1), ["no", "yes"], "binary", "platt"),
        (("rbf", 0.1), list("abcde"), "ovo", "platt"),
        (("rbf", 0.1), [1, 2, 3, 4], "ovo", None),
        (("poly", 0.1, 3, 1.0), [1, 2, 3], "ovr", "platt"),
        (("sigmoid", 0.1, 3, -0.5), [0, 1], "binary", None),
        (("linear",), [1, 2, 3], "ovo", None),
    ],
)
def test_kernel_models(kernel, classes, scheme, probabilities):
    encoder, frame = loan_encoder(), later_loans().filter(pl.col("score").abs().fill_null(0) < 1e5)
    model = random_model(encoder, classes, scheme, probabilities, kernel, encoder.encode(loans(40)))
    assert_same_columns(run_onnx(model, frame), model.predict(frame))


def test_a_class_of_no_weight_takes_no_part():
    X, y = np.random.default_rng(0).normal(size=(120, 2)), np.arange(120) % 4
    model = SVC(probability=True, class_weight={1: 0}).fit(X + y[:, None], y)
    found = run_onnx(model, X)
    np.testing.assert_allclose(np.column_stack([found[f"p_{k}"] for k in range(4)]), model.predict_proba(X), atol=1e-12)


def test_every_spelling_of_a_level():
    model, frame = respelled_levels()
    assert_same_columns(run_onnx(model, frame), model.predict(frame))


def test_levels_that_differ_only_in_case():
    model, frame = cased_levels()
    assert_same_columns(run_onnx(model, frame), model.predict(frame))


def test_sparse_features_are_one_input():
    X = sparse.random_array((50, 30), density=0.2, rng=0, format="csr")
    model = random_model(SparseEncoder(np.linspace(1, 3, 30)), [-1, 1], "binary", None, ("rbf", 0.5), X[:20])
    assert_same_columns(run_onnx(model, X.toarray()), model.predict(X))


def test_a_fitted_estimator_far_from_the_origin():
    Z = np.random.default_rng(0).normal(size=(200, 2))
    X, y = Z + 1.7e9, (Z**2).sum(axis=1) > 1.4
    model = SVC(gamma=0.5).fit(X, y)
    assert_same_columns(
        run_onnx(model, X), pl.DataFrame({"prediction": model.predict(X), "score": model.decision_function(X)})
    )


def test_the_calendar_of_every_day_in_three_centuries():
    frame = pl.date_range(date(1880, 1, 1), date(2120, 1, 1), eager=True).to_frame("day")
    model = random_model(encoder_of(frame), [0, 1], "binary")
    assert sum(each.name.startswith("day in ") for each in model.encoder.features) == 12
    assert_same_columns(run_onnx(model, frame), model.predict(frame))


@pytest.mark.parametrize("rows", [0, 1])
def test_the_smallest_batches(rows):
    model, frame = LINEAR_MODELS["softmax"](), later_loans().head(rows)
    assert_same_columns(run_onnx(model, frame), model.predict(frame))


def test_a_table_of_categories_alone():
    frame = loans(100).select(pl.col(pl.String))
    encoder = encoder_of(frame, kinds={"branch": "category"})
    model = random_model(encoder, [0, 1], "binary", None, ("rbf", 0.5), encoder.encode(frame[:9]))
    assert_same_columns(run_onnx(model, frame), model.predict(frame))


def test_what_a_graph_cannot_express_is_refused():
    def kernel_model(kernel, vectors):
        return random_model(SparseEncoder(np.ones(vectors.shape[1])), [0, 1], "binary", None, kernel, vectors)

    many = encoder_of(pl.DataFrame({"site": [f"s{k}" for k in range(6000)] * 5}), kinds={"site": "category"})
    reasons = {
        "precomputed": kernel_model(["precomputed"], np.eye(2)),
        "2 GiB": kernel_model(["rbf"], sparse.eye_array(3000, 100_000, format="csr")),
        "lose their digits": kernel_model(["rbf"], 1e6 * np.eye(4)),
        "6,000 levels": replace(LINEAR_MODELS["logistic"](), encoder=many),
    }
    for reason, model in reasons.items():
        with pytest.raises(InputError, match=f"^Cannot export this model to ONNX: .*{reason}"):
            export(model, "onnx")
