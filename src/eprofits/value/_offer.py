"""One way of trying to keep a customer."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from eprofits._inputs import LARGEST, InputError, Values, as_amounts, column, number, whole_number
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
    """An offer for :func:`plan`. Each amount is a number, or the name of a column.

    Parameters
    ----------
    name
        What the contact list calls it.
    cost, offer_rate
        What it costs when taken: a fixed amount, or a share of the customer's lifetime value.
    contact_cost
        What making it costs, taken or not.
    accept_rate
        The share of contacted churners who take it and stay.
    capacity
        The most customers that can be given it.

    Whatever is unset is as in the run's economics.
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
            raise InputError(f"An offer needs a name, not {self.name!r}.")
        try:
            if self.cost is not None and self.offer_rate is not None:
                raise InputError("Give a fixed cost or an offer_rate, not both.")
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
