"""The API reference, from the docstrings: python docs/reference.py > docs/api.md"""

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


def signature(value):
    kept = parameters(value)
    return "" if kept is None else str(inspect.Signature(kept)).replace("Ellipsis", "...")


def markdown(docstring):
    text = re.sub(r":\w+:`([^`]+)`", r"`\1`", docstring).replace("``", "`")
    text = re.sub(r"^(\w+)\n-{3,}\n", r"\1:\n\n", text, flags=re.MULTILINE)
    text = re.sub(r"^([\w*, ]+)\n {4}(?=\S)", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"\n {4}(?=\S)", " ", text)
    return re.sub(r"(^>>> .*(\n.+)*)", r"```text\n\1\n```", text, flags=re.MULTILINE)


def entry(name, value, shown):
    yield f"### {name}\n\n`{name}{signature(value)}`\n\n{markdown(inspect.getdoc(value))}\n"
    own, shared = [], {}
    for member, each in members(value).items():
        if not (callable(each) or hasattr(each, "__get__")) or not each.__doc__:
            continue
        line = f"- `{member}{signature(each)}`: {' '.join(markdown(inspect.getdoc(each)).split())}"
        if shown.setdefault(line, name) == name:
            own.append(line)
        else:
            shared.setdefault(shown[line], []).append(f"`{member}`")
    own += [f"- {', '.join(each)}: as in `{owner}`." for owner, each in shared.items()]
    if own:
        yield "Members:\n\n" + "\n".join(own) + "\n"


def page():
    parts, shown = ["# API reference\n\nBuilt from the docstrings by `reference.py`.\n"], {}
    for module in MODULES:
        parts.append(f"## {module}\n")
        for name, value in public(module).items():
            parts += entry(name, value, shown)
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
