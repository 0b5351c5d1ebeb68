"""A list from arrays, as a plan makes it of one batch."""

from types import SimpleNamespace

import numpy as np
import polars as pl

from eprofits import Economics
from eprofits._hashing import hash_ids, reseed
from eprofits.campaign._allocation import (
    BudgetCurve,
    budget_curve,
    choose_list,
    list_amounts,
    tabulate_gains,
)
from eprofits.campaign._list_summary import summarise_list
from eprofits.economics._economics import unit_economics
from eprofits.economics._offer import offer_payoffs
from eprofits.metrics._payoffs import Payoffs


def random_customers(seed, size, offers):
    """Their risk, each offer's payoffs, and their values, which some seeds round into ties."""
    rng = np.random.default_rng(seed)
    clv = rng.lognormal(6, 1, size).round(seed % 3 - 2)
    frame = pl.DataFrame({"clv": clv})
    default = unit_economics(Economics(clv="clv")).payoffs(frame)
    payoffs = [offer_payoffs(offer, default, frame) for offer in offers]
    return rng.beta(1, 2, size), payoffs, clv


def tickets(size, seed):
    return reseed(hash_ids([pl.int_range(size, eager=True)]), seed)


def choose(probability, payoffs, eligible, limits, seed, with_curve=True, **others):
    batches = [(slice(None), payoffs)]
    gains = tabulate_gains(
        probability, batches, eligible, limits, tickets(len(probability), seed), **others
    )
    chosen = choose_list(gains, limits)
    rows = chosen.rows
    listed = [Payoffs.of(offer.revenue[rows], offer.clv[rows], **offer.rates) for offer in payoffs]
    amounts = list_amounts(chosen, probability[rows], listed)
    curve = (
        budget_curve(gains, limits)
        if with_curve
        else BudgetCurve(slope=0, useful_budget=0, limits_reached=[], points=[])
    )
    summary = summarise_list(chosen, amounts, curve, limits)
    return SimpleNamespace(**vars(chosen), amounts=amounts, summary=summary)
