"""Many classes or labels as several two-class problems."""

from dataclasses import dataclass
from itertools import combinations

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


def binary_problems(codes: Ints, n_classes: int, scheme: Scheme) -> list[BinaryProblem]:
    """One for each column of the scheme's scores."""
    if scheme == "ovo":
        members = [np.flatnonzero(codes == code) for code in range(n_classes)]
        return [
            BinaryProblem(np.concatenate([first, second]), np.repeat([1.0, -1.0], [len(first), len(second)]))
            for first, second in combinations(members, 2)
        ]
    if scheme == "multilabel":
        positives = list(codes.T)
    else:
        positives = [codes] if scheme == "binary" else [codes == code for code in range(n_classes)]
    return [BinaryProblem(slice(None), 2.0 * positive - 1.0) for positive in positives]
