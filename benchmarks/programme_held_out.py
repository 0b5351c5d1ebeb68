"""Two kinds of business for the final run of programme.py. Do not read them, or tune on them."""

import math

import polars as pl

from eprofits.datasets._reacting_business import TrueOffer
from eprofits.datasets._simulated_business import World

_BY_PLAN = pl.col("plan").replace_strict
_IS_YEARLY = pl.col("contract") == "Yearly"
_IS_SETTLED = pl.col("tenure_months") >= 12
_HABIT = 0.85 ** pl.col("times_contacted")
_PRACTICE = 1 - 0.6 * 0.5 ** ((pl.col("month") - 1) / 4)
_WAVE = (2 * math.pi * (pl.col("month") - 3) / 12).cos()

HELD_OUT = {
    # A shrinking business with steady habits. The contract decides which offer works, the team
    # that makes the reviews gets better with practice, and the cheapest offer does a little harm.
    "held-out-1": (
        World(growth=-0.015, yearly=0.3, drift=0.1, signal=1.15, ageing=-0.05, price_spread=0.3),
        (
            TrueOffer("reminder", cost=0, contact_cost=1, keeps=-0.05),
            TrueOffer(
                "credit",
                cost=15,
                contact_cost=2,
                keeps=pl.when(_IS_YEARLY).then(0.03).when(_IS_SETTLED).then(0.28).otherwise(0.12),
            ),
            TrueOffer(
                "review",
                cost=0,
                contact_cost=22,
                keeps=pl.when(_IS_YEARLY).then(0.55).otherwise(0.18) * _PRACTICE,
            ),
        ),
    ),
    # Fickle customers, nearly all on monthly terms. A pause only postpones, a gift works by season
    # and loses its charm, and coaching comes later and suits the dearer plans.
    "held-out-2": (
        World(yearly=0.03, drift=0.45, season=-0.2, ageing=-0.3, interaction=0.2, price_spread=0.2),
        (
            TrueOffer("pause", cost=6, contact_cost=2, keeps=0.4, only_postpones=True),
            TrueOffer("gift", cost=0, contact_cost=9, keeps=(0.22 + 0.1 * _WAVE) * _HABIT),
            TrueOffer(
                "coaching",
                cost=12,
                contact_cost=8,
                keeps=_BY_PLAN({"Basic": 0.05, "Plus": 0.3, "Premium": 0.5}),
                first_month=5,
            ),
        ),
    ),
}
