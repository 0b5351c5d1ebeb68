"""The figures of ``compare`` and ``evaluate``, as their JSON has them."""

from typing import Any

from eprofits._records import Record
from eprofits.economics._offer import OfferTerms
from eprofits.evaluation._analysis import Analysis
from eprofits.evaluation._bootstrap import Lead
from eprofits.evaluation._churn_drivers import ChurnDrivers
from eprofits.evaluation._leaderboard import LeaderboardRow
from eprofits.evaluation._results import Backtest, OtherValuation, Results, WholeBase
from eprofits.evaluation._segments import Segment
from eprofits.evaluation._sensitivity import Lifetime, SensitivityRow
from eprofits.evaluation._statistics import Statistics
from eprofits.report._study_verdict import acceptance, offer_terms


class StudyLimits(Record):
    budget: float | None
    """[money] The most to spend."""
    budget_on: str
    """The kind of spend that the budget limits."""
    offers: list[dict[str, Any]]
    """The terms of each offer as they were stated: its `name`, `cost`, `offer_rate`, `discount`,
    `months`, `contact_cost`, `accept_rate`, `capacity`, `capacity_per` and `only`."""
    share: float
    """[share] The part of the limits that the evaluated customers got."""


class StudySummary(Record):
    customers: int
    """[customers] How many were used."""
    churners: int
    """[customers] How many of them churned."""
    evaluated_customers: int
    """[customers] How many the totals cover."""
    roles: dict[str, str]
    """The column that has each role."""
    excluded: dict[str, str]
    """The reason for each column that is left out."""
    winner: str
    """The model to use."""
    tied: list[str]
    """The other models whose profit cannot be told from the winner's."""
    beat_baselines: list[str]
    """The models that clearly earn more than you could without a model."""
    currency: str | None
    """The symbol or code that labels amounts."""
    whole_base: WholeBase
    """The winner's totals, scaled to all customers, or to the whole budget or capacity."""
    why_customers_leave: ChurnDrivers | None
    """What goes with leaving. It is null if the customers stayed in an engine, or if the model is
    no better than chance."""
    baselines: dict[str, float]
    """[money] The profit of contacting `nobody`, `everyone`, those whom the `simple_rule` picks,
    and those whom a `perfect` model would."""
    simple_rule: str
    """That rule."""
    models: list[LeaderboardRow]
    """The leaderboard, which `study.table` has as a frame."""
    lead_over_baselines: dict[str, Lead]
    """How much more the winner earns than each baseline."""
    lead_over_models: dict[str, Lead]
    """How much more the winner earns than each other model."""
    statistics: Statistics
    """Those that apply to a larger study, which `study.statistics` has as frames."""
    segments: dict[str, list[Segment]]
    """For each way of grouping customers, each model's result in each group."""
    sensitivity: list[SensitivityRow]
    """Each model's result under other settings."""
    limits: StudyLimits | None
    """The budget and the offers, or null without either."""
    offer_terms: list[OfferTerms]
    """The full terms of each offer."""
    profit_is_ceiling: bool
    """Whether an offer is taken to keep every contacted leaver, which none really does."""
    backtest: Backtest | None
    """For a history, the past campaigns on which the models were tested."""
    window: float | None
    """[months] The period that the label covers."""
    other_valuation: OtherValuation | None
    """The winner's profit if customers are valued the other way. It is null with a window, or if
    you supplied lifetime values."""
    mean_clv_by_retention: list[Lifetime]
    """The customers' value under each retention curve."""
    share_at_retention_cap: float | None
    """[share] The customers whose value the retention cap lowers, if one applies."""


def summarise_study(analysis: Analysis) -> StudySummary:
    results = analysis.results
    setup = results.setup
    return StudySummary(
        customers=setup.customers.size,
        churners=setup.customers.churners,
        evaluated_customers=results.evaluator.size,
        roles=setup.customers.schema.roles,
        excluded=setup.excluded,
        winner=results.winner.name,
        tied=results.tied,
        beat_baselines=results.beat_baselines,
        currency=setup.options.currency,
        whole_base=results.whole_base,
        why_customers_leave=analysis.churn_drivers,
        baselines=results.baselines,
        simple_rule=setup.simple_rule.description,
        models=results.leaderboard,
        lead_over_baselines=results.over_baselines,
        lead_over_models=results.over_models,
        statistics=analysis.statistics,
        segments=analysis.segments,
        sensitivity=analysis.sensitivity,
        limits=_limits(results),
        offer_terms=offer_terms(results),
        profit_is_ceiling=acceptance(results).is_ceiling,
        backtest=results.backtest,
        window=setup.pricing.valuation.window,
        other_valuation=results.other_valuation,
        mean_clv_by_retention=analysis.lifetimes,
        share_at_retention_cap=results.share_at_cap,
    )


def _limits(results: Results) -> StudyLimits | None:
    limits = results.setup.limits
    if limits.is_default:
        return None
    return StudyLimits(
        budget=limits.budget,
        budget_on=limits.budget_on,
        offers=[vars(offer) for offer in limits.offers],
        share=results.share_of_limits,
    )
