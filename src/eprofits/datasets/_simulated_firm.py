"""A firm that sells contracts to businesses, whose true risks and values are known.

Each account has an anniversary every month, on the day of the month on which it joined. It can
leave on one that ends a term, or when the invoice of such a day is never paid. What happens at
each anniversary is drawn independently, so an account's true survival is a product of chances.
An end date is the first day without service, and a renewed term starts on that day.

Tests rely on what each seed gives, so the random draws must keep their order.
"""

import datetime
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats
from eprofits._validation import whole_number
from eprofits.datasets._simulated_business import NEVER, Ints, as_dates, serial_ids

_AS_OF = datetime.date(2025, 12, 31)
_MONTHS_AFTER = 12  # for which accounts go on joining and leaving after the first export
_MONTHS_AHEAD = 84  # over which the truth is known after the first export
_TERMS = np.array([1, 12, 24, 36])  # in months
_USUAL_REVENUE = np.array([400.0, 1200.0, 1800.0, 2400.0])  # a month, by term
_LONGEST_NOTICE = 90  # days before the end of a term on which it is cancelled or renewed
_DUNNING = 27  # days for which a failed invoice is chased, which is less than any month
_OWNERS = ["North", "South", "West"]
_INDUSTRIES = ["Software", "Retail", "Health", "Finance", "Industry"]


@dataclass(frozen=True, kw_only=True)
class FirmWorld:
    """The knobs of a firm."""

    months: int = 48  # of data
    term_shares: tuple[float, ...] = (0.15, 0.7, 0.1, 0.05)  # of 1, 12, 24 and 36 months
    revenue_spread: float = 1.0  # the standard deviation of the log of revenue
    renewal_churn: float = 0.15  # the chance of leaving at the end of a term of a year or more
    monthly_churn: float = 0.02  # the same for a monthly payer
    early_exit: float = 0.0  # the monthly chance of leaving within a term that is not prepaid
    prepaid: float = 0.6  # the share of contracts whose whole term is invoiced at its start
    signed_ahead: float = 0.3  # the share of renewals that are signed before the term ends
    notice: float = 0.5  # the share of those who choose to leave that say so beforehand
    failed: float = 0.06  # the share of invoices that fail, on days when the account could leave
    recovery: float = 0.85  # the share of failed invoices that are paid in the end
    signal: float = 0.0  # a standard deviation of health changes the log odds of leaving by this


@dataclass(frozen=True, kw_only=True)
class Accounts:
    """What is fixed for each account when it joins."""

    ids: pl.Series
    joined: Ints  # a month, counted from 1970
    day_of_month: Ints  # from 0
    term: Ints  # in months
    prepaid: Bools
    revenue: Floats  # a month
    health: Floats  # hidden, and standard normal
    columns: pl.DataFrame  # those that describe the account in an export


@dataclass(frozen=True, kw_only=True)
class Anniversaries:
    """A row for each account, and a column for each month since it joined.

    Each draw says what happens if the account is still there.
    """

    day: Ints
    ends_term: Bools
    churn: Floats  # the chance of choosing to leave
    leaves: Bools
    longest_notice: Ints
    notice_day: Ints  # or NEVER
    signed_day: Ints  # of a renewal that is signed ahead, or NEVER
    fails: Bools  # whether the invoice does
    paid_day: Ints  # or NEVER

    @property
    def end_day(self) -> Ints:
        """Each account's first day without service, or NEVER."""
        unpaid = np.where(self.paid_day == NEVER, self.day + _DUNNING, NEVER)
        return np.asarray(np.where(self.leaves, self.day, unpaid).min(axis=1))


