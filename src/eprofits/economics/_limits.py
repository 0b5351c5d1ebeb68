"""The offers of a campaign, and the most that it may use up."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from eprofits._arrays import Floats
from eprofits._records import plain
from eprofits.economics._offer import DEFAULT_OFFER, Offer, rename_columns
from eprofits.metrics._payoffs import Payoffs

USUAL = DEFAULT_OFFER


@dataclass(frozen=True)
class Limits:
    offers: list[Offer] = field(default_factory=lambda: [USUAL])
    budget: float | None = None
    budget_on: str = "worst-case"
    max_contacts: int | None = None
    control: float = 0.0
    explore: float = 0.0

    def vector(self, control: float = 0.0) -> Floats:
        """Return the budget, the most contacts and each offer's capacity, with inf for no limit.

        The control group uses none of them, so they are raised to allow for its share.
        """
        given = [self.budget, self.max_contacts, *(each.capacity for each in self.offers)]
        most = [math.inf if each is None else float(min(each, 1e300)) for each in given]
        limits = np.array(most) / (1 - control)
        return np.append(limits[:1], np.floor(limits[1:] + 1e-9))

    def scaled(self, share: float) -> Floats:
        """The vector for this share of the customers, with counts at the nearest whole number."""
        limits = self.vector() * share
        return np.append(limits[:1], np.floor(limits[1:] + 0.5))

    @property
    def binds(self) -> bool:
        """Whether the list as a whole is limited."""
        return self.budget is not None or self.max_contacts is not None

    @property
    def scarce(self) -> bool:
        """Whether any limit is set, so that contacting one customer can crowd out another."""
        return bool(np.isfinite(self.vector()).any())

    @property
    def named(self) -> list[Offer]:
        return [] if self.offers == [USUAL] else self.offers

    @property
    def usual(self) -> bool:
        """Whether this is the economics' own offer, for as many customers as it pays for."""
        return not (self.named or self.scarce)

    def reads(self, rate: str) -> bool:
        """Whether some offer leaves this setting of the economics as it is."""
        terms = {"accept_rate": ["accept_rate"], "offer_rate": ["offer_rate", "cost"]}.get(rate, [])
        return any(all(getattr(each, term) is None for term in terms) for each in self.offers)

    def spelt(self, spelling: Callable[[str], str]) -> Self:
        """With the offers' columns as a table spells them."""
        return replace(self, offers=[rename_columns(each, spelling) for each in self.offers])

    def costs(self, probability: Any, payoffs: Sequence[Payoffs]) -> Floats:
        """Return what each contact takes from the budget, with a row for each offer."""
        if self.budget_on == "expected":
            return np.array([each.spend(probability) for each in payoffs])
        return np.array([each.contact + each.offer for each in payoffs])

    def less(self, used: Floats) -> Self:
        budget, *counts = (
            None if math.isinf(each) else each for each in (self.vector() - used).tolist()
        )
        heads, *rooms = (each and round(each) for each in counts)
        offers = [
            replace(e, capacity=None if room is None else int(room))
            for e, room in zip(self.offers, rooms, strict=True)
        ]
        return replace(self, offers=offers, budget=budget, max_contacts=heads)

    def to_json(self) -> dict[str, Any] | None:
        """Return the limits that models were judged under, or None if they are the default ones."""
        offers = [vars(each) for each in self.offers]
        stated = {"budget": self.budget, "budget_on": self.budget_on, "offers": offers}
        return None if self.usual else dict(plain(stated))
