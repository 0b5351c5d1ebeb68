"""ResponseModel beside its peers: python benchmarks/response.py --help

Each learner sees one randomised campaign with two offers, and then picks the best offer or none for
fresh customers. Its score is its share of the best policy's true profit. Where offers do nothing,
it is the share of customers contacted. Every learner's effects go through the same gain, with the
same risk in the cost term. ResponseModel was not tuned on the worlds "segments" and "sleepers".

The peers need econml and causalml, but not eprofits. Their effects are kept in --cache, so they can
be run once from another environment. --experiment takes the data of R's Information package.
"""

import argparse
import hashlib
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

WORLDS = ("constant", "varying", "tangled", "nothing", "unequal", "segments", "sleepers")
ARMS = ("none", "call", "discount")  # the control, then the offers in sorted order
COSTS = {"call": 0.0, "discount": 25.0}  # paid if the customer stays
CONTACT_COSTS = {"call": 14.0, "discount": 1.0}
FRESH = 20_000


def shares(world):
    """Every customer's chance of each of ARMS."""
    return np.array([0.1, 0.15, 0.75] if world == "unequal" else [1 / 3] * 3)


def simulate(world, customers, seed):
    """A campaign's table, and each customer's true chance of churn under each of ARMS."""
    rng = np.random.default_rng([seed, WORLDS.index(world), customers])
    z = rng.normal(size=(17, customers))
    z[1::2] = 0.3 * z[:-1:2] + 0.95 * z[1::2]  # neighbours are correlated
    tenure, usage, price, age, rating, logins = z[:6]
    plan, region = rng.choice(3, customers, p=[0.5, 0.3, 0.2]), rng.integers(5, size=customers)
    tickets = rng.poisson(0.8, customers)
    odds = -1.6 - 0.6 * tenure - 0.6 * usage + 0.4 * price + 0.35 * tickets - 0.4 * plan
    odds += -0.3 * rating + 0.3 * (region == 2) + 0.3 * price * (plan == 0)
    if world == "tangled":
        odds += 0.5 * usage * age + 0.7 * (np.abs(logins) > 1.2) - 0.3
    risk = expit(odds)
    if world == "constant":
        offered = risk * 0.75, risk * 0.7
    elif world in ("varying", "unequal"):
        call = -0.25 - 0.3 * (tickets - 0.8) + 0.3 * age
        offered = expit(odds + call), expit(odds - 0.35 - 0.4 * price + 0.3 * logins)
    elif world == "tangled":
        call = np.where((age > 0) == (rating > 0), -1.2, 0.4)
        offered = expit(odds + call), expit(odds + np.where(np.abs(price) < 0.7, -1.5, 0.3))
    elif world == "segments":  # each offer works in one small segment
        call, discount = (tickets > 1) & (tenure < 0.5), (plan == 0) & np.isin(region, (1, 2))
        offered = risk * (1 - 0.65 * call), risk * (1 - 0.7 * discount)
    elif world == "sleepers":  # the riskiest are past saving, and a call wakes the idle
        saved = risk * (1 - risk) ** 2 * expit(1 + z[6:12].sum(axis=0) / 2)
        offered = risk - saved + 0.15 * (1 - risk) * expit(-3 * logins - 2), risk - 1.2 * saved
    else:
        offered = risk, risk
    chances = np.column_stack([risk, *offered])
    arm = rng.choice(3, customers, p=shares(world))
    table = {
        "customer_id": np.arange(customers),
        "tenure": np.round(np.exp(2.8 + 0.7 * tenure)),
        "usage": np.round(np.exp(2 + 0.6 * usage), 1),
        "price": np.round(50 + 10 * price, 2),
        "age": np.round(45 + 9 * age),
        "rating": np.where(rng.random(customers) < 0.1, np.nan, np.round(6 + rating, 1)),
        "logins": np.round(np.exp(2.5 + 0.5 * logins)),
        "tickets": tickets,
        "plan": np.array(["basic", "plus", "pro"])[plan],
        "region": np.array(["centre", "east", "north", "south", "west"])[region],
        **{f"trait_{at}": each.round(3) for at, each in enumerate(z[6:], 1)},
        "clv": np.round(rng.lognormal(5.8 + 0.2 * plan + 0.15 * price, 0.6), 2),
        "offer": np.array(ARMS)[arm],
        "churned": (rng.random(customers) < chances[np.arange(customers), arm]).astype(int),
    }
    return pl.DataFrame(table, nan_to_null=True), chances


