"""Writes a small model file of each kind, with its scores: `python -m tests.formats.saved_models`.

Run it when a format is introduced or a kind is added. It leaves existing files alone, for they stand for the files
that users have saved.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.model_selection import StratifiedKFold

import margrave
from margrave.formats.model_file import FORMAT

FOLDER = Path(__file__).with_name("saved")

_random = np.random.RandomState(0)
X = _random.randn(90, 3).round(2)
TWO = np.where(X[:, 0] + _random.randn(90) > 0, "yes", "no")
THREE = (X + _random.randn(90, 3)).argmax(axis=1)
TABLE = pl.DataFrame(
    {
        "amount": [*[None] * 6, 1e6, *(100 * X[7:, 0]).round()],
        "rate": X[:, 1],
        "region": np.array(["north", "South", "东"])[THREE],
        "opened": (np.datetime64("2020-01-01") + _random.randint(0, 900, 90)).astype(str),
    }
)
NOTES = pl.DataFrame({"note": [f"{'paid on time' if x < 0 else '逾期 again'} {k % 7}" for k, x in enumerate(X[:, 0])]})

MORE_COLUMNS = pl.DataFrame(
    {
        "balance": np.where(THREE == 0, -9999, (50 * X[:, 2]).round() + 200),
        "called": [f"{8 + 3 * k}:{row % 60:02}" for row, k in enumerate(THREE)],
        "member": np.where(X[:, 1] > 0, "Yes", "No"),
        "topics": [";".join(np.array(list("abc"))[row > 0]) for row in X],
        "position": X[:, :2],
    }
)


def _table(**options):
    return margrave.TableClassifier(**{"C": 1.0, "folds": 3} | options)


# An unfitted model, and what it is fitted on.
KINDS = {
    "logistic": lambda: (margrave.LogisticRegression(C=np.inf, class_weight={"yes": 2}), X, TWO.astype(object)),
    "multi-label": lambda: (margrave.LogisticRegression(l1_ratio=0.5), X, (X + X[::-1] > 0).astype(int)),
    "softmax-cv": lambda: (margrave.LogisticRegressionCV(Cs=[0.1, 1], cv=StratifiedKFold(3)), X, THREE),
    "linear-svc": lambda: (margrave.LinearSVC(probability=True, multi_class="ovo"), pl.DataFrame(X), THREE),
    "linear-svc-cv": lambda: (margrave.LinearSVCCV(Cs=[0.1, 1], cv=3), X, TWO),
    "svc": lambda: (margrave.SVC(probability=True), X, THREE),
    "svc-linear": lambda: (margrave.SVC(kernel="linear"), X, TWO == "yes"),
    "svc-sparse": lambda: (margrave.SVC(kernel="poly", multi_class="ovr"), sparse.csr_array(X), THREE),
    "svc-precomputed": lambda: (margrave.SVC(kernel="precomputed"), X @ X.T, TWO),
    "svc-cv": lambda: (margrave.SVCCV(Cs=[1, 10], gammas=[0.1], cv=3), X, TWO),
    "table": lambda: (_table(C=np.inf, recall=0.8, degree=2), TABLE, TWO),
    "table-scorecard": lambda: (_table(scorecard=True), TABLE, TWO),
    "table-text": lambda: (_table(model="linear-svm", kinds={"note": "text"}), NOTES, TWO),
    "table-svm": lambda: (_table(model="svm", gamma=0.2), TABLE.drop("region"), THREE),
    "table-sparse": lambda: (_table(), sparse.csr_array(X), TWO),
    "table-more-kinds": lambda: (_table(kinds={"topics": "tags"}), MORE_COLUMNS, TWO),
    "table-hashed": lambda: (_table(recipe=FOLDER / "hashed.toml"), TABLE, TWO),
}


def scores_of(model, inputs):
    """Of the first few rows."""
    methods = [name for name in ("predict", "decision_function", "predict_proba") if hasattr(model, name)]
    return {name: getattr(model, name)(inputs[:8]).tolist() for name in methods}


def main():
    folder = FOLDER / f"format-{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for kind, build in KINDS.items():
        path = folder / f"{kind}.margrave"
        if not path.exists():
            model, inputs, y = build()
            margrave.save(model.fit(inputs, y), path)
            path.with_suffix(".json").write_text(json.dumps(scores_of(model, inputs)) + "\n")


if __name__ == "__main__":
    main()
