"""What a list is expected to earn and cost, how sure that is, and when it pays back."""

import math
from bisect import bisect_left
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.optimize import brentq

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats
from eprofits._records import Named, Record
from eprofits.campaign._allocation import AtBudget, BudgetCurve, ChosenList, ListAmounts
from eprofits.economics._lazy_payoffs import COUNT
from eprofits.economics._lifetime_value import OWN_RISK
from eprofits.economics._limits import Limits
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._sensitivity import Lifetime, lifetimes
from eprofits.experiment._intervals import DETECTABLE_ERRORS
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.metrics._payoffs import Payoffs
from eprofits.response._offer_response import OfferEffects

_PAYBACK_SAMPLE = 2000  # customers
_LONGEST_PAYBACK = 1200  # months


class ListTotals(Record):
    contacted: int
    """[customers] How many are to be contacted."""
    control: int
    """[customers] How many are held back as the control group."""
    expected_profit: float
    """[money] What the contacts are expected to earn, after their costs."""
    expected_spend: float
    """[money] The cost of the contacts, and of the offers that are expected to be taken."""
    worst_case_spend: float
    """[money] The cost if everyone who is contacted takes the offer."""


class ListSummary(ListTotals):
    worth_contacting: int
    """[customers] Those who may be contacted and for whom an offer pays, before any limit."""
    optimality_gap: float
    """[money] The most that any other list within the limits could earn above this one."""
    key_accounts: int
    """[customers] The contacts that `--never-control` names."""
    explored: int
    """[customers] The contacts that `--explore` chose at random."""
    chosen_to_learn: int
    """[customers] The other contacts that the best list would not have made, whose offer may work
    better than is expected."""
    forgone_by_exploring: float
    """[money] The expected profit that both kinds of exploring give up."""
    forgone_by_control: float
    """[money] The expected profit that holding back the control group gives up."""
    expected_effect: float | None
    """[share] The fall in the listed customers' churn rate that contact is expected to bring."""
    detectable_effect: float | None
    """[share] The least such fall that an audit has an 80% chance of detecting. It is null if there
    is no control group, or if it could detect none."""
    offers: list[Named[ListTotals]]
    """The totals of each offer."""
    marginal_profit: float
    """[ratio] What each extra unit of budget would earn, or 0 if the budget is no limit."""
    useful_budget: float
    """[money] The budget beyond which more money alone would earn no more."""
    limits_reached: list[str]
    """The other limits that end the list there: "max_contacts", and any offer's "capacity"."""
    by_budget: list[AtBudget]
    """The profit at each of a range of budgets."""


class OfferForecast(Record):
    """What one offer should do for the customers who get it."""

    name: str
    """The offer's name."""
    accept_rate: float
    """[share] Its acceptance rate among those customers."""
    low: float
    """[money] Its expected profit at the lower end of the doubt about what it does."""
    high: float
    """[money] The same at the upper end."""


def summarise_list(
    chosen: ChosenList, amounts: ListAmounts, curve: BudgetCurve, limits: Limits
) -> ListSummary:
    contacted = ~chosen.holdout

    def add_up(among: Bools) -> ListTotals:
        sent = among & contacted
        return ListTotals(
            contacted=int(sent.sum()),
            control=int((among & chosen.holdout).sum()),
            expected_profit=math.fsum(chosen.gain[sent].data),
            expected_spend=math.fsum(amounts.expected_spend[sent].data),
            worst_case_spend=math.fsum(amounts.cost[sent].data),
        )

    compared = ~chosen.is_key  # by an audit
    effects = (amounts.risk * amounts.accept_rate)[compared]
    return ListSummary(
        **vars(add_up(np.ones(len(contacted), np.bool_))),
        worth_contacting=chosen.worth_contacting,
        optimality_gap=chosen.optimality_gap,
        key_accounts=int(chosen.is_key.sum()),
        explored=int((chosen.explorer & contacted).sum()),
        chosen_to_learn=chosen.chosen_to_learn,
        forgone_by_exploring=chosen.forgone_by_exploring,
        forgone_by_control=math.fsum(chosen.gain[chosen.holdout]),
        expected_effect=float(effects.mean()) if len(effects) else None,
        detectable_effect=_detectable_effect(amounts.risk[compared], contacted[compared]),
        offers=[
            Named(offer.name, add_up(chosen.offer == place))
            for place, offer in enumerate(limits.offers)
        ],
        marginal_profit=curve.slope,
        useful_budget=curve.useful_budget,
        limits_reached=curve.limits_reached,
        by_budget=curve.points,
    )


def _detectable_effect(probability: Floats, contacted: Bools) -> float | None:
    """The least fall in churn that a two-sided test finds with the usual power."""
    if contacted.all() or not contacted.any():
        return None
    risk = probability.mean()
    sizes = np.array([(~contacted).sum(), contacted.sum()])

    def surplus(fall: float) -> float:
        rates = np.array([risk, risk - fall])
        standard_error = np.sqrt((rates * (1 - rates) / sizes).sum() + 1e-12)
        return float(fall - DETECTABLE_ERRORS * standard_error)

    return float(brentq(surplus, 0, risk)) if surplus(risk) > 0 else None


def warn_of_few_explorers(summary: ListSummary, limits: Limits) -> None:
    if limits.explore and summary.explored < max(0.8 * limits.explore * summary.contacted - 1, 1):
        diagnostics.warn(
            "few-explorers",
            f"Only {summary.explored:,} of the contacts go to random customers outside the best "
            "list, which is fewer than `explore=` asks for, so you will learn less about those "
            "customers. Either too few of them can be given an offer without harm, or the limits "
            "leave no room.",
            hint="If the best list is empty, set `budget=` or `max_contacts=` to say how many to "
            "try.",
        )