def gains(risk, effects, value):
    """What each of ARMS earns over leaving a customer alone. An effect is the change in churn."""
    cost, contact = (np.array([each[arm] for arm in ARMS[1:]]) for each in (COSTS, CONTACT_COSTS))
    found = -effects * value[:, None] - (1 - risk[:, None] - effects) * cost - contact
    return np.column_stack([np.zeros(len(risk)), found])


def encoded(X, new):
    """Numbers for the other learners: dummies, logs of long tails, filled and standardised."""
    both = pl.concat([X, new])
    text = [name for name, kind in both.schema.items() if kind == pl.String]
    numbers = (both.to_dummies(text) if text else both).to_numpy().astype(float)
    numbers = np.where(np.isnan(numbers), np.nanmean(numbers[: len(X)], axis=0), numbers)
    known = numbers[: len(X)]
    long = (((known - known.mean(axis=0)) ** 3).mean(axis=0) > 1.5 * known.std(axis=0) ** 3) & (
        numbers.min(axis=0) >= 0
    )
    numbers[:, long] = np.log1p(numbers[:, long])
    numbers = (numbers - known.mean(axis=0)) / (known.std(axis=0) + 1e-9)
    return numbers[: len(X)], numbers[len(X) :]


def logit(C=0.1):
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=C, max_iter=500)


def booster(kind, trees, leaves, least):
    import lightgbm

    settings = {"learning_rate": 0.05, "colsample_bytree": 0.7, "max_bin": 63, "reg_lambda": 10}
    settings |= {"n_estimators": trees, "num_leaves": leaves, "min_child_samples": least}
    return getattr(lightgbm, f"LGBM{kind}")(**settings, n_jobs=1, random_state=0, verbose=-1)


def outcome_model():
    from sklearn.ensemble import VotingClassifier

    models = [("logit", logit()), ("trees", booster("Classifier", 100, 8, 30))]
    return VotingClassifier(models, voting="soft")


def effect_model(rows):
    return booster("Regressor", 30 if rows < 5000 else 60, 4 if rows < 5000 else 8, 100)


def common_risk(X, y, arm, new):
    offered = np.eye(arm.max() + 1)[arm, 1:]
    model = logit().fit(np.hstack([X, 5 * offered]), y)
    return model.predict_proba(np.pad(new, [(0, 0), (0, arm.max())]))[:, 1]


def changes(outcomes):
    return np.column_stack(outcomes[1:]) - outcomes[0][:, None]


def ours(X, y, arm, chances, new):
    from eprofits.models import ResponseModel

    return ResponseModel(random_state=0).fit(X, y, arm, np.tile(chances, (len(y), 1))).predict(new)


def one_rate(X, y, arm, chances, new):
    risk = common_risk(X, y, arm, np.vstack([X, new]))
    ratios = np.bincount(arm, y) / np.bincount(arm, risk[: len(y)])
    return np.outer(risk[len(y) :], ratios[1:] / ratios[0] - 1)


def interactions(X, y, arm, chances, new):
    def design(rows, arm):
        terms = np.column_stack([np.full(len(rows), 5), rows / 2])
        return np.hstack([rows, *(terms * (arm == each) for each in range(1, len(chances)))])

    model = logit().fit(design(X, arm[:, None]), y)
    return changes([model.predict_proba(design(new, each))[:, 1] for each in range(len(chances))])


def t_learner(X, y, arm, chances, new):
    rows = [arm == each for each in range(len(chances))]
    models = [booster("Classifier", 100, 8, 30).fit(X[each], y[each]) for each in rows]
    return changes([each.predict_proba(new)[:, 1] for each in models])


