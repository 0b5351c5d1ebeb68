"""The offers of a campaign, and the most that it may use up."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from eprofits._arrays import Floats
from eprofits._records import plain
from eprofits.economics._offer import DEFAULT_OFFER, Offer, rename_columns, spares_unstated_costs
from eprofits.metrics._payoffs import Payoffs


@dataclass(frozen=True)
class Limits:
    """A vector of limits holds the budget, the most contacts and then each offer's capacity."""

    offers: list[Offer] = field(default_factory=lambda: [DEFAULT_OFFER])
    budget: float | None = None
    budget_on: str = "worst-case"
    max_contacts: int | None = None
    control: float = 0.0  # the share of the list that is held out
    explore: float = 0.0  # the share of the contacts that is chosen at random

    def vector(self, control: float = 0.0) -> Floats:
        """Return the limits as a vector, with inf for no limit.

        The control group uses none of them, so they are raised to allow for its share.
        """
        stated = [self.budget, self.max_contacts, *(offer.capacity for offer in self.offers)]
        amounts = [math.inf if limit is None else float(min(limit, 1e300)) for limit in stated]
        limits: Floats = np.array(amounts) / (1 - control)
        limits[1:] = np.floor(limits[1:] + 1e-9)
        return limits

    def scaled(self, share: float) -> Floats:
        """The vector for this share of the customers, with counts at the nearest whole number."""
        limits = self.vector() * share
        limits[1:] = np.floor(limits[1:] + 0.5)
        return limits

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
        """The offers that the user gave, if any."""
        return [] if self.offers == [DEFAULT_OFFER] else self.offers

    @property
    def is_default(self) -> bool:
        """Whether this is the economics' own offer, for as many customers as it pays for."""
        return not (self.named or self.scarce)

    def uses_default(self, rate: str, is_stated: bool = True) -> bool:
        """Whether some offer has this setting of the economics, which the user may have stated."""
        if rate == "accept_rate":
            return any(offer.accept_rate is None for offer in self.offers)
        if rate == "offer_rate":
            unpriced = [
                offer for offer in self.offers if offer.offer_rate is None and offer.cost is None
            ]
            return any(is_stated or not spares_unstated_costs(offer) for offer in unpriced)
        return bool(self.offers)

    def with_column_names(self, spell: Callable[[str], str]) -> Self:
        """With the offers' columns as a table spells them."""
        return replace(self, offers=[rename_columns(offer, spell) for offer in self.offers])

    def costs(self, probability: Any, payoffs: Sequence[Payoffs]) -> Floats:
        """Return what each contact takes from the budget, with a row for each offer."""
        if self.budget_on == "expected":
            return np.array([option.spend(probability) for option in payoffs])
        return np.array([option.contact + option.offer for option in payoffs])

    def remaining_after(self, used: Floats) -> Self:
        """What is left of the limits once this vector of them is used."""
        budget, contacts, *capacities = (self.vector() - used).tolist()
        offers = [
            replace(offer, capacity=_as_count(capacity))
            for offer, capacity in zip(self.offers, capacities, strict=True)
        ]
        return replace(
            self,
            offers=offers,
            budget=None if math.isinf(budget) else budget,
            max_contacts=_as_count(contacts),
        )

    def to_results_json(self) -> dict[str, Any] | None:
        """For the JSON of a study's results. It is None for the default limits."""
        if self.is_default:
            return None
        offers = [vars(offer) for offer in self.offers]
        return dict(plain({"budget": self.budget, "budget_on": self.budget_on, "offers": offers}))


def _as_count(limit: float) -> int | None:
    return None if math.isinf(limit) else round(limit)
