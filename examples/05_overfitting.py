"""A weak penalty fits the noise. On the way there, L2 shrinks every coefficient and L1 sets most to 0."""

import numpy as np
from drawing import BLUE, ORANGE, panels, save

from margrave import LogisticRegression, LogisticRegressionCV

rng = np.random.default_rng(0)
X = rng.standard_normal((150, 40))
y = X[:, :3] @ [2, -1.5, 1] + rng.logistic(size=150) > 0  # Only three of the forty columns matter.
Cs = np.logspace(-2.5, 1.5, 17)

curves, *paths = panels(3)
tuned = LogisticRegressionCV(Cs=Cs).fit(X, y)
curves.plot(Cs, -tuned.search_.validation.mean(axis=0)[0], label="Validation folds")
curves.plot(Cs, -tuned.search_.training.mean(axis=0)[0], label="Training folds")
curves.set(xscale="log", xlabel="C", ylabel="Log loss", title=f"Overfitting sets in past C = {tuned.C_:.2g}")
curves.legend()

in_use = {}
for axes, (name, l1_ratio) in zip(paths, {"L2": 0, "L1": 1}.items(), strict=True):
    path = LogisticRegression(l1_ratio=l1_ratio).path(X, y, Cs)[0][:, 0]
    in_use[name] = np.count_nonzero(path[np.isclose(Cs, 0.1)])
    axes.plot(Cs, path[:, 3:], color=BLUE, linewidth=0.6, alpha=0.5)[0].set_label("Noise")
    axes.plot(Cs, path[:, :3], color=ORANGE)[0].set_label("Real effects")
    axes.set(xscale="log", xlabel="C", ylabel="Coefficient", title=f"{name}: {in_use[name]} columns in use at C = 0.1")
    axes.legend()
save(__file__)
