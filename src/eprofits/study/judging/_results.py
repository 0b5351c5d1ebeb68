"""What a comparison found: the leaderboard, the baselines, and how sure the differences are."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from eprofits._records import Record
from eprofits.settings._economics import PERPETUITY, USUAL_MONTHS
from eprofits.study.judging._calibrating import TO_CALIBRATE
from eprofits.study.judging._evaluated import Evaluated
from eprofits.study.judging._measures import View
from eprofits.study.judging._periods import Backtest, backtest
from eprofits.study.judging._rows import Lead, Measures, Standing
from eprofits.study.judging._trial import Entry, Setup

SIMPLE_BASELINES = ("nobody", "everyone", "simple_rule")


class OtherValuation(Record):
    lifetime_months: int | None  # none for the perpetuity
    e_profits: float  # the winner's, with its list drawn again


@dataclass(frozen=True)
class Results:
    trial: Setup
    evaluated: Evaluated
    entries: list[Entry]  # the winner first
    models: list[Standing]  # the leaderboard, in the same order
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
    def winner(self) -> Entry:
        return self.entries[0]

    @property
    def best(self) -> Measures:
        return self.models[0].measures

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


def judge(trial: Setup, rows: Evaluated) -> Results:
    scored = [(entry, rows.measure(entry)) for entry in trial.entries]
    scored = scored if trial.held_out else sorted(scored, key=lambda pair: -pair[1].e_profits)
    entries, models = [entry for entry, _ in scored], range(len(scored))
    everyone, rule = rows.everyone(), trial.rule
    ruled = rows.menu.drawn(rows.ruled(rule), rule.offer, rule.risk)
    gain = everyone.profits(rows.y)
    policies = [*map(rows.profit, entries), gain * 0.0, gain, ruled.profits(rows.y)]
    bootstrap = rows.bootstrap(policies, trial.settings.seed)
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
    foreseen = rows.menu.listed(rows.known()).profits(rows.y)
    perfect, by_rule = rows.sums([foreseen, ruled.among(1.0)])
    return Results(
        trial=trial,
        evaluated=rows,
        entries=entries,
        models=[
            Standing(entry.name, row.e_profits, total.low, total.high, row, entry.tuning)
            for (entry, row), total in zip(scored, totals, strict=True)
        ],
        baselines=baselines | {"perfect": perfect + 0.0},
        over_baselines=over_baselines,
        over_models={entries[each].name: between[0, each] for each in models[1:]},
        beat_baselines=[entry.name for entry, sure in zip(entries, beats, strict=True) if sure],
        share_at_cap=trial.pricing.valuation.share_at_cap(*rows.valued()),
        share_by_rule=by_rule / rows.size,
        share_by_everyone=float(np.mean(everyone.contacted)),
        units=bootstrap.units,
        resampled=bootstrap.drawn,
        other_valuation=_other_valuation(trial, rows, entries[0]),
        backtest=backtest(trial, rows, entries),
    )


def _other_valuation(trial: Setup, rows: Evaluated, winner: Entry) -> OtherValuation | None:
    """An undated table has the paper's perpetuity, and its plan a sum, so both totals matter."""
    if (value := trial.pricing.valuation).clv is not None or value.period:
        return None
    months = None if value.term else USUAL_MONTHS
    other = trial.pricing.at(lifetime_months=months or PERPETUITY)
    return OtherValuation(months, rows.totals([winner], [other])[0][0] + 0.0)


def capped(share: float | None) -> list[str]:
    if share is None or share <= 0.5:
        return []
    return [
        f"{share:.0%} of customers are at the retention cap, so the cap sets their value and the "
        "data does not. Check `retention_cap=`, `tenure_unit=` and `retention_step=`."
    ]


def _overspent(results: Results) -> list[str]:
    """A budget on the expected spend trusts the probabilities, which may buy too long a list."""
    if (budget := results.trial.limits.budget) is None:
        return []
    allowed = budget * results.share_of_limits
    return [
        f"The list of {row.name!r} really cost {row.measures.spend:,.0f}, where its probabilities "
        f"expected at most {allowed:,.0f}, so it had more to spend than the budget allows."
        for row in results.models
        if row.measures.spend > 1.1 * allowed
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
    found += _overspent(results)
    remedy = f" {TO_CALIBRATE}" * (not results.trial.held_out and not results.trial.scales)
    for entry, row, view in zip(results.entries, results.models, views, strict=True):
        expected, auc = view.total(view.probability), row.measures.auc
        if auc >= 0.995:
            found.append(
                f"{entry.name!r} is almost never wrong (AUC {auc:.3f}). Check that it uses "
                "nothing that is known only after a customer has left."
            )
        elif auc < 0.4:
            found.append(
                f"{entry.name!r} ranks stayers above churners (AUC {auc:.3f}). Check that "
                f"it is the probability of leaving, not of staying.{remedy}"
            )
        elif abs(expected - churners) <= max(4 * np.sqrt(churners), 0.15 * churners):
            continue
        elif results.backtest:
            found += [
                f"The backtest forecast {expected:,.0f} churners in an average campaign, but there "
                f"were {churners:,}. Churn changed in a way that the earlier months did not show, "
                "and it may do so again."
            ] * (entry is results.winner)
        else:
            found.append(
                f"{entry.name!r} is not calibrated: its scores add up to {expected:,.0f} churners, "
                f"but there are {churners:,}. Its profit is real, but calibrated it may earn more."
                + remedy
            )
    return found
