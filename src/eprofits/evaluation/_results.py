"""What a comparison found: the leaderboard, the baselines, and how sure the differences are."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from eprofits._money import Money
from eprofits._records import Record
from eprofits.data.history._panel import Panel
from eprofits.evaluation._backtest_periods import Backtest, backtest
from eprofits.evaluation._evaluator import Evaluated, other_pricing
from eprofits.evaluation._leaderboard import Lead, LeaderboardRow, Measures
from eprofits.evaluation._measures import View
from eprofits.evaluation._predictions import Candidate, EvaluationSetup
from eprofits.evaluation._score_calibration import TO_CALIBRATE

SIMPLE_BASELINES = ("nobody", "everyone", "simple_rule")


class OtherValuation(Record):
    lifetime_months: int | None  # none for the perpetuity
    e_profits: float  # the winner's, with its list drawn again


class WholeBase(Record):
    """The winner's totals, scaled from the evaluated customers to all of them."""

    customers: int
    factor: float
    contacted: int
    e_profits: float
    e_profits_low: float
    e_profits_high: float
    spend: float


@dataclass(frozen=True)
class Results:
    trial: EvaluationSetup
    evaluated: Evaluated
    entries: list[Candidate]  # the winner first
    models: list[LeaderboardRow]  # the leaderboard, in the same order
    baselines: dict[str, float]
    over_baselines: dict[str, Lead]  # the winner's
    over_models: dict[str, Lead]
    beat_baselines: list[str]  # the models that surely beat every simple baseline
    share_at_cap: float | None
    share_by_rule: float  # that the simple rule contacts
    share_by_everyone: float  # below 1 where the limits do not stretch to everyone
    units: int  # the customers, or groups, that the intervals treat as independent
    resampled: bool
    other_valuation: OtherValuation | None
    backtest: Backtest | None

    @property
    def winner(self) -> Candidate:
        return self.entries[0]

    @property
    def best(self) -> Measures:
        return self.models[0].measures

    @property
    def money(self) -> Money:
        return Money(self.trial.settings.currency)

    @property
    def whole_base(self) -> WholeBase:
        """For a history, that is today's customers. A limit holds however many there are."""
        known, best, total = self.trial.customers, self.best, self.models[0]
        size = round(len(known.today) / known.sampled) if isinstance(known, Panel) else known.size
        factor = (
            1 / self.share_of_limits if self.trial.limits.scarce else size / self.evaluated.size
        )
        amounts = total.e_profits, total.e_profits_low, total.e_profits_high, best.spend
        scaled = (factor * each for each in amounts)
        return WholeBase(size, factor, round(factor * best.contacted), *scaled)

    @property
    def churners(self) -> int:
        view = self.evaluated.view(self.winner)
        return round(view.total(view.y))

    @property
    def views(self) -> list[View]:
        return [self.evaluated.view(entry) for entry in self.entries]

    @property
    def share_of_limits(self) -> float:
        """That of one campaign's which the evaluated customers get."""
        return float(np.mean([part.share for part in self.evaluated.menu.parts] or 1))

    @property
    def by_offer(self) -> list[float]:
        """The customers to whom the winner gives each offer."""
        view, places = self.evaluated.view(self.winner), range(len(self.trial.limits.offers))
        return [view.total(view.listed.among(view.listed.offer == place)) for place in places]

    @property
    def tied(self) -> list[str]:
        return [name for name, lead in self.over_models.items() if lead.tied]

    @property
    def skilled(self) -> bool:
        """Whether the winner's AUC is over two standard errors above that of shuffled scores."""
        return self.evaluated.lead_over_chance(self.winner, self.best.auc) > 2


def judge(trial: EvaluationSetup, rows: Evaluated) -> Results:
    scored = [(entry, rows.measure(entry)) for entry in trial.entries]
    scored = scored if trial.held_out else sorted(scored, key=lambda pair: -pair[1].e_profits)
    entries, models = [entry for entry, _ in scored], range(len(scored))
    everyone, rule = rows.everyone(), trial.rule
    ruled = rows.menu.drawn(rows.ruled(rule), rule.offer, rule.risk)
    gain = everyone.profits(rows.y)
    policies = [*map(rows.profit, entries), gain * 0.0, gain, ruled.profits(rows.y)]
    others = [rows.menu.listed(rows.known()).profits(rows.y), ruled.among(1.0)]
    bootstrap, (perfect, by_rule) = rows.compared(policies, others, trial.settings.seed)
    simple = {name: len(entries) + index for index, name in enumerate(SIMPLE_BASELINES)}
    against = {
        name: bootstrap.leads([(each, base) for each in models]) for name, base in simple.items()
    }

    def lead(model: int, name: str) -> Lead:
        # A winner picked on these very rows could have been any of the models.
        pair = model, simple[name]
        return (bootstrap.leads([pair]) if trial.held_out else against[name])[pair]

    pairs = [pair for pair in permutations(models, 2) if pair[0] == 0 or not trial.held_out]
    between, over_baselines = bootstrap.leads(pairs), {name: lead(0, name) for name in simple}
    beats = [all(against[name][each, simple[name]].low > 0 for name in simple) for each in models]
    beats[0] = all(each.low > 0 for each in over_baselines.values())
    totals = [lead(each, "nobody") for each in models]
    baselines = {name: float(bootstrap.totals[index]) + 0.0 for name, index in simple.items()}
    return Results(
        trial=trial,
        evaluated=rows,
        entries=entries,
        models=[
            LeaderboardRow(entry.name, row.e_profits, total.low, total.high, row, entry.tuning)
            for (entry, row), total in zip(scored, totals, strict=True)
        ],
        baselines=baselines | {"perfect": perfect + 0.0},
        over_baselines=over_baselines,
        over_models={entries[each].name: between[0, each] for each in models[1:]},
        beat_baselines=[entry.name for entry, sure in zip(entries, beats, strict=True) if sure],
        share_at_cap=trial.pricing.value.share_at_cap(*rows.valued()),
        share_by_rule=by_rule / rows.size,
        share_by_everyone=float(np.mean(everyone.contacted)),
        units=bootstrap.units,
        resampled=bootstrap.drawn,
        other_valuation=_other_valuation(trial, rows, entries[0]),
        backtest=backtest(trial, rows, entries),
    )


