"""The response of a run that has learnt none: what is assumed, and what a ledger makes of that."""

from dataclasses import dataclass, field, replace

from eprofits import diagnostics
from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics
from eprofits.economics._horizon import Horizon
from eprofits.economics._limits import Limits
from eprofits.economics._offer import Offer
from eprofits.economics._unit_economics import DefaultTerms
from eprofits.economics._valuation import Valuation
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.response._acceptance import Acceptance
from eprofits.response._acceptance_effects import AcceptanceEffects
from eprofits.response._belief import RateBelief
from eprofits.response._learnt import learn_effects
from eprofits.response._offer_response import (
    ChosenOffers,
    Evidence,
    MeasuredRate,
    OfferRequest,
    RememberedOutcome,
)
from eprofits.risk._risk_model import RiskForecast
from eprofits.settings._economics import Unstated


@dataclass(frozen=True)
class AssumedResponse:
    """The acceptance rates are as the user states them, or else the prior."""

    judged_under: Limits = field(default_factory=Limits)  # when the run ranked its models

    @property
    def features(self) -> list[str]:
        return []

    @property
    def levels(self) -> set[str]:
        return set()

    def complete_horizon(self, asked: Horizon, default: float | None, run: Valuation) -> Horizon:
        horizon = replace(asked, months=asked.months or asked.window or default)
        if horizon.needs_curve and run.learnt is None:
            raise InputError(
                "The run's label does not say over what period its customers left, and the run has "
                "no tenure column to work that out from. So nothing shows how many will leave "
                "during a campaign.",
                code="horizon-needs-tenure",
                hint=(
                    "If the label says who left within a known time, such as 12 months, pass "
                    "`window=` with that number of months.",
                    "If it says who has ever left, make the run again with a tenure column or "
                    "with start and end dates.",
                ),
            )
        return horizon

    def remembered_outcome(self, economics: Economics) -> RememberedOutcome:
        return RememberedOutcome()

    def check_score(self) -> None:
        """The risk may come from anywhere."""

    def horizon(self, months: float | None, window: float | None, run: Valuation) -> float | None:
        return months

    def choose_offers(self, request: OfferRequest) -> ChosenOffers:
        """Take the run's offers and its budget, unless others are given."""
        judged = self.judged_under
        offers = request.offers or judged.offers
        budget = request.budget
        budget_on = request.budget_on
        notes = []
        if judged.named and not request.offers:
            self._warn_of_unused_overrides(request)
            names = listing([offer.name for offer in offers])
            notes.append(f"No offer was named, so the plan takes those of its run: {names}.")
        if budget is None and judged.budget is not None:
            budget = judged.budget
            budget_on = budget_on or judged.budget_on
            notes.append("No budget was given, so the plan keeps to that of its run.")
        return ChosenOffers(offers, budget=budget, budget_on=budget_on, notes=notes)

    def guesses(self, offers: list[Offer], terms: DefaultTerms) -> list[str]:
        return [Acceptance(_beliefs(offers, terms)).statement]

    def updated(self, evidence: Evidence, use_measured_rates: bool) -> "LearntResponse":
        return LearntResponse(self.judged_under, evidence=evidence, applied=use_measured_rates)

    def predict(
        self, rows: PartitionedFrame, risk: RiskForecast, offers: list[Offer], terms: DefaultTerms
    ) -> AcceptanceEffects:
        return AcceptanceEffects(risk, offers, terms, _beliefs(offers, terms))

    def _warn_of_unused_overrides(self, request: OfferRequest) -> None:
        for setting, override in request.overrides.items():
            if not isinstance(override, Unstated) and not self.judged_under.uses_default(setting):
                diagnostics.warn(
                    "unused-option",
                    f"`{setting}=` has no effect, because each of the run's offers has its own "
                    "terms.",
                )


def _beliefs(offers: list[Offer], terms: DefaultTerms) -> dict[str, RateBelief]:
    return {offer.name: RateBelief.before_audits(offer, terms) for offer in offers}


@dataclass(frozen=True, kw_only=True)
class LearntResponse(AssumedResponse):
    """The rates that were believed, in the light of a ledger's campaigns."""

    evidence: Evidence
    applied: bool  # whether those move the beliefs, or are only reported

    def predict(
        self, rows: PartitionedFrame, risk: RiskForecast, offers: list[Offer], terms: DefaultTerms
    ) -> AcceptanceEffects:
        assumed = super().predict(rows, risk, offers, terms)
        effects = learn_effects(assumed, rows, self.evidence) if self.applied else assumed
        measured = []
        for offer in assumed.offer_terms:
            if isinstance(offer.accept_rate, str):  # a rate for each customer cannot be measured
                continue
            audited = self.evidence.accept_rate(offer)
            if audited is not None:
                rate = MeasuredRate(
                    name=offer.name,
                    assumed=float(assumed.beliefs[offer.name].mean),
                    measured=audited.estimate,
                    low=audited.low,
                    high=audited.high,
                    campaigns=audited.campaigns,
                    used=float(effects.beliefs[offer.name].mean) if self.applied else None,
                )
                measured.append(rate)
        return replace(effects, measured_rates=measured)
