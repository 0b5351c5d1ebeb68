"""The monthly routine, against the truth of a simulated business that responds to its campaigns.

python benchmarks/routine.py monitor [--seeds 20] [--customers 5000] [--models logit]
python benchmarks/routine.py pooling [--seeds 100]
"""

import argparse
import copy
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from eprofits import Offer, audit, compare, monitor, plan
from eprofits.datasets._reacting_business import HORIZON, ReactingBusiness, TrueOffer
from eprofits.datasets._simulated_business import CHANNELS

KEPT = 0.35  # the share of would-be leavers whom the voucher keeps
TRUE_OFFERS = [TrueOffer("voucher", cost=15, contact_cost=2, keeps=KEPT)]
VOUCHER = Offer("voucher", cost=15, contact_cost=2, accept_rate=0.5)  # the rate is a wrong guess
# What each does to the hazard, by channel.
CHANGES = {
    "none": {},
    "everyone leaves 1.6 times as often": dict.fromkeys(CHANNELS, 1.6),
    "one channel leaves 3 times as often": {"Referral": 3},
    "two channels trade places": {"Referral": 2.1, "Ads": 1 / 2.1},
}


def trained(business, models="logit"):
    return compare(**business.export(), models=models, folds=2, jobs=1)


def send(business, contacts):
    """Contact a list, and return its true expected profit at the list's own values."""
    truth = business.send(contacts)
    return (truth["saved"] * contacts["clv"] - truth["spend"]).sum()


def alarms(given):
    """Each business is watched for six months, and then for three more under each change."""
    quiet, delays = [], {name: [] for name in CHANGES}
    for seed in range(given.first_seed, given.first_seed + given.seeds):
        business = ReactingBusiness(given.customers, seed=seed)
        study = trained(business, given.models)

        def alarm(business, study=study):
            business.step()
            return monitor(study, **business.export()).decision == "retrain"

        quiet += [alarm(business) for _ in range(6)]
        for name, change in CHANGES.items():
            changed = copy.deepcopy(business)
            changed.channel_risk = change
            delays[name].append(next((month for month in (1, 2, 3) if alarm(changed)), 4))
    print(f"False alarms in the first six months: {sum(quiet)} of {len(quiet)}.\n")
    print("| Change | Alarm within 1 month | 2 months | 3 months |\n|---|---|---|---|")
    for name, found in delays.items():
        print(f"| {name} |", *(f"{np.mean(np.array(found) <= n):.0%} |" for n in (1, 2, 3)))


def pooling(given):
    """One run plans six campaigns in each of many futures."""
    start = ReactingBusiness(given.customers, TRUE_OFFERS, seed=given.first_seed)
    study, covered, errors, truths = trained(start), [], [], []
    for seed in range(given.seeds):
        business, truth = copy.deepcopy(start), 0.0
        business.future = seed + 1
        with TemporaryDirectory() as folder:
            how = {"ledger": Path(folder, "ledger.db"), "offers": VOUCHER, "cooldown": 92}
            for month in range(5 + HORIZON):
                if month < 6:
                    now = {"seed": seed, "max_contacts": 200}
                    chosen = plan(study, **business.export(), control=0.3, **how, **now)
                    truth += send(business, chosen.contacts)
                business.step()
            audited = audit(business.subscriptions(), ledger=how["ledger"], as_of=business.today)
        profit = audited.to_dict()["incremental_profit"]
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
