"""What a comparison found: the leaderboard, the baselines, and how sure the differences are."""

from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np
import polars as pl

from eprofits._inputs import Bools, Floats, Rows
from eprofits.metrics._payoffs import Payoffs, Threshold
from eprofits.study._bootstrap import Bootstrap
from eprofits.study._rule import Rule
from eprofits.study._scoring import measure
from eprofits.study._splits import groups_of
from eprofits.study._winner import Member, Winner
from eprofits.tables._customers import Customers
from eprofits.value._economics import Economics

SIMPLE_BASELINES = ("nobody", "everyone", "simple_rule")


@dataclass(frozen=True)
class Entry:
    """A model's probabilities for the evaluated rows, and what the leaderboard says of its fit."""

    name: str
    title: str
    probability: Floats
    details: dict[str, Any]
    objective: str | None = None
    members: list[Member] = field(default_factory=list)  # fitted for the first objective only


@dataclass(frozen=True)
class Trial:
    """Everything that the results are computed from."""

    customers: Customers
    economics: Economics  # fitted
    rows: Rows  # the evaluated customers
    entries: list[Entry]
    held_out: bool  # if so, the entries were ranked without these rows, best first
    rule: Rule
    threshold: Threshold
    seed: int
    excluded: dict[str, str]
    method: list[str]  # how the entries and the curve came about, in words
    learnt: pl.DataFrame  # the rows that the curve and any model learnt from, with a boolean label
    model: Winner | None = None
    tuned: list[Entry] = field(default_factory=list)  # for every objective, each best first
    objectives: dict[str, str] = field(default_factory=dict)  # their titles

    @property
    def frame(self) -> pl.DataFrame:
        return self.customers.frame[self.rows]

    @property
    def groups(self) -> Rows | None:
        groups = groups_of(self.customers)
        return None if groups is None else groups[self.rows]

    @property
    def y(self) -> Bools:
        return self.customers.y[self.rows]


@dataclass(frozen=True)
class Results:
    trial: Trial
    valuations: dict[str, Payoffs]  # by column infix; the run's own has the empty one
    entries: list[Entry]  # the winner first
    models: list[dict[str, Any]]  # the leaderboard, in the same order
    baselines: dict[str, float]
    over_baselines: dict[str, dict[str, float]]  # the winner's lead, with its interval
    over_models: dict[str, dict[str, float]]
    beat_baselines: list[str]  # the models that surely beat every simple baseline
    share_at_cap: float | None

    @property
    def payoffs(self) -> Payoffs:
        return self.valuations[""]

    @property
    def winner(self) -> Entry:
        return self.entries[0]

    @property
    def tied(self) -> list[str]:
        return [name for name, lead in self.over_models.items() if lead["low"] <= 0 <= lead["high"]]


def judge(trial: Trial) -> Results:
    y, frame, economics = trial.y, trial.frame, trial.economics
    payoffs = economics._payoffs(frame, warn=False)
    valuations, share_at_cap = {"": payoffs}, None
    if economics.clv is None:
        for rate in ("trr", "arr"):
            valuations[f"_{rate}"] = economics._with(retention_rate=rate)._payoffs(
                frame, warn=False
            )
    if (capped := economics._at_cap(frame)) is not None:
        share_at_cap = float(capped.mean())

    scored = [
        (entry, measure(y, entry.probability, valuations, trial.threshold))
        for entry in trial.entries
    ]
    if not trial.held_out:
        scored.sort(key=lambda pair: -pair[1]["e_profits"])
    entries = [entry for entry, _ in scored]

    gain = payoffs.gain(y)
    policies = [payoffs.contacted(entry.probability, trial.threshold) for entry in entries]
    policies += [np.zeros_like(y), np.ones_like(y), trial.rule.contacted(frame)]
    bootstrap = Bootstrap.of(np.column_stack(policies) * gain[:, None], trial.seed, trial.groups)
    models = range(len(entries))
    simple = {name: len(entries) + index for index, name in enumerate(SIMPLE_BASELINES)}

    def lead(model: int, baseline: int) -> dict[str, float]:
        # A winner picked on these very rows could have been any of the models.
        rivals = [model] if trial.held_out else list(models)
        return limits(bootstrap.intervals([(each, baseline) for each in rivals])[model, baseline])

    pairs = [pair for pair in permutations(models, 2) if pair[0] == 0 or not trial.held_out]
    between = bootstrap.intervals(pairs)
    against = [bootstrap.intervals([(each, base) for each in models]) for base in simple.values()]
    over_baselines = {name: lead(0, baseline) for name, baseline in simple.items()}
    beats = [
        all(found[pair][1] > 0 for found in against for pair in found if pair[0] == each)
        for each in models
    ]
    beats[0] = all(each["low"] > 0 for each in over_baselines.values())

    table = []
    for index, (entry, row) in enumerate(scored):
        total = lead(index, simple["nobody"])
        first = {"name": entry.name, "e_profits": row["e_profits"]}
        interval = {"e_profits_low": total["low"], "e_profits_high": total["high"]}
        table.append(first | interval | row | entry.details)
    baselines = {name: float(bootstrap.totals[index]) + 0.0 for name, index in simple.items()}
    return Results(
        trial=trial,
        valuations=valuations,
        entries=entries,
        models=table,
        baselines=baselines | {"perfect": float(np.maximum(gain, 0).sum())},
        over_baselines=over_baselines,
        over_models={entries[each].name: limits(between[0, each]) for each in models[1:]},
        beat_baselines=[entry.name for entry, sure in zip(entries, beats, strict=True) if sure],
        share_at_cap=share_at_cap,
    )


def limits(interval: Floats) -> dict[str, float]:
    return dict(zip(("difference", "low", "high"), interval.tolist(), strict=True))


def cautions(results: Results) -> list[str]:
    """Warnings that only the results can give."""
    found = []
    y = results.trial.y
    if (rarer := int(min(y.sum(), (~y).sum()))) < 30:
        found.append(
            f"The smaller class has only {rarer} of the evaluated customers. With so few, the "
            "intervals are too narrow; treat the verdict as a hint."
        )
    if (groups := results.trial.groups) is not None and (count := len(np.unique(groups))) < 30:
        found.append(f"The evaluated customers are in only {count} groups, so intervals are rough.")
    if (results.share_at_cap or 0) > 0.5:
        found.append(
            f"{results.share_at_cap:.0%} of customers are at the retention cap, so the cap sets "
            "their value and the data does not. Check `retention_cap=`, `tenure_unit=` and "
            "`retention_step=`."
        )
    for entry, row in zip(results.entries, results.models, strict=True):
        expected = entry.probability.sum()
        if row["auc"] >= 0.995:
            found.append(
                f"{entry.name!r} is almost never wrong (AUC {row['auc']:.3f}). Check that it uses "
                "nothing that is known only after a customer has left."
            )
        elif row["auc"] < 0.4:
            found.append(
                f"{entry.name!r} ranks stayers above churners (AUC {row['auc']:.3f}). Check that "
                "it is the probability of leaving, not of staying."
            )
        elif abs(expected - y.sum()) > max(4 * np.sqrt(y.sum()), 0.15 * y.sum()):
            found.append(
                f"{entry.name!r} is not calibrated: its scores add up to {expected:,.0f} churners, "
                f"but there are {y.sum():,}. Its profit is real, but calibrated it may earn more."
            )
    return found
