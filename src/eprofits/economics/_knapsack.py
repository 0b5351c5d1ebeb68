"""At most one offer for each customer, within limits: a multiple-choice knapsack.

The limits are few, so each gets a price, found by column generation (Dantzig and Wolfe, 1960). At
any prices, the total of each customer's best net gain bounds the optimum from above. Only customers
who are nearly indifferent at the best prices are left open, and an integer program settles those.

An offer with a capacity for each group of customers has too many limits to be priced in that way.
Every plan keeps those exactly instead, which also gives their prices (``_pools``).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, linprog, milp

from eprofits._arrays import Bools, Floats, Indices, blocks
from eprofits.economics._pools import Pools, fill_pools, ranks_within

NOBODY = -1
# The places in a vector of limits, of their prices or of their usage.
BUDGET = 0
HEADS = 1  # the number of contacts
CAPACITIES = slice(2, None)  # one for each pool

_BLOCK = 2**14  # customers whose gains and costs fit the cache
_SPAN = 2**20  # customers at a time, so that no working array is as large as the gains
# So many choices are reopened, in turn, while the gap to the bound is over this share of it.
_REOPENINGS = ((60, 1e-4), (400, 8e-4), (2000, 8e-4))
_MOST_PRICINGS = 400
_MOST_FILLS = 20


class Allocation(NamedTuple):
    choice: Indices  # each customer's offer, or NOBODY
    bound: float  # a total gain that no list within the limits can pass


def allocate(
    gain: Floats,
    cost: Floats | None = None,
    limits: Floats | None = None,
    pools: Pools | None = None,
) -> Allocation:
    """Choose the list with the highest total gain. Every list of the package is chosen here.

    ``gain`` and ``cost`` are offer by customer, and ``limits`` is from ``Limits.vector``. Without
    limits, each customer gets their best offer if it gains anything.
    """
    if cost is not None and limits is not None and np.isfinite(limits).any():
        return Knapsack.from_options(gain, cost, limits, pools).solve()
    choice: Any = np.empty(gain.shape[1], np.int16)
    total = 0.0
    for rows in blocks(len(choice)):
        best = gain[:, rows].max(axis=0, initial=0)
        choice[rows] = np.where(best > 0, gain[:, rows].argmax(axis=0), NOBODY)
        total += float(best.sum())
    return Allocation(choice, total)


def restrict_gains(possible: Bools, gain: Floats) -> Floats:
    """Rule out the other options. The gains are copied only if that changes something."""
    return gain * possible if ((gain > 0) & ~possible).any() else gain


@dataclass(frozen=True)
class Relaxation:
    """The best plan if customers could be split: a mix of the best plans at several prices."""

    bound: float
    prices: Floats  # what one more unit of each limit would earn
    mix: list[tuple[float, Floats]]  # each plan's share, and its prices


class _PricedPlan(NamedTuple):
    """The best plan at some prices, with no regard to any limits but those of split offers."""

    prices: Floats
    gain: float
    usage: Floats


class _Changes(NamedTuple):
    """Other options that some customers could be given."""

    offers: Indices
    rows: Indices
    regret: Floats  # a plan with that option falls short of the bound by at least this


@dataclass(frozen=True)
class Knapsack:
    """One problem of allocation. A choice holds each customer's offer, or NOBODY."""

    gain: Floats  # offer by customer; zero or less where the offer is no option
    cost: Floats
    limits: Floats  # the budget, the head count and each pool's capacity; inf for none
    pools: Pools
    _plans: list[_PricedPlan] = field(default_factory=list)  # they serve any budget

    @classmethod
    def from_options(
        cls, gain: Floats, cost: Floats, limits: Floats, pools: Pools | None = None
    ) -> Self:
        """Rule out the options that pass a limit all by themselves."""
        pools = pools or Pools.unsplit(len(gain))
        has_place = (pools.spread(limits[CAPACITIES]) >= 1) & (limits[HEADS] >= 1)
        possible = has_place & (limits[BUDGET] > 0) & (cost <= limits[BUDGET])
        return cls(restrict_gains(possible, gain), cost, limits, pools)

    def with_budget(self, budget: float) -> Self:
        return replace(self, limits=np.append(budget, self.limits[HEADS:]))

    def chosen_costs(self, choice: Indices) -> Floats:
        """The cost of each chosen customer's offer."""
        return np.concatenate(list(self._chosen(self.cost, choice)))

    def usage(self, choice: Indices) -> Floats:
        """How much of each limit the choice uses."""
        counts = np.zeros(len(self.pools.offer))
        for span in self._spans():
            rows = span.start + np.flatnonzero(choice[span] != NOBODY)
            counts += np.bincount(self.pools.of(choice[rows], rows), minlength=len(counts))
        costs = chain.from_iterable(part.data for part in self._chosen(self.cost, choice))
        return np.concatenate([[math.fsum(costs), counts.sum()], counts])

    def total(self, choice: Indices) -> float:
        return float(sum(part.sum() for part in self._chosen(self.gain, choice)))

    def solve(self) -> Allocation:
        relaxation = self.relax()
        choice = self.trim(self._round(relaxation))
        choice = self._fill(choice, relaxation.prices)
        bound = relaxation.bound
        for size, gap in _REOPENINGS:
            if self.total(choice) >= (1 - gap) * bound:
                break
            reopened = self._reopen(choice, relaxation, size)
            choice = max(choice, reopened.choice, key=self.total)
            bound = min(bound, reopened.bound)
        return Allocation(choice, max(bound, self.total(choice)))

    def relax(self, tolerance: float = 1e-5) -> Relaxation:
        """Solve the linear relaxation, by column generation."""
        scarce = np.isfinite(self.limits)
        priced = scarce.copy()  # by the master problem
        priced[CAPACITIES] &= ~self.pools.is_split[self.pools.offer]
        limits = self.limits[priced]
        unit = np.where(limits > 0, limits, 1.0)
        if not self._plans:
            self._add_plan(np.zeros(len(self.limits)))
        stabilise = True
        for _ in range(_MOST_PRICINGS):
            prices = np.array([plan.prices for plan in self._plans])
            gains = np.array([plan.gain for plan in self._plans])
            usages = np.array([plan.usage for plan in self._plans])

            # Each plan gives a bound, unless it has a price on something that has no limit now.
            bounds = gains + (prices[:, scarce] * (self.limits - usages)[:, scarce]).sum(axis=1)
            bounds[prices[:, ~scarce].any(axis=1)] = np.inf
            best_prices = prices[bounds.argmin()]
            bound = max(float(bounds.min()), 0.0)
            if bound <= 1e-12 * gains[0]:
                return Relaxation(bound, best_prices, mix=[])

            # The master problem mixes the plans so far, and its duals propose the next prices.
            master = linprog(
                -gains / bound,
                A_ub=np.vstack([(usages[:, priced] / unit).T, np.ones(len(gains))]),
                b_ub=np.append(limits / unit, 1),
                options={"presolve": False},
            )
            if not master.success or -master.fun >= 1 - tolerance:
                break
            duals = -master.ineqlin.marginals * bound
            proposed = np.zeros(len(self.limits))
            proposed[priced] = (duals[:-1] / unit).clip(0)

            # Proposals swing widely, so they are pulled towards the best prices while that helps.
            added = self._add_plan((proposed + best_prices) / 2 if stabilise else proposed)
            stabilise = added.gain - proposed @ added.usage > duals[-1] + 1e-9 * bound
        shares = master.x if master.success else np.zeros(len(prices))
        mix = [(shares[plan], prices[plan]) for plan in np.flatnonzero(shares > 1e-12)]
        return Relaxation(bound, best_prices, mix)

    def trim(self, choice: Indices) -> Indices:
        """Drop the customers who earn least from each limit that is passed."""
        choice = choice.copy()
        if np.isinf(self.limits).all():
            return choice
        while True:
            excess = self.usage(choice) - self.limits
            passed = np.flatnonzero(excess > 0)
            if not passed.size:
                return choice
            rows = np.flatnonzero(choice != NOBODY)
            gain = self.gain[choice[rows], rows]
            if passed[-1] > HEADS:  # every pool at once
                rows = rows[gain.argsort(kind="stable")]
                pool = self.pools.of(choice[rows], rows)
                choice[rows[ranks_within(pool) < excess[CAPACITIES][pool]]] = NOBODY
                continue
            limit = passed[-1]
            use = self.cost[choice[rows], rows] if limit == BUDGET else np.ones(len(rows))
            uses_it = use > 0
            worst_first = (gain[uses_it] / use[uses_it]).argsort(kind="stable")
            dropped = use[uses_it][worst_first].cumsum().searchsorted(excess[limit]) + 1
            choice[rows[uses_it][worst_first[:dropped]]] = NOBODY

    def _spans(self, size: int | None = None) -> list[slice]:
        customers = self.gain.shape[1]
        size = size or _SPAN
        starts = range(0, max(customers, 1), size)
        return [slice(start, min(start + size, customers)) for start in starts]

    def _chosen(self, table: Floats, choice: Indices) -> Iterator[Floats]:
        """The chosen entries of a table of offer by customer, a span at a time."""
        for span in self._spans():
            rows = span.start + np.flatnonzero(choice[span] != NOBODY)
            yield table[choice[rows], rows]

    def _net_gain(self, prices: Floats, rows: Any) -> Floats:
        """The gain, less the price of what it uses."""
        net = self.cost[:, rows] * -prices[BUDGET]
        net += self.gain[:, rows]
        net -= prices[HEADS] + self.pools.spread(prices[CAPACITIES], rows)
        return np.asarray(net)

    def _best_offers(self, prices: Floats, rows: Any) -> Any:
        """Mark each customer's first offer with the best net gain, if that gain is positive."""
        net = self._net_gain(prices, rows)
        best = net == net.max(axis=0, initial=1e-300)
        for offer in range(1, len(best)):
            best[offer] &= ~best[:offer].any(axis=0)
        return best

    def _best_choice(self, prices: Floats) -> tuple[Indices, Floats]:
        """The best plan that keeps the capacities of split offers, and the prices with theirs."""
        is_split = self.pools.is_split
        split_pools = is_split[self.pools.offer]
        prices = prices.copy()
        prices[CAPACITIES][split_pools] = 0
        net = self._net_gain(prices, slice(None))
        otherwise = net[~is_split].max(axis=0, initial=0)
        choice = np.full(net.shape[1], NOBODY)
        for offer in np.flatnonzero(~is_split)[::-1]:
            choice[(net[offer] == otherwise) & (otherwise > 0)] = offer
        offers, rows = np.nonzero(net > otherwise)
        filling = fill_pools(
            value=net[offers, rows] - otherwise[rows],
            pool=self.pools.of(offers, rows),
            customer=rows,
            room=self.limits[CAPACITIES],
        )
        choice[rows[filling.taken]] = offers[filling.taken]
        prices[CAPACITIES][split_pools] = filling.prices[split_pools]
        return choice, prices

    def _add_plan(self, prices: Floats) -> _PricedPlan:
        if self.pools.any_split:
            choice, prices = self._best_choice(prices)
            plan = _PricedPlan(prices, self.total(choice), self.usage(choice))
        else:
            plan = self._plan_by_blocks(prices)
        self._plans.append(plan)
        return plan

    def _plan_by_blocks(self, prices: Floats) -> _PricedPlan:
        """Where no offer is split, each customer chooses alone, and no choice need be kept."""
        gain = 0.0
        usage = np.zeros(len(prices))
        for rows in self._spans(_BLOCK):
            best = self._best_offers(prices, rows).astype(np.float64)
            gain += np.einsum("ij,ij", best, self.gain[:, rows])
            usage[BUDGET] += np.einsum("ij,ij", best, self.cost[:, rows])
            usage[CAPACITIES] += best.sum(axis=1)
        usage[HEADS] = usage[CAPACITIES].sum()
        return _PricedPlan(prices, gain, usage)

    def _round(self, relaxation: Relaxation) -> Indices:
        """Give each plan of the mix its share of the customers."""
        choice: Any = np.full(self.gain.shape[1], NOBODY, np.int16)
        ends = np.cumsum([share for share, _ in relaxation.mix])
        for plan, (_, prices) in enumerate(relaxation.mix):
            whole = self._best_choice(prices)[0] if self.pools.any_split else None
            for span in self._spans():
                plans = ends.searchsorted(_even_draws(np.arange(span.start, span.stop)), "right")
                rows = span.start + np.flatnonzero(plans == plan)
                if whole is None:
                    best = self._best_offers(prices, rows)
                    choice[rows] = np.where(best.any(axis=0), best.argmax(axis=0), NOBODY)
                else:
                    choice[rows] = whole[rows]
        return np.asarray(choice)

    def _fill(self, choice: Indices, prices: Floats) -> Indices:
        """Spend what is left on the customers who earn most for what they take."""
        slight = 1e-9 * self.gain.max(initial=0)

        def fitting_offers(rows: Any, room: Floats) -> Any:
            has_place = self.pools.spread(room[CAPACITIES], rows) >= 1
            within = has_place & (self.cost[:, rows] <= room[BUDGET])
            return within & (self.gain[:, rows] > 0) & (choice[rows] == NOBODY)

        def most_efficient(rows: Indices, room: Floats) -> tuple[Indices, Indices]:
            gain = self.gain[:, rows]
            price = gain - self._net_gain(prices, rows)
            efficiency = fitting_offers(rows, room) * gain / (price + slight)
            order = (-efficiency.max(axis=0)).argsort(kind="stable")[:_BLOCK]
            return efficiency.argmax(axis=0)[order], rows[order]

        for _ in range(_MOST_FILLS):
            room = self.limits - self.usage(choice)
            if room[HEADS] < 1:
                break
            shortlists = []
            for span in self._spans():
                candidates = span.start + np.flatnonzero(fitting_offers(span, room).any(axis=0))
                shortlists.append(most_efficient(candidates, room)[1])
            offers, rows = most_efficient(np.concatenate(shortlists), room)
            if not len(rows):
                break
            pool = self.pools.of(offers, rows)
            taken = ranks_within(pool) < room[CAPACITIES][pool]
            spent = (self.cost[offers, rows] * taken).cumsum()
            taken &= (spent <= room[BUDGET]) & (taken.cumsum() <= room[HEADS])
            choice[rows[taken]] = offers[taken]
        return self.trim(choice)

    def _reopen(self, choice: Indices, relaxation: Relaxation, size: int) -> Allocation:
        """Choose anew among so many of the most promising changes, by an integer program."""
        total = self.total(choice)
        changes = self._changes(choice, relaxation.prices, most_regret=relaxation.bound - total)
        if not len(changes.rows):
            return Allocation(choice, total)
        relative_regret = (changes.regret / relaxation.bound).round(12)
        ranked = np.lexsort([_even_draws(changes.rows), relative_regret])
        offers = changes.offers[ranked[:size]]
        rows = changes.rows[ranked[:size]]
        least_regret_left_out = changes.regret[ranked[size:]].min(initial=np.inf)

        gains = self._gain_of(offers, rows) - self._gain_of(choice[rows], rows)
        uses = self._uses(offers, rows) - self._uses(choice[rows], rows)
        scarce = np.flatnonzero(np.isfinite(self.limits))
        room = self.limits - self.usage(choice)
        # The gain so far enters as a fixed variable, so that the solver's gap is the whole plan's.
        solution = milp(
            -np.append(gains, total) / relaxation.bound * 1e4,
            constraints=_constraint(uses[scarce], room[scarce], rows),
            integrality=1,
            bounds=(np.append(np.zeros(len(rows)), 1), 1),
            options={"mip_rel_gap": 4e-4, "node_limit": 1000, "presolve": False},
        )
        if solution.x is None:
            return Allocation(choice, relaxation.bound)
        accepted = solution.x[:-1] > 0.5
        better = choice.copy()
        better[rows[accepted]] = offers[accepted]
        proven = -solution.mip_dual_bound * relaxation.bound / 1e4
        bound = max(proven, relaxation.bound - least_regret_left_out, total)
        return Allocation(self.trim(better), bound)

    def _changes(self, choice: Indices, prices: Floats, most_regret: float) -> _Changes:
        """Every other option that a better plan could have."""
        parts = []
        for span in self._spans():
            net = np.where(self.gain[:, span] > 0, self._net_gain(prices, span), -np.inf)
            net = np.vstack([net, np.zeros(net.shape[1])])  # so that NOBODY is the last row
            regret = net.max(axis=0) - net
            regret[choice[span], np.arange(net.shape[1])] = np.inf
            options, rows = np.nonzero(regret < most_regret)
            offers = np.where(options == len(self.gain), NOBODY, options)
            parts.append(_Changes(offers, span.start + rows, regret[options, rows]))
        return _Changes(
            offers=np.concatenate([part.offers for part in parts]),
            rows=np.concatenate([part.rows for part in parts]),
            regret=np.concatenate([part.regret for part in parts]),
        )

    def _gain_of(self, offers: Indices, rows: Indices) -> Floats:
        return np.asarray(self.gain[offers, rows] * (offers != NOBODY))

    def _uses(self, offers: Indices, rows: Indices) -> Any:
        """How much of each limit (rows) each choice (columns) uses, as a sparse matrix."""
        columns = np.flatnonzero(offers != NOBODY)
        offers = offers[columns]
        contacted = rows[columns]
        ones = np.ones(len(columns), np.intp)
        amounts = np.concatenate([self.cost[offers, contacted], ones, ones])
        pool = CAPACITIES.start + self.pools.of(offers, contacted)
        limits = np.concatenate([BUDGET * ones, HEADS * ones, pool])
        shape = (len(self.limits), len(rows))
        return sparse.csr_array((amounts, (limits, np.tile(columns, 3))), shape=shape)


def _constraint(uses: Any, room: Floats, rows: Indices) -> LinearConstraint:
    """The changes must fit the room that is left, and no customer may have two of them."""
    largest = abs(uses).max(axis=1).toarray().ravel()
    unit = np.maximum(largest, np.abs(room)).clip(1e-300) / 1e3
    _, customers = np.unique(rows, return_inverse=True)
    by_customer = sparse.csr_array((np.ones(len(rows)), (customers, np.arange(len(rows)))))
    matrix = sparse.vstack(
        [sparse.csr_array(uses.multiply(1 / unit[:, None])), by_customer], format="csr"
    )
    matrix.resize(matrix.shape[0], len(rows) + 1)  # the fixed variable uses nothing
    return LinearConstraint(matrix, ub=np.append(room / unit, np.ones(by_customer.shape[0])))


def _even_draws(rows: Indices) -> Floats:
    """Fixed, evenly spread numbers in [0, 1), to split customers who are alike."""
    return np.asarray(rows * (math.sqrt(5) - 1) / 2 % 1)
