"""One value per class from one value per pair of classes."""

import numpy as np

from margrave.arrays import Floats
from margrave.runtime.threads import row_ranges

_SYSTEM_ENTRIES = 1 << 20


def votes(scores: Floats, n_classes: int) -> Floats:
    """Pairs won by each class, plus less than a third of a vote for its total score, which breaks ties."""
    side = np.zeros((scores.shape[1], n_classes))
    first, second = np.triu_indices(n_classes, 1)
    side[np.arange(len(side)), first] = 1
    side[np.arange(len(side)), second] = -1
    # Class k comes second in k pairs, and wins each of those unless its score is positive.
    wins = (scores >= 0) @ side + np.arange(n_classes)
    total = scores @ side
    return np.asarray(wins + total / (3 * (np.abs(total) + 1)))


def coupled_log_odds(first_wins: Floats, n_classes: int) -> Floats:
    shares = np.clip(coupled_probabilities(first_wins, n_classes), 1e-15, 1 - 1e-15)
    return np.asarray(np.log(shares) - np.log1p(-shares))


def coupled_probabilities(first_wins: Floats, n_classes: int) -> Floats:
    """The class probabilities p that best explain r[i, j], the chance that i beats j.

    Minimises the sum over pairs of (r[j, i] p[i] - r[i, j] p[j])² with p summing to 1: the second method of
    Wu, Lin and Weng (2004), solved exactly.
    """
    first, second = np.triu_indices(n_classes, 1)
    diagonal = np.arange(n_classes)
    shares = np.empty((len(first_wins), n_classes))
    for rows in row_ranges(len(first_wins), _SYSTEM_ENTRIES // n_classes**2):
        chance = np.clip(first_wins[rows], 1e-7, 1 - 1e-7)
        beats = np.zeros((len(chance), n_classes, n_classes))
        beats[:, first, second] = chance
        beats[:, second, first] = 1 - chance
        system = -beats * beats.transpose(0, 2, 1)
        system[:, diagonal, diagonal] = (beats**2).sum(axis=1)
        # Adding 1 everywhere leaves the constrained minimiser alone and makes the matrix definite.
        shares[rows] = np.linalg.solve(system + 1, np.ones(n_classes))
    return shares / shares.sum(axis=1, keepdims=True)
