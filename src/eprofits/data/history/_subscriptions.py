"""The timeline of paid periods, of which a customer may have several at once or in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Indices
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
from eprofits.data._coverage import late_beginning, sudden_fall
from eprofits.data.billing._periods import (
    FACTS,
    Periods,
    State,
    following,
    previous,
    state,
)
from eprofits.data.history._columns import (
    DUE,
    GROWTH,
    LATEST,
    NOTICE,
    RENEWAL,
    REVENUE,
    RUNNING,
    TENURE,
    TERM,
    TIMES_LEFT,
)
from eprofits.data.history._standing import spread_over_days
from eprofits.data.history._timeline import (
    KEYS,
    Timeline,
    blocks_of_customers,
    rows_of_customers,
)
from eprofits.diagnostics import Diagnostic, InputError

_START = pl.col("start")
_END = pl.col("end")
_DAY = pl.col("day")
_QUARTER = 91  # days
_OF_SPELL = ("customer", "spell", "joined", TIMES_LEFT)
_OF_PERIOD = ("row", "start", "end", "until", "revenue", *FACTS)


@dataclass(frozen=True)
class Subscriptions(Timeline):
    """The timeline of subscriptions, with a cut-off on the first of each month."""

    # Each counts at the cut-offs after its "start", up to the one on the day "until".
    running: pl.DataFrame
    unsure_days: int  # the latest days, whose departures are not yet sure
    terms: pl.DataFrame
    notices: pl.DataFrame
    left_later: Sequence[int]  # customers, if the export is from a later day

    @classmethod
    def from_periods(cls, periods: Periods, grace: int) -> Self:
        as_of = periods.as_of
        rows = _number_spells(periods.rows, grace)
        rows = _keep_those_awaiting_renewal(rows, as_of, grace)
        _warn_of_short_gaps(rows, grace)
        spells, running = _spells_and_their_periods(rows, as_of)
        if spells.is_empty():
            raise InputError(
                f"No paid subscription starts by {date_of(as_of)}.",
                code="no-active-customers",
                hint="Check `as_of=`.",
            )
        _warn_of_ends_without_churn(spells)
        # Whoever left within the last days of grace may yet come back.
        unsure_days = grace if rows["gap"].is_between(1, grace).any() else 0
        unsure_days = max(unsure_days, periods.unsure_days)
        first_month = int(spells["first"].to_numpy().min())
        timeline = cls(
            spells=spells,
            cutoffs=_monthly_cutoffs(first_month, as_of),
            known=month_of(as_of + 1 - unsure_days),
            faults=_appended_exports(rows, as_of),
            left_out=periods.left_out,
            on_trial=periods.on_trial,
            running=running,
            unsure_days=unsure_days,
            terms=periods.terms.sort("customer"),
            notices=periods.notices.sort("customer"),
            arrears=periods.arrears,
            left_later=periods.left_later or (),
            is_rewound=periods.left_later is not None,
        )
        return timeline._within_recorded_months(first_month)

    @property
    def records(self) -> pl.DataFrame:
        # A column that gives away those who left later must not seem to say nothing.
        rows = self.running.filter(~pl.col("customer").is_in(list(self.left_later)))
        return rows.select("row", "start", _END.clip(None, self.as_of), "revenue", "left")

    @property
    def first_start(self) -> int:
        counts = ~self.running["customer"].is_in(list(self.left_later))
        return int(self.running["start"].filter(counts).to_numpy().min())

    @property
    def departures_known_until(self) -> int:
        return self.as_of - self.unsure_days

    @property
    def paid_periods(self) -> pl.DataFrame:
        periods = self.running.select(
            "customer", "spell", "start", "until", "revenue", "row", *FACTS
        )
        return periods.filter(pl.col("until") > _START, self.as_of >= _START)

    @property
    def spans(self) -> pl.DataFrame:
        return self.spells.select("customer", since="joined", gone=pl.when("left").then("last"))

    @property
    def later_ends(self) -> pl.Series:
        ends = self.spells["last"]
        return ends.filter(ends.is_between(self.as_of + 1, NEVER - 1))

    @property
    def feature_sources(self) -> dict[str, str]:
        return {GROWTH: "revenue"}

    def at(self, cutoffs: pl.DataFrame, customers: Indices) -> pl.DataFrame:
        running = rows_of_customers(self.running, customers)
        earlier = _spells_on(running, cutoffs["day"] - _QUARTER).select("spell", "at", then=REVENUE)
        rows = _spells_on(running, cutoffs["day"])
        rows = rows.join(earlier, ["spell", "at"], "left", maintain_order="left")
        rows = rows.hstack(cutoffs[rows["at"]])
        earlier_revenue = pl.when(pl.col("then") > 0).then("then")
        return rows.select(
            *KEYS,
            months_before(pl.col("joined"), _DAY).alias(TENURE),
            REVENUE,
            (pl.col(REVENUE) / earlier_revenue - 1).fill_null(0).round(6).alias(GROWTH),
            RUNNING,
            months_before(_START, _DAY).alias(LATEST),
            TIMES_LEFT,
        )

    def standing(self, rows: pl.DataFrame) -> pl.DataFrame:
        is_today = self.as_of < _DAY
        keys = ["customer", "day"]
        customers = rows["customer"].unique().sort().to_numpy()
        dated = pl.col("renewal").filter("is_dated")
        # A customer has left only when the last of their subscriptions has ended.
        terms = spread_over_days(rows_of_customers(self.terms, customers), rows["day"])
        terms = terms.group_by(keys).agg(
            pl.col("renewal").max(),
            dated_renewal=dated.max(),
            term=pl.col("months").filter("is_dated").max(),
        )
        notices = spread_over_days(rows_of_customers(self.notices, customers), rows["day"])
        notices = notices.group_by(keys).agg(notices=pl.len(), dated_end=pl.col("leaves").max())
        today = rows_of_customers(self.running, customers).filter(pl.col("until") > self.as_of)
        today = today.group_by("spell").agg(
            state_today=pl.col("state").min(),
            end_today=pl.col("leaves").max(),
            next_bill=pl.col("renewal").min(),
        )
        rows = rows.select("spell", *keys, RUNNING)
        for known, by in ((terms, keys), (notices, keys), (today, ["spell"])):
            rows = rows.join(known, by, "left", maintain_order="left")
        has_notice = pl.col("notices") >= pl.col(RUNNING)
        dated_state = pl.when(has_notice).then(state(State.NOTICE)).otherwise(state(State.PAYING))
        return rows.select(
            "day",
            "term",
            "dated_renewal",
            "renewal",
            dated_state=dated_state,
            state=pl.coalesce(pl.when(is_today).then("state_today"), dated_state),
            leaves=pl.when(is_today).then("end_today").otherwise("dated_end"),
            next_bill=pl.when(is_today).then("next_bill"),
        )

    @property
    def standing_features(self) -> list[str]:
        is_past = pl.col("since") < first_day(self.known)
        features = [TERM, RENEWAL, DUE] if len(self.terms.filter(is_past, "is_dated")) else []
        return [*features, NOTICE] if len(self.notices.filter(is_past)) else features

    def _within_recorded_months(self, first: int) -> Self:
        """Keep to the months whose departures the export holds."""
        if self.known <= first:
            return self
        left, active = self.by_month(first)
        late = late_beginning(left, active)
        # Against a last few months in which most customers go, any real churn looks like none.
        if len(left) - late <= 3 and left[late:].sum() > 0.5 * active[late]:
            late = 0
        if late:
            diagnostics.warn(
                "early-churn-missing",
                f"The export seems to omit those who left before {month_name(first + late)}, so "
                "churn is learnt only from that month on. Nearly nobody left before it, although "
                "there were customers. Earlier customers keep the tenure that they had reached.",
            )
        past = self.cutoffs[:-1].filter(pl.col("month") >= first + late)
        timeline = replace(self, cutoffs=past.vstack(self.cutoffs[-1]))

        thin_months = sudden_fall(left, 0.6)
        if not thin_months:
            return timeline
        known = self.known - thin_months
        diagnostics.warn(
            "recent-churn-missing",
            f"Far fewer customers leave from {month_name(known)} on, so the export's last "
            f"{counted(thin_months, 'month')} may be incomplete. Nothing is learnt from that time.",
            "Check that `as_of=` is the day of the export.",
        )
        return replace(timeline, known=known, unsure_days=self.as_of + 1 - first_day(known))


def _monthly_cutoffs(first_month: int, as_of: int) -> pl.DataFrame:
    past = range(first_month, month_of(as_of) + 1)
    # Today's season is that of the month which most of the next 30 days fall in.
    cutoffs = {"month": [*past, month_of(as_of + 16)], "day": [*map(first_day, past), as_of + 1]}
    return pl.DataFrame(cutoffs, dict.fromkeys(cutoffs, pl.Int32))


def _number_spells(rows: pl.DataFrame, grace: int) -> pl.DataFrame:
    """Add each subscription's "spell".

    Its "reach" is the latest end of the customer's earlier ones, and its "gap" the days without
    service before it.
    """
    if not rows["customer"].is_sorted():
        rows = rows.sort("customer")
    rows = pl.concat(map(_in_order_of_start, blocks_of_customers(rows)))
    # One running maximum serves all, as each customer's days are lifted above the last one's.
    lift = pl.col("customer").cast(pl.Int64) * 2 * NEVER
    reach = previous((_END + lift).cum_max(), "customer")
    rows = rows.with_columns(reach=(reach - lift).cast(pl.Int32))
    rows = rows.with_columns(gap=_START - pl.col("reach") - 1)
    return rows.with_columns(spell=(pl.col("gap") > grace).fill_null(True).cum_sum())


def _in_order_of_start(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows that are in order already are not copied."""
    order = rows.select(pl.arg_sort_by("customer", "start", "end", "revenue", "row")).to_series()
    return rows if order.is_sorted() else rows[order]


