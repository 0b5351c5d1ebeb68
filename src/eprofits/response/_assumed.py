"""A response in which each offer keeps one share of the customers who would have left.

The share is a belief: the prior or the user's guess, which audits may have moved since.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import counted, listing
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._economics import Economics
from eprofits.economics._horizon import Horizon
from eprofits.economics._limits import Limits
from eprofits.economics._offer import Offer, OfferTerms, full_terms, offer_payoffs
from eprofits.economics._unit_economics import DefaultTerms
from eprofits.economics._valuation import Valuation
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.metrics._payoffs import Payoffs
from eprofits.response._acceptance import WHAT_ACCEPTANCE_MEANS, Acceptance, long_horizon
from eprofits.response._belief import BelievedRate, RateBelief
from eprofits.response._offer_response import (
    Audits,
    ChosenOffers,
    Explanation,
    MeasuredRate,
    OfferRequest,
    PlanFacts,
    RememberedOutcome,
)
from eprofits.risk._risk_model import RiskForecast
from eprofits.settings._economics import Unstated

SMALL_HOLDOUT = Diagnostic(
    "small-control-group",
    "The control group is too small to detect the fall in churn that the plan expects, so an audit "
    "will probably not be able to tell whether the campaign worked.",
    hint="Raise `control=` to hold back a larger share.",
)


@dataclass(frozen=True)
class AcceptanceEffects:
    """Offers whose effect is their acceptance rate times the customer's risk."""

    risk: RiskForecast
    offers: list[Offer]
    terms: DefaultTerms
    beliefs: dict[str, RateBelief]  # by offer, in their order
    measured_rates: list[MeasuredRate] = field(default_factory=list)

    @property
    def offer_terms(self) -> list[OfferTerms]:
        return [
            full_terms(offer, self.terms, self.beliefs[offer.name].mean) for offer in self.offers
        ]

    @property
    def believed_rates(self) -> list[BelievedRate]:
        return [belief.record(name) for name, belief in self.beliefs.items()]

    def payoffs(self, default: Payoffs, frame: pl.DataFrame, rows: Any) -> list[Payoffs]:
        by_offer = []
        for offer in self.offers:
            mean = self.beliefs[offer.name].mean
            if isinstance(mean, str):
                by_offer.append(offer_payoffs(offer, default, frame))
            else:
                believed = default._replace(rates=default.rates | {"accept_rate": mean})
                by_offer.append(offer_payoffs(replace(offer, accept_rate=None), believed, frame))
        return by_offer

    def gain_shifts(
        self, listed: pl.DataFrame, rows: Indices, payoffs: list[Payoffs]
    ) -> tuple[Floats, Floats]:
        risk = self.risk.probability[rows]
        at_low = []
        at_high = []
        for offer, belief in zip(payoffs, self.beliefs.values(), strict=True):
            low, high = belief.interval(offer.rates["accept_rate"])
            gain = offer.expected_gain(risk)
            at_low.append(offer.at(accept_rate=low).expected_gain(risk) - gain)
            at_high.append(offer.at(accept_rate=high).expected_gain(risk) - gain)
        return np.array(at_low), np.array(at_high)

    def warn_of_harm(self, harmed: Sequence[int]) -> None:
        for offer, count in zip(self.offers, harmed, strict=True):
            if count:
                diagnostics.warn(
                    "negative-accept-rate",
                    f"The acceptance rate of {offer.name!r} is negative for "
                    f"{counted(count, 'customer')}, who will not get it.",
                )

    def warn_of_small_holdout(self) -> None:
        diagnostics.emit(SMALL_HOLDOUT)

    def warn_of_extrapolation(self, listed: pl.DataFrame, rows: Indices, given: Bools) -> None:
        """One rate is taken to hold for every kind of customer."""

    def break_even_accept_rate(
        self, risk: Floats, payoffs: list[Payoffs], given: Bools
    ) -> float | None:
        def profit(rate: float) -> float:
            gains = [offer.at(accept_rate=rate).expected_gain(risk) for offer in payoffs]
            return float(np.array(gains)[given].sum())

        if_nobody_accepts = profit(0.0)
        if_all_accept = profit(1.0)
        if if_all_accept <= if_nobody_accepts:
            return None
        return if_nobody_accepts / (if_nobody_accepts - if_all_accept)

    def realised_gains(self, payoffs: list[Payoffs], left: Bools) -> Floats:
        return np.array([offer.gain(left) for offer in payoffs])

    def explain(self, facts: PlanFacts) -> Explanation:
        acceptance = self._acceptance(facts)
        return Explanation(
            period=[facts.expected_churn, *long_horizon(facts.horizon)],
            cautions=[acceptance.caution],
            doubt=acceptance.doubt,
            key_assumption=acceptance.key_assumption,
            assumptions=[
                f"Churn probabilities come from {self.risk.source}.",
                *facts.value_assumptions,
                WHAT_ACCEPTANCE_MEANS,
            ],
        )

    def _acceptance(self, facts: PlanFacts) -> Acceptance:
        """Of the offers that anyone gets."""
        sent = {name: belief for name, belief in self.beliefs.items() if name in facts.offers_sent}
        return Acceptance(sent or self.beliefs, facts.break_even_accept_rate)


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

    def updated(self, audits: Audits, use_measured_rates: bool) -> "PooledResponse":
        return PooledResponse(self.judged_under, audits=audits, applied=use_measured_rates)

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
class PooledResponse(AssumedResponse):
    """The rates that were believed, beside those that a ledger's audits measured together."""

    audits: Audits
    applied: bool  # whether the audits move the beliefs

    def predict(
        self, rows: PartitionedFrame, risk: RiskForecast, offers: list[Offer], terms: DefaultTerms
    ) -> AcceptanceEffects:
        beliefs = {}
        rates = []
        for offer in offers:
            name = offer.name
            assumed = RateBelief.before_audits(offer, terms)
            audited = None
            if not isinstance(assumed.mean, str):  # a rate for each customer cannot be measured
                audited = self.audits.accept_rate(full_terms(offer, terms, assumed.mean))
            beliefs[name] = assumed.updated(audited) if audited and self.applied else assumed
            if audited is not None:
                rate = MeasuredRate(
                    name=name,
                    assumed=float(assumed.mean),
                    measured=audited.estimate,
                    low=audited.low,
                    high=audited.high,
                    campaigns=audited.campaigns,
                    used=float(beliefs[name].mean) if self.applied else None,
                )
                rates.append(rate)
        unmeasured = sorted(beliefs.keys() - {rate.name for rate in rates})
        if self.applied and unmeasured:
            warn_of_unmeasured_rates(unmeasured)
        return AcceptanceEffects(risk, offers, terms, beliefs, measured_rates=rates)


def warn_of_unmeasured_rates(offers: Sequence[str]) -> None:
    diagnostics.warn(
        "rate-not-measured",
        f"`measured_rates=` changes nothing for {listing(offers)}. It moves a single assumed "
        "rate, once an audit has measured an offer of the same name that gave the customer the "
        "same.",
    )
