"""Whether the tuning objective matters, whether AUC and profit rank models alike, and how often
each model wins over repeated splits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from eprofits._arrays import Bools, Floats
from eprofits._records import Record, Spread
from eprofits.evaluation._bootstrap import CONFIDENCE, Bootstrap, Lead
from eprofits.evaluation._in_memory import InMemory
from eprofits.evaluation._leaderboard import Measures, Tuning, list_profits
from eprofits.evaluation._predictions import AVERAGE, Candidate
from eprofits.evaluation._results import Results
from eprofits.metrics._ranking import Ranking, auc


class TunedModel(Record):
    """One family, with the settings that one objective chose."""

    objective: str
    """What the settings were chosen by."""
    name: str
    """The family of models."""
    measures: Spread[Measures]
    e_profits_bootstrap_mean: float
    """[money] The mean profit over the bootstrap's samples."""
    e_profits_low: float
    """[money] The lower end of the profit's own interval."""
    e_profits_high: float
    """[money] The upper end."""
    tuning: Spread[Tuning | None]


class ObjectiveDifference(Record):
    first: str
    """The objective whose model's lead is given. The intervals hold jointly for all pairs."""
    second: str
    """The objective whose model it is compared with."""
    lead: Spread[Lead]  # of the first objective's best model over the second's
    families: int
    """[families] How many were tuned on both."""
    mean_family_difference: float | None
    """[money] The mean of their differences in profit."""
    wilcoxon_p: float
    """[probability] Of a Wilcoxon test of those differences, which is not corrected for multiple
    comparisons. With six families, it cannot be below 0.03."""


class RankAgreement(Record):
    """How alike the models' ranks are by AUC and by one kind of profit."""

    profit: str
    """The kind of profit: over all customers, or over the top 20%."""
    models: int
    """[models] How many tuned ones are ranked."""
    spearman: float
    """[correlation] Between their AUC and their profit."""
    low: float
    """[correlation] The lower end of a bootstrap interval over customers."""
    high: float
    """[correlation] The upper end."""
    mean_rank_shift: float
    """[places] How far a model's two ranks are apart on average."""
    wilcoxon_p: float
    """[probability] Of a Wilcoxon test. It says little, as differences in rank add up to zero."""


class Wins(Record):
    name: str
    """The model."""
    splits: int
    """[splits] How many there were."""
    won: int
    """[splits] Those in which it was chosen."""
    earned_most: int
    """[splits] Those in which it earned the most."""
    mean_e_profits_per_customer: float
    """[money] Its mean profit for each evaluated customer."""


class Statistics(Record):
    by_objective: Sequence[TunedModel] = ()
    """The leaderboard for each objective."""
    best_by_objective: Sequence[TunedModel] = ()
    """The model that each objective picks by cross-validation."""
    objective_differences: Sequence[ObjectiveDifference] = ()
    """How the profits of those models differ, for each pair of objectives."""
    rank_agreement: Sequence[RankAgreement] = ()
    """How well AUC and profit agree. It needs at least three distinct models."""
    wins: Sequence[Wins] = ()
    """How each model did over the repeated splits."""

    def to_dict(self) -> dict[str, Any]:
        return {name: rows for name, rows in super().to_dict().items() if rows}


def compute_statistics(repeats: list[Results]) -> Statistics:
    """``repeats`` has the results of each split. Only the wins use more than the first."""
    evaluator = repeats[0].evaluator
    if not isinstance(evaluator, InMemory):  # these resample the rows
        return Statistics()
    candidates = evaluator.predictions.tuned or repeats[0].candidates
    statistics = Statistics()
    if len({candidate.objective for candidate in candidates}) > 1:
        statistics = _compare_objectives(evaluator, candidates)
    return replace(
        statistics,
        rank_agreement=_rank_agreement(evaluator, candidates),
        wins=_wins(repeats) if len(repeats) > 1 else [],
    )


def _compare_objectives(evaluator: InMemory, candidates: list[Candidate]) -> Statistics:
    profits = [evaluator.profits(candidate) for candidate in candidates]
    nobody = len(profits)
    profits.append(np.zeros(len(evaluator.y)))
    bootstrap = evaluator.bootstrap(profits, evaluator.predictions.options.seed)

    table = []
    best: dict[str, int] = {}  # the position of each objective's best candidate
    for position, candidate in enumerate(candidates):
        objective = str(candidate.objective)
        best.setdefault(objective, position)  # they come best first, by cross-validation
        total = bootstrap.lead(position, nobody)
        table.append(
            TunedModel(
                objective=objective,
                name=candidate.name,
                measures=evaluator.measure(candidate),
                e_profits_bootstrap_mean=float(bootstrap.replicates[:, position].mean()),
                e_profits_low=total.low,
                e_profits_high=total.high,
                tuning=candidate.tuning,
            )
        )

    pairs = list(combinations(best, 2))
    leads = bootstrap.leads([(best[first], best[second]) for first, second in pairs])
    differences = []
    for first, second in pairs:
        gaps = _gaps_within_families(table, first, second)
        differences.append(
            ObjectiveDifference(
                first=first,
                second=second,
                lead=leads[best[first], best[second]],
                families=len(gaps),
                mean_family_difference=float(gaps.mean()) if len(gaps) else None,
                wilcoxon_p=_wilcoxon(gaps),
            )
        )
    return Statistics(
        by_objective=table,
        best_by_objective=[table[position] for position in best.values()],
        objective_differences=differences,
    )


