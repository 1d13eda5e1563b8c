"""Platt scaling: the line that turns an SVM's held-out scores into log-odds."""

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.estimators.multiclass import binary_problems
from margrave.scoring.scorer import Scheme

_MAX_STEPS = 100


def platt_calibration(scores: Floats, codes: Ints, weights: Floats, n_classes: int, scheme: Scheme) -> Floats:
    """A `Scorer.calibration` from (rows, outputs) scores, which are NaN for rows that were never held out."""
    held_out = ~np.isnan(scores[:, 0])
    if not held_out.all():
        scores, codes, weights = scores[held_out], codes[held_out], weights[held_out]
    return np.array(
        [
            _fit_line(scores[problem.rows, column], problem.signs, weights[problem.rows], free_offset=True)[0]
            for column, problem in enumerate(binary_problems(codes, n_classes, scheme))
        ]
    )


def rescaled_log_loss(scores: Floats, codes: Ints, weights: Floats, n_classes: int, scheme: Scheme) -> float:
    """Mean log loss once each column of scores is given its best scale.

    Unlike accuracy it is smooth, and unlike the hinge it does not punish the small scores of a small C.
    The boundary stays at 0, so a model that ranks well but predicts one class does badly.
    """
    loss = total_weight = 0.0
    for column, problem in enumerate(binary_problems(codes, n_classes, scheme)):
        loss += _fit_line(scores[problem.rows, column], problem.signs, weights[problem.rows], free_offset=False)[1]
        total_weight += weights[problem.rows].sum()
    return loss / total_weight


def _fit_line(scores: Floats, signs: Floats, weights: Floats, *, free_offset: bool) -> tuple[Floats, float]:
    """(slope, offset) and the weighted log loss there. The slope is positive, so the ranking is never reversed."""
    if not len(scores):
        return np.array([1.0, 0.0]), 0.0
    positive = weights @ (signs > 0)
    negative = weights.sum() - positive
    # Platt's softened targets keep the slope finite on separated scores. Weights that sum to less than
    # the number of rows are shares, not counts.
    unit = min(1.0, weights.mean())
    targets = np.where(signs > 0, (positive + unit) / (positive + 2 * unit), unit / (negative + 2 * unit))
    centre = np.average(scores, weights=weights) if free_offset else 0.0
    spread = np.sqrt(np.average((scores - centre) ** 2, weights=weights)) or 1.0
    design = np.stack([(scores - centre) / spread, np.full(len(scores), float(free_offset))])
    flat = np.array([1e-6, free_offset * np.log((positive + unit) / (negative + unit))])

    def measure(line: Floats) -> tuple[float, Floats]:
        log_odds = line @ design
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        return float(weights @ (softplus - targets * log_odds)), np.exp(log_odds - softplus)

    line = flat
    loss, chances = measure(line)
    for _ in range(_MAX_STEPS):
        gradient = design @ (weights * (chances - targets))
        hessian = (design * (weights * chances * (1 - chances))) @ design.T + 1e-12 * weights.sum() * np.eye(2)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step <= 1e-12 * loss:
            break
        while (trial := measure(line - step))[0] > loss:
            step = step / 2
        line, (loss, chances) = line - step, trial
    if line[0] <= 0:
        line, loss = flat, measure(flat)[0]
    slope = line[0] / spread
    return np.array([slope, line[1] - slope * centre]), loss
