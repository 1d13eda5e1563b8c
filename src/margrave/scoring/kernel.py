"""Scores of a kernel model."""

from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from margrave.arrays import Features, Floats, Ints
from margrave.matrices.device import is_device_array, to_host
from margrave.problems.kernel.function import Kernel
from margrave.runtime.threads import run_all, single_threaded_blas

if TYPE_CHECKING:
    from margrave.problems.kernel.gram import Gram

# Up to this many multiplications, one product with many zeros beats one for each class.
_FEW_TERMS = 1 << 20
_MANY_VALUES = 1 << 20
# Several times the largest error seen in float32 scores, for each unit of the coefficients' norm.
_ROUGH_ERROR = 5e-7


@dataclass(frozen=True)
class KernelMachine:
    kernel: Kernel
    vectors: Features  # (vectors, features), sorted by class; no features if the kernel is precomputed
    # (outputs, vectors), or, if `pairwise`, LIBSVM's (classes - 1, vectors): for the pair i < j, the vectors of
    # class i use row j - 1 and those of class j use row i.
    coef: Floats
    intercept: Floats  # (outputs,)
    counts: Ints  # the number of vectors in each class
    pairwise: bool
    support: Ints  # each vector's position among the training rows

    def scores(self, X: Features) -> Floats:
        """(rows, outputs), always in float64."""
        if self.kernel.name == "precomputed":
            return np.asarray(to_host(X)[:, self.support] @ self.coef_by_output().T + self.intercept)
        if is_device_array(X):
            return self._scores(self._new_gram(like=X), to_host(X))
        return self._scores(self._gram, X)

    def rough_scores(self, X: Features) -> tuple[Floats, float]:
        """Scores by float32 where that is faster, and a generous bound on how far they are from `scores`."""
        if self.kernel.name == "rbf" and not is_device_array(X) and X.shape[0] * len(self.support) > _MANY_VALUES:
            error = _ROUGH_ERROR * self._gram.cancellation * self._largest_norm
            if error < 0.03:
                return self._scores(self._gram.rough(), X), error
        return self.scores(X), 0.0

    def coef_by_output(self) -> Floats:
        """(outputs, vectors)"""
        coef = np.zeros((len(self.intercept), self.coef.shape[1]))
        for vectors, outputs in self._groups:
            coef[outputs[:, None], vectors] = self.coef[:, vectors]
        return coef

    def _scores(self, gram: "Gram", X: Features) -> Floats:
        def score_block(block: slice) -> Floats:
            against = gram.against(X if len(blocks) == 1 else X[block])
            rows = np.arange(len(against))
            if len(rows) * len(self.intercept) * len(self.support) <= _FEW_TERMS:
                return against.product(rows, np.arange(len(self.support)), self._by_vector)
            scores = np.zeros((len(rows), len(self.intercept)))
            for vectors, outputs in self._groups:
                coef = self.coef[:, vectors].T if len(outputs) > 1 else self.coef[0]
                scores[:, outputs] += against.product(rows, vectors, coef).reshape(len(rows), len(outputs))
            return scores

        blocks = gram.blocks(X.shape[0])
        with single_threaded_blas():
            return np.concatenate(run_all(score_block, blocks)) + self.intercept

    @cached_property
    def _largest_norm(self) -> float:
        squares = np.zeros(len(self.intercept))
        for vectors, outputs in self._groups:
            squares[outputs] += (self.coef[:, vectors] ** 2).sum(axis=1)
        return float(np.sqrt(squares.max()))

    @cached_property
    def _gram(self) -> "Gram":
        return self._new_gram()

    def _new_gram(self, like: Features = None) -> "Gram":
        from margrave.problems.kernel.choice import gram_of

        return gram_of(self.kernel, self.vectors, np.arange(self.vectors.shape[0]), like)

    @cached_property
    def _by_vector(self) -> Floats:
        return self.coef_by_output().T

    @cached_property
    def _groups(self) -> list[tuple[Ints, Ints]]:
        """Sets of vectors, each with the outputs that the rows of its coefficients feed."""
        vectors = np.arange(self.coef.shape[1])
        if not self.pairwise:
            return [(vectors, np.arange(len(self.intercept)))]
        outputs = pair_outputs(len(self.counts))
        return list(zip(np.split(vectors, np.cumsum(self.counts)[:-1]), outputs, strict=True))

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the cached properties."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


@cache
def pair_outputs(n_classes: int) -> Ints:
    """(classes, classes - 1): the outputs in which each class takes part, in order."""
    first, second = np.triu_indices(n_classes, 1)
    outputs = np.empty((n_classes, n_classes - 1), np.intp)
    outputs[first, second - 1] = outputs[second, first] = np.arange(len(first))
    return outputs
