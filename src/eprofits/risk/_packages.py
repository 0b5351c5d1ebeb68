"""Which packages an estimator's code comes from."""

import inspect
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any


def packages(value: Any) -> Iterator[str]:
    """Name the package of each class and function that makes up an estimator."""
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from packages(each)
    elif isinstance(value, partial):
        yield from packages([value.func, value.args, value.keywords])
    elif hasattr(value, "get_params") or callable(value):
        code = value if inspect.isroutine(value) or inspect.isclass(value) else type(value)
        for each in getattr(code, "__mro__", [code]):
            package = str(getattr(each, "__module__", "numpy")).partition(".")[0]
            if package not in sys.stdlib_module_names:
                yield package
        if code is not value and hasattr(value, "get_params"):
            yield from packages(value.get_params(deep=False))
