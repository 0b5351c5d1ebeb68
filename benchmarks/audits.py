"""A programme's audit, against the truth of many simulated futures.

    python benchmarks/audits.py total [--futures 1000] [--first-seed 0] [--worlds NAME ...]
    python benchmarks/audits.py postponing [--futures 100] [--first-seed 0]

Each future is a table of listed customers, so that no model is trained and no list is planned.
"""

import argparse
import datetime
from dataclasses import dataclass

import numpy as np
import polars as pl

from eprofits.data._calendar import day_of, horizon_end
from eprofits.data._spells import Spells
from eprofits.experiment._campaign_effect import Measurement
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._postponement import estimate_postponement
from eprofits.ledger._contact_list import Period

CONTROL_SHARES = (0.05, 0.1, 0.2, 1 / 3)
CONTACT_COST, INCENTIVE = 3.0, 20.0
HORIZON = 3  # months


@dataclass(frozen=True)
class World:
    kept: float = 0.3  # of those who would leave
    skew: float = 1.5  # the standard deviation of the logarithm of value
    pareto: float | None = None  # the tail's index, in place of that
    size: int = 600  # of a list
    campaigns: int = 6
    adapts: bool = False
    wrong_risks: bool = False
    large_are_deaf: bool = False  # the offer keeps none of the most valuable tenth


WORLDS = {
    "Similar values": World(skew=0.5),
    "Very skewed values": World(),
    "Pareto values": World(pareto=1.2),
    "The offer does nothing": World(kept=0),
    "Lists adapt to earlier results": World(adapts=True),
    "The listed risks are wrong": World(wrong_risks=True),
    "18 lists of 100": World(size=100, campaigns=18),
    "18 lists of 2,000 that adapt": World(size=2000, campaigns=18, adapts=True),
    "Large accounts do not respond": World(large_are_deaf=True),
    "The same, in lists of 8,000": World(large_are_deaf=True, size=8000),
}


def campaign(world, number, size, rng):
    """Its rows, and their true expected profit."""
    risk = rng.beta(3, 12, size) * rng.uniform(0.6, 1.4)
    spread = rng.lognormal(0, world.skew, size)
    if world.pareto:
        spread = 1 + rng.pareto(world.pareto, size)
    # As on a real list, the safer customers are there because they are worth more.
    clv = 300 * spread * (0.2 / risk) ** 0.5
    true_risk = risk
    if world.wrong_risks:  # too far apart, and too low
        true_risk = 0.65 * (risk + 0.2)
    kept = np.full(size, world.kept)
    if world.large_are_deaf:
        kept[clv > np.quantile(clv, 0.9)] = 0
    control = rng.permutation(size) < round(rng.choice(CONTROL_SHARES) * size)
    left = rng.random(size) < true_risk * np.where(control, 1, 1 - kept)
    gain = true_risk * kept * clv - CONTACT_COST - INCENTIVE * (1 - true_risk * (1 - kept))
    columns = {"churn_probability": risk, "clv": clv, "control": control, "churned": left}
    return listed(columns, number), gain[~control].sum()


def listed(columns, number):
    return pl.DataFrame(columns).with_columns(
        customer=pl.int_range(pl.len()) + number * 10**6,
        campaign=number,
        offer=pl.lit("voucher"),
        cost=CONTACT_COST + INCENTIVE,
        contact_cost=CONTACT_COST,
        accept_rate=0.3,
        expected_gain=0.0,
    )


def programme(world, rng):
    lists = []
    truth = 0.0
    size = world.size
    for number in range(world.campaigns):
        rows, profit = campaign(world, number, size, rng)
        lists.append(rows)
        truth += profit
        if world.adapts:  # a list that seemed to work is followed by one six times as long
            churn = dict(rows.group_by("control").agg(pl.col("churned").mean()).iter_rows())
            worked = churn[False] < (1 - world.kept) * churn[True]
            size = round(world.size * (1.5 if worked else 0.25))
    return Experiment.from_rows(pl.concat(lists), {}), truth


