"""Offers that each keep one share of the customers who would have left."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import counted
from eprofits.diagnostics import Diagnostic
from eprofits.economics._audience import for_audiences
from eprofits.economics._offer import Offer, OfferTerms, full_terms, offer_payoffs
from eprofits.economics._unit_economics import DefaultTerms
from eprofits.metrics._payoffs import Payoffs
from eprofits.response._acceptance import WHAT_ACCEPTANCE_MEANS, Acceptance, long_horizon
from eprofits.response._belief import BelievedRate, RateBelief
from eprofits.response._offer_response import (
    Explanation,
    MeasuredRate,
    PlanFacts,
)
from eprofits.risk._risk_model import RiskForecast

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
        return for_audiences(self.offers, by_offer, frame)

    def hoped_payoffs(self, payoffs: list[Payoffs], rows: Any) -> list[Payoffs] | None:
        return None

    def profit_shift(
        self, listed: pl.DataFrame, rows: Indices, payoffs: list[Payoffs], given: Bools
    ) -> tuple[float, float]:
        risk = self.risk.probability[rows]
        at_low = []
        at_high = []
        for offer, belief in zip(payoffs, self.beliefs.values(), strict=True):
            low, high = belief.interval(offer.rates["accept_rate"])
            gain = offer.expected_gain(risk)
            at_low.append(offer.at(accept_rate=low).expected_gain(risk) - gain)
            at_high.append(offer.at(accept_rate=high).expected_gain(risk) - gain)
        return float(np.array(at_low)[given].sum()), float(np.array(at_high)[given].sum())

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
