"""The public names. As a program, this checks their docstrings with numpydoc."""

import inspect
import sys

from numpydoc.validate import validate

import margrave
from margrave.evaluation import results
from margrave.scoring.search import Search

# Records that callers are given, and do not import.
RETURNED = [
    Search,
    results.ClassResult,
    results.Coefficient,
    results.Curves,
    results.Estimate,
    results.Evaluation,
    results.Reliability,
    results.Stability,
    results.Summary,
    results.ThresholdChoice,
]
UNCHECKED_PACKAGES = ("margrave.formats.", "margrave.tables.")
# The summary opens on the line of the quotes, and need not be a command. Nor must a longer one or "See Also" follow.
WAIVED = {"GL01", "SS05", "ES01", "SA01"}
# A property is described in a line, which may begin with its shape.
WAIVED_FOR_PROPERTIES = WAIVED | {"GL02", "SS02", "RT01", "EX01"}


def public_objects():
    """Each class, function, method and property, by the full name under which Margrave defines it."""
    found = {}
    for value in [*(getattr(margrave, name) for name in margrave.__all__), *RETURNED]:
        if value.__module__.startswith(UNCHECKED_PACKAGES):
            continue
        found[f"{value.__module__}.{value.__name__}"] = value
        for name, member in inspect.getmembers(value) if inspect.isclass(value) else ():
            function = member.fget if isinstance(member, property) else member
            if not name.startswith("_") and inspect.isfunction(function) and function.__module__.startswith("margrave"):
                found[f"{function.__module__}.{function.__qualname__}"] = member
    return found


def faults(name, value):
    waived = WAIVED_FOR_PROPERTIES if isinstance(value, property) else WAIVED
    return [f"{name}: {code} {message}" for code, message in validate(name)["errors"] if code not in waived]


if __name__ == "__main__":
    sys.exit("\n".join(fault for item in public_objects().items() for fault in faults(*item)) or None)
