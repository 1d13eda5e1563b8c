"""scikit-learn's callbacks. Its module for them is slow to import, so this one is loaded only where they are used."""

from collections.abc import Callable
from typing import Any

from sklearn.callback import CallbackSupportMixin, with_callbacks

# Told of each step, with a function that gives the attributes of an estimator fitted that far.
Report = Callable[[Callable[[], dict[str, Any]]], None]

set_callbacks, store_callbacks = CallbackSupportMixin.set_callbacks, CallbackSupportMixin._set_callbacks


@with_callbacks
def fit_with_callbacks(estimator: Any, X: Any, y: Any, per_row: dict[str, Any], fit: Callable[[Report], None]) -> None:
    metadata = {name: values for name, values in per_row.items() if values is not None} or None
    given = {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
    context = CallbackSupportMixin._init_callback_context(estimator, max_subtasks=None)

    def report(attributes: Callable[[], dict[str, Any]]) -> None:
        step = context.subcontext(task_name="step")
        step.call_on_fit_task_begin(**given)
        step.call_on_fit_task_end(**given, reconstruction_attributes=attributes)

    context.call_on_fit_task_begin(**given)
    fit(report)
    context.call_on_fit_task_end(**given, reconstruction_attributes={})
