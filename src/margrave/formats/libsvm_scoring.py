"""Where a model from LIBSVM must score as LIBSVM does, and not as Margrave would."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Features, Floats, Ints
from margrave.scoring.kernel import KernelMachine
from margrave.scoring.scorer import Scorer
from margrave.tables.columns.encoder import Encoded, SparseEncoder, checked_csr
from margrave.tables.model import TableModel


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


@dataclass(frozen=True)
class _AnyWidth(SparseEncoder):
    """Keeps the features that no vector has, since they add to a row's distance from every vector."""

    def encode(self, X: Any, dtype: Any = np.float64) -> Encoded:
        return Encoded(checked_csr(X).astype(dtype, copy=False), {})


def libsvm_table_model(scorer: Scorer) -> TableModel:
    assert isinstance(scorer.machine, LibsvmMachine)
    return TableModel(_AnyWidth(np.broadcast_to(1.0, scorer.machine.vectors.shape[1])), scorer, "svm", ("target",))


def _widened(X: Features, width: int) -> Features:
    if X.shape[1] == width:
        return X
    rows = sparse.csr_array(X)
    return sparse.csr_array((rows.data, rows.indices, rows.indptr), shape=(X.shape[0], width))
