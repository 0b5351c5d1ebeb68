"""A subscription business whose true survival curves are known, for the demo and for tests.

Time moves in calendar months, counted from the first month of the data. A customer's state is
their plan and a hidden level of engagement. It is a Markov chain, so curves are matrix products.
A subscription runs from its start date up to, but not on, its end date.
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
_BEFORE, _AFTER = 48, 12  # months that are simulated before the data begin and after they end
_NEVER = 10**6  # as a day

# By level of engagement.
_AT_SIGNUP = np.array([0.1, 0.2, 0.3, 0.25, 0.15])
_LOGINS = np.array([1.0, 3.5, 8.0, 15.0, 25.0])
_TICKETS = np.array([0.3, 0.25, 0.15, 0.1, 0.08])
_LEVEL_RISK = np.array([1.5, 0.9, -0.1, -1.0, -1.6])
_UPGRADES = np.array([0.0, 0.0, 0.004, 0.01, 0.02])
_LEVELS = len(_LOGINS)

_PLANS = ["Basic", "Plus", "Premium"]
_PRICES, _PLAN_RISK = np.array([35.0, 79.0, 129.0]), np.array([0.1, 0.0, -0.15])
_CHANNELS = ["Organic", "Referral", "Ads", "Partner"]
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


@dataclass(frozen=True)
class _People:
    """What is fixed at signup."""

    world: World
    joined: Ints  # a month
    yearly: Bools
    channel: Ints

    def only(self, rows: Any) -> "_People":
        return _People(self.world, self.joined[rows], self.yearly[rows], self.channel[rows])

    def renews(self, month: int) -> Bools:
        return self.yearly & (self.joined < month) & np.equal((month - self.joined) % 12, 0)

    def hazard(self, month: int, state: Ints) -> Floats:
        """The chance of leaving in a whole month. The last axis of `state` is the customer."""
        world, (plan, level) = self.world, np.divmod(state, _LEVELS)
        tenure = np.maximum(month - self.joined, 0)
        early = (self.channel == _CHANNELS.index("Ads")) & (tenure < 4)
        own = (
            _LEVEL_RISK[level]
            + _PLAN_RISK[plan]
            + _CHANNEL_RISK[self.channel]
            + world.ageing * np.log((tenure + 1) / 8)
            + world.interaction * ((level < 2) * plan / 2 + early)
            + np.where(self.renews(month), 2.2, -2.5 * self.yearly)
            - 0.4  # keeps the churn rate about the same with and without signal
        )
        shared = world.season * np.cos(2 * np.pi * (month - world.months) / 12)
        if (since := month - world.rise_month) >= 0:
            passing = world.rise_passing * 0.5**since * (self.joined < world.rise_month)
            shared = shared + world.rise * (passing + world.rise_lasting)
        return np.asarray(-np.expm1(-0.03 * np.exp(world.signal * own + shared)))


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
    _people: _People = field(repr=False)
    _state: Ints = field(repr=False)

    def survival(self, months: int) -> Floats:
        """The true S(0), ..., S(months) of each active customer, given their hidden state."""
        world = self._people.world
        moves = _moves(world)
        states = np.arange(len(moves))[:, None]
        alive = (states == self._state).astype(np.float64)
        curve = [alive.sum(axis=0)]
        for month in range(world.months, world.months + months):
            alive = moves.T @ alive * (1 - self._people.hazard(month, states))
            curve.append(alive.sum(axis=0))
        return np.column_stack(curve)


def _moves(world: World) -> Floats:
    """The chance of each next state, where a state is `plan * _LEVELS + level`."""
    levels = world.drift * (0.55 * np.eye(_LEVELS, k=-1) + 0.45 * np.eye(_LEVELS, k=1))
    levels += np.diag(1 - levels.sum(axis=1))
    upgrade = np.eye(len(_PLANS), k=1)
    change = np.kron(upgrade - np.diag(upgrade.sum(axis=1)), _UPGRADES[:, None] * levels)
    return np.asarray(np.kron(np.eye(len(_PLANS)), levels) + change)


def _first_day(world: World, month: Any) -> Ints:
    months = np.datetime64(_AS_OF, "M") + (month + 1 - world.months)
    return np.asarray(months.astype("datetime64[D]").astype(np.int64))


def _dates(days: Ints) -> pl.Series:
    return pl.Series(days).replace(_NEVER, None).cast(pl.Date)


def _named(names: list[str], codes: Any) -> pl.Series:
    return pl.Series(names).gather(codes)


def _live(people: _People, start: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Each customer's day of leaving, and their state in each month of the data."""
    world, n = people.world, len(start)
    steps = _moves(world).cumsum(axis=1)[:, :-1]
    state = _LEVELS * rng.choice(3, n, p=[0.35, 0.45, 0.2]) + rng.choice(_LEVELS, n, p=_AT_SIGNUP)
    end, states = np.full(n, _NEVER), np.zeros((n, world.months), dtype=np.int64)
    day_of_month = start - _first_day(world, people.joined)
    for month in range(people.joined.min(), world.months + _AFTER):
        first, after = _first_day(world, month), _first_day(world, month + 1)
        rows = np.flatnonzero((end == _NEVER) & (start < after))
        old, here = rows[start[rows] < first], people.only(rows)
        state[old] = (rng.random((len(old), 1)) > steps[state[old]]).sum(axis=1)
        day = rng.integers(first, after, len(rows))
        anniversary = np.minimum(first + day_of_month[rows], after - 1)
        day = np.where(here.renews(month) & (world.signal > 0), anniversary, day)
        leaves = (rng.random(len(rows)) < here.hazard(month, state[rows])) & (day > start[rows])
        end[rows[leaves]] = day[leaves]
        if 0 <= month < world.months:
            states[:, month] = state
    return end, states


