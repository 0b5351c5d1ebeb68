"""The ``eprofits`` command: options in, tables out."""

from eprofits.cli._commands import main

__all__ = ["main"]
