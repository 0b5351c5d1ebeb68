"""Who is contacted, and with which payoffs. With one offer and no limit, that is break-even."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np

from eprofits._arrays import Floats, Indices
from eprofits.economics._audience import find_pools, for_audiences
from eprofits.economics._knapsack import BUDGET, CAPACITIES, HEADS, NOBODY, allocate
from eprofits.economics._limits import Limits
from eprofits.economics._offer import offer_payoffs
from eprofits.economics._pools import Pools
from eprofits.economics._potential_outcomes import expected_gains
from eprofits.io._lazy_frames import only
from eprofits.metrics._payoffs import Payoffs
from eprofits.settings._checks import Threshold


class CampaignShare(NamedTuple):
    """Customers who compete for the limits of one campaign."""

    rows: Indices
    share: float  # of all that campaign's customers, and so of its limits


class Assignment(NamedTuple):
    """A contact list, as arrays or as an engine's expressions."""

    payoffs: Payoffs  # of each customer's offer; for those left alone, of their best one
    contacted: Any  # a mark for each customer, or their chance of being drawn
    offer: Any = 0  # its place among the offers

    def among(self, values: Any) -> Any:
        """Zero for the customers who are left alone."""
        if isinstance(self.contacted, nw.Expr):
            return only(self.contacted, values)
        return values * self.contacted

    def profits(self, y: Any) -> Any:
        return self.among(self.payoffs.gain(y))


@dataclass(frozen=True)
class OfferSet:
    """The offers that some customers can be given, and the limits on them.

    The customers may be in a lazy frame only if there is one default offer and no limit.
    """

    default_payoffs: Payoffs  # of the economics' own offer
    limits: Limits = field(default_factory=Limits)
    frame: Any = None  # with any columns that the offers name
    parts: Sequence[CampaignShare] = ()
    usual_risk: Any = 1.0  # of customers who are as near a renewal; 0 for those who are not due
    # A study asks for the same list many times, and each takes a solver.
    _solved: dict[bytes, Any] = field(default_factory=dict)

    @cached_property
    def options(self) -> list[Payoffs]:
        """The payoffs of each offer."""
        if not self.limits.named:
            return [self.default_payoffs]
        offers = self.limits.named
        priced = [offer_payoffs(offer, self.default_payoffs, self.frame) for offer in offers]
        return for_audiences(offers, priced, self.frame)

    @cached_property
    def pools(self) -> Pools:
        return find_pools(self.limits.offers, self.frame)

    def with_default_payoffs(self, default_payoffs: Payoffs) -> Self:
        """With other economics for whatever the offers leave unset."""
        return replace(self, default_payoffs=default_payoffs)

    def accepted_by(self, rate: float) -> Self:
        """With one acceptance rate for every offer."""
        offers = [replace(offer, accept_rate=None) for offer in self.limits.offers]
        limits = replace(self.limits, offers=offers)
        return replace(
            self, default_payoffs=self.default_payoffs.at(accept_rate=rate), limits=limits
        )

    def break_even(self) -> Any:
        """The churn probability above which some offer pays."""
        by_offer = [option.break_even() for option in self.options]
        if len(by_offer) == 1:  # it may be an engine's expression
            return by_offer[0]
        return np.fmin.reduce(by_offer)

    def best_list(self, probability: Any, threshold: Threshold = "break-even") -> Assignment:
        """Return the contact list with the highest expected profit.

        A numeric threshold rules out the customers at or below it. If no limit is set, all the
        customers above it are then contacted.
        """
        if self.limits.is_default:
            return Assignment(
                self.default_payoffs, self.default_payoffs.contacted(probability, threshold)
            )
        gain = expected_gains(probability, self.options)
        offered = np.array(
            [np.broadcast_to(option.offered, gain.shape[1]) for option in self.options]
        )
        best_offer = np.where(offered, gain, -np.inf).argmax(axis=0)
        if threshold != "break-even":
            above = (probability > threshold) & offered.any(axis=0)
            if not self.limits.scarce:
                return Assignment(self._payoffs_of(best_offer), above, best_offer)
            gain = gain * above
        choice = self._allocate(gain, probability)
        contacted = choice != NOBODY
        offer = np.where(contacted, choice, best_offer)
        return Assignment(self._payoffs_of(offer), contacted, offer)

    @property
    def priority(self) -> Floats:
        """The order in which somebody without a model fills the limits: by value, if due."""
        return np.asarray(self.default_payoffs.clv * self.usual_risk)

    def uniform_list(self, among: Any, offer: int, risk: float) -> Assignment:
        """Return a list that gives one offer to the marked customers, who churn at this rate.

        Limits go to those of the highest priority. Equals count by an equal chance of being chosen,
        so that the total does not depend on their order.
        """
        if self.limits.named:
            among = among * self.options[offer].offered
        if not self.limits.scarce:
            return Assignment(self.options[offer], among, offer)
        priority = self.priority * among
        gain = np.zeros((len(self.options), len(priority)))
        gain[offer] = priority
        chance = (self._allocate(gain, np.full(len(priority), risk)) == offer).astype(np.float64)
        for rows, _ in self.parts:
            _, ranks = np.unique(priority[rows], return_inverse=True)
            pool = self.pools.of(np.full(len(rows), offer), rows)
            _, equals = np.unique(ranks * len(self.pools.offer) + pool, return_inverse=True)
            chance[rows] = (np.bincount(equals, chance[rows]) / np.bincount(equals))[equals]
        return Assignment(self.options[offer], chance, offer)

    def reach(self, offer: int, share: float, cost: Floats, heads: Floats) -> Floats:
        """The part of each band of customers that a share of the limits allows.

        The last axis holds the bands' costs and sizes, in the order in which they are contacted.
        """
        room = self.limits.scaled(share, self.pools)
        capacity = room[CAPACITIES][self.pools.offer == offer].sum()
        budget_left = room[BUDGET] - (cost.cumsum(axis=-1) - cost)
        places_left = min(room[HEADS], capacity) - (heads.cumsum(axis=-1) - heads)
        with np.errstate(divide="ignore", invalid="ignore"):
            part = np.fmin(1.0, np.fmin(budget_left / cost, places_left / heads))
        return np.asarray(part.clip(0))

    def _allocate(self, gain: Floats, probability: Floats) -> Indices:
        if not self.limits.scarce:
            return allocate(gain).choice
        cost = self.limits.costs(probability, self.options)
        key = hashlib.blake2b(gain.tobytes() + cost.tobytes()).digest()
        if key not in self._solved:
            choice = np.full(gain.shape[1], NOBODY, np.min_scalar_type(-len(gain)))
            for rows, share in self.parts:
                limits = self.limits.scaled(share, self.pools)
                pools = self.pools.take(rows)
                choice[rows] = allocate(gain[:, rows], cost[:, rows], limits, pools).choice
            self._solved[key] = choice
        return np.asarray(self._solved[key], np.intp)

    def _payoffs_of(self, offer: Indices) -> Payoffs:
        """Each customer's payoffs under their own offer."""
        if len(self.options) == 1:
            return self.options[0]
        has_offer = [offer == place for place in range(len(self.options))]
        rates = {}
        for name in self.default_payoffs.rates:
            rates[name] = np.select(has_offer, [option.rates[name] for option in self.options])
        # An amount stands for fixed costs and shares of value alike.
        rates["cost"] = np.select(has_offer, [option.offer for option in self.options])
        payoffs = Payoffs.of(self.default_payoffs.revenue, self.default_payoffs.clv, **rates)
        return payoffs.only_for(
            np.select(has_offer, [option.offered for option in self.options], False)
        )
