"""Which rows of snapshots count: one for each month in which a customer still was one."""

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, listing
from eprofits.data._calendar import (
    date_of,
    month_name,
    months,
)
from eprofits.data.billing._periods import (
    State,
    ever_so_far,
    following,
    previous,
)
from eprofits.data.history._records import places_of_repeats
from eprofits.diagnostics import Diagnostic, InputError

_MONTH = pl.col("month")
_DATE = pl.col("date")
_PLACE = pl.col("place")


def snapshot_month(dates: pl.Series) -> pl.Expr:
    """Snapshots that are taken around midnight may fall on either side of a month's end.

    London's midnight does so in UTC. By the calendar, one month would have two and another none.
    """
    distinct = dates.unique().sort()
    is_first = distinct.cast(pl.Date).dt.day() == 1
    is_last = (distinct + 1).cast(pl.Date).dt.day() == 1
    has_both_sides_of_one_end = (distinct.diff() == 1).any()
    if not (is_first | is_last).all() or has_both_sides_of_one_end:
        return months(_DATE)
    # The earliest keeps its month, so that a longer export numbers the months alike.
    return months(_DATE + 1) if is_first[0] else months(_DATE - 1)


def one_row_a_month(rows: pl.DataFrame) -> pl.DataFrame:
    if places_of_repeats(rows.select("customer", "month")).is_empty():
        return rows
    dates = rows.group_by("customer", "month").agg(_DATE.n_unique())["date"]
    several_a_month = (dates > 1).sum() > 0.2 * len(dates)
    within = ["month"] if several_a_month else ["customer", "month"]
    latest = rows.filter(_DATE.max().over(within) == _DATE)
    if len(latest) < len(rows):
        diagnostics.warn(
            "several-snapshots-a-month",
            "The file has several dates within a month, and only each month's last snapshot is "
            f"used. That keeps {len(latest):,} of {len(rows):,} rows.",
        )
    total = pl.col("revenue").sum().over("customer", "month")
    latest = latest.sort("revenue", "row").with_columns(total)
    monthly = latest.unique(["customer", "month"], keep="last")
    if len(monthly) < len(latest):
        diagnostics.warn(
            "several-rows-a-snapshot",
            f"In {counted(len(latest) - len(monthly), 'row')}, a customer appears again on the "
            "same date. Their revenue is added up, and their other columns come from the row with "
            "the highest revenue.",
        )
    return monthly


def by_customer_and_month(rows: pl.DataFrame) -> pl.DataFrame:
    """Those of a large export are so already, and sorting would copy them."""
    customer = pl.col("customer")
    is_early = (customer < customer.shift()) | (previous(_MONTH, "customer") > _MONTH)
    return rows.sort("customer", "month") if rows.select(is_early.any()).item() else rows


def snapshot_places(months: pl.Series, grid: pl.Series) -> pl.Series:
    return grid.search_sorted(months).cast(pl.Int32)


def warn_of_missing_months(grid: np.ndarray) -> None:
    missing = np.setdiff1d(np.arange(grid[0], grid[-1]), grid).tolist()
    evenly_spaced = len(grid) >= 3 and not np.ptp(np.diff(grid))  # quarterly ones lack nothing
    if missing and not evenly_spaced:
        diagnostics.warn(
            "missing-snapshots",
            f"There is no full snapshot of the customers for {counted(len(missing), 'month')}: "
            f"{listing(map(month_name, missing), 6)}. Nobody counts as having left just because of "
            "that gap, but periods that end in such a month have no known outcome.",
            "Add those months to the export if you have them.",
        )


def _losses(rows: pl.DataFrame) -> pl.DataFrame:
    """For each snapshot, how many of the previous one's customers it lacks, and how many return."""
    grid = rows["month"].unique().sort()
    rows = rows.select("customer", place=snapshot_places(rows["month"], grid))
    rows = rows.select("place", step=(following(_PLACE, "customer") - _PLACE).fill_null(0))
    losses = rows.group_by("place").agg(
        size=pl.len(), lost=(pl.col("step") != 1).sum(), back=(pl.col("step") == 2).sum()
    )
    return losses.sort("place")[:-1].with_columns(grid[1:], share=pl.col("lost") / pl.col("size"))


