"""How often the intervals of learn and audit cover the truth.

    python benchmarks/intervals.py policies [--runs 200] [--customers 1500]
    python benchmarks/intervals.py audit [--runs 2000]

The audit is set beside itself with one risk for everyone, which leaves nothing to adjust for.
"""

import argparse
import sys
import warnings
from collections import defaultdict

import numpy as np
import polars as pl

import response
from eprofits import DataWarning, Offer
from eprofits.api._learn import FOLDS
from eprofits.economics._economics import unit_economics
from eprofits.experiment._balance_checks import choose_features, find_nonrandom_assignment
from eprofits.experiment._campaign_effect import estimate_effect
from eprofits.experiment._cross_fitting import cross_fit
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._policy_evaluation import evaluate_policies
from eprofits.experiment._task_from_table import task_from_table
from eprofits.experiment._uplift_sample import fit_uplift
from eprofits.io._source import Source
from eprofits.settings._experiments import LearnSettings

OFFERS = [
    Offer(name, cost=response.COSTS[name], contact_cost=response.CONTACT_COSTS[name])
    for name in response.ARMS[1:]
]


def covered(world, customers, seed):
    """The steps of learn, which alone show whom each fold's policy chose."""
    table, churn = response.simulate(world, customers, seed)
    task = task_from_table(Source(table).raw(), LearnSettings(table, offers=OFFERS))
    sample = task.sample
    features = choose_features(sample, task.features, keep=()).features
    scores = cross_fit(sample, features, {}, folds=FOLDS, seed=seed)
    model = fit_uplift(sample, features, seed)
    true = response.gains(churn[:, 0], churn[:, 1:] - churn[:, :1], table["clv"].to_numpy())
    truth = {f"everyone: {each.name}": true[:, at].sum() for at, each in enumerate(OFFERS, 1)}
    for name, gain in scores.gains.items():
        chosen = np.where(gain.max(axis=1) > 0, 1 + gain.argmax(axis=1), 0)
        truth[name] = true[np.arange(customers), chosen].sum()
    terms = unit_economics(task.basis.customers.economics).terms
    evaluation = evaluate_policies(sample, scores, model, roles={}, excluded={}, terms=terms)
    for each in evaluation.policies:
        if each.contacted:  # an empty list's interval is always right
            low, high = each.interval
            yield each.name.partition(":")[0], low <= truth[each.name] <= high
    yield "called not random", bool(find_nonrandom_assignment(sample, features))


def policies(given):
    found, worlds = defaultdict(list), ("constant", "varying", "tangled", "unequal")
    for seed in range(given.runs):
        for name, hit in covered(worlds[seed % len(worlds)], given.customers, seed):
            found[name].append(hit)
        shares = (f"{name} {np.mean(hits):.1%} of {len(hits)}" for name, hits in found.items())
        print(", ".join(shares), file=sys.stdout if seed == given.runs - 1 else sys.stderr)


def audit(given):
    rng, size = np.random.default_rng(0), 2000
    print("| The list's risks | Control | Coverage, plain | Coverage | Width over plain |")
    print("|---|---|---|---|---|")
    for kind in ("right", "twice too far apart", "unrelated"):
        risk = rng.beta(2, 4, size)
        clv = rng.lognormal(6.5 - 1.5 * risk, 0.5) + 50
        true = {"right": risk, "unrelated": rng.permutation(risk)}.get(kind, (risk + 1 / 3) / 2)
        gain = true * 0.3 * (clv - 20) - (1 - true) * 20 - 3
        listed = pl.DataFrame({"churn_probability": risk, "clv": clv}).with_columns(
            cost=23.0,
            contact_cost=3.0,
            expected_gain=0.0,
            accept_rate=0.3,
            offer=pl.lit("offer"),
            customer=pl.int_range(size),
        )
        for share in (0.1, 0.5):
            found = []
            for _ in range(given.runs):
                control = rng.permutation(size) < share * size
                left = rng.random(size) < true * np.where(control, 1, 0.7)
                rows = listed.with_columns(control=control, churned=left)
                both = rows.with_columns(churn_probability=0.3), rows
                experiments = [Experiment.from_rows(each, {}) for each in both]
                profits = [estimate_effect(each).incremental_profit for each in experiments]
                hits = [each.low <= gain[~control].sum() <= each.high for each in profits]
                found.append([*hits, *(each.high - each.low for each in profits)])
            plain, ours, before, after = np.mean(found, axis=0)
            print(f"| {kind} | {share:.0%} | {plain:.1%} | {ours:.1%} | {after / before:.2f} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["policies", "audit"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--customers", type=int, default=1500)
    given = parser.parse_args()
    {"policies": policies, "audit": audit}[given.what](given)
