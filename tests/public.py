"""The public names, with their members and parameters."""

import inspect
import re
from enum import EnumType
from importlib import import_module

MODULES = ["eprofits", "eprofits.metrics", "eprofits.models"]


def public(module):
    found = import_module(module)
    return {name: getattr(found, name) for name in found.__all__}


def members(owner):
    """What a class of ours offers, leaving out its settings and what scikit-learn adds."""
    ours = [
        each for each in getattr(owner, "__mro__", ()) if each.__module__.startswith("eprofits")
    ]
    names = {name for each in ours for name in vars(each)}
    names -= (
        set(inspect.signature(owner).parameters) if ours and hasattr(owner, "get_params") else set()
    )
    hidden = re.compile(r"_.*|set_\w+_request|get_metadata_routing")
    return {name: getattr(owner, name) for name in sorted(names) if not hidden.fullmatch(name)}


def parameters(value):
    """Without annotations, and with only those defaults that print alike everywhere."""
    if not callable(value) or (inspect.isclass(value) and not inspect.isfunction(value.__init__)):
        return None
    if isinstance(value, EnumType):
        return None
    if hasattr(value, "parameter_names") and not inspect.isclass(value):
        *given, rest = parameters(value.score)
        own = [inspect.Parameter(name, rest.KEYWORD_ONLY) for name in sorted(value.parameter_names)]
        return [*given, *own, rest]
    kept = []
    for each in inspect.signature(value).parameters.values():
        if each.name.startswith("_"):
            return None  # a result, which users do not construct
        plain = each.default is each.empty or isinstance(each.default, str | float | int | tuple)
        default = each.default if plain or each.default is None else ...
        kept += [each.replace(annotation=each.empty, default=default)] * (each.name != "self")
    return kept