def drop_incomplete_snapshots(
    rows: pl.DataFrame, trust_last: bool
) -> tuple[pl.DataFrame, list[Diagnostic]]:
    """Drop the snapshots that lack many customers who had not left. The last one is a fault."""
    losses = _losses(rows)
    most_returned = (2 * pl.col("back") > pl.col("lost")) & (pl.col("back") >= 10)
    is_unusual = pl.col("share") > pl.col("share").quantile(0.5, "lower") + 0.05
    thin_months = losses.filter(most_returned & is_unusual)["month"]
    if len(thin_months):
        rows = rows.filter(~_MONTH.is_in(thin_months.implode()))
        losses = _losses(rows)
    if len(losses) < 2:
        return rows, []

    # Nobody can have returned after the last snapshot, so it is judged by its losses alone.
    last = losses.row(-1, named=True)
    worst_share = float(losses["share"][-13:-1].to_numpy().max())
    months_apart = last["month"] - losses["month"][-2]

    def loses_more_than(monthly_share: float) -> bool:
        expected = last["size"] * monthly_share * months_apart
        return bool(last["lost"] > expected + 3 * np.sqrt(expected))

    finding = (
        f"The snapshot of {month_name(last['month'])} lacks {last['lost']:,} customers who were in "
        f"the previous one ({last['share']:.0%} of them), although no recent month lost more than "
        f"{worst_share:.0%}."
    )
    if loses_more_than(1.5 * worst_share + 0.02) and not trust_last:
        rows = rows.filter(last["month"] > _MONTH)
        end = date_of(int(rows["date"].to_numpy().max()))
        diagnostics.warn(
            "incomplete-last-snapshot",
            f"{finding} It is taken to be incomplete and is left out, so the history ends on "
            f"{end}.",
        )
        fault = Diagnostic(
            "incomplete-last-snapshot",
            f"{finding} It seems to be incomplete, and the one before it has customers who have "
            "left since.",
            hint=f"Export that month again, or set `as_of=` to {end} to go back to that day.",
        )
        return rows, [fault]
    if loses_more_than(1.1 * worst_share):
        diagnostics.warn(
            "doubtful-last-snapshot",
            f"{finding} They count as churners.",
            "If that month's export is incomplete, set `as_of=` to a day before its date, to leave "
            "it out.",
        )
    return rows, []


def drop_former_customers(rows: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows of customers whom an end date, their revenue or a label shows to have left."""
    gone = _past_their_end(rows) | _stopped_paying(rows) | _flagged_as_gone(rows)
    rows = rows.filter(~gone)
    if rows.is_empty():
        raise InputError(
            "Every row belongs to a customer who had already left, so the history has no active "
            "customers.",
            code="no-active-customers",
            hint="Check `end=` and `label=`.",
        )
    return rows


def _past_their_end(rows: pl.DataFrame) -> pl.Expr:
    if "end" not in rows.columns:
        return pl.lit(False)
    is_over = (pl.col("end") <= _DATE).fill_null(False)
    paying_on = (
        rows.filter(is_over, pl.col("revenue") > 0)
        .group_by("customer")
        .agg(pl.len(), vanished=_MONTH.max() < rows["month"].max())
        .filter(pl.col("len") > 2)
    )
    # Those who go on paying for months and only then vanish had renewed.
    if paying_on["vanished"].sum() >= 10:
        diagnostics.warn(
            "end-date-is-a-term",
            f"{counted(len(paying_on), 'customer')} go on paying for months after their end date. "
            "That date is therefore taken to be the end of a contract's term, and is not used to "
            "tell who left.",
        )
        return pl.lit(False)
    customers = rows.filter(is_over)["customer"].n_unique()
    if customers:
        diagnostics.warn(
            "rows-after-end-date",
            f"The file has rows for {counted(customers, 'customer')} on or after their end date. "
            "They count as gone from their end date, and those rows are ignored.",
        )
    return is_over


def _stopped_paying(rows: pl.DataFrame) -> pl.Expr:
    has_paid = ever_so_far(pl.col("revenue") > 0, "customer")
    is_excused = (pl.col("state") == State.PAUSED.value) | (pl.col("price") > 0).fill_null(False)
    has_lapsed = has_paid & (pl.col("revenue") == 0) & ~is_excused
    customers = rows.filter(has_lapsed)["customer"].n_unique()
    if not customers:
        return pl.lit(False)
    diagnostics.warn(
        "revenue-falls-to-zero",
        f"The revenue of {counted(customers, 'customer')} falls to zero in some months. They count "
        "as absent in those months, and so as churners unless they soon pay again.",
        "If they were still customers, fill in their usual revenue.",
    )
    return has_lapsed


def _flagged_as_gone(rows: pl.DataFrame) -> pl.Expr:
    if "flagged" not in rows.columns:
        return pl.lit(False)
    flagged = (
        rows.group_by("customer")
        .agg(pl.col("flagged").sum(), vanished=_MONTH.max() < rows["month"].max())
        .filter(pl.col("flagged") > 0)
    )
    vanished = flagged.filter("vanished")
    # A label that marks months of rows before a customer vanishes was written afterwards.
    marks_ahead = (vanished["flagged"] > 1).sum() > len(flagged) / 4
    marks_last_month = rows.filter(_MONTH.max() == _MONTH)["flagged"].any()
    if marks_ahead or (len(vanished) >= 30 and not marks_last_month):
        diagnostics.warn(
            "label-filled-in-afterwards",
            "The label marks customers before they leave, so it seems to have been filled in "
            "afterwards, and is not used. Instead, a customer counts as having left when they no "
            "longer appear in later months.",
        )
        return pl.lit(False)
    return pl.col("flagged")
