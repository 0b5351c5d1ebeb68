"""Both groups of each campaign, followed through a dated export, and the money that they paid."""

import datetime
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from eprofits._arrays import Floats
from eprofits._records import Record
from eprofits.data._calendar import day_of, horizon_end
from eprofits.data._ids import IdSpelling
from eprofits.data._spells import Spells
from eprofits.economics._time_units import DAYS_PER_MONTH
from eprofits.experiment._campaign_effect import CampaignEffect
from eprofits.experiment._comparison import Comparison, number_groups
from eprofits.experiment._intervals import Estimate, estimate_total
from eprofits.ledger._contact_list import Period

_MOST_ABSENT = 0.01  # of a campaign's customers, whom a later export may lack
_MOST_GROWTH = 3  # times their first revenue, beyond which one customer's growth does not count


class FollowedMonth(Record):
    """What the campaigns had brought in by a day, over what their customers would have paid."""

    until: str
    """[date] The month's last day, up to which the totals run."""
    revenue: Estimate
    """[money] The revenue that contacting brought in."""
    margin: Estimate | None
    """[money] The margin of that revenue. Each margin is null if its rate is not known."""
    margin_in_month: float | None
    """[money] The margin of this month alone."""
    spend: float
    """[money] What the campaigns had cost."""
    margin_less_spend: Estimate | None
    """[money] The margin minus that cost."""
    modelled_profit: float
    """[money] The audited profit of those campaigns, which counts whole lifetimes."""


class FollowUp(Record):
    followed_campaigns: list[int]
    """[number] The campaigns that are followed."""
    margin_rate: float | None
    """[share] The mean margin, if every campaign's is known."""
    months: list[FollowedMonth]
    """The totals at the end of each month."""


class FollowedCampaign(NamedTuple):
    period: Period
    measured: CampaignEffect
    margin: float | Floats | None  # as a share of revenue, for all its customers or by place


def follow_customers(
    rows: pl.DataFrame, periods: Mapping[int, Period], spells: Spells
) -> pl.DataFrame:
    """An experiment's rows, with their campaign's "day" and the day on which they had "gone".

    A campaign is left out if the export has dropped its customers, who are most likely leavers.
    """
    days = {number: day_of(period.start) for number, period in periods.items()}
    rows = rows.filter(pl.col("campaign").is_in(list(days)))
    rows = rows.with_columns(day=pl.col("campaign").replace_strict(days, return_dtype=pl.Int32))
    rows = rows.hstack(spells.follow(rows["customer"], rows["day"]))
    is_known = pl.col("has") & pl.col("churned").is_not_null()
    return rows.filter(is_known, (~is_known).mean().over("campaign") <= _MOST_ABSENT)


def follow_payments(
    rows: pl.DataFrame,
    campaigns: Mapping[int, FollowedCampaign],
    spells: Spells,
    payments: pl.DataFrame,
    judged_apart: Collection[str],
) -> FollowUp | None:
    """From the first campaign's day to the export's last whole month, if there is one.

    ``judged_apart`` has the offers whose large accounts respond in a way of their own.
    """
    profits = {
        number: campaign.measured.incremental_profit.estimate
        for number, campaign in campaigns.items()
        if campaign.measured.incremental_profit and not campaign.measured.profit_bounds
    }
    rows = follow_customers(rows, {number: campaigns[number].period for number in profits}, spells)
    if rows.is_empty():
        return None
    numbers = rows["campaign"].unique().sort().to_list()
    revenue = _Revenue(rows, payments, judged_apart)
    if not revenue.usual.any():
        return None
    margins = _margins(rows, campaigns)
    first_day = min(campaigns[number].period.start for number in numbers)
    months: list[FollowedMonth] = []
    ends: list[datetime.date] = []
    earlier_margin = 0.0
    while day_of(until := horizon_end(first_day, len(months) + 1)) <= spells.known_until:
        begun = [number for number in numbers if campaigns[number].period.start < until]
        spend = sum(campaigns[number].measured.spend for number in begun)
        ends.append(until)
        terms = revenue.extra_by(ends)
        margin = None if margins is None else estimate_total(terms * margins, revenue.customer)
        months.append(
            FollowedMonth(
                until=str(until),
                revenue=estimate_total(terms, revenue.customer),
                margin=margin,
                margin_in_month=None if margin is None else margin.estimate - earlier_margin,
                spend=spend,
                margin_less_spend=None if margin is None else margin.minus(Estimate.exactly(spend)),
                modelled_profit=sum(profits[number] for number in begun),
            )
        )
        earlier_margin = 0.0 if margin is None else margin.estimate
    if not months:
        return None
    rate = None if margins is None else round(np.average(margins, weights=revenue.usual), 6)
    return FollowUp(followed_campaigns=numbers, margin_rate=rate, months=months)


