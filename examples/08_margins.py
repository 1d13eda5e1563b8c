"""A hard margin lets no row inside it. A lower C widens the margin, and more rows become support vectors."""

import numpy as np
from drawing import draw_margins, draw_model, panels, save
from sklearn.datasets import make_blobs

from margrave import SVC

X, y = make_blobs(60, centers=[(-1.8, -1), (1.8, 1)], cluster_std=0.7, random_state=3)

models = [SVC(kernel="linear", C=C).fit(X, y) for C in (np.inf, 0.3, 0.02)]
for axes, svm in zip(panels(3), models, strict=True):
    draw_model(axes, svm, X, y, f"C = {svm.C:g}: margin {svm.margin_:.2f}, {len(svm.support_)} support vectors")
    draw_margins(axes, svm, X)
    axes.set_aspect("equal")
save(__file__)
