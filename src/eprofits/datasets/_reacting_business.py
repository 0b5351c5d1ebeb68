"""A simulated business that moves a month at a time, and whose customers react to contact lists.

Its customers are those of ``_simulated_business``. All that an offer cannot change is drawn at the
start, as if nobody left, and an export shows the part of it that has come about. So two planners
who are given the same seed meet the same customers with the same luck.

An offer keeps a share of those who would have left: that share of the contacted customers cannot
leave within the horizon, and afterwards they go on at their own risk. Where the share is negative,
it is of customers who leave at twice their rate within the horizon.
"""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats
from eprofits.datasets._simulated_business import (
    CHANNELS,
    LOGINS,
    MONTHS_BEFORE,
    NEVER,
    Ints,
    Signups,
    World,
    as_dates,
    customer_months,
    draw_first_states,
    draw_next_states,
    draw_signups,
    draw_terms,
    list_prices,
    month_start,
    serial_ids,
    subscription_rows,
    transition_matrix,
)

HORIZON = 3  # the months for which an offer acts
MARGIN = 0.5
VALUE_MONTHS = 36  # of margin that a true profit counts, without discounting
_ACTIVE_PER_MONTHLY_SIGNUP = 31  # in the default world, with the default history
_DEFAULT_WORLD = World()


@dataclass(frozen=True)
class TrueOffer:
    """An offer with what it really does.

    ``keeps`` is a number, or an expression of the columns of :meth:`ReactingBusiness.customers`.
    """

    name: str
    cost: float  # due for each contacted customer who outlasts the horizon
    contact_cost: float
    keeps: float | pl.Expr = 0.0
    only_postpones: bool = False  # those whom it keeps leave in the month after the horizon
    first_month: int = 1  # in which the business has it


VOUCHER = TrueOffer("voucher", cost=20, contact_cost=3, keeps=0.15)
CALL = TrueOffer("call", cost=0, contact_cost=14, keeps=0.35)
_BY_CHANNEL = pl.col("channel").replace_strict
KINDS: dict[str, tuple[TrueOffer, ...]] = {
    "uniform": (VOUCHER, CALL),
    "groups": (
        replace(VOUCHER, keeps=_BY_CHANNEL({"Ads": 0.45}, default=0.0)),
        replace(CALL, keeps=_BY_CHANNEL({"Organic": 0.5, "Partner": -0.4}, default=0.0)),
    ),
    "useless": (replace(VOUCHER, keeps=0.0), replace(CALL, keeps=0.0)),
    "wears-out": (VOUCHER, replace(CALL, keeps=0.35 * 0.5 ** ((pl.col("month") - 1) / 6))),
    "postpones": (VOUCHER, replace(CALL, only_postpones=True)),
    "added": (VOUCHER, replace(CALL, first_month=9)),
}


@dataclass(frozen=True)
class _Effects:
    """What the latest offer to which each customer reacted does to them."""

    hazard_factor: Floats
    until: Ints  # the first month in which it no longer acts
    postpones: Bools

    def take(self, rows: Any) -> "_Effects":
        return _Effects(self.hazard_factor[rows], self.until[rows], self.postpones[rows])

    def hazard(self, month: int, left_alone: Floats) -> Floats:
        """The chance of deciding to leave in this month."""
        factor = np.where(month < self.until, self.hazard_factor, 1.0)
        return np.asarray(1 - (1 - left_alone) ** factor)

    def delays(self, month: int) -> Bools:
        """Who stays through this month, even if they have decided to leave."""
        return self.postpones & (month < self.until)


