"""Running a command line, with its warnings and errors in the words of the command."""

import io
import sys
import warnings
from collections.abc import Callable
from typing import Any

from eprofits._console import as_flags, say
from eprofits.cli._commands import app
from eprofits.cli._parser import command_line
from eprofits.diagnostics import DataWarning, InputError, UnnamedRoles


def run(arguments: list[str] | None, before_work: Callable[[], None] | None = None) -> None:
    """``before_work`` is called when the command has been imported, and is about to start."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="eprofits", obj=before_work)
        except InputError as error:
            say(f"Error: {as_flags(str(error))}", "red")
            if isinstance(error, UnnamedRoles) and error.example:
                say("This command names them all. Its columns are guesses, so check each one:")
                say(command_line(arguments or sys.argv[1:], error.example))
            sys.exit(2)


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    text = str(message)
    if category is DataWarning:  # any other is a model's, whose arguments are no flags
        text = as_flags(text)
    say(f"Warning: {text}", "yellow")
