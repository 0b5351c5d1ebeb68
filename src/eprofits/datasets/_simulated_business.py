"""A subscription business whose true survival curves are known, for the demo and for tests.

Time moves in calendar months, counted from the first month of the data. A customer's state is
their plan and a hidden level of engagement. It is a Markov chain, so curves are matrix products.
A subscription runs from its start date up to, but not on, its end date.

Examples and tests rely on what each seed gives, so the random draws must keep their order.
"""

import datetime
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats
from eprofits._validation import whole_number

Ints = np.typing.NDArray[np.int64]

_AS_OF = datetime.date(2025, 12, 31)
# The simulation starts before the data begin, and goes on after they end.
MONTHS_BEFORE = 48
_MONTHS_AFTER = 12
NEVER = 10**6  # as a day, which is counted from 1970

# By level of engagement.
_AT_SIGNUP = np.array([0.1, 0.2, 0.3, 0.25, 0.15])
LOGINS = np.array([1.0, 3.5, 8.0, 15.0, 25.0])
_TICKETS = np.array([0.3, 0.25, 0.15, 0.1, 0.08])
_LEVEL_RISK = np.array([1.5, 0.9, -0.1, -1.0, -1.6])
_UPGRADES = np.array([0.0, 0.0, 0.004, 0.01, 0.02])
_LEVELS = len(LOGINS)

_PLANS = ["Basic", "Plus", "Premium"]
_PRICES = np.array([35.0, 79.0, 129.0])
_PLAN_RISK = np.array([0.1, 0.0, -0.15])
_CITIES = [f"City {number}" for number in range(1, 41)]
CHANNELS = ["Organic", "Referral", "Ads", "Partner"]
_CHANNEL_RISK = np.array([0.0, -0.35, 0.4, 0.1])
_TOPICS = ["Billing", "Bug", "How-to", "Outage"]
_REASONS = ["Price", "Competitor", "Not using it", "Service"]


@dataclass(frozen=True)
class World:
    """The knobs of a business. Effects on churn are added to the log of the hazard."""

    months: int = 36  # of data
    yearly: float = 0.15  # the share of contracts
    season: float = 0.0  # the amplitude of a wave of churn that peaks in January
    rise_month: int = 24  # prices rise for everyone on the first day of this month of the data
    rise: float = 0.0  # as a share of the price
    rise_passing: float = 4.0  # its effect for each unit of `rise`, which halves every month
    rise_lasting: float = 1.0
    predating: float = 0.0  # the share of customers who joined before the data begin
    signal: float = 1.0  # at 0, all customers run the same risk
    interaction: float = 0.5  # idle customers leave dear plans, and those from ads leave early
    ageing: float = -0.2  # the hazard goes with this power of tenure
    drift: float = 0.2  # the chance that engagement moves in a month
    growth: float = 0.0  # of signups, each month
    price_spread: float = 0.12  # the standard deviation of the log of prices within a plan


@dataclass(frozen=True)
class Signups:
    """What is fixed for each customer at signup."""

    world: World
    joined: Ints  # a month
    start_day: Ints
    yearly: Bools
    channel: Ints

    def take(self, rows: Any) -> "Signups":
        return Signups(
            world=self.world,
            joined=self.joined[rows],
            start_day=self.start_day[rows],
            yearly=self.yearly[rows],
            channel=self.channel[rows],
        )

    def renews(self, month: int) -> Bools:
        return self.yearly & (self.joined < month) & np.equal((month - self.joined) % 12, 0)

    def draw_leaving_days(self, month: int, rng: np.random.Generator) -> Ints:
        """The day on which each customer leaves, if they leave in this month."""
        first_day = month_start(self.world, month)
        next_first_day = month_start(self.world, month + 1)
        leaving_day = rng.integers(first_day, next_first_day, len(self.joined))
        if self.world.signal == 0:
            return leaving_day
        # Those who do not renew leave on their anniversary.
        renewing = np.flatnonzero(self.renews(month))
        day_of_month = self.start_day[renewing] - month_start(self.world, self.joined[renewing])
        leaving_day[renewing] = np.minimum(first_day + day_of_month, next_first_day - 1)
        return leaving_day

    def hazard(self, month: int, state: Ints) -> Floats:
        """The chance of leaving in a whole month. The last axis of `state` is the customer."""
        world = self.world
        plan, level = np.divmod(state, _LEVELS)
        tenure = np.maximum(month - self.joined, 0)
        new_from_ads = (self.channel == CHANNELS.index("Ads")) & (tenure < 4)
        idle = level < 2
        personal_risk = (
            _LEVEL_RISK[level]
            + _PLAN_RISK[plan]
            + _CHANNEL_RISK[self.channel]
            + world.ageing * np.log((tenure + 1) / 8)
            + world.interaction * (idle * plan / 2 + new_from_ads)
            + np.where(self.renews(month), 2.2, -2.5 * self.yearly)
            - 0.4  # keeps the churn rate about the same with and without signal
        )
        calendar_risk = world.season * np.cos(2 * np.pi * (month - world.months) / 12)
        months_since_rise = month - world.rise_month
        if months_since_rise >= 0:
            knew_old_price = self.joined < world.rise_month
            passing = world.rise_passing * 0.5**months_since_rise * knew_old_price
            calendar_risk = calendar_risk + world.rise * (passing + world.rise_lasting)
        rate = 0.03 * np.exp(world.signal * personal_risk + calendar_risk)
        return np.asarray(-np.expm1(-rate))


