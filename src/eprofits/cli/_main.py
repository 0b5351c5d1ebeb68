"""The process around a command: its libraries' threads, its collector, its output and its exit."""

import atexit
import ctypes
import gc
import os
import signal
import sys

_M_ARENA_MAX = -8  # in glibc's malloc.h


def main(arguments: list[str] | None = None) -> None:
    """Run the command that these arguments, or else those of the process, ask for."""
    owns_process = arguments is None and sys.stdout is sys.__stdout__
    if owns_process:
        _take_over_process()

    from eprofits.cli._running import run  # which loads NumPy, so the process must be set up

    run(arguments, before_work=_resume_collector if owns_process else None)


def _take_over_process() -> None:
    """Change what only the owner of a process may change."""
    _guard_standard_output()
    # OpenBLAS keeps each idle thread spinning for a while. At its shortest wait, they sleep.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    _share_freed_memory()
    # The collector would spend a third of the imports, and the exit, on objects that all stay.
    gc.disable()
    atexit.register(gc.freeze)
    # A scheduler's stop must still remove the temporary files, which hold customers.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _share_freed_memory() -> None:
    """glibc gives each thread a heap of its own, and so keeps what one frees from the others."""
    if sys.platform != "linux" or "MALLOC_ARENA_MAX" in os.environ:
        return
    c_library = ctypes.CDLL(None)
    if hasattr(c_library, "mallopt"):
        c_library.mallopt(_M_ARENA_MAX, 1)


def _resume_collector() -> None:
    """Collect the garbage of the work, and pass over all that the imports have made."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def _guard_standard_output() -> None:
    """SciPy's MILP solver has a debugging line that no option stops, and that would spoil JSON.

    Its C buffer may be flushed as late as the exit, so the descriptor is never given back.
    """
    sys.stdout = os.fdopen(os.dup(1), "w", buffering=1, encoding=sys.stdout.encoding)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
