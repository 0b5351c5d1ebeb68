"""What a customer is worth and what an offer costs, in plain sentences."""

from dataclasses import replace

from eprofits._money import Money
from eprofits._phrases import joined, setting
from eprofits._text import months_text
from eprofits.economics._offer import Offer
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.economics._value_model import ValueModel
from eprofits.report._brief import ASSUMED, PERIOD, Answer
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


def period(value: ValueModel, horizon: float | None, more: str = "") -> Answer:
    short = value.period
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


def long_horizon(months: float | None) -> list[str]:
    if months is None or months <= _LONG_MONTHS:
        return []
    return [
        f"The forecast assumes that a customer who accepts one offer stays for the whole "
        f"{months_text(months)}, which is generous for so long a time."
    ]


def offers(given: list[Offer], pricing: UnitEconomics, money: Money) -> list[str]:
    """Each offer with all of its terms, so that no unused setting is listed."""
    rate = pricing.terms.accept_rate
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