@dataclass(frozen=True)
class Business:
    """The files that a business would export on `as_of`, and the truth behind them."""

    as_of: datetime.date
    subscriptions: pl.DataFrame
    logins: pl.DataFrame
    tickets: pl.DataFrame
    snapshots: pl.DataFrame
    active: pl.Series
    leaves_on: pl.Series  # the day each active customer goes on to leave, if within 12 months
    _signups: Signups = field(repr=False)
    _state: Ints = field(repr=False)

    def survival(self, months: int) -> Floats:
        """The true S(0), ..., S(months) of each active customer, given their hidden state."""
        world = self._signups.world
        transitions = transition_matrix(world)
        states = np.arange(len(transitions))[:, None]
        alive = (states == self._state).astype(np.float64)
        curve = [alive.sum(axis=0)]
        for month in range(world.months, world.months + months):
            alive = transitions.T @ alive * (1 - self._signups.hazard(month, states))
            curve.append(alive.sum(axis=0))
        return np.column_stack(curve)


def transition_matrix(world: World) -> Floats:
    """The chance of each next state, where a state is `plan * _LEVELS + level`."""
    level_moves = world.drift * (0.55 * np.eye(_LEVELS, k=-1) + 0.45 * np.eye(_LEVELS, k=1))
    level_moves += np.diag(1 - level_moves.sum(axis=1))
    within_plans = np.kron(np.eye(len(_PLANS)), level_moves)
    # An upgrade takes some of the chance of staying on a plan, and gives it to the next plan.
    next_plan = np.eye(len(_PLANS), k=1)
    plan_shift = next_plan - np.diag(next_plan.sum(axis=1))
    upgrades = np.kron(plan_shift, _UPGRADES[:, None] * level_moves)
    return np.asarray(within_plans + upgrades)


def month_start(world: World, month: Any) -> Ints:
    months = np.datetime64(_AS_OF, "M") + (month + 1 - world.months)
    return np.asarray(months.astype("datetime64[D]").astype(np.int64))


def as_dates(days: Ints) -> pl.Series:
    return pl.Series(days).replace(NEVER, None).cast(pl.Date)


def _labels(names: list[str], codes: Any) -> pl.Series:
    return pl.Series(names).gather(codes)


def simulate_business(customers: int, world: World = World(), seed: int = 0) -> Business:
    """Simulate a business that has had this many customers, counting those who have left."""
    customers = whole_number("customers", customers, 1)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    # Only those who survive to the start of the data are in the files, so spare ones are drawn.
    predating = round(world.predating * customers)
    early = 4 * predating
    signups = draw_signups(world, early=early, during_data=customers, rng=rng)
    end_day, states = _simulate_lifetimes(signups, rng)

    survivors = np.flatnonzero(end_day[:early] > month_start(world, 0))[:predating]
    newcomers = np.arange(early, early + customers)
    rows = np.concatenate([survivors, newcomers])[:customers]
    rows = rows[np.argsort(signups.start_day[rows], kind="stable")]
    return _export(signups.take(rows), end_day[rows], states[rows], rng)


