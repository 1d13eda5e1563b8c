"""Platt scaling: the line that turns an SVM's held-out scores into log-odds."""

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.estimators.multiclass import binary_problems
from margrave.scoring.scorer import Scheme, log_sigmoid

_MAX_STEPS = 100
_FLAT_SLOPE = 1e-6


def platt_calibration(scores: Floats, codes: Ints, weights: Floats, n_classes: int, scheme: Scheme) -> Floats:
    """A `Scorer.calibration` from (rows, outputs) scores, which are NaN for rows that were never held out."""
    held_out = ~np.isnan(scores[:, 0])
    if not held_out.all():
        scores, codes, weights = scores[held_out], codes[held_out], weights[held_out]
    calibration = np.tile([1.0, 0.0], (scores.shape[1], 1))
    if len(scores):
        problems = _Problems(scores, codes, weights, n_classes, scheme)
        calibration[problems.columns] = problems.fit_lines(free_offset=True)[0].T
    return calibration


def rescaled_log_loss(scores: Floats, codes: Ints, weights: Floats, n_classes: int, scheme: Scheme) -> float:
    """Mean log loss once each column of scores is given its best scale.

    Unlike accuracy it is smooth, and unlike the hinge it does not punish the small scores of a small C.
    The boundary stays at 0, so a model that ranks well but predicts one class does badly.
    """
    problems = _Problems(scores, codes, weights, n_classes, scheme)
    return float(problems.fit_lines(free_offset=False)[1].sum() / problems.weights.sum())


class _Problems:
    """The two-class problems that have rows, end to end, so that all their lines are fitted at once."""

    def __init__(self, scores: Floats, codes: Ints, weights: Floats, n_classes: int, scheme: Scheme) -> None:
        problems = {k: p for k, p in enumerate(binary_problems(codes, n_classes, scheme)) if len(p.signs)}
        self.columns = list(problems)
        self.scores = np.concatenate([scores[problem.rows, column] for column, problem in problems.items()])
        self.weights = np.concatenate([weights[problem.rows] for problem in problems.values()])
        self.positive = np.concatenate([problem.signs for problem in problems.values()]) > 0
        self.sizes = np.array([len(problem.signs) for problem in problems.values()])
        self.starts = np.cumsum(self.sizes) - self.sizes

    def fit_lines(self, *, free_offset: bool) -> tuple[Floats, Floats]:
        """(slopes, offsets) and the weighted log losses. Slopes are positive, so no ranking is ever reversed."""
        total, positive = self._sums(1.0), self._sums(self.positive)
        negative = total - positive
        # Platt's softened targets keep the slope finite on separated scores. Weights that sum to less than
        # the number of rows are shares, not counts.
        unit = np.minimum(1.0, total / self.sizes)
        high, low = (positive + unit) / (positive + 2 * unit), unit / (negative + 2 * unit)
        targets = np.where(self.positive, self._by_row(high), self._by_row(low))
        centre = free_offset * self._sums(self.scores) / total
        centred = self.scores - self._by_row(centre)
        spread = np.sqrt(self._sums(centred**2) / total)
        spread[spread == 0] = 1
        flat = np.array([np.full(len(total), _FLAT_SLOPE), free_offset * np.log((positive + unit) / (negative + unit))])
        (slopes, offsets), losses = self._newton(centred / self._by_row(spread), targets, flat, free_offset)
        return np.array([slopes / spread, offsets - slopes / spread * centre]), losses

    def _newton(self, x: Floats, targets: Floats, flat: Floats, free_offset: bool) -> tuple[Floats, Floats]:
        def measure(lines: Floats) -> tuple[Floats, Floats]:
            log_odds = self._by_row(lines[0]) * x + self._by_row(lines[1])
            softplus = -log_sigmoid(-log_odds)
            return self._sums(softplus - targets * log_odds), np.exp(log_odds - softplus)

        flat_losses, chances = measure(flat)
        lines, losses, ridge = flat, flat_losses, 1e-12 * self._sums(1.0)
        for _ in range(_MAX_STEPS):
            errors, curvature = chances - targets, chances * (1 - chances)
            gradient = np.array([self._sums(errors * x), free_offset * self._sums(errors)])
            xx, x1 = self._sums(curvature * x * x) + ridge, free_offset * self._sums(curvature * x)
            ones = self._sums(curvature) + ridge
            steps = (gradient * [ones, xx] - gradient[::-1] * x1) / (xx * ones - x1 * x1)
            steps *= (gradient * steps).sum(axis=0) > 1e-12 * losses
            if not steps.any():
                break
            while (worse := (trial := measure(lines - steps))[0] > losses).any():
                steps[:, worse] /= 2
            lines, (losses, chances) = lines - steps, trial
        rising = lines[0] > 0
        return np.where(rising, lines, flat), np.where(rising, losses, flat_losses)

    def _sums(self, values: Floats | float) -> Floats:
        """Weighted, for each problem."""
        return np.add.reduceat(self.weights * values, self.starts)

    def _by_row(self, values: Floats) -> Floats:
        return np.repeat(values, self.sizes)
