"""Errors and warnings, checked by their codes."""

import warnings
from contextlib import contextmanager

import pytest

from eprofits import DataWarning, InputError


@contextmanager
def refused(code, match=None):
    """Expect an error of this code. ``match`` is for a value that its text must name."""
    with pytest.raises(InputError, match=match) as caught:
        yield caught
    assert caught.value.code == code, f"{caught.value.code}: {caught.value}"


@contextmanager
def warned(code):
    """Expect a warning of this code, and give a list that will hold the texts of all such."""
    texts = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        yield texts
    given = [record.message for record in caught if record.category is DataWarning]
    texts.extend(str(warning) for warning in given if warning.code == code)
    assert texts, f"No {code!r} among {[warning.code for warning in given]}"


def codes(result):
    """The codes of a command's warnings."""
    return [diagnostic.code for diagnostic in result.diagnostics]


def warning(result, code):
    """The text of a command's warnings of this code, of which there must be one at least."""
    texts = [diagnostic.text for diagnostic in result.diagnostics if diagnostic.code == code]
    assert texts, f"No {code!r} among {codes(result)}"
    return " ".join(texts)
