"""How much of an offer's effect only postpones leaving.

Customers who were kept for good leave as often after the horizon as the control group's do. Those
who only put it off make the contacted leave more often then. So each later month's extra departures
are set beside the customers who were kept, in a posterior over the share that was postponed and
the months over which they go. Later campaigns treat both groups alike, and so do not disturb it.

An offer keeps its whole worth until the Bayes factor against "nothing is postponed" is large. By
Ville's inequality, a sound offer rarely gets there, however often it is looked at.
"""

import datetime
import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits._special import logsumexp
from eprofits.data._calendar import day_of, horizon_end
from eprofits.data._spells import Spells
from eprofits.economics._time_units import DAYS_PER_MONTH
from eprofits.evaluation._bootstrap import CONFIDENCE
from eprofits.experiment._comparison import Churn, Comparison, number_groups
from eprofits.experiment._follow_up import follow_customers
from eprofits.experiment._intervals import Estimate
from eprofits.ledger._contact_list import Period
from eprofits.ledger._format import damaged
from eprofits.ledger._ledger import Ledger

_DELAYS = np.array([1, 2, 3, 6, 12])  # months after the horizon within which the postponed all go
_SHARES = np.linspace(0, 1, 41)  # that may be postponed
_PRIOR = (1 + 2 * _SHARES) / (1 + 2 * _SHARES).sum()  # an offer that postpones may well do no more
_CONVINCING = 20  # as a Bayes factor


class Postponement(Record):
    offer: str
    """The offer's name."""
    months_followed: int
    """[months] For how long after the horizon its customers were followed."""
    postpones: bool
    """Whether it clearly postpones leaving."""
    postponed_share: Estimate
    """[share] The customers whom it kept who only leave later."""
    delay_months: float
    """[months] The time after the horizon within which those customers go."""
    lasting_share: Estimate
    """[share] The kept value that the profit counts, which is 1 unless the offer clearly postpones.
    A plan's interval allows for its lower end even then."""


class _LaterMonth(NamedTuple):
    """One month after the horizon, in the campaigns that have had it."""

    extra_leavers: float  # among the contacted
    error: float
    listed_risk: float  # the sum over the contacted
    churn: float  # of those who were still there


def estimate_postponement(
    rows: pl.DataFrame, periods: Mapping[int, Period], spells: Spells
) -> list[Postponement]:
    """For each offer of an experiment's rows that has been followed for a month past a horizon."""
    rows = follow_customers(rows, periods, spells)
    if rows.is_empty():
        return []
    comparison = Comparison.of(rows)
    left = rows["churned"].to_numpy()
    offers = {name: (rows["offer"] == name).to_numpy() for name in rows["offer"].unique().sort()}
    later = _later_months(rows, comparison, offers, periods, spells.known_until)
    churn = Churn.of(comparison, left)
    customers = number_groups(rows, "customer")
    estimates = []
    for name, months in later.items():
        weights = comparison.weights(offers[name])
        listed_risk = comparison.at_risk(np.ones(len(rows)))[offers[name]].sum()
        error = churn.standard_error(weights, customers)
        if not months or not error:
            continue
        spans = [periods[number] for number in rows["campaign"].filter(offers[name]).unique()]
        horizon_days = float(np.mean([(span.end - span.start).days for span in spans]))
        estimates.append(
            _weigh_evidence(
                offer=name,
                kept=churn.total(weights) / listed_risk,
                error=error / listed_risk,
                months=months,
                horizon=horizon_days / DAYS_PER_MONTH,
            )
        )
    return estimates


def lasting_shares(postponements: Sequence[Postponement]) -> dict[str, Estimate]:
    """By name, for the offers that postpone."""
    return {entry.offer: entry.lasting_share for entry in postponements if entry.postpones}


