"""The process around a command: its output streams, its warnings and errors, and its exit."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from typing import Any

from eprofits._console import as_flags, say
from eprofits.cli._commands import app
from eprofits.cli._parser import command_line
from eprofits.diagnostics import DataWarning, InputError, UnnamedRoles


def main(arguments: list[str] | None = None) -> None:
    """Run the command that these arguments, or else those of the process, ask for."""
    if arguments is None and sys.stdout is sys.__stdout__:
        _take_over_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="eprofits")
        except InputError as error:
            say(f"Error: {as_flags(str(error))}", "red")
            if isinstance(error, UnnamedRoles) and error.example:
                say("This command names them all. Its columns are guesses, so check each one:")
                say(command_line(arguments or sys.argv[1:], error.example))
            sys.exit(2)


def _take_over_process() -> None:
    """Change what only the owner of a process may change."""
    _guard_standard_output()
    # The collector would spend a third of the imports, and the exit, on objects that all stay.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A scheduler's stop must still remove the temporary files, which hold customers.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _guard_standard_output() -> None:
    """SciPy's MILP solver has a debugging line that no option stops, and that would spoil JSON.

    Its C buffer may be flushed as late as the exit, so the descriptor is never given back.
    """
    sys.stdout = os.fdopen(os.dup(1), "w", buffering=1, encoding=sys.stdout.encoding)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    text = str(message)
    if category is DataWarning:  # any other is a model's, whose arguments are no flags
        text = as_flags(text)
    say(f"Warning: {text}", "yellow")
