"""Where a model from LIBSVM must score as LIBSVM does, and not as Margrave would."""

from dataclasses import dataclass, field, fields

import numpy as np
from scipy import sparse

from margrave.arrays import Features, Floats, Ints
from margrave.scoring.kernel import KernelMachine
from margrave.scoring.scorer import Scorer


@dataclass(frozen=True)
class LibsvmMachine(KernelMachine):
    """LIBSVM does not record the number of features: a row may have more or fewer than the vectors do."""

    def scores(self, X: Features) -> Floats:
        width = max(X.shape[1], self.vectors.shape[1])
        parts = {each.name: getattr(self, each.name) for each in fields(self)}
        return KernelMachine(**parts | {"vectors": _widened(self.vectors, width)}).scores(_widened(X, width))


@dataclass(frozen=True)
class LibsvmVotes(Scorer):
    """A tied vote goes to the class that comes first in the file."""

    file_positions: Ints = field(kw_only=True)

    def decisions(self, scores: Floats) -> Floats:
        return np.asarray(np.round(super().decisions(scores)) - self.file_positions / (3 * len(self.classes)))


def _widened(X: Features, width: int) -> Features:
    if X.shape[1] == width:
        return X
    rows = sparse.csr_array(X)
    return sparse.csr_array((rows.data, rows.indices, rows.indptr), shape=(X.shape[0], width))