def _other_valuation(
    trial: EvaluationSetup, rows: Evaluated, winner: Candidate
) -> OtherValuation | None:
    if (other := other_pricing(trial.pricing)) is None:
        return None
    return OtherValuation(other.valuation.term, rows.totals([winner], [other])[0][0] + 0.0)


def capped(share: float | None) -> list[str]:
    if share is None or share <= 0.5:
        return []
    return [
        f"For {share:.0%} of customers, the data shows so little churn that their monthly "
        "retention was lowered to the retention cap, the highest rate that is allowed. Their "
        "lifetime value, and so the profit, comes from that cap and not from your data. Check "
        "`retention_cap=`, `tenure_unit=` and `retention_step=`."
    ]


def _overspent(results: Results) -> list[str]:
    """A budget on the expected spend trusts the probabilities, which may buy too long a list."""
    if (budget := results.trial.limits.budget) is None:
        return []
    allowed, money = budget * results.share_of_limits, results.money
    return [
        f"The list of {row.name!r} really cost {money(row.measures.spend)}, although its "
        f"probabilities expected a cost of at most {money(allowed)}. It overspent the budget, so "
        "its profit is not comparable with that of the others. To prevent this, cap the worst-case "
        "spend."
        for row in results.models
        if row.measures.spend > 1.1 * allowed
    ]


def cautions(results: Results) -> list[str]:
    """Warnings that only the results can give."""
    found = []
    views, churners = results.views, results.churners
    if (rarer := min(churners, results.evaluated.size - churners)) < 30:
        found.append(
            f"Only {rarer} of the customers that the models were judged on "
            f"{'left' if rarer == churners else 'stayed'}. With so few, the result is less sure "
            "than its intervals say. Treat it as a hint, and use more customers if you can."
        )
    if "group" in results.trial.customers.roles and (count := results.units) < 30:
        found.append(
            f"The customers that the models were judged on belong to only {count} groups, such as "
            "accounts. Each group counts as one piece of evidence, so the intervals are rough. "
            "Use more groups if you can."
        )
    found += capped(results.share_at_cap)
    found += _overspent(results)
    remedy = f" {TO_CALIBRATE}" * (not results.trial.held_out and not results.trial.scales)
    for entry, row, view in zip(results.entries, results.models, views, strict=True):
        expected, auc = view.total(view.probability), row.measures.auc
        if auc >= 0.995:
            found.append(
                f"{entry.name!r} is almost never wrong (its AUC is {auc:.3f}, where 1 is perfect). "
                "Real churn is rarely so predictable, so its profit is probably overstated. Check "
                "that it uses nothing that is known only after a customer has left."
            )
        elif auc < 0.4:
            found.append(
                f"{entry.name!r} gives higher scores to customers who stayed than to those who "
                f"left (its AUC is {auc:.3f}, where 0.5 is chance), so it picks the wrong "
                f"customers. Check that it is the probability of leaving, not of staying.{remedy}"
            )
        elif abs(expected - churners) <= max(4 * np.sqrt(churners), 0.15 * churners):
            continue
        elif results.backtest:
            found += [
                f"Tested on past months, the model forecast that {expected:,.0f} customers would "
                f"leave in an average campaign, but {churners:,} did. Churn changed in a way that "
                "the earlier months did not show, so a plan's forecast may be as far off. Run "
                "monitor each month to see whether it is."
            ] * (entry is results.winner)
        else:
            found.append(
                f"{entry.name!r} is not calibrated: taken as probabilities, its scores say that "
                f"{expected:,.0f} customers would leave, but {churners:,} did. The profit shown "
                "for it is correct, but it may earn more with probabilities that are right."
                + remedy
            )
    return found
