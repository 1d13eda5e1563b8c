"""σ is how far one row's influence reaches. It is the same in every column, so the columns need one scale."""

from drawing import draw_model, panels, save
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from margrave import SVC

X, y = make_moons(150, noise=0.2, random_state=0)
new_X, new_y = make_moons(2000, noise=0.2, random_state=1)
X, new_X = X * [1, 100], new_X * [1, 100]  # As if one column were in metres and the other in centimetres.

accuracy = {}
for row, scaled in zip(panels(3, rows=2), (True, False), strict=True):
    for axes, sigma in zip(row, (0.1, 0.8, 10), strict=True):
        svm = SVC(C=10, gamma=1 / (2 * sigma**2))
        model = (make_pipeline(StandardScaler(), svm) if scaled else svm).fit(X, y)
        accuracy[scaled, sigma] = right = model.score(new_X, new_y)
        draw_model(axes, model, X, y, f"{'Scaled' if scaled else 'Not scaled'}, σ = {sigma}: {right:.0%} on new rows")
save(__file__)
