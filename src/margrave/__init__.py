"""Logistic regression and support vector machines: exact, certified and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from margrave.errors import DataWarning as DataWarning
    from margrave.errors import InputError as InputError
    from margrave.errors import LeakWarning as LeakWarning
    from margrave.errors import NotSeparableError as NotSeparableError
    from margrave.errors import SeparationWarning as SeparationWarning
    from margrave.estimators.linear_svc import LinearSVC as LinearSVC
    from margrave.estimators.linear_svc_cv import LinearSVCCV as LinearSVCCV
    from margrave.estimators.logistic import LogisticRegression as LogisticRegression
    from margrave.estimators.logistic_cv import LogisticRegressionCV as LogisticRegressionCV
    from margrave.estimators.svc import SVC as SVC
    from margrave.estimators.svc_cv import SVCCV as SVCCV
    from margrave.evaluation.evaluate import evaluate as evaluate
    from margrave.evaluation.summary import summarize as summarize
    from margrave.evaluation.thresholds import choose_threshold as choose_threshold
    from margrave.formats.model_file import load as load
    from margrave.formats.model_file import save as save
    from margrave.problems.certificate import Certificate as Certificate
    from margrave.tables.classifier import TableClassifier as TableClassifier
    from margrave.tables.reading.layout import ReadOptions as ReadOptions

__version__ = "0.1.0"

# Loaded on first use, so that `--help` and scoring pay for neither scikit-learn nor Numba.
_MODULE_OF = {
    "Certificate": "problems.certificate",
    "DataWarning": "errors",
    "InputError": "errors",
    "LeakWarning": "errors",
    "LinearSVC": "estimators.linear_svc",
    "LinearSVCCV": "estimators.linear_svc_cv",
    "LogisticRegression": "estimators.logistic",
    "LogisticRegressionCV": "estimators.logistic_cv",
    "NotSeparableError": "errors",
    "ReadOptions": "tables.reading.layout",
    "SVC": "estimators.svc",
    "SVCCV": "estimators.svc_cv",
    "SeparationWarning": "errors",
    "TableClassifier": "tables.classifier",
    "choose_threshold": "evaluation.thresholds",
    "evaluate": "evaluation.evaluate",
    "load": "formats.model_file",
    "save": "formats.model_file",
    "summarize": "evaluation.summary",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'margrave' has no attribute {name!r}")
    return getattr(import_module(f"margrave.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