def causal_forest(X, y, arm, chances, new):
    from econml.dml import CausalForestDML
    from sklearn.dummy import DummyClassifier

    model = CausalForestDML(
        model_y=outcome_model(),
        model_t=DummyClassifier(),  # the arms' shares
        discrete_outcome=True,
        discrete_treatment=True,
        n_estimators=120,
        min_samples_leaf=25,
        max_features=0.5,
        inference=False,
        cv=3,
        n_jobs=1,
        random_state=0,
    )
    return model.fit(y, arm, X=X).const_marginal_effect(new).reshape(len(new), -1)


def dr_learner(X, y, arm, chances, new):
    from econml.dr import DRLearner
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import ElasticNetCV

    model = DRLearner(
        model_propensity=DummyClassifier(),
        model_regression=outcome_model(),
        model_final=ElasticNetCV(alphas=30, cv=3),
        discrete_outcome=True,
        cv=3,
        random_state=0,
    )
    return model.fit(y, arm, X=X).const_marginal_effect(new).reshape(len(new), -1)


def against_control(chances, rows):
    return {at: np.full(rows, each / (each + chances[0])) for at, each in enumerate(chances) if at}


def x_learner(X, y, arm, chances, new):
    from causalml.inference.meta import BaseXClassifier

    model = BaseXClassifier(outcome_learner=outcome_model(), effect_learner=effect_model(len(y)))
    model.fit(X=X, treatment=arm, y=y, p=against_control(chances, len(y)))
    return model.predict(new, p=against_control(chances, len(new)))


def r_learner(X, y, arm, chances, new):
    from causalml.inference.meta import BaseRClassifier
    from joblib import parallel_config

    learners = {"outcome_learner": outcome_model(), "effect_learner": effect_model(len(y))}
    model = BaseRClassifier(**learners, n_fold=3, random_state=0)
    with parallel_config("sequential"):  # the time of other processes would go uncounted
        model.fit(X=X, treatment=arm, y=y, p=against_control(chances, len(y)), verbose=False)
    return model.predict(new)


PEERS = (causal_forest, dr_learner, x_learner, r_learner)
LEARNERS = {each.__name__: each for each in (ours, one_rate, interactions, t_learner, *PEERS)}


def effects_of(name, X, y, arm, chances, new, cache=None):
    """A learner's effects for the new customers, and the CPU seconds to fit and predict."""
    learner = LEARNERS[name]
    if learner is not ours:
        X, new = encoded(X, new)
    kept = None
    if cache and learner in PEERS:
        key = hashlib.sha256(np.r_[y, arm, X.shape, len(new)].tobytes()).hexdigest()[:16]
        if (kept := cache / f"{name}-{key}.npz").exists():
            with np.load(kept) as stored:
                return stored["effects"], float(stored["seconds"])
    start = time.process_time()
    effects = learner(X, y, arm, chances, new)
    seconds = time.process_time() - start
    if kept:
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(kept, effects=effects, seconds=seconds)
    return effects, seconds


def trial(world, customers, seed, names, cache=None):
    """Each learner's score and CPU seconds in one campaign."""
    (table, _), (fresh, truth) = simulate(world, customers, seed), simulate(world, FRESH, 10**6)
    X, new = (each.drop("customer_id", "clv", "offer", "churned") for each in (table, fresh))
    y, arm = table["churned"].to_numpy(), table["offer"].replace_strict(ARMS, range(3)).to_numpy()
    value, (numbers, new_numbers) = fresh["clv"].to_numpy(), encoded(X, new)
    risk, true = (
        common_risk(numbers, y, arm, new_numbers),
        gains(truth[:, 0], changes(truth.T), value),
    )
    for name in names:
        effects, seconds = effects_of(name, X, y, arm, shares(world), new, cache)
        chosen = gains(risk, effects, value).argmax(axis=1)
        earned, best = true[np.arange(FRESH), chosen].sum(), true.max(axis=1).sum()
        yield name, earned / best if best else (chosen > 0).mean(), seconds


