"""HazardClassifier beside its peers: python benchmarks/hazard.py --help

Each model learns from the same monthly cut-offs of a simulated business, and draws 36-month curves
for fresh customers. The Brier score is averaged over those months. Nobody is censored in it, and it
is the exact expectation over each month's coin flip. The peers need lifelines and hazardous.
SurvivalBoost would take most of an hour on all the cut-offs, so --sample gives every model as
many random rows as there are customers.
"""

import argparse
import time

import numpy as np
import polars as pl
from scipy.special import expit

WORLDS = ("linear", "drifting", "yearly", "tangled", "flat")
MONTHS, BEFORE = 36, 30


def business(world, customers, seed, cutoffs=36):
    """A row for each customer and cut-off, the outcomes seen by the export, and the true curves."""
    rng = np.random.default_rng(seed)
    span = cutoffs + MONTHS
    joined = rng.integers(-BEFORE, cutoffs, customers)
    plan = rng.integers(3, size=customers)
    channel = rng.integers(6, size=customers)
    yearly, traits = rng.random(customers) < 0.35, rng.normal(size=(8, customers))
    revenue = rng.lognormal(3.5 + 0.4 * plan, 0.5)
    seats = 1 + rng.poisson(2, customers)
    mood, frailty = rng.normal(size=(2, customers))
    memory = 0.9 if world in ("drifting", "tangled") else 1
    leaves, seen, rows, hazards = np.full(customers, span + 1), [], [], []
    for now in range(-BEFORE, span):
        mood = memory * mood + np.sqrt(1 - memory**2) * rng.normal(size=customers)
        rates = np.exp([1.8 + 0.7 * mood, -1.2 - 0.5 * mood, 0.3 * traits[5]])
        seen, tenure = [rng.poisson(rates), *seen[:5]], now - joined
        odds = -3.8 + 0.4 * traits[0] - 0.3 * traits[1] - 0.3 * (plan - 1) + 0.5 * (channel == 2)
        if world == "flat":
            odds = np.full(customers, -3.5)
        elif world == "tangled":
            odds = -4.4 + 1.6 * ((mood < -0.3) & (plan == 0)) + 0.6 * traits[0] * traits[1]
            odds += 0.8 * (np.abs(traits[2]) > 1.2) + 1.2 * ((revenue > 70) & (seats < 3))
        elif world != "linear":
            odds += -0.8 * mood + 0.4 * frailty + 0.8 * np.exp(-np.maximum(tenure, 0) / 4) - 0.3
        if world == "yearly":
            odds += np.where(yearly, np.where((tenure + 1) % 12, -4, 2.4), 0)
        active = (tenure >= 0) & (leaves > now)
        if 0 <= now < cutoffs:
            columns = {"customer": np.arange(customers), "cutoff": np.full(customers, now)}
            columns |= {"tenure": tenure, "revenue": revenue, "seats": seats, "plan": plan}
            columns |= {"channel": channel, "contract": yearly}
            columns |= {f"trait {at}": each for at, each in enumerate(traits)}
            for at, name in enumerate(("logins", "tickets", "invoices")):
                columns |= {f"{name} {n}": sum(each[at] for each in seen[:n]) for n in (1, 3, 6)}
                columns[f"{name} trend"] = seen[0][at] - seen[1][at]
            rows.append(pl.DataFrame(columns).filter(active))
        hazards.append(expit(odds))
        leaves[active & (rng.random(customers) < hazards[-1])] = now + 1
    table = pl.concat(rows).with_columns(pl.col("plan", "channel", "contract").cast(pl.String))
    customer = table["customer"].to_numpy()
    cutoff = table["cutoff"].to_numpy()
    lasts = leaves[customer] - cutoff
    followed = cutoffs - cutoff
    outcome = {"y": lasts <= followed, "duration": np.minimum(lasts, followed), "groups": customer}
    ahead = np.array(hazards)[BEFORE + cutoff[:, None] + np.arange(MONTHS), customer[:, None]]
    return table.drop("customer", "cutoff"), outcome, np.cumprod(1 - ahead, axis=1)


def ours(X, outcome, seed):
    from eprofits.models import HazardClassifier

    model = HazardClassifier(3, tenure="tenure", random_state=seed).fit(X, **outcome)
    return lambda new: model.predict_survival(new, MONTHS)[:, 1:]


def prepared(X):
    """As a skilled user would: logs of counts, one-hot text, and the place in the contract year."""
    counts = pl.col("tenure", "revenue", "seats", r"^(logins|tickets|invoices) \d$")
    logged = X.with_columns(counts.log1p(), renewal=pl.col("tenure") % 12)
    levels = {"plan": "12", "channel": "12345", "contract": ["true"]}
    one_hot = {f"{name} {each}": pl.col(name) == each for name in levels for each in levels[name]}
    return logged.with_columns(**one_hot).drop(*levels).cast(pl.Float64).to_pandas()


def times(outcome):
    """The peers' time is continuous. This keeps their curves' steps clear of a month's end."""
    return outcome["duration"] + np.where(outcome["y"], -0.5, 0.49)


def cox(X, outcome, seed):
    from lifelines import CoxPHFitter

    table = prepared(X).assign(duration=times(outcome), event=outcome["y"])
    model = CoxPHFitter().fit(table, "duration", "event")
    # lifelines interpolates between the times it saw, so it is asked at those.
    ends = np.arange(MONTHS) + 0.5
    return lambda new: model.predict_survival_function(prepared(new), ends).to_numpy().T


def survivalboost(X, outcome, seed):
    from hazardous import SurvivalBoost

    model = SurvivalBoost(show_progressbar=False, random_state=seed)
    model.fit(prepared(X), {"event": outcome["y"].astype(int), "duration": times(outcome)})
    return lambda new: model.predict_survival_function(prepared(new), np.arange(1.0, MONTHS + 1))


MODELS = {each.__name__: each for each in (ours, cox, survivalboost)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=WORLDS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--customers", type=int, default=20_000)
    parser.add_argument("--sample", action="store_true")
    given = parser.parse_args()
    print("world,seed,rows,model,integrated Brier,Brier at 3,CPU s to fit,CPU s to predict")
    for seed, world in ((seed, world) for seed in given.seeds for world in given.worlds):
        X, outcome, _ = business(world, given.customers, seed)
        if given.sample:
            order = np.random.default_rng(seed).permutation(len(X))
            rows = order[: given.customers]
            X, outcome = X[rows], {name: each[rows] for name, each in outcome.items()}
        new, _, truth = business(world, given.customers, 1000 + seed)
        new, truth = new[::10], truth[::10]
        for name in given.models:
            start = time.process_time()
            predict = MODELS[name](X, outcome, seed)
            middle = time.process_time()
            curves = predict(new)
            end = time.process_time()
            brier = ((curves - truth) ** 2 + truth * (1 - truth)).mean(axis=0)
            scores = f"{brier.mean():.5f},{brier[2]:.5f},{middle - start:.1f},{end - middle:.1f}"
            print(f"{world},{seed},{len(X)},{name},{scores}", flush=True)


if __name__ == "__main__":
    main()
