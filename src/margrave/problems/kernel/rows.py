"""Training rows with repeats merged, in an order that depends only on what they hold.

A row given k times then poses the very problem of one row with weight k, however the rows were shuffled.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from margrave.arrays import Features, Floats, Ints
from margrave.problems.kernel.tiles import csr_arrays, read_only
from margrave.runtime.jit import inline, kernel
from margrave.runtime.threads import row_ranges, run_all

_BLOCK_ENTRIES = 1 << 18
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class DistinctRows:
    first: Ints  # a row for each point
    point_of: Ints  # each row's point
    # Each point's mean entry, and the squared deviations of its entries from that mean.
    means: Floats
    deviations: Floats

    @classmethod
    def unmerged(cls, n_rows: int) -> DistinctRows:
        """For rows whose contents are unknown."""
        order = np.random.default_rng(0).permutation(n_rows)
        return cls(order, np.argsort(order), np.zeros(n_rows), np.zeros(n_rows))

    def totals(self, weights: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """The weight that those rows give to each point."""
        return np.bincount(self.point_of[rows], weights[rows], len(self.first))

    def variance(self, weights: Floats, n_features: int) -> float:
        """Of all entries of X, with these weights on the rows."""
        shares = self.totals(weights)
        shares /= shares.sum()
        with np.errstate(over="ignore", invalid="ignore"):
            spread = self.means - self.means[0]
            return float(shares @ (self.deviations / n_features + (spread - shares @ spread) ** 2))

    def shared_out(self, coef: Floats, C: float, weights: Floats) -> tuple[Ints, Floats]:
        """The rows that support a model, and their columns of `coef`. Each repeat is filled before the next."""
        used = np.asarray(coef.any(axis=0))
        if len(self.first) == len(self.point_of):
            return self.first[used], coef[:, used]
        rows = np.flatnonzero(used[self.point_of])
        left = np.abs(coef.T, order="C")
        # At its bound, a point fills every repeat, whatever the rounding of their sum.
        left[left >= C * self.totals(weights)[:, None]] = np.inf
        shares = np.empty((len(rows), len(coef)))
        _share(left, self.point_of[rows], C * weights[rows], shares)
        used = np.asarray(shares.any(axis=1))
        return rows[used], np.copysign(shares[used].T, coef[:, self.point_of[rows[used]]]) + 0.0


def distinct_rows(X: Features, codes: Ints) -> DistinctRows:
    """Rows are told apart by a 64-bit hash of their class and entries, whose order is as good as a shuffle."""
    keys, means, deviations = codes.astype(np.uint64), np.empty(len(codes)), np.empty(len(codes))
    if sp.issparse(X):
        _summarise_sparse(*csr_arrays(X), X.shape[1], keys, means, deviations)
    else:
        run_all(
            lambda rows: _summarise_dense(read_only(X[rows]), keys[rows], means[rows], deviations[rows]),
            row_ranges(len(X), _BLOCK_ENTRIES // X.shape[1]),
        )
    order = np.argsort(keys)
    keys = keys[order]
    is_new = np.concatenate([[True], keys[1:] != keys[:-1]])
    point_of = np.empty(len(order), np.intp)
    point_of[order] = np.cumsum(is_new) - 1
    first = order[is_new]
    return DistinctRows(first, point_of, means[first], deviations[first])


@kernel
def _share(left: Floats, points: Ints, penalties: Floats, shares: Floats) -> None:
    for row in range(len(points)):
        for line in range(left.shape[1]):
            shares[row, line] = min(left[points[row], line], penalties[row])
            left[points[row], line] -= shares[row, line]


@inline
def _mixed(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(32))) * _ODD
    word = (word ^ (word >> np.uint64(29))) * _ODD
    return word ^ (word >> np.uint64(32))


@inline
def _entry_hash(feature: int, value: float) -> np.uint64:
    """Zeros add nothing to a row's sum of these, so it is the same in any storage."""
    word = _mixed(np.float64(value).view(np.uint64) + np.uint64(feature) * _ODD)
    return word if value != 0 else np.uint64(0)


@kernel
def _summarise_dense(X: Floats, keys: Ints, means: Floats, deviations: Floats) -> None:
    for row in range(len(X)):
        key, total, squares = keys[row], 0.0, 0.0
        for feature in range(X.shape[1]):
            key += _entry_hash(feature, X[row, feature])
            total += X[row, feature]
        mean = total / X.shape[1]
        for feature in range(X.shape[1]):
            squares += (X[row, feature] - mean) * (X[row, feature] - mean)
        keys[row], means[row], deviations[row] = _mixed(key), mean, squares


@kernel
def _summarise_sparse(
    starts: Ints, features: Ints, values: Floats, n_features: int, keys: Ints, means: Floats, deviations: Floats
) -> None:
    for row in range(len(keys)):
        key, total = keys[row], 0.0
        for entry in range(starts[row], starts[row + 1]):
            key += _entry_hash(features[entry], values[entry])
            total += values[entry]
        mean = total / n_features
        squares = (n_features - starts[row + 1] + starts[row]) * mean * mean
        for entry in range(starts[row], starts[row + 1]):
            squares += (values[entry] - mean) * (values[entry] - mean)
        keys[row], means[row], deviations[row] = _mixed(key), mean, squares