def draw_signups(world: World, early: int, during_data: int, rng: np.random.Generator) -> Signups:
    """Draw so many customers who join before the data begin, and then so many who join later."""
    volume = (1 + world.growth) ** np.arange(world.months)
    joined_early = rng.integers(-MONTHS_BEFORE, 0, early)
    joined_later = rng.choice(world.months, during_data, p=volume / volume.sum())
    joined = np.concatenate([joined_early, joined_later])
    start_day = rng.integers(month_start(world, joined), month_start(world, joined + 1))
    channel = rng.choice(len(CHANNELS), len(joined), p=[0.35, 0.2, 0.3, 0.15])
    yearly = rng.random(len(joined)) < world.yearly
    return Signups(world=world, joined=joined, start_day=start_day, yearly=yearly, channel=channel)


def draw_first_states(customers: int, rng: np.random.Generator) -> Ints:
    plan = rng.choice(len(_PLANS), customers, p=[0.35, 0.45, 0.2])
    level = rng.choice(_LEVELS, customers, p=_AT_SIGNUP)
    return plan * _LEVELS + level


def draw_next_states(world: World, state: Ints, rng: np.random.Generator) -> Ints:
    cumulative_transitions = transition_matrix(world).cumsum(axis=1)[:, :-1]
    draws = rng.random((len(state), 1))
    return np.asarray((draws > cumulative_transitions[state]).sum(axis=1))


