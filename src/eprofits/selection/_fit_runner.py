"""Run many fits, on this machine's cores or on a Dask cluster, and cache their predictions."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from eprofits import _progress
from eprofits._arrays import Floats
from eprofits._cluster import cluster_failed, dask_client
from eprofits._text import counted
from eprofits._validation import whole_number
from eprofits.diagnostics import DataWarning, InputError
from eprofits.selection._fit_cache import FitCache
from eprofits.selection._fitting import Fit, FitResult, TrainingData, run

# Runs fits, each under a key, and yields them as they finish. Each fit has one thread, so cores
# are not oversubscribed and results do not depend on where it ran.
Workers: TypeAlias = Callable[
    [Iterable[tuple[str, Fit]], TrainingData], Iterator[tuple[str, FitResult]]
]
_HARMLESS_LIBRARY_WARNINGS = "valid feature names|parallel.delayed"
_QUEUED_PER_THREAD = 4


@dataclass(frozen=True)
class FitRunner:
    """Runs fits on the workers, keeps their scores in the cache, and adds up their time."""

    workers: Workers
    cache: FitCache
    seconds: dict[str, dict[str, float]] = field(default_factory=dict)  # by family, then by work

    def add_time(self, family: str, *, fitting: float, scoring: float = 0.0) -> None:
        spent = self.seconds.setdefault(family, {"fitting": 0.0, "scoring": 0.0})
        spent["fitting"] += fitting
        spent["scoring"] += scoring

    def run(
        self,
        fits: dict[str, Callable[[], Fit]],
        data: TrainingData,
        *,
        task: str,
        reusable: Iterable[str],
    ) -> dict[str, FitResult]:
        """Run the fits, but for reusable ones in the cache. Return failures and kept models.

        Each fit is built only when its turn comes, so that a long queue holds no estimators.
        """
        cached = {key for key in reusable if self.cache.read(key) is not None}
        if cached:
            _progress.say(f"{task}: reusing {len(cached):,} of {counted(len(fits), 'fit')}.")
        pending = [key for key in fits if key not in cached]
        if not pending:
            return {}
        outcomes = self.workers(((key, fits[key]()) for key in pending), data)
        failed_or_kept = {}
        for key, outcome in _progress.track(outcomes, len(pending), task):
            if outcome.error is None:
                self.cache.write(key, outcome)
            if outcome.error is not None or outcome.model is not None:
                failed_or_kept[key] = outcome
        return failed_or_kept

    def scores_and_seconds(self, key: str) -> tuple[Floats, float]:
        """Read back a fit that has run."""
        outcome = self.cache.read(key)
        if outcome is None or outcome.scores is None:
            raise InputError(
                "The saved fits in the run folder were changed or removed while this run was using "
                "them.",
                code="fit-cache-changed",
                hint="Check that no other run writes to that folder, and run again.",
            )
        return outcome.scores, outcome.seconds


@contextmanager
def open_fit_runner(cache_folder: Path | None, *, jobs: int, threads: bool) -> Iterator[FitRunner]:
    """Start the workers. Without a folder, the cache lasts only as long as they do.

    Threads share the data and start at once, but only suit fits that run in compiled code.
    """
    if whole_number("jobs", jobs, -1) == 0:
        raise InputError("`jobs=` must be at least 1, or -1 for all cores.", code="out-of-range")
    with TemporaryDirectory() as temporary_folder:
        cache = FitCache(cache_folder or Path(temporary_folder))
        if dask_client() is None:
            backend = "threading" if threads else "loky"
            yield FitRunner(partial(_run_locally, jobs, backend), cache)
        else:
            yield FitRunner(partial(_run_on_cluster, dask_client()), cache)


def _run_locally(
    jobs: int, backend: str, fits: Iterable[tuple[str, Fit]], data: TrainingData
) -> Iterator[tuple[str, FitResult]]:
    options = {"inner_max_num_threads": 1} if backend == "loky" else {}
    with parallel_config(backend, **options), threadpool_limits(1), _deferring_warnings():
        parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1)
        try:
            yield from parallel(delayed(_run_with_key)(key, fit, data) for key, fit in fits)
        except BrokenExecutor as error:
            raise InputError(
                "A worker process died, perhaps for lack of memory.",
                code="worker-died",
                hint="Run again with fewer `jobs=`; the fits that finished are kept in the run "
                "folder.",
            ) from error


def _run_with_key(key: str, fit: Fit, data: TrainingData) -> tuple[str, FitResult]:
    return key, run(fit, data)


@contextmanager
def _deferring_warnings() -> Iterator[None]:
    """Threads share the warning filters, and so undo each other's. This puts them back."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        harmless = re.search(_HARMLESS_LIBRARY_WARNINGS, str(warning.message))
        if warning.category is not DataWarning and not harmless:
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )


def _run_on_cluster(
    client: Any, fits: Iterable[tuple[str, Fit]], data: TrainingData
) -> Iterator[tuple[str, FitResult]]:
    from distributed import KilledWorker, as_completed

    # As a task, the data outlives a dead worker. Scattered, as joblib's Dask backend does, it
    # would be lost with every fit that needs it.
    remote_data = client.submit(copy, data, pure=False)
    waiting = iter(fits)
    running = as_completed(loop=client.loop)
    fit_keys: dict[Any, str] = {}  # by the key of the future

    def fill_queue() -> None:
        threads = max(sum(client.nthreads().values()), 1)
        room = max(_QUEUED_PER_THREAD * threads - len(fit_keys), 0)
        for key, fit in islice(waiting, room):
            future = client.submit(_run_on_one_thread, fit, remote_data, pure=False)
            fit_keys[future.key] = key
            running.add(future)

    fill_queue()
    for future in running:
        try:
            outcome = future.result()
        except KilledWorker:
            outcome = FitResult(error="it killed every worker that it ran on")
        except Exception as error:
            raise cluster_failed("run a fit", error) from error
        yield fit_keys.pop(future.key), outcome
        fill_queue()


def _run_on_one_thread(fit: Fit, data: TrainingData) -> FitResult:
    with threadpool_limits(1):
        return run(fit, data)
