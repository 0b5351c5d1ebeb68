"""Forecasts from histories and from labelled tables, against the truth of simulated businesses.

    python benchmarks/histories.py [--seeds 3] [--worlds monthly,seasons]

The hazard model and the event features are set beside their peers in hazard.py and
event_features.py.
"""

import argparse
import json
import sys
import time
import warnings
from unittest.mock import patch

import polars as pl
from joblib import Parallel, delayed

import worlds
from eprofits import DataWarning, Economics, Offer, compare, plan
from eprofits.datasets._simulated_business import simulate_business
from eprofits.response._belief import RateBelief

SHAPES = ("subscriptions", "snapshots", "window", "undated")
WORLDS = worlds.WORLDS | worlds.HELD_OUT
VOUCHER = Offer(
    "voucher", cost=worlds.VOUCHER, contact_cost=worlds.CONTACT, accept_rate=worlds.ACCEPTANCE
)


def inputs(business, shape):
    """The table and settings to compare, and those to plan with."""
    if shape == "window":
        past, today = worlds.cohort(business)
        return (past, {"window": worlds.HORIZON}), (today, {})
    if shape == "undated":
        return [(table, {}) for table in worlds.everyone_ever(business)]
    if shape == "snapshots":
        return [(business.snapshots, {})] * 2
    events = {"logins": business.logins, "tickets": business.tickets}
    return [(business.subscriptions, {"events": events})] * 2


def forecast(world, shape, seed, customers, models):
    """Everything is at its default but the economics, which are the simulation's."""
    warnings.simplefilter("ignore", DataWarning)
    business = simulate_business(customers, WORLDS[world], seed)
    (past, settings), (today, given) = inputs(business, shape)
    economics = Economics(
        margin=worlds.MARGIN, discount_rate=worlds.DISCOUNT, accept_rate=worlds.ACCEPTANCE
    )
    start = time.process_time()
    settings = settings | ({"models": models} if models else {})
    study = compare(past, economics=economics, jobs=1, **settings)
    # The doubt about the acceptance rate is wide enough to hide any other error, so leave it out.
    with patch.object(RateBelief, "interval", lambda _, rate: (rate, rate)):
        chosen = plan(study, today, offers=VOUCHER, **given)
    found = chosen.to_dict()
    gain = worlds.true_gain(business)
    true = gain[business.active.is_in(chosen.contacts["customer_id"].implode()).to_numpy()].sum()
    low, high = found["expected_profit_interval"] or (None, None)
    return {
        "world": world,
        "shape": shape,
        "seed": seed,
        "winner": study.winner,
        "best": float(gain.clip(0).sum()),
        "true": float(true),
        "forecast": found["expected_profit"],
        "low": low,
        "high": high,
        "churners": found["expected_churners"] / worlds.true_churn(business).sum(),
        "seconds": time.process_time() - start,
    }


def forecasts(given):
    runs = [
        delayed(forecast)(world, shape, seed, given.customers, given.models)
        for seed in range(given.first_seed, given.first_seed + given.seeds)
        for world in given.worlds.split(",")
        for shape in given.shapes.split(",")
    ]
    rows = []
    for row in Parallel(given.jobs, return_as="generator")(runs):
        print(json.dumps(row), file=sys.stderr, flush=True)
        rows.append(row)
    summarise(pl.DataFrame(rows, infer_schema_length=None))


def summarise(rows):
    def spread(ratios):
        return f"{ratios.mean():.2f} ({ratios.min():.2f} to {ratios.max():.2f})"

    print("| World | Shape | Share of the best list | Forecast / true | Churners | Covered |")
    print("|---|---|---|---|---|---|")
    for (world, shape), own in rows.group_by("world", "shape", maintain_order=True):
        ratios = own["true"] / own["best"], own["forecast"] / own["true"], own["churners"]
        covered = own.select(pl.col("true").is_between("low", "high")).to_series()
        covered = f"{covered.sum()} of {len(own)}" if covered.count() else "-"
        print(f"| {world} | {shape} | {' | '.join(map(spread, ratios))} | {covered} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", default=",".join(WORLDS))
    parser.add_argument("--shapes", default=",".join(SHAPES))
    parser.add_argument("--models")
    for name, default in (("customers", 20_000), ("seeds", 3), ("first-seed", 0), ("jobs", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    forecasts(parser.parse_args())
