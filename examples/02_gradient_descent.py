"""Gradient descent with a learning rate that is too small, about right, and too large."""

import warnings

import numpy as np
from drawing import panels, save
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

from margrave import LogisticRegression

X, y = make_blobs(200, centers=[(-0.6, -0.4), (0.6, 0.4)], random_state=0)
optimum = LogisticRegression(C=np.inf).fit(X, y).certificate_.objective / len(y)

excess = {}
for axes, (verdict, rate) in zip(
    panels(3), {"Too small": 0.02, "About right": 2, "Too large": 20}.items(), strict=True
):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=np.inf, solver="gd", learning_rate=rate, max_iter=50).fit(X, y)
    print(f"Rate {rate}: {model.certificate_.message}")
    excess[verdict] = model.loss_curve_[-1] / optimum - 1
    axes.plot(model.loss_curve_, ".-")
    axes.axhline(optimum, linestyle="--", color="grey", label="The optimum")
    axes.set(xlabel="Step", ylabel="Mean loss", title=f"{verdict}: rate {rate}")
    axes.legend()
save(__file__)
