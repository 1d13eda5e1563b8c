"""Softmax fits all classes together. One-vs-rest fits each alone, and struggles with a class in the middle."""

from drawing import draw_model, panels, save
from sklearn.datasets import make_blobs

from margrave import LogisticRegression, evaluate

centres = [(-2.5, -2.5), (0, 0), (2.5, 2.5)]
X, y = make_blobs([120, 50, 120], centers=centres, random_state=0)
new_X, new_y = make_blobs([1200, 500, 1200], centers=centres, random_state=1)

middle_recall = {}
models = {"Softmax": LogisticRegression(), "One-vs-rest": LogisticRegression(multi_class="ovr")}
for axes, (name, model) in zip(panels(2), models.items(), strict=True):
    result = evaluate(model.fit(X, y), new_X, new_y)
    middle_recall[name] = result.per_class[1].measures["recall"].value
    print(f"{name}: accuracy {result.accuracy:.1%}, log loss {result.log_loss:.3f}")
    draw_model(axes, model, X, y, f"{name} finds {middle_recall[name]:.0%} of the middle class")
save(__file__)
