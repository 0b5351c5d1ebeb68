"""A message advises only those options that the running command has.

The code that reads a table serves many commands, and its hints may name an option of any of them.
"""

import inspect
from collections.abc import Set
from dataclasses import replace
from functools import cache
from typing import Any

from eprofits.diagnostics import Diagnostic
from eprofits.settings import _campaigns, _commands, _experiments, _project
from eprofits.settings._option import OPTION_IN_TEXT, Settings, options


def without_foreign_hints(settings_class: type[Settings], diagnostic: Diagnostic) -> Diagnostic:
    """Leave out each hint that names an option which only other commands have."""
    foreign = _foreign_options(settings_class)
    kept = tuple(hint for hint in diagnostic.hints if not _names_any(hint, foreign))
    return replace(diagnostic, hint=kept)


def _names_any(text: str, names: Set[str]) -> bool:
    return not names.isdisjoint(OPTION_IN_TEXT.findall(text))


def _foreign_options(settings_class: type[Settings]) -> Set[str]:
    """Another name in a message, such as a term of an offer, is no option and is never foreign."""
    by_position = {field.name for field, _ in options(settings_class) if not field.kw_only}
    with_flag = _option_names(settings_class) - by_position
    return _options_of_any_command() - with_flag


@cache
def _options_of_any_command() -> frozenset[str]:
    names: set[str] = set()
    for module in (_commands, _campaigns, _experiments, _project):
        for _, candidate in inspect.getmembers(module, inspect.isclass):
            if issubclass(candidate, Settings):
                names |= _option_names(candidate)
    return frozenset(names)


def _option_names(group: Any) -> set[str]:
    """The names of its options, and of those in any group that it holds."""
    names = set()
    for field, declared in options(group):
        names.add(field.name)
        if declared.flag_group:
            names |= _option_names(declared.flag_group)
    return names
