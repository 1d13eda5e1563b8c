"""The report's charts. Their legends and captions are in the templates."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from scipy.ndimage import gaussian_filter

from margrave.arrays import Floats
from margrave.evaluation.results import Curves, Reliability
from margrave.report.figures import BLUE, GREY, INK, ORANGE, PALETTE, chart
from margrave.report.numbers import figure
from margrave.report.sentences import tuning_curves, tuning_measure
from margrave.tables.result import Boundary, Tuning

_CHANCE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": (0, (4, 3))}
_LONGEST_AXIS_NAME = 40


@chart()
def roc(axes: Axes, classes: Sequence[Curves]) -> None:
    _shares(axes, "False positive rate", "Recall")
    _lines(axes, [(curves.false_positive_rate, curves.recall) for curves in classes], chance=(0, 1))


@chart()
def precision_recall(axes: Axes, classes: Sequence[Curves]) -> None:
    _shares(axes, "Recall", "Precision")
    # Up to the first point that flags any row, precision is that point's.
    lines = [(curves.recall, np.append(curves.precision[1], curves.precision[1:])) for curves in classes]
    _lines(axes, lines, chance=(classes[0].precision[-1],) * 2 if len(classes) == 1 else None)


@chart()
def gains(axes: Axes, classes: Sequence[Curves]) -> None:
    _shares(axes, "Rows flagged, highest scores first", "Recall")
    _lines(axes, [(curves.flagged_share, curves.recall) for curves in classes], chance=(0, 1))


@chart()
def calibration(axes: Axes, classes: Sequence[Reliability]) -> None:
    highest = max(max(groups.predicted.max(), groups.high.max()) for groups in classes)
    top = next(top for top in (0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 1) if highest <= top)
    _shares(axes, "Predicted probability", "Observed rate", top)
    axes.plot([0, top], [0, top], **_CHANCE)
    for groups, colour in zip(classes, PALETTE, strict=False):
        if len(classes) == 1:
            axes.vlines(groups.predicted, groups.low, groups.high, color=colour, alpha=0.3, linewidth=2.5)
        axes.plot(groups.predicted, groups.observed, "o-", color=colour, markersize=4, linewidth=1.2, clip_on=False)


@chart()
def tuning(axes: Axes, found: Tuning) -> None:
    training, validation = tuning_curves(found)
    axes.axvline(found.Cs[found.best], **_CHANCE)
    axes.plot(found.Cs, training, "o-", color=ORANGE, markersize=3.5)
    axes.plot(found.Cs, validation, "o-", color=BLUE, markersize=3.5)
    axes.set(xscale="log", xlabel="C: simpler models to the left", ylabel=tuning_measure(found).capitalize())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_major_locator(LogLocator(numticks=6))
    axes.xaxis.set_minor_locator(NullLocator())


@chart()
def loss(axes: Axes, curve: Floats) -> None:
    axes.plot(np.arange(1, len(curve) + 1), curve, color=BLUE, marker="o" if len(curve) < 40 else "", markersize=3.5)
    axes.set(xlabel="Step", ylabel="Objective")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: figure(value, 4)))


@chart(width=9, height=5.6)
def boundary(axes: Axes, plane: Boundary, n_classes: int) -> None:
    for code, colour in zip(range(n_classes), cycle(PALETTE), strict=False):
        depth = _depth_inside(plane, code)
        axes.contourf(plane.x, plane.y, depth, [0, np.inf], colors=[colour], alpha=0.11)
        axes.contour(plane.x, plane.y, depth, [0], colors=[INK], linewidths=1.2)
        axes.plot(*plane.points[plane.codes == code].T, "o", color=colour, markersize=4, markeredgewidth=0, alpha=0.8)
    if plane.support is not None:
        axes.plot(*plane.points[plane.support].T, "o", color=INK, fillstyle="none", markersize=8, markeredgewidth=0.7)
        if plane.scores is not None:
            styles: Any = ["dashed", "dotted", "dashed"]
            axes.contour(plane.x, plane.y, plane.scores, [-1, 0, 1], colors=[GREY], linewidths=1, linestyles=styles)
    across, up = (name[:_LONGEST_AXIS_NAME] for name in plane.names)
    axes.set(xlabel=across, ylabel=up, xlim=plane.x[[0, -1]], ylim=plane.y[[0, -1]])
    axes.grid(False)


def _depth_inside(plane: Boundary, code: int) -> Floats:
    """Positive where the class is predicted, and smooth, so that its edge does not show the grid's steps."""
    inside = plane.regions == code
    if plane.scores is None or inside.all() or not inside.any():
        return np.asarray(gaussian_filter(inside - 0.5, sigma=1))
    towards = plane.scores if plane.scores[inside].mean() > plane.scores.mean() else -plane.scores
    return np.asarray(towards - (towards[inside].min() + towards[~inside].max()) / 2)


def _shares(axes: Axes, across: str, up: str, top: float = 1) -> None:
    ticks = np.linspace(0, top, 5)
    labels = [f"{tick * 100:.3g}%" for tick in ticks]
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set(xlabel=across, ylabel=up, xlim=(0, top), ylim=(0, top))


def _lines(axes: Axes, lines: list[tuple[Floats, Floats]], chance: tuple[float, ...] | None) -> None:
    if chance is not None:
        axes.plot([0, 1], chance, **_CHANCE)
    for (x, y), colour in zip(lines, PALETTE, strict=False):
        axes.plot(x, y, color=colour, clip_on=False, zorder=3)
    if len(lines) == 1:
        axes.fill_between(*lines[0], color=BLUE, alpha=0.06, linewidth=0)
