"""What a comparison found: the leaderboard, the baselines, and how sure the differences are."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from eprofits._money import Money
from eprofits._records import Record
from eprofits.data.history._columns import CUTOFF
from eprofits.diagnostics import InputError
from eprofits.evaluation._bootstrap import Bootstrap, Lead
from eprofits.evaluation._evaluator import Evaluator, other_pricing
from eprofits.evaluation._leaderboard import LeaderboardRow, Measures, ModelView
from eprofits.evaluation._predictions import Candidate, EvaluationSetup, HeldOutPredictions
from eprofits.evaluation._segments import BY_TENURE, Segment, segment_table

SIMPLE_BASELINES = ("nobody", "everyone", "simple_rule")

# Here and there 0.0 is added to a total, which turns minus zero into zero.


class OtherValuation(Record):
    lifetime_months: int | None
    """[months] The time that this valuation covers, or null for the perpetuity."""
    e_profits: float
    """[money] The winner's profit, with its list chosen again."""


class WholeBase(Record):
    """The winner's totals, scaled from the evaluated customers to all of them."""

    customers: int
    """[customers] All those in the file, or today's for a history."""
    factor: float
    """[ratio] What the totals were multiplied by."""
    contacted: int
    """[customers] How many the winner would contact."""
    e_profits: float
    """[money] What it would earn."""
    e_profits_low: float
    """[money] The lower end of its interval."""
    e_profits_high: float
    """[money] The upper end."""
    spend: float
    """[money] What it would spend."""


class BacktestPeriod(Record):
    """One past campaign: what the winner forecast, beside what happened."""

    cutoff: str
    """[date] The day of the campaign."""
    customers: int
    """[customers] Those who were active then."""
    forecast_churners: float
    """[customers] How many were forecast to leave."""
    churners: int
    """[customers] How many left."""
    contacted: int
    """[customers] How many the winner would have contacted."""
    forecast_profit: float
    """[money] What that was forecast to earn."""
    profit: float
    """[money] What it would have earned."""
    everyone: float
    """[money] The profit of contacting everyone."""
    profit_by_model: dict[str, float]
    """[money] The profit of each model."""


class Backtest(Record):
    horizon: int
    """[months] The period that each campaign covers."""
    as_of: str
    """[date] The day of the export."""
    periods: list[BacktestPeriod]
    """The past campaigns. `study.backtest` has the same as a frame."""


