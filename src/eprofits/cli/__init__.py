"""The ``eprofits`` command: options in, tables out."""

from eprofits.cli._main import main

__all__ = ["main"]
