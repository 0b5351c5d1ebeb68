"""One way of trying to keep a customer."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from eprofits._arrays import Values
from eprofits._frames import column
from eprofits._validation import LARGEST, as_amounts, number, whole_number
from eprofits.diagnostics import InputError
from eprofits.metrics._payoffs import Payoffs
from eprofits.settings._economics import BOUNDS

_RANGES = {
    "cost": (0, LARGEST),
    "offer_rate": BOUNDS["offer_rate"],
    "contact_cost": (0, LARGEST),
    "accept_rate": BOUNDS["accept_rate"],
}


@dataclass(frozen=True)
class Offer:
    """One way of trying to keep a customer, such as a discount or a call, for :func:`plan`.

    Each cost or rate is a number, or the name of a column with a value for each customer. Any that
    is left unset comes from the :class:`Economics` of the run.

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
                f"An offer needs a name, not {self.name!r}. Give it one such as 'discount'."
            )
        try:
            if self.cost is not None and self.offer_rate is not None:
                raise InputError(
                    "Give a fixed cost or an offer_rate, not both. They are two ways to say what "
                    "the offer costs: as an amount, or as a share of the customer's lifetime "
                    "value."
                )
            for setting, bounds in _RANGES.items():
                if not isinstance(value := getattr(self, setting), str | None):
                    number(setting, value, *bounds)
            if self.capacity is not None:
                whole_number("capacity", self.capacity, 0)
        except InputError as error:
            words = str(error).replace("=`", "").replace("`", "")  # these are no flags
            raise InputError(f"Offer {self.name!r}: {words}") from None

    def _with(self, other: "Offer") -> Self:
        """With the terms that the other one sets."""
        terms: dict[str, Any] = {key: each for key, each in vars(other).items() if each is not None}
        priced = terms.keys() & {"cost", "offer_rate"}
        cleared: dict[str, Any] = dict.fromkeys(["cost", "offer_rate"] * bool(priced))
        return replace(self, **cleared | terms)

    def _columns(self) -> dict[str, str]:
        return {name: each for name in _RANGES if isinstance(each := getattr(self, name), str)}

    def _renamed(self, spelt: Callable[[str], str]) -> Self:
        changes: dict[str, Any] = {key: spelt(name) for key, name in self._columns().items()}
        return replace(self, **changes)

    def _value(self, X: Any, setting: str) -> Values:
        if not isinstance(value := getattr(self, setting), str):
            return float(value)
        what = f"The {setting} column {value!r} of offer {self.name!r}"
        # An uplift model may find that an offer drives a customer away.
        lower = -np.inf if setting == "accept_rate" else 0
        return as_amounts(what, column(X, value), lower, _RANGES[setting][1])

    def _payoffs(self, usual: Payoffs, X: Any) -> Payoffs:
        given = {name: self._value(X, name) for name in _RANGES if getattr(self, name) is not None}
        if "contact_cost" in given:
            given |= {"min_contact_cost": given.pop("contact_cost"), "contact_rate": 0.0}
        return usual.at(**given)


def given_offers(given: Any) -> list[Offer]:
    offers: list[Any] = [given] if isinstance(given, Offer | str) else list(given or ())
    if not all(isinstance(each, Offer) for each in offers):
        raise InputError("`offers=` takes Offer objects, such as Offer('voucher', cost=20).")
    if len({each.name for each in offers}) < len(offers):
        raise InputError("Two offers have the same name. Give each its own.")
    return offers
