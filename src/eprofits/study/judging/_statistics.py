"""Whether the tuning objective matters, and whether AUC and profit rank models alike."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from eprofits._inputs import Floats
from eprofits.metrics._ranking import Ranking, auc
from eprofits.study.judging._bootstrap import CONFIDENCE, Bootstrap, resamples
from eprofits.study.judging._in_memory import InMemory
from eprofits.study.judging._measures import measure, top_share
from eprofits.study.judging._results import Entry, Results, limits
from eprofits.study.training._families import AVERAGE

Table = list[dict[str, Any]]
_RANK_REPLICATES = 500


def statistics(results: Results) -> dict[str, Table]:
    """Return the tables that apply, by name."""
    if not isinstance(judged := results.evaluated, InMemory):  # these resample the rows
        return {}
    entries = results.trial.tuned or results.entries
    found = {"rank_agreement": list(_rank_agreement(judged, entries))}
    if len({entry.objective for entry in entries}) > 1:
        found = _by_objective(judged, entries) | found
    return {name: table for name, table in found.items() if table}


def _profits(judged: InMemory, entries: list[Entry], top: float = 1.0) -> Floats:
    y, threshold = judged.trial.y, judged.trial.threshold
    return np.column_stack(
        [judged.payoffs.profits(y, each.probability, threshold, top) for each in entries]
    )


def _wilcoxon(differences: Floats) -> float:
    differences = differences[differences != 0]
    return float(stats.wilcoxon(differences).pvalue) if len(differences) > 1 else 1.0


def _by_objective(judged: InMemory, entries: list[Entry]) -> dict[str, Table]:
    trial = judged.trial
    profits = np.column_stack([_profits(judged, entries), np.zeros(len(trial.rows))])
    bootstrap = Bootstrap.of(profits, trial.seed, judged.trial.groups)
    best: dict[Any, int] = {}
    table = []
    for index, entry in enumerate(entries):
        best.setdefault(entry.objective, index)  # entries come best first, by cross-validation
        interval = limits(bootstrap.intervals([(index, -1)])[index, -1])
        row: dict[str, Any] = {"objective": entry.objective, "name": entry.name}
        row |= measure(trial.y, entry.probability, judged.valuations, trial.threshold)
        row["e_profits_bootstrap_mean"] = float(bootstrap.replicates[:, index].mean())
        row |= {"e_profits_low": interval["low"], "e_profits_high": interval["high"]}
        table.append(row | entry.details)

    totals = {(row["objective"], row["name"]): row["e_profits"] for row in table}
    pairs = list(combinations(best, 2))
    intervals = bootstrap.intervals([(best[first], best[second]) for first, second in pairs])
    differences = []
    for first, second in pairs:
        names = [name for key, name in totals if key == first and name != AVERAGE]
        gaps = np.array(
            [
                totals[first, name] - totals[second, name]
                for name in names
                if (second, name) in totals
            ]
        )
        differences.append(
            {"first": first, "second": second}
            | limits(intervals[best[first], best[second]])
            | {
                "families": len(gaps),
                "mean_family_difference": float(gaps.mean()) if len(gaps) else None,
                "wilcoxon_p": _wilcoxon(gaps),
            }
        )
    return {
        "by_objective": table,
        "best_by_objective": [dict(table[index]) for index in best.values()],
        "objective_differences": differences,
    }


def _spearman(first: Floats, second: Floats) -> Floats:
    """Along the last axis. It is NaN where either side is all ties."""
    a, b = (stats.rankdata(each, axis=-1) - (each.shape[-1] + 1) / 2 for each in (first, second))
    with np.errstate(invalid="ignore"):
        return np.asarray((a * b).sum(-1) / np.sqrt((a * a).sum(-1) * (b * b).sum(-1)))


def _rank_agreement(judged: InMemory, entries: list[Entry]) -> Iterator[dict[str, Any]]:
    # A model that several objectives chose is still one model.
    entries = list(
        {each.probability.tobytes(): each for each in entries if each.name != AVERAGE}.values()
    )
    if len(entries) < 3:
        return
    y, rankings = judged.trial.y, [Ranking.of(each.probability) for each in entries]
    profits = {
        "e_profits": _profits(judged, entries),
        "e_profits_top": _profits(judged, entries, top_share(len(y))),
    }
    areas, totals = [], []
    draws = resamples(len(y), judged.trial.groups, judged.trial.seed, _RANK_REPLICATES)
    for weights in (each for part in ([np.ones(len(y))], draws) for each in part):
        if weights[y].any() and weights[~y].any():
            areas.append([auc(y, ranking, weights) for ranking in rankings])
            totals.append([weights @ each for each in profits.values()])
    for index, name in enumerate(profits):
        area, total = np.array(areas), np.array(totals)[:, index]
        # Equal lists' totals can differ in the last digits, which must not break their tie.
        total = (total / (np.abs(total).max() or 1)).round(10)
        rho = _spearman(area, total)
        shifts = stats.rankdata(area[0]) - stats.rankdata(total[0])
        if np.isfinite(rho[0]):
            low, high = np.nanquantile(rho, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
            yield {
                "profit": name,
                "models": len(entries),
                "spearman": float(rho[0]),
                "low": low,
                "high": high,
                "mean_rank_shift": float(np.abs(shifts).mean()),
                "wilcoxon_p": _wilcoxon(shifts),
            }


def wins(repeats: list[Results]) -> Table:
    """Over repeated splits, how often each model was chosen and how often it earned the most."""
    rows: dict[str, list[tuple[bool, bool, float]]] = {}
    for results in repeats:
        most = max(row["e_profits"] for row in results.models)
        for rank, row in enumerate(results.models):
            outcome = rank == 0, row["e_profits"] == most, row["e_profits_per_customer"]
            rows.setdefault(row["name"], []).append(outcome)
    return [
        {
            "name": name,
            "splits": len(outcomes),
            "won": sum(each[0] for each in outcomes),
            "earned_most": sum(each[1] for each in outcomes),
            "mean_e_profits_per_customer": float(np.mean([each[2] for each in outcomes])),
        }
        for name, outcomes in rows.items()
    ]