def list_prices(world: World, month: Any, state: Ints) -> Floats:
    """The monthly price of each state's plan, before a customer's own factor."""
    rise = np.where(month >= world.rise_month, 1 + world.rise, 1)
    return np.asarray(_PRICES[state // _LEVELS] * rise)


def _simulate_lifetimes(signups: Signups, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Each customer's day of leaving, and their state in each month of the data."""
    world = signups.world
    start_day = signups.start_day
    n = len(start_day)
    state = draw_first_states(n, rng)
    end_day = np.full(n, NEVER)
    states = np.zeros((n, world.months), dtype=np.int64)
    for month in range(signups.joined.min(), world.months + _MONTHS_AFTER):
        first_day = month_start(world, month)
        next_first_day = month_start(world, month + 1)
        rows = np.flatnonzero((end_day == NEVER) & (start_day < next_first_day))
        present = signups.take(rows)

        continuing = rows[present.start_day < first_day]
        state[continuing] = draw_next_states(world, state[continuing], rng)

        leaving_day = present.draw_leaving_days(month, rng)
        leaves = rng.random(len(rows)) < present.hazard(month, state[rows])
        leaves &= leaving_day > present.start_day
        end_day[rows[leaves]] = leaving_day[leaves]
        if 0 <= month < world.months:
            states[:, month] = state
    return end_day, states


@dataclass(frozen=True)
class CustomerMonths:
    """One row for each month in which a customer was there for at least a day."""

    month_starts: Ints  # the first day of each month of the data, and of the month after
    customer_id: pl.Series
    customer: Ints
    month: Ints
    since: Ints  # the first day on which they were there
    until: Ints  # the day after the last
    plan: Ints
    level: Ints


def _export(signups: Signups, end_day: Ints, states: Ints, rng: np.random.Generator) -> Business:
    """Write the files that the business would have on its last day."""
    ids = serial_ids("C", len(end_day)).alias("customer_id")
    months = customer_months(signups, ids, end_day, states)
    active = end_day >= months.month_starts[-1]
    terms = draw_terms(signups, months, rng)
    login_counts, logins = _draw_events(months, LOGINS, rng)
    ticket_counts, tickets = _draw_events(months, _TICKETS, rng)
    tickets = tickets.with_columns(topic=_labels(_TOPICS, rng.choice(len(_TOPICS), len(tickets))))
    subscriptions = subscription_rows(signups, months, terms, np.where(active, NEVER, end_day), rng)

    next_month_start = months.month_starts[months.month + 1]
    snapshots = pl.DataFrame(
        {
            "customer_id": months.customer_id,
            "month": as_dates(next_month_start - 1),
            "tenure_months": months.month - signups.joined[months.customer],
            **terms.to_dict(),
            "logins": login_counts,
            "tickets": ticket_counts,
        }
    )
    there_at_month_end = end_day[months.customer] >= next_month_start
    return Business(
        as_of=_AS_OF,
        subscriptions=subscriptions,
        logins=logins,
        tickets=tickets,
        snapshots=snapshots.filter(there_at_month_end).sort("month", maintain_order=True),
        active=ids.filter(active),
        leaves_on=as_dates(end_day[active]).alias("leaves_on"),
        _signups=signups.take(active),
        _state=states[active, -1],
    )


def serial_ids(prefix: str, count: int) -> pl.Series:
    return pl.Series([f"{prefix}{number:06d}" for number in range(1, count + 1)])


def customer_months(
    signups: Signups, ids: pl.Series, end_day: Ints, states: Ints
) -> CustomerMonths:
    month_starts = month_start(signups.world, np.arange(signups.world.months + 1))
    has_joined = signups.start_day[:, None] < month_starts[1:]
    has_not_left = end_day[:, None] > month_starts[:-1]
    customer, month = np.nonzero(has_joined & has_not_left)
    plan, level = np.divmod(states[customer, month], _LEVELS)
    return CustomerMonths(
        month_starts=month_starts,
        customer_id=ids.gather(customer),
        customer=customer,
        month=month,
        since=np.maximum(signups.start_day[customer], month_starts[month]),
        until=np.minimum(end_day[customer], month_starts[month + 1]),
        plan=plan,
        level=level,
    )


def draw_terms(signups: Signups, months: CustomerMonths, rng: np.random.Generator) -> pl.DataFrame:
    """The columns that subscriptions and snapshots share, for each customer's month."""
    world = signups.world
    n = len(signups.joined)
    price_factor = rng.lognormal(0, world.price_spread, n) * np.where(signups.yearly, 0.85, 1)
    price = _PRICES[months.plan] * price_factor[months.customer]
    price *= np.where(months.month >= world.rise_month, 1 + world.rise, 1)
    city = np.minimum(rng.geometric(0.08, n), len(_CITIES)) - 1
    contract = signups.yearly.astype(np.int64)
    return pl.DataFrame(
        {
            "plan": _labels(_PLANS, months.plan),
            "contract": _labels(["Monthly", "Yearly"], contract[months.customer]),
            "city": _labels(_CITIES, city[months.customer]),
            "channel": _labels(CHANNELS, signups.channel[months.customer]),
            "monthly_revenue": price.round(2),
        }
    )


def _draw_events(
    months: CustomerMonths, rate_by_level: Floats, rng: np.random.Generator
) -> tuple[Ints, pl.DataFrame]:
    """Return the number of events in each customer's month, and their log in order of date."""
    days_there = months.until - months.since
    days_in_month = np.diff(months.month_starts)[months.month]
    counts = rng.poisson(rate_by_level[months.level] * days_there / days_in_month)
    rows = np.repeat(np.arange(len(counts)), counts)
    days = rng.integers(months.since[rows], months.until[rows])
    # NumPy sorts 16-bit integers in linear time.
    order = np.argsort((days - months.month_starts[0]).astype(np.uint16), kind="stable")
    log = months.customer_id.gather(rows[order]).to_frame().with_columns(date=as_dates(days[order]))
    return counts, log


def subscription_rows(
    signups: Signups,
    months: CustomerMonths,
    terms: pl.DataFrame,
    known_end_day: Ints,
    rng: np.random.Generator,
) -> pl.DataFrame:
    """One row for each price. A new price ends one subscription and starts the next that day."""
    price = terms["monthly_revenue"].to_numpy()
    new_customer = np.diff(months.customer, prepend=-1) != 0
    new_price = np.diff(price, prepend=0) != 0
    rows = np.flatnonzero(new_customer | new_price)
    customer = months.customer[rows]
    is_first = new_customer[rows]
    is_last = np.append(is_first[1:], True)

    opened = np.where(is_first, signups.start_day[customer], months.since[rows])
    next_opened = np.roll(opened, -1)
    closed = np.where(is_last, known_end_day[customer], next_opened)
    cancelled = is_last & (closed != NEVER)
    invoices = np.ceil((np.minimum(closed, months.month_starts[-1]) - opened) / 30.44)
    reasons = _labels(_REASONS, rng.choice(len(_REASONS), len(rows)))
    return pl.DataFrame(
        {
            "subscription_id": serial_ids("S", len(rows)),
            "customer_id": months.customer_id.gather(rows),
            "start_date": as_dates(opened),
            "end_date": as_dates(closed),
            **terms[rows].to_dict(),
            "total_paid": (invoices * price[rows]).round(2),
            "cancel_reason": reasons.set(pl.Series(~cancelled), None),
        }
    )
