"""A model that is linear in x, y, x², xy and y² can draw a circle."""

from drawing import draw_model, panels, save
from sklearn.datasets import make_circles
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from margrave import LogisticRegression

X, y = make_circles(200, factor=0.45, noise=0.12, random_state=0)
new_X, new_y = make_circles(2000, factor=0.45, noise=0.12, random_state=1)

accuracy = {}
for axes, degree in zip(panels(2), (1, 2), strict=True):
    model = make_pipeline(PolynomialFeatures(degree, include_bias=False), LogisticRegression(C=10)).fit(X, y)
    accuracy[degree] = model.score(new_X, new_y)
    draw_model(axes, model, X, y, f"Degree {degree}: {accuracy[degree]:.0%} right on new rows")
    axes.set_aspect("equal")
save(__file__)
