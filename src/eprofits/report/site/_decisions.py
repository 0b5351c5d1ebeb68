"""Where each offer stands: the audit's advice on it, and what the current list does with it."""

from collections.abc import Sequence
from dataclasses import dataclass

from eprofits.campaign._list_summary import OfferForecast
from eprofits.experiment._campaign_effect import CampaignEffect
from eprofits.report._audit_advice import Advice, offer_advice, raised_churn, settled_profit
from eprofits.report.site._programme import ListedOffer, Programme
from eprofits.response._belief import BelievedRate, RateSource


@dataclass(frozen=True, kw_only=True)
class OfferStanding:
    """All that is known of one offer. Each part is None where nothing tells it."""

    name: str
    listed: ListedOffer | None  # in the current plan
    forecast: OfferForecast | None
    belief: BelievedRate | None
    measured: CampaignEffect | None  # in the campaigns that have ended
    could_be_given: bool  # rather than kept from everyone by the limits or the cooldown

    @property
    def contacted(self) -> int:
        return 0 if self.listed is None else self.listed.contacted

    @property
    def is_learnt(self) -> bool:
        return self.belief is not None and self.belief.source == RateSource.AUDITS

    @property
    def advice(self) -> Advice | None:
        """None for an offer that is not in use, so that there is nothing to keep or to test."""
        if self.listed is None:
            return None
        if self._audit_advice is Advice.STOP:
            # Only a plan that learns can have found the customers for whom a losing offer pays.
            return Advice.TEST if self.is_learnt and self._should_pay else Advice.STOP
        if not self.contacted and self.could_be_given:
            return None
        if self.contacted and not self._should_pay:
            return Advice.TEST  # whatever it earned before it wore out
        return self._audit_advice

    @property
    def reason(self) -> str:
        if self.listed is None:
            return "It is no longer among the offers."
        if self.advice is None:
            return self._why_unused
        if self.advice is Advice.KEEP:
            return "It has earned more than chance would explain."
        if self.advice is Advice.TEST:
            return self._why_tested
        assert self.measured is not None
        if raised_churn(self.measured):
            return "It drives customers away."
        return "It has lost more than chance would explain."

    @property
    def _audit_advice(self) -> Advice:
        return Advice.TEST if self.measured is None else offer_advice(self.measured)

    @property
    def _should_pay(self) -> bool:
        return self.listed is not None and self.listed.expected_profit > 0

    @property
    def _is_measured(self) -> bool:
        has_profit = self.measured is not None and settled_profit(self.measured) is not None
        return has_profit or self.is_learnt

    @property
    def _why_unused(self) -> str:
        if self._audit_advice is Advice.KEEP:
            return "It has earned money, but is now the best choice for no customer."
        if self.is_learnt and self.belief is not None and float(self.belief.rate) <= 0:
            return "Nothing shows so far that it keeps anyone."
        if not self._is_measured:
            return "It is not measured yet, and seems the best choice for no customer."
        return "It is not expected to pay, or another offer pays better."

    @property
    def _why_tested(self) -> str:
        if self._audit_advice is Advice.STOP:
            return "It has done badly so far, but should pay for those who get it now."
        if not self._is_measured:
            return "Nothing has been measured of it yet."
        if self.is_learnt and self.forecast is not None and self.forecast.low > 0:
            return "It very probably pays, but the finished campaigns do not prove that yet."
        if self._should_pay:
            return "It is expected to pay, but that is not sure yet."
        if self.contacted:
            return "It is not expected to pay, and is given only to find out."
        return "Too little is known to rule it out."


def offer_standings(programme: Programme) -> list[OfferStanding]:
    """Of the current plan's offers and any that earlier campaigns gave, the most used first."""
    plan = programme.plan
    if plan is None:
        return []
    listed = {offer.name: offer for offer in plan.offers}
    forecasts = {forecast.name: forecast for forecast in plan.offer_forecasts}
    beliefs = {belief.name: belief for belief in plan.accept_rates}
    audited = [] if programme.audit is None else programme.audit.record.together.offers
    measured = {offer.name: offer.values for offer in audited}
    standings = [
        OfferStanding(
            name=name,
            listed=listed.get(name),
            forecast=forecasts.get(name),
            belief=beliefs.get(name),
            measured=measured.get(name),
            could_be_given=not plan.is_held_back,
        )
        for name in dict.fromkeys([*listed, *measured])
    ]
    return sorted(standings, key=lambda offer: -offer.contacted)


def listed_but_to_stop(offers: Sequence[OfferStanding]) -> list[str]:
    """Their quoted names. A plan may still explore an offer that the audit says to stop."""
    return [repr(offer.name) for offer in offers if offer.contacted and offer.advice is Advice.STOP]
