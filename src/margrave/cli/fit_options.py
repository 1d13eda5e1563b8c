"""The options of `fit` that become parameters of `TableClassifier`."""

from typing import Any

from margrave.cli.options import option, section
from margrave.errors import InputError

_KINDS = {
    "number": "a number",
    "category": "a category",
    "date": "a date",
    "text": "free text",
    "tags": "tags, such as a;b. A target of tags is multi-label",
}

column_options = section(
    "Columns (by name, or by position from 1; give several as a,b or 3-7)",
    option("--drop", "COLUMNS", "Leave these out.", multiple=True),
    *(option(f"--{kind}", "COLUMNS", f"Read each as {what}.", multiple=True) for kind, what in _KINDS.items()),
    option("--special", "COLUMN=CODES", "Values that are codes, such as income=-9999,999.", multiple=True),
    option("--missing", ["drop", "flag"], "Leave out rows with missing values, or flag them. [drop with --C inf]"),
    option("--no-scale scale", bool, "Leave numbers as they are."),
    option("--degree", int, "Add products of features up to this degree. With --kernel poly, its degree."),
)

model_options = section(
    "Model",
    option("--model", ["logistic", "linear-svm", "svm", "auto"], "auto compares the three. [logistic]"),
    option("--C -C C", float, "Larger fits the rows more closely; inf is no penalty, or a hard margin. [tuned]"),
    option("--penalty", ["l2", "l1", "elasticnet", "none"], "l1 sets some coefficients to 0. [l2]"),
    option("--l1-ratio", float, "The share of L1 in an elastic net."),
    option("--loss", ["squared-hinge", "hinge"], "For a linear SVM. [squared-hinge]"),
    option("--kernel", ["rbf", "poly", "sigmoid", "linear"], "For --model svm. [rbf]"),
    option("--gamma", "X", "The kernel's scale: a number, scale or auto. [tuned for rbf]"),
    option("--sigma", float, "The RBF's width, in place of gamma = 1 / (2 sigma^2)."),
    option("--coef0", float, "The kernel's constant. [1 for poly, 0 for sigmoid]"),
    option("--multi-class", ["multinomial", "ovr", "ovo"], "How to handle more than two classes."),
    option("--class-weight", "WEIGHTS", "balanced, or a list such as bad=5,good=1."),
    option("--no-probability probability", bool, "Give an SVM's scores without turning them into probabilities."),
    option("--no-intercept fit_intercept", bool, "Fit no intercept."),
    option("--firth", bool, "Firth's estimate, which is finite even where classes are separated."),
    option("--robust", bool, "Robust standard errors, with --C inf."),
    option("--weight-type", ["frequency", "sampling"], "Whether a weight counts rows. [sampling with --robust]"),
    option("--solver", ["auto", "gd"], "gd is plain gradient descent, for learning the method."),
    option("--learning-rate", float, "The step of --solver gd."),
    option("--max-iter", int, "Stop after this many steps."),
    option("--tol", float, "The relative gap to prove."),
    option("--device", ["cpu", "cuda"], "Where to fit."),
)

decision_options = section(
    "Deciding",
    option("--positive", "LABEL", "The class to detect. [yes, 1, bad and the like, or the rarer]"),
    option("--threshold", float, "Flag rows at or above this probability. [0.5]"),
    option("--recall", float, "Choose the threshold that finds this share of positive rows."),
    option("--precision", float, "Choose the threshold at which this share of flagged rows is right."),
    option("--confidence", float, "Make --recall or --precision hold on new data with this probability."),
    option("--cost-fp", float, "The cost of a false positive."),
    option("--cost-fn", float, "The cost of a false negative."),
)

scorecard_options = section(
    "Scorecard",
    option("--scorecard", bool, "Bin each column and give each bin points."),
    option("--base-score", float, "The points at the base odds. [600]"),
    option("--base-odds", float, "The odds against the positive class at the base score. [50]"),
    option("--double-odds --pdo double_odds", float, "The points that double the odds. [20]"),
    option("--points", "FILE", "Write the points table as CSV."),
)

testing_options = section(
    "Testing and tuning",
    option("--test", "FILE", "Test on this file, and fit on all of DATA."),
    option("--test-size", float, "The share of rows held out; 0 for none. [0.2]"),
    option("--group", "COLUMN", "Keep the rows of each group on one side of every split."),
    option("--time", "COLUMN", "Test on the latest rows, and validate only on later ones."),
    option("--folds", int, "The folds of cross-validation. [5]"),
    option("--scoring", "NAME", "The scikit-learn measure to tune by, such as roc_auc. [log loss]"),
    option("--no-refit refit", bool, "Save the model that was tested, not one fitted again on all rows."),
    option("--seed random_state", int, "Changes the random splits. [0]"),
)


def parameters_of(given: dict[str, Any]) -> dict[str, Any]:
    given = dict(given)
    given["kinds"] = {names: kind for kind in _KINDS for names in given.pop(kind) or ()} or None
    given |= {name: not given[name] for name in ("scale", "probability", "fit_intercept", "refit")}  # --no-...
    given["drop"] = list(given["drop"] or ()) or None
    special, rule = given["special"] or (), "--special takes a column and its codes, such as income=-9999,999"
    given["special"] = {} if special else None
    for name, _, codes in (text.rpartition("=") for text in special):
        given["special"].setdefault(name, []).extend(_number(code, rule) for code in codes.split(","))
    given["loss"] = given["loss"] and given["loss"].replace("-", "_")
    if given["gamma"] not in (None, "scale", "auto"):
        given["gamma"] = _number(given["gamma"], "--gamma must be a number, scale or auto")
    if given["class_weight"] not in (None, "balanced"):
        pairs = (pair.rpartition("=") for pair in given["class_weight"].split(","))
        rule = "--class-weight must be balanced, or a list such as bad=5,good=1"
        given["class_weight"] = {label: _number(weight, rule) for label, _, weight in pairs}
    return {name: value for name, value in given.items() if value is not None}


def _number(text: str, rule: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{rule}, got {text!r}.") from None
