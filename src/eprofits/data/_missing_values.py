"""Leave out the rows that lack a needed value, and say how many each column costs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from operator import and_
from typing import Any

import narwhals as nw

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import count, filled, totals

_MOST_LOST = 0.1  # the share of rows
_FEW_ROWS = 20


def is_large_loss(lost: float, rows: float) -> bool:
    """Whether so many faulty rows would make the figures of the others misleading."""
    return lost >= _FEW_ROWS and lost > _MOST_LOST * rows


def complete_rows(
    frame: Any,
    needed: Sequence[str],
    first: Mapping[str, nw.Expr] = {},
    essential: Collection[str] = (),
) -> nw.Expr:
    """The rows that have every needed value. The others are warned of.

    ``first`` has columns that come before those, each with its own test for having a value.
    ``essential`` columns may be empty in only a few rows.
    """
    kept = rows_kept_by_column(frame, needed, first)
    counts = totals(frame, {0: nw.len()} | {name: count(rows) for name, rows in kept.items()})
    report_lost_rows(kept, counts.values(), essential)
    return list(kept.values())[-1]


def rows_kept_by_column(
    frame: Any, needed: Sequence[str], first: Mapping[str, nw.Expr] = {}
) -> dict[str, nw.Expr]:
    """For each column in turn, the rows that have a value in it and in all before it."""
    tests = {name: filled(frame, name) for name in (*first, *needed)}
    tests.update(first)
    return dict(zip(tests, accumulate(tests.values(), and_), strict=True))


def report_lost_rows(
    names: Iterable[str], counts: Iterable[float | None], essential: Collection[str]
) -> None:
    """``counts`` are of all the rows, and then of those that are kept after each column."""
    sizes = [int(size or 0) for size in counts]
    for name, (before, after) in zip(names, pairwise(sizes), strict=True):
        if not after:
            raise empty_column(name)
        if name in essential and is_large_loss(before - after, before):
            ask_of_missing_values(name, before - after, counted(before, "row"))
        elif after < before:
            diagnostics.warn(
                "missing-values",
                f"Left out {counted(before - after, 'row')} where {name!r} is missing (empty or "
                "NaN).",
                "Fill in those cells to include them.",
            )


def ask_of_missing_values(name: str, lost: int, among: str) -> None:
    diagnostics.ask(
        "missing-values",
        f"Of {among}, there are {counted(lost, 'row')} where {name!r} is missing (empty or NaN). "
        "Without so many, the figures would not describe your customers.",
        "Fill in those cells, with 0 for a customer who pays nothing, or remove the rows that are "
        "not customers.",
    )


def warn_of_copies(copies: int) -> None:
    if copies:
        diagnostics.warn(
            "repeated-rows-dropped",
            f"Left out {counted(copies, 'row')} that only repeated an earlier one.",
        )


def empty_column(name: str) -> InputError:
    return InputError(
        f"No row is left once the rows with an empty {name!r} are left out.",
        code="no-usable-rows",
        hint="Fill in that column.",
    )
