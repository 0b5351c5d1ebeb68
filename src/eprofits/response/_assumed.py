"""A response in which each offer keeps one share of the customers who would have left.

The share is the user's guess or, where audits have measured it, may be their pooled estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import counted, listing
from eprofits.economics._limits import Limits
from eprofits.economics._offer import DEFAULT_OFFER, Offer, offer_payoffs
from eprofits.economics._unit_economics import DefaultTerms
from eprofits.economics._valuation import Valuation
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.metrics._payoffs import Payoffs
from eprofits.response._acceptance import Acceptance, accept_rate_of, describe_offers, long_horizon
from eprofits.response._offer_response import (
    Audits,
    ChosenOffers,
    Explanation,
    MeasuredRate,
    OfferRequest,
    PlanFacts,
)
from eprofits.risk._risk_model import RiskForecast


@dataclass(frozen=True)
class AcceptanceEffects:
    """Offers whose effect is their acceptance rate times the customer's risk."""

    risk: RiskForecast
    offers: list[Offer]
    terms: DefaultTerms
    measured_rates: list[MeasuredRate] = field(default_factory=list)

    @property
    def outcome(self) -> None:
        return None

    def payoffs(self, default: Payoffs, frame: pl.DataFrame, rows: Any) -> list[Payoffs]:
        return [offer_payoffs(offer, default, frame) for offer in self.offers]

    def warn_of_harm(self, harmed: Sequence[int]) -> None:
        for offer, count in zip(self.offers, harmed, strict=True):
            if count:
                diagnostics.warn(
                    "negative-accept-rate",
                    f"The acceptance rate of {offer.name!r} is negative for "
                    f"{counted(count, 'customer')}, who will not get it.",
                )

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
            key_assumption=acceptance.key_assumption,
            assumptions=[
                f"Churn probabilities come from {self.risk.source}.",
                *facts.value_assumptions,
                *describe_offers(self.offers, self.terms, facts.money),
            ],
        )

    def _acceptance(self, facts: PlanFacts) -> Acceptance:
        """Of the offers that anyone gets."""
        measured = [rate.name for rate in self.measured_rates if rate.is_used_by(self.offers)]
        sent = [offer for offer in self.offers if offer.name in facts.offers_sent]
        return Acceptance.of_offers(
            sent or self.offers,
            self.terms,
            break_even=facts.break_even_accept_rate,
            measured=measured,
        )


@dataclass(frozen=True)
class AssumedResponse:
    """The acceptance rates are as the user states them."""

    judged_under: Limits = field(default_factory=Limits)  # when the run ranked its models

    @property
    def features(self) -> list[str]:
        return []

    @property
    def levels(self) -> set[str]:
        return set()

    @property
    def outcome(self) -> None:
        return None

    @property
    def has_own_period(self) -> bool:
        return False

    def check_score(self) -> None:
        """The risk may come from anywhere."""

    def horizon(self, months: float | None, window: float | None, run: Valuation) -> float | None:
        return months

    def choose_offers(self, request: OfferRequest) -> ChosenOffers:
        """Take the run's offers, unless others are given.

        Its budget is not carried over, since what is spent should be decided for each campaign.
        """
        self._warn_of_other_budget(request)
        if request.offers or not self.judged_under.named:
            return ChosenOffers(request.offers or [DEFAULT_OFFER], notes=[])
        for setting in request.overrides:
            if not self.judged_under.uses_default(setting):
                diagnostics.warn(
                    "unused-option",
                    f"`{setting}=` has no effect, because each of the run's offers has its own "
                    "terms.",
                )
        offers = self.judged_under.named
        names = listing([offer.name for offer in offers])
        note = f"No offer was named, so the plan takes those of its run: {names}."
        return ChosenOffers(offers, notes=[note])

    def guesses(self, offers: list[Offer], terms: DefaultTerms) -> list[str]:
        return [Acceptance.of_offers(offers, terms, break_even=None).statement]

    def updated(self, audits: Audits, use_measured_rates: bool) -> "PooledResponse":
        return PooledResponse(self.judged_under, audits=audits, applied=use_measured_rates)

    def predict(
        self, rows: PartitionedFrame, risk: RiskForecast, offers: list[Offer], terms: DefaultTerms
    ) -> AcceptanceEffects:
        return AcceptanceEffects(risk, offers, terms)

    def _warn_of_other_budget(self, request: OfferRequest) -> None:
        judged = self.judged_under
        if judged.budget is None:
            return
        if request.budget is None:
            diagnostics.warn(
                "budget-differs-from-run",
                f"The run ranked its models under a budget of {request.money.exact(judged.budget)}"
                ", but this plan has no budget, so it may spend far more.",
                hint="Pass `budget=` to keep to one.",
            )
        elif request.budget_on != judged.budget_on:
            diagnostics.warn(
                "budget-differs-from-run",
                f"The run's budget capped the {judged.budget_on} spend, but this plan's caps the "
                f"{request.budget_on} spend.",
                hint=f"Set `budget_on=` to {judged.budget_on} to match it.",
            )


@dataclass(frozen=True, kw_only=True)
class PooledResponse(AssumedResponse):
    """The stated rates, beside those that a ledger's audits measured together."""

    audits: Audits
    applied: bool  # whether the measured rates replace the stated ones

    def predict(
        self, rows: PartitionedFrame, risk: RiskForecast, offers: list[Offer], terms: DefaultTerms
    ) -> AcceptanceEffects:
        rates = self._measure(offers, terms)
        if self.applied:
            offers = _with_measured_rates(offers, rates)
        return AcceptanceEffects(risk, offers, terms, measured_rates=rates)

    def _measure(self, offers: list[Offer], terms: DefaultTerms) -> list[MeasuredRate]:
        """Only an offer with one rate for everyone has a rate to measure."""
        rates = []
        for offer in offers:
            assumed = accept_rate_of(offer, terms)
            if isinstance(assumed, str):
                continue
            audited = self.audits.accept_rate(offer.name)
            if audited is not None:
                rate = MeasuredRate(
                    name=offer.name,
                    assumed=assumed,
                    measured=audited.estimate,
                    low=audited.low,
                    high=audited.high,
                    campaigns=audited.campaigns,
                )
                rates.append(rate)
        return rates


def _with_measured_rates(offers: list[Offer], rates: list[MeasuredRate]) -> list[Offer]:
    measured = {rate.name: rate.usable for rate in rates}
    guessed = [offer.name for offer in offers if offer.name not in measured]
    if guessed:
        warn_of_unmeasured_rates(guessed)
    return [
        replace(offer, accept_rate=measured.get(offer.name, offer.accept_rate)) for offer in offers
    ]


def warn_of_unmeasured_rates(offers: Sequence[str]) -> None:
    diagnostics.warn(
        "rate-not-measured",
        f"`measured_rates=` changes nothing for {listing(offers)}. It replaces a single guessed "
        "rate, once an audit has measured an offer of the same name.",
    )
