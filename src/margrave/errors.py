"""The errors and warnings that callers can catch."""


class InputError(ValueError):
    """A file, table or option cannot be used. The message is one line that names the cause.

    Examples
    --------
    >>> from margrave import LogisticRegression
    >>> LogisticRegression().fit([[0], [1]], [0, 1], sample_weight=[1, -1])
    Traceback (most recent call last):
    margrave.errors.InputError: sample_weight must not be negative, but row 1 has -1.
    """


class NotSeparableError(InputError):
    """A hard margin was asked for, and no boundary separates the classes.

    Examples
    --------
    >>> from margrave import LinearSVC
    >>> LinearSVC(C=float("inf")).fit([[0], [1], [2]], [0, 1, 0])
    Traceback (most recent call last):
    margrave.errors.NotSeparableError: ...
    """


class LeakWarning(UserWarning):
    """One column gives the target away.

    Examples
    --------
    >>> import warnings
    >>> from margrave import LeakWarning, TableClassifier
    >>> import polars as pl
    >>> table = pl.DataFrame({"age": range(200), "refund": ["none", "paid"] * 100, "returned": [0, 1] * 100})
    >>> with warnings.catch_warnings(action="error", category=LeakWarning):
    ...     TableClassifier().fit(table, "returned")
    Traceback (most recent call last):
    margrave.errors.LeakWarning: ...refund...
    """


class SeparationWarning(UserWarning):
    """Some columns separate the classes, so the unpenalised estimate is infinite.

    Examples
    --------
    >>> import warnings
    >>> from margrave import LogisticRegression, SeparationWarning
    >>> with warnings.catch_warnings(action="error", category=SeparationWarning):
    ...     LogisticRegression(C=float("inf")).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    Traceback (most recent call last):
    margrave.errors.SeparationWarning: The classes are separated by column 0, ...
    """


class DataWarning(UserWarning):
    """Some cells, rows or columns were not used as they stand, or a saved model holds training rows.

    Examples
    --------
    >>> import warnings
    >>> from margrave import DataWarning, TableClassifier
    >>> model = TableClassifier().fit({"age": [23, 35, 31, 58, 47, 62]}, [0, 0, 1, 0, 1, 1])
    >>> with warnings.catch_warnings(action="error", category=DataWarning):
    ...     model.predict({"age": "forty"})
    Traceback (most recent call last):
    margrave.errors.DataWarning: age: 1 unreadable and treated as missing ('forty')...
    """
