"""What a list must achieve to pay for itself, and when it does."""

from bisect import bisect_left

import numpy as np
import polars as pl

from eprofits._arrays import Floats
from eprofits.campaign._allocation import Choice
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.metrics._payoffs import Payoffs

_SAMPLE, _LONGEST = 2000, 1200


def break_even_accept_rate(choice: Choice, risk: Floats, payoffs: list[Payoffs]) -> float | None:
    """The one rate for all offers at which this list earns nothing."""
    sent = ~choice.columns["control"]
    own = choice.offers[sent], choice.rows[sent]

    def profit(rate: float) -> float:
        under = [each.at(accept_rate=rate) for each in payoffs]
        return float(np.array([each.expected_gain(risk) for each in under])[own].sum())

    none, every = profit(0.0), profit(1.0)
    return none / (none - every) if every > none else None


def payback_month(choice: Choice, pricing: UnitEconomics, listed: pl.DataFrame) -> int | None:
    """The month by whose end the margin of the saved customers has covered the expected spend.

    None for ready lifetime values, which do not say when the money comes in.
    """
    value, found, columns = pricing.valuation, choice.summary, choice.columns
    if value.clv is not None or min(found.expected_profit, found.expected_spend) <= 0:
        return None
    saved = columns["churn_probability"] * columns["accept_rate"] * columns["clv"]
    saved = (saved * ~columns["control"]).clip(0).cumsum()
    # Each sampled customer stands for the same part of the saved value.
    picks = np.searchsorted(saved, (np.arange(_SAMPLE) + 0.5) / _SAMPLE * saved[-1])
    rows, weights = np.unique(picks, return_counts=True)
    share_earned = pricing.value.share_earned(listed[rows])
    assert share_earned is not None

    def earned(months: int) -> float:
        return float(np.average(share_earned(months), weights=weights))

    needed = found.expected_spend / (found.expected_spend + found.expected_profit)
    return 1 + bisect_left(range(1, value.term or _LONGEST), needed, key=earned)