@dataclass(frozen=True, kw_only=True)
class Results:
    """The numbers of one evaluation, from which the JSON and the report are both made."""

    setup: EvaluationSetup
    evaluator: Evaluator
    candidates: list[Candidate]  # the winner first
    leaderboard: list[LeaderboardRow]  # in the same order
    baselines: dict[str, float]  # total profits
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
        return self.candidates[0]

    @property
    def winner_row(self) -> LeaderboardRow:
        return self.leaderboard[0]

    @property
    def winner_measures(self) -> Measures:
        return self.winner_row.measures

    @property
    def winner_view(self) -> ModelView:
        return self.evaluator.view(self.winner)

    @property
    def views(self) -> list[ModelView]:
        return [self.evaluator.view(candidate) for candidate in self.candidates]

    @property
    def money(self) -> Money:
        return Money(self.setup.options.currency)

    @property
    def churners(self) -> int:
        return self.winner_view.churners

    @property
    def rule_took_part(self) -> bool:
        """If so, the winner is the rule of thumb, or clearly beat it before the test."""
        return any(candidate.is_rule for candidate in self.candidates)

    @property
    def choice_holds(self) -> bool:
        """Whether such a winner paid in the test, and was clearly behind no baseline.

        A small firm's test is too short to prove a lead, so it is asked only not to contradict one.
        """
        is_behind = any(lead.high < 0 for lead in self.over_baselines.values())
        return self.rule_took_part and self.winner_row.e_profits >= 0 and not is_behind

    @property
    def tested_counts(self) -> tuple[int, int]:
        """How many left and how many stayed, over all the campaigns that were tested."""
        if self.backtest is None:
            return self.churners, self.evaluator.size - self.churners
        churners = sum(campaign.churners for campaign in self.backtest.periods)
        return churners, sum(campaign.customers for campaign in self.backtest.periods) - churners

    @property
    def tied(self) -> list[str]:
        return [name for name, lead in self.over_models.items() if lead.tied]

    @property
    def beats_chance(self) -> bool:
        """Whether the winner's AUC is over two standard errors above that of shuffled scores."""
        return self.evaluator.lead_over_chance(self.winner, self.winner_measures.auc) > 2

    @property
    def share_of_limits(self) -> float:
        """The share of one campaign's limits that the evaluated customers get."""
        shares = [part.share for part in self.evaluator.offers.parts]
        return float(np.mean(shares)) if shares else 1.0

    @property
    def contacts_by_offer(self) -> list[float]:
        """The number of customers to whom the winner gives each offer."""
        view = self.winner_view
        contact_list = view.contact_list
        return [
            view.total(contact_list.among(contact_list.offer == offer))
            for offer in range(len(self.setup.limits.offers))
        ]

    @property
    def whole_base(self) -> WholeBase:
        """For a history, that is today's customers."""
        size = self.setup.customers.base_size
        if self.setup.limits.scarce:  # a limit holds however many customers there are
            factor = 1 / self.share_of_limits
        else:
            factor = size / self.evaluator.size
        row = self.winner_row
        return WholeBase(
            customers=size,
            factor=factor,
            contacted=round(factor * row.measures.contacted),
            e_profits=factor * row.e_profits,
            e_profits_low=factor * row.e_profits_low,
            e_profits_high=factor * row.e_profits_high,
            spend=factor * row.measures.spend,
        )

    def segments(self, by: str) -> list[Segment]:
        if by == BY_TENURE and self.setup.economics.curve_ is None:
            raise InputError("Tenure bands need a `tenure=` column.", code="tenure-needed")
        return segment_table(self.evaluator.sums_by_value(self.candidates, by), by)


def compute_results(setup: EvaluationSetup, evaluator: Evaluator) -> Results:
    """Measure every candidate, and compare the winner with the others and with the baselines."""
    measures = {candidate.name: evaluator.measure(candidate) for candidate in setup.candidates}
    candidates = list(setup.candidates)
    if not setup.held_out:
        candidates.sort(key=lambda candidate: -measures[candidate.name].e_profits)

    y = evaluator.y
    everyone = evaluator.everyone_list()
    by_rule = evaluator.rule_list(setup.simple_rule)
    everyone_profits = everyone.profits(y)
    model_profits = [evaluator.profits(candidate) for candidate in candidates]
    baseline_profits = [everyone_profits * 0.0, everyone_profits, by_rule.profits(y)]
    bootstrap, (perfect_profit, contacted_by_rule) = evaluator.bootstrap_and_sum(
        profits=model_profits + baseline_profits,
        others=[evaluator.perfect_list().profits(y), by_rule.among(1.0)],
        seed=setup.options.seed,
    )
    leads = _Leads(bootstrap, models=len(candidates), held_out=setup.held_out)

    leaderboard = []
    beat_baselines = []
    for model, candidate in enumerate(candidates):
        total = leads.over_baseline(model, "nobody")
        leaderboard.append(
            LeaderboardRow(
                name=candidate.name,
                e_profits=measures[candidate.name].e_profits,
                e_profits_low=total.low,
                e_profits_high=total.high,
                measures=measures[candidate.name],
                tuning=candidate.tuning,
            )
        )
        if leads.beats_baselines(model):
            beat_baselines.append(candidate.name)

    baselines = {name: leads.baseline_total(name) + 0.0 for name in SIMPLE_BASELINES}
    baselines["perfect"] = perfect_profit + 0.0
    rivals = [candidate.name for candidate in candidates[1:]]
    value_inputs, counts = evaluator.value_inputs()
    return Results(
        setup=setup,
        evaluator=evaluator,
        candidates=candidates,
        leaderboard=leaderboard,
        baselines=baselines,
        over_baselines={name: leads.over_baseline(0, name) for name in SIMPLE_BASELINES},
        over_models=dict(zip(rivals, leads.winner_over_rivals(), strict=True)),
        beat_baselines=beat_baselines,
        share_at_cap=setup.pricing.value.share_at_cap(value_inputs, counts),
        share_by_rule=contacted_by_rule / evaluator.size,
        share_by_everyone=float(np.mean(everyone.contacted)),
        units=bootstrap.units,
        resampled=bootstrap.resampled,
        other_valuation=_other_valuation(setup, evaluator, candidates[0]),
        backtest=_backtest(setup, evaluator, candidates),
    )