def total(options):
    print("| World | Coverage | Mean error | Its standard error | True profit | Judged apart |")
    print("|---|---|---|---|---|---|")
    for place, (name, world) in enumerate(WORLDS.items()):
        if options.worlds and name not in options.worlds:
            continue
        futures = []
        # Long programmes take longer, and get a quarter of the futures.
        count = options.futures // (4 if world.size > 1000 else 1)
        for seed in range(options.first_seed, options.first_seed + count):
            experiment, truth = programme(world, np.random.default_rng([place, seed]))
            measurement = Measurement(experiment)
            profit = measurement.effect().incremental_profit
            is_apart = any(accounts.differ for accounts in measurement.large_accounts)
            is_covered = profit.low <= truth <= profit.high
            futures.append([is_covered, profit.estimate - truth, truth, is_apart])
        coverage, error, truth, apart = np.mean(futures, axis=0)
        standard_error = np.std(futures, axis=0, ddof=1)[1] / count**0.5
        print(
            f"| {name} | {coverage:.1%} | {error:,.0f} | {standard_error:,.0f} | {truth:,.0f} | "
            f"{apart:.1%} |",
            flush=True,
        )


def monthly_looks(postponed, delay, size, rng):
    """What each month's audit finds, of a programme that runs for 18 months."""
    first_day = datetime.date(2024, 12, 31)
    lists = []
    periods = {}
    for number in range(18 - HORIZON):
        start = horizon_end(first_day, number)
        period = Period(start, horizon_end(start, HORIZON))
        periods[number] = period
        length = (period.end - start).days
        risk = rng.beta(3, 12, size)
        control = rng.permutation(size) < size // 10
        days = rng.exponential(length / -np.log1p(-risk))
        is_kept = ~control & (days <= length) & (rng.random(size) < 0.3)
        days[is_kept] = length + rng.exponential(length / -np.log1p(-risk[is_kept]))
        puts_off = is_kept & (rng.random(size) < postponed)
        latest = length + rng.uniform(0, 30.4 * delay, puts_off.sum())
        days[puts_off] = np.minimum(days[puts_off], latest)
        gone = day_of(start) + np.ceil(days).astype(int)
        columns = {"churn_probability": risk, "control": control, "churned": days <= length}
        lists.append(listed(columns | {"clv": 500.0, "day": gone}, number))
    rows = pl.concat(lists)
    for month in range(HORIZON + 1, 19):
        today = day_of(horizon_end(first_day, month))
        spells = rows.select(
            id=pl.col("customer").cast(pl.String),
            since=pl.lit(0, pl.Int32),
            gone=pl.when(pl.col("day") <= today).then("day"),
        )
        ended = Experiment.from_rows(rows.filter(pl.col("campaign") <= month - HORIZON), {})
        (postponement,) = estimate_postponement(ended.rows, periods, Spells(spells, today))
        yield postponement


def postponing(options):
    print(
        "| Postponed | Listed a month | Said so in any month | In month 9 | In month 18 | Worth |"
    )
    print("|---|---|---|---|---|---|")
    cases = [(0, 3, 500), (0, 3, 2000), (1, 3, 500), (1, 3, 2000), (1, 6, 2000), (0.5, 3, 2000)]
    for place, (postponed, delay, size) in enumerate(cases):
        futures = []
        for seed in range(options.first_seed, options.first_seed + options.futures):
            looks = list(
                monthly_looks(postponed, delay, size, np.random.default_rng([place, seed]))
            )
            claims = [look.postpones for look in looks]
            worth = looks[-1].lasting_share.estimate
            futures.append([any(claims), claims[9 - HORIZON - 1], claims[-1], worth])
        ever, halfway, last, worth = np.mean(futures, axis=0)
        name = f"{postponed:.0%}, by up to {delay} months" if postponed else "None"
        print(
            f"| {name} | {size:,} | {ever:.0%} | {halfway:.0%} | {last:.0%} | {worth:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["total", "postponing"])
    parser.add_argument("--futures", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--worlds", nargs="+", choices=list(WORLDS))
    options = parser.parse_args()
    {"total": total, "postponing": postponing}[options.what](options)
