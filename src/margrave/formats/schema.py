"""All that a model file can hold: the name of each record and of its fields, and the class that it becomes.

These names are written to files, so they never change. When the code renames a field, its entry here becomes
"stored=attribute". A field that is added needs a default.
"""

from importlib import import_module

_RECORDS = {
    "bins": ("tables.terms.term.Bins", "labels woe rows positives"),
    "certificate": ("problems.certificate.Certificate", "objective gap converged message"),
    "choose": ("tables.terms.operations.Choose", "column slots values keys edges part"),
    "coefficient": (
        "evaluation.results.Coefficient",
        "term outcome coef std_error z p_value coef_low coef_high odds_ratio odds_ratio_low odds_ratio_high per "
        "note machine_coef",
    ),
    "column": (
        "tables.columns.column.Column",
        "name kind spelling unit flag exact cased missing separator size terms special indicators reference cuts "
        "groups other_group reason",
    ),
    "count": ("tables.terms.operations.Count", "column tokens idf"),
    "distribution": ("evaluation.results.Distribution", "edges levels shares"),
    "effect": ("tables.result.Effect", "name size label"),
    "encoder": ("tables.terms.encoder.Encoder", "columns terms sparse complete"),
    "hash": ("tables.terms.operations.Hash", "column buckets=width by_label"),
    "kernel": ("problems.kernel.function.Kernel", "name gamma degree coef0 function"),
    "kernel-machine": ("scoring.kernel.KernelMachine", "kernel vectors coef intercept counts pairwise support"),
    "layout": ("tables.reading.layout.Layout", "names header separator quantities"),
    "libsvm-machine": ("formats.libsvm_scoring.LibsvmMachine", "kernel vectors coef intercept counts pairwise support"),
    "libsvm-votes": ("formats.libsvm_scoring.LibsvmVotes", "classes machine scheme calibration file_positions"),
    "linear-machine": ("scoring.linear.LinearMachine", "coef intercept"),
    "multiply": ("tables.terms.operations.Multiply", "factors centre scale"),
    "point-scale": ("tables.points.PointScale", "base_score base_odds double_odds"),
    "scale": ("tables.terms.operations.Scale", "column fill centre scale low high codes"),
    "scorer": ("scoring.scorer.Scorer", "classes machine scheme calibration"),
    "search": ("scoring.search.Search", "measure validation training best out_of_fold"),
    "sparse-encoder": ("tables.terms.encoder.SparseEncoder", "scale first_index"),
    "spread": ("tables.terms.operations.Spread", "column centre scale"),
    "summary": (
        "evaluation.results.Summary",
        "method classes rows confidence robust coefficients deviance null_deviance aic bic lr_statistic lr_df "
        "lr_p_value separated redundant notes",
    ),
    "table-model": (
        "tables.model.TableModel",
        "encoder scorer kind targets threshold layout weight_column points certificate summary effects feature_means "
        "references score_reference group_column tag_separator required",
    ),
    "term": ("tables.terms.term.Term", "column operation names detail reference unit bins"),
}
# For each record, the attribute behind each stored field.
RECORDS = {
    tag: {field.partition("=")[0]: field.rpartition("=")[2] for field in fields.split()}
    for tag, (_, fields) in _RECORDS.items()
}

# Values of the `cv` parameter, rebuilt from their constructor's arguments.
SPLITTERS = {
    name: f"sklearn.model_selection.{name}"
    for name in (
        "GroupKFold",
        "GroupShuffleSplit",
        "KFold",
        "LeaveOneGroupOut",
        "LeaveOneOut",
        "LeavePGroupsOut",
        "LeavePOut",
        "PredefinedSplit",
        "RepeatedKFold",
        "RepeatedStratifiedKFold",
        "ShuffleSplit",
        "StratifiedGroupKFold",
        "StratifiedKFold",
        "StratifiedShuffleSplit",
        "TimeSeriesSplit",
    )
}

_PATHS = {tag: f"margrave.{path}" for tag, (path, _) in _RECORDS.items()} | SPLITTERS
_TAG_OF_CLASS_NAME = {path.rpartition(".")[2]: tag for tag, path in _PATHS.items()}


def class_of(tag: str) -> type:
    module, _, name = _PATHS[tag].rpartition(".")
    found: type = getattr(import_module(module), name)
    return found


def tag_of(value: object) -> str | None:
    """None for any class not listed. That includes subclasses, whose behaviour a file would lose."""
    tag = _TAG_OF_CLASS_NAME.get(type(value).__name__)
    return tag if tag is not None and class_of(tag) is type(value) else None
