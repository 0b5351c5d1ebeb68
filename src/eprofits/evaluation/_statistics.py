"""Whether the tuning objective matters, and whether AUC and profit rank models alike."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from eprofits._arrays import Bools, Floats
from eprofits._records import Record, Spread
from eprofits.evaluation._bootstrap import CONFIDENCE, Bootstrap
from eprofits.evaluation._in_memory import InMemory
from eprofits.evaluation._leaderboard import Lead, Measures, Tuning
from eprofits.evaluation._measures import list_profits
from eprofits.evaluation._predictions import AVERAGE, Candidate
from eprofits.evaluation._results import Results
from eprofits.metrics._ranking import Ranking, auc


class Tuned(Record):
    objective: str
    name: str
    measures: Spread[Measures]
    e_profits_bootstrap_mean: float
    e_profits_low: float
    e_profits_high: float
    tuning: Spread[Tuning | None]


class Difference(Record):
    first: str
    second: str
    lead: Spread[Lead]
    families: int
    mean_family_difference: float | None
    wilcoxon_p: float


class Agreement(Record):
    profit: str
    models: int
    spearman: float
    low: float
    high: float
    mean_rank_shift: float
    wilcoxon_p: float


class Wins(Record):
    name: str
    splits: int
    won: int
    earned_most: int
    mean_e_profits_per_customer: float


class Statistics(Record):
    by_objective: Sequence[Tuned] = ()
    best_by_objective: Sequence[Tuned] = ()
    objective_differences: Sequence[Difference] = ()
    rank_agreement: Sequence[Agreement] = ()
    wins: Sequence[Wins] = ()

    def to_dict(self) -> dict[str, Any]:
        return {name: rows for name, rows in super().to_dict().items() if rows}


def statistics(repeats: list[Results]) -> Statistics:
    if not isinstance(judged := repeats[0].evaluated, InMemory):  # these resample the rows
        return Statistics()
    entries = judged.trial.tuned or repeats[0].entries
    several = len({entry.objective for entry in entries}) > 1
    tuned, best, differences = _by_objective(judged, entries) if several else ((), (), ())
    wins = list(_wins(repeats)) if len(repeats) > 1 else []
    return Statistics(tuned, best, differences, list(_rank_agreement(judged, entries)), wins)


def _profits(judged: InMemory, entries: list[Candidate], top: bool = False) -> Floats:
    terms = [list_profits(judged.listed(e), judged.y, e.probability, top) for e in entries]
    return np.column_stack(terms)


def _wilcoxon(differences: Floats) -> float:
    differences = differences[differences != 0]
    return float(stats.wilcoxon(differences).pvalue) if len(differences) > 1 else 1.0


def _by_objective(
    judged: InMemory, entries: list[Candidate]
) -> tuple[list[Tuned], list[Tuned], list[Difference]]:
    profits = [*map(judged.profit, entries), np.zeros(len(judged.y))]
    bootstrap = judged.bootstrap(profits, judged.trial.settings.seed)
    best, table = dict[str, int](), list[Tuned]()
    for index, entry in enumerate(entries):
        best.setdefault(str(entry.objective), index)  # entries come best first, by cross-validation
        total = bootstrap.leads([(index, -1)])[index, -1]
        found = judged.measure(entry), float(bootstrap.replicates[:, index].mean())
        table.append(
            Tuned(str(entry.objective), entry.name, *found, total.low, total.high, entry.tuning)
        )

    totals = {(row.objective, row.name): row.measures.e_profits for row in table}
    pairs, differences = list(combinations(best, 2)), []
    leads = bootstrap.leads([(best[first], best[second]) for first, second in pairs])
    for (first, second), lead in zip(pairs, leads.values(), strict=True):
        names = [n for key, n in totals if key == first and n != AVERAGE and (second, n) in totals]
        gaps = np.array([totals[first, name] - totals[second, name] for name in names])
        mean = float(gaps.mean()) if names else None
        differences.append(Difference(first, second, lead, len(gaps), mean, _wilcoxon(gaps)))
    return table, [table[index] for index in best.values()], differences


def _spearman(first: Floats, second: Floats) -> Floats:
    """Along the last axis. It is NaN where either side is all ties."""
    a, b = (stats.rankdata(each, axis=-1) - (each.shape[-1] + 1) / 2 for each in (first, second))
    with np.errstate(invalid="ignore"):
        return np.asarray((a * b).sum(-1) / np.sqrt((a * a).sum(-1) * (b * b).sum(-1)))


def _influence(y: Bools, scores: Floats, area: float) -> Floats:
    """What one more copy of each row would add to the AUC (DeLong et al., 1988)."""
    below = stats.rankdata(scores)
    for rows in (y, ~y):
        below[rows] -= stats.rankdata(scores[rows])
    churners, stayers = y.sum(), (~y).sum()
    own = np.where(y, below / stayers, 1 - below / churners)
    return np.asarray((own - area) / np.where(y, churners, stayers))


def _rank_agreement(judged: InMemory, entries: list[Candidate]) -> Iterator[Agreement]:
    # A model that several objectives chose is still one model.
    entries = list({e.probability.tobytes(): e for e in entries if e.name != AVERAGE}.values())
    if len(entries) < 3:
        return
    y, trial = judged.y, judged.trial
    areas = [auc(y, Ranking.of(each.probability)) for each in entries]
    errors = [_influence(y, e.probability, area) for e, area in zip(entries, areas, strict=True)]
    terms = np.column_stack([*errors, *(_profits(judged, entries, top) for top in (False, True))])
    scale = np.abs(terms).max(axis=0).clip(1e-300)  # so that money does not drown the AUC
    found = Bootstrap.of(terms / scale, trial.settings.seed, trial.groups)
    area, *totals = np.split(np.vstack([found.totals, found.replicates]) * scale, 3, axis=1)
    area = (area + areas).round(12)
    for name, total in zip(("e_profits", "e_profits_top"), totals, strict=True):
        # Equal lists' totals can differ in the last digits, which must not break their tie.
        total = (total / (np.abs(total).max() or 1)).round(10)
        rho = _spearman(area, total)
        shifts = stats.rankdata(area[0]) - stats.rankdata(total[0])
        if np.isfinite(rho[0]):
            low, high = np.nanquantile(rho, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
            moved = float(np.abs(shifts).mean()), _wilcoxon(shifts)
            yield Agreement(name, len(entries), float(rho[0]), low, high, *moved)


def _wins(repeats: list[Results]) -> Iterator[Wins]:
    """Over repeated splits, how often each model was chosen and how often it earned the most."""
    rows: dict[str, list[tuple[bool, bool, float]]] = {}
    for results in repeats:
        most = max(row.e_profits for row in results.models)
        for rank, row in enumerate(results.models):
            outcome = rank == 0, row.e_profits == most, row.measures.e_profits_per_customer
            rows.setdefault(row.name, []).append(outcome)
    for name, outcomes in rows.items():
        won, earned_most, profits = zip(*outcomes, strict=True)
        yield Wins(name, len(outcomes), sum(won), sum(earned_most), float(np.mean(profits)))
