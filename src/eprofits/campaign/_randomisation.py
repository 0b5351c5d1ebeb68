"""The best list within the limits, with its holdout and its explorers drawn at random.

The holdout is the control group. Explorers get an offer that the best list does not give them.
"""

import math
from dataclasses import dataclass

import numpy as np

from eprofits._arrays import Bools, Floats, Indices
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


def draw_best_list(gain: Floats, cost: Floats, limits: Limits, seed: int) -> Draw:
    """Choose a list that is larger by the holdout's share, and then draw the holdout from it."""
    real_limits = limits.vector()
    affordable = restrict_gains(cost <= real_limits[BUDGET], gain)
    choice, bound = allocate(affordable, cost, limits.vector(limits.control))
    knapsack = Knapsack(affordable, cost, real_limits)
    holdout = _draw_holdout(choice, knapsack.chosen_costs(choice), limits.control, seed)
    # The contacts who are left may still cost a little more than their share.
    contacts = knapsack.trim(np.where(holdout, NOBODY, choice))
    choice = np.where(holdout, choice, contacts)
    return Draw(
        choice=choice,
        holdout=holdout,
        explorer=np.zeros(len(choice), np.bool_),
        gap=max(bound - knapsack.total(choice), 0.0),
    )


def _draw_holdout(choice: Indices, costs: Floats, share: float, seed: int) -> Bools:
    """Draw one customer from each run of like offer and cost, so that the rest fit the limits."""
    listed = np.flatnonzero(choice != NOBODY)
    rng = np.random.default_rng(seed)
    order = np.lexsort([rng.random(len(listed)), costs, choice[listed]])
    size = round(share * len(listed))
    holdout = np.zeros(len(choice), np.bool_)
    if size:
        ends = np.arange(size + 1) * len(listed) // size
        holdout[listed[order[rng.integers(ends[:-1], ends[1:])]]] = True
    return holdout


@dataclass(frozen=True)
class _Queue:
    """Possible explorers in a random order. Any number of them from the front make a fair test."""

    customers: Indices
    holdout: Bools
    offer: Indices  # of every customer, queued or not
    used: Floats  # limit by place in the queue: what those up to there use together


def _queue_explorers(
    gain: Floats, cost: Floats, possible: Bools, limits: Limits, seed: int
) -> _Queue:
    rng = np.random.default_rng([seed, 1])
    offer = (rng.random(gain.shape) * possible).argmax(axis=0)
    customers = rng.permutation(np.flatnonzero(possible.any(axis=0)))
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
    gain: Floats, cost: Floats, harmless: Bools, best: Draw, limits: Limits, seed: int
) -> Draw:
    """Draw explorers and their own holdout, and choose the best list within what they leave."""
    other_offer = np.arange(len(gain))[:, None] != best.choice
    queue = _queue_explorers(gain, cost, harmless & other_offer, limits, seed)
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
        rest = draw_best_list(gain * ~explorer, cost, room, seed)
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
