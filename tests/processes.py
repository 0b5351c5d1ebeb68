"""Processes of the tests' own, which run side by side or really die."""

import multiprocessing
import os
import shutil
import sys
import warnings
from pathlib import Path

from eprofits.io.database._transaction import Transaction

KILLED = 9
PRELOADED = [
    "eprofits.api._audit",
    "eprofits.api._evaluate",
    "eprofits.api._plan",
    "eprofits.api._update",
    "pytest",
    "sqlalchemy.dialects.sqlite",
]
STEPS = {"commit": (Transaction, "commit"), "move": (Path, "replace"), "clear": (shutil, "rmtree")}


def start(work, *arguments):
    """Start a process. A fork server saves each one the time of importing the package."""
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    if sys.platform != "win32":
        context.set_forkserver_preload(PRELOADED)
    process = context.Process(target=work, args=arguments)
    process.start()
    return process


def die_at(function, fatal_call):
    owner, name = STEPS[function]
    real = getattr(owner, name)
    calls = []

    def deadly(*arguments, **keywords):
        calls.append(arguments)
        if len(calls) == fatal_call:
            os._exit(KILLED)
        return real(*arguments, **keywords)

    setattr(owner, name, deadly)
    warnings.simplefilter("ignore")
