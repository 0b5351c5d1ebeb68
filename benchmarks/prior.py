"""Plans that do not know the acceptance rate, against the truth of simulated businesses.

python benchmarks/prior.py defaults [--seeds 2] [--worlds monthly seasons]
python benchmarks/prior.py learnt [--seeds 30]
"""

import argparse
import warnings

import numpy as np
import polars as pl
from scipy.special import expit

import worlds
from eprofits import DataWarning, Economics, Offer, compare, learn, plan
from eprofits.datasets._simulated_business import simulate_business

VOUCHER = Offer("voucher", cost=worlds.VOUCHER, contact_cost=worlds.CONTACT)
ASSUMED = {"No rate": {}, "Guess of 30%": {"accept_rate": 0.3}, "100%": {"accept_rate": 1}}
TRUE_RATES = (0.15, 0.0)
WORLDS = worlds.WORLDS | worlds.HELD_OUT


def plans_of(business):
    """A row for each assumed rate and each true one."""
    economics = Economics(margin=worlds.MARGIN, discount_rate=worlds.DISCOUNT)
    study = compare(business.snapshots, economics=economics, models="logit", jobs=1)
    for assumed, rate in ASSUMED.items():
        chosen = plan(study, business.snapshots, offers=VOUCHER, **rate)
        figures = chosen.to_dict()
        low, high = figures["expected_profit_interval"]
        listed = business.active.is_in(chosen.contacts["customer_id"].implode()).to_numpy()
        for true_rate in TRUE_RATES:
            true = worlds.true_gain(business, acceptance=true_rate)[listed].sum()
            yield {
                "true rate": true_rate,
                "assumed": assumed,
                "contacts": len(chosen),
                "forecast": figures["expected_profit"],
                "true": true,
                "lost": true < 0,
                "covered": low <= true <= high,
            }


def defaults(seeds, names):
    rows = []
    for name in names:
        for seed in range(seeds):
            rows += plans_of(simulate_business(6000, WORLDS[name], seed))
    summary = (
        pl.DataFrame(rows)
        .group_by("true rate", "assumed", maintain_order=True)
        .agg(
            pl.col("contacts", "forecast", "true").mean().round(),
            pl.col("lost", "covered").sum(),
            pl.len(),
        )
    )
    print(summary.sort("true rate", descending=True, maintain_order=True))


def experiment(size, rng):
    """Customers, their risk, and the share of their would-be leavers whom the voucher keeps."""
    usage = rng.normal(size=size)
    is_monthly = rng.random(size) < 0.5
    columns = {"usage": usage, "monthly": is_monthly, "clv": rng.gamma(4, 200, size)}
    customers = pl.DataFrame(columns).with_row_index("customer_id")
    return customers, expit(-1.7 - 0.8 * usage), np.where(is_monthly, 0.4, 0.1)


def learnt(seeds):
    covered = []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        past, risk, kept = experiment(4000, rng)
        treated = rng.random(len(past)) < 0.5
        past = past.with_columns(
            group=np.where(treated, "voucher", "control"),
            churned=rng.random(len(past)) < risk * (1 - kept * treated),
        )
        learning = learn(past, arm="group", offers=VOUCHER, economics=Economics(clv="clv"))
        today, risk, kept = experiment(20_000, rng)
        chosen = plan(learning, today)
        gain = risk * kept * (today["clv"].to_numpy() - VOUCHER.cost)
        gain -= (1 - risk) * VOUCHER.cost + VOUCHER.contact_cost
        true = gain[chosen.contacts["customer_id"].cast(int).to_numpy()].sum()
        low, high = chosen.to_dict()["expected_profit_interval"]
        covered.append(low <= true <= high)
        print(f"{low:,.0f} to {high:,.0f}, truly {true:,.0f}", flush=True)
    print(f"The interval held the true profit in {sum(covered)} of {seeds} experiments.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["defaults", "learnt"])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    given = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    if given.what == "defaults":
        defaults(given.seeds, given.worlds)
    else:
        learnt(given.seeds)
