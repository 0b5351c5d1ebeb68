"""Who gets which offer within the limits, and who is drawn as a control or an explorer."""

import math
from dataclasses import dataclass

import numpy as np

from eprofits._arrays import Bools, Floats, Indices
from eprofits.economics._knapsack import BUDGET, CAPACITIES, HEADS, NOBODY, Knapsack, only
from eprofits.economics._limits import Limits


@dataclass(frozen=True)
class Drawn:
    choice: Indices  # each customer's offer, or NOBODY
    held: Bools
    gap: float  # to the best possible list, before the control group is drawn

    def profit(self, gain: Floats) -> float:
        rows = np.flatnonzero((self.choice != NOBODY) & ~self.held)
        return math.fsum(gain[self.choice[rows], rows])


def allocated(gain: Floats, cost: Floats, limits: Limits, seed: int) -> Drawn:
    real = limits.vector()
    knapsack = Knapsack.of(only(cost <= real[BUDGET], gain), cost, limits.vector(limits.control))
    choice, bound = knapsack.solve()
    held = _held_back(choice, knapsack, limits.control, seed)
    choice = np.where(held, choice, knapsack.under(real).trimmed(np.where(held, NOBODY, choice)))
    return Drawn(choice, held, max(bound - knapsack.total(choice), 0.0))


def explored(
    gain: Floats, cost: Floats, possible: Bools, best: Drawn, limits: Limits, seed: int
) -> tuple[Drawn, Bools]:
    """Draw explorers, each with an offer that the best list does not give them, and their own
    control group. The best list is then chosen from the others, within what is left."""
    rng, everyone = np.random.default_rng([seed, 1]), np.arange(gain.shape[1])
    possible = possible & (np.arange(len(gain))[:, None] != best.choice)
    offer = (rng.random(gain.shape) * possible).argmax(axis=0)
    queue = rng.permutation(everyone[possible.any(axis=0)])
    # Without controls, explorers would teach nothing. Controls cost nothing.
    control = np.diff(np.floor(np.arange(len(queue) + 1) * (limits.control or 0.5))) > 0
    uses = Knapsack(gain, cost, limits.vector())._uses(offer[queue], queue) * ~control
    # An offer that runs out is closed to later explorers and to their controls alike.
    fits = uses.cumsum(axis=1)[CAPACITIES] <= limits.vector()[CAPACITIES, None]
    open_ = fits[offer[queue], np.arange(len(queue))]
    queue, control, used = queue[open_], control[open_], uses[:, open_].cumsum(axis=1)
    most = int((used <= limits.vector()[:, None]).all(axis=0).sum())
    rest, size = best, 0
    for _ in range(4):  # more explorers leave room for fewer others
        contacts = ((rest.choice != NOBODY) & ~rest.held).sum() + (
            used[HEADS, size - 1] if size else 0
        )
        contacts = contacts or used[HEADS, :most].max(initial=0) * limits.binds
        wanted = (
            limits.explore * contacts
            if size or limits.binds
            else limits.explore * contacts / (1 - limits.explore)
        )
        size = min(int(used[HEADS].searchsorted(round(wanted), "right")), most)
        tried = np.isin(everyone, queue[:size])
        rest = allocated(
            gain * ~tried, cost, limits.less(used[:, size - 1]) if size else limits, seed
        )
        if best.profit(gain) == 0:
            break
    choice, held = np.where(tried, offer, rest.choice), rest.held.copy()
    held[queue[:size]] = control[:size]
    return Drawn(choice, held, rest.gap), tried


def chances(tried: Bools, held: Bools) -> Floats:
    """Of each listed customer's being contacted or held back as they were, given their offer."""
    counts = np.bincount(2 * tried + held, minlength=4)
    return np.asarray(counts[2 * tried + held] / counts.reshape(2, 2).sum(axis=1)[tried * 1])


def _held_back(choice: Indices, knapsack: Knapsack, share: float, seed: int) -> Bools:
    """Draw one customer from each run of like offer and cost, so that the rest fit the limits."""
    rows, held = np.flatnonzero(choice != NOBODY), np.zeros(len(choice), np.bool_)
    rng, size = np.random.default_rng(seed), round(share * len(rows))
    costs = knapsack.picked(knapsack.cost, choice)
    order = np.lexsort([rng.random(len(rows)), costs, choice[rows]])
    if size:
        ends = np.arange(size + 1) * len(rows) // size
        held[rows[order[rng.integers(ends[:-1], ends[1:])]]] = True
    return held
