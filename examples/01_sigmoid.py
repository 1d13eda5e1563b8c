"""The sigmoid turns a score into a probability. The threshold turns that into a decision."""

import numpy as np
from drawing import BLUE, ORANGE, panels, save

from margrave import LogisticRegression

rng = np.random.default_rng(0)
hours = rng.uniform(0, 10, (80, 1))
passed = hours[:, 0] + rng.logistic(0, 1.1, 80) > 5

model = LogisticRegression().fit(hours, passed)
slope, intercept = model.coef_[0, 0], model.intercept_[0]
print(f"P(pass) = sigmoid({slope:.2f} * hours {intercept:+.2f})")

grid = np.linspace(0, 10, 200)[:, None]
hours_needed = {}
for axes, threshold in zip(panels(2), (0.5, 0.9), strict=True):
    # The probability reaches the threshold where the score reaches its log-odds.
    hours_needed[threshold] = cut = (np.log(threshold / (1 - threshold)) - intercept) / slope
    axes.scatter(hours, passed, s=14, color=np.where(passed, ORANGE, BLUE))
    axes.plot(grid, model.predict_proba(grid)[:, 1], color="black")
    axes.plot([0, cut, cut], [threshold, threshold, 0], "--", color="grey")
    axes.axvspan(cut, 10, color=ORANGE, alpha=0.1)
    axes.set(xlabel="Hours of study", ylabel="P(pass)", title=f"Threshold {threshold}: pass from {cut:.1f} hours")
save(__file__)
