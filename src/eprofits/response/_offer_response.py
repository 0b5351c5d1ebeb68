"""How does each offer change a customer's risk? The protocol that every kind of response follows.

An ``OfferResponse`` belongs to a run. Its prediction for today's customers is an ``OfferEffects``,
which a plan turns into gains, and which says what the plan's figures rest on.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import polars as pl

from eprofits._arrays import Bools, Floats, Indices
from eprofits._money import Money
from eprofits._records import Record
from eprofits.diagnostics import Diagnostic
from eprofits.economics._economics import Economics
from eprofits.economics._horizon import Horizon
from eprofits.economics._offer import Offer, OfferTerms
from eprofits.economics._unit_economics import DefaultTerms
from eprofits.economics._valuation import Valuation
from eprofits.io._lazy_frames import WORKING_PREFIX
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.metrics._payoffs import Payoffs
from eprofits.response._belief import AuditedRate, BelievedRate
from eprofits.response._key_assumption import KeyAssumption
from eprofits.risk._risk_model import RiskForecast


@dataclass(frozen=True)
class OfferRequest:
    """What a plan's settings say of its offers."""

    offers: list[Offer]  # as the user named them, if at all
    overrides: Mapping[str, Any]  # of the run's economics
    budget: float | None
    budget_on: str | None


class ChosenOffers(NamedTuple):
    offers: list[Offer]
    budget: float | None
    budget_on: str | None
    notes: list[str]  # what the plan takes from its run, for the verdict


class RememberedOutcome(NamedTuple):
    """An outcome in place of churn, for which it is all None."""

    name: str | None = None  # its column
    value: float | None = None  # the revenue from an outcome of 1
    margin: float | str | None = None


_PLACE = f"{WORKING_PREFIX}place"
OTHER_OFFER = -1  # the arm of one that is not among today's


@dataclass(frozen=True)
class Followed:
    """The listed customers of earlier campaigns, and what has become of them so far."""

    # The ledger's assignments. The "arm" is the offer's place among today's. "left" covers that
    # "share" of the horizon which is over, and "is_controlled" marks a part of a list that has a
    # control group. "months_ago" counts back from the coming campaign.
    rows: pl.DataFrame
    inputs: pl.DataFrame  # what their runs knew of them

    @classmethod
    def concat(cls, rows: Sequence[pl.DataFrame], inputs: Sequence[pl.DataFrame]) -> Self:
        """Campaigns from different runs may have other inputs, or none."""
        if not rows:
            columns = {"campaign": pl.Int64, "arm": pl.Int64}
            flags = dict.fromkeys(("control", "is_controlled"), pl.Boolean)
            return cls(pl.DataFrame(schema=columns | flags), pl.DataFrame())
        padded = [
            pl.DataFrame([part["place"].alias(_PLACE), *known])
            for part, known in zip(rows, inputs, strict=True)
        ]
        return cls(pl.concat(rows), pl.concat(padded, how="diagonal_relaxed"))

    def without_arms(self, arms: Sequence[int]) -> Self:
        arm = pl.when(pl.col("arm").is_in(arms)).then(OTHER_OFFER).otherwise("arm")
        return replace(self, rows=self.rows.with_columns(arm=arm))


class LastingShare(NamedTuple):
    """The share of an offer's effect that does more than postpone leaving, with its interval."""

    estimate: float = 1.0
    low: float = 1.0
    high: float = 1.0


class Evidence(Protocol):
    """What earlier campaigns have shown."""

    def followed(self, offers: Sequence[OfferTerms]) -> Followed: ...

    def accept_rate(self, offer: OfferTerms) -> AuditedRate | None:
        """What its audits found, with nothing assumed."""

    def lasting_share(self, offer: OfferTerms) -> LastingShare: ...


class MeasuredRate(Record):
    name: str
    """The offer's name."""
    assumed: float
    """[share] The acceptance rate that was assumed."""
    measured: float
    """[share] The one that the audits measured."""
    low: float
    """[share] The lower end of its interval."""
    high: float
    """[share] The upper end."""
    campaigns: int
    """[campaigns] How many measured it."""
    used: float | None
    """[share] The rate that the plan takes from both, if it allows for the audits."""


