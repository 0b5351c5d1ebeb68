"""How often equally good models are told apart: python benchmarks/ties.py"""

import argparse

import numpy as np
from scipy import special

from eprofits.evaluation._bootstrap import Bootstrap
from eprofits.metrics import e_profits_breakdown


def false_alarms(trials, size, models):
    """The share of trials in which any model is called better than another."""
    rng, alarms = np.random.default_rng(0), 0
    for trial in range(trials):
        y, clv = rng.random(size) < 0.25, rng.lognormal(7, 0.8, size)
        shared = rng.normal(size=(size, 1))
        signal = (
            1.4 * y[:, None]
            + 0.95 * shared
            + np.sqrt(1 - 0.95**2) * rng.normal(size=(size, models))
        )
        scores = special.expit(1.4 * signal - 0.98 - np.log(3))
        profits = [
            e_profits_breakdown(y, each, clv=clv, threshold="break-even")["profit"]
            for each in scores.T
        ]
        bootstrap = Bootstrap.from_profits(np.transpose(profits), trial)
        pairs = [(a, b) for a in range(models) for b in range(a)]
        alarms += any(not lead.tied for lead in bootstrap.leads(pairs).values())
    return alarms / trials


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    for count in (2, 6):
        share = false_alarms(trials, 2000, count)
        print(f"{count} models: {share:.1%} of {trials:,} trials", flush=True)
