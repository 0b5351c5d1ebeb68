"""The best list within the limits, with its holdout and its explorers drawn at random.

The holdout is the control group. Explorers get an offer that the best list does not give them.
Key accounts may be on the best list, but are neither held out nor explorers.
Every draw comes from the customers' ``tickets``, which are seeded hashes of their ids.
"""

import math
from dataclasses import dataclass

import numpy as np

from eprofits._arrays import Bools, Floats, Indices
from eprofits._hashing import Hashes, reseed
from eprofits.economics._knapsack import (
    BUDGET,
    CAPACITIES,
    HEADS,
    NOBODY,
    Allocation,
    Knapsack,
    allocate,
    restrict_gains,
)
from eprofits.economics._limits import Limits, with_room_for_holdout
from eprofits.economics._pools import Pools, ranks_within

_ROUNDS = 4  # of sizing the explorers, since more of them leave room for fewer others
_KEY_ROUNDS = 4  # of sizing the list, since key accounts leave less room for a holdout
# The seeds that turn a ticket into independent draws. Each offer has one, from the last on.
_PLACE_ON_LIST, _PICK_FROM_RUN, _PLACE_IN_QUEUE, _FIRST_OFFER = range(4)
_TURN_OF_POOL, _START_OF_POOLS = -1, -2


@dataclass(frozen=True)
class Draw:
    """What every customer is assigned to."""

    choice: Indices  # their offer, or NOBODY
    holdout: Bools
    explorer: Bools
    gap: float  # to the best possible list, before the holdout is drawn

    @property
    def contacted(self) -> Bools:
        return np.asarray((self.choice != NOBODY) & ~self.holdout)

    def profit(self, gain: Floats) -> float:
        rows = np.flatnonzero(self.contacted)
        return math.fsum(gain[self.choice[rows], rows])


@dataclass(frozen=True)
class Candidates:
    """What a draw needs to know of the customers, besides their gains."""

    cost: Floats  # offer by customer, against the budget
    pools: Pools
    tickets: Hashes
    is_key: Bools  # who must never be held back


def draw_best_list(gain: Floats, candidates: Candidates, limits: Floats, control: float) -> Draw:
    """Choose a list that is larger by the holdout's share, and then draw the holdout from it."""
    affordable = restrict_gains(candidates.cost <= limits[BUDGET], gain)
    knapsack = Knapsack(affordable, candidates.cost, limits, candidates.pools)
    choice, bound = _choose_with_holdout(knapsack, candidates.is_key, control)

    listed = np.flatnonzero(choice != NOBODY)
    costs = knapsack.chosen_costs(choice)
    pool = candidates.pools.of(choice[listed], listed)
    tickets = candidates.tickets[listed]
    may_be_held = ~candidates.is_key[listed]
    is_split = candidates.pools.is_split[choice[listed]]
    holdout = np.zeros(len(choice), np.bool_)
    for draw, among in ((_draw_from_runs, ~is_split), (_draw_evenly, is_split)):
        members = np.flatnonzero(among & may_be_held)
        order = np.lexsort(
            [reseed(tickets[members], _PLACE_ON_LIST), costs[members], pool[members]]
        )
        members = members[order]
        holdout[listed[members[draw(pool[members], tickets[members], control)]]] = True

    # The contacts who are left may still cost a little more than their share.
    contacts = knapsack.trim(np.where(holdout, NOBODY, choice))
    choice = np.where(holdout, choice, contacts)
    return Draw(
        choice=choice,
        holdout=holdout,
        explorer=np.zeros(len(choice), np.bool_),
        gap=max(bound - knapsack.total(choice), 0.0),
    )


def _choose_with_holdout(knapsack: Knapsack, is_key: Bools, control: float) -> Allocation:
    """The best list within limits that are raised for the holdout.

    Key accounts are all contacted, so only what they leave of the limits is raised. That in turn
    decides which of them are listed, so it takes a few rounds.
    """

    def best_within(limits: Floats, gain: Floats = knapsack.gain) -> Allocation:
        return allocate(gain, knapsack.cost, limits, knapsack.pools)

    if not (control and is_key.any()):
        return best_within(with_room_for_holdout(knapsack.limits, control))
    chosen_keys = np.full(len(is_key), NOBODY)
    for _ in range(_KEY_ROUNDS):
        keys = knapsack.trim(chosen_keys)
        used = knapsack.usage(keys)
        for_others = with_room_for_holdout(knapsack.limits - used, control)
        best = best_within(used + for_others)
        chosen_keys = np.where(is_key, best.choice, NOBODY)
        if (chosen_keys == keys).all():
            return best
    others = best_within(for_others, knapsack.gain * ~is_key)
    return Allocation(np.where(is_key, keys, others.choice), best.bound)


