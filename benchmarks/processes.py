"""The time and the memory that a whole process takes, with its workers."""

import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SOURCE = Path(__file__).parents[1] / "src"
_RETRAIN = 3  # the status by which monitor advises that


@dataclass(frozen=True)
class Measured:
    output: str
    seconds: float
    cpu_seconds: float
    gigabytes: float  # the peak resident size, which is looked at ten times a second


def measure(*arguments, source=SOURCE, folder=None):
    """Run Python with these arguments, and with the package from ``source``."""
    environment = os.environ | {"PYTHONPATH": str(source)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled once
    began = time.perf_counter()
    cpu_before = _cpu_of_children()
    process = psutil.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    peak = 0
    while True:
        try:
            output, errors = process.communicate(timeout=0.1)
            break
        except subprocess.TimeoutExpired:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
    if process.returncode not in (0, _RETRAIN):
        sys.exit(f"{' '.join(map(str, arguments))} failed:\n{errors}")
    return Measured(
        output=output,
        seconds=time.perf_counter() - began,
        cpu_seconds=_cpu_of_children() - cpu_before,
        gigabytes=peak / 1e9,
    )


def command(*arguments, source=SOURCE, folder=None):
    return measure("-m", "eprofits", *arguments, source=source, folder=folder)


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
