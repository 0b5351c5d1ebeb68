"""A list from arrays, as a plan makes it of one batch."""

from types import SimpleNamespace

from eprofits.campaign._allocation import (
    BudgetCurve,
    budget_curve,
    choose_list,
    list_amounts,
    tabulate_gains,
)
from eprofits.campaign._list_summary import summarise_list
from eprofits.metrics._payoffs import Payoffs


def choose(probability, payoffs, eligible, limits, seed, with_curve=True):
    gains = tabulate_gains(probability, [(slice(None), payoffs)], eligible, limits)
    chosen = choose_list(gains, limits, seed)
    rows = chosen.rows
    listed = [Payoffs.of(offer.revenue[rows], offer.clv[rows], **offer.rates) for offer in payoffs]
    amounts = list_amounts(chosen, probability[rows], listed)
    curve = budget_curve(gains, limits) if with_curve else BudgetCurve(0, 0, [])
    summary = summarise_list(chosen, amounts, curve, limits)
    return SimpleNamespace(**vars(chosen), amounts=amounts, summary=summary)
