"""The public names, with their members and parameters."""

import inspect
import re
from enum import EnumType
from importlib import import_module
from inspect import Parameter

MODULES = ["eprofits", "eprofits.metrics", "eprofits.models"]
HIDDEN = re.compile(r"_.*|set_\w+_request|get_metadata_routing")


def public(module_name):
    module = import_module(module_name)
    return {name: getattr(module, name) for name in module.__all__}


def members(owner):
    """What a class of ours offers, leaving out its settings and what scikit-learn adds."""
    bases = getattr(owner, "__mro__", ())
    our_bases = [base for base in bases if base.__module__.startswith("eprofits")]
    names = {name for base in our_bases for name in vars(base)}
    if our_bases and hasattr(owner, "get_params"):
        names -= set(inspect.signature(owner).parameters)
    return {name: getattr(owner, name) for name in sorted(names) if not HIDDEN.fullmatch(name)}


def parameters(function):
    """Its parameters without annotations, or None for what users do not call."""
    if not callable(function) or isinstance(function, EnumType):
        return None
    if inspect.isclass(function) and not inspect.isfunction(function.__init__):
        return None
    if hasattr(function, "parameter_names") and not inspect.isclass(function):
        return _metric_parameters(function)
    declared = inspect.signature(function).parameters
    if any(name.startswith("_") for name in declared):
        return None  # a result, which users do not construct
    return [_plain(parameter) for name, parameter in declared.items() if name != "self"]


def _metric_parameters(metric):
    *arguments, other_keywords = parameters(metric.score)
    keywords = [Parameter(name, Parameter.KEYWORD_ONLY) for name in sorted(metric.parameter_names)]
    return [*arguments, *keywords, other_keywords]


def _plain(parameter):
    """Keep only a default that prints alike everywhere."""
    default = parameter.default
    if default is not Parameter.empty and not isinstance(default, str | float | int | tuple | None):
        default = ...
    return parameter.replace(annotation=Parameter.empty, default=default)
