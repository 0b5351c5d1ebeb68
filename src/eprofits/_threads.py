"""Running one function on several items at once, on threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from eprofits._arrays import BLOCK

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def map_in_threads(
    work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int | None
) -> Iterator[_Result]:
    """Yield the results in order, so that they do not depend on the number of threads.

    ``threads`` is read as scikit-learn's ``n_jobs`` is: None is one, and -1 is every processor.
    As with ``map``, nothing runs until the results are asked for.
    """
    if threads is None or threads == 1:
        yield from map(work, items)
        return
    # joblib's own pool polls for results, which adds 10 ms to every call, and a genetic search
    # makes a call for each generation. It also raises whichever error happens to come first.
    with ThreadPoolExecutor(_thread_count(threads)) as pool:
        yield from pool.map(work, items)


def map_ahead(
    work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int
) -> Iterator[_Result]:
    """As ``map_in_threads``, for large items: the next is fetched only when a thread is free."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[_Result]] = deque()
        for item in items:
            if len(running) == threads:
                yield running.popleft().result()
            running.append(pool.submit(work, item))
        while running:
            yield running.popleft().result()


def threads_for(rows: int, *, few: int = BLOCK, most: int = 4) -> int:
    """How many threads suit work on columns of this length.

    Up to ``few`` rows do not repay a pool. ``most`` limits memory, as each thread holds temporary
    arrays.
    """
    if rows <= few:
        return 1
    return min(_thread_count(-1), most)


def _thread_count(n_jobs: int) -> int:
    # Unlike os.cpu_count, joblib respects a container's limits. It is slow to import.
    from joblib import effective_n_jobs, parallel_config

    with parallel_config("threading"):
        return int(effective_n_jobs(n_jobs))
