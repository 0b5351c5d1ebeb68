"""Two kinds of business for the final run of programme.py. Do not read them, or tune on them."""

from dataclasses import replace

import polars as pl

from eprofits.datasets._reacting_business import CALL, VOUCHER, TrueOffer
from eprofits.datasets._simulated_business import World

_PRICE = pl.col("monthly_revenue")
_TENURE = pl.col("tenure_months")
_FATIGUE = 0.7 ** pl.col("times_contacted")

HELD_OUT = {
    # Seasons, many yearly contracts and uneven prices. The response goes by amounts, not groups.
    "held-out-1": (
        World(season=0.35, yearly=0.4, price_spread=0.6, drift=0.3),
        (
            replace(VOUCHER, keeps=(22 / _PRICE).clip(0.05, 0.5)),
            replace(CALL, keeps=(0.45 - 0.015 * _TENURE).clip(-0.15, 0.45)),
        ),
    ),
    # Growth and a rise in prices. There are three offers, and each customer tires of contact.
    "held-out-2": (
        World(growth=0.02, rise=0.12, rise_month=25, signal=0.8, ageing=-0.35, interaction=1.0),
        (
            TrueOffer("email", cost=0, contact_cost=1.5, keeps=0.04 * _FATIGUE),
            TrueOffer(
                "upgrade",
                cost=30,
                contact_cost=2,
                keeps=pl.when(pl.col("plan") == "Plus").then(0.45).otherwise(0.1) * _FATIGUE,
            ),
            TrueOffer("visit", cost=0, contact_cost=35, keeps=0.5 * _FATIGUE),
        ),
    ),
}