def _keep_those_awaiting_renewal(rows: pl.DataFrame, as_of: int, grace: int) -> pl.DataFrame:
    """Where most ends are renewed, one whose renewal was not yet due has not been lost."""
    renewals = rows.select("gap").filter(pl.col("gap").is_between(-1, grace))
    ended = int((rows["end"] <= as_of).sum())
    marks_running = (rows["end"] == NEVER).sum() > 0.01 * len(rows)
    if marks_running or len(renewals) < max(30, 0.7 * ended):
        return rows
    last_start = rows.filter(as_of >= _START)["start"].to_numpy().max()
    due = int(renewals["gap"].to_numpy().max()) + 1  # days after the end
    is_last = _END.max().over("customer") == _END
    is_waiting = is_last & _END.is_between(last_start - due + 1, as_of)
    customers = rows.filter(is_waiting)["customer"].n_unique()
    if customers:
        diagnostics.warn(
            "awaiting-renewal",
            f"The last subscription of {counted(customers, 'customer')} ended just before the "
            "export. Most subscriptions in this file are renewed, and their renewal was not yet "
            "due, so they count as still there.",
        )
    return rows.with_columns(end=pl.when(is_waiting).then(NEVER).otherwise(_END))


def _appended_exports(rows: pl.DataFrame, as_of: int) -> list[Diagnostic]:
    """Where an older export was appended, what has ended since is also there as still running."""
    alike = ["customer", "start", "revenue"]
    ended = rows["end"].filter(rows["end"] <= as_of).to_frame()
    # The rows are in order of customer and start, so those that are alike lie together.
    same_start = (previous(_START, "customer") == _START) | (
        following(_START, "customer") == _START
    )
    suspects = rows.select(*alike, "end").filter(same_start)
    twins = suspects.filter(as_of >= _END).join(suspects.filter(_END == NEVER), alike, "semi")
    if len(twins) < 3:
        return []
    since = int(twins["end"].to_numpy().min())
    ended_since = len(ended.filter(since <= _END))
    # A business whose customers buy two of a kind has such pairs all through its history.
    if len(twins) <= ended_since / 2 or len(ended) - ended_since < len(twins):
        return []
    fault = Diagnostic(
        "exports-appended",
        f"Of the {ended_since:,} subscriptions that ended from {date_of(since)} on, {len(twins):,} "
        "are also in the file with no end. An older export seems to have been appended to this "
        "one, so former customers would count as current ones.",
        hint="Pass the latest export alone.",
    )
    return [fault]


