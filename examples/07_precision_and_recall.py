"""On a rare outcome, accuracy says little. A lower threshold buys recall, and pays with precision."""

from drawing import panels, save
from sklearn.datasets import make_blobs

from margrave import LogisticRegression, choose_threshold, evaluate

train, tune, test = (make_blobs([4750, 250], centers=[(0, 0), (1.7, 1.4)], random_state=seed) for seed in range(3))
model = LogisticRegression().fit(*train)

choice = choose_threshold(model, *tune, recall=0.9, confidence=0.95)
usual, cautious = evaluate(model, *test), evaluate(model, *test, threshold=choice.threshold)
print(f"Accuracy is {usual.accuracy:.1%}, but always saying no gets {usual.baseline:.1%}.")

left, right = panels(2)
curves = usual.per_class[0].curves
left.plot(curves.thresholds, curves.recall, label="Recall")
left.plot(curves.thresholds, curves.precision, label="Precision")
left.set(xlabel="Threshold", title="One rises as the other falls")
left.legend()

right.plot(curves.recall, curves.precision, color="grey")
for name, result in {"The usual threshold": usual, "For 90% recall": cautious}.items():
    right.plot(result.recall, result.precision, "o", label=f"{name}: {result.threshold:.2g}")
right.set(xlabel="Recall", ylabel="Precision", title="The price of finding more", ylim=(0, 1.02))
right.legend(loc="lower left")
save(__file__)