@dataclass(frozen=True, kw_only=True)
class Firm:
    """A firm on the day of an export. `_firm_exports.py` writes its files."""

    world: FirmWorld
    as_of: datetime.date
    seed: int
    accounts: Accounts = field(repr=False)
    anniversaries: Anniversaries = field(repr=False)

    def later(self, months: int) -> Self:
        """The same firm up to 12 months later, or earlier if negative, with nobody contacted."""
        return replace(self, as_of=as_dates(np.array([self.day_after(months)])).item())

    @property
    def today(self) -> int:
        return self.day_after(0)

    def day_after(self, months: int) -> int:
        """The last day of a month, counted from 1970."""
        return int(_first_day(_month_of(self.as_of) + months + 1)) - 1

    @property
    def is_active(self) -> Bools:
        has_joined = self.anniversaries.day[:, 0] <= self.today
        return np.asarray(has_joined & (self.anniversaries.end_day > self.today))

    @property
    def notice_day(self) -> Ints:
        """When each account gave notice, if it had by today and before it left."""
        days = self.anniversaries.notice_day.min(axis=1)
        was_given = (days <= self.today) & (days < self.anniversaries.end_day)
        return np.where(was_given, days, NEVER)

    @property
    def contract_end(self) -> Ints:
        """The end of the last term that each account has signed, or else of the one it left in."""
        dates = self.anniversaries
        last_day = np.minimum(dates.end_day - 1, self.today)[:, None]
        is_open = dates.ends_term & (dates.day > last_day) & (dates.signed_day > last_day)
        return np.asarray(np.where(is_open, dates.day, NEVER).min(axis=1))

    @property
    def is_past_due(self) -> Bools:
        return np.asarray(self._is_chased().any(axis=1) & self.is_active)

    def truth(
        self,
        horizon: int = 3,
        *,
        margin: float = 1.0,
        lifetime_months: int = 36,
        discount_rate: float = 0.1,
    ) -> pl.DataFrame:
        """A row for each active account, as one who knew its hidden health would forecast it.

        `value` is what the account earns if it outlasts the horizon, less what it earns if it
        does not. `leaves_on` is what goes on to happen.
        """
        hazards = self._monthly_hazards(max(horizon, lifetime_months))
        survival = _survival(hazards)[:, :lifetime_months]
        risk = 1 - np.prod(1 - hazards[:, :horizon], axis=1)

        hazards[:, :horizon] = 0
        if_staying = _survival(hazards)[:, :lifetime_months]
        still_to_leave = np.maximum(survival - (1 - risk[:, None]), 0)
        if_leaving = still_to_leave / np.maximum(risk[:, None], 1e-12)
        discount = (1 + discount_rate) ** (-np.arange(lifetime_months) / 12)
        value = margin * self.accounts.revenue * ((if_staying - if_leaving) @ discount)

        state = np.where(self.is_past_due, "past_due", "paying")
        return pl.DataFrame(
            {
                "account_id": self.accounts.ids,
                "owner": self.accounts.columns["owner"],
                "monthly_revenue": self.accounts.revenue,
                "term_months": self.accounts.term,
                "prepaid": self.accounts.prepaid,
                "health": self.accounts.health,
                "state": np.where(self.notice_day == NEVER, state, "notice"),
                "contract_end": as_dates(self.contract_end),
                "churn_probability": risk,
                "value": value,
                "value_at_risk": risk * value,
                "leaves_on": as_dates(self.anniversaries.end_day),
            }
        ).filter(self.is_active)

    def _is_chased(self) -> Bools:
        dates = self.anniversaries
        is_recent = (dates.day <= self.today) & (self.today < dates.day + _DUNNING)
        return np.asarray(dates.fails & is_recent & (dates.paid_day > self.today))

    def _monthly_hazards(self, months: int) -> Floats:
        """The chance of leaving in each coming month, given all that has been said by today."""
        world = self.world
        dates = self.anniversaries
        days_ahead = dates.day - self.today
        # Silence is news: some leavers would have given notice by now, and some stayers signed.
        spoken = np.clip(1 - (days_ahead - 1) / dates.longest_notice, 0, 1)
        can_sign = dates.longest_notice == _LONGEST_NOTICE
        silent_leavers = dates.churn * (1 - world.notice * spoken)
        silent_stayers = (1 - dates.churn) * (1 - world.signed_ahead * can_sign * spoken)
        by_choice = silent_leavers / np.maximum(silent_leavers + silent_stayers, 1e-12)
        by_choice[dates.notice_day <= self.today] = 1
        by_choice[dates.signed_day <= self.today] = 0

        yet_to_sign = world.signed_ahead * can_sign * (1 - spoken)
        signs = yet_to_sign / np.maximum(1 - world.signed_ahead * can_sign * spoken, 1e-12)
        may_fail = (dates.churn > 0) & (days_ahead > 0) & (dates.signed_day > self.today)
        by_failure = may_fail * (1 - signs) * world.failed * (1 - world.recovery)
        # The longer an invoice has been chased, the less likely it is to be paid.
        yet_to_pay = world.recovery * np.clip(1 + days_ahead / (_DUNNING - 1), 0, 1)
        never_pays = (1 - world.recovery) / np.maximum(1 - world.recovery + yet_to_pay, 1e-12)
        by_failure = np.where(self._is_chased(), never_pays, by_failure)

        month_ends = np.array([self.day_after(month) for month in range(months + 1)])
        staying = np.ones((len(dates.day), months + 2))
        rows = np.arange(len(dates.day))[:, None]
        for days, chance in [(dates.day, by_choice), (dates.day + _DUNNING, by_failure)]:
            np.multiply.at(staying, (rows, np.searchsorted(month_ends, days)), 1 - chance)
        return 1 - staying[:, 1:-1]


