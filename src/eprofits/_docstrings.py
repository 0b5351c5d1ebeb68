"""Parameter descriptions that are written once and appear in every docstring that needs them.

A glossary is a string that is laid out like the body of a numpy-style Parameters section. The
decorator ``documented`` looks up each parameter that a docstring does not describe itself:

>>> GLOSSARY = '''
... margin
...     The share of revenue that is profit.
... '''
>>> @documented(GLOSSARY)
... def profit(revenue, margin=0.3):
...     '''Return a customer's monthly profit.
...
...     Parameters
...     ----------
...     revenue
...         What the customer pays each month.
...     '''
>>> print(profit.__doc__)
Return a customer's monthly profit.
<BLANKLINE>
Parameters
----------
revenue
    What the customer pays each month.
margin
    The share of revenue that is profit.
    The default is ``0.3``.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

_Owner = TypeVar("_Owner")
_PARAMETERS_HEADING = "Parameters\n----------\n"
_BEFORE_SECTION = re.compile(r"\n\n(?=\w[\w ]*\n-{3,}\n)")
_ENTRY = re.compile(r"^(\S.*)\n((?: .*\n|\n)*)", re.MULTILINE)
_STATES_DEFAULT = re.compile("(?i)(by|the) default[ ,.)]")


def documented(*glossaries: str, keywords: Mapping[str, Any] = {}) -> Callable[[_Owner], _Owner]:
    """Complete the Parameters section of a class or function, in the order of its signature.

    The docstring's own description of a parameter wins, and after it that of the last glossary.
    ``keywords`` are the arguments that arrive through ``**``, each with its default or None.
    Only ``__doc__`` changes: the class or function is not wrapped.
    """

    def complete(owner: _Owner) -> _Owner:
        if owner.__doc__:  # python -OO removes docstrings
            doc = inspect.cleandoc(owner.__doc__)
            owner.__doc__ = _add_parameters(doc, _defaults(owner, keywords), glossaries)
        return owner

    return complete


def with_example(example: str) -> Callable[[_Owner], _Owner]:
    """End a docstring with an example that several share."""

    def complete(owner: _Owner) -> _Owner:
        if owner.__doc__:
            owner.__doc__ = f"{inspect.cleandoc(owner.__doc__)}\n\nExamples\n--------\n{example}"
        return owner

    return complete


def _add_parameters(doc: str, defaults: dict[str, Any], glossaries: tuple[str, ...]) -> str:
    """Return the docstring with a whole Parameters section after its opening."""
    opening, *sections = _BEFORE_SECTION.split(doc)
    in_docstring: dict[str, str] = {}
    other_sections = []
    for section in sections:
        if section.startswith(_PARAMETERS_HEADING):
            in_docstring |= _descriptions(section.removeprefix(_PARAMETERS_HEADING))
        else:
            other_sections.append(section)

    descriptions: dict[str, str] = {}
    for glossary in glossaries:
        descriptions |= _descriptions(glossary)
    descriptions |= in_docstring

    entries = [
        f"{name}\n{_with_default(descriptions[name], defaults.get(name))}"
        for name in dict.fromkeys([*defaults, *in_docstring])
        if name in descriptions
    ]
    parts = [opening]
    if entries:
        parts.append(_PARAMETERS_HEADING + "\n".join(entries))
    return "\n\n".join([*parts, *other_sections])


@cache
def _descriptions(glossary: str) -> dict[str, str]:
    """Map each name to its indented description. Names that share a line share a description."""
    by_name = {}
    for names, description in _ENTRY.findall(glossary + "\n"):
        for name in names.split(", "):
            by_name[name] = description.rstrip()
    return by_name


def _defaults(owner: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Map each parameter, spelt as a docstring spells it, to its default."""
    signature = inspect.signature(owner.__init__ if inspect.isclass(owner) else owner)
    defaults: dict[str, Any] = {}
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            defaults |= keywords
            defaults[f"**{name}"] = parameter.default
        elif parameter.kind is parameter.VAR_POSITIONAL:
            defaults[f"*{name}"] = parameter.default
        else:
            defaults[name] = parameter.default
    return defaults


def _with_default(description: str, default: Any) -> str:
    """State a simple default, unless the description already does."""
    if not isinstance(default, str | int | float) or _STATES_DEFAULT.search(description):
        return description
    shown = f'"{default}"' if isinstance(default, str) else default
    return f"{description}\n    The default is ``{shown}``."