def worlds(given):
    """Mean scores, and how far ours is ahead of each peer, with the standard error over seeds."""
    print("world", *given.learners, sep=" | ")
    found = []
    for world in given.worlds:
        trials = [
            trial(world, given.customers, s, given.learners, given.cache) for s in given.seeds
        ]
        found.append([[each[1:] for each in one] for one in trials])
        scores = np.array(found[-1])[..., 0]
        print(world, *cells(scores, given.learners), sep=" | ", flush=True)
    found = np.array(found)  # worlds, seeds, learners, then the score and the seconds
    if some := [at for at, world in enumerate(given.worlds) if world != "nothing"]:
        print("mean with effects", *cells(found[some, ..., 0].mean(0), given.learners), sep=" | ")
    print("CPU seconds", *(f"{each:.1f}" for each in found[..., 1].mean(axis=(0, 1))), sep=" | ")


def cells(scores, names):
    def error(values):
        return values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan

    for name, own in zip(names, scores.T, strict=True):
        if LEARNERS[name] in PEERS and "ours" in names:
            lead = scores[:, names.index("ours")] - own
            yield f"{own.mean():.3f} ({lead.mean():+.3f} ± {error(lead):.3f})"
        else:
            yield f"{own.mean():.3f} ± {error(own):.3f}"


def experiment(given):
    """A purchase is worth 100 and a contact costs 1. Each half judges what the other taught."""
    table = pl.read_csv(given.experiment, infer_schema_length=None)
    X = table.drop("TREATMENT", "PURCHASE", "UNIQUE_ID")
    y, arm = table["PURCHASE"].to_numpy(), table["TREATMENT"].to_numpy()
    chances, half = np.bincount(arm) / len(y), np.random.default_rng(0).permutation(len(y)) % 2 == 0
    terms, seconds = np.empty(len(y)), dict.fromkeys(given.learners, 0)
    chosen = {name: np.ones(len(y), bool) for name in ("everyone", *given.learners)}
    for train in (half, ~half):
        known, new, test = X.filter(train), X.filter(~train), ~train
        numbers, new_numbers = encoded(known, new)
        model = outcome_model().fit(np.column_stack([numbers, arm[train]]), y[train])
        robust = []  # Dudík, Langford and Li (2011)
        for each in (0, 1):
            mean = model.predict_proba(np.column_stack([new_numbers, np.full(len(new), each)]))[
                :, 1
            ]
            robust.append(mean + (arm[test] == each) * (y[test] - mean) / chances[each])
        terms[test] = 100 * (robust[1] - robust[0]) - 1
        for name in given.learners:
            effects, took = effects_of(name, known, y[train], arm[train], chances, new, given.cache)
            chosen[name][test], seconds[name] = 100 * effects[:, 0] > 1, seconds[name] + took / 2

    def total(values):
        return f"{values.sum():,.0f} ± {1.96 * values.std() * np.sqrt(len(y)):,.0f}"

    print("policy | contacted | profit, with its 95% interval | ours less this | CPU seconds")
    for name, rows in chosen.items():
        lead = total(terms * chosen["ours"] - terms * rows) if "ours" in chosen else ""
        row = f"{rows.mean():.1%}", total(terms * rows), lead, f"{seconds.get(name, 0):.1f}"
        print(name, *row, sep=" | ", flush=True)
    shuffled = (np.random.default_rng(seed).permutation(arm) for seed in range(given.shuffles))
    if found := [ours(X, y, each, chances, X) for each in shuffled]:
        effect, contact = (100 * np.array(found) != 0), (100 * np.array(found) > 1)
        print(
            f"Of {len(found)} shuffles of the arms, {effect.any(axis=1).sum()} gave any effect and "
            f"{contact.any(axis=1).sum()} any contact. The mean share contacted was "
            f"{contact.mean():.2%}."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=WORLDS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103])
    parser.add_argument("--customers", type=int, default=20_000)
    parser.add_argument("--cache", type=Path, help="a folder for the peers' effects")
    parser.add_argument("--experiment", type=Path, help="a CSV file, to use in place of the worlds")
    parser.add_argument("--shuffles", type=int, default=0, help="of that file's arms")
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "A column-vector y")  # raised inside EconML
    (experiment if given.experiment else worlds)(given)


if __name__ == "__main__":
    main()