class ReactingBusiness:
    """A business with about so many active customers, and ``history`` months in its first export.

    It can take ``months`` steps, after which it is the last day of 2025. Set ``future`` to another
    number for other luck from today on, and ``channel_risk`` to multiply the hazard of some
    channels. That holds from today on, or from a later ``channel_risk_month``.
    """

    def __init__(
        self,
        customers: int,
        offers: Sequence[TrueOffer] = KINDS["uniform"],
        *,
        seed: int = 0,
        months: int = 12,
        history: int = 18,
        world: World = _DEFAULT_WORLD,
    ) -> None:
        self.future = 0
        self.channel_risk: dict[str, float] = {}
        self.channel_risk_month = 1
        self._offers = {offer.name: offer for offer in offers}
        self._seed = seed
        self._history = history
        self._world = replace(world, months=history + months)

        rng = np.random.default_rng(seed)
        monthly_signups = customers / _ACTIVE_PER_MONTHLY_SIGNUP
        signups = draw_signups(
            self._world,
            early=round(monthly_signups * MONTHS_BEFORE),
            during_data=round(monthly_signups * self._world.months),
            rng=rng,
        )
        self._signups, first_states = _survivors_at_start(signups, rng)
        self._states = _draw_paths(self._signups, first_states, rng)
        count = len(first_states)
        self._ids = serial_ids("C", count).alias("customer_id")
        self._end_day = np.full(count, NEVER)
        self._draw_files(rng)

        self._effects = _no_effects(count)
        self._has_decided = np.zeros(count, dtype=bool)  # to leave, once an offer has run out
        self._times_contacted = np.zeros(count, dtype=np.int64)
        self._now = 0  # the month of the data that the next step plays
        for _ in range(history):
            self.step()

    @property
    def month(self) -> int:
        """The month of the programme that is about to begin, counted from 1."""
        return self._now - self._history + 1

    @property
    def today(self) -> datetime.date:
        """The last day of the month that has just ended."""
        return datetime.date(1970, 1, 1) + datetime.timedelta(self._tomorrow - 1)

    @property
    def offers(self) -> list[TrueOffer]:
        """Those that the business has by now."""
        return [offer for offer in self._offers.values() if offer.first_month <= self.month]

    def subscriptions(self) -> pl.DataFrame:
        """Today's billing export, with a row for each price that a customer has paid."""
        left_on = as_dates(self._end_day[_rows_of(self._subscriptions)])
        start = pl.col("start_date")
        end = pl.min_horizontal("end_date", left_on)
        rows = self._subscriptions.with_columns(end_date=end)
        rows = rows.filter(start <= self.today, (start < pl.col("end_date")).fill_null(True))
        return rows.with_columns(pl.when(pl.col("end_date") <= self.today).then("end_date"))

    def usage(self) -> pl.DataFrame:
        """Today's log of events: the month's logins of each customer who saw the month out."""
        day = self._usage["date"].to_physical().to_numpy()
        has_happened = (day < self._tomorrow) & (day < self._end_day[self._usage_customer])
        return self._usage.filter(has_happened)

    def export(self) -> dict[str, Any]:
        """Today's files and date, as arguments of ``compare``, ``plan`` and ``monitor``."""
        return {
            "customers": self.subscriptions(),
            "events": {"usage": self.usage()},
            "as_of": self.today,
        }

    def customers(self) -> pl.DataFrame:
        """Today's active customers, with the traits on which their response may depend."""
        current = self.subscriptions().filter(pl.col("end_date").is_null())
        rows = _rows_of(current)
        return current.drop("subscription_id", "start_date", "end_date").with_columns(
            tenure_months=pl.Series(self._now - self._signups.joined[rows]),
            times_contacted=pl.Series(self._times_contacted[rows]),
            month=pl.lit(self.month),
        )

    def risk(self) -> pl.DataFrame:
        """Each active customer's true ``risk`` of leaving within the horizon if left alone.

        That is their risk without the effect of any offer, even one that they have already had.
        """
        rows = np.flatnonzero(self._is_active)
        survival, _ = self._outlook(rows, _no_effects(len(rows)), False, months=HORIZON + 1)
        return self._ids.gather(rows).to_frame().with_columns(risk=1 - survival)

    def kept_shares(self) -> pl.DataFrame:
        """For each active customer, the share that each offer keeps, under the offer's name."""
        shares = {offer.name: offer.keeps for offer in self.offers}
        return self.customers().select("customer_id", **shares)

    def truth(self, contacts: pl.DataFrame) -> pl.DataFrame:
        """What contacting each ``customer_id`` with their ``offer`` today would do, on average.

        It adds ``kept``, the offer's share; ``saved``, the rise in the chance of outlasting the
        horizon; ``margin``, the rise in margin; ``spend``; and ``profit``, which is the margin
        less the spend. Each is given the customer's hidden state, and no later contact.
        """
        listed = self._with_terms(contacts)
        rows = _rows_of(listed)
        decided = self._has_decided[rows]
        alone = self._outlook(rows, self._effects.take(rows), decided, months=VALUE_MONTHS)
        stays_alone, revenue_alone = alone
        reacting = self._outlook(rows, self._reactions(listed), decided, months=VALUE_MONTHS)
        stays_reacting, revenue_reacting = reacting

        reacts = listed["kept"].abs().to_numpy()
        saved = reacts * (stays_reacting - stays_alone)
        margin = MARGIN * reacts * (revenue_reacting - revenue_alone)
        spend = listed["contact_cost"] + listed["cost"] * pl.Series(stays_alone + saved)
        return listed.select("customer_id", "offer", "kept").with_columns(
            saved=saved, margin=margin, spend=spend, profit=pl.Series(margin) - spend
        )

    def send(self, contacts: pl.DataFrame) -> pl.DataFrame:
        """Contact each ``customer_id`` with their ``offer`` today, and return its :meth:`truth`."""
        truth = self.truth(contacts)
        listed = self._with_terms(contacts)
        rows = _rows_of(listed)
        luck = self._rng(stream=1).random(len(self._ids))[rows]
        reacts = luck < listed["kept"].abs().to_numpy()
        reactions = self._reactions(listed).take(reacts)
        self._effects.hazard_factor[rows[reacts]] = reactions.hazard_factor
        self._effects.until[rows[reacts]] = reactions.until
        self._effects.postpones[rows[reacts]] = reactions.postpones
        self._times_contacted[rows] += 1
        return truth

    def step(self) -> None:
        """Let a month pass."""
        month = self._now
        if month == self._world.months:
            raise ValueError("The business has run for all the months that it was made for.")
        rng = self._rng(stream=0)
        leaving_day = self._signups.draw_leaving_days(month, rng)
        left_alone = self._hazard(self._signups, month, self._states[:, month])
        decides = rng.random(len(left_alone)) < self._effects.hazard(month, left_alone)
        self._has_decided |= decides & (leaving_day > self._signups.start_day)
        leaves = self._has_decided & ~self._effects.delays(month) & (self._end_day == NEVER)
        self._end_day[leaves] = leaving_day[leaves]
        self._now += 1

    @property
    def _tomorrow(self) -> int:
        return int(month_start(self._world, self._now))

    @property
    def _is_active(self) -> Bools:
        return np.asarray((self._signups.joined < self._now) & (self._end_day == NEVER))

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, self.future, self._now + 1, stream])

    def _draw_files(self, rng: np.random.Generator) -> None:
        """Draw the subscriptions and the logins that there would be if nobody left."""
        months = customer_months(self._signups, self._ids, self._end_day, self._states)
        terms = draw_terms(self._signups, months, rng)
        subscriptions = subscription_rows(self._signups, months, terms, self._end_day, rng)
        self._subscriptions = subscriptions.drop("city", "total_paid", "cancel_reason")

        state = self._states[months.customer, months.month]
        list_price = list_prices(self._world, months.month, state)
        self._price_factor = np.zeros(len(self._ids))
        self._price_factor[months.customer] = terms["monthly_revenue"].to_numpy() / list_price

        share_of_month = (months.until - months.since) / np.diff(months.month_starts)[months.month]
        logins = rng.poisson(LOGINS[months.level] * share_of_month)
        self._usage_customer = months.customer
        self._usage = pl.DataFrame(
            {
                "customer_id": months.customer_id,
                "date": as_dates(months.until - 1),
                "logins": logins,
            }
        )

    def _hazard(self, signups: Signups, month: int, state: Ints) -> Floats:
        usual = signups.hazard(month, state)
        if not self.channel_risk or month - self._history + 1 < self.channel_risk_month:
            return usual
        factors = np.array([self.channel_risk.get(channel, 1.0) for channel in CHANNELS])
        return np.asarray(1 - (1 - usual) ** factors[signups.channel])

    def _with_terms(self, contacts: pl.DataFrame) -> pl.DataFrame:
        listed = contacts.select(pl.col("customer_id", "offer").cast(pl.String))
        customers = self.customers()
        terms = [
            customers.select(
                "customer_id",
                offer=pl.lit(offer.name),
                kept=pl.lit(0.0, pl.Float64) + offer.keeps,
                cost=pl.lit(offer.cost, pl.Float64),
                contact_cost=pl.lit(offer.contact_cost, pl.Float64),
                only_postpones=offer.only_postpones,
            )
            for offer in self.offers
        ]
        known = listed.join(pl.concat(terms), ["customer_id", "offer"], maintain_order="left")
        if known["customer_id"].n_unique() < len(listed):
            raise ValueError("A list names active customers, each once, and offers that exist.")
        return known

    def _reactions(self, listed: pl.DataFrame) -> _Effects:
        """The effects on these customers, if each of them reacts."""
        harms = listed["kept"].to_numpy() < 0
        postpones = listed["only_postpones"].to_numpy() & ~harms
        return _Effects(
            hazard_factor=np.select([harms, postpones], [2.0, 1.0], default=0.0),
            until=np.full(len(listed), self._now + HORIZON),
            postpones=postpones,
        )

    def _outlook(
        self, rows: Ints, effects: _Effects, has_decided: Bools | bool, months: int
    ) -> tuple[Floats, Floats]:
        """The chance of outlasting the horizon, and the revenue expected in so many months.

        A customer pays for each month at whose start they are there.
        """
        signups = self._signups.take(rows)
        transitions = transition_matrix(self._world)
        states = np.arange(len(transitions))[:, None]
        # Both are chances, by state and customer.
        present = (states == self._states[rows, self._now - 1]).astype(np.float64)
        undecided = present * np.logical_not(has_decided)
        survival = []
        revenue = np.zeros(len(rows))
        for month in range(self._now, self._now + months):
            survival.append(present.sum(axis=0))
            revenue += (present * list_prices(self._world, month, states)).sum(axis=0)
            hazard = effects.hazard(month, self._hazard(signups, month, states))
            undecided = transitions.T @ undecided * (1 - hazard)
            present = np.where(effects.delays(month), transitions.T @ present, undecided)
        return survival[HORIZON], revenue * self._price_factor[rows]