def stored_postponements(ledger: Ledger) -> list[Postponement]:
    """The offers that postponed leaving when an audit last followed the ledger's campaigns."""
    event = ledger.latest_follow_up
    if event is None or event.findings is None:
        return []
    try:
        return [
            Postponement(
                offer=stored["offer"],
                months_followed=stored["months_followed"],
                postpones=True,
                postponed_share=Estimate(**stored["postponed_share"]),
                delay_months=stored["delay_months"],
                lasting_share=Estimate(**stored["lasting_share"]),
            )
            for stored in json.loads(event.findings)
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(str(ledger.database), "what an audit found cannot be read") from error


def _later_months(
    rows: pl.DataFrame,
    comparison: Comparison,
    offers: dict[str, Bools],
    periods: Mapping[int, Period],
    known_until: int,
) -> dict[str, list[_LaterMonth]]:
    gone = rows["gone"].cast(pl.Float64).fill_null(np.inf).to_numpy()
    campaigns, places = np.unique(rows["campaign"].to_numpy(), return_inverse=True)
    customers = number_groups(rows, "customer")
    listed_risk = comparison.at_risk(np.ones(len(rows)))
    is_there = ~rows["churned"].to_numpy()
    later: dict[str, list[_LaterMonth]] = {name: [] for name in offers}
    for month in range(1, _DELAYS.max() + 1):
        last_days = np.array([_month_end(periods[number].end, month) for number in campaigns])
        is_known = last_days[places] <= known_until
        is_there = is_there & is_known
        if not is_there.any():
            break
        leaves = gone <= last_days[places]
        stayers = comparison.among(is_there)
        # If nothing is postponed, the groups leave alike. A control group in which few happened to
        # leave would by itself suggest both extra departures and little doubt about them.
        left = leaves[is_there]
        churn = Churn(stayers.control, left, expected=stayers.expected(left, if_no_effect=True))
        for name, of_offer in offers.items():
            weights = stayers.weights(of_offer[is_there])
            if weights.any():
                later[name].append(
                    _LaterMonth(
                        extra_leavers=-churn.total(weights),
                        # Where nobody left, the error is still that of one departure.
                        error=max(
                            churn.standard_error(weights, customers[is_there]), weights.max()
                        ),
                        listed_risk=listed_risk[of_offer & is_known].sum(),
                        churn=churn.expected[weights < 0].mean(),
                    )
                )
        is_there = is_there & ~leaves
    return later


@cache  # as every plan asks it of every campaign, for each offer
def _month_end(day: datetime.date, months: int) -> int:
    return day_of(horizon_end(day, months))


def _weigh_evidence(
    offer: str, kept: float, error: float, months: list[_LaterMonth], horizon: float
) -> Postponement:
    """``kept`` is the customers who were kept for each that the lists expected to leave."""
    extra, errors, listed_risk, churn = np.array(months).T
    kept_rates = np.linspace(max(kept - 4 * error, 0), max(kept, 0) + 4 * error, 41)
    log_prior = -0.5 * ((kept_rates - kept) / error) ** 2
    log_prior -= logsumexp(log_prior)

    # Some of the postponed would have left by then in any case, and those are not extra.
    is_within = np.arange(len(months)) < _DELAYS[:, None]
    if_all_go = is_within / _DELAYS[:, None] * np.cumprod(1 - churn) * listed_risk
    # The axes are the share that is postponed, the delay, the rate of keeping, and the month.
    predicted = _SHARES[:, None, None, None] * if_all_go[:, None, :] * kept_rates[:, None]
    log_ratio = ((extra**2 - (extra - predicted) ** 2) / (2 * errors**2)).sum(axis=3)
    log_joint = logsumexp(log_ratio + log_prior, axis=2) + np.log(_PRIOR / len(_DELAYS))[:, None]
    log_bayes_factor = logsumexp(log_joint)
    posterior = np.exp(log_joint - log_bayes_factor)

    delay = posterior.sum(axis=0) @ _DELAYS
    postpones = bool(log_bayes_factor >= np.log(_CONVINCING))
    shares = np.broadcast_to(_SHARES[:, None], posterior.shape)
    # Those who put it off still pay for the months between, which are part of their value.
    months_gained = (horizon + _DELAYS) / 2
    monthly_churn = np.average(churn, weights=listed_risk)
    of_worth = 1 - shares * (1 - monthly_churn) ** months_gained
    if postpones:
        lasting = _summarise(of_worth, posterior)
    else:
        # From the odds that set the bar, the doubt about its worth grows as the evidence nears it.
        doubted = _summarise(of_worth, _with_none_postponed(log_joint, odds=_CONVINCING))
        lasting = Estimate(1.0, low=doubted.low, high=1.0)
        posterior = _with_none_postponed(log_joint, odds=1)
    return Postponement(
        offer=offer,
        months_followed=len(months),
        postpones=postpones,
        postponed_share=_summarise(shares, posterior),
        delay_months=delay,
        lasting_share=lasting,
    )


def _with_none_postponed(log_joint: Floats, odds: float) -> Floats:
    """The posterior, unscaled, if these were the odds beforehand that nothing is postponed."""
    posterior = np.exp(log_joint)
    posterior[0, 0] += odds
    return posterior


def _summarise(values: Floats, chances: Floats) -> Estimate:
    """A posterior's mean and its central interval."""
    order = np.argsort(values, axis=None)
    ordered = values.ravel()[order]
    cumulative = chances.ravel()[order].cumsum() / chances.sum()
    low, high = ordered[cumulative.searchsorted([(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])]
    mean = float(np.average(values, weights=chances))
    return Estimate(mean, low=min(low, mean), high=max(high, mean))
