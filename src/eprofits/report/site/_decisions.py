"""Whether to keep each offer, to stop it or to go on testing it."""

from dataclasses import dataclass
from enum import Enum

from eprofits.campaign._list_summary import OfferForecast
from eprofits.experiment._campaign_effect import CampaignEffect
from eprofits.report.site._programme import ListedOffer, Programme, settled_profit
from eprofits.response._belief import PRIOR_SPREAD, BelievedRate, RateSource, Z

# An interval of half the prior's width still leaves open what an offer does.
_OPEN_WIDTH = Z * PRIOR_SPREAD


class Decision(Enum):
    KEEP = "Keep"
    TEST = "Go on testing"
    STOP = "Stop"
    ENDED = "No longer offered"


@dataclass(frozen=True, kw_only=True)
class OfferStanding:
    """All that is known of one offer. Each part is None where nothing tells it."""

    name: str
    listed: ListedOffer | None  # in the current plan
    forecast: OfferForecast | None
    belief: BelievedRate | None
    measured: CampaignEffect | None
    could_be_given: bool  # rather than kept from everyone by the limits or the cooldown

    @property
    def contacted(self) -> int:
        return 0 if self.listed is None else self.listed.contacted

    @property
    def is_learnt(self) -> bool:
        return self.belief is not None and self.belief.source == RateSource.AUDITS

    @property
    def decision(self) -> Decision:
        return self._decide()[0]

    @property
    def reason(self) -> str:
        return self._decide()[1]

    def _decide(self) -> tuple[Decision, str]:
        if self.listed is None:
            return Decision.ENDED, "It is not among the offers of the current campaign."
        profit = settled_profit(self.measured)
        has_paid = profit is not None and profit.sign > 0
        has_lost = profit is not None and profit.sign < 0
        should_pay = self.listed.expected_profit > 0

        if self.is_learnt and self.forecast is not None and self.forecast.low > 0:
            return Decision.KEEP, "It very probably pays for the customers who get it now."
        if has_paid and (should_pay or not self.could_be_given):
            return Decision.KEEP, "It has earned more than chance would explain."
        # Only a plan that learns can have found the customers for whom a losing offer does pay.
        if self._harms and not should_pay:
            return Decision.STOP, "It drives customers away."
        if has_lost and not (self.is_learnt and should_pay):
            return Decision.STOP, "It has lost more than chance would explain."
        if not self.contacted and self.could_be_given and self._is_known:
            return Decision.STOP, "It does not pay, or another offer pays better."
        if has_lost:
            return Decision.TEST, "It has lost money, but may pay for those who get it now."
        if not self.is_learnt and profit is None:
            return Decision.TEST, "Nothing has been measured of it yet."
        if should_pay:
            return Decision.TEST, "It is expected to pay, but that is not sure yet."
        if self.contacted:
            return Decision.TEST, "It is not expected to pay, and is given only to find out."
        return Decision.TEST, "Too little is known to rule it out."

    @property
    def _learnt_interval(self) -> tuple[float, float] | None:
        belief = self.belief
        if not self.is_learnt or belief is None or belief.low is None or belief.high is None:
            return None
        return belief.low, belief.high

    @property
    def _harms(self) -> bool:
        return self._learnt_interval is not None and self._learnt_interval[1] < 0

    @property
    def _is_known(self) -> bool:
        if self._learnt_interval is None:
            return False
        low, high = self._learnt_interval
        return high - low < _OPEN_WIDTH


def offer_standings(programme: Programme) -> list[OfferStanding]:
    """Those of the current plan's offers, and then of any that only earlier campaigns gave."""
    plan = programme.plan
    if plan is None:
        return []
    listed = {offer.name: offer for offer in plan.offers}
    forecasts = {forecast.name: forecast for forecast in plan.offer_forecasts}
    beliefs = {belief.name: belief for belief in plan.accept_rates}
    audited = [] if programme.audit is None else programme.audit.record.together.offers
    measured = {offer.name: offer.values for offer in audited}
    is_held_back = bool(plan.worth_contacting or plan.barred_worth_contacting)
    return [
        OfferStanding(
            name=name,
            listed=listed.get(name),
            forecast=forecasts.get(name),
            belief=beliefs.get(name),
            measured=measured.get(name),
            could_be_given=bool(plan.contacted) or not is_held_back,
        )
        for name in dict.fromkeys([*listed, *measured])
    ]
