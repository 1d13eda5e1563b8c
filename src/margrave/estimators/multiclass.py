"""Many classes or labels as several two-class problems."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.scoring.scorer import Scheme


@dataclass(frozen=True)
class BinaryProblem:
    rows: Ints | slice  # slice(None) when every row takes part
    signs: Floats  # +1 or -1 for each of those rows


def scheme_of(codes: Ints, n_classes: int, multi_class: Scheme) -> Scheme:
    if codes.ndim == 2:
        return "multilabel"
    return "binary" if n_classes == 2 else multi_class


def problem_count(n_classes: int, scheme: Scheme) -> int:
    return {"binary": 1, "softmax": 1, "ovo": n_classes * (n_classes - 1) // 2}.get(scheme, n_classes)


def binary_problems(codes: Ints, n_classes: int, scheme: Scheme) -> list[BinaryProblem]:
    """One for each column of the scheme's scores."""
    return [binary_problem(codes, n_classes, scheme, column) for column in range(problem_count(n_classes, scheme))]


def binary_problem(codes: Ints, n_classes: int, scheme: Scheme, column: int) -> BinaryProblem:
    if scheme == "ovo":
        first = 0
        while column >= n_classes - 1 - first:
            column, first = column - (n_classes - 1 - first), first + 1
        members = np.flatnonzero(codes == first), np.flatnonzero(codes == first + 1 + column)
        return BinaryProblem(np.concatenate(members), np.repeat([1.0, -1.0], [len(rows) for rows in members]))
    positive = codes[:, column] if scheme == "multilabel" else codes if scheme == "binary" else codes == column
    return BinaryProblem(slice(None), 2.0 * positive - 1.0)
