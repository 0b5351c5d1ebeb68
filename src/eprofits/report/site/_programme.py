"""All that the site tells of a project, and the form of its pages."""

import calendar
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Generic, Literal, TypeVar

import polars as pl

from eprofits._money import Money
from eprofits._records import Record
from eprofits.campaign._list_summary import OfferForecast
from eprofits.campaign._monitor import MonitorReport
from eprofits.evaluation._churn_drivers import ChurnDrivers
from eprofits.evaluation._results import Backtest
from eprofits.experiment._campaign_effect import CampaignEffect
from eprofits.experiment._intervals import Estimate
from eprofits.experiment._ledger_audit import CampaignSummary, PooledAudit
from eprofits.report._audit_advice import settled_profit
from eprofits.report._brief import Answer, Brief
from eprofits.report._figure import Figure
from eprofits.report._tables import TextTable
from eprofits.response._belief import BelievedRate
from eprofits.revenue._overview import BusinessOverview

_Figures = TypeVar("_Figures")
Tone = Literal["good", "doubtful", "bad"]


class Place(Enum):
    """A page's file and its title, in the order of the menu."""

    HOME = ("index.html", "Home")
    REVENUE = ("revenue.html", "Revenue")
    LIST = ("this-month.html", "This month")
    OFFERS = ("offers.html", "Offers")
    CAMPAIGNS = ("campaigns.html", "Campaigns")
    MODEL = ("model.html", "Model and data")

    def __init__(self, file: str, title: str) -> None:
        self.file = file
        self.title = title


class ListedOffer(Record):
    name: str
    contacted: int
    expected_profit: float


class OfferLimit(Record):
    capacity_per: str | None = None


class StoredPlan(Record):
    """What the site reads of a plan's JSON. A ledger of an earlier release lacks the later keys."""

    contacted: int
    control: int
    expected_profit: float
    expected_spend: float
    expected_churners: float
    horizon: float
    offers: list[ListedOffer]
    currency: str | None = None
    as_of: str | None = None
    worth_contacting: int = 0
    barred_worth_contacting: int = 0
    expected_profit_interval: tuple[float, float] | None = None
    mrr_at_risk: float | None = None
    offer_terms: Sequence[OfferLimit] = ()
    accept_rates: Sequence[BelievedRate] = ()
    offer_forecasts: Sequence[OfferForecast] = ()

    @property
    def is_held_back(self) -> bool:
        """Whether it is empty for the limits or the cooldown, although some contacts would pay."""
        return not self.contacted and bool(self.worth_contacting or self.barred_worth_contacting)

    @property
    def why_nobody(self) -> str:
        if self.worth_contacting:
            return "Some customers are worth contacting, but the limits leave no room for them."
        if self.barred_worth_contacting:
            return "Those who are worth contacting were listed too recently, or have opted out."
        return "No offer is expected to earn more than it costs."


class RankedModel(Record):
    name: str
    top_decile_lift: float | None


class StoredModel(Record):
    """What the site reads of a run's results."""

    winner: str
    models: list[RankedModel]
    excluded: dict[str, str]
    backtest: Backtest | None
    why_customers_leave: ChurnDrivers | None


class ModelCheck(Record):
    """What became of the model before a campaign was planned."""

    monitor: MonitorReport | None  # of the model that there was until then
    retrained: str | None  # why a new one was trained


@dataclass(frozen=True)
class Told(Generic[_Figures]):
    """A command's result, with the words and the figures of its own page."""

    record: _Figures
    brief: Brief
    figures: Mapping[str, Figure]


@dataclass(frozen=True, kw_only=True)
class Programme:
    name: str
    as_of: str
    month: str  # of the current campaign
    next_month: str | None
    overview: Told[BusinessOverview]
    audit: Told[PooledAudit] | None
    plan: StoredPlan | None  # the current one
    plans: Mapping[str, StoredPlan]  # of every campaign, by its day
    plan_assumptions: Sequence[str]
    shows_list: bool
    list_place: str | None  # within the project, if the list is still there
    contacts: pl.DataFrame | None  # if they are shown, and could be read
    model: StoredModel | None
    model_month: str | None  # of the campaign that it was trained for
    check: ModelCheck | None
    warnings: Sequence[str]

    @property
    def money(self) -> Money:
        planned_in = None if self.plan is None else self.plan.currency
        return Money(planned_in or self.overview.record.currency)

    @property
    def measured(self) -> CampaignEffect | None:
        """The campaigns that have ended, together."""
        if self.audit is None or not self.audit.record.campaigns:
            return None
        return self.audit.record.together

    @property
    def compared_campaigns(self) -> list[CampaignSummary]:
        """Those that have ended and have a control group, as the profit counts no others."""
        ended = [] if self.audit is None else self.audit.record.campaigns
        return [entry for entry in ended if entry.measured and entry.measured.incremental_profit]

    @property
    def check_of_kept_model(self) -> MonitorReport | None:
        return None if self.check is None or self.check.retrained else self.check.monitor

    @property
    def profit(self) -> Estimate | None:
        return None if self.measured is None else settled_profit(self.measured)


def month_in_words(month: str) -> str:
    """Such as "March 2025", for a month or a day that is written in figures."""
    year, number, *_ = month.split("-")
    return f"{calendar.month_name[int(number)]} {year}"


def day_in_words(day: str) -> str:
    return f"{int(day[8:10])} {month_in_words(day)}"


@dataclass(frozen=True, kw_only=True)
class Page:
    """The parts of a page, from the top down."""

    headline: str
    lead: Sequence[str] = ()
    cautions: Sequence[str] = ()
    answers: Sequence[Answer] = ()
    links: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # an answer's words and href
    tones: Mapping[str, Tone] = field(default_factory=dict)  # by an answer's question
    figures: Mapping[str, Figure] = field(default_factory=dict)
    tables: Sequence[TextTable] = ()
    # These are folded away until they are asked for.
    details: Sequence[TextTable] = ()
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by their heading
    # What only this page's own template shows.
    own: Mapping[str, object] = field(default_factory=dict)