def _gaps_within_families(table: list[TunedModel], first: str, second: str) -> Floats:
    """How much more each family earns when tuned on the first objective than on the second."""
    under_second = {row.name: row.measures.e_profits for row in table if row.objective == second}
    gaps = [
        row.measures.e_profits - under_second[row.name]
        for row in table
        if row.objective == first and row.name != AVERAGE and row.name in under_second
    ]
    return np.array(gaps)


def _wilcoxon(differences: Floats) -> float:
    differences = differences[differences != 0]
    return float(stats.wilcoxon(differences).pvalue) if len(differences) > 1 else 1.0


def _rank_agreement(evaluator: InMemory, candidates: list[Candidate]) -> list[RankAgreement]:
    # A model that several objectives chose is still one model.
    by_probabilities = {
        candidate.probability.tobytes(): candidate
        for candidate in candidates
        if candidate.name != AVERAGE
    }
    models = list(by_probabilities.values())
    if len(models) < 3:
        return []
    aucs, profits = _resample_auc_and_profit(evaluator, models)

    agreements = []
    for name, totals in profits.items():
        # Equal lists' totals can differ in the last digits, which must not break their tie.
        totals = (totals / (np.abs(totals).max() or 1)).round(10)
        correlations = _spearman(aucs, totals)
        if not np.isfinite(correlations[0]):
            continue
        low, high = np.nanquantile(correlations, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
        shifts = stats.rankdata(aucs[0]) - stats.rankdata(totals[0])
        agreements.append(
            RankAgreement(
                profit=name,
                models=len(models),
                spearman=float(correlations[0]),
                low=float(low),
                high=float(high),
                mean_rank_shift=float(np.abs(shifts).mean()),
                wilcoxon_p=_wilcoxon(shifts),
            )
        )
    return agreements


def _resample_auc_and_profit(
    evaluator: InMemory, models: list[Candidate]
) -> tuple[Floats, dict[str, Floats]]:
    """Matrices with a column for each model: the observed row first, and then the replicates."""
    y = evaluator.y
    aucs = [auc(y, Ranking.from_scores(model.probability)) for model in models]
    columns = [
        auc_influence(y, model.probability, area) for model, area in zip(models, aucs, strict=True)
    ]
    for top_only in (False, True):
        for model in models:
            contact_list = evaluator.contact_list(model)
            columns.append(list_profits(contact_list, y, model.probability, top_only))
    terms = np.column_stack(columns)
    scale = np.abs(terms).max(axis=0).clip(1e-300)  # so that money does not drown the AUC
    predictions = evaluator.predictions
    bootstrap = Bootstrap.from_profits(terms / scale, predictions.options.seed, predictions.groups)
    totals = np.vstack([bootstrap.totals, bootstrap.replicates]) * scale
    auc_errors, profits, top_profits = np.split(totals, 3, axis=1)
    return (auc_errors + aucs).round(12), {"e_profits": profits, "e_profits_top": top_profits}


def auc_influence(y: Bools, scores: Floats, area: float) -> Floats:
    """What one more copy of each row would add to the AUC (DeLong et al., 1988)."""
    other_class_below = stats.rankdata(scores)
    for rows in (y, ~y):
        other_class_below[rows] -= stats.rankdata(scores[rows])
    churners = y.sum()
    stayers = (~y).sum()
    rightly_ordered = np.where(y, other_class_below / stayers, 1 - other_class_below / churners)
    return np.asarray((rightly_ordered - area) / np.where(y, churners, stayers))


def _spearman(first: Floats, second: Floats) -> Floats:
    """Along the last axis. It is NaN where either side is all ties."""
    mean_rank = (first.shape[-1] + 1) / 2
    a = stats.rankdata(first, axis=-1) - mean_rank
    b = stats.rankdata(second, axis=-1) - mean_rank
    spread = np.sqrt((a * a).sum(-1) * (b * b).sum(-1))
    return np.asarray((a * b).sum(-1) / np.where(spread > 0, spread, np.nan))


def _wins(repeats: list[Results]) -> list[Wins]:
    """Over repeated splits, how often each model was chosen and how often it earned the most."""
    profits_per_customer = defaultdict(list)
    won: dict[str, int] = defaultdict(int)
    earned_most: dict[str, int] = defaultdict(int)
    for results in repeats:
        won[results.winner.name] += 1
        most = max(row.e_profits for row in results.leaderboard)
        for row in results.leaderboard:
            profits_per_customer[row.name].append(row.measures.e_profits_per_customer)
            if row.e_profits == most:
                earned_most[row.name] += 1
    return [
        Wins(
            name=name,
            splits=len(profits),
            won=won[name],
            earned_most=earned_most[name],
            mean_e_profits_per_customer=float(np.mean(profits)),
        )
        for name, profits in profits_per_customer.items()
    ]
