"""The best list within the limits, with its holdout and its explorers drawn at random.

The holdout is the control group. Explorers get an offer that the best list does not give them.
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
    Knapsack,
    allocate,
    restrict_gains,
)
from eprofits.economics._limits import Limits

_ROUNDS = 4  # of sizing the explorers, since more of them leave room for fewer others
# The seeds that turn a ticket into independent draws. Each offer has one, from the last on.
_PLACE_ON_LIST, _PICK_FROM_RUN, _PLACE_IN_QUEUE, _FIRST_OFFER = range(4)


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


def draw_best_list(gain: Floats, cost: Floats, limits: Limits, tickets: Hashes) -> Draw:
    """Choose a list that is larger by the holdout's share, and then draw the holdout from it."""
    real_limits = limits.vector()
    affordable = restrict_gains(cost <= real_limits[BUDGET], gain)
    choice, bound = allocate(affordable, cost, limits.vector(limits.control))
    knapsack = Knapsack(affordable, cost, real_limits)
    holdout = _draw_holdout(choice, knapsack.chosen_costs(choice), limits.control, tickets)
    # The contacts who are left may still cost a little more than their share.
    contacts = knapsack.trim(np.where(holdout, NOBODY, choice))
    choice = np.where(holdout, choice, contacts)
    return Draw(
        choice=choice,
        holdout=holdout,
        explorer=np.zeros(len(choice), np.bool_),
        gap=max(bound - knapsack.total(choice), 0.0),
    )


def _draw_holdout(choice: Indices, costs: Floats, share: float, tickets: Hashes) -> Bools:
    """Draw one customer from each run of like offer and cost, so that the rest fit the limits."""
    listed = np.flatnonzero(choice != NOBODY)
    size = round(share * len(listed))
    holdout = np.zeros(len(choice), np.bool_)
    if size:
        listed = listed[
            np.lexsort([reseed(tickets[listed], _PLACE_ON_LIST), costs, choice[listed]])
        ]
        ends = np.arange(size + 1) * len(listed) // size
        starts = ends[:-1]
        picks = reseed(tickets[listed[starts]], _PICK_FROM_RUN) % np.diff(ends).astype(np.uint64)
        holdout[listed[starts + picks.astype(np.intp)]] = True
    return holdout


@dataclass(frozen=True)
class _Queue:
    """Possible explorers in a random order. Any number of them from the front make a fair test."""

    customers: Indices
    holdout: Bools
    offer: Indices  # of every customer, queued or not
    used: Floats  # limit by place in the queue: what those up to there use together


def _queue_explorers(
    gain: Floats, cost: Floats, possible: Bools, limits: Limits, tickets: Hashes
) -> _Queue:
    draws = np.array([reseed(tickets, _FIRST_OFFER + place) for place in range(len(gain))])
    offer = (draws * possible).argmax(axis=0)
    customers = np.flatnonzero(possible.any(axis=0))
    customers = customers[reseed(tickets[customers], _PLACE_IN_QUEUE).argsort()]
    # Without a holdout, explorers would teach nothing. It costs nothing.
    share = limits.control or 0.5
    holdout = np.diff(np.floor(np.arange(len(customers) + 1) * share)) > 0
    uses = Knapsack(gain, cost, limits.vector()).uses(offer[customers], customers) * ~holdout
    # An offer that runs out is closed to later explorers and to their holdout alike.
    has_room = uses.cumsum(axis=1)[CAPACITIES] <= limits.vector()[CAPACITIES, None]
    admitted = has_room[offer[customers], np.arange(len(customers))]
    return _Queue(
        customers=customers[admitted],
        holdout=holdout[admitted],
        offer=offer,
        used=uses[:, admitted].cumsum(axis=1),
    )


def draw_with_explorers(
    gain: Floats, cost: Floats, harmless: Bools, best: Draw, limits: Limits, tickets: Hashes
) -> Draw:
    """Draw explorers and their own holdout, and choose the best list within what they leave."""
    other_offer = np.arange(len(gain))[:, None] != best.choice
    queue = _queue_explorers(gain, cost, harmless & other_offer, limits, tickets)
    most = int((queue.used <= limits.vector()[:, None]).all(axis=0).sum())
    heads = queue.used[HEADS]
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
        room = limits.remaining_after(queue.used[:, size - 1]) if size else limits
        rest = draw_best_list(gain * ~explorer, cost, room, tickets)
        if best.profit(gain) == 0:
            break
    holdout = rest.holdout.copy()
    holdout[queue.customers[:size]] = queue.holdout[:size]
    choice = np.where(explorer, queue.offer, rest.choice)
    return Draw(choice=choice, holdout=holdout, explorer=explorer, gap=rest.gap)


def propensities(explorer: Bools, holdout: Bools) -> Floats:
    """Each listed customer's chance of being contacted or held out as they were."""
    stratum = explorer.astype(np.intp)
    group = 2 * stratum + holdout
    group_sizes = np.bincount(group, minlength=4)
    stratum_sizes = group_sizes.reshape(2, 2).sum(axis=1)
    return np.asarray(group_sizes[group] / stratum_sizes[stratum])
