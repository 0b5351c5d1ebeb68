"""The plan's solver beside SciPy's MILP, and its growth: python benchmarks/plan.py"""

import argparse
import time
import warnings

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from eprofits.economics._knapsack import Knapsack

GAP = 1e-3
# Shares of the customers: a budget per head, a head count, and the three offers' capacities.
LIMITS = {
    "budget": [8, np.inf, np.inf, np.inf, np.inf],
    "all limits": [8, 0.12, 0.07, 0.04, 0.01],
}


def instance(customers, limits, seed=0):
    """A voucher, a discount and a call, for customers of skewed value and risk."""
    rng = np.random.default_rng(seed)
    clv = rng.lognormal(6.5, 0.9, customers)
    risk = rng.beta(1.2, 4, customers)
    offer = np.array([30 + 0 * clv, 0.06 * clv, 0.1 * clv])
    contact = np.array([[2], [5], [40]])
    accept = np.array([[0.15], [0.3], [0.5]])
    accept = accept * rng.uniform(0.6, 1.4, offer.shape)
    gain = risk * accept * (clv - offer) - (1 - risk) * offer - contact
    return gain, offer + contact, np.floor(customers * np.array(LIMITS[limits]))


def exact(gain, cost, limits, gap):
    """Return MILP's total gain and its bound. It too is spared the options that lose money."""
    offers, rows = np.nonzero(gain > 0)
    own = offers == np.arange(len(gain))[:, None]
    uses = np.vstack([cost[offers, rows], np.ones(len(rows)), own])[np.isfinite(limits)]
    once = sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))))
    rules = [LinearConstraint(uses, ub=limits[np.isfinite(limits)]), LinearConstraint(once, ub=1)]
    options = {"mip_rel_gap": gap, "presolve": False}  # presolve only slows it here
    found = milp(
        -gain[offers, rows], constraints=rules, integrality=1, bounds=(0, 1), options=options
    )
    return -found.fun, -found.mip_dual_bound


def ours(gain, cost, limits):
    knapsack = Knapsack.from_options(gain, cost, limits)
    choice, bound = knapsack.solve()
    return knapsack.total(choice), bound


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--customers", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, default=10, help="for each size of small instance")
    given = parser.parse_args()
    customers = given.customers
    seeds = range(given.seeds)
    for limits in LIMITS:
        cases = [instance(size, limits, seed) for size in (30, 300, 3000) for seed in seeds]
        worst = max(1 - ours(*each)[0] / exact(*each, 1e-5)[1] for each in cases)
        print(f"{limits}: at most {worst:.4%} below MILP's bound on {len(cases)} instances")
        case = instance(customers, limits)
        (total, bound), seconds = min((timed(ours, *case) for _ in range(3)), key=lambda t: t[1])
        large = min(timed(ours, *instance(10 * customers, limits))[1] for _ in range(3))
        print(f"  {customers:,}: {seconds:.2f} s, gap {1 - total / bound:.4%}", flush=True)
        print(
            f"  {10 * customers:,}: {large:.2f} s, {large / seconds:.1f} times as long", flush=True
        )
        (peer, _), slow = timed(exact, *case, GAP)
        print(f"  MILP: {slow:.1f} s, {slow / seconds:.0f} times ours; ours/its {total / peer:.5f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
