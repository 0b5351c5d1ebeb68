"""Subscriptions with start and end dates, of which a customer may have several."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import (
    NEVER,
    date_of,
    first_day,
    month_name,
    month_of,
    months,
    months_before,
)
from eprofits.data.history._coverage import late_beginning, sudden_fall
from eprofits.data.history._schema import LATEST, REVENUE, TENURE
from eprofits.data.history._timeline import Timeline, of_customers
from eprofits.diagnostics import InputError

_START, _END, _DAY = pl.col("start"), pl.col("end"), pl.col("day")
_QUARTER = 91  # days


@dataclass(frozen=True)
class Subscriptions(Timeline):
    # Each counts at the cut-offs after its "start", up to the one on the day "until".
    running: pl.DataFrame
    unsettled: int  # the latest days, whose departures are not yet sure

    @property
    def settled(self) -> int:
        return self.as_of - self.unsettled

    @property
    def spans(self) -> pl.DataFrame:
        return self.spells.select("customer", since="joined", gone=pl.when("left").then("last"))

    @classmethod
    def of(cls, rows: pl.DataFrame, as_of: int, grace: int) -> Self:
        """``rows`` have "row", "customer", "start", "end", "revenue" and "stayed"."""
        rows = _awaiting_renewal(_chained(rows, grace), as_of, grace)
        _short_gaps(rows, grace)
        spells = _spells(rows, as_of)
        if spells.is_empty():
            raise InputError(f"No subscription starts by {date_of(as_of)}. Check `as_of=`.")
        if kept := (spells["exit"].is_not_null() & ~spells["left"]).sum():
            diagnostics.uncoded(
                f"The last subscription of {counted(int(kept), 'customer')} has ended, but the "
                "label says that they did not churn. They count as customers until then, and not "
                "as churners. If they renewed, empty their end date."
            )
        running = _running(rows.join(spells.drop("customer"), on="spell", maintain_order="left"))
        grid = range(int(spells["first"].to_numpy().min()), month_of(as_of) + 1)
        # Today's season is that of the month which most of the next 30 days fall in.
        cutoffs = {
            "month": [*grid, month_of(as_of + 16)],
            "day": [*map(first_day, grid), as_of + 1],
        }
        # Whoever left within the last days of grace may yet come back.
        waiting = grace * bool(rows["gap"].is_between(1, grace).any())
        records = running.select(
            "row",
            "start",
            _END.clip(None, as_of),
            "revenue",
            left=pl.col("left") & (pl.col("last") == _END),
        )
        schema = dict.fromkeys(cutoffs, pl.Int32)
        known = month_of(as_of + 1 - waiting)
        found = cls(spells, pl.DataFrame(cutoffs, schema), known, records, running, waiting)
        return found._recorded(grid.start)

    def _recorded(self, first: int) -> Self:
        """Keep to the months whose departures the export holds."""
        if self.known <= first:
            return self
        left, active = self.by_month(first, self.known)
        late, early = late_beginning(left, active), sudden_fall(left, 0.6)
        if late:
            diagnostics.uncoded(
                f"Nearly nobody left before {month_name(first + late)}, although there were "
                "customers. The export probably omits those who had left by then, which would make "
                "churn look too low. The history is therefore used only from that month on, and "
                "earlier customers keep the tenure that they had reached."
            )
        if early:
            diagnostics.uncoded(
                f"Far fewer customers leave from {month_name(self.known - early)} on, so the "
                f"export's last {counted(early, 'month')} may be incomplete. Nothing is learnt "
                "from that time. Check that `as_of=` is the day of the export."
            )
        past = self.cutoffs[:-1].filter(pl.col("month") >= first + late)
        cutoffs, known = past.vstack(self.cutoffs[-1]), self.known - early
        unsettled = self.as_of + 1 - first_day(known) if early else self.unsettled
        return replace(self, cutoffs=cutoffs, known=known, unsettled=unsettled)

    def at(self, cutoffs: pl.DataFrame, customers: range) -> pl.DataFrame:
        own = of_customers(self.running, customers)
        earlier = _on(own, cutoffs["day"] - _QUARTER).select("spell", "at", then=REVENUE)
        now = _on(own, cutoffs["day"]).join(earlier, ["spell", "at"], "left", maintain_order="left")
        now = now.hstack(cutoffs[now["at"]])
        then = pl.when(pl.col("then") > 0).then("then")
        return now.select(
            "customer",
            "spell",
            "day",
            "month",
            "row",
            months_before(pl.col("joined"), _DAY).alias(TENURE),
            REVENUE,
            (pl.col(REVENUE) / then - 1).fill_null(0).round(6).alias("revenue, growth in 3 months"),
            "subscriptions running",
            months_before(_START, _DAY).alias(LATEST),
            "times left before",
        )


def _chained(rows: pl.DataFrame, grace: int) -> pl.DataFrame:
    """Number the spells, or unbroken stretches as a customer.

    The column "gap" is the days without service before a subscription.
    """
    rows = rows.sort("customer", "start", "end", "revenue", "row")
    # One running maximum serves all, as each customer's days are lifted above the last one's.
    lift = pl.col("customer").cast(pl.Int64) * 2 * NEVER
    reach = pl.when(~pl.col("customer").is_first_distinct()).then((_END + lift).cum_max().shift())
    rows = rows.with_columns(reach=(reach - lift).cast(pl.Int32))
    rows = rows.with_columns(gap=_START - pl.col("reach") - 1)
    return rows.with_columns(spell=(pl.col("gap") > grace).fill_null(True).cum_sum())


def _awaiting_renewal(rows: pl.DataFrame, as_of: int, grace: int) -> pl.DataFrame:
    """Where most ends are renewed, one whose renewal was not yet due has not been lost."""
    renewals, past = rows.filter(pl.col("gap").is_between(-1, grace)), rows.filter(as_of >= _END)
    if len(renewals) < max(30, 0.7 * len(past)):
        return rows
    edge = rows.filter(as_of >= _START)["start"].to_numpy().max()
    due = int(renewals["gap"].to_numpy().max()) + 1  # days after the end
    waiting = (_END.max().over("customer") == _END) & _END.is_between(edge - due + 1, as_of)
    if count := rows.filter(waiting)["customer"].n_unique():
        diagnostics.uncoded(
            f"The last subscription of {counted(count, 'customer')} ended just before the export. "
            "Most subscriptions in this file are renewed, and their renewal was not yet due, so "
            "they count as still there."
        )
    return rows.with_columns(end=pl.when(waiting).then(NEVER).otherwise(_END))


def _short_gaps(rows: pl.DataFrame, grace: int) -> None:
    if short := int(rows["gap"].is_between(grace + 1, 31).sum()):
        diagnostics.uncoded(
            f"In {counted(short, 'case')}, a customer came back within 31 days of leaving. Each "
            "case counts as churn. If these are only late renewals, set `grace=` to the longest "
            "gap, in days, that should not count as leaving."
        )


def _spells(rows: pl.DataFrame, as_of: int) -> pl.DataFrame:
    spells = rows.group_by("spell", maintain_order=True).agg(
        pl.col("customer").first(),
        joined=_START.min(),
        last=_END.max(),
        stayed=pl.col("stayed").filter(_END.max() == _END).all(),
    )
    # A label is as of the export, so it speaks only of the latest spell.
    stayed, ended = (
        pl.col("stayed") & pl.col("customer").is_last_distinct(),
        pl.col("last") <= as_of,
    )
    return spells.select(
        "spell",
        "customer",
        "joined",
        "last",
        (pl.col("spell") - pl.col("spell").min().over("customer")).alias("times left before"),
        first=months(pl.col("joined")) + 1,
        exit=pl.when(ended).then(months(pl.col("last").clip(None, as_of))),
        left=ended & ~stayed,
    ).filter(pl.col("joined") <= as_of)


def _running(rows: pl.DataFrame) -> pl.DataFrame:
    """Add "until", the last day on which each subscription counts at a cut-off.

    A subscription counts if it ran on the day before. During a gap that is not churn, the one that
    ran last goes on counting.
    """
    begun = rows.filter(_END > _START).select("spell", end="start", replaced=True).unique()
    gaps = rows.filter(pl.col("gap") > 0).select("spell", end="reach", resumed="start")
    for more in (begun, gaps):
        rows = rows.join(more, ["spell", "end"], "left", maintain_order="left")
    until = pl.coalesce("resumed", _END + pl.col("replaced").is_null().cast(pl.Int32))
    return rows.with_columns(until=pl.min_horizontal(until, "last"))


def _on(running: pl.DataFrame, days: pl.Series) -> pl.DataFrame:
    """A row for each spell on each of these days, whose place is "at"."""
    first, end = (
        pl.Series(np.searchsorted(days.to_numpy(), running[name].to_numpy(), "right"))
        for name in ("start", "until")
    )
    kept = "customer", "spell", "joined", "times left before"
    each = running.select(*kept, "row", "start", "revenue").filter(first < end)
    each = each.with_columns(at=pl.int_ranges(first, end, eager=True).filter(first < end))
    each = each.explode("at").sort("spell", "at", "revenue", "start", "row")
    return each.group_by("spell", "at", maintain_order=True).agg(
        pl.col(*kept[:1], *kept[2:], "row").last(),  # the dearest describes the customer
        _START.max(),
        pl.col("revenue").sum().round(9).alias(REVENUE),
        pl.len().alias("subscriptions running"),
    )