def simulate_business(customers: int, world: World = World(), seed: int = 0) -> Business:
    """Simulate a business that has had this many customers, counting those who have left."""
    n = whole_number("customers", customers, 1)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    # Only those who survive to the start of the data are in the files, so spare ones are drawn.
    old = round(world.predating * n)
    signups = (1 + world.growth) ** np.arange(world.months)
    joined = np.r_[
        rng.integers(-_BEFORE, 0, 4 * old), rng.choice(world.months, n, p=signups / signups.sum())
    ]
    start = rng.integers(_first_day(world, joined), _first_day(world, joined + 1))
    channel = rng.choice(len(_CHANNELS), len(joined), p=[0.35, 0.2, 0.3, 0.15])
    people = _People(world, joined, rng.random(len(joined)) < world.yearly, channel)
    end, states = _live(people, start, rng)
    survivors = np.flatnonzero(end[: 4 * old] > _first_day(world, 0))[:old]
    rows = np.r_[survivors, 4 * old : len(joined)][:n]
    rows = rows[np.argsort(start[rows], kind="stable")]
    return _export(people.only(rows), start[rows], end[rows], states[rows], rng)


def _export(
    people: _People, start: Ints, end: Ints, states: Ints, rng: np.random.Generator
) -> Business:
    world, n = people.world, len(start)
    ids = pl.Series("customer_id", [f"C{number:06d}" for number in range(1, n + 1)])
    firsts = _first_day(world, np.arange(world.months + 1))
    active = end >= firsts[-1]

    # One row for each month in which a customer was there for at least a day.
    who, month = np.nonzero((start[:, None] < firsts[1:]) & (end[:, None] > firsts[:-1]))
    since, until = np.maximum(start[who], firsts[month]), np.minimum(end[who], firsts[month + 1])
    plan, level = np.divmod(states[who, month], _LEVELS)
    price = _PRICES[plan] * (rng.lognormal(0, 0.12, n) * np.where(people.yearly, 0.85, 1))[who]
    price = (price * (1 + world.rise * (month >= world.rise_month))).round(2)
    cities = np.minimum(rng.geometric(0.08, n), 40) - 1
    terms = pl.DataFrame(
        {
            "plan": _named(_PLANS, plan),
            "contract": _named(["Monthly", "Yearly"], people.yearly[who].astype(np.int64)),
            "city": _named([f"City {number}" for number in range(1, 41)], cities[who]),
            "channel": _named(_CHANNELS, people.channel[who]),
            "monthly_revenue": price,
        }
    )

    def events(rates: Floats) -> tuple[Ints, pl.DataFrame]:
        counts = rng.poisson(rates[level] * (until - since) / np.diff(firsts)[month])
        row = np.repeat(np.arange(len(who)), counts)
        days = rng.integers(since[row], until[row])
        order = np.argsort((days - firsts[0]).astype(np.uint16), kind="stable")
        return counts, ids.gather(who[row[order]]).to_frame().with_columns(date=_dates(days[order]))

    (login_counts, logins), (ticket_counts, tickets) = events(_LOGINS), events(_TICKETS)
    tickets = tickets.with_columns(topic=_named(_TOPICS, rng.choice(len(_TOPICS), len(tickets))))
    snapshots = pl.DataFrame(
        {
            "customer_id": ids.gather(who),
            "month": _dates(firsts[month + 1] - 1),
            "tenure_months": month - people.joined[who],
            **terms.to_dict(),
            "logins": login_counts,
            "tickets": ticket_counts,
        }
    ).filter(end[who] >= firsts[month + 1])

    # A new price ends one subscription and starts the next on the same day.
    new = np.diff(who, prepend=-1) != 0
    rows = np.flatnonzero(new | (np.diff(price, prepend=0) != 0))
    owner, last = who[rows], np.r_[new[rows][1:], True]
    opened = np.where(new[rows], start[owner], since[rows])
    closed = np.where(last, np.where(active, _NEVER, end)[owner], np.roll(opened, -1))
    invoices = np.ceil((np.minimum(closed, firsts[-1]) - opened) / 30.44)
    reasons = _named(_REASONS, rng.choice(len(_REASONS), len(rows)))
    subscriptions = pl.DataFrame(
        {
            "subscription_id": [f"S{number:06d}" for number in range(1, len(rows) + 1)],
            "customer_id": ids.gather(owner),
            "start_date": _dates(opened),
            "end_date": _dates(closed),
            **terms[rows].to_dict(),
            "total_paid": (invoices * price[rows]).round(2),
            "cancel_reason": reasons.set(pl.Series(~last | active[owner]), None),
        }
    )
    return Business(
        _AS_OF,
        subscriptions,
        logins,
        tickets,
        snapshots.sort("month", maintain_order=True),
        ids.filter(active),
        _dates(end[active]).alias("leaves_on"),
        people.only(active),
        states[active, -1],
    )
