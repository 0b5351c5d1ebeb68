"""Where fits run: on this machine's cores, or on a Dask cluster."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from typing import Any, TypeAlias

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from eprofits import _progress
from eprofits._text import listing
from eprofits._validation import whole_number
from eprofits.diagnostics import DataWarning, InputError, missing_extra
from eprofits.selection._fitting import Fit, FitResult, TrainingData, run

# Runs fits, each under a key, and yields them as they finish. Each fit has one thread, so cores
# are not oversubscribed and results do not depend on where it ran.
Workers: TypeAlias = Callable[
    [Iterable[tuple[str, Fit]], TrainingData], Iterator[tuple[str, FitResult]]
]
_IDLE = "valid feature names|parallel.delayed"
_BOOSTERS = ("lightgbm", "xgboost", "xgboost-cpu", "catboost", "interpret-core")


@contextmanager
def workers(jobs: int, scheduler: str | None, threads: bool = False) -> Iterator[Workers]:
    """Threads share the data and start at once, but only suit fits that run in compiled code."""
    if whole_number("jobs", jobs, -1) == 0:
        raise InputError("`jobs=` must be at least 1, or -1 for all cores.")
    if scheduler is None:
        yield partial(_local, jobs, "threading" if threads else "loky")
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise missing_extra("`scheduler=`", "dask") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r}. Check `scheduler=`."
        ) from error
    with client:
        if not client.nthreads():
            _progress.say(f"Waiting for a worker to join {scheduler}.")
            client.wait_for_workers(1)
        ours = _versions()
        for theirs in client.run(_versions).values():
            if other := [name for name in theirs if ours.get(name, theirs[name]) != theirs[name]]:
                raise InputError(
                    f"A worker has other versions of {listing(sorted(other))}, so its models would "
                    "differ from this machine's. Install the same versions on every worker."
                )
        yield partial(_on_cluster, client)


def _versions() -> dict[str, str]:
    found = {}
    for name in ("eprofits", "scikit-learn", *_BOOSTERS):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def _keyed(key: str, fit: Fit, data: TrainingData) -> tuple[str, FitResult]:
    return key, run(fit, data)


@contextmanager
def _warnings_afterwards() -> Iterator[None]:
    """Threads share the warning filters, and so undo each other's. This puts them back."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for each in caught:
        if each.category is not DataWarning and not re.search(_IDLE, str(each.message)):
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def _local(
    jobs: int, backend: str, fits: Iterable[tuple[str, Fit]], data: TrainingData
) -> Iterator[tuple[str, FitResult]]:
    inner = {"inner_max_num_threads": 1} if backend == "loky" else {}
    with parallel_config(backend, **inner), threadpool_limits(1), _warnings_afterwards():
        parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1)
        try:
            yield from parallel(delayed(_keyed)(key, fit, data) for key, fit in fits)
        except BrokenExecutor as error:
            raise InputError(
                "A worker process died, perhaps for lack of memory. Run again with fewer `jobs=`; "
                "the fits that finished are kept in the run folder."
            ) from error


def _run_alone(fit: Fit, data: TrainingData) -> FitResult:
    with threadpool_limits(1):
        return run(fit, data)


def _on_cluster(
    client: Any, fits: Iterable[tuple[str, Fit]], data: TrainingData
) -> Iterator[tuple[str, FitResult]]:
    from distributed import KilledWorker, as_completed

    # As a task, the data outlives a dead worker. Scattered, as joblib's Dask backend does, it
    # would be lost with every fit that needs it.
    shared = client.submit(copy, data, pure=False)
    waiting, running = iter(fits), as_completed(loop=client.loop)
    keys: dict[Any, str] = {}

    def top_up() -> None:
        room = 4 * max(sum(client.nthreads().values()), 1) - len(keys)
        for key, fit in islice(waiting, max(room, 0)):
            future = client.submit(_run_alone, fit, shared, pure=False)
            keys[future.key] = key
            running.add(future)

    top_up()
    for future in running:
        try:
            outcome = future.result()
        except KilledWorker:
            outcome = FitResult(error="it killed every worker that it ran on")
        except Exception as error:
            raise InputError(
                f"The cluster could not run a fit: {error!r}. Its workers need the same packages "
                "as this machine."
            ) from error
        yield keys.pop(future.key), outcome
        top_up()