def simulate_firm(accounts: int, world: FirmWorld = FirmWorld(), seed: int = 0) -> Firm:
    """Simulate a firm that has exactly this many active accounts on 31 December 2025."""
    accounts = whole_number("accounts", accounts, 1)
    seed = whole_number("seed", seed, 0)
    # Spare accounts are drawn, because some have left and some are yet to join.
    drawn = 2 * accounts + 20
    while True:
        firm = _draw_firm(drawn, world, seed)
        active = np.flatnonzero(firm.is_active)
        if len(active) >= accounts:
            break
        drawn *= 2
    kept = active[accounts - 1] + 1
    return replace(
        firm,
        accounts=_first_rows(firm.accounts, kept),
        anniversaries=_first_rows(firm.anniversaries, kept),
    )


def _first_rows(arrays: Any, rows: int) -> Any:
    return replace(arrays, **{name: values[:rows] for name, values in vars(arrays).items()})


def _month_of(day: datetime.date) -> int:
    return int(np.datetime64(day, "M").astype(np.int64))


def _first_day(month: Any) -> Ints:
    return np.asarray(month).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _survival(hazards: Floats) -> Floats:
    return np.column_stack([np.ones(len(hazards)), np.cumprod(1 - hazards, axis=1)])


def _draw_firm(size: int, world: FirmWorld, seed: int) -> Firm:
    rng = np.random.default_rng(seed)
    accounts = _draw_accounts(size, world, rng)
    anniversaries = _draw_anniversaries(accounts, world, rng)
    return Firm(
        world=world, as_of=_AS_OF, seed=seed, accounts=accounts, anniversaries=anniversaries
    )


def _draw_accounts(size: int, world: FirmWorld, rng: np.random.Generator) -> Accounts:
    kind = rng.choice(len(_TERMS), size, p=world.term_shares)
    health = rng.normal(size=size)
    health_score = np.clip(60 + 15 * (health + rng.normal(0, 0.5, size)), 0, 100).round()
    columns = pl.DataFrame(
        {
            "owner": rng.choice(_OWNERS, size, p=[0.45, 0.3, 0.25]),
            "industry": rng.choice(_INDUSTRIES, size),
        }
    )
    if world.signal:
        columns = columns.with_columns(health_score=health_score.astype(np.int64))
    return Accounts(
        ids=serial_ids("A", size),
        joined=_month_of(_AS_OF) + 1 + rng.integers(-world.months, _MONTHS_AFTER, size),
        day_of_month=rng.integers(0, 28, size),
        term=_TERMS[kind],
        prepaid=(rng.random(size) < world.prepaid) & (_TERMS[kind] > 1),
        revenue=(_USUAL_REVENUE[kind] * rng.lognormal(0, world.revenue_spread, size)).round(2),
        health=health,
        columns=columns,
    )


def _draw_anniversaries(
    accounts: Accounts, world: FirmWorld, rng: np.random.Generator
) -> Anniversaries:
    months = np.arange(world.months + _MONTHS_AHEAD)
    day = _first_day(accounts.joined[:, None] + months) + accounts.day_of_month[:, None]
    term = accounts.term[:, None]
    ends_term = (months > 0) & (months % term == 0)
    ends_contract = ends_term & (term > 1)

    at_term_end = np.where(term > 1, world.renewal_churn, world.monthly_churn)
    within_term = world.early_exit * (months > 0) * ~accounts.prepaid[:, None]
    usual_churn = np.where(ends_term, at_term_end, within_term)
    # The second term keeps the churn rate about the same with and without signal.
    odds_ratio = np.exp(-world.signal * accounts.health[:, None] - world.signal**2 / 4)
    churn = usual_churn * odds_ratio / (1 - usual_churn + usual_churn * odds_ratio)
    leaves = rng.random(day.shape) < churn

    longest_notice = np.where(ends_contract, _LONGEST_NOTICE, _DUNNING)
    spoken_day = day - rng.integers(1, longest_notice + 1)
    speaks = rng.random(day.shape)
    gives_notice = leaves & (speaks < world.notice)
    signs = ends_contract & ~leaves & (speaks < world.signed_ahead)

    fails = (churn > 0) & ~leaves & ~signs & (rng.random(day.shape) < world.failed)
    recovers = rng.random(day.shape) < world.recovery
    recovery_day = np.where(recovers, day + rng.integers(1, _DUNNING, day.shape), NEVER)
    return Anniversaries(
        day=day,
        ends_term=ends_term,
        churn=churn,
        leaves=leaves,
        longest_notice=longest_notice,
        notice_day=np.where(gives_notice, spoken_day, NEVER),
        signed_day=np.where(signs, spoken_day, NEVER),
        fails=fails,
        paid_day=np.where(fails, recovery_day, day),
    )
