"""Simulated businesses with known truth, and what contacting their customers is truly worth.

The formulas are written out here, apart from the package's, so that they can judge it.

    python benchmarks/worlds.py
"""

import numpy as np
import polars as pl

from eprofits.datasets._simulated_business import World, simulate_business

WORLDS = {
    "monthly": World(yearly=0),
    "yearly contracts": World(yearly=0.6),
    "seasons": World(season=0.4),
    "price rise": World(rise=0.15),
    "predating": World(predating=0.4),
    "no signal": World(signal=0),
}
# Report on these, and tune nothing on them.
HELD_OUT = {
    "wearing out": World(months=48, ageing=0.3, drift=0.4, interaction=0, predating=0.15),
    "fast growth": World(months=24, growth=0.08, drift=0.1, interaction=1.2, signal=0.8),
}

HORIZON, VALUE_MONTHS = 3, 36
MARGIN, DISCOUNT, ACCEPTANCE, VOUCHER, CONTACT = 0.5, 0.1, 0.3, 20, 3


def _snapshot(business, months_back):
    day = pl.lit(business.as_of).dt.offset_by(f"-{months_back}mo").dt.month_end()
    return business.snapshots.filter(pl.col("month") == day).drop("month")


def cohort(business, months=HORIZON):
    """The customers of `months` before the export, with whether they have `churned`; and today's.

    Today's table has no label, and is in the order of `business.active`.
    """
    stayed = pl.col("customer_id").is_in(business.active.implode())
    return _snapshot(business, months).with_columns(churned=~stayed), _snapshot(business, 0)


def everyone_ever(business):
    """Every customer as last seen, with whether they have `churned` at any time; and today's."""
    last_seen = business.snapshots.unique("customer_id", keep="last", maintain_order=True)
    churned = ~pl.col("customer_id").is_in(business.active.implode())
    # A churner left in the month after their last snapshot.
    tenure = pl.col("tenure_months") + churned
    return last_seen.drop("month").with_columns(tenure, churned=churned), _snapshot(business, 0)


def true_churn(business, horizon=HORIZON):
    return 1 - business.survival(horizon)[:, horizon]


def true_stake(business, horizon=HORIZON, months=VALUE_MONTHS, margin=MARGIN, discount=DISCOUNT):
    """What each active customer brings if they outlast the horizon, less what they do if not."""
    curve = business.survival(max(months, horizon))
    alive, outlasts = curve[:, :months], curve[:, [horizon]]
    stays = np.minimum(alive / outlasts, 1)
    leaves = np.maximum(alive - outlasts, 0) / (1 - outlasts)
    weights = (1 + discount) ** (-np.arange(months) / 12)
    return (
        margin * _snapshot(business, 0)["monthly_revenue"].to_numpy() * ((stays - leaves) @ weights)
    )


def true_gain(
    business, horizon=HORIZON, acceptance=ACCEPTANCE, voucher=VOUCHER, contact=CONTACT, **valuation
):
    """The expected gain of contacting each active customer. All who would stay take the voucher."""
    churn, stake = true_churn(business, horizon), true_stake(business, horizon, **valuation)
    return churn * acceptance * (stake - voucher) - (1 - churn) * voucher - contact


if __name__ == "__main__":
    print("| World | Active | Leave each month | Mean stake | Worth contacting | Best profit |")
    print("|---|---|---|---|---|---|")
    for name, world in (WORLDS | HELD_OUT).items():
        business = simulate_business(20_000, world)
        gain = true_gain(business)
        monthly = business.subscriptions["cancel_reason"].count() / len(business.snapshots)
        print(
            f"| {name} | {len(gain):,} | {monthly:.1%} | {true_stake(business).mean():,.0f} "
            f"| {(gain > 0).mean():.0%} | {gain[gain > 0].sum():,.0f} |"
        )
