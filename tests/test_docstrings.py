"""The examples in public docstrings give what they show."""

import doctest
import inspect
import re

import pytest
from numpydoc.docscrape import NumpyDocString

from margrave.docstrings import documented
from tests.public_api import faults, public_objects

WITH_EXAMPLES = {name: value for name, value in public_objects().items() if not isinstance(value, property)}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example(name):
    example = doctest.DocTestParser().get_doctest(WITH_EXAMPLES[name].__doc__, {}, name, None, None)
    assert any(step.want for step in example.examples)
    assert not doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example).failed


@pytest.mark.parametrize("name", [name for name, value in WITH_EXAMPLES.items() if "default=" in value.__doc__])
def test_the_stated_defaults(name):
    """Shared text must not give one estimator the default of another."""
    value = WITH_EXAMPLES[name]
    for entry in NumpyDocString(inspect.getdoc(value))["Parameters"]:
        if stated := re.search("default=(.*)", entry.type):
            for parameter in entry.name.split(", "):
                assert inspect.signature(value).parameters[parameter].default == eval(stated[1]), parameter


@documented
def incomplete(X, y):
    """Leaves out a parameter, the result and an example.

    Parameters
    ----------
    {X}
    """
    return X, y


def test_the_linter_sees_shared_text_and_what_is_missing():
    found = faults(f"{__name__}.incomplete", incomplete)
    assert [fault.split()[1] for fault in found] == ["PR01", "RT01", "EX01"]
    assert "{'y'}" in found[0]