@dataclass(frozen=True)
class PlanFacts:
    """What is known of a finished plan, for its response to put into words."""

    money: Money
    horizon: float | None
    expected_churn: str | Diagnostic  # a sentence on how many the risk model expects to leave
    value_assumptions: list[str]
    offers_sent: Mapping[str, float]  # each with its acceptance rate among those who get it
    offers_that_pay: Collection[str]  # among those, as is expected
    break_even_accept_rate: float | None
    profit: float
    spend: float


@dataclass(frozen=True)
class Explanation:
    """What a plan's figures rest on. A paragraph that advises an option is a Diagnostic."""

    period: list[str | Diagnostic]  # the verdict's sentences on the time that the forecast covers
    cautions: list[str | Diagnostic]
    doubt: str  # of the response, to follow "The interval allows for"
    key_assumption: KeyAssumption
    assumptions: list[str]
    instead_of_audit: str | None = None  # how to measure the campaign, if an audit cannot
    learnt: Sequence[str] = ()  # what earlier campaigns have shown of each offer


class OfferEffects(Protocol):
    """What each offer is expected to do for each of today's customers."""

    @property
    def risk(self) -> RiskForecast:
        """Their risk if left alone: the risk model's, unless an experiment measured it."""

    @property
    def offers(self) -> list[Offer]: ...

    @property
    def offer_terms(self) -> list[OfferTerms]: ...

    @property
    def believed_rates(self) -> list[BelievedRate]:
        """Each offer's acceptance rate, if the response consists of such rates."""

    @property
    def measured_rates(self) -> list[MeasuredRate]:
        """What audits found of the offers, whether or not it is used."""

    def payoffs(self, default: Payoffs, frame: pl.DataFrame, rows: Any) -> list[Payoffs]:
        """Each offer's payoffs for a frame that holds these rows of the customers."""

    def hoped_payoffs(self, payoffs: list[Payoffs], rows: Any) -> list[Payoffs] | None:
        """The payoffs to choose a list by, if trying an offer would teach the next plan."""

    def profit_shift(
        self, listed: pl.DataFrame, rows: Indices, payoffs: list[Payoffs], given: Bools
    ) -> tuple[float, float]:
        """How a list's expected profit changes at the two ends of the response's 95% interval.

        ``listed`` holds these rows of the customers, and ``given`` is offer by listed customer.
        """

    def warn_of_harm(self, harmed: Sequence[int]) -> None:
        """``harmed`` counts, for each offer, the customers whom it would drive away."""

    def warn_of_small_holdout(self) -> None:
        """Warn that the control group cannot show the fall in churn, if that is the aim."""

    def warn_of_extrapolation(self, listed: pl.DataFrame, rows: Indices, given: Bools) -> None:
        """Warn where a list leans on customers of whom nothing is known.

        ``listed`` holds these rows of the customers, and ``given`` is offer by listed customer.
        """

    def break_even_accept_rate(
        self, risk: Floats, payoffs: list[Payoffs], given: Bools
    ) -> float | None:
        """The one rate for all offers at which a list earns nothing, if the rate is in question."""

    def realised_gains(self, payoffs: list[Payoffs], left: Bools) -> Floats | None:
        """Offer by customer: what a contact would have earned, if who left tells that."""

    def explain(self, facts: PlanFacts) -> Explanation: ...


class OfferResponse(Protocol):
    @property
    def features(self) -> list[str]:
        """The customers' columns that it reads."""

    @property
    def levels(self) -> set[str]:
        """Those of them that are text, even where they look like numbers."""

    def complete_horizon(self, asked: Horizon, default: float | None, run: Valuation) -> Horizon:
        """The horizon of a run with no window. ``default`` is the months where none are asked."""

    def remembered_outcome(self, economics: Economics) -> RememberedOutcome:
        """What the lists of a run with these economics are judged on."""

    def check_score(self) -> None:
        """Refuse churn probabilities from a column, if they would not be used."""

    def horizon(self, months: float | None, window: float | None, run: Valuation) -> float | None:
        """The months to forecast, given those that the user asks for and the run's own."""

    def choose_offers(self, request: OfferRequest) -> ChosenOffers: ...

    def guesses(self, offers: list[Offer], terms: DefaultTerms) -> list[str]:
        """What a profit assumes of the offers, where nothing has measured it."""

    def updated(self, evidence: Evidence, use_measured_rates: bool) -> "OfferResponse":
        """The response once earlier campaigns are allowed for."""

    def predict(
        self, rows: PartitionedFrame, risk: RiskForecast, offers: list[Offer], terms: DefaultTerms
    ) -> OfferEffects: ...
