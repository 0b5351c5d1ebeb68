"""Where the parser of the command line differs from Typer's own."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from subprocess import list2cmdline
from typing import Any

from typer.core import TyperCommand, TyperGroup

from eprofits import diagnostics
from eprofits.io._paths import without_password, without_passwords
from eprofits.settings._option import HelpSection

# Those that most people need, which each command's help shows first.
_USUAL_FLAGS = {
    "demo": "out currency",
    "init": "out margin offer budget currency",
    "update": "as_of dry_run",
    "overview": "out segment join currency",
    "check": "out label id",
    "prepare": "out horizon events",
    "compare": "out margin accept_rate offer horizon currency",
    "evaluate": "score out margin accept_rate currency",
    "learn": "out arm control_arm offer ledger",
    "plan": "out offer budget max_contacts control ledger do_not_contact",
    "audit": "out ledger as_of missing",
    "monitor": "out ledger",
    "campaigns": "withdraw",
}


class CommandGroup(TyperGroup):
    """The parser of ``eprofits`` itself."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_in_help(super().get_params(ctx))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        with _hiding_passwords(args):
            return super().resolve_command(ctx, args)


class Subcommand(TyperCommand):
    """The parser of one command. No value that the user gave is dropped in silence."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params = _usual_first(self.params, _USUAL_FLAGS.get(str(self.name), "").split())

    def get_params(self, ctx: Any) -> list[Any]:
        parameters: list[Any] = super().get_params(ctx)
        for parameter in parameters:
            if parameter.name == "help":  # or it would stand alone above the usual flags
                parameter.rich_help_panel = HelpSection.RUN.value
        return _without_types_in_help(parameters)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _hiding_passwords(args):
            _, _, flags_as_typed = self.make_parser(ctx).parse_args(list(args))
            _warn_of_repeats(flags_as_typed)
            return super().parse_args(ctx, args)


def _usual_first(parameters: list[Any], usual: list[str]) -> list[Any]:
    by_name = {parameter.name: parameter for parameter in parameters}
    first = [by_name.pop(name) for name in usual]
    for parameter in first:
        parameter.rich_help_panel = "Usual options"
    return [*first, *by_name.values()]


def _warn_of_repeats(flags: list[Any]) -> None:
    for flag, times in Counter(flags).items():
        if times > 1 and not flag.multiple and not _is_switch(flag):
            diagnostics.warn(
                "repeated-flag",
                f"{flag.opts[0]} was given {times} times, and only the last one counts.",
            )


def _is_switch(parameter: Any) -> bool:
    return bool(getattr(parameter, "is_flag", False))


def _without_types_in_help(parameters: list[Any]) -> list[Any]:
    """Typer would show <bool> beside a switch, and <str> beside an argument."""
    for parameter in parameters:
        if _is_switch(parameter):
            parameter.metavar = ""
        elif parameter.param_type_name == "argument":
            parameter.display_type_rich = lambda ctx: None
    return parameters


@contextmanager
def _hiding_passwords(args: list[str]) -> Iterator[None]:
    """The parser's errors quote what was typed, which may hold a password."""
    typed = [word.partition("=")[2] if word.startswith("--") else word for word in args]
    try:
        yield
    except Exception as error:  # Typer does not export the class of its errors
        message = getattr(error, "message", None)
        if isinstance(message, str):
            vars(error)["message"] = without_passwords(message, typed)
        raise


def command_line(arguments: list[str], more_flags: Mapping[str, str] = {}) -> str:
    """The command with more flags, quoted for the user's shell."""
    words = ["eprofits", *map(without_password, arguments)]
    for name, setting in more_flags.items():
        words += [f"--{name}", setting]
    if os.name == "nt":
        return list2cmdline(words)
    return shlex.join(words)
