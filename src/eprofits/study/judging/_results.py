"""What a comparison found: the leaderboard, the baselines, and how sure the differences are."""

from dataclasses import dataclass, field
from itertools import permutations
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import polars as pl

from eprofits._inputs import Bools, Floats, Rows
from eprofits.metrics._payoffs import Threshold
from eprofits.study.judging._bootstrap import Bootstrap
from eprofits.study.judging._measures import View
from eprofits.study.judging._simple_rule import Rule
from eprofits.study.training._splits import groups_of
from eprofits.study.training._winner import Member, Winner
from eprofits.tables._customers import Customers, Reading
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


Scored: TypeAlias = tuple[Entry, dict[str, Any]]  # with its row of the leaderboard


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How the entries came about."""

    customers: Reading
    economics: Economics  # fitted
    held_out: bool  # if so, the entries were ranked without the evaluated rows, best first
    rule: Rule
    threshold: Threshold
    seed: int
    excluded: dict[str, str]
    method: list[str]  # in words
    learnt: pl.DataFrame  # the rows that the curve and any model learnt from, with a boolean label
    model: Winner | None = None
    tuned: list[Entry] = field(default_factory=list)  # for every objective, each best first
    objectives: dict[str, str] = field(default_factory=dict)  # their titles


@dataclass(frozen=True, kw_only=True)
class Trial(Setup):
    """Everything that the results are computed from, in memory."""

    customers: Customers
    rows: Rows  # the evaluated customers
    entries: list[Entry]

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


class Tally(NamedTuple):
    """Sums over customers who are alike in one value. A row may be one customer."""

    low: pl.Series
    high: pl.Series
    customers: Floats
    churners: Any
    gain: Floats
    contacted: list[Any]  # for each entry
    profit: list[Floats]


class Evaluated(Protocol):
    """The evaluated customers, in memory or in an engine."""

    @property
    def size(self) -> int: ...

    def view(self, entry: Entry) -> View: ...

    def totals(self, entries: list[Entry], variants: list[Economics]) -> list[list[float]]:
        """For each variant, each entry's profit with its list redrawn, then that of everyone."""

    def tally(self, entries: list[Entry], by: str) -> Tally: ...

    def valued(self) -> tuple[pl.DataFrame, Floats | None]:
        """Rows with the economics' columns, and the customers that each stands for."""

    def predictions(self, entries: list[Entry]) -> Any: ...


@dataclass(frozen=True)
class Results:
    trial: Setup
    evaluated: Evaluated
    entries: list[Entry]  # the winner first
    models: list[dict[str, Any]]  # the leaderboard, in the same order
    baselines: dict[str, float]
    over_baselines: dict[str, dict[str, float]]  # the winner's lead, with its interval
    over_models: dict[str, dict[str, float]]
    beat_baselines: list[str]  # the models that surely beat every simple baseline
    share_at_cap: float | None
    share_by_rule: float  # that the simple rule contacts
    units: int  # the customers, or groups, that the intervals treat as independent
    resampled: bool

    @property
    def winner(self) -> Entry:
        return self.entries[0]

    @property
    def churners(self) -> int:
        view = self.evaluated.view(self.winner)
        return round(view.total(view.y))

    @property
    def views(self) -> list[View]:
        return [self.evaluated.view(entry) for entry in self.entries]

    @property
    def tied(self) -> list[str]:
        return [name for name, lead in self.over_models.items() if lead["low"] <= 0 <= lead["high"]]


def valuations(economics: Economics) -> dict[str, Economics]:
    """By the infix of the leaderboard's columns; the run's own has the empty one."""
    rates = ("trr", "arr") if economics.clv is None else ()
    return {"": economics} | {f"_{rate}": economics._with(retention_rate=rate) for rate in rates}


def ranked(trial: Setup, scored: list[Scored]) -> list[Scored]:
    return scored if trial.held_out else sorted(scored, key=lambda pair: -pair[1]["e_profits"])


def conclude(
    trial: Setup,
    evaluated: Evaluated,
    scored: list[Scored],
    bootstrap: Bootstrap,
    *,
    perfect: float,
    share_at_cap: float | None,
    share_by_rule: float,
) -> Results:
    """The bootstrap's policies are the ranked entries, and then the simple baselines."""
    entries, models = [entry for entry, _ in scored], range(len(scored))
    simple = {name: len(entries) + index for index, name in enumerate(SIMPLE_BASELINES)}
    against = {
        name: bootstrap.intervals([(each, base) for each in models])
        for name, base in simple.items()
    }

    def lead(model: int, name: str) -> dict[str, float]:
        # A winner picked on these very rows could have been any of the models.
        pair = model, simple[name]
        return limits((bootstrap.intervals([pair]) if trial.held_out else against[name])[pair])

    pairs = [pair for pair in permutations(models, 2) if pair[0] == 0 or not trial.held_out]
    between = bootstrap.intervals(pairs)
    over_baselines = {name: lead(0, name) for name in simple}
    beats = [all(against[name][each, simple[name]][1] > 0 for name in simple) for each in models]
    beats[0] = all(each["low"] > 0 for each in over_baselines.values())

    table = []
    for index, (entry, row) in enumerate(scored):
        total = lead(index, "nobody")
        first = {"name": entry.name, "e_profits": row["e_profits"]}
        interval = {"e_profits_low": total["low"], "e_profits_high": total["high"]}
        table.append(first | interval | row | entry.details)
    baselines = {name: float(bootstrap.totals[index]) + 0.0 for name, index in simple.items()}
    return Results(
        trial=trial,
        evaluated=evaluated,
        entries=entries,
        models=table,
        baselines=baselines | {"perfect": perfect},
        over_baselines=over_baselines,
        over_models={entries[each].name: limits(between[0, each]) for each in models[1:]},
        beat_baselines=[entry.name for entry, sure in zip(entries, beats, strict=True) if sure],
        share_at_cap=share_at_cap,
        share_by_rule=share_by_rule,
        units=bootstrap.units,
        resampled=bootstrap.drawn,
    )


def limits(interval: Floats) -> dict[str, float]:
    return dict(zip(("difference", "low", "high"), interval.tolist(), strict=True))


def capped(share: float | None) -> list[str]:
    if share is None or share <= 0.5:
        return []
    return [
        f"{share:.0%} of customers are at the retention cap, so the cap sets their value and the "
        "data does not. Check `retention_cap=`, `tenure_unit=` and `retention_step=`."
    ]


def cautions(results: Results) -> list[str]:
    """Warnings that only the results can give."""
    found = []
    views, churners = results.views, results.churners
    if (rarer := min(churners, results.evaluated.size - churners)) < 30:
        found.append(
            f"The smaller class has only {rarer} of the evaluated customers. With so few, the "
            "intervals are too narrow; treat the verdict as a hint."
        )
    if "group" in results.trial.customers.roles and (count := results.units) < 30:
        found.append(f"The evaluated customers are in only {count} groups, so intervals are rough.")
    found += capped(results.share_at_cap)
    for entry, row, view in zip(results.entries, results.models, views, strict=True):
        expected = view.total(view.probability)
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
        elif abs(expected - churners) > max(4 * np.sqrt(churners), 0.15 * churners):
            found.append(
                f"{entry.name!r} is not calibrated: its scores add up to {expected:,.0f} churners, "
                f"but there are {churners:,}. Its profit is real, but calibrated it may earn more."
            )
    return found