def _no_effects(customers: int) -> _Effects:
    return _Effects(
        hazard_factor=np.ones(customers),
        until=np.zeros(customers, dtype=np.int64),
        postpones=np.zeros(customers, dtype=bool),
    )


def _rows_of(table: pl.DataFrame) -> Ints:
    """Ids are serial numbers, from 1."""
    return np.asarray(table["customer_id"].str.slice(1).cast(pl.Int64) - 1)


def _survivors_at_start(signups: Signups, rng: np.random.Generator) -> tuple[Signups, Ints]:
    """Those who have not left before the data begin, in order of joining, with their states."""
    state = draw_first_states(len(signups.joined), rng)
    has_left = np.zeros(len(state), dtype=bool)
    for month in range(-MONTHS_BEFORE, 0):
        rows = np.flatnonzero((signups.joined < month) & ~has_left)
        state[rows] = draw_next_states(signups.world, state[rows], rng)
        has_left[rows] = rng.random(len(rows)) < signups.take(rows).hazard(month, state[rows])
    rows = np.flatnonzero(~has_left)
    rows = rows[np.argsort(signups.start_day[rows], kind="stable")]
    return signups.take(rows), state[rows]


def _draw_paths(signups: Signups, first_states: Ints, rng: np.random.Generator) -> Ints:
    """Each customer's state in each month of the data, were they never to leave."""
    state = first_states.copy()
    states = []
    for month in range(signups.world.months):
        continuing = signups.joined < month
        state[continuing] = draw_next_states(signups.world, state[continuing], rng)
        states.append(state.copy())
    return np.column_stack(states)
