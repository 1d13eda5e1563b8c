"""Text that several docstrings share. A line such as `{X, y}` stands for those entries."""

_SHARED = {
    # Data
    "X": """
X : {array-like, sparse matrix} of shape (n_samples, n_features)
    Finite numbers, in an array, a data frame, a Dask collection or a GPU array. It is never modified.""",
    "X_fit_kernel": """
X : {array-like, sparse matrix} of shape (n_samples, n_features)
    Finite numbers, in an array, a data frame, a Dask collection or a GPU array. It is never modified. With
    `kernel="precomputed"`, the (n_samples, n_samples) kernel matrix.""",
    "X_new": """
X : {array-like, sparse matrix} of shape (n_samples, n_features)
    Rows with the columns that were fitted on. With `kernel="precomputed"`, their kernel values with each training
    row.""",
    "y": """
y : array-like of shape (n_samples,)
    Each row's class: strings, integers or booleans.""",
    "y_or_labels": """
y : array-like of shape (n_samples,) or (n_samples, n_labels)
    Each row's class: strings, integers or booleans. A matrix of 0 and 1 is multi-label: one column a label.""",
    "sample_weight": """
sample_weight : array-like of shape (n_samples,), default=None
    Each row's weight, from 0. A weight of k counts as k copies of the row. None means 1.""",
    "offset": """
offset : float or array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
    A known part of each score, with no coefficient. More than two classes, or labels, need a column each. The
    predicting methods then need an offset too.""",
    "offset_new": """
offset : float or array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
    Added to a linear model's scores. A model that was fitted with an offset requires one, which may be 0.""",
    "trials": """
trials : int or array-like of shape (n_samples,), default=None
    Each row's number of trials. `y` then counts its successes, and `classes_` is [0, 1].""",
    "trials_new": """
trials : int or array-like of shape (n_samples,), default=None
    Each row's number of trials, for two classes. `y` then counts those that fell in `classes_[1]`.""",
    "groups": """
groups : array-like of shape (n_samples,), default=None
    Each row's group, for the splitter. With a number of folds, each group stays in one fold.""",
    # The model
    "C_svm": """
C : float, default=1.0
    The weight of the loss against the penalty, above 0. `inf` asks for a hard margin, and raises
    `NotSeparableError` where there is none.""",
    "penalty_logistic": """
penalty : {"auto", "l1", "l2", "elasticnet", None}, default="auto"
    With "auto" or "elasticnet", the L1 ratio sets the mix. "l1" and "l2" overrule it, and None drops the penalty.""",
    "penalty_svm": """
penalty : {"l2", "l1"}, default="l2"
    The penalty ½‖w‖², or ‖w‖₁, which gives exact zeros and needs the squared hinge.""",
    "penalty_factor": """
penalty_factor : float or array-like of shape (n_features,), default=None
    Multiplies the whole penalty on each column's coefficients, as given. 0 leaves a column free. None means 1.""",
    "bounds": """
bounds : tuple of (low, high), default=None
    Limits on the coefficients, such as `(0, inf)`. Each side is a number, an array of shape (n_features,), or None
    for no limit. The intercept has none.""",
    "loss": """
loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    The loss. The hinge gives the textbook SVM.""",
    "kernel": """
kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
    The kernel: exp(-gamma ‖x - z‖²), x·z, (gamma x·z + coef0)^degree, tanh(gamma x·z + coef0), or X itself. A
    callable takes blocks of shape (m, n_features) and (n, n_features), returns (m, n), and is called from several
    threads.""",
    "degree": """
degree : int, default=3
    The power of the polynomial kernel.""",
    "coef0": """
coef0 : float, default=0.0
    The constant in the polynomial and sigmoid kernels.""",
    "fit_intercept": """
fit_intercept : bool, default=True
    Whether to fit an intercept, which is never penalised.""",
    "class_weight": """
class_weight : dict or "balanced", default=None
    A factor on the weight of each class's rows, by label. "balanced" gives every class the same total weight. A
    class of weight 0 keeps its column, and is never predicted.""",
    "multi_class_logistic": """
multi_class : {"auto", "multinomial", "ovr"}, default="auto"
    More than two classes get one softmax, or with "ovr" a model of each class against the rest.""",
    "multi_class_linear": """
multi_class : {"ovr", "ovo"}, default="ovr"
    More than two classes get a model of each class against the rest, or with "ovo" of each pair.""",
    "multi_class_kernel": """
multi_class : {"ovo", "ovr"}, default="ovo"
    More than two classes get a model of each pair, or with "ovr" of each class against the rest.""",
    "decision_function_shape": """
decision_function_shape : {"ovr", "ovo"}, default="ovr"
    Whether `decision_function` of a model of pairs has a column for each class or for each pair.""",
    "probability": """
probability : bool, default=False
    Whether to fit Platt scaling to held-out scores, which `predict_proba` needs. Decision values are then log-odds,
    and labels follow them.""",
    # The fit
    "tol_linear": """
tol : float, default=None
    The relative duality gap to prove. None means 1e-6, or 1e-4 for an SVM with `loss="hinge"`.""",
    "tol_kernel": """
tol : float, default=None
    The relative duality gap to prove. None means 1e-4.""",
    "max_iter_linear": """
max_iter : int, default=None
    The most steps for each problem. None or -1 lets the solver run until it has its proof.""",
    "max_iter_kernel": """
max_iter : int, default=-1
    The most steps for each problem, counted in working sets. -1 or None lets the solver run until it has its proof.""",
    "verbose": """
verbose : int, default=0
    Any other value prints the objective and the gap to standard error as the fit goes.""",
    "n_jobs": """
n_jobs : int, default=None
    The most threads to fit on. None or -1 means every core, and -2 all but one. Any number gives the same model.""",
    "device": """
device : {"cpu", "cuda"}, default=None
    Where products with X are computed. None leaves X where it is.""",
    "cv": """
cv : int, splitter or iterable, default=None
    A number of stratified folds, a scikit-learn splitter, or (train, test) pairs of row positions. None means 5.""",
    "scoring": """
scoring : str or callable, default=None
    A scikit-learn scorer or its name, for the search and for `score`. With None the search is by log loss (for an
    SVM, that of the decision values at their best scale), and `score` is the accuracy.""",
    "dual": """
dual : object
    Accepted for scikit-learn's sake, and ignored: the solver is chosen from the data.""",
    "intercept_scaling": """
intercept_scaling : float, default=1
    Accepted for scikit-learn's sake, and ignored: the intercept is never penalised.""",
    "random_state": """
random_state : object, default=None
    Accepted for scikit-learn's sake, and ignored: fits are deterministic.""",
    # What a fit leaves
    "self": """
self
    This estimator.""",
    "fitted": """
classes_ : ndarray of shape (n_classes,)
    The labels in `y`, sorted.
certificate_ : Certificate
    The objective, summed over the problems solved, and a bound on its relative error.
loss_curve_ : list of float
    The objective at each step.
n_features_in_ : int
    The number of columns in X.
feature_names_in_ : ndarray of shape (n_features,)
    The names of the columns. Absent if X had none.""",
    "coefficients": """
coef_ : ndarray of shape (n_outputs, n_features)
    The coefficients. There is one output for two classes, and otherwise one for each class, label or pair.
intercept_ : ndarray of shape (n_outputs,)
    The intercepts.
has_offset_ : bool
    Whether the fit was given an offset.
has_trials_ : bool
    Whether it was given binomial counts.""",
    "separated_features_": """
separated_features_ : ndarray of shape (n_separated,)
    The columns along which the unpenalised estimate is infinite.""",
    "margin_": """
margin_ : float or ndarray of shape (n_outputs,)
    The width of the margin, 2 / ‖w‖, for each two-class problem.""",
    "linear_support": """
support_ : ndarray of shape (n_vectors,)
    The positions of the support vectors in X. Absent after a fit on partitions.
n_iter_ : int
    The most steps that any problem took.""",
    "kernel_support": """
support_ : ndarray of shape (n_vectors,)
    The positions of the support vectors in X.
support_vectors_ : {ndarray, sparse matrix} of shape (n_vectors, n_features)
    Those rows.
n_support_ : ndarray of shape (n_classes,)
    How many of them each class has.
dual_coef_ : ndarray of shape (n_classes - 1, n_vectors)
    Their signed multipliers, laid out as in LIBSVM. With `multi_class="ovr"`, a line for each output.
intercept_ : ndarray of shape (n_outputs,)
    The intercepts. There is one output for two classes, and otherwise one for each pair or class.
gamma_ : float
    The kernel's gamma, as a number.
n_iter_ : ndarray of shape (n_outputs,)
    The steps that each problem took.""",
    "search_": """
search_ : Search
    The validation and training scores, and each row's raw score from the fold that held it out.""",
    # Evaluation
    "model_and_rows": """
model : estimator or array-like of shape (n_samples,) or (n_samples, n_labels)
    A fitted classifier, from Margrave or scikit-learn. Or, without a model, the true labels.
X : {array-like, sparse matrix} of shape (n_samples, n_features)
    Rows that the model was not fitted on. Or, without a model, the scores: of shape (n_samples,) for the positive
    class, or (n_samples, n_classes).
y : array-like of shape (n_samples,) or (n_samples, n_labels), default=None
    The true labels, where there is a model. None leaves a table model to find them in X.""",
    "weights_and_units": """
sample_weight : array-like of shape (n_samples,), default=None
    Each row's weight in the figures, from 0. None means 1.
groups : array-like of shape (n_samples,), default=None
    Each row's group, such as its patient. The intervals then allow for rows of one group being alike.
positive : label, default=None
    The positive one of two classes. None means the one whose name says that the event happened. Where the names do
    not say, or with a single column of scores, it is the last in sorted order.""",
    # Data for examples
    "iris": """
>>> from sklearn.datasets import load_iris
>>> X, y = load_iris(return_X_y=True)""",
    "scores": """
>>> labels, scores = [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.4, 0.6, 0.7, 0.9]""",
    "trial": """
>>> from margrave import LogisticRegression, summarize
>>> X, y, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], [30, 10, 20, 20]  # A two-by-two table.
>>> model = LogisticRegression(C=float("inf")).fit(X, y, counts)
>>> summary = summarize(model, X, y, sample_weight=counts)""",
}


def documented[Documented](target: Documented) -> Documented:
    """Fills the shared text into the docstring of a class or function."""
    if target.__doc__:  # `python -OO` drops it.
        target.__doc__ = "\n".join(map(_filled, target.__doc__.split("\n")))
    return target


def _filled(line: str) -> str:
    indent, brace, names = line.partition("{")
    if not brace or indent.strip():
        return line
    return "".join(_SHARED[name] for name in names.removesuffix("}").split(", ")).replace("\n", "\n" + indent)[1:]
