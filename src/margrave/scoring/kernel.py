"""Scores of a kernel model."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from margrave.arrays import Features, Floats, Ints
from margrave.matrices.device import beside, is_device_array, take_rows, to_host
from margrave.problems.kernel.function import Kernel
from margrave.runtime.threads import run_all, single_threaded_blas
from margrave.scoring.linear import LinearMachine

if TYPE_CHECKING:
    from margrave.problems.kernel.gram import Gram

# Up to this many multiplications, one product with many zeros beats one for each class.
_FEW_TERMS = 1 << 20
_MANY_VALUES = 1 << 20
_USEFUL_ERROR = 0.1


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
        if is_device_array(X) and isinstance(self.vectors, np.ndarray):
            return self._scores(_gram_among(self.kernel, beside(X, self.vectors)), X)
        return self._scores(self._gram, to_host(X))

    def rough_scores(self, X: Features) -> tuple[Floats, float]:
        """Scores by float32 where that is faster, and a generous bound on how far they are from `scores`."""
        large = X.shape[0] * len(self.support) > _MANY_VALUES
        if large and self.kernel.name == "rbf" and not is_device_array(X) and self._rough_error < _USEFUL_ERROR:
            return self._scores(self._gram.rough(), X), self._rough_error
        return self.scores(X), 0.0

    def coef_by_output(self) -> Floats:
        """(outputs, vectors)"""
        coef = np.zeros((len(self.intercept), self.coef.shape[1]))
        for vectors, outputs in self._groups:
            coef[outputs[:, None], vectors] = self.coef[:, vectors]
        return coef

    def collapsed(self) -> LinearMachine:
        """The same model as one weight for each feature, if the kernel is linear."""
        return LinearMachine(np.asarray(self.coef_by_output() @ self.vectors), self.intercept)

    def _scores(self, gram: Gram, X: Features) -> Floats:
        def score_block(block: slice) -> Floats:
            against = gram.against(X if len(blocks) == 1 else take_rows(X, block))
            rows = np.arange(len(against))
            if len(rows) * len(self.intercept) * len(self.support) <= _FEW_TERMS:
                return against.product(rows, np.arange(len(self.support)), self._by_vector)
            terms = ((vectors, outputs, self.coef[:, vectors]) for vectors, outputs in self._groups)
            return summed_terms(against, rows, terms, len(self.intercept))

        blocks = gram.blocks(X.shape[0])
        with single_threaded_blas():
            return np.concatenate(run_all(score_block, blocks)) + self.intercept

    @cached_property
    def _rough_error(self) -> float:
        """Errors in the kernel values add in quadrature. Those of summing them grow with the partial sums."""
        sizes, squares = np.zeros((2, len(self.intercept)))
        for vectors, outputs in self._groups:
            sizes[outputs] += np.abs(self.coef[:, vectors]).sum(axis=1)
            squares[outputs] += (self.coef[:, vectors] ** 2).sum(axis=1)
        return float(np.finfo(np.float32).eps * (4 * self._gram.roundings * np.sqrt(squares) + 32 * sizes).max())

    @cached_property
    def _gram(self) -> Gram:
        return _gram_among(self.kernel, self.vectors)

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


def summed_terms(gram: Gram, rows: Ints, terms: Iterable[tuple[Ints, Ints, Floats]], n_outputs: int) -> Floats:
    """(rows, outputs). A term is some columns, the outputs that they feed, and their coefficients for each of those."""
    sums = np.zeros((n_outputs, len(rows)))
    for columns, outputs, coef in terms:
        sums[outputs] += gram.product(rows, columns, coef.T if len(coef) > 1 else coef[0]).T
    return sums.T


def _gram_among(kernel: Kernel, vectors: Features) -> Gram:
    from margrave.problems.kernel.choice import gram_of  # It imports Numba, which a linear model does without.

    return gram_of(kernel, vectors, np.arange(vectors.shape[0]))


def leads(scores: Floats, decisions: Floats, pairwise: bool) -> Floats:
    """How far every score of a row may move before its winning class could change."""
    if scores.shape[1] == 1:
        return np.abs(scores[:, 0])
    if not pairwise:
        runner_up, best = np.sort(scores, axis=1)[:, -2:].T
        return np.asarray(best - runner_up) / 2
    # A class that wins all its pairs wins the vote, whatever happens in the others.
    winners, n_classes = decisions.argmax(axis=1), decisions.shape[1]
    own = np.take_along_axis(scores, pair_outputs(n_classes)[winners], axis=1)
    return np.where(np.arange(n_classes - 1) >= winners[:, None], own, -own).min(axis=1)


@cache
def pair_outputs(n_classes: int) -> Ints:
    """(classes, classes - 1): the outputs in which each class takes part, in order."""
    first, second = np.triu_indices(n_classes, 1)
    outputs = np.empty((n_classes, n_classes - 1), np.intp)
    outputs[first, second - 1] = outputs[second, first] = np.arange(len(first))
    return outputs
