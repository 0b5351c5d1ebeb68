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
_HEADING = "Parameters\n----------\n"
_BEFORE_SECTION = re.compile(r"\n\n(?=\w[\w ]*\n-{3,}\n)")
_ENTRY = re.compile(r"^(\S.*)\n((?: .*\n|\n)*)", re.MULTILINE)
_STARS = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}


def documented(*glossaries: str, keywords: Mapping[str, Any] = {}) -> Callable[[_Owner], _Owner]:
    """Complete the Parameters section of a class or function, in the order of its signature.

    The docstring's own description of a parameter wins, and after it that of the last glossary.
    ``keywords`` are the arguments that arrive through ``**``, each with its default or None.
    Only ``__doc__`` changes: the class or function is not wrapped.
    """

    def complete(owner: _Owner) -> _Owner:
        if owner.__doc__:  # python -OO removes docstrings
            doc = inspect.cleandoc(owner.__doc__)
            owner.__doc__ = _completed(doc, _defaults(owner, keywords), glossaries)
        return owner

    return complete


def with_example(example: str) -> Callable[[_Owner], _Owner]:
    """End a docstring with an example that several share."""

    def complete(owner: _Owner) -> _Owner:
        if owner.__doc__:
            owner.__doc__ = f"{inspect.cleandoc(owner.__doc__)}\n\nExamples\n--------\n{example}"
        return owner

    return complete


def _completed(doc: str, defaults: dict[str, Any], glossaries: tuple[str, ...]) -> str:
    opening, *sections = _BEFORE_SECTION.split(doc)
    written = "\n".join(each[len(_HEADING) :] for each in sections if each.startswith(_HEADING))
    known = {name: text for each in (*glossaries, written) for name, text in _read(each).items()}
    entries = [
        f"{name}\n{_with_default(known[name], defaults.get(name))}"
        for name in dict.fromkeys([*defaults, *_read(written)])
        if name in known
    ]
    others = [each for each in sections if not each.startswith(_HEADING)]
    return "\n\n".join([opening, *[_HEADING + "\n".join(entries)] * bool(entries), *others])


@cache
def _read(entries: str) -> dict[str, str]:
    """Map each name to its indented description. Names that share a line share a description."""
    found = _ENTRY.findall(entries + "\n")
    return {name: text.rstrip() for names, text in found for name in names.split(", ")}


def _defaults(owner: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Map each parameter, spelt as a docstring spells it, to its default."""
    signature = inspect.signature(owner.__init__ if inspect.isclass(owner) else owner)
    found: dict[str, Any] = {}
    for name, each in signature.parameters.items():
        if each.kind is each.VAR_KEYWORD:
            found |= keywords
        found[_STARS.get(each.kind.name, "") + name] = each.default
    return found


def _with_default(text: str, default: Any) -> str:
    """State a simple default, unless the description already does."""
    if not isinstance(default, str | int | float) or re.search("(?i)(by|the) default[ ,.)]", text):
        return text
    shown = f'"{default}"' if isinstance(default, str) else default
    return f"{text}\n    The default is ``{shown}``."
