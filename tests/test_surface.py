"""The Python API and the flags that the manual shows, as surface.txt pins them.

A line there may gain an optional parameter or a flag. Any other change breaks someone's program.
The keys of the JSON are promised by the manual itself: see test_results_page.py.
"""

import difflib
import inspect
import tomllib
from pathlib import Path

import pytest
import typer

import eprofits
from eprofits.cli._commands import app
from public import MODULES, members, parameters, public

PINNED = Path(__file__).with_name("surface.txt")


def pin(name, member):
    """A name with any parameters. Keywords are sorted, as their order is no promise."""
    declared = parameters(member)
    if declared is None:
        return name

    def order(parameter):
        return parameter.kind, parameter.name if parameter.kind is parameter.KEYWORD_ONLY else ""

    return f"{name}{inspect.Signature(sorted(declared, key=order))}".replace("Ellipsis", "...")


def python_api():
    for module in MODULES:
        for name, owner in sorted(public(module).items()):
            yield pin(f"{module}.{name}", owner)
            for member_name, member in members(owner).items():
                yield pin(f"{module}.{name}.{member_name}", member)


def command_lines():
    for name, command in typer.main.get_command(app).commands.items():
        arguments = []
        flags = []
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                arguments.append(parameter.name)
            else:
                flags += [*parameter.opts, *parameter.secondary_opts]
        yield " ".join(["eprofits", name, *arguments, *sorted(flags)])


def test_names_and_flags_are_as_pinned(tmp_path):
    lines = [*python_api(), *command_lines()]
    pinned = PINNED.read_text().splitlines()
    if lines != pinned:
        current = tmp_path / PINNED.name
        current.write_text("".join(f"{line}\n" for line in lines))
        changes = "\n".join(difflib.unified_diff(pinned, lines, n=0, lineterm=""))
        pytest.fail(f"{changes}\nIf this only adds what is meant to be public, pin {current}.")


def test_a_pin_changes_with_whatever_would_break_a_call():
    before = pin("f", lambda a, b=1, *, c=2, d=3: None)
    assert pin("f", lambda a, b=1, *, d=3, c=2: None) == before
    for broken in (
        lambda b=1, a=0, *, c=2, d=3: None,
        lambda a, *, b=1, c=2, d=3: None,
        lambda a, b=1, *, c=2: None,
        lambda a, b=1, *, c=2, d=4: None,
    ):
        assert pin("f", broken) != before


def test_the_version_is_that_of_the_distribution():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    assert eprofits.__version__ == project["project"]["version"]


def test_the_package_shows_its_public_names_and_no_others():
    assert sorted(dir(eprofits)) == sorted(eprofits.__all__)
    with pytest.raises(AttributeError, match="no_such_name"):
        _ = eprofits.no_such_name
