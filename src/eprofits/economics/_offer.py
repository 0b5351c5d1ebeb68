"""One way of trying to keep a customer."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from eprofits import diagnostics
from eprofits._arrays import Values
from eprofits._frames import column
from eprofits._money import Money
from eprofits._records import Record
from eprofits._text import counted, months_text, setting
from eprofits._validation import LARGEST, as_amounts, number, whole_number
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.metrics._payoffs import Payoffs
from eprofits.settings._economics import BOUNDS, COST_TERMS, Unstated

if TYPE_CHECKING:  # which brings scikit-learn with it
    from eprofits.economics._unit_economics import DefaultTerms

_RANGES = {
    "cost": (0, LARGEST),
    "offer_rate": BOUNDS["offer_rate"],
    "discount": (0, 1),
    "contact_cost": (0, LARGEST),
    "accept_rate": BOUNDS["accept_rate"],
}
_PRICES = ("cost", "offer_rate", "discount")  # the ways to say what a customer is given
INCENTIVE = (*_PRICES, "months")
_LONGEST_DISCOUNT = 1200  # months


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
        The same cost as a share of the customer's lifetime value.
    discount
        The same cost as a share of the customer's monthly revenue, such as 0.2 for 20% off. Give
        only one of ``cost``, ``offer_rate`` and this.
    months
        How many months the discount lasts.
    contact_cost
        What it costs to make the offer to one customer, whether or not they take it.
    accept_rate
        The share of contacted churners who take the offer and stay, from 0 to 1.
    capacity
        The greatest number of customers who can be given this offer. By default there is no limit.
    capacity_per
        A column, such as the account's owner, for each of whose values the capacity holds. The
        list carries it. A customer for whom it is empty does not get the offer.
    only
        Whom the offer is for, as ``"COLUMN:VALUE"``. Put ``|`` between several values.

    Examples
    --------
    >>> from eprofits import Offer
    >>> discount = Offer("discount", discount=0.2, months=3, only="plan:Pro")
    >>> call = Offer("call", cost=0, contact_cost=15, capacity=20, capacity_per="owner")
    >>> call.capacity
    20
    """

    name: str
    _: KW_ONLY
    cost: float | str | None = None
    offer_rate: float | str | None = None
    contact_cost: float | str | None = None
    accept_rate: float | str | None = None
    capacity: int | None = None
    discount: float | str | None = None
    months: float | None = None
    capacity_per: str | None = None
    only: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise InputError(
                f"An offer needs a name, not {self.name!r}.",
                code="unnamed-offer",
                hint="Give it one such as 'discount'.",
            )
        with diagnostics.revising_errors(self._in_this_offer):
            self._check_price()
            for term, (lower, upper) in _RANGES.items():
                stated = getattr(self, term)
                if not isinstance(stated, str | None):
                    number(term, stated, lower, upper)
            self._check_capacity()
            if self.only is not None:
                split_only(self.only)

    def _check_price(self) -> None:
        if sum(getattr(self, term) is not None for term in _PRICES) > 1:
            raise InputError(
                "Give only one of a fixed cost, an offer_rate and a discount. They are three ways "
                "to say what the offer costs: as an amount, as a share of the customer's lifetime "
                "value, or as a share of their revenue.",
                code="conflicting-options",
            )
        if (self.discount is None) != (self.months is None):
            raise InputError(
                "A discount needs both its share of the revenue and the months that it lasts.",
                code="incomplete-offer",
                hint="For 20% off for three months, give discount=0.2 and months=3.",
            )
        if self.months is not None and not number("months", self.months, 0, _LONGEST_DISCOUNT):
            raise InputError("A discount must last for more than 0 months.", code="out-of-range")

    def _check_capacity(self) -> None:
        if self.capacity is not None:
            whole_number("capacity", self.capacity, lower=0)
        if self.capacity_per is None:
            return
        if not isinstance(self.capacity_per, str) or not self.capacity_per.strip():
            raise InputError(
                f"capacity_per names a column, such as 'owner', not {self.capacity_per!r}.",
                code="wrong-type",
            )
        if self.capacity is None:
            raise InputError(
                f"It has a capacity for each {self.capacity_per!r}, but does not say how large.",
                code="incomplete-offer",
                hint="Add the most customers for each, such as capacity=20.",
            )

    def _in_this_offer(self, error: Diagnostic) -> Diagnostic:
        # An offer's terms are no flags, so they lose the marks of an argument.
        message = error.message.replace("=`", "").replace("`", "")
        return replace(error, message=f"Offer {self.name!r}: {message}")


def split_only(only: object) -> tuple[str, list[str]]:
    """The column and the values of a condition such as "state:past_due|notice"."""
    name, _, written = only.partition(":") if isinstance(only, str) else ("", "", "")
    values = [value.strip() for value in written.split("|")]
    if not name.strip() or not all(values):
        raise InputError(
            f"only takes a column and a value, such as state:past_due, not {only!r}.",
            code="unreadable-offer",
        )
    return name.strip(), values


