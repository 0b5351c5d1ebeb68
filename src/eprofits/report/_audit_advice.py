"""What an audit advises for each offer: to keep it, to stop it, or to go on testing it."""

from collections.abc import Sequence
from enum import StrEnum

from eprofits._records import Named
from eprofits._text import joined
from eprofits.experiment._campaign_effect import CampaignEffect
from eprofits.experiment._intervals import Estimate
from eprofits.report._words import sentence


class Advice(StrEnum):
    STOP = "stop"
    KEEP = "keep"
    TEST = "go on testing"


def settled_profit(measured: CampaignEffect) -> Estimate | None:
    """None without a control group, or where missing outcomes leave it open."""
    return None if measured.profit_bounds else measured.incremental_profit


def raised_churn(measured: CampaignEffect) -> bool:
    """By more than chance."""
    if settled_profit(measured) is None or measured.effect is None:
        return False
    return measured.effect.sign < 0


def offer_advice(measured: CampaignEffect) -> Advice:
    """It goes by the intervals that the page shows."""
    profit = settled_profit(measured)
    if profit is None:
        return Advice.TEST
    if profit.sign > 0:
        return Advice.KEEP
    if profit.sign < 0 or raised_churn(measured):
        return Advice.STOP
    return Advice.TEST


def advice_by_offer(offers: Sequence[Named[CampaignEffect]]) -> str | None:
    """Such as "Stop 'call', and keep 'voucher'". None where the advice is the same for all."""
    clauses = []
    for advice in Advice:
        names = [repr(offer.name) for offer in offers if offer_advice(offer.values) is advice]
        if names:
            clauses.append(f"{advice} {joined(names)}")
    if len(clauses) < 2:
        return None
    return sentence(f"{', '.join(clauses[:-1])}, and {clauses[-1]}")
