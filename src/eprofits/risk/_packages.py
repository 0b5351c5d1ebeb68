"""Which packages an estimator's code comes from."""

import inspect
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any


def packages(part: Any) -> Iterator[str]:
    """Name the package of each class and function that makes up an estimator."""
    if isinstance(part, dict):
        yield from packages(list(part.values()))
    elif isinstance(part, list | tuple):
        for member in part:
            yield from packages(member)
    elif isinstance(part, partial):
        yield from packages([part.func, part.args, part.keywords])
    elif inspect.isroutine(part) or inspect.isclass(part):
        yield from _defining_packages(part)
    elif hasattr(part, "get_params"):
        yield from _defining_packages(type(part))
        yield from packages(part.get_params(deep=False))
    elif callable(part):
        yield from _defining_packages(type(part))


def _defining_packages(code: Any) -> Iterator[str]:
    """Those of a function, or of a class and its bases, other than the standard library."""
    for definition in getattr(code, "__mro__", [code]):
        module = str(getattr(definition, "__module__", "numpy"))  # a ufunc may name none
        package = module.partition(".")[0]
        if package not in sys.stdlib_module_names:
            yield package