def states_price(offer: Offer) -> bool:
    return any(getattr(offer, term) is not None for term in _PRICES)


class OfferOnDefaultCosts(Offer):
    """It has the economics' value for each cost that it leaves unset, stated there or not.

    Such are the offers that earlier releases stored, and those that are worked back from a list.
    """


class OfferTerms(Record):
    """All the terms of an offer, with none left to the economics."""

    name: str
    """The offer's name."""
    cost: float | str | None
    """[money] Its cost if it is taken. Only one of this, `offer_rate` and `discount` is set."""
    offer_rate: float | str | None
    """[share] Its cost as a share of the customer's lifetime value."""
    contact_cost: float | str
    """[money] The cost of a contact, or the least such cost if there is a `contact_rate`."""
    contact_rate: float | str
    """[share] The cost of a contact as a share of the offer's cost."""
    accept_rate: float | str | None
    """[share] The would-be leavers who stay, or null if an experiment measured the response."""
    capacity: int | None
    """[customers] The most who can get it."""
    discount: float | str | None = None
    """[share] The part of the price that is waived."""
    months: float | None = None
    """[months] How long the discount lasts."""
    capacity_per: str | None = None
    """A column, for each of whose values the capacity holds."""
    only: str | None = None
    """Whom the offer is for."""


def spares_unstated_costs(offer: Offer) -> bool:
    """Whether it states one cost and leaves out another, which is then not the paper's."""
    if isinstance(offer, OfferOnDefaultCosts):
        return False
    states_contact_cost = offer.contact_cost is not None
    return states_price(offer) != states_contact_cost


def _costs_in_force(offer: Offer, default: Mapping[str, Any]) -> dict[str, Any]:
    """The economics' costs, as far as they apply to this offer."""
    costs = {term: default[term] for term in COST_TERMS}
    if spares_unstated_costs(offer):
        return {term: 0.0 if isinstance(cost, Unstated) else cost for term, cost in costs.items()}
    return costs


def full_terms(
    offer: Offer, default: "DefaultTerms", accept_rate: float | str | None
) -> OfferTerms:
    costs = _costs_in_force(offer, vars(default))
    offer_rate = offer.offer_rate if states_price(offer) else costs["offer_rate"]
    if offer.contact_cost is not None:
        costs |= {"min_contact_cost": offer.contact_cost, "contact_rate": 0.0}
    return OfferTerms(
        name=offer.name,
        cost=offer.cost,
        offer_rate=offer_rate,
        contact_cost=costs["min_contact_cost"],
        contact_rate=costs["contact_rate"],
        accept_rate=accept_rate,
        capacity=offer.capacity,
        discount=offer.discount,
        months=offer.months,
        capacity_per=offer.capacity_per,
        only=offer.only,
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
    if states_price(changes):
        terms = dict.fromkeys(INCENTIVE) | terms
    if changes.capacity is not None:
        terms["capacity_per"] = changes.capacity_per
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
    if "discount" in rates:
        rates["cost"] = _cost_of_discount(offer, rates.pop("discount"), default)
    if "contact_cost" in rates:
        rates["min_contact_cost"] = rates.pop("contact_cost")
        rates["contact_rate"] = 0.0
    return default.at(**_costs_in_force(offer, default.rates) | rates)


def _cost_of_discount(offer: Offer, share: Values, default: Payoffs) -> Values:
    """A discount saves none of the costs of serving a customer, so no margin applies to it."""
    assert offer.months is not None
    if not default.has_revenue:
        raise InputError(
            f"The offer {offer.name!r} is a discount on each customer's revenue, but only their "
            "lifetime value is known here.",
            code="discount-needs-revenue",
            hint="Value the customers by their revenue, or give the offer a cost, which may be a "
            "column.",
        )
    return share * offer.months * default.revenue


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
    if terms.only is not None:
        name, values = split_only(terms.only)
        clauses.append(f"It is only for those whose {name!r} is {' or '.join(map(repr, values))}")
    if terms.capacity is not None:
        each = f" for each {terms.capacity_per!r}" if terms.capacity_per else ""
        clauses.append(f"It goes to at most {counted(terms.capacity, 'customer')}{each}")
    return f"The {offer_title(terms.name)} {'. '.join(clauses)}."


def offer_title(name: str) -> str:
    return "offer" if name == DEFAULT_OFFER.name else f"offer {name!r}"


def describe_costs(terms: OfferTerms, money: Money) -> str:
    """Such as "$20 if it is taken, and $3 for each contact"."""
    if terms.offer_rate:
        price = f"{setting(terms.offer_rate)} of the customer's lifetime value"
    elif terms.discount and terms.months:
        period = months_text(terms.months)
        price = f"{setting(terms.discount)} of the customer's revenue for {period}"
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
