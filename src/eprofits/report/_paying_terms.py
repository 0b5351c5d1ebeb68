"""What a plan says where no contact pays: the terms under which some would."""

from eprofits._money import Money
from eprofits._text import percent
from eprofits.campaign._paying_terms import PayingTerms
from eprofits.campaign._plan import PlanSummary
from eprofits.diagnostics import Diagnostic
from eprofits.economics._offer import DEFAULT_OFFER, OfferTerms, describe_costs, offer_title
from eprofits.report._brief import Paragraph


def what_would_pay(summary: PlanSummary, money: Money) -> list[Paragraph]:
    changes = [change_needed(terms, money) for terms in summary.paying_terms]
    paragraphs: list[Paragraph] = list(dict.fromkeys(changes))
    if paragraphs and summary.offer_terms[0].name == DEFAULT_OFFER.name:
        advice = Diagnostic(
            "no-offer-named",
            "No offer was named, and yours may cost far less than this one. An offer is paid to "
            "every contacted customer who would have stayed anyway, so a small voucher or a call "
            "often pays where a share of lifetime value does not.",
            hint="Describe yours with `offers=`, such as one with cost=10 and contact_cost=1.",
        )
        paragraphs.append(advice)
    return paragraphs


def change_needed(terms: PayingTerms, money: Money) -> str:
    changes = []
    if terms.accept_rate is not None:
        changes.append(f"keep {terms.accept_rate:.0%} of the customers who would have left")
    if terms.cheaper_terms is not None:
        changes.append(f"cost no more than {_costs_to_lower(terms.cheaper_terms, money)}")
    elif terms.cost_share is not None:
        changes.append(f"cost no more than {percent(terms.cost_share)} of what it does")
    contacts = "the first contact" if terms.contacts == 1 else f"{terms.contacts:,} contacts"
    offer = offer_title(terms.name)
    if not changes:
        return f"At no price would the {offer} pay, as no effect is expected of it."
    return f"For {contacts} to pay, the {offer} would have to {', or else '.join(changes)}."


def _costs_to_lower(terms: OfferTerms, money: Money) -> str:
    """Without a cost that the offer does not have, which would be "no more than nothing"."""
    costs = describe_costs(terms, money)
    costs = costs.removeprefix("nothing if it is taken, and ")
    return costs.removesuffix(", and nothing for each contact")
