"""One way of trying to keep a customer."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from eprofits import diagnostics
from eprofits._arrays import Values
from eprofits._frames import column
from eprofits._money import Money
from eprofits._records import Record
from eprofits._text import counted, setting
from eprofits._validation import LARGEST, as_amounts, number, whole_number
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._unit_economics import DefaultTerms
from eprofits.metrics._payoffs import Payoffs
from eprofits.settings._economics import BOUNDS, COST_TERMS, Unstated

_RANGES = {
    "cost": (0, LARGEST),
    "offer_rate": BOUNDS["offer_rate"],
    "contact_cost": (0, LARGEST),
    "accept_rate": BOUNDS["accept_rate"],
}


@dataclass(frozen=True)
class Offer:
    """One way of trying to keep a customer, such as a discount or a call, for :func:`plan`.

    Each cost or rate is a number, or the name of a column with a value for each customer. An
    offer that states a cost has no other, unless you set that in the :class:`Economics`. One that
    states none has the costs of the economics, and the same goes for the acceptance rate.

    Parameters
    ----------
    name
        What the contact list calls this offer.
    cost
        What the offer costs when a customer takes it, in the currency of the revenue.
    offer_rate
        The same cost as a share of the customer's lifetime value. Give this or ``cost``, not both.
    contact_cost
        What it costs to make the offer to one customer, whether or not they take it.
    accept_rate
        The share of contacted churners who take the offer and stay, from 0 to 1.
    capacity
        The greatest number of customers who can be given this offer. By default there is no limit.

    Examples
    --------
    >>> from eprofits import Offer
    >>> discount = Offer("discount", offer_rate=0.1, accept_rate=0.3)
    >>> call = Offer("call", cost=0, contact_cost=15, accept_rate=0.2, capacity=500)
    >>> call.capacity
    500
    """

    name: str
    _: KW_ONLY
    cost: float | str | None = None
    offer_rate: float | str | None = None
    contact_cost: float | str | None = None
    accept_rate: float | str | None = None
    capacity: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise InputError(
                f"An offer needs a name, not {self.name!r}.",
                code="unnamed-offer",
                hint="Give it one such as 'discount'.",
            )
        with diagnostics.revising_errors(self._in_this_offer):
            if self.cost is not None and self.offer_rate is not None:
                raise InputError(
                    "Give a fixed cost or an offer_rate, not both. They are two ways to say what "
                    "the offer costs: as an amount, or as a share of the customer's lifetime "
                    "value.",
                    code="conflicting-options",
                )
            for term, (lower, upper) in _RANGES.items():
                stated = getattr(self, term)
                if not isinstance(stated, str | None):
                    number(term, stated, lower, upper)
            if self.capacity is not None:
                whole_number("capacity", self.capacity, lower=0)

    def _in_this_offer(self, error: Diagnostic) -> Diagnostic:
        # An offer's terms are no flags, so they lose the marks of an argument.
        message = error.message.replace("=`", "").replace("`", "")
        return replace(error, message=f"Offer {self.name!r}: {message}")


class OfferOnDefaultCosts(Offer):
    """It has the economics' value for each cost that it leaves unset, stated there or not.

    Such are the offers that earlier releases stored, and those that are worked back from a list.
    """


class OfferTerms(Record):
    """All the terms of an offer, with none left to the economics."""

    name: str
    cost: float | str | None  # one of this and the next is None
    offer_rate: float | str | None
    contact_cost: float | str  # the least, if there is a contact rate
    contact_rate: float | str
    accept_rate: float | str | None  # None if an experiment measured each customer's
    capacity: int | None


def spares_unstated_costs(offer: Offer) -> bool:
    """Whether it states one cost and leaves out another, which is then not the paper's."""
    if isinstance(offer, OfferOnDefaultCosts):
        return False
    states_price = offer.cost is not None or offer.offer_rate is not None
    states_contact_cost = offer.contact_cost is not None
    return states_price != states_contact_cost


def _costs_in_force(offer: Offer, default: Mapping[str, Any]) -> dict[str, Any]:
    """The economics' costs, as far as they apply to this offer."""
    costs = {term: default[term] for term in COST_TERMS}
    if spares_unstated_costs(offer):
        return {term: 0.0 if isinstance(cost, Unstated) else cost for term, cost in costs.items()}
    return costs


