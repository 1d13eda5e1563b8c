"""Cross-entropy beside squared error and the hinge: what a mistake costs, and how hard it pulls."""

import numpy as np
from drawing import panels, save
from scipy.special import expit

# The score of a row whose true class is positive. Below 0, the model is wrong.
score = np.linspace(-6, 4, 500)
losses = {
    "Cross-entropy": -np.log(expit(score)),
    "Squared error of the probability": (1 - expit(score)) ** 2,
    "Hinge": np.maximum(0, 1 - score),
}
pulls = {name: -np.gradient(loss, score) for name, loss in losses.items()}

left, right = panels(2)
for name in losses:
    print(f"{name}: a badly wrong row pulls with {pulls[name][0]:.3f}")
    left.plot(score, losses[name], label=name)
    right.plot(score, pulls[name])
left.set(xlabel="Score of a positive row", ylabel="Loss", title="What the row costs", ylim=(-0.1, 8))
right.set(xlabel="Score of a positive row", ylabel="Minus the slope", title="How hard it pulls")
left.legend()
save(__file__)