class _Leads:
    """Intervals from a bootstrap of the models, the winner first, and then the simple baselines.

    A winner that was picked on the evaluated rows themselves could have been any of the models, so
    its intervals are widened to hold for all of them at once.
    """

    def __init__(self, bootstrap: Bootstrap, models: int, held_out: bool) -> None:
        self._bootstrap = bootstrap
        self._models = range(models)
        self._held_out = held_out
        self._baselines = {name: models + at for at, name in enumerate(SIMPLE_BASELINES)}
        self._widened: dict[tuple[int, int], Lead] = {}
        for baseline in self._baselines.values():
            self._widened |= bootstrap.leads([(model, baseline) for model in self._models])

    def baseline_total(self, name: str) -> float:
        return float(self._bootstrap.totals[self._baselines[name]])

    def over_baseline(self, model: int, name: str) -> Lead:
        if self._held_out:
            return self._bootstrap.lead(model, self._baselines[name])
        return self._widened[model, self._baselines[name]]

    def beats_baselines(self, model: int) -> bool:
        if model == 0:
            return all(self.over_baseline(model, name).low > 0 for name in self._baselines)
        # To single out any other model is to pick it on these rows.
        return all(self._widened[model, baseline].low > 0 for baseline in self._baselines.values())

    def winner_over_rivals(self) -> list[Lead]:
        winner_pairs = [(0, rival) for rival in self._models[1:]]
        pairs = winner_pairs if self._held_out else list(permutations(self._models, 2))
        leads = self._bootstrap.leads(pairs)
        return [leads[pair] for pair in winner_pairs]


def _other_valuation(
    setup: EvaluationSetup, evaluator: Evaluator, winner: Candidate
) -> OtherValuation | None:
    pricing = other_pricing(setup.pricing)
    if pricing is None:
        return None
    (totals,) = evaluator.totals([winner], [pricing])
    return OtherValuation(pricing.valuation.term, totals.by_model[winner.name] + 0.0)


def _backtest(
    setup: EvaluationSetup, evaluator: Evaluator, candidates: list[Candidate]
) -> Backtest | None:
    if not isinstance(setup, HeldOutPredictions) or setup.campaigns is None:
        return None
    winner = candidates[0]
    contact_list = evaluator.contact_list(winner)
    forecast = contact_list.among(contact_list.payoffs.expected_gain(winner.probability))
    profits = {candidate.name: evaluator.profits(candidate) for candidate in candidates}
    everyone = evaluator.everyone_list().profits(evaluator.y)
    cutoffs = setup.frame[CUTOFF]

    periods = []
    for rows in setup.campaign_rows:
        by_model = {name: float(terms[rows].sum()) + 0.0 for name, terms in profits.items()}
        periods.append(
            BacktestPeriod(
                cutoff=str(cutoffs[int(rows[0])]),
                customers=len(rows),
                forecast_churners=float(winner.probability[rows].sum()),
                churners=int(evaluator.y[rows].sum()),
                contacted=int(contact_list.contacted[rows].sum()),
                forecast_profit=float(forecast[rows].sum()) + 0.0,
                profit=by_model[winner.name],
                everyone=float(everyone[rows].sum()),
                profit_by_model=by_model,
            )
        )
    return Backtest(
        horizon=round(setup.pricing.valuation.window or 0),
        as_of=str(setup.customers.schema.as_of),
        periods=periods,
    )
