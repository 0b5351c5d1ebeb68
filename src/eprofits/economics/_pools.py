"""Capacities that hold for each group of customers, such as those of one account manager.

A pool is the places that one offer has for one group. Every contact takes a place in exactly one
pool, and an offer that is not split by group has a single pool.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from eprofits._arrays import Bools, Floats, Indices

_SAMPLED = 16  # one option in so many sets a floor, below which the others need not be sorted
_TOLERANCE = 1e-7  # of the largest value, which is the solver's own


@dataclass(frozen=True)
class Pools:
    """Which pool each contact would take a place in."""

    index: Indices  # offer by customer, or one column for all of them if no offer is split
    offer: Indices  # of each pool, in rising order

    @classmethod
    def unsplit(cls, offers: int) -> Self:
        return cls(index=np.arange(offers)[:, None], offer=np.arange(offers))

    @classmethod
    def from_groups(cls, groups: Sequence[Indices | None]) -> Self:
        """For each offer, every customer's group from 0, or None if it is not split."""
        codes = [np.zeros(1, np.intp) if group is None else group for group in groups]
        sizes = np.array([group.max(initial=0) + 1 for group in codes])
        if (sizes == 1).all():
            return cls.unsplit(len(codes))
        firsts = sizes.cumsum() - sizes
        index = np.array(np.broadcast_arrays(*codes)) + firsts[:, None]
        return cls(index=index, offer=np.repeat(np.arange(len(codes)), sizes))

    @cached_property
    def is_split(self) -> Bools:
        """For each offer, whether it has several pools."""
        return np.asarray(np.bincount(self.offer) > 1)

    @cached_property
    def any_split(self) -> bool:
        return bool(self.is_split.any())

    def take(self, rows: Any) -> Self:
        return replace(self, index=self.index[:, rows]) if self.any_split else self

    def of(self, offers: Indices, rows: Indices) -> Indices:
        """The pool of each of these contacts."""
        return self.index[offers, rows] if self.any_split else offers

    def spread(self, by_pool: Floats, rows: Any = slice(None)) -> Floats:
        """An amount for each pool, as a table that broadcasts to offer by customer."""
        return by_pool[self.take(rows).index]


def ranks_within(groups: Indices) -> Indices:
    """For each entry, how many earlier ones are of its group."""
    order = groups.argsort(kind="stable")
    sizes = np.bincount(groups)
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - (sizes.cumsum() - sizes)[groups[order]]
    return ranks


class Filling(NamedTuple):
    taken: Indices  # among the options
    prices: Floats  # what one more place in each pool would be worth


def fill_pools(value: Floats, pool: Indices, customer: Indices, room: Floats) -> Filling:
    """Take the options with the highest total value, and at most one for each customer.

    Each option has a positive value, a pool and a customer, and each pool has ``room`` for so many.
    Unless two pools want the same customer, each simply takes its best options.
    """
    options, ranks = _best_of_pools(value, pool, depth=room + 1)
    places = room[pool[options]]
    taken = options[ranks < places]
    if np.bincount(customer[taken]).max(initial=0) > 1:
        return _share_customers(value, pool, customer, room)
    # Any price between a pool's last option and the first that it turns away would do.
    turned_away = options[ranks == places]
    last_taken = options[ranks == places - 1]
    prices = np.zeros(len(room))
    prices[pool[turned_away]] = value[turned_away]
    last_of_full = last_taken[prices[pool[last_taken]] > 0]
    prices[pool[last_of_full]] = (prices[pool[last_of_full]] + value[last_of_full]) / 2
    return Filling(taken, prices)


def _best_of_pools(value: Floats, pool: Indices, depth: Floats) -> tuple[Indices, Indices]:
    """So many of each pool's best options, and their ranks there. Of equals, the first wins."""
    options = np.arange(len(value))
    if len(value) > _SAMPLED * (depth[np.isfinite(depth)].sum() + 1):
        sample, ranks = _best_of_pools(value[::_SAMPLED], pool[::_SAMPLED], depth)
        sample *= _SAMPLED
        last = sample[ranks == depth[pool[sample]] - 1]
        floor = np.zeros(len(depth))
        floor[pool[last]] = value[last]
        options = np.flatnonzero(value >= floor[pool])
    options = options[(-value[options]).argsort(kind="stable")]
    ranks = ranks_within(pool[options])
    is_kept = ranks < depth[pool[options]]
    return options[is_kept], ranks[is_kept]


def _share_customers(value: Floats, pool: Indices, customer: Indices, room: Floats) -> Filling:
    """Solve it as a transportation problem, whose linear program has whole solutions.

    That starts with each pool's best options, and gains any others that its prices would favour.
    """
    scale = value.max()
    net_value = value
    is_included = np.zeros(len(value), np.bool_)
    wanted = np.arange(len(value))
    while len(wanted):
        best, _ = _best_of_pools(net_value[wanted], pool[wanted], depth=2 * room + 1)
        is_included[wanted[best]] = True
        options = np.flatnonzero(is_included)
        pools = np.unique(pool[options])
        # A customer with one option needs no constraint beyond that option's bounds.
        contested = np.flatnonzero(np.bincount(customer[options]) > 1)
        solution = linprog(
            -value[options] / scale,
            A_ub=sparse.vstack(
                [_marks(pool[options])[pools], _marks(customer[options])[contested]]
            ),
            b_ub=np.append(room[pools].clip(0, len(options)), np.ones(len(contested))),
            bounds=(0, 1),
            method="highs-ds",
            options={"presolve": False},
        )
        prices = np.zeros(len(room))
        prices[pools] = (-solution.ineqlin.marginals[: len(pools)] * scale).clip(0)
        taken = options[solution.x > 0.5]
        surplus = np.zeros(customer.max() + 1)
        surplus[customer[taken]] = value[taken] - prices[pool[taken]]
        net_value = value - prices[pool] - surplus[customer]
        wanted = np.flatnonzero((net_value > _TOLERANCE * scale) & ~is_included)
    return Filling(taken, prices)


def _marks(groups: Indices) -> Any:
    """A matrix of group by entry, with a one where the entry is of the group."""
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
