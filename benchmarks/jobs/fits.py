"""Single fits and predictions that the main table leaves out."""

import lzma
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn import linear_model, svm
from sklearn.datasets import load_svmlight_file

import margrave
from benchmarks import data
from benchmarks.jobs.contest import OURS, contest
from benchmarks.peers import KERNEL_CACHE_MB, peer_class
from benchmarks.race import Task
from benchmarks.results import Result

ESTIMATORS = {"LogisticRegression": linear_model, "LinearSVC": svm, "SVC": svm}

_SVC_KINDS = {
    "sparse text": ("news-binary", 4000, {}),
    "probabilities": ("a9a-dense", 6000, {"probability": True}),
    "polynomial kernel": ("fashion-20k-binary", 8000, {"kernel": "poly", "coef0": 1.0}),
}
_MOST_DISAGREEMENT = 0.02
_REPEATS = 20


def svc_kinds() -> Iterator[Result]:
    for kind, (name, rows, options) in _SVC_KINDS.items():
        contestants = {who: partial(_svc_fit, who, name, rows, options) for who in (OURS, "sklearn", "intelex")}
        title = f"SVC, {kind}, {rows:,} rows of {name}"
        yield contest(title, contestants, 2, _disagreement, _MOST_DISAGREEMENT)


def svc_predict() -> Iterator[Result]:
    for name in ("a9a-dense", "fashion-20k"):
        contestants = {who: partial(_svc_predict, who, name) for who in (OURS, "intelex")}
        yield contest(f"SVC.predict, 10,000 rows of {name}", contestants, 2, _disagreement, _MOST_DISAGREEMENT)


def _svc(who: str, name: str, options: dict):
    X, y = data.load(name)
    if who == OURS:
        return margrave.SVC(**options), X, y
    model = peer_class(who, "SVC")(cache_size=KERNEL_CACHE_MB, **options)
    return model, X.astype(np.float32) if who == "intelex" else X, y


def _svc_fit(who: str, name: str, rows: int, options: dict) -> Task:
    model, X, y = _svc(who, name, options)
    return Task(partial(model.fit, X[:rows], y[:rows]), lambda fitted: fitted.predict(X[-500:]))


def _svc_predict(who: str, name: str) -> Task:
    model, X, y = _svc(who, name, {})
    return Task(partial(model.fit(X[:6000], y[:6000]).predict, X[-10_000:]), np.asarray)


def _disagreement(labels: np.ndarray, everyone: list[np.ndarray]) -> float:
    """The share of new rows that get another label than ours."""
    return float((labels != everyone[0]).mean())


def small() -> Iterator[Result]:
    for estimator in ESTIMATORS:
        for title, rows in {"fit of 100 rows": 100, "fit of 1,000 rows": 1000, "prediction of one row": 1}.items():
            contestants = {who: partial(_small, who, estimator, rows) for who in (OURS, "sklearn")}
            result = contest(f"{estimator}, {title}", contestants, 1)
            yield replace(result, ours=1000 * result.ours / _REPEATS, theirs=1000 * result.theirs / _REPEATS, unit="ms")


def _small(who: str, estimator: str, rows: int) -> Task:
    X, y = data.generated(1000, 20)
    model = getattr(margrave if who == OURS else ESTIMATORS[estimator], estimator)().fit(X, y)
    call = partial(model.predict, X[:1]) if rows == 1 else partial(model.fit, X[:rows], y[:rows])
    return Task(lambda: [call() for _ in range(_REPEATS)])


def inference() -> Iterator[Result]:
    for rows, columns in ((100_000, 10), (500_000, 40)):
        contestants = {who: partial(_inference, who, rows, columns) for who in (OURS, "statsmodels")}
        yield contest(f"Fit and standard errors, {rows:,} x {columns}", contestants, 3, _difference)


def _inference(who: str, rows: int, columns: int) -> Task:
    X, y = data.generated(rows, columns)
    if who == OURS:
        return Task(
            lambda: margrave.summarize(margrave.LogisticRegression(C=np.inf).fit(X, y), X, y),
            lambda summary: summary.table.select("coef", "std_error").to_numpy(),
        )
    from statsmodels.api import Logit, add_constant

    design = add_constant(X)

    def fit() -> np.ndarray:
        result = Logit(y, design).fit(disp=False)
        return np.column_stack([result.params, result.bse])

    return Task(fit, np.asarray)


def _difference(figures: np.ndarray, everyone: list[np.ndarray]) -> float:
    return float(np.abs(figures - everyone[-1]).max())


def read_libsvm() -> Iterator[Result]:
    with TemporaryDirectory() as folder:
        for name in ("news20", "skin"):
            path = Path(folder, name)
            path.write_bytes(lzma.decompress(data.public_file(f"{name}.svm.xz").read_bytes()))
            contestants = {who: partial(_read_libsvm, who, str(path)) for who in (OURS, "load_svmlight_file")}
            yield contest(f"Reading LIBSVM text, {name}", contestants, 5, _difference)


def _read_libsvm(who: str, path: str) -> Task:
    from margrave.tables.libsvm_text import read_libsvm

    read = read_libsvm if who == OURS else load_svmlight_file
    return Task(partial(read, path), lambda table: table[0].T @ table[1])
