"""Leave out the rows that lack a needed value, and say how many each column costs."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from operator import and_
from typing import Any

import narwhals as nw

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import count, filled, totals


def complete_rows(frame: Any, needed: Sequence[str], first: Mapping[str, nw.Expr] = {}) -> nw.Expr:
    """The rows that have every needed value. The others are warned of.

    ``first`` has columns that come before those, each with its own test for having a value.
    """
    kept = rows_kept_by_column(frame, needed, first)
    counts = totals(frame, {0: nw.len()} | {name: count(rows) for name, rows in kept.items()})
    report_lost_rows(kept, counts.values())
    return list(kept.values())[-1]


def rows_kept_by_column(
    frame: Any, needed: Sequence[str], first: Mapping[str, nw.Expr] = {}
) -> dict[str, nw.Expr]:
    """For each column in turn, the rows that have a value in it and in all before it."""
    tests = {name: filled(frame, name) for name in (*first, *needed)}
    tests.update(first)
    return dict(zip(tests, accumulate(tests.values(), and_), strict=True))


def report_lost_rows(names: Iterable[str], counts: Iterable[float | None]) -> None:
    """``counts`` are of all the rows, and then of those that are kept after each column."""
    sizes = [int(size or 0) for size in counts]
    for name, (before, after) in zip(names, pairwise(sizes), strict=True):
        if not after:
            raise empty_column(name)
        if after < before:
            diagnostics.warn(
                "missing-values",
                f"Left out {counted(before - after, 'row')} where {name!r} is missing (empty or "
                "NaN).",
                "Fill in those cells to include them.",
            )


def empty_column(name: str) -> InputError:
    return InputError(
        f"No row is left once the rows with an empty {name!r} are left out.",
        code="no-usable-rows",
        hint="Fill in that column.",
    )
