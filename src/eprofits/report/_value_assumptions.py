"""What a customer is worth and what an offer costs, in plain sentences."""

from dataclasses import replace

from eprofits._money import Money
from eprofits._text import months_text
from eprofits.economics._offer import Offer
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.economics._value import Valuation
from eprofits.report._brief import ASSUMED, PERIOD, Answer
from eprofits.report._words import joined, percent, setting
from eprofits.settings._economics import USUAL_MONTHS

_LONG_MONTHS = 3  # beyond which one offer is unlikely to be enough
NOT_CASH = (
    "Profit means the lifetime value of the customers who are kept, less the cost of contacts and "
    "offers. That value comes in over many months, while the cost is due at once, so it is not "
    "cash received and not a profit per month or year."
)
AS_LISTED = Answer(
    PERIOD,
    "The months ahead",
    f"The profit counts the lifetime values on the list, which cover {USUAL_MONTHS} months unless "
    "the plan was told otherwise.",
)


def period(value: Valuation, horizon: float | None, more: str = "") -> Answer:
    short = f"The next {months_text(value.term)}" if value.term else "Customers' whole lifetimes"
    short = short if value.clv is None else "That of your lifetime values"
    whom = "Your file does not say over what period its customers left."
    if horizon:
        whom = f"One campaign aims at those who would leave within {months_text(horizon)}."
    return Answer(
        PERIOD, short, f"{more or 'The margin of kept customers comes in over that time.'} {whom}"
    )


def worth_needed(profit: float, spend: float) -> Answer:
    """Once the response has been measured, what is left to assume is its worth."""
    note = "The margin and the lifetime behind it are assumptions."
    if profit > 0 and spend > 0:
        note = (
            f"The campaign still pays if they are worth {spend / (spend + profit):.0%} of what was "
            "assumed, at the same cost."
        )
    return Answer(ASSUMED, "What the customers are worth", note)


def valued_by(value: Valuation) -> list[str]:
    """Name the valuation, for a verdict."""
    if value.clv is not None:
        return []
    if value.term is None:
        return [
            "These figures count a kept customer's margin with no end date, allowing for their "
            "chance of leaving later. That is called the perpetuity, and it is too generous to "
            "budget on."
        ]
    what = "that would be lost if they left" if value.period else "that is expected from them"
    return [
        f"A customer's lifetime value is the margin {what}, over the next "
        f"{months_text(value.term)}."
    ]


def long_horizon(months: float | None) -> list[str]:
    if months is None or months <= _LONG_MONTHS:
        return []
    return [
        f"The forecast assumes that a customer who accepts one offer stays for the whole "
        f"{months_text(months)}, which is generous for so long a time."
    ]


def valuation(value: Valuation, share_at_cap: float | None) -> list[str]:
    if value.clv is not None:
        return []
    whose = {"trr": "at the customer's own tenure (TRR)", "arr": "averaged over customers (ARR)"}
    summed = "divided by the monthly chance of leaving"
    if value.term:
        summed = (
            f"added up over {months_text(value.term)}, with each month weighted by the chance of "
            "still being a customer"
        )
    rate, step = value.discount_rate, value.fitted.step
    discounted = f"discounted at {percent(rate)} a year" if rate else "not discounted"
    said = [
        f"Lifetime value is monthly revenue times a margin of {setting(value.margin)}, "
        f"{summed}. It is {discounted}.",
    ]
    if value.period and value.term:
        said.append(
            "Only the value that leaving would lose is counted. That is the value of a customer "
            f"who stays through the next {months_text(value.period.horizon)}, less the value of "
            "one who leaves during them. A customer who is kept is assumed to behave like similar "
            "ones who stayed."
        )
    if value.own:
        return [*said, f"The chance of still being a customer comes from {value.source}."]
    chance = (
        "The chance of still being a customer" if value.period and value.term else "That chance"
    )
    said.append(
        f"{chance} comes from {value.source}, {whose[value.retention_rate]}. On average, "
        f"{value.fitted.average:.2%} of customers stay for "
        f"{'one more month' if step == 1 else f'another {months_text(step)}'}."
    )
    if share_at_cap is not None:
        said.append(
            f"No customer's monthly retention is taken to be above {percent(value.retention_cap)}, "
            f"which means a lifetime of {1 / (1 - value.retention_cap):,.0f} months. This cap "
            f"applies to {share_at_cap:.0%} of these customers."
        )
    if value.fitted.curve._flat_at_the_end():
        said.append(
            "Past the longest tenure in the data, the retention curve is flat, as if nobody left "
            "any more."
        )
    return said


def offers(given: list[Offer], pricing: UnitEconomics, money: Money) -> list[str]:
    """Each offer with all of its terms, so that no unused setting is listed."""
    rate = pricing.response.accept_rate
    filled = (replace(e, accept_rate=rate) if e.accept_rate is None else e for e in given)
    return [
        *(offer_terms(each, pricing, money) for each in filled),
        "The acceptance rate is the share of the contacted customers who would have left, but "
        "take the offer and stay. Contacted customers who would have stayed anyway all take the "
        "offer, which costs money and gains nothing. Only a campaign with a control group "
        "measures what an offer really does.",
    ]


def offer_terms(offer: Offer, usual: UnitEconomics, money: Money) -> str:
    """Its own terms, and the costs that it leaves to the economics."""
    terms = usual.terms
    rate = terms.offer_rate if offer.offer_rate is None else offer.offer_rate
    said = [f"costs {setting(rate)} of the customer's lifetime value if it is taken"]
    if offer.cost is not None:
        said = [f"costs {setting(offer.cost, money.exact)} if it is taken"]
    if offer.accept_rate is not None:
        said.append(f"has an acceptance rate of {setting(offer.accept_rate)}")
    if offer.capacity is not None:
        said.append(f"goes to at most {offer.capacity:,} customers")
    contact = (
        f"{setting(terms.contact_rate)} of the offer's cost, and at least "
        f"{setting(terms.min_contact_cost, money.exact)}"
    )
    contact = contact if offer.contact_cost is None else setting(offer.contact_cost, money.exact)
    name = "" if offer.name == "default" else f" {offer.name!r}"
    return f"The offer{name} {joined(said)}. Each contact costs {contact}."