def _draw_from_runs(pool: Indices, tickets: Hashes, share: float) -> Indices:
    """Draw one customer from each run of like offer and cost, so that the rest fit the limits."""
    size = round(share * len(pool))
    ends = np.arange(size + 1) * len(pool) // max(size, 1)
    starts = ends[:-1]
    picks = reseed(tickets[starts], _PICK_FROM_RUN) % np.diff(ends).astype(np.uint64)
    return np.asarray(starts + picks.astype(np.intp))


def _draw_evenly(pool: Indices, tickets: Hashes, share: float) -> Indices:
    """Draw at even steps from a random start, which is systematic sampling (Madow, 1949).

    Every customer has the same chance, and each pool gives its share to within less than one
    customer, so that its contacts never pass its capacity. Each pool is first turned by a random
    number of places, or pools of one size would all give the customers of the same rank.
    """
    ranks = ranks_within(pool)
    firsts = np.arange(len(pool)) - ranks
    sizes = np.bincount(pool)[pool]
    turns = (reseed(tickets[firsts], _TURN_OF_POOL) % sizes.astype(np.uint64)).astype(np.intp)
    places = firsts + (ranks + turns) % sizes
    start = reseed(tickets[:1], _START_OF_POOLS).sum() / 2**64
    return np.flatnonzero(np.floor(start + (places + 1) * share) > np.floor(start + places * share))


@dataclass(frozen=True)
class _Queue:
    """Possible explorers in a random order. Any number of them from the front make a fair test."""

    customers: Indices
    holdout: Bools
    offer: Indices  # of every customer, queued or not
    # By place in the queue: what those up to there spend together, and how many are contacted.
    spent: Floats
    heads: Indices


def _queue_explorers(
    possible: Bools, candidates: Candidates, limits: Floats, control: float
) -> _Queue:
    tickets = candidates.tickets
    draws = np.array([reseed(tickets, _FIRST_OFFER + place) for place in range(len(possible))])
    offer = (draws * possible).argmax(axis=0)
    customers = np.flatnonzero(possible.any(axis=0))
    customers = customers[reseed(tickets[customers], _PLACE_IN_QUEUE).argsort()]
    # Without a holdout, explorers would teach nothing. It costs nothing.
    share = control or 0.5
    holdout = np.diff(np.floor(np.arange(len(customers) + 1) * share)) > 0

    # A pool that runs out is closed to later explorers and to their holdout alike.
    pool = candidates.pools.of(offer[customers], customers)
    room = limits[CAPACITIES]
    contacts = np.flatnonzero(~holdout)
    last_contacts = contacts[ranks_within(pool[contacts]) == room[pool[contacts]] - 1]
    last_place = np.where(room >= 1, len(customers), -1)
    last_place[pool[last_contacts]] = last_contacts
    admitted = np.arange(len(customers)) <= last_place[pool]
    customers = customers[admitted]
    holdout = holdout[admitted]
    return _Queue(
        customers=customers,
        holdout=holdout,
        offer=offer,
        spent=(candidates.cost[offer[customers], customers] * ~holdout).cumsum(),
        heads=(~holdout).cumsum(),
    )


def draw_with_explorers(
    gain: Floats, candidates: Candidates, harmless: Bools, best: Draw, limits: Limits
) -> Draw:
    """Draw explorers and their own holdout, and choose the best list within what they leave."""
    vector = limits.vector(candidates.pools)
    knapsack = Knapsack(gain, candidates.cost, vector, candidates.pools)
    other_offer = np.arange(len(gain))[:, None] != best.choice
    possible = harmless & other_offer & ~candidates.is_key  # any explorer may be held back
    queue = _queue_explorers(possible, candidates, vector, limits.control)
    heads = queue.heads
    most = int(((queue.spent <= vector[BUDGET]) & (heads <= vector[HEADS])).sum())
    rest = best
    size = 0
    for _ in range(_ROUNDS):
        contacts = rest.contacted.sum() + (heads[size - 1] if size else 0)
        if not contacts and limits.binds:
            contacts = heads[:most].max(initial=0)
        wanted = limits.explore * contacts
        if not size and not limits.binds:  # they come on top of the best list
            wanted /= 1 - limits.explore
        size = min(int(heads.searchsorted(round(wanted), "right")), most)
        explorer = np.zeros(gain.shape[1], np.bool_)
        explorer[queue.customers[:size]] = True
        holdout = np.zeros(gain.shape[1], np.bool_)
        holdout[queue.customers[:size]] = queue.holdout[:size]
        used = knapsack.usage(np.where(explorer & ~holdout, queue.offer, NOBODY))
        rest = draw_best_list(gain * ~explorer, candidates, (vector - used).clip(0), limits.control)
        if best.profit(gain) == 0:
            break
    choice = np.where(explorer, queue.offer, rest.choice)
    return Draw(choice=choice, holdout=holdout | rest.holdout, explorer=explorer, gap=rest.gap)


def propensities(stratum: Indices, holdout: Bools) -> Floats:
    """Each listed customer's chance of being contacted or held out as they were."""
    group = 2 * stratum + holdout
    return np.asarray(np.bincount(group)[group] / np.bincount(stratum)[stratum])
