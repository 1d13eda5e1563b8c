"""Platt scaling: the line that turns an SVM's held-out scores into log-odds."""

import math
from functools import cache

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.estimators.multiclass import binary_problems
from margrave.runtime.jit import kernel
from margrave.scoring.scorer import Scheme

_MAX_TRIALS = 200
_FLAT_SLOPE = 1e-6


def platt_calibration(scores: Floats, codes: Ints, weights: Floats, n_classes: int, scheme: Scheme) -> Floats:
    """A `Scorer.calibration` from (rows, outputs) scores, which are NaN for rows that were never held out."""
    held_out = ~np.isnan(scores[:, 0])
    if not held_out.all():
        scores, codes, weights = scores[held_out], codes[held_out], weights[held_out]
    return _lines(scores, codes, weights, n_classes, scheme, free_offset=True)[:, :2].copy()


def rescaled_log_loss(scores: Floats, codes: Ints, weights: Floats, n_classes: int, scheme: Scheme) -> float:
    """Mean log loss once each column of scores is given its best scale.

    Unlike accuracy it is smooth, and unlike the hinge it does not punish the small scores of a small C.
    The boundary stays at 0, so a model that ranks well but predicts one class does badly.
    """
    loss, weight = _lines(scores, codes, weights, n_classes, scheme, free_offset=False)[:, 2:].sum(axis=0)
    return float(loss / weight)


def _lines(scores: Floats, codes: Ints, weights: Floats, n_classes: int, scheme: Scheme, free_offset: bool) -> Floats:
    """For each two-class problem: a slope, an offset, their weighted log loss, and the total weight."""
    lines = np.tile([1.0, 0.0, 0.0, 0.0], (scores.shape[1], 1))
    labelled = np.array(scores.T, np.float64, order="C"), codes.astype(np.intp), weights.astype(np.float64)
    _each_line(*labelled, _sides(n_classes, scheme), free_offset, np.empty((3, len(codes))), lines)
    return lines


@cache
def _sides(n_classes: int, scheme: Scheme) -> Ints:
    """(problems, classes): each class's sign in each problem, or 0 where it takes no part."""
    problems = binary_problems(np.arange(n_classes), n_classes, scheme)
    sides = np.zeros((len(problems), n_classes), np.int8)
    for own, problem in zip(sides, problems, strict=True):
        own[problem.rows] = problem.signs
    return sides


@kernel
def _each_line(
    scores: Floats, codes: Ints, weights: Floats, sides: Ints, free_offset: bool, own: Floats, lines: Floats
) -> None:
    """Gathers each problem's rows into `own`. One with none keeps its line."""
    own_scores, signs, own_weights = own[0], own[1], own[2]
    for problem in range(len(sides)):
        count = 0
        for row in range(len(codes)):
            sign = sides[problem, codes[row]]
            if sign != 0:
                own_scores[count] = scores[problem, row]
                signs[count] = sign
                own_weights[count] = weights[row]
                count += 1
        if count > 0:
            line = _best_line(own_scores[:count], signs[:count], own_weights[:count], free_offset)
            for k in range(len(line)):
                lines[problem, k] = line[k]


@kernel
def _best_line(scores: Floats, signs: Floats, weights: Floats, free_offset: bool) -> tuple[float, float, float, float]:
    """The slope is positive, so no ranking is ever reversed. Overwrites `scores` and `signs`."""
    positive = negative = centre = spread = 0.0
    for row in range(len(scores)):
        positive += weights[row] * (signs[row] > 0)
        negative += weights[row] * (signs[row] < 0)
        centre += weights[row] * scores[row] * free_offset
    total = positive + negative
    centre /= total
    for row in range(len(scores)):
        spread += weights[row] * (scores[row] - centre) * (scores[row] - centre)
    spread = math.sqrt(spread / total) if spread > 0 else 1.0
    # Platt's softened targets keep the slope finite on separated scores. Weights that sum to less than the number
    # of rows are shares, not counts.
    unit = min(1.0, total / len(scores))
    for row in range(len(scores)):
        scores[row] = (scores[row] - centre) / spread
        signs[row] = (positive + unit) / (positive + 2 * unit) if signs[row] > 0 else unit / (negative + 2 * unit)
    prior = math.log((positive + unit) / (negative + unit)) * free_offset
    slope, offset, loss = _newton(scores, signs, weights, prior, free_offset)
    return slope / spread, offset - slope / spread * centre, loss, total


@kernel
def _newton(x: Floats, targets: Floats, weights: Floats, prior: float, free_offset: bool) -> tuple[float, float, float]:
    """From a nearly flat line, to which it returns if the best one falls. A step that does harm is halved."""
    slope, offset, best, flat_loss = _FLAT_SLOPE, prior, np.inf, 0.0
    slope_step = offset_step = 0.0
    for trial in range(_MAX_TRIALS):
        loss = by_slope = by_offset = xx = x1 = ones = ridge = 0.0
        for row in range(len(x)):
            log_odds, weight = (slope - slope_step) * x[row] + (offset - offset_step), weights[row]
            odds = math.exp(-abs(log_odds))
            error, curvature = (1.0 if log_odds > 0 else odds) / (1 + odds) - targets[row], odds / (1 + odds) ** 2.0
            loss += weight * (max(log_odds, 0.0) + math.log1p(odds) - targets[row] * log_odds)
            by_slope, by_offset = by_slope + weight * error * x[row], by_offset + weight * error * free_offset
            xx, x1 = xx + weight * curvature * x[row] * x[row], x1 + weight * curvature * x[row] * free_offset
            ones, ridge = ones + weight * curvature, ridge + 1e-12 * weight
        if loss > best:
            slope_step, offset_step = slope_step / 2, offset_step / 2
            continue
        slope, offset, best, flat_loss = slope - slope_step, offset - offset_step, loss, flat_loss if trial else loss
        xx, ones = xx + ridge, ones + ridge
        slope_step = (by_slope * ones - by_offset * x1) / (xx * ones - x1 * x1)
        offset_step = (by_offset * xx - by_slope * x1) / (xx * ones - x1 * x1)
        if not by_slope * slope_step + by_offset * offset_step > 1e-12 * loss:
            break
    return (slope, offset, best) if slope > 0 else (_FLAT_SLOPE, prior, flat_loss)
