"""Work on the parts of a table: on this machine's threads, or on a command's Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from eprofits import _progress
from eprofits._text import listing
from eprofits._threads import map_ahead
from eprofits.diagnostics import InputError, missing_extra

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")

_PACKAGES = (
    "eprofits",
    "polars",
    "scikit-learn",
    "lightgbm",
    "xgboost",
    "xgboost-cpu",
    "catboost",
    "interpret-core",
)
_CLIENT: ContextVar[Any] = ContextVar("eprofits_dask_client", default=None)


@contextmanager
def connected_to(scheduler: str | None) -> Iterator[None]:
    """The steps of a command share its connection."""
    if scheduler is None or dask_client() is not None:
        yield
        return
    with _connect(scheduler) as client:
        _check_cluster(client, scheduler)
        token = _CLIENT.set(client)
        try:
            yield
        finally:
            _CLIENT.reset(token)


def dask_client() -> Any:
    """That of the running command, or None."""
    return _CLIENT.get()


def map_parts(
    work: Callable[[_Part], _Result], parts: Iterable[_Part], threads: int = 1
) -> Iterator[_Result]:
    """Yield the results in order. A part is fetched only when there is a worker for it.

    ``work`` may run in another process, so it must return whatever it has to say.
    """
    client = dask_client()
    if client is not None:
        return _map_on_cluster(client, work, parts)
    return map(work, parts) if threads == 1 else map_ahead(work, parts, threads)


def _map_on_cluster(
    client: Any, work: Callable[[_Part], _Result], parts: Iterable[_Part]
) -> Iterator[_Result]:
    running: deque[Any] = deque()
    for part in parts:
        # Within its task, a part outlives a dead worker. Scattered, it would be lost.
        running.append(client.submit(work, part, pure=False))
        if len(running) > sum(client.nthreads().values()):
            yield _result_of(running.popleft())
    while running:
        yield _result_of(running.popleft())


def _result_of(future: Any) -> Any:
    try:
        return future.result()
    except InputError:
        raise
    except Exception as error:
        raise cluster_failed("work on a part of the customers", error) from error


def cluster_failed(task: str, error: Exception) -> InputError:
    return InputError(
        f"The cluster could not {task}: {error!r}.",
        code="cluster-failed",
        hint="Its workers need the same packages as this machine, and enough memory.",
    )


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise missing_extra("`scheduler=`", "dask") from error
    try:
        return Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r}.",
            code="no-scheduler",
            hint="Check `scheduler=`.",
        ) from error


def _check_cluster(client: Any, scheduler: str) -> None:
    """Wait for a worker, and refuse any whose libraries differ from this machine's."""
    if not client.nthreads():
        _progress.say(f"Waiting for a worker to join {scheduler}.")
        client.wait_for_workers(1)
    ours = _installed_versions()
    for theirs in client.run(_installed_versions).values():
        differing = sorted(name for name in ours.keys() & theirs if ours[name] != theirs[name])
        if differing:
            raise InputError(
                f"A worker has other versions of {listing(differing)}, so its results would "
                "differ from this machine's.",
                code="worker-versions-differ",
                hint="Install the same versions on every worker.",
            )


def _installed_versions() -> dict[str, str]:
    from importlib.metadata import PackageNotFoundError, version  # slow to import

    versions = {}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
