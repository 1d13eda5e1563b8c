"""Logistic regression and the SVM draw much the same line. Every row moves the first; few move the second."""

import numpy as np
from drawing import draw_margins, draw_model, panels, save
from sklearn.base import clone
from sklearn.datasets import make_blobs

from margrave import SVC, LogisticRegression

X, y = make_blobs(120, centers=[(-1.3, -0.8), (1.3, 0.8)], random_state=1)
logistic, svm = LogisticRegression().fit(X, y), SVC(kernel="linear").fit(X, y)

# Fit both again on the support vectors alone.
X_kept, y_kept = X[svm.support_], y[svm.support_]
moved = {}
for name, model in {"Logistic regression": logistic, "SVM": svm}.items():
    moved[name] = np.linalg.norm(clone(model).fit(X_kept, y_kept).coef_ - model.coef_) / np.linalg.norm(model.coef_)
    print(f"{name}: without the other {len(y) - len(y_kept)} rows, the coefficients move by {moved[name]:.0%}.")

left, right = panels(2)
draw_model(left, logistic, X, y, "Logistic: ring size is each row's pull")
pull = np.abs(y - logistic.predict_proba(X)[:, 1])
left.scatter(*X.T, s=20 + 250 * pull, facecolors="none", edgecolors="black", linewidths=0.5)
draw_model(right, svm, X, y, f"SVM: only {len(y_kept)} support vectors pull")
draw_margins(right, svm, X)
save(__file__)