def full_terms(offer: Offer, default: DefaultTerms, accept_rate: float | str | None) -> OfferTerms:
    costs = _costs_in_force(offer, vars(default))
    offer_rate = costs["offer_rate"] if offer.offer_rate is None else offer.offer_rate
    if offer.contact_cost is not None:
        costs |= {"min_contact_cost": offer.contact_cost, "contact_rate": 0.0}
    return OfferTerms(
        name=offer.name,
        cost=offer.cost,
        offer_rate=offer_rate if offer.cost is None else None,
        contact_cost=costs["min_contact_cost"],
        contact_rate=costs["contact_rate"],
        accept_rate=accept_rate,
        capacity=offer.capacity,
    )


def given_offers(given: Any) -> list[Offer]:
    """Check what the user passed as ``offers=``."""
    offers: list[Any] = [given] if isinstance(given, Offer | str) else list(given or ())
    if not all(isinstance(offer, Offer) for offer in offers):
        raise InputError(
            "`offers=` takes Offer objects, such as Offer('voucher', cost=20).", code="not-an-offer"
        )
    if len({offer.name for offer in offers}) < len(offers):
        raise InputError(
            "Two offers have the same name.", code="duplicate-offers", hint="Give each its own."
        )
    return offers


def override_terms(offer: Offer, changes: Offer) -> Offer:
    """Return the offer with the terms that ``changes`` sets."""
    terms = {term: stated for term, stated in vars(changes).items() if stated is not None}
    if "cost" in terms or "offer_rate" in terms:
        terms = {"cost": None, "offer_rate": None} | terms
    return replace(offer, **terms)


def offer_columns(offer: Offer) -> dict[str, str]:
    """The terms that are read from columns, with those columns."""
    stated = {term: getattr(offer, term) for term in _RANGES}
    return {term: name for term, name in stated.items() if isinstance(name, str)}


def rename_columns(offer: Offer, spell: Callable[[str], str]) -> Offer:
    """Return the offer with its columns named as a table names them."""
    renamed: dict[str, Any] = {term: spell(name) for term, name in offer_columns(offer).items()}
    return replace(offer, **renamed)


def offer_payoffs(offer: Offer, default: Payoffs, X: Any) -> Payoffs:
    """Return the payoffs under the offer's terms. ``default`` has those that it leaves unset."""
    stated = [term for term in _RANGES if getattr(offer, term) is not None]
    rates = {term: _read_term(offer, term, X) for term in stated}
    if "contact_cost" in rates:
        rates["min_contact_cost"] = rates.pop("contact_cost")
        rates["contact_rate"] = 0.0
    return default.at(**_costs_in_force(offer, default.rates) | rates)


def _read_term(offer: Offer, term: str, X: Any) -> Values:
    stated = getattr(offer, term)
    if not isinstance(stated, str):
        return float(stated)
    what = f"The {term} column {stated!r} of offer {offer.name!r}"
    # An uplift model may find that an offer drives a customer away.
    lower = -np.inf if term == "accept_rate" else 0
    return as_amounts(what, column(X, stated), lower=lower, upper=_RANGES[term][1])


def describe_offer(terms: OfferTerms, money: Money) -> str:
    clauses = [f"costs {describe_costs(terms, money)}"]
    if terms.accept_rate is not None:
        clauses.append(f"It has an acceptance rate of {setting(terms.accept_rate)}")
    if terms.capacity is not None:
        clauses.append(f"It goes to at most {counted(terms.capacity, 'customer')}")
    return f"The {offer_title(terms.name)} {'. '.join(clauses)}."


def offer_title(name: str) -> str:
    return "offer" if name == DEFAULT_OFFER.name else f"offer {name!r}"


def describe_costs(terms: OfferTerms, money: Money) -> str:
    """Such as "$20 if it is taken, and $3 for each contact"."""
    if terms.offer_rate:
        price = f"{setting(terms.offer_rate)} of the customer's lifetime value"
    else:
        price = setting(terms.cost, money.exact) if terms.cost else "nothing"
    contact = setting(terms.contact_cost, money.exact) if terms.contact_cost else "nothing"
    if not terms.contact_rate:
        return f"{price} if it is taken, and {contact} for each contact"
    least = f" (at least {contact})" if terms.contact_cost else ""
    return (
        f"{price} if it is taken, and {setting(terms.contact_rate)} of that{least} for each contact"
    )


DEFAULT_OFFER = Offer("default")  # it leaves every term to the economics
