"""The monthly routine, against the truth of a simulated business that responds to its campaigns.

python benchmarks/routine.py monitor [--seeds 20] [--customers 5000] [--models logit]
python benchmarks/routine.py pooling [--seeds 100]
"""

import argparse
import copy
import datetime
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from eprofits import Offer, audit, compare, monitor, plan

HORIZON, KEPT = 3, 0.35  # months, and the share of would-be leavers whom the voucher keeps
VOUCHER = Offer("voucher", cost=15, contact_cost=2, accept_rate=0.5)  # the rate is a wrong guess
CHANNELS = np.array(["Organic", "Referral", "Ads", "Partner"])
# What each does to the hazard, by channel.
CHANGES = {
    "none": [1, 1, 1, 1],
    "everyone leaves 1.6 times as often": [1.6] * 4,
    "one channel leaves 3 times as often": [1, 3, 1, 1],
    "two channels trade places": [1, 2.7, 1 / 2.7, 1],
}
_NEVER = 10**6


class Business:
    """It moves a month at a time. Month 0 is January 2023, and it starts at the end of 2024."""

    def __init__(self, customers, seed, months=24):
        self.rng, self.month, self.change = np.random.default_rng(seed), -36, np.ones(4)
        self.signups = max(round(customers / 32), 1)
        size = self.signups * (months + 36 + 24)
        self.joined = np.arange(size) // self.signups - 36
        self.channel, self.price = self.rng.integers(4, size=size), self.rng.choice([40, 90], size)
        self.fit = self.rng.normal(size=size).round(1)
        self.start = self._day(self.joined)
        self.end, self.safe = np.full(size, _NEVER), np.full(size, -_NEVER)
        self.ids = pl.Series("customer_id", [f"{n:06d}" for n in range(size)])
        while self.month < months:
            self.step()

    def _first(self, month):
        return (np.datetime64("2023-01") + month).astype("datetime64[D]").astype(np.int64)

    def _day(self, month):
        return self.rng.integers(self._first(month), self._first(month + 1))

    @property
    def today(self):
        return datetime.date(1970, 1, 1) + datetime.timedelta(int(self._first(self.month)) - 1)

    def hazard(self, change=None):
        channels = np.exp([0, -0.5, 0.5, 0]) * (self.change if change is None else change)
        return -np.expm1(-0.02 * channels[self.channel] * np.exp(-0.9 * self.fit))

    def step(self):
        there = (self.joined < self.month) & (self.end == _NEVER) & (self.safe < self.month)
        leaves = there & (self.rng.random(len(there)) < self.hazard())
        self.end[leaves] = self._day(np.full(leaves.sum(), self.month))
        self.month += 1

    def export(self):
        rows = (self.joined < self.month) & (self.end >= self._first(0))
        columns = {
            "start_date": pl.Series(self.start).cast(pl.Date),
            "end_date": pl.Series(self.end).replace(_NEVER, None).cast(pl.Date),
            "channel": CHANNELS[self.channel],
            "fit_score": self.fit,
            "monthly_revenue": self.price,
            "email": "customer" + self.ids + "@example.com",
        }
        return (
            self.ids.to_frame()
            .with_columns(**{k: pl.Series(v) for k, v in columns.items()})
            .filter(rows)
        )

    def send(self, contacts):
        """Contact a list. Return a function that gives its true expected profit."""
        rows, month = contacts["customer_id"].cast(pl.Int64).to_numpy(), self.month
        self.safe[rows[self.rng.random(len(rows)) < KEPT]] = month + HORIZON - 1
        clv, cost, contact = (contacts[name].to_numpy() for name in ("clv", "cost", "contact_cost"))

        def profit(changes):
            """``changes`` has the change in behaviour of each month, counted from the list's."""
            risk = 1 - np.prod([1 - self.hazard(each)[rows] for each in changes], axis=0)
            return float(
                (KEPT * risk * clv - contact - (cost - contact) * (1 - risk * (1 - KEPT))).sum()
            )

        return profit


def trained(business, models="logit"):
    given = {"as_of": business.today, "drop": "email", "folds": 2, "jobs": 1}
    return compare(business.export(), models=models, **given)


def alarms(given):
    """Each business is watched for six months, and then for three more under each change."""
    quiet, delays = [], {name: [] for name in CHANGES}
    for seed in range(given.first_seed, given.first_seed + given.seeds):
        business = Business(given.customers, seed)
        study = trained(business, given.models)

        def alarm(business, study=study):
            business.step()
            return monitor(study, business.export(), as_of=business.today).decision == "retrain"

        quiet += [alarm(business) for _ in range(6)]
        for name, change in CHANGES.items():
            changed = copy.deepcopy(business)
            changed.change = np.array(change)
            delays[name].append(next((month for month in (1, 2, 3) if alarm(changed)), 4))
    print(f"False alarms in the first six months: {sum(quiet)} of {len(quiet)}.\n")
    print("| Change | Alarm within 1 month | 2 months | 3 months |\n|---|---|---|---|")
    for name, found in delays.items():
        print(f"| {name} |", *(f"{np.mean(np.array(found) <= n):.0%} |" for n in (1, 2, 3)))


def pooling(given):
    """One run plans six campaigns in each of many futures."""
    start = Business(given.customers, given.first_seed)
    study, covered, errors, truths = trained(start), [], [], []
    for seed in range(given.seeds):
        business, truth = copy.deepcopy(start), 0.0
        business.rng = np.random.default_rng([seed, 1])
        with TemporaryDirectory() as folder:
            how = {"ledger": Path(folder, "ledger.db"), "offers": VOUCHER, "cooldown": 92}
            for month in range(5 + HORIZON):
                if month < 6:
                    now = {"as_of": business.today, "seed": seed, "max_contacts": 200}
                    chosen = plan(study, business.export(), control=0.3, **how, **now)
                    truth += business.send(chosen.contacts)([None] * HORIZON)
                business.step()
            found = audit(business.export(), ledger=how["ledger"], as_of=business.today).to_dict()
        profit = found["incremental_profit"]
        covered.append(profit["low"] <= truth <= profit["high"])
        errors.append(profit["estimate"] - truth)
        truths.append(truth)
    print(f"The pooled interval held the truth in {sum(covered)} of {len(covered)} runs.")
    spread = np.std(errors, ddof=1)
    print(f"The true profit was {np.mean(truths):,.0f} on average.")
    print(f"The estimate's mean error was {np.mean(errors):,.0f}, with a standard error of")
    print(f"{spread / len(errors) ** 0.5:,.0f}. A single estimate was off by about {spread:,.0f}.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["monitor", "pooling"])
    parser.add_argument("--models", default="logit")
    for name, default in (("customers", 5000), ("seeds", 20), ("first-seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    {"monitor": alarms, "pooling": pooling}[given.what](given)