def _margins(rows: pl.DataFrame, campaigns: Mapping[int, FollowedCampaign]) -> Floats | None:
    margins = np.empty(len(rows))
    for number in rows["campaign"].unique():
        margin = campaigns[number].margin
        if margin is None:
            return None
        members = (rows["campaign"] == number).to_numpy()
        places = rows["place"].to_numpy()[members]
        margins[members] = margin[places] if isinstance(margin, np.ndarray) else margin
    return margins if np.isfinite(margins).all() else None


class _Revenue:
    """What listed customers paid after their campaign's day, as a share of what they paid on it.

    That share is compared as churn is, so that no large account decides the result.
    """

    def __init__(
        self, rows: pl.DataFrame, payments: pl.DataFrame, judged_apart: Collection[str]
    ) -> None:
        spelling = IdSpelling.of([payments["id"].unique()], [rows["customer"].unique()])
        listed = rows.select("day", key=spelling.keys(rows["customer"])).with_row_index("row")
        payments = payments.with_columns(key=spelling.keys(payments["id"]))
        periods = listed.join(payments, on="key", maintain_order="left_right")
        self.periods = periods.filter(pl.col("until") > pl.col("day")).drop_nulls("revenue")
        self.day = rows["day"].to_numpy()
        self.gone = rows["gone"].cast(pl.Float64).fill_null(np.inf).to_numpy()
        self.incentive = (rows["cost"] - rows["contact_cost"]).to_numpy().clip(0)
        self._paid: dict[datetime.date, Floats] = {}
        self.customer = number_groups(rows, "customer")
        self.comparison = Comparison.of(rows)

        usual = self._by_row(pl.col("revenue") * (pl.col("start") <= pl.col("day")))
        if (usual > 0).any():  # someone who paid nothing that day is set beside a typical customer
            usual = np.where(usual > 0, usual, np.median(usual[usual > 0]))
        self.usual = usual
        capped = self.comparison.capped(usual)
        self.weights = np.zeros(len(rows))
        for name in rows["offer"].unique().sort():
            of_offer = (rows["offer"] == name).to_numpy()
            peers = of_offer if name in judged_apart else None
            self.weights += self.comparison.value_weights(of_offer, usual, capped, peers)

    def extra_by(self, ends: Sequence[datetime.date]) -> Floats:
        """Each row's term of the revenue that the contacted would not have paid if left alone.

        It is up to the last of these ends of months, and before what the offers took off the bills.
        """
        until = ends[-1]
        paid = self._paid_by(until) + self._taken_off(ends)
        days = (day_of(until) - self.day).clip(0)
        lost = 1 - (paid * DAYS_PER_MONTH / (self.usual * days.clip(1))).clip(0, _MOST_GROWTH)
        months = days / DAYS_PER_MONTH
        return np.asarray(self.weights * (lost - self.comparison.expected(lost)) * months)

    def _taken_off(self, ends: Sequence[datetime.date]) -> Floats:
        """What an export shows of each offer's cost, which the spend counts already.

        That is how far a customer's payments fell short while they stayed, up to that cost. The
        control group is read by the same rule, so shortfalls from other causes cancel out.
        """
        shortfall = np.zeros(len(self.day))
        for until in ends:
            days_stayed = (np.minimum(self.gone - 1, day_of(until)) - self.day).clip(0)
            due = self.usual * days_stayed / DAYS_PER_MONTH
            shortfall = np.maximum(shortfall, due - self._paid_by(until))
        return np.asarray(np.minimum(shortfall, self.incentive))

    def _paid_by(self, until: datetime.date) -> Floats:
        if until not in self._paid:
            first = pl.max_horizontal("start", pl.col("day") + 1)
            days_paid = (pl.col("until").clip(upper_bound=day_of(until) + 1) - first).clip(0)
            self._paid[until] = self._by_row(pl.col("revenue") * days_paid) / DAYS_PER_MONTH
        return self._paid[until]

    def _by_row(self, amount: pl.Expr) -> Floats:
        amounts = self.periods.select(amount.cast(pl.Float64)).to_series().to_numpy()
        totals = np.bincount(self.periods["row"].to_numpy(), amounts, minlength=len(self.day))
        return np.asarray(totals, np.float64)