def _warn_of_short_gaps(rows: pl.DataFrame, grace: int) -> None:
    short_gaps = int(rows["gap"].is_between(grace + 1, 31).sum())
    if short_gaps:
        diagnostics.warn(
            "short-gaps",
            f"In {counted(short_gaps, 'case')}, a customer came back within 31 days of leaving. "
            "Each case counts as churn.",
            "If these are only late renewals, set `grace=` to the longest gap, in days, that "
            "should not count as leaving.",
        )


def _warn_of_ends_without_churn(spells: pl.DataFrame) -> None:
    customers = int((spells["exit"].is_not_null() & ~spells["left"]).sum())
    if customers:
        diagnostics.warn(
            "ended-without-churn",
            f"The last subscription of {counted(customers, 'customer')} has ended, but the label "
            "says that they did not churn. They count as customers until then, and not as "
            "churners.",
            "If they renewed, empty their end date.",
        )


def _spells_and_their_periods(rows: pl.DataFrame, as_of: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The spells, and the rows of ``Subscriptions.running``."""
    spells = []
    running = []
    for block in blocks_of_customers(rows):
        spells.append(_spells(block, as_of))
        of_spell = spells[-1].select("spell", "joined", "last", "left", TIMES_LEFT)
        in_spells = block.join(of_spell, on="spell", maintain_order="left")
        in_spells = _add_last_counted_day(in_spells)
        ends_in_leaving = pl.col("left") & (pl.col("last") == _END)
        running.append(in_spells.select(*_OF_SPELL, *_OF_PERIOD, left=ends_in_leaving))
    return pl.concat(spells, rechunk=True), pl.concat(running)


def _spells(rows: pl.DataFrame, as_of: int) -> pl.DataFrame:
    spells = rows.group_by("spell", maintain_order=True).agg(
        pl.col("customer").first(),
        joined=_START.min(),
        last=_END.max(),
        last_not_stayed=pl.when(~pl.col("stayed")).then(_END).max(),
    )
    # A label is as of the export, so it speaks only of the latest spell.
    is_latest = following(pl.col("spell"), "customer").is_null()
    stayed = pl.col("last_not_stayed").ne_missing(pl.col("last")) & is_latest
    ended = pl.col("last") <= as_of
    first_spell = (
        pl.when(previous(pl.col("spell"), "customer").is_null()).then("spell").forward_fill()
    )
    return spells.select(
        "spell",
        "customer",
        "joined",
        "last",
        (pl.col("spell") - first_spell).alias(TIMES_LEFT),
        first=months(pl.col("joined")) + 1,
        exit=pl.when(ended).then(months(pl.col("last").clip(None, as_of))),
        left=ended & ~stayed,
    ).filter(pl.col("joined") <= as_of)


def _add_last_counted_day(rows: pl.DataFrame) -> pl.DataFrame:
    """Add "until", the last day on which each subscription counts at a cut-off.

    A subscription counts if it ran on the day before. During a gap that is not churn, the one that
    ran last goes on counting, as does one whose successor starts the day after its end.
    """
    spell = pl.col("spell")
    several = rows.filter((spell == spell.shift()) | (spell == spell.shift(-1)))
    starts = several.filter(_END > _START).select("spell", "start").unique()
    same_day = starts.select("spell", end="start", resumed="start")
    next_day = starts.select("spell", end=_START - 1, resumed="start")
    gaps = several.filter(pl.col("gap") > 0).select("spell", end="reach", resumed="start")
    successors = pl.concat([same_day, next_day, gaps]).unique(["spell", "end"], keep="first")
    rows = rows.join(successors, ["spell", "end"], "left", maintain_order="left")
    until = pl.coalesce("resumed", _END)
    return rows.with_columns(until=pl.min_horizontal(until, "last"))


def _spells_on(running: pl.DataFrame, days: pl.Series) -> pl.DataFrame:
    """A row for each spell on each of these days, whose place among them is "at"."""
    first = pl.Series(np.searchsorted(days.to_numpy(), running["start"].to_numpy(), "right"))
    end = pl.Series(np.searchsorted(days.to_numpy(), running["until"].to_numpy(), "right"))
    described = ("customer", "joined", TIMES_LEFT, "row")
    rows = running.select("spell", *described, "start", "revenue").filter(first < end)
    rows = rows.with_columns(at=pl.int_ranges(first, end, eager=True).filter(first < end))
    rows = rows.explode("at").sort("spell", "at", "revenue", "start", "row")
    return rows.group_by("spell", "at", maintain_order=True).agg(
        pl.col(described).last(),  # the dearest subscription describes the customer
        _START.max(),
        pl.col("revenue").sum().round(9).alias(REVENUE),
        pl.len().alias(RUNNING),
    )
