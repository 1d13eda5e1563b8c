"""The errors and warnings that callers can catch."""


class InputError(ValueError):
    """A file, table or option cannot be used. The message is one line that names the cause."""


class NotSeparableError(InputError):
    """A hard margin was asked for, and no boundary separates the classes."""


class LeakWarning(UserWarning):
    """One column gives the target away."""


class SeparationWarning(UserWarning):
    """Some columns separate the classes, so the unpenalised estimate is infinite."""


class DataWarning(UserWarning):
    """Some cells, rows or columns were not used as they stand, or a saved model holds training rows."""
