"""The only classes that a model file can hold.

The keys are written to files, so they never change, even when a class moves or is renamed. For the same reason a
field is never renamed, and one that is added needs a default.
"""

from importlib import import_module

# Dataclasses, rebuilt from their fields.
RECORDS = {
    "binned-category": "margrave.tables.columns.binned.BinnedCategory",
    "binned-number": "margrave.tables.columns.binned.BinnedNumber",
    "bins": "margrave.tables.columns.binned.Bins",
    "category-column": "margrave.tables.columns.category.CategoryColumn",
    "certificate": "margrave.problems.certificate.Certificate",
    "coefficient": "margrave.evaluation.results.Coefficient",
    "date-column": "margrave.tables.columns.date.DateColumn",
    "distribution": "margrave.evaluation.results.Distribution",
    "effect": "margrave.tables.result.Effect",
    "encoder": "margrave.tables.columns.encoder.Encoder",
    "hashed-column": "margrave.tables.columns.category.HashedColumn",
    "kernel": "margrave.problems.kernel.function.Kernel",
    "kernel-machine": "margrave.scoring.kernel.KernelMachine",
    "layout": "margrave.tables.reading.layout.Layout",
    "libsvm-machine": "margrave.formats.libsvm_scoring.LibsvmMachine",
    "libsvm-votes": "margrave.formats.libsvm_scoring.LibsvmVotes",
    "linear-machine": "margrave.scoring.linear.LinearMachine",
    "number-column": "margrave.tables.columns.number.NumberColumn",
    "point-scale": "margrave.tables.points.PointScale",
    "products": "margrave.tables.columns.products.Products",
    "scorer": "margrave.scoring.scorer.Scorer",
    "search": "margrave.scoring.search.Search",
    "sparse-encoder": "margrave.tables.columns.encoder.SparseEncoder",
    "summary": "margrave.evaluation.results.Summary",
    "table-model": "margrave.tables.model.TableModel",
    "text-column": "margrave.tables.columns.text.TextColumn",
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

_PATHS = RECORDS | SPLITTERS
_TAG_OF_CLASS_NAME = {path.rpartition(".")[2]: tag for tag, path in _PATHS.items()}


def class_of(tag: str) -> type:
    module, _, name = _PATHS[tag].rpartition(".")
    found: type = getattr(import_module(module), name)
    return found


def tag_of(value: object) -> str | None:
    """None for any class not listed. That includes subclasses, whose behaviour a file would lose."""
    tag = _TAG_OF_CLASS_NAME.get(type(value).__name__)
    return tag if tag is not None and class_of(tag) is type(value) else None
