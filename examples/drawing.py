"""The plotting that the tour's scripts share."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

COLOURS = BLUE, ORANGE, GREEN = "#2563a8", "#d9741a", "#117733"


def panels(columns, rows=1, **options):
    """A new figure's axes."""
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False})
    plt.rcParams.update({"axes.prop_cycle": plt.cycler(color=COLOURS), "axes.titlesize": 11})
    return plt.subplots(rows, columns, figsize=(4.2 * columns, 3.6 * rows), layout="constrained", **options)[1]


def draw_model(axes, model, X, y, title):
    """The rows of two columns, over the regions in which the model predicts each class."""
    across, up = _grid(X)
    predicted = model.predict(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    for label, colour in zip(np.unique(y), COLOURS, strict=False):
        axes.contourf(across, up, predicted == label, [0.5, 1.5], colors=[colour], alpha=0.13)
        axes.contour(across, up, predicted == label, [0.5], colors="black", linewidths=1)
        axes.scatter(*X[y == label].T, s=14, color=colour)
    axes.set_title(title)


def draw_margins(axes, svm, X):
    """Dashes where the score is -1 and 1, and a ring around each support vector."""
    across, up = _grid(X)
    scores = svm.decision_function(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    axes.contour(across, up, scores, [-1, 1], colors="black", linewidths=0.8, linestyles="dashed")
    axes.scatter(*X[svm.support_].T, s=70, facecolors="none", edgecolors="black", linewidths=0.7)


def save(script):
    """Writes the figure to the current folder, under the script's name."""
    name = Path(script).with_suffix(".png").name
    plt.savefig(name, dpi=80, bbox_inches="tight")
    plt.close()
    print(f"Saved {name}")


def _grid(X):
    room = 0.08 * np.ptp(X, axis=0)
    return np.meshgrid(*np.linspace(X.min(axis=0) - room, X.max(axis=0) + room, 250).T)