def is_holdout_too_small(summary: ListSummary, limits: Limits) -> bool:
    """Whether an audit would probably miss the fall in churn that the plan expects."""
    too_small = (summary.expected_effect or 0) < (summary.detectable_effect or 1)
    return bool(limits.control and summary.control and too_small)


def profit_if_risk_lasts(
    profit: float, saved: Floats, pricing: UnitEconomics, listed: pl.DataFrame
) -> float | None:
    """The list's profit if each customer kept their present risk, and it never faded.

    ``saved`` is the value that each contact is expected to save.
    """
    kept = pricing.value.share_if_risk_lasts(listed) if len(listed) else None
    return None if kept is None else float(profit - (saved * (1 - kept)).sum())


def payback_month(
    totals: ListTotals, saved: Floats, pricing: UnitEconomics, listed: pl.DataFrame
) -> int | None:
    """The month by whose end the margin of the saved customers has covered the expected spend.

    It is None for values that do not say when the money comes in.
    """
    if min(totals.expected_profit, totals.expected_spend) <= 0:
        return None
    # Each sampled customer stands for the same part of the saved value.
    cumulative = saved.clip(0).cumsum()
    marks = (np.arange(_PAYBACK_SAMPLE) + 0.5) / _PAYBACK_SAMPLE * cumulative[-1]
    picks = np.searchsorted(cumulative, marks)
    rows, weights = np.unique(picks, return_counts=True)
    share_earned = pricing.value.share_earned(listed[rows])
    if share_earned is None:
        return None

    def earned(months: int) -> float:
        return float(np.average(share_earned(months), weights=weights))

    needed = totals.expected_spend / (totals.expected_spend + totals.expected_profit)
    months = range(1, pricing.valuation.term or _LONGEST_PAYBACK)
    return 1 + bisect_left(months, needed, key=earned)


def extrapolated_share(pricing: UnitEconomics, listed: pl.DataFrame) -> float | None:
    """The share of these customers' value that lies further ahead than anyone was followed."""
    followed = pricing.value.extrapolated_after()
    if followed is None or not len(listed):
        return None
    if followed + 1 >= (pricing.valuation.term or 0):
        return 0.0
    whole = pricing.payoffs(listed).clv.sum()
    if not whole:
        return 0.0
    within = pricing.at(lifetime_months=followed + 1).payoffs(listed).clv.sum()
    return float(1 - within / whole)


def forecast_offers(
    effects: OfferEffects,
    listed: pl.DataFrame,
    chosen: ChosenList,
    amounts: ListAmounts,
    payoffs: list[Payoffs],
) -> list[OfferForecast]:
    """One for each offer that anyone gets."""
    forecasts = []
    for place, offer in enumerate(effects.offers):
        gets_it = (chosen.offer == place) & ~chosen.holdout
        if not gets_it.any():
            continue
        given = chosen.given(len(effects.offers), among=gets_it)
        down, up = effects.profit_shift(listed, chosen.rows, payoffs, given)
        profit = math.fsum(chosen.gain[gets_it].data)
        leavers = amounts.risk[gets_it].sum()
        kept = (amounts.risk * amounts.accept_rate)[gets_it].sum()
        rate = kept / leavers if leavers else 0.0
        forecasts.append(OfferForecast(offer.name, rate, low=profit + down, high=profit + up))
    return forecasts


def mrr_at_risk(
    pricing: UnitEconomics, rows: PartitionedFrame, names: list[str], probability: Floats
) -> float | None:
    """The monthly revenue of the customers who are expected to leave."""

    def add_up(frame: pl.DataFrame, span: slice) -> float | None:
        revenue = pricing.value.monthly_revenue(frame)
        return None if revenue is None else float(revenue @ probability[span])

    amounts = [amount for amount in rows.map_batches(add_up, names) if amount is not None]
    return math.fsum(amounts) if amounts else None


def mean_values(
    pricing: UnitEconomics, rows: PartitionedFrame, names: list[str]
) -> tuple[list[Lifetime], float | None]:
    """The mean lifetime value by each method, and the share of customers at the retention cap."""
    valuation = pricing.valuation
    besides_revenue = {
        valuation.tenure,
        OWN_RISK,
        *pricing.rates.values(),
        *valuation.covariates,
        *pricing.value.billing_columns,
    }
    can_group = pricing.value.proportional_to_revenue and pricing.value.money not in besides_revenue

    def measure(frame: pl.DataFrame, _: slice) -> tuple[list[Lifetime], float | None]:
        counts = None
        if can_group:  # customers who differ in nothing but revenue become one row
            keys = [name for name in names if name in besides_revenue]
            revenue = pl.col(pricing.value.money).clip(0).mean()
            frame = frame.group_by(keys, maintain_order=True).agg(revenue, pl.len().alias(COUNT))
            counts = frame[COUNT].to_numpy().astype(np.float64)
        return lifetimes(pricing, frame, counts), pricing.value.share_at_cap(frame, counts)

    tables, capped = zip(*rows.map_batches(measure, names), strict=True)
    methods = []
    for by_batch in zip(*tables, strict=True):
        mean = np.average([method.mean_clv for method in by_batch], weights=rows.sizes)
        methods.append(replace(by_batch[0], mean_clv=float(mean)))
    if capped[0] is None:
        return methods, None
    return methods, float(np.average(capped, weights=rows.sizes))
