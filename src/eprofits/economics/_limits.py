"""The offers of a campaign, and the most that it may use up."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from eprofits._arrays import Floats
from eprofits.economics._audience import rename_audience
from eprofits.economics._knapsack import CAPACITIES, HEADS
from eprofits.economics._offer import (
    DEFAULT_OFFER,
    Offer,
    rename_columns,
    spares_unstated_costs,
    states_price,
)
from eprofits.economics._pools import Pools, ranks_within
from eprofits.metrics._payoffs import Payoffs


@dataclass(frozen=True)
class Limits:
    """A vector of limits holds the budget, the most contacts and then each pool's capacity."""

    offers: list[Offer] = field(default_factory=lambda: [DEFAULT_OFFER])
    budget: float | None = None
    budget_on: str = "worst-case"
    max_contacts: int | None = None
    control: float = 0.0  # the share of the list that is held out
    explore: float = 0.0  # the share of the contacts that is chosen at random

    def vector(self, pools: Pools | None = None) -> Floats:
        """Return the limits as a vector, with inf for no limit. By default no offer is split."""
        offers = self.offers if pools is None else [self.offers[place] for place in pools.offer]
        stated = [self.budget, self.max_contacts, *(offer.capacity for offer in offers)]
        return np.array([math.inf if most is None else float(min(most, 1e300)) for most in stated])

    def scaled(self, share: float, pools: Pools | None = None) -> Floats:
        """The vector for this share of the customers, with counts at the nearest whole number.

        An offer's pools are rounded up and down in turn, so that their total is the nearest.
        """
        pools = pools or Pools.unsplit(len(self.offers))
        limits = self.vector(pools) * share
        earlier = ranks_within(pools.offer) * (np.nan_to_num(limits[CAPACITIES], posinf=0) % 1)
        limits[HEADS] = np.floor(limits[HEADS] + 0.5)
        limits[CAPACITIES] = np.floor(limits[CAPACITIES] + (earlier + 0.5) % 1)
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
            unpriced = [offer for offer in self.offers if not states_price(offer)]
            return any(is_stated or not spares_unstated_costs(offer) for offer in unpriced)
        return bool(self.offers)

    def with_column_names(self, spell: Callable[[str], str]) -> Self:
        """With the offers' columns as a table spells them."""
        offers = [rename_audience(rename_columns(offer, spell), spell) for offer in self.offers]
        return replace(self, offers=offers)

    def costs(self, probability: Any, payoffs: Sequence[Payoffs]) -> Floats:
        """Return what each contact takes from the budget, with a row for each offer."""
        if self.budget_on == "expected":
            return np.array([option.spend(probability) for option in payoffs])
        return np.array([option.contact + option.offer for option in payoffs])


def with_room_for_holdout(limits: Floats, control: float) -> Floats:
    """Raise a vector of limits by the control group's share, since that uses none of them."""
    raised = limits / (1 - control)
    raised[HEADS:] = np.floor(raised[HEADS:] + 1e-9)
    return raised
